"""Functions and constants that a formula borrows from the code that wrote it."""

from __future__ import annotations

import copy
import pickle
import sys
from collections.abc import Mapping, Sized
from types import ModuleType
from typing import Any

from modelavg._errors import InputError
from modelavg.design.frames import Frame, suggest
from modelavg.design.transforms import TRANSFORM_NAMES


class Borrowed(dict[str, Any]):
    """Borrowed objects by name. They pickle by value, so a worker does not need the script."""

    def __reduce__(self) -> tuple[Any, ...]:
        if not self:
            return Borrowed, ()

        import cloudpickle  # type: ignore[import-untyped]

        return _restore, (cloudpickle.dumps(dict(self)),)

    def constants(self) -> list[str]:
        return [name for name, value in self.items() if not _is_code(value)]


def _restore(payload: bytes) -> Borrowed:
    return Borrowed(pickle.loads(payload))


def _is_code(value: object) -> bool:
    return callable(value) or isinstance(value, ModuleType)


def borrow(name: str, term: str, frame: Frame, *, called: bool) -> Any:
    """What `name` means to the caller. Never data, which could stand in for a mistyped column."""
    namespace = next((names for names in _caller_namespaces() if name in names), None)
    if namespace is None and called:
        raise InputError(
            f"{term} calls {name!r}, which is not defined. {suggest(name, sorted(TRANSFORM_NAMES))}"
        )
    unknown = f"{term} uses {name!r}, which is not a column of the data."
    if namespace is None:
        raise InputError(f"{unknown} {suggest(name, frame.names)}")
    value = namespace[name]
    if _is_code(value):
        return value
    is_collection = isinstance(value, Sized) and not isinstance(value, str | Mapping)
    if is_collection and getattr(value, "shape", None) != () and len(value) == len(frame):
        raise InputError(
            f"{unknown} The variable of that name has a value for each row, and such values are "
            f"read only from the data: add it as a column. {suggest(name, frame.names)}"
        )
    return copy.deepcopy(value)


def _caller_namespaces() -> tuple[Mapping[str, Any], ...]:
    caller = sys._getframe()
    while caller.f_back and caller.f_globals.get("__name__", "").partition(".")[0] == "modelavg":
        caller = caller.f_back
    return caller.f_locals, caller.f_globals, caller.f_builtins
