"""The Python face of the active-set kernel."""

import numpy as np

from modelavg._errors import ConvergenceError
from modelavg._types import Floats
from modelavg.weights.active_set_kernel import descend


def minimise(
    matrix: Floats,
    penalty: Floats | None = None,
    start: Floats | None = None,
    sums: Floats | None = None,
) -> Floats:
    """Minimise |matrix @ w|^2 + penalty @ w over w >= 0 with sums @ w = 1.

    `sums` defaults to ones, the simplex. With other sums, the penalty must not be negative.
    """
    n_columns = matrix.shape[1]
    # One memory layout, so that the kernel is compiled once.
    columns = np.ascontiguousarray(matrix.T, dtype=float)
    if not columns.flags.writeable:
        columns = columns.copy()
    if penalty is None:
        penalty = np.zeros(n_columns)
    elif sums is None:
        penalty = penalty - float(penalty.min())
    sums = np.ones(n_columns) if sums is None else sums
    weights = np.zeros(n_columns) if start is None else np.maximum(start, 0.0, dtype=float)
    _descend(columns[None], penalty, sums, weights[None])
    return weights / (sums @ weights)


def minimise_each(columns: Floats) -> Floats:
    """`minimise` on the simplex, for matrices given by problem, column and row."""
    count, size, _ = columns.shape
    weights = np.zeros((count, size))
    _descend(np.ascontiguousarray(columns), np.zeros(size), np.ones(size), weights)
    return weights / weights.sum(axis=1, keepdims=True)


def _descend(columns: Floats, penalty: Floats, sums: Floats, weights: Floats) -> None:
    _, n_columns, n_rows = columns.shape
    # The support holds at most n_rows + 1 independent columns, and one that is entering.
    capacity = min(n_columns, n_rows + 2)
    converged = descend(
        columns,
        np.sqrt(np.einsum("pji,pji->pj", columns, columns)),
        penalty,
        sums,
        weights,
        np.empty((capacity, n_rows + 1)),
        np.empty((capacity, capacity)),
        np.empty(capacity, dtype=np.int64),
        np.empty(capacity),
        np.empty(n_rows),
    )
    if not converged:
        raise ConvergenceError(
            f"The weights of {n_columns:,} candidates on {n_rows:,} rows did not converge. "
            "Look for NaN, or values so large that their squares overflow."
        )
