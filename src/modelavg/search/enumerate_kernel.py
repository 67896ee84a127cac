"""Exact Gaussian BMA over a branch of the tree, `LANES` models at a time.

The lanes differ in which of the first few terms they hold; below those, all take the same walk.
Going down, each pivot gives the next models' RSS. A pivot's coefficient is linear in the later
ones, so the weighted moments of v = s * (-1, slopes) go back up the same tree, at the same cost.

Each level of `work` and of `sums` starts at `offset[level]` and has the layout given below.

`search.cuda` compiles this same source for the GPU.
"""

from typing import NamedTuple

import numpy as np

from modelavg._jit import lean_kernel, subroutine
from modelavg._simd import LANES, Wide, add_to, any_above, load, store, total, where_above, wide
from modelavg._types import Floats, Ints
from modelavg.design.rank import SINGULAR
from modelavg.families.evidence_kernel import Formula, any_evidence, within_model
from modelavg.search.bound_kernel import Budget, fewest_rss, likeliest_count, nested_rss, weight_of
from modelavg.search.tree_kernel import (
    Branch,
    Shortlist,
    Tree,
    Words,
    first_entry,
    first_row,
    next_child,
    packed,
    record,
    replace_lowest,
    room_below,
    toggle,
)

# In `work`: log prior so far, margins that the lane's terms still lack, 1 / pivot, multipliers.
BONUS, LACKING, INVERSE = range(3)
# In `sums`: weight, weight * the multiplier of (X'X)^-1 in the covariance, first moments.
MASS, SPREAD = range(2)
VECTOR = 3
# The triangle, of cross-products or of second moments, follows the vector.

# Before the first level of `sums`; the weight by depth and by column follow.
NOISE, LOSS, SQUARED_LOSS, BY_DEPTH = range(4)
# The rows of `scratch` that evidence leaves alone: models scored, and the share of budget spent.
SCORED, SPENT = 5, 6

_HEADROOM = 100.0


class Scoring(NamedTuple):
    formula: Formula
    known_variance: float
    scale: float
    """Turns the block's RSS into a share of the base model's."""
    floor: float
    determinant_power: float
    by_level: Floats
    """Three wide rows a level: the score for size, the noise factor, and the size."""
    by_depth: Floats
    by_term: Floats
    """Two wide rows a term: its log prior odds, and the number of lane terms it is a margin of."""
    absent: Floats
    """By column: infinity in the lanes that leave it out, zero in the others."""
    budget: Budget


class Workspace(NamedTuple):
    offset: Ints
    work: Floats
    sums: Floats
    pairs: Floats
    """The weight, summed over lanes, on each pair of columns; then a running row for each level."""
    scratch: Floats
    path: Ints
    chosen: Words
    lowest: Ints
    """By depth: the children of the node at hand that are under this are skipped."""
    triangle: Floats


@subroutine
def _descend(
    tree: Tree, scoring: Scoring, space: Workspace, level: int, column: int, room: int
) -> None:
    work, parent, child = space.work, space.offset[level], space.offset[level + 1]
    width = len(tree.term_start)
    source, target, multipliers = parent + VECTOR + width, child + VECTOR + width, child + VECTOR
    pivot_row = source + packed(column)
    pivot = load(work, pivot_row + column) + load(scoring.absent, column)
    inverse = where_above(pivot, SINGULAR, 1.0 / pivot, 0.0)
    bonus = load(work, parent + BONUS)
    if scoring.determinant_power != 0:
        bonus += scoring.determinant_power * np.log(np.minimum(pivot, 1.0))
    store(work, child + BONUS, where_above(pivot, SINGULAR, bonus, -np.inf))
    store(work, child + INVERSE, inverse)
    response = load(work, pivot_row) * inverse
    store(work, multipliers, response)
    store(work, target, load(work, source) - response * load(work, pivot_row))
    for row in range(first_row(tree, column, room), column):
        entry, at = load(work, pivot_row + row), packed(row)
        store(work, multipliers + row, entry * inverse)
        store(work, target + at, load(work, source + at) - entry * response)
        for j in range(first_entry(tree, column, row, room), row + 1):
            reduced = load(work, source + at + j) - entry * load(work, multipliers + j)
            store(work, target + at + j, reduced)


@subroutine
def _hand_up(sums: Floats, source: int, target: int) -> Wide:
    value = load(sums, source)
    store(sums, source, wide(0.0))
    add_to(sums, target, value)
    return value


@subroutine
def _ascend(tree: Tree, space: Workspace, level: int, column: int, room: int) -> None:
    """Move a child's sums to its parent, adding those of v[column] = -multipliers . v."""
    work, sums, pairs = space.work, space.sums, space.pairs
    parent, child, width = space.offset[level], space.offset[level + 1], len(tree.term_start)
    source, target, multipliers = child + VECTOR + width, parent + VECTOR + width, child + VECTOR
    pivot_row = target + packed(column)
    mass = _hand_up(sums, child + MASS, parent + MASS)
    add_to(sums, space.offset[0] - width + column, mass)
    pairs[width + level, column] += total(mass)
    response = load(work, multipliers)
    first = response * _hand_up(sums, child + VECTOR, parent + VECTOR)
    with_response = response * _hand_up(sums, source, target)
    square = response * with_response
    square += _hand_up(sums, child + SPREAD, parent + SPREAD) * load(work, child + INVERSE)
    for row in range(first_row(tree, column, room), column):
        multiplier, at = load(work, multipliers + row), packed(row)
        first += multiplier * _hand_up(sums, child + VECTOR + row, parent + VECTOR + row)
        moment = _hand_up(sums, source + at, target + at)
        with_response += multiplier * moment
        earlier = response * moment
        for j in range(first_entry(tree, column, row, room), row):
            moment = _hand_up(sums, source + at + j, target + at + j)
            earlier += load(work, multipliers + j) * moment
            store(sums, pivot_row + j, load(sums, pivot_row + j) - multiplier * moment)
        with_row = earlier + multiplier * _hand_up(sums, source + at + row, target + at + row)
        store(sums, pivot_row + row, load(sums, pivot_row + row) - with_row)
        square += multiplier * (earlier + with_row)
        held = pairs[width + level + 1, row]
        pairs[width + level + 1, row] = 0.0
        pairs[width + level, row] += held
        pairs[column, row] += held
    store(sums, parent + VECTOR + column, load(sums, parent + VECTOR + column) - first)
    store(sums, pivot_row, load(sums, pivot_row) - with_response)
    add_to(sums, pivot_row + column, square)


@subroutine
def _skip(
    tree: Tree, scoring: Scoring, space: Workspace, depth: int, level: int, below: int
) -> tuple[int, float]:
    """How many of a node's lowest children can go, and the share of the budget that they use."""
    budget, node, room = scoring.budget, space.offset[level], room_below(tree, depth, level)
    if not 0 < below <= len(budget.share) or budget.share[below - 1, room] == 0:
        return 0, 0.0
    source = node + VECTOR + len(tree.term_start)
    nested_rss(space.work, source, tree.first_column[below] - 1, space.triangle)
    fewest_rss(space.work, source, tree.first_column[below] - 1, space.triangle)
    for term in range(below - 1, -1, -1):
        share, last = budget.share[term, room], tree.first_column[term + 1] - 1
        if share == 0:
            break
        fullest, weight = load(space.triangle, packed(last) + last), 0.0
        bonus = load(space.work, node + BONUS) - budget.log_mass
        for added in range(1, min(last, tree.max_columns - level) + 1):
            rss = fullest
            if added <= 2 and added < last:
                rss = np.maximum(rss, load(space.triangle, packed(last) + added - 1))
            unexplained = np.maximum(rss * scoring.scale, scoring.floor)
            most = depth + min(added, term + 1, room)
            prior = likeliest_count(scoring.by_depth, depth + budget.fewest[added], most)
            prior += load(scoring.by_level, 3 * (level + added)) + budget.log_ways[term, added]
            size = load(scoring.by_level, 3 * (level + added) + 2)
            log_bf = any_evidence(scoring.formula, unexplained, size, space.scratch)[0]
            weight += weight_of(bonus + prior, log_bf, rss)
            if weight > share:
                break
        if weight <= share:
            return term + 1, weight
    return 0, 0.0


@subroutine
def _rescale(space: Workspace, factor: float) -> None:
    for row in range(len(space.sums)):
        store(space.sums, row, load(space.sums, row) * factor)
    for row in range(len(space.pairs)):
        for column in range(space.pairs.shape[1]):
            space.pairs[row, column] *= factor


@subroutine
def list_drawn(drawn: Shortlist, slot: int, weight: float, chosen: Words, lane: int) -> None:
    if slot < len(drawn.score):
        drawn.score[slot] = weight
        record(drawn, slot, chosen, lane)


@lean_kernel
def enumerate_branch(
    tree: Tree,
    branch: Branch,
    scoring: Scoring,
    space: Workspace,
    shortlist: Shortlist,
    shift: float,
    quantum: float,
    carry: float,
) -> tuple[float, float, float]:
    """Sum exp(score - shift) and its moments, and shortlist the best models.

    Returns the number of models scored; the shift, which rises as needed; and the carry.

    With `quantum` > 0, draw a systematic sample instead: list every model that weighs that much,
    and a lighter one whenever their running sum `carry` passes it.
    """
    work, sums, scratch, path = space.work, space.sums, space.scratch, space.path
    width = len(tree.term_start)
    depth = level = drawn = 0
    below = len(tree.margins)
    store(scratch, SCORED, wide(0.0))
    store(scratch, SPENT, wide(0.0))
    while True:
        term = next_child(tree, branch, space.chosen, depth, level, below)
        if term < space.lowest[depth]:
            if depth == 0:
                return total(load(scratch, SCORED)), shift, carry
            room = room_below(tree, depth, level)
            depth -= 1
            below = path[depth]
            toggle(space.chosen, below)
            for column in range(tree.first_column[below], tree.first_column[below + 1]):
                level -= 1
                if quantum == 0:
                    _ascend(tree, space, level, column, room)
            continue

        path[depth] = below = term
        depth += 1
        toggle(space.chosen, term)
        low, high = tree.first_column[term], tree.first_column[term + 1]
        room = room_below(tree, depth, level + high - low)
        lacking = load(work, space.offset[level] + LACKING) - load(scoring.by_term, 2 * term + 1)
        for column in range(high - 1, low - 1, -1):
            _descend(tree, scoring, space, level, column, room)
            level += 1
        node = space.offset[level]
        bonus = load(work, node + BONUS) + load(scoring.by_term, 2 * term)
        store(work, node + BONUS, bonus)
        store(work, node + LACKING, lacking)
        space.lowest[depth], spent = 0, 0.0
        if depth >= len(branch.path):
            space.lowest[depth], spent = _skip(tree, scoring, space, depth, level, term)
        if depth + branch.with_node <= len(branch.path):
            continue
        scratch[SPENT, 0] += spent

        unexplained = np.maximum(load(work, node + VECTOR + width) * scoring.scale, scoring.floor)
        size = load(scoring.by_level, 3 * level + 2)
        log_bf, loss, squared_loss = any_evidence(scoring.formula, unexplained, size, scratch)
        bonus += load(scoring.by_level, 3 * level) + load(scoring.by_depth, depth)
        score = where_above(lacking, 0.5, -np.inf, bonus) + log_bf
        add_to(scratch, SCORED, where_above(score, -np.inf, 1.0, 0.0))
        if quantum == 0 and any_above(score, min(shortlist.score[0], shift + _HEADROOM)):
            store(scratch, 0, score)
            for lane in range(LANES):
                if scratch[0, lane] > shortlist.score[0]:
                    replace_lowest(shortlist, scratch[0, lane], space.chosen, lane)
                if scratch[0, lane] > shift + _HEADROOM:
                    _rescale(space, np.exp(shift - scratch[0, lane]))
                    shift = scratch[0, lane]
        weight = np.exp(score - shift)

        if quantum > 0:
            if carry + total(weight) < quantum:
                carry += total(weight)
                continue
            store(scratch, 0, weight)
            for lane in range(LANES):
                heavy = scratch[0, lane] >= quantum
                carry += 0.0 if heavy else scratch[0, lane]
                if heavy or carry >= quantum:
                    carry -= 0.0 if heavy else quantum
                    list_drawn(shortlist, drawn, scratch[0, lane], space.chosen, lane)
                    drawn += 1
            continue

        spread, noise = within_model(unexplained, loss, squared_loss)
        factor = load(scoring.by_level, 3 * level + 1)
        store(sums, node + MASS, weight)
        store(sums, node + SPREAD, weight * (factor * spread + scoring.known_variance))
        store(sums, node + VECTOR, weight * (loss - 1.0))
        store(sums, node + VECTOR + width, weight * (1.0 - 2.0 * loss + squared_loss))
        add_to(sums, NOISE, weight * (factor * noise + scoring.known_variance))
        add_to(sums, LOSS, weight * loss)
        add_to(sums, SQUARED_LOSS, weight * squared_loss)
        add_to(sums, BY_DEPTH + depth, weight)
