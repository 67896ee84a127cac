"""Weights that minimise squared error. These functions take float arrays and check nothing."""

import numpy as np

from modelavg._errors import InputError
from modelavg._types import Floats
from modelavg.weights.active_set import minimise
from modelavg.weights.copies import column_norms, find_copies
from modelavg.weights.linear import reduce_rows, sum_to_one, unconstrained
from modelavg.weights.record import Weights

CONSTRAINTS = ("simplex", "none", "sum-to-one", "truncated", "nonnegative")

_PERFECT_FIT = 1e-13  # a residual this small, relative to the terms that it sums, is zero


def solve_simplex(
    residuals: Floats, penalty: Floats | None = None, start: Floats | None = None
) -> Weights:
    """Minimise |residuals @ w|^2 + penalty @ w over w >= 0 with sum 1.

    `start` has one weight per column and affects only the speed. The gap is Frank and Wolfe's,
    2 (w @ g - min g) / objective, where g is half the gradient.
    """
    residuals = reduce_rows(residuals)
    copies = find_copies(residuals, penalty)
    weights = minimise(
        copies.distinct(residuals),
        None if penalty is None else copies.distinct(penalty),
        None if start is None else copies.merge(start),
    )
    weights = copies.split(weights)

    residual = residuals @ weights
    objective, slopes = float(residual @ residual), residual @ residuals
    floor = 0.0
    if penalty is not None:
        objective += float(penalty @ weights)
        slopes += 0.5 * penalty
        floor = float(penalty.min())
    excess = min(2.0 * float(weights @ slopes - slopes.min()), objective - floor)
    return Weights(weights, objective, _relative_gap(excess, objective, residuals, weights))


def solve_squares(
    predictions: Floats, y: Floats, constraint: str, counts: Floats | None = None
) -> Weights:
    """Minimise sum(counts * (y - predictions @ w)^2) under one of `CONSTRAINTS`.

    `counts` are positive.
    """
    # Subtracting first removes a common shift before anything can round it.
    residuals = _scale_rows(predictions - y[:, None], counts)
    if constraint == "simplex":
        return solve_simplex(residuals)
    residuals = reduce_rows(residuals)
    copies = find_copies(residuals)
    distinct = copies.distinct(residuals)
    if constraint != "nonnegative" and distinct.shape[1] >= len(y):
        raise InputError(
            f"constraint={constraint!r} needs more rows than distinct candidates, or it can fit "
            f"any response; got {len(y):,} rows and {distinct.shape[1]:,} candidates. "
            "Use constraint='simplex', or fewer candidates."
        )
    if constraint == "sum-to-one":
        weights = copies.split(sum_to_one(distinct))
        return Weights(weights, _sum_of_squares(residuals @ weights), 0.0)
    if constraint == "truncated":
        return _truncate(residuals, copies.split(sum_to_one(distinct)))

    both = reduce_rows(_scale_rows(np.column_stack([predictions, y]), counts))
    predictions, y = both[:, :-1], both[:, -1]
    distinct = copies.distinct(predictions)
    merged = unconstrained(distinct, y) if constraint == "none" else _nonnegative(distinct, y)
    weights = copies.split(merged)
    objective = _sum_of_squares(predictions @ weights - y)
    excess = 0.0 if constraint == "none" else objective - _nonnegative_floor(distinct, y, merged)
    return Weights(weights, objective, _relative_gap(excess, objective, predictions, weights))


def _truncate(residuals: Floats, signed: Floats) -> Weights:
    weights = np.maximum(signed, 0.0)
    weights /= weights.sum()
    objective = _sum_of_squares(residuals @ weights)
    best = solve_simplex(residuals, start=weights)
    excess = objective - best.objective * (1.0 - best.gap)
    return Weights(weights, objective, _relative_gap(excess, objective, residuals, weights))


def _nonnegative(predictions: Floats, y: Floats) -> Floats:
    """Non-negative least squares: find the blend at the least angle to y, then its length.

    Among blends that reach one unit along y, that is the one that strays least from y's line.
    """
    length = float(np.linalg.norm(y))
    along = y @ predictions
    if not (along > 0.0).any():
        return np.zeros_like(along)
    along /= length
    across = predictions - np.outer(y / length, along)
    blend = minimise(across, sums=along)
    return blend * (length / (1.0 + _sum_of_squares(across @ blend)))


def _nonnegative_floor(predictions: Floats, y: Floats, weights: Floats) -> float:
    """A lower bound on the minimum: the exact minimum when some weights may take either sign."""
    free = weights > 0.0
    while True:
        residual = y - predictions[:, free] @ unconstrained(predictions[:, free], y)
        helpful = ~free & (residual @ predictions > 0.0)
        if not helpful.any():
            return _sum_of_squares(residual)
        free |= helpful


def _relative_gap(excess: float, objective: float, matrix: Floats, weights: Floats) -> float:
    """The excess as a fraction of the objective, which must not be rounding error itself."""
    if excess <= 0.0 or objective == 0.0:
        return 0.0
    gap = excess / abs(objective)
    if gap > _PERFECT_FIT and excess <= (_PERFECT_FIT * (column_norms(matrix) @ weights)) ** 2:
        return 0.0
    return gap


def _scale_rows(matrix: Floats, counts: Floats | None) -> Floats:
    return matrix if counts is None else matrix * np.sqrt(counts)[:, None]


def _sum_of_squares(residual: Floats) -> float:
    return float(residual @ residual)
