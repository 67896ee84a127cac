"""Reading a column as numbers or as labels, whatever its dtype."""

from __future__ import annotations

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from modelavg._errors import InputError
from modelavg._types import Bools, Floats, Ints
from modelavg.design.frames import Frame, Raw


def is_missing(raw: Raw) -> Bools:
    return np.isnan(raw) if isinstance(raw, np.ndarray) else raw.isna().to_numpy()


def is_categorical(raw: Raw) -> bool:
    return isinstance(raw.dtype, pd.CategoricalDtype)


def is_number(value: object) -> bool:
    # NumPy counts a time span as an integer.
    return isinstance(value, Real | Decimal | np.bool_) and not isinstance(value, np.timedelta64)


def try_numbers(raw: Raw) -> Floats | None:
    """The column as floats, NaN where missing, or `None` if it holds anything else.

    The result may share memory with the user's data.
    """
    if isinstance(raw, np.ndarray):
        return raw.astype(np.float64, copy=False)
    if raw.dtype.kind in "biuf":
        return raw.to_numpy(dtype=np.float64, na_value=np.nan)
    present = ~is_missing(raw)
    values = raw[present].to_numpy(dtype=object)
    if not all(map(is_number, values)):
        return None
    numbers = np.full(len(raw), np.nan)
    numbers[present] = values.astype(np.float64)
    return numbers


def read_numbers(raw: Raw, what: str, frame: Frame, way_out: str = "") -> Floats:
    """As `try_numbers`, but an error names the value that is in the way."""
    numbers = try_numbers(raw)
    if numbers is not None:
        return numbers
    values = raw.to_numpy(dtype=object)
    other = ~is_missing(raw) & np.array([not is_number(value) for value in values])
    unreadable = other & ~looks_numeric(values)
    culprits = unreadable if unreadable.any() else other
    where = frame.locate(culprits) + ("" if unreadable.any() else ", held as text")
    raise InputError(
        f"{what} must hold numbers, but has {values[culprits][0]!r} in {where}. "
        f"Convert it to numbers, for example with `pandas.to_numeric`{way_out}."
    )


def looks_numeric(values: Any) -> Bools:
    """Which values are numbers, or text that spells one."""
    text = pd.Series([str(value) for value in values], dtype=object)
    return pd.to_numeric(text, errors="coerce").notna().to_numpy()


def read_labels(raw: Raw, what: str) -> tuple[Ints, list[Any]]:
    """Codes from 0 (-1 where missing) and the labels that occur, in sorted or category order."""
    try:
        codes, labels = pd.factorize(raw, sort=True)
    except TypeError as error:
        raise InputError(
            f"The values of {what} cannot serve as labels ({error}). Convert them to text."
        ) from error
    return codes.astype(np.int64, copy=False), labels.tolist()


def reject(bad: Bools, values: Floats, what: str, frame: Frame, rule: str) -> None:
    """Raise if any row is flagged, naming the first and its value."""
    if bad.any():
        raise InputError(f"{what} is {values[bad][0]:.15g} in {frame.locate(bad)}. {rule}")


def reject_infinite(values: Floats, what: str, frame: Frame) -> None:
    rule = "Values must be finite: correct it, or set it to NaN to mark it as missing."
    reject(np.isinf(values), values, what, frame, rule)
