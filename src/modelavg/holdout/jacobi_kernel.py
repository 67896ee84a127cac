"""Singular value decompositions of small matrices, one in each lane (Hestenes 1958).

Pairs of columns are rotated until all are orthogonal. The same rotations turn an identity matrix,
kept beneath each matrix's rows, into the right singular vectors.
"""

import math

import numpy as np

from modelavg._jit import lean_kernel, subroutine
from modelavg._simd import LANES, Wide, any_above, load, store, where_above, wide
from modelavg._types import Floats

_ORTHOGONAL = 1e-30  # the squared cosine between two columns
_MOST_SWEEPS = 30


@subroutine
def _dot(left: Floats, right: Floats, length: int) -> Wide:
    total = wide(0.0)
    for row in range(length):
        total += load(left, row) * load(right, row)
    return total


@subroutine
def _root(value: Wide, scratch: Floats) -> Wide:
    store(scratch, 0, value)
    for lane in range(LANES):
        scratch[0, lane] = math.sqrt(scratch[0, lane])
    return load(scratch, 0)


@subroutine
def _sweep(work: Floats, n_rows: int, squares: Floats, scratch: Floats) -> bool:
    """Rotate each pair that is not yet orthogonal, and say whether there was any."""
    size, rotated = len(work), False
    for i in range(size):
        store(squares, i, _dot(work[i], work[i], n_rows))
    # In this order, one pair seldom waits for the result of the last.
    for turn in range(1, 2 * size - 2):
        for i in range(max(0, turn - size + 1), (turn + 1) // 2):
            one, other = work[i], work[turn - i]
            first, second, overlap = (
                load(squares, i),
                load(squares, turn - i),
                _dot(one, other, n_rows),
            )
            excess = overlap * overlap - _ORTHOGONAL * np.maximum(first * second, 0.0)
            if not any_above(excess, 0.0):
                continue
            rotated, half = True, 0.5 * (second - first)
            radius = _root(half * half + overlap * overlap, scratch)
            tan = overlap / where_above(half, 0.0, half + radius, half - radius)
            tan = where_above(excess, 0.0, tan, 0.0)
            cos = 1.0 / _root(1.0 + tan * tan, scratch)
            sin = cos * tan
            store(squares, i, first - tan * overlap)
            store(squares, turn - i, second + tan * overlap)
            for row in range(n_rows + size):
                a, b = load(one, row), load(other, row)
                store(one, row, cos * a - sin * b)
                store(other, row, sin * a + cos * b)
    return rotated


@lean_kernel
def orthogonalise(
    columns: Floats, values: Floats, right: Floats, work: Floats, squares: Floats, scratch: Floats
) -> bool:
    """Turn `columns` (matrix, column, row) into the left vectors. False if that does not end."""
    count, size, n_rows = columns.shape
    for start in range(0, count, LANES):
        for lane in range(LANES):
            matrix = columns[min(start + lane, count - 1)]
            for i in range(size):
                for row in range(n_rows):
                    work[i, row, lane] = matrix[i, row]
        for i in range(size):
            for j in range(size):
                store(work[i], n_rows + j, wide(1.0 if i == j else 0.0))
        sweeps = 0
        while _sweep(work, n_rows, squares, scratch):
            sweeps += 1
            if sweeps == _MOST_SWEEPS:
                return False
        for lane in range(min(LANES, count - start)):
            for i in range(size):
                length = values[start + lane, i] = math.sqrt(squares[i, lane])
                scale = 1.0 / length if length > 0.0 else 0.0
                for row in range(n_rows):
                    columns[start + lane, i, row] = work[i, row, lane] * scale
                for j in range(size):
                    right[start + lane, i, j] = work[i, n_rows + j, lane]
    return True
