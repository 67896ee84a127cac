"""The one place where Numba's compilation and cache options are set."""

import hashlib
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Fused multiply-adds only: the other fast-math flags would assume away NaN and infinity.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    return _cached(function)


def lean_kernel(function: Function) -> Function:
    """A `kernel` that allocates nothing, and so needs no reference counting in its loops."""
    return _cached(function, _nrt=False)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call, and that allocates nothing.

    It is inlined, and skips the reference counting that would dominate a short call.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(_nrt=False, **options, **_OPTIONS)(function))


def _cached(function: Function, **options: bool) -> Function:
    # Numba's cache watches only the defining file, but it is keyed by this name too.
    function.__qualname__ += "_" + _source_digest(function.__module__)
    compile_with = partial(numba.njit, no_cfunc_wrapper=True, **options, **_OPTIONS)
    try:
        return cast(Function, compile_with(cache=True)(function))
    except RuntimeError:  # no writable cache folder
        return cast(Function, compile_with()(function))


@cache
def _source_digest(module_name: str) -> str:
    """A fingerprint of the package's modules that this one imports from, directly or not."""
    seen, pending = {module_name}, [module_name]
    while pending:
        for value in list(vars(sys.modules[pending.pop()]).values()):
            owner = getattr(value, "__module__", None)
            if isinstance(owner, str) and owner.startswith("modelavg.") and owner not in seen:
                seen.add(owner)
                pending.append(owner)
    sources = [Path(str(sys.modules[name].__file__)).read_bytes() for name in sorted(seen)]
    return hashlib.sha256(b"".join(sources)).hexdigest()[:10]
