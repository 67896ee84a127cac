"""Least-squares weights of either sign, and the row reduction that tall problems share."""

import numpy as np

from modelavg._types import Floats
from modelavg.weights.copies import column_norms

_RANK_CUTOFF = 1e-11  # on singular values, after each candidate is scaled to unit length
_BLOCK_ROWS = 1024


def reduce_rows(matrix: Floats) -> Floats:
    """Shorten a very tall matrix by QR, which keeps |matrix @ w| for every w.

    Blocks of rows that fit in the cache are several times quicker than one factorisation.
    """
    block = max(_BLOCK_ROWS, 50 * matrix.shape[1])
    while len(matrix) > 2 * block:
        parts = np.split(matrix, range(block, len(matrix), block))
        matrix = np.vstack([np.linalg.qr(part, mode="r") for part in parts])
    return matrix


def unconstrained(predictions: Floats, y: Floats) -> Floats:
    """The shortest w that minimises |predictions @ w - y|."""
    return _shortest(*_solutions(predictions, y, column_norms(predictions)))


def sum_to_one(residuals: Floats) -> Floats:
    """The shortest w with sum 1 that minimises |residuals @ w|."""
    norms = column_norms(residuals)
    # Eliminate the best candidate's weight: subtracting a wild one would swamp the others.
    anchor = int(norms.argmin())
    contrasts = np.delete(residuals, anchor, axis=1) - residuals[:, [anchor]]
    others, flat = _solutions(contrasts, -residuals[:, anchor], np.delete(norms, anchor))
    return _shortest(
        np.insert(others, anchor, 1.0 - others.sum()),
        np.insert(flat, anchor, -flat.sum(axis=0), axis=0),
    )


def _solutions(matrix: Floats, y: Floats, norms: Floats) -> tuple[Floats, Floats]:
    """One least-squares solution and, as columns, the directions that leave its fit unchanged.

    The directions are complete only if the matrix has no more columns than rows.
    """
    scale = np.where(norms > 0.0, norms, 1.0)
    left, singular, right = np.linalg.svd(matrix / scale, full_matrices=False)
    rank = np.count_nonzero(singular > _RANK_CUTOFF)
    solution = (y @ left[:, :rank] / singular[:rank]) @ right[:rank]
    return solution / scale, (right[rank:] / scale).T


def _shortest(solution: Floats, flat: Floats) -> Floats:
    if not flat.size:
        return solution
    return solution - flat @ np.linalg.lstsq(flat, solution, rcond=_RANK_CUTOFF)[0]
