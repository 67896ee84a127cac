"""Predictions and their intervals, from the user's new rows."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from modelavg._errors import InputError, check_choice
from modelavg._parallel import serial_blas
from modelavg._types import Bools, Floats, Ints
from modelavg.result import bootstrap, cv_plus
from modelavg.result.coefficients import sampled_of
from modelavg.result.fitted import Fitted
from modelavg.result.intervals import prediction_table
from modelavg.result.refits import Refits
from modelavg.result.resampling import Predictor


class _Working(NamedTuple):
    """The arrays after `complete` hold just those rows."""

    labels: pd.Index
    complete: Bools
    rows: Floats
    offset: Floats
    size: Floats


def check_level(level: float) -> None:
    if not (isinstance(level, Real) and 0 < level <= 1 - 1e-9):
        raise InputError(f"level must lie between 0 and 1, such as 0.95; got {level!r}.")


def predict(fit: Fitted, new: Any, offset: Any) -> Floats:
    used = fit.used_columns
    if (ensemble := fit.outcome.ensemble) is not None:
        working = _working_rows(fit, new, used, offset=offset)
        mean = np.full(len(working.complete), np.nan)
        with serial_blas():
            mean[working.complete] = ensemble.mean(
                working.rows, working.offset, fit.outcome.workers
            )
        return mean
    coefficients, lead = fit.in_data_units(fit.outcome.mean), int(fit.scaling.intercept)
    mean = fit.encoder.linear(new, coefficients[lead:][used], fit.scaling.columns[used])
    mean += coefficients[:lead].sum()
    given = fit.encoder.encode(new, columns=[], offset=offset).offset
    return mean if given is None else mean + given


def predict_interval(
    fit: Fitted, refits: Refits, new: Any, level: float, kind: str | None, draws: int, **given: Any
) -> pd.DataFrame:
    """`given` holds the new rows' `offset`, `precision` and `trials`."""
    check_level(level)
    family = fit.problem.family
    kind = kind or ("mean" if family == "binomial" and given["trials"] is None else "observation")
    check_choice("kind", kind, ("observation", "mean", "link"))
    for name, owner in (("precision", "gaussian"), ("trials", "binomial")):
        if given[name] is not None and family != owner:
            raise InputError(f"{name} is only for family={owner!r}, not {family!r}.")
    given["need_size"] = kind == "observation"
    working = _working_rows(fit, new, fit.used_columns, **given)
    if not fit.is_stack:
        values = np.empty((0, 4))
        if len(working.rows):
            values = prediction_table(fit, working.rows, working.offset, working.size, level, kind)
        frame = _frame(working, values)
        frame.attrs["probability_error"] = sampled_of(fit).error
        return frame

    found = refits.calibration(fit) if kind == "observation" else refits.bootstrap(draws, fit)
    if len(used := _columns_of(fit, found.predictors)) > len(fit.used_columns):
        working = _working_rows(fit, new, used, **given)
    rows, offset, link = working.rows, working.offset, kind == "link"
    if not len(rows):
        return _frame(working, np.empty((0, 4)))
    with serial_blas():
        own = Predictor(fit.outcome.mean, fit.outcome.ensemble)
        if isinstance(found, cv_plus.Calibration):
            rest = cv_plus.spread_and_limits(fit, found, rows, offset, working.size, level)
        else:
            rest = bootstrap.spread_and_limits(fit, found, rows, offset, level, link)
        return _frame(
            working, np.column_stack([own.predict(rows, offset, fit.scaling, link), rest])
        )


def _frame(working: _Working, values: Floats) -> pd.DataFrame:
    table = np.full((len(working.complete), 4), np.nan)
    table[working.complete] = values
    return pd.DataFrame(table, working.labels, ["mean", "sd", "lower", "upper"])


def _columns_of(fit: Fitted, predictors: Sequence[Predictor]) -> Ints:
    """A model chosen again from other rows may use columns that the fit's own choice does not."""
    used = np.zeros(len(fit.outcome.mean), dtype=bool)
    for one in predictors:
        used |= one.mean != 0 if one.ensemble is None else one.ensemble.coefficients.any(axis=0)
    return np.union1d(fit.used_columns, np.flatnonzero(used[int(fit.scaling.intercept) :]))


def _working_rows(fit: Fitted, new: Any, used: Ints, **given: Any) -> _Working:
    scaling = fit.scaling
    encoded = fit.encoder.encode(new, columns=scaling.columns[used], **given)
    offset = np.zeros(len(encoded.x)) if encoded.offset is None else encoded.offset
    size = np.ones(len(encoded.x)) if encoded.size is None else encoded.size
    complete = ~np.isnan(encoded.x.sum(axis=1) + offset + size)
    x = encoded.x if complete.all() else encoded.x[complete]
    if len(used) < len(scaling.columns):
        x, some = np.zeros((len(x), len(scaling.columns))), x
        x[:, used] = some
    return _Working(encoded.index, complete, scaling.rows(x), offset[complete], size[complete])
