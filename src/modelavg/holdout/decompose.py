"""The singular value decompositions of a stack of matrices."""

import numpy as np

from modelavg._simd import LANES, wide_zeros
from modelavg._types import Floats
from modelavg.holdout.jacobi_kernel import orthogonalise

_FEWEST_MATRICES, _MOST_ROWS = 128, 40


def decompose(matrices: Floats) -> tuple[Floats, Floats, Floats]:
    """As `np.linalg.svd` without full matrices, but the values come in no order.

    LAPACK spends most of its time on a small matrix in setting up, so many of those go to a kernel.
    """
    count, n_rows, size = matrices.shape
    if count >= _FEWEST_MATRICES and size <= n_rows <= _MOST_ROWS:
        columns = np.array(matrices.transpose(0, 2, 1), order="C")
        values, right = np.empty((count, size)), np.empty((count, size, size))
        work = wide_zeros(size * (n_rows + size)).reshape(size, -1, LANES)
        ended = orthogonalise(columns, values, right, work, wide_zeros(size), wide_zeros(1))
        # The kernel takes fourth powers, which must neither overflow nor underflow.
        if ended and ((values > 1e-50) & (values < 1e50)).all():
            return columns.transpose(0, 2, 1), values, right
    return np.linalg.svd(matrices, full_matrices=False)
