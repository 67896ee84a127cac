"""The arguments of `fit` that hold a value for each row, and taking rows from any kind of `X`."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils import check_array

from modelavg._errors import InputError
from modelavg._types import Floats, Ints
from modelavg.design.frames import as_raw
from modelavg.design.values import is_missing


def read_sample_weight(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    counts = check_array(
        _one_for_each_row("sample_weight", sample_weight, n_rows),
        ensure_2d=False,
        dtype=np.float64,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if not counts.any():
        raise InputError("Every sample_weight is zero, which leaves no rows.")
    return counts


def read_groups(groups: Any, n_rows: int) -> np.ndarray | None:
    if groups is None:
        return None
    groups = _one_for_each_row("groups", groups, n_rows)
    if (missing := is_missing(as_raw(groups))).any():
        raise InputError(f"groups is missing in row {missing.argmax()}. Give every row a group.")
    return groups


def take_rows(X: Any, rows: Ints) -> Any:
    """The rows at these positions, in the kind of container that they came in."""
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    if hasattr(X, "iloc"):
        return X.take(rows)
    return X[rows]


def _one_for_each_row(argument: str, given: Any, n_rows: int) -> np.ndarray:
    """As an array, since scikit-learn matches rows by position and never by index."""
    values = np.asarray(given)
    if values.shape != (n_rows,):
        raise InputError(
            f"{argument} must hold one value for each of the {n_rows:,} rows; "
            f"got shape {values.shape}."
        )
    return values
