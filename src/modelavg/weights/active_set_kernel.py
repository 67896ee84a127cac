"""The active-set method behind every constrained weighting rule.

It minimises |A w|^2 + penalty . w over w >= 0 with sums . w = 1: Wolfe's (1976) nearest-point
method, with a linear term. The columns in use (the support) are held as a QR factorisation, so
the condition number is never squared. Each gets one more entry, `lift * sums[j]`. That adds only
a constant to the objective, and keeps the factorisation regular when A w can reach zero.

`columns` is A transposed. Row i of `basis` is column i of Q, and row i of `triangle` is column i
of R, so that all inner loops are contiguous.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from modelavg._jit import kernel, subroutine
from modelavg._types import Floats, Ints

_DEPENDENT = 1e-14  # a column with less of its length outside the support's span lies in it
_ROUNDING = 2e-15  # a slope this small, relative to the terms that it sums, is noise


@intrinsic
def _add_in_any_order(_: Any, left: Any, right: Any) -> Any:
    """An addition that LLVM may regroup, without which it cannot vectorise a sum."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fadd(*values, flags=("reassoc", "contract"))

    return types.float64(left, right), generate


@subroutine
def _dot(left: Floats, right: Floats, length: int) -> float:
    total = 0.0
    for i in range(length):
        total = _add_in_any_order(total, left[i] * right[i])
    return total


@subroutine
def _append(basis: Floats, triangle: Floats, size: int) -> bool:
    """Orthogonalise the column waiting in `basis[size]`, and say whether it is independent.

    A dependent column gets a tiny pivot. The next step then runs along the flat direction until
    a weight reaches zero, which makes the support independent again.
    """
    column, height = basis[size], basis.shape[1]
    floor = _DEPENDENT * math.sqrt(_dot(column, column, height))
    for i in range(size):
        triangle[size, i] = 0.0
    for _ in range(2):  # Gram-Schmidt twice is orthogonal to rounding
        for i in range(size):
            overlap = _dot(basis[i], column, height)
            triangle[size, i] += overlap
            for j in range(height):
                column[j] -= overlap * basis[i, j]
    pivot = math.sqrt(_dot(column, column, height))
    independent = pivot > floor
    triangle[size, size] = pivot if independent else floor
    scale = 1.0 / pivot if independent else 0.0
    for i in range(height):
        column[i] *= scale
    return independent


@subroutine
def _remove(basis: Floats, triangle: Floats, support: Ints, size: int, position: int) -> None:
    """Delete one column, and restore the triangle by Givens rotations."""
    for i in range(position, size - 1):
        support[i] = support[i + 1]
        upper, lower = triangle[i + 1, i], triangle[i + 1, i + 1]
        radius = math.sqrt(upper * upper + lower * lower)
        cos, sin = upper / radius, lower / radius
        for j in range(i + 1, size):
            upper, lower = triangle[j, i], triangle[j, i + 1]
            triangle[j, i], triangle[j, i + 1] = (
                cos * upper + sin * lower,
                cos * lower - sin * upper,
            )
        for j in range(i + 1):
            triangle[i, j] = triangle[i + 1, j]
        this, following = basis[i], basis[i + 1]
        for j in range(len(this)):
            upper, lower = this[j], following[j]
            this[j], following[j] = cos * upper + sin * lower, cos * lower - sin * upper


@subroutine
def _solve_on_support(
    basis: Floats, triangle: Floats, support: Ints, penalty: Floats, lift: float, target: Floats
) -> None:
    """Minimise over the support, ignoring signs.

    With u = R w, d = R^-T penalty / 2 and q the last row of Q, this is: minimise |u + d|^2
    subject to q . u = lift.
    """
    size, last = len(support), basis.shape[1] - 1
    reach, length = lift, 0.0
    for i in range(size):
        target[i] = (0.5 * penalty[support[i]] - _dot(triangle[i], target, i)) / triangle[i, i]
        reach += basis[i, last] * target[i]
        length += basis[i, last] * basis[i, last]
    for i in range(size):
        target[i] = reach / length * basis[i, last] - target[i]
    for i in range(size - 1, -1, -1):
        solved = target[i] / triangle[i, i]
        target[i] = solved
        for j in range(i):
            target[j] -= solved * triangle[i, j]


@subroutine
def _step(weights: Floats, support: Ints, target: Floats) -> int:
    """Move towards the target until a weight is zero; return its position, or -1 on arrival."""
    blocker, fraction = -1, 1.0
    for i in range(len(support)):
        if target[i] <= 0.0:
            weight = weights[support[i]]
            room = weight / (weight - target[i]) if weight > 0.0 else 0.0
            if room <= fraction:
                blocker, fraction = i, room
    for i in range(len(support)):
        moved = (1.0 - fraction) * weights[support[i]] + fraction * target[i]
        weights[support[i]] = moved if moved > 0.0 and i != blocker else 0.0
    return blocker


@kernel
def descend(
    columns: Floats, norms: Floats, penalty: Floats, sums: Floats, weights: Floats, *room: Any
) -> bool:
    """`_descend`, for each problem along the first axis of `columns`, `norms` and `weights`."""
    for at in range(len(columns)):
        if not _descend(columns[at], norms[at], penalty, sums, weights[at], *room):
            return False
    return True


@subroutine
def _descend(
    columns: Floats,
    norms: Floats,
    penalty: Floats,
    sums: Floats,
    weights: Floats,
    basis: Floats,
    triangle: Floats,
    support: Ints,
    target: Floats,
    residual: Floats,
) -> bool:
    """Take `weights` to the minimum in place, and say whether it was reached.

    `penalty` is not negative, and some entry of `sums` is positive. Weights that are all zero
    start from the best single column. The last five arguments are scratch space.
    """
    n_columns, n_rows = columns.shape

    best, lowest, started = 0, np.inf, False
    for j in range(n_columns):
        if not norms[j] + penalty[j] < np.inf:
            return False
        started |= weights[j] > 0.0
        alone = (norms[j] * norms[j] / sums[j] + penalty[j]) / sums[j]
        if sums[j] > 0.0 and alone < lowest:
            best, lowest = j, alone
    if lowest == 0.0 or not started:
        for j in range(n_columns):
            weights[j] = 1.0 / sums[j] if j == best else 0.0
    if lowest == 0.0:
        return True
    lift = math.sqrt(lowest)

    # Typed as a plain integer: for the literal 0, Numba would compile the subroutines again.
    size: Any = np.int64(0)
    loaded, cursor, entering = 0, 0, -1
    caution = 1.0
    for _ in range(n_columns + 1000 + 500 * len(support)):
        # The starting columns go in one by one, and after them whichever pricing chose.
        while loaded < n_columns and weights[loaded] <= 0.0:
            loaded += 1
        starting = loaded < n_columns
        if starting:
            entering = loaded
            loaded += 1
        if entering >= 0:
            if size == len(support):
                return False
            for i in range(n_rows):
                basis[size, i] = columns[entering, i]
            basis[size, n_rows] = lift * sums[entering]
            support[size] = entering
            if _append(basis, triangle, size) or not starting:
                size += 1
            else:
                weights[entering] = 0.0
        if starting:
            entering = -1
            continue

        while True:
            _solve_on_support(basis, triangle, support[:size], penalty, lift, target)
            blocker = _step(weights, support[:size], target)
            if blocker < 0:
                break
            if support[blocker] == entering:
                caution *= 2.0  # impossible in exact arithmetic, so its slope was noise
            _remove(basis, triangle, support, size, blocker)
            size -= 1

        # At the minimum every column's slope is at least `level * sums[j]`.
        bulk = charge = 0.0
        for i in range(n_rows):
            residual[i] = 0.0
        for position in range(size):
            j = support[position]
            weight = weights[j]
            bulk += weight * norms[j]
            charge += 0.5 * weight * penalty[j]
            for i in range(n_rows):
                residual[i] += weight * columns[j, i]
        level = _dot(residual, residual, n_rows) + charge
        if not level < np.inf or bulk + charge == 0.0:  # a step went through NaN
            return False

        # Price a block at a time, sized to cost about as much as updating the factorisation.
        entering, steepest, priced = -1, caution * _ROUNDING, 0
        while entering < 0 and priced < n_columns:
            stop = cursor + 256 + 10 * size
            stop = stop if stop < n_columns else n_columns
            for j in range(cursor, stop):
                descent = level * sums[j] - _dot(columns[j], residual, n_rows) - 0.5 * penalty[j]
                terms = (norms[j] + bulk * abs(sums[j])) * bulk + penalty[j] + charge
                if descent > steepest * terms and weights[j] == 0.0:
                    entering, steepest = j, descent / terms
            priced += stop - cursor
            cursor = stop if stop < n_columns else 0
        if entering < 0:
            return True
    return False
