"""Reading rows with their response, as the fit read its own."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from modelavg._errors import InputError, check_choice
from modelavg._types import Floats
from modelavg.design.frames import Frame
from modelavg.design.problem import Problem
from modelavg.design.records import Sample
from modelavg.design.scaling import reduce_rows
from modelavg.design.values import read_numbers, reject, reject_infinite
from modelavg.result.fitted import Fitted

_SIZES = ("trials", "precision", "counts")


def observed(fit: Fitted, data: Any, given: Mapping[str, Any]) -> pd.DataFrame:
    """`given` holds values for `offset` and the sizes, in place of the fit's columns."""
    for keyword in given:
        check_choice("A keyword for the rows", keyword, (*_SIZES, "offset"))
    frame, encoder = Frame(data), fit.encoder
    (y,) = encoder.response.replay(frame)
    reject_infinite(y, encoder.response.what, frame)
    columns = {"y": y}
    for keyword in _SIZES:
        columns[keyword] = _size(keyword, given.get(keyword), encoder.arguments, frame)
    offset = encoder.encode(data, columns=[], offset=given.get("offset")).offset
    return pd.DataFrame({**columns, "offset": 0.0 if offset is None else offset}, frame.index)


def with_rows(fit: Fitted, data: Any, given: Mapping[str, Any]) -> Problem:
    """The fit's problem with its rows back in, which must be those that it was fitted to."""
    problem, table = fit.problem, observed(fit, data, given)
    frame = Frame(data)
    usable = table.notna().all(axis=1) & (table[list(_SIZES)] > 0).all(axis=1)
    frame, encoder = frame.where(usable.to_numpy()), fit.encoder
    values = {number: variable.replay(frame) for number, variable in encoder.variables.items()}
    x = encoder.matrix(frame, values, encoder.recipes)
    complete = ~np.isnan(x).any(axis=1)
    rows = frame.positions[complete]
    by_row = {name: table[name].to_numpy()[rows] for name in table if name in fit.encoder.arguments}
    sample = Sample(np.asfortranarray(x[complete]), table["y"].to_numpy()[rows], **by_row)
    if len(rows) != problem.n_rows or not _reduces_to(sample, problem):
        raise InputError(
            f"data must hold the {problem.n_rows:,} rows that were fitted, unchanged; "
            f"these {len(rows):,} usable rows are others."
        )
    design = replace(problem.design, sample=sample, rows=rows, row_labels=frame.index)
    return replace(problem, design=design)


def _size(keyword: str, given: Any, arguments: Mapping[str, str | None], frame: Frame) -> Floats:
    if given is None and keyword not in arguments:
        return np.ones(len(frame))
    if given is None and (given := arguments[keyword]) is None:
        raise InputError(f"The fit took its {keyword} from an array. Pass `{keyword}=` here too.")
    values = read_numbers(frame.argument(keyword, given, one_number=True)[0], keyword, frame)
    reject_infinite(values, keyword, frame)
    reject(values < 0, values, keyword, frame, "It must be positive, or 0 to delete a row.")
    return values


def _reduces_to(sample: Sample, problem: Problem) -> bool:
    """Whether the columns' means, scales and products with the response are the problem's."""
    known = problem.reduction
    again = reduce_rows(sample, problem.design.intercept).select(known.scaling.columns)
    found, fitted = (each.factor.T @ each.factor[:, -1] for each in (again, known))
    shift = (again.scaling.centre - known.scaling.centre) / known.scaling.scale
    return (
        np.allclose(found, fitted, rtol=0, atol=1e-6 * fitted[-1])
        and np.allclose(again.scaling.scale, known.scaling.scale, rtol=1e-6, atol=0)
        and np.allclose(shift, 0, atol=1e-5)
    )
