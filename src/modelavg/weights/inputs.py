"""Turn arrays, lists and data frames into checked float arrays."""

from typing import Any

import numpy as np

from modelavg._errors import InputError
from modelavg._types import Bools, Floats

Names = tuple[str, ...] | None


def read_predictions(
    predictions: Any, y: Any, counts: Any
) -> tuple[Floats, Names, Floats, Floats | None]:
    """The matrix, its column names, y and the counts, less the rows whose count is zero."""
    values, names = _read_matrix("predictions", predictions)
    response = _read_vector("y", y, len(values))
    kept, counts = _read_counts(counts, len(values))
    _refuse("predictions", values, ~np.isfinite(values) & kept[:, None], "be finite", names)
    _refuse("y", response, ~np.isfinite(response) & kept, "be finite")
    return _select(values, kept), names, response[kept], counts


def read_log_density(log_density: Any, counts: Any) -> tuple[Floats, Names, Floats | None]:
    """The matrix, its column names and the counts, less the rows whose count is zero."""
    values, names = _read_matrix("log_density", log_density)
    kept, counts = _read_counts(counts, len(values))
    _refuse("log_density", values, ~(values < np.inf) & kept[:, None], "be finite or -inf", names)
    peaks = values.max(axis=1)
    _refuse("log_density", peaks, np.isinf(peaks) & kept, "have a finite value in every row")
    return _select(values, kept), names, counts


def _read_matrix(argument: str, data: Any) -> tuple[Floats, Names]:
    names = tuple(map(str, data.columns)) if hasattr(data, "columns") else None
    values = _as_floats(argument, data, names)
    if values.ndim != 2 or not values.size:
        raise InputError(
            f"{argument} must be a matrix with a row for each observation and a column for each "
            f"model, and at least one of both; got shape {values.shape}."
        )
    return values, names


def _read_vector(argument: str, data: Any, n_rows: int) -> Floats:
    values = _as_floats(argument, data, None)
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(
            f"{argument} must have one value for each of the {n_rows:,} rows; "
            f"got shape {values.shape}."
        )
    return values.ravel()


def _read_counts(data: Any, n_rows: int) -> tuple[Bools, Floats | None]:
    """Which rows to keep, and their counts."""
    if data is None:
        return np.ones(n_rows, dtype=bool), None
    counts = _read_vector("counts", data, n_rows)
    _refuse("counts", counts, ~np.isfinite(counts) | (counts < 0.0), "be finite and not negative")
    kept = counts > 0.0
    if not kept.any():
        raise InputError("counts are all zero, which leaves no rows.")
    return kept, counts[kept]


def _as_floats(argument: str, data: Any, names: Names) -> Floats:
    try:
        values = np.asarray(data)
    except ValueError as error:
        raise InputError(f"{argument} must have rows of equal length.") from error
    if np.ma.is_masked(data):
        _refuse(argument, values, np.ma.getmaskarray(data), "have no masked cells", names)
    if values.dtype.kind in "biuf":
        return values.astype(float, copy=False)
    if values.dtype.kind not in "OUS" or values.ndim not in (1, 2):
        raise InputError(
            f"{argument} must be an array, list or data frame of real numbers; "
            f"got {type(data).__name__} of dtype {values.dtype}."
        )
    numeric = np.vectorize(_is_number, otypes=[bool])(values)
    _refuse(argument, values, ~numeric, "hold numbers", names)
    return values.astype(float)


def _is_number(cell: Any) -> bool:
    try:
        float(cell)
    except (TypeError, ValueError):
        return False
    return True


def _refuse(argument: str, values: np.ndarray, bad: Bools, rule: str, names: Names = None) -> None:
    """Raise an error that names the first bad cell, if there is one."""
    if not bad.any():
        return
    cell = np.unravel_index(bad.argmax(), bad.shape)
    place = f"row {cell[0]}"
    if len(cell) == 2:
        place += f", column {cell[1] if names is None else repr(names[cell[1]])}"
    raise InputError(
        f"{argument} must {rule}; got {values[cell]} in {place} (counting from 0). "
        "Correct the value or drop the row."
    )


def _select(values: Floats, kept: Bools) -> Floats:
    return values if kept.all() else values[kept]
