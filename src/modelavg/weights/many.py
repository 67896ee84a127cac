"""Least-squares weights for many small problems of one shape, as a simulation poses them."""

import numpy as np

from modelavg._types import Floats
from modelavg.design.rank import r_factor
from modelavg.weights.active_set import minimise_each
from modelavg.weights.squares import solve_squares, truncated

_REGULAR = 1e-7  # the least share of a candidate's length that lies outside the others' span


def solve_each(errors: Floats, y: Floats, constraint: str) -> Floats:
    """`solve_squares`' weights, from errors by problem, candidate and row. No two are copies."""
    if constraint == "simplex":
        return minimise_each(errors)
    weights = np.full(errors.shape[:2], np.nan)
    if constraint == "none":
        weights = _regress(y[:, None] - errors, y)
    elif constraint != "nonnegative":
        others = _regress(errors[:, :1] - errors[:, 1:], errors[:, 0])
        weights = np.column_stack([1 - others.sum(axis=1), others])
        if constraint == "truncated":
            weights = truncated(weights)
    for at in np.flatnonzero(np.isnan(weights).any(axis=1)):
        weights[at] = solve_squares((y[at] - errors[at]).T, y[at], constraint).weights
    return weights


def _regress(columns: Floats, y: Floats) -> Floats:
    """By problem: the coefficients, or NaN where the columns are nearly dependent."""
    size = columns.shape[1]
    upper = r_factor(np.concatenate([columns, y[:, None]], axis=1).mT)
    square = upper[:, :size, :size]
    lengths = np.linalg.norm(upper, axis=1).max(axis=1, keepdims=True)
    regular = (np.abs(np.einsum("rii->ri", square)) > _REGULAR * lengths).all(axis=1)
    square[~regular] = np.eye(size)
    return np.where(
        regular[:, None], np.linalg.solve(square, upper[:, :size, size:])[..., 0], np.nan
    )
