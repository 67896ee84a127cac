"""Weights that maximise the log score. These functions take float arrays and check nothing."""

import numpy as np

from modelavg._errors import ConvergenceError
from modelavg._types import Floats
from modelavg.weights.active_set import minimise
from modelavg.weights.copies import find_copies
from modelavg.weights.record import Weights

_GAP = 1e-11
_EM_STEPS = 3
_MAX_NEWTON_STEPS = 500
_MOST_ENTERING = 200  # candidates without weight that one Newton step considers
# log(1 + t) > t - 0.9 t^2 for t >= -0.6. So a Newton step that takes no more than this
# fraction from any row's density raises the score, and needs no line search.
_LARGEST_FALL = 0.6


def solve_log_score(
    log_density: Floats, counts: Floats | None = None, start: Floats | None = None
) -> Weights:
    """Minimise -sum(counts * log(exp(log_density) @ w)) over w >= 0 with sum 1.

    Every row has a finite entry, and `counts` are positive. `start` has one weight per column
    and affects only the speed. The gap is the largest slope of the mean log score, less one.
    """
    counts = np.ones(len(log_density)) if counts is None else counts
    shares = counts / counts.sum()
    peaks = log_density.max(axis=1)
    density = np.subtract(log_density, peaks[:, None], order="F", dtype=float)
    np.exp(density, out=density)
    copies = find_copies(density)
    start = None if start is None else copies.merge(start)
    weights = copies.split(_maximise(copies.distinct(density), shares, start))
    mixture = density @ weights
    gap = max(float(((shares / mixture) @ density).max()) - 1.0, 0.0)
    return Weights(weights, -float(counts @ (np.log(mixture) + peaks)), gap)


def _maximise(density: Floats, shares: Floats, start: Floats | None) -> Floats:
    """Newton's method, each step a quadratic problem on the simplex (Wang 2007)."""
    weights = _first_weights(density, shares, start)
    target = np.zeros_like(weights) if start is None else start
    roots = np.sqrt(shares)[:, None]
    room = np.empty(density.T.shape)  # fresh memory at each step would cost more than the step
    for _ in range(_MAX_NEWTON_STEPS):
        mixture = density @ weights
        slopes = (shares / mixture) @ density - 1.0
        if slopes.max() <= _GAP:
            return weights / weights.sum()
        threshold = 0.0
        if len(slopes) > _MOST_ENTERING:
            threshold = max(threshold, np.partition(slopes, -_MOST_ENTERING)[-_MOST_ENTERING])
        working = ((weights > 0.0) | (slopes >= threshold)).nonzero()[0]

        # With t the relative change in each row's density, the gain is about t - t^2 / 2.
        changes = density.T.take(working, axis=0, out=room[: len(working)], mode="clip").T
        changes *= roots / mixture[:, None]
        changes -= roots
        factor = _hessian_factor(changes, weights[working])
        proposal = minimise(factor, -2.0 * slopes[working], target[working])
        target = np.zeros(len(weights))
        target[working] = proposal
        fall = 1.0 - (density @ target / mixture).min()
        weights = (
            target if fall <= _LARGEST_FALL else weights + _LARGEST_FALL / fall * (target - weights)
        )
    raise ConvergenceError(
        f"The log-score weights did not converge in {_MAX_NEWTON_STEPS} steps. "
        "Look for counts that differ by many orders of magnitude."
    )


def _first_weights(density: Floats, shares: Floats, start: Floats | None) -> Floats:
    """Weights that starve no row, since a Newton step can only double a row's density."""
    # At the optimum each row's density is at least its share.
    if start is not None and (density @ start >= 0.1 * shares).all():
        return start / start.sum()
    weights = np.bincount(density.argmax(axis=1), shares, density.shape[1]).astype(float)
    if start is not None:
        weights += start
    for _ in range(_EM_STEPS):
        weights *= (shares / (density @ weights)) @ density
    return weights


def _hessian_factor(changes: Floats, weights: Floats) -> Floats:
    """A matrix with about the cross-products of `changes`, and fewer rows if that pays.

    Cross-products are accurate enough here: the slopes fix the optimum, and the Hessian only
    the way there.
    """
    n_rows, n_columns = changes.shape
    if n_rows < max(200, 4 * n_columns):
        return changes
    hessian = changes.T @ changes
    # A ridge at rounding level, as the Hessian is singular and may have a zero on its diagonal.
    hessian.flat[:: n_columns + 1] += 1e-14 * n_columns * hessian.diagonal() + 1e-30
    factor = np.linalg.cholesky(hessian).T
    # Centre the ridge on the current weights, so that it does not move the optimum.
    return factor - (factor @ weights)[:, None]
