"""One pass of column generation: every model's held-out errors, priced against the stack's.

Each level keeps, for every fold, the Schur complement of the training cross-products; and, for the
held-out rows, their leverage and the residuals of the undecided columns. So a model costs O(rows).
The rows are in wide blocks, padded so that each block lies in one fold.
"""

from typing import NamedTuple

import numpy as np

from modelavg._jit import lean_kernel, subroutine
from modelavg._simd import Wide, load, store, total, where_above, wide
from modelavg._types import Floats, Ints
from modelavg.design.rank import SINGULAR
from modelavg.holdout.density_kernel import (
    LEAST_KEPT,
    UNSEEN,
    normal_log_density,
    student_log_density,
)
from modelavg.search.tree_kernel import (
    Branch,
    Shortlist,
    Tree,
    Words,
    first_entry,
    first_row,
    next_child,
    packed,
    replace_lowest,
    room_below,
    toggle,
)

# The wide rows of `Pricing.blocks`, for each block. The t constants, by rank, follow.
DUAL, WEIGHT, DELETED, FALLBACK, MIXTURE, VARIANCE, DOF, COUNT, CONSTANTS = range(9)


class Pricing(NamedTuple):
    log_loss: bool
    toll: float
    """Mallows' noise variance."""
    known_variance: float
    flat: bool
    least_rss: float
    first_block: Ints
    """By fold, with one more entry to end the last."""
    blocks: Floats


class Rows(NamedTuple):
    offset: Ints
    """By level: where `values` starts. Leverage comes first, then the columns from 0."""
    values: Floats
    gram: Floats
    """By level and fold."""
    rank: Ints
    path: Ints
    chosen: Words


@subroutine
def _descend(tree: Tree, pricing: Pricing, rows: Rows, level: int, column: int, room: int) -> None:
    values, gram, n_blocks = rows.values, rows.gram, pricing.first_block[-1]
    parent, child, low = rows.offset[level], rows.offset[level + 1], first_row(tree, column, room)
    pivot_row, pivot_values = packed(column), parent + (column + 1) * n_blocks
    for fold in range(len(pricing.first_block) - 1):
        source, target = gram[level, fold], gram[level + 1, fold]
        seen = source[pivot_row + column] > SINGULAR
        inverse = 1 / source[pivot_row + column] if seen else 0.0
        rows.rank[level + 1, fold] = rows.rank[level, fold] + seen
        start, stop = pricing.first_block[fold], pricing.first_block[fold + 1]
        response = source[pivot_row] * inverse
        target[0] = source[0] - response * source[pivot_row]
        for block in range(start, stop):
            x = load(values, pivot_values + block)
            added = x * x * inverse
            if not seen:
                weight = load(pricing.blocks[block], WEIGHT)
                added = where_above(x * x * weight, SINGULAR, 2 * UNSEEN, 0.0)
            store(values, child + block, load(values, parent + block) + added)
            at = n_blocks + block
            store(values, child + at, load(values, parent + at) - response * x)
        for row in range(low, column):
            multiplier, at = source[pivot_row + row] * inverse, packed(row)
            target[at] = source[at] - multiplier * source[pivot_row]
            for j in range(first_entry(tree, column, row, room), row + 1):
                target[at + j] = source[at + j] - multiplier * source[pivot_row + j]
            for block in range(start, stop):
                at = (row + 1) * n_blocks + block
                x = load(values, pivot_values + block)
                store(values, child + at, load(values, parent + at) - multiplier * x)


@subroutine
def _log_density(
    pricing: Pricing, given: Floats, error: Wide, leverage: Wide, kept: Wide, rss: float, rank: int
) -> Wide:
    width = load(given, VARIANCE) + leverage / kept
    if pricing.known_variance > 0:
        return normal_log_density(error, pricing.known_variance * width)
    spread = (
        np.maximum(rss - load(given, DELETED) * error * error * kept, pricing.least_rss) * width
    )
    used = rank if pricing.flat else 0
    dof = load(given, DOF) - used
    density = student_log_density(error, spread, dof, load(given, CONSTANTS + used))
    return where_above(dof, 0.0, density, load(given, FALLBACK))


@subroutine
def _price(pricing: Pricing, rows: Rows, level: int) -> tuple[float, float]:
    """How steeply the model would lower the stack's loss, up to a constant; and its own loss."""
    node, n_blocks = rows.offset[level], pricing.first_block[-1]
    slope = own = size = wide(0.0)
    for fold in range(len(pricing.first_block) - 1):
        for block in range(pricing.first_block[fold], pricing.first_block[fold + 1]):
            given, leverage = pricing.blocks[block], load(rows.values, node + block)
            kept = where_above(leverage, UNSEEN, 0.0, 1.0 - load(given, DELETED) * leverage)
            value = load(rows.values, node + n_blocks + block) / kept
            if pricing.log_loss:
                rss, rank = rows.gram[level, fold, 0], rows.rank[level, fold]
                value = _log_density(pricing, given, value, leverage, kept, rss, rank)
            value = where_above(kept, LEAST_KEPT, value, load(given, FALLBACK))
            if pricing.log_loss:
                slope += load(given, DUAL) * np.exp(np.minimum(value - load(given, MIXTURE), 600.0))
                own -= load(given, COUNT) * value
            else:
                slope -= load(given, DUAL) * value
                own += load(given, WEIGHT) * value * value
                size += leverage
    charge = pricing.toll * total(size) if pricing.toll else 0.0
    return total(slope) - charge, total(own) + 2 * charge


@lean_kernel
def price_branch(
    tree: Tree, branch: Branch, pricing: Pricing, rows: Rows, steepest: Shortlist, best: Shortlist
) -> None:
    depth = level = 0
    below = len(tree.margins)
    while True:
        term = next_child(tree, branch, rows.chosen, depth, level, below)
        if term < 0:
            if depth == 0:
                return
            depth -= 1
            below = rows.path[depth]
            toggle(rows.chosen, below)
            level -= tree.first_column[below + 1] - tree.first_column[below]
            continue
        rows.path[depth] = below = term
        depth += 1
        toggle(rows.chosen, term)
        low, high = tree.first_column[term], tree.first_column[term + 1]
        room = room_below(tree, depth, level + high - low)
        for column in range(high - 1, low - 1, -1):
            _descend(tree, pricing, rows, level, column, room)
            level += 1
        if depth + branch.with_node > len(branch.path):
            slope, own = _price(pricing, rows, level)
            for shortlist, score in ((steepest, slope), (best, -own)):
                if score > shortlist.score[0]:
                    replace_lowest(shortlist, score, rows.chosen, 0)
