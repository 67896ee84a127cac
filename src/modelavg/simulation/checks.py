"""Checks on what a study declares."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

from modelavg._errors import InputError


def check_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> None:
    """From `low`, and up to but not including `high`."""
    number = isinstance(value, Real) and not isinstance(value, bool)
    if not (number and math.isfinite(value) and low <= value < high):
        limits = f" from {low:g}" * (low > -math.inf) + f" to below {high:g}" * (high < math.inf)
        raise InputError(f"{name} must be a finite number{limits}; got {value!r}.")


def check_count(name: str, value: Any, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more; got {value!r}.")


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false; got {value!r}.")


def as_list(value: Any) -> list[Any]:
    """One thing, or several."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def full_formula(formula: Any) -> str:
    """The response is always `y`, so it may be left out."""
    if not isinstance(formula, str):
        raise InputError(f"A formula must be text such as 'y ~ x1 + x2'; got {formula!r}.")
    response, tilde, terms = formula.partition("~")
    if not tilde or response.count("(") > response.count(")"):  # as in I(~(x1 > 0))
        response, terms = "", formula
    if response.strip() not in ("y", ""):
        raise InputError(f"A study's response is named y, so write 'y ~{terms}'; got {formula!r}.")
    return f"y ~ {terms.strip()}"
