"""Weights that minimise squared error. These functions take float arrays and check nothing."""

import numpy as np

from modelavg._errors import InputError
from modelavg._types import Floats
from modelavg.weights.active_set import minimise
from modelavg.weights.copies import column_norms, find_copies
from modelavg.weights.linear import reduce_rows, sum_to_one, unconstrained
from modelavg.weights.record import Weights

CONSTRAINTS = ("simplex", "none", "sum-to-one", "truncated", "nonnegative")

_ROUNDING = 1e-13  # a result this small, relative to the terms that it sums, is rounding error


def solve_simplex(
    residuals: Floats, penalty: Floats | None = None, start: Floats | None = None
) -> Weights:
    """Minimise |residuals @ w|^2 + penalty @ w over w >= 0 with sum 1.

    `start` has one weight per column and affects only the speed. The gap is at most Frank and
    Wolfe's, 2 (w @ g - min g) / objective, where g is half the gradient.
    """
    residuals = reduce_rows(residuals)
    copies = find_copies(residuals, None if penalty is None else penalty[None])
    weights = minimise(
        copies.distinct(residuals),
        None if penalty is None else copies.distinct(penalty),
        None if start is None else copies.merge(start),
    )
    weights = copies.split(weights)

    residual = residuals @ weights
    objective = _sum_of_squares(residual) + (0.0 if penalty is None else float(penalty @ weights))
    excess = objective - _simplex_floor(residuals, penalty, residual)
    if excess > _ROUNDING * abs(objective):
        for point in (np.zeros_like(residual), _lean_on_wild(residuals, weights, residual)):
            excess = min(excess, objective - _simplex_floor(residuals, penalty, point))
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
    n_rows, residuals = len(y), reduce_rows(residuals)
    if constraint in ("sum-to-one", "truncated"):
        copies = find_copies(residuals)
        distinct = copies.distinct(residuals)
        _require_spare_rows(constraint, n_rows, distinct.shape[1])
        weights = copies.split(sum_to_one(distinct))
        if constraint == "truncated":
            return _truncate(residuals, weights)
        return Weights(weights, _sum_of_squares(residuals @ weights), 0.0)

    both = reduce_rows(_scale_rows(np.column_stack([predictions, y]), counts))
    predictions, y = both[:, :-1], both[:, -1]
    # Free weights can magnify predictions so small that their residuals all look alike.
    copies = find_copies(residuals, predictions)
    distinct = copies.distinct(predictions)
    if constraint == "none":
        _require_spare_rows(constraint, n_rows, distinct.shape[1])
        weights = copies.split(unconstrained(distinct, y))
        return Weights(weights, _sum_of_squares(predictions @ weights - y), 0.0)
    merged = _nonnegative(distinct, y)
    weights = copies.split(merged)
    objective = _sum_of_squares(predictions @ weights - y)
    excess = objective - _nonnegative_floor(distinct, y, merged)
    return Weights(weights, objective, _relative_gap(excess, objective, predictions, weights))


def _simplex_floor(residuals: Floats, penalty: Floats | None, point: Floats) -> float:
    """A lower bound on the minimum, from the tangent to the sum of squares at any point."""
    slopes = 2.0 * (point @ residuals)
    return float((slopes if penalty is None else slopes + penalty).min() - point @ point)


def _lean_on_wild(residuals: Floats, weights: Floats, residual: Floats) -> Floats:
    """Nudge the residual towards the very long columns in use.

    The slope of such a column magnifies the residual's rounding error, which would otherwise
    set the bound. The nudge raises those slopes, and barely moves the rest.
    """
    norms = column_norms(residuals)
    bulk = norms @ weights
    wild = (weights > 0.0) & (norms > 100.0 * bulk)
    directions = (residuals[:, wild] / norms[wild]).T
    return residual + np.linalg.lstsq(directions, np.full(len(directions), _ROUNDING * bulk))[0]


def _require_spare_rows(constraint: str, n_rows: int, n_distinct: int) -> None:
    if n_distinct >= n_rows:
        raise InputError(
            f"constraint={constraint!r} needs more rows than distinct candidates, or it can fit "
            f"any response; got {n_rows:,} rows and {n_distinct:,} candidates. "
            "Use constraint='simplex', or fewer candidates."
        )


def truncated(signed: Floats) -> Floats:
    """Clipped at zero and scaled to sum to one, along the last axis."""
    weights = np.maximum(signed, 0.0)
    return weights / weights.sum(axis=-1, keepdims=True)


def _truncate(residuals: Floats, signed: Floats) -> Weights:
    weights = truncated(signed)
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
    norms = column_norms(predictions)
    if norms @ blend > 1.0 / np.sqrt(_ROUNDING):
        # Candidates that cancel may be fitting their own rounding error. Charge more than that
        # can gain, which grows as even the best candidate turns away from y.
        cosine = (along[norms > 0.0] / norms[norms > 0.0]).max()
        blend = minimise(across, _ROUNDING * norms / cosine**2, sums=along)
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
    if gap > _ROUNDING and excess <= (_ROUNDING * (column_norms(matrix) @ weights)) ** 2:
        return 0.0
    return gap


def _scale_rows(matrix: Floats, counts: Floats | None) -> Floats:
    return matrix if counts is None else matrix * np.sqrt(counts)[:, None]


def _sum_of_squares(residual: Floats) -> float:
    return float(residual @ residual)
