"""What the library raises and warns with."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Collection, Iterable
from types import FrameType
from typing import Any


class InputError(ValueError):
    """The data or the arguments cannot be used. The message names the cause and the way out."""


class AllSingularError(Exception):
    """A search found no model to fit. The entry points, which know the names, explain why."""


class NoModeError(Exception):
    """A model's likelihood keeps rising. The entry points, which know the names, explain why."""

    def __init__(self, columns: Any, held_out: bool = False) -> None:
        super().__init__(columns, held_out)
        self.columns, self.held_out = columns, held_out


class ConvergenceError(RuntimeError):
    """A solver stopped short of its optimum, so there is no answer to give."""


class DataWarning(UserWarning):
    """The fit is valid, but something was dropped or looks suspicious."""


def warn(message: str) -> None:
    """Issue a `DataWarning` that points at the user's line, however deep the call."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "modelavg":
        level, frame = level + 1, frame.f_back
    warnings.warn(message, DataWarning, stacklevel=level)


def quietly() -> warnings.catch_warnings[None]:
    """A context without `DataWarning`, for rows that another step warns of."""
    return warnings.catch_warnings(action="ignore", category=DataWarning)


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote names for a message: `'a', 'b' and 3 more`."""
    names = [repr(str(item)) if isinstance(item, str) else str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def check_choice(argument: str, value: object, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{argument} must be one of {listing(choices, 20)}; got {value!r}.")
