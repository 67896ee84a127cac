"""Whether the design is one on which averaging can be expected to work.

Zulj, Jin and Magnusson (2024, section 3.1) prove a stack's oracle property for designs whose X'X/n
has eigenvalues bounded away from zero and infinity, in which no row has outsize leverage, columns
are few beside rows, and errors have bounded moments. Those are limits as n grows. The thresholds
here are the usual rules of thumb for one data set.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from modelavg._errors import listing
from modelavg._parallel import serial_blas
from modelavg._types import Floats, Ints
from modelavg.design.problem import Problem
from modelavg.design.rank import r_factor
from modelavg.design.scaling import row_weights
from modelavg.families.links import LINKS
from modelavg.result.fitted import Fitted
from modelavg.result.resampling import Predictor
from modelavg.result.settings import settings
from modelavg.search.default_list import LOG_MODELS_PER_ROW

_MOST_COLUMNS = 2000

_BLOCK_ROWS = 4096


class _Check(NamedTuple):
    check: str
    value: float
    limit: float
    detail: str


def checks(fit: Fitted, with_rows: Problem | None) -> pd.DataFrame:
    columns, which = _examined(fit)
    with serial_blas():
        found = [*_sizes(fit), *_conditioning(fit, columns, which)]
        if with_rows is not None:
            found += _by_row(fit, with_rows, columns, which)
    frame = pd.DataFrame(found).set_index("check")
    frame.insert(2, "ok", frame["value"] <= frame["limit"])
    return frame


def _examined(fit: Fitted) -> tuple[Ints, str]:
    """The working columns to check, and what to call them."""
    problem, base = fit.problem, np.arange(fit.problem.n_base)
    free = fit.used_columns[problem.free] + problem.design.intercept
    # Two codings of one factor in a list of formulas are dependent without being a fault.
    recoded = problem.kind == "written" and problem.dependent_columns
    # Nor is it one that `refine` lists several shapes of one curve, most with little weight.
    refined = settings(fit)["method"] == "refine"
    if len(free) <= min(problem.dof - 1, _MOST_COLUMNS) and not (recoded or refined):
        return np.append(base, free), "all columns"
    heaviest = np.flatnonzero(fit.outcome.top.models.columns[0]) + problem.n_base
    return np.append(base, heaviest), "the heaviest model"


def _sizes(fit: Fitted) -> Iterator[_Check]:
    problem, top = fit.problem, fit.outcome.top
    rows, weights = problem.dof + problem.n_base, np.abs(top.score)
    size = problem.n_base + weights @ top.models.columns.sum(axis=1) / (weights.sum() or 1)
    detail = f"The models with weight have {size:.1f} columns on average, for {rows:,} rows."
    yield _Check("columns per row", size / rows, 0.5, detail)
    if fit.is_stack and not fit.outcome.chosen_as:
        count = fit.outcome.n_models
        detail = f"With {count:.3g} candidates. Past the limit, the weights fit noise."
        # The default list may add two models to those within the limit.
        yield _Check(
            "log candidates per row", math.log(max(count - 2, 1)) / rows, LOG_MODELS_PER_ROW, detail
        )


def _conditioning(fit: Fitted, columns: Ints, which: str) -> Iterator[_Check]:
    slopes = columns[int(fit.scaling.intercept) :]
    if not len(slopes):
        return
    block = fit.problem.reduction.factor[:, slopes]
    _, values, axes = np.linalg.svd(block / np.linalg.norm(block, axis=0), full_matrices=False)
    singular = len(values) < len(slopes) or values[-1] < 1e-12 * values[0]
    least = 0.0 if singular else values[-1]
    detail = (
        f"Over {which}, standardised, X'X/n has eigenvalues from {least**2:.3g} to "
        f"{values[0] ** 2:.3g}."
    )
    number, limit = math.inf if singular else values[0] / least, 30.0
    if number > limit and len(values) == len(slopes):
        involved = slopes[np.abs(axes[-1]) > 0.25 * np.abs(axes[-1]).max()]
        detail += f" Nearly dependent: {listing(fit.column_names[at] for at in involved)}."
    yield _Check("condition number", number, limit, detail)


def _by_row(fit: Fitted, problem: Problem, columns: Ints, which: str) -> Iterator[_Check]:
    sample, scaling, link = problem.design.sample, fit.scaling, LINKS.get(problem.family)
    rows, ones = scaling.rows(sample.x[:, scaling.columns]), np.ones(len(sample.y))
    offset = 0 * ones if sample.offset is None else sample.offset
    mean = Predictor(fit.outcome.mean, fit.outcome.ensemble).predict(rows, offset, scaling)
    weights = ones if (given := row_weights(sample)) is None else given
    leverage = _leverage(rows[:, columns], weights * link.variance(mean) if link else weights)
    limit = 0.5
    worst = np.argsort(-leverage, kind="stable")[: max(1, np.count_nonzero(leverage > limit))]
    detail = (
        f"Over {which}, the mean is {leverage.mean():.3g}. "
        f"Highest in row{'s' * (len(worst) > 1)} {problem.row_names(worst)}."
    )
    yield _Check("largest leverage", leverage.max(), limit, detail)
    if link is None:
        errors = (sample.y - mean) / scaling.y_scale
        squares = errors**2 * (ones if sample.precision is None else sample.precision)
        second, fourth = (np.average(squares**k, weights=sample.counts) for k in (1, 2))
        largest = problem.row_names(squares.argmax(axis=0, keepdims=True))
        detail = f"Normal errors have 3. Largest in row {largest}."
        yield _Check(
            "residual kurtosis", fourth / second**2 if second > 1e-20 else 0.0, 6.0, detail
        )


def _leverage(rows: Floats, weights: Floats) -> Floats:
    """Of weighted least squares, whether or not the columns are dependent."""
    # In blocks that stay in the cache.
    blocks = np.array_split(rows * np.sqrt(weights)[:, None], 1 + len(rows) // _BLOCK_ROWS)
    factor = np.concatenate([r_factor(block) for block in blocks])
    _, values, right = np.linalg.svd(factor, full_matrices=False)
    kept = values > 1e-10 * values.max(initial=0)
    whitener = right[kept].T / values[kept]
    return np.concatenate([((block @ whitener) ** 2).sum(axis=1) for block in blocks])
