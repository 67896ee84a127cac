"""Compiling the CPU's routines for the GPU: the same code objects, with other global names."""

from collections.abc import Mapping
from functools import cache
from types import FunctionType, ModuleType
from typing import Any

from numba import config, cuda

from modelavg import _simd
from modelavg.search.cuda import one_lane

SIMULATED = bool(config.ENABLE_CUDASIM)


def device_function(function: Any) -> Any:
    # Uninlined, a call would copy its tuples of arrays. The simulator has no such option.
    return cuda.jit(function, device=True, **({} if SIMULATED else {"forceinline": True}))


def translated(routine: Any, replaced: Mapping[Any, Any] | None = None) -> Any:
    """A device function from a kernel or subroutine, and from all that it calls but `replaced`."""

    @cache
    def twin(routine: Any) -> Any:
        if replaced and routine in replaced:
            return replaced[routine]
        source, names = routine.py_func, {"__name__": routine.py_func.__module__}
        for name in source.__globals__.keys() & source.__code__.co_names:
            value = source.__globals__[name]
            if name == "np":
                value = _ONE_LANE
            elif value is getattr(_simd, name, None):
                value = getattr(_ONE_LANE, name)
            elif hasattr(value, "py_func"):
                value = twin(value)
            names[name] = value
        return device_function(FunctionType(source.__code__, names))

    return twin(routine)


_ONE_LANE = ModuleType("one_lane")
for _name, _value in vars(one_lane).items():
    if not _name.startswith("_"):
        _compiled = device_function(_value) if isinstance(_value, FunctionType) else _value
        setattr(_ONE_LANE, _name, _compiled)
