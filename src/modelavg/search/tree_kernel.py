"""The steps that every walk over the tree of subsets shares.

A node is a model, and its children add one term below the lowest it has. Columns are numbered from
1, with the response as column 0. A node holds the Schur complement of the columns still to decide,
as a packed lower triangle, so the pivot on column c leaves a prefix of the same layout.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from modelavg._jit import subroutine
from modelavg._types import Floats, Ints

Words = NDArray[np.uint64]


class Tree(NamedTuple):
    first_column: Ints
    """By term, with one more entry to end the last."""
    term_start: Ints
    """By column: the first column of its term."""
    margins: Words
    """By term: the set of terms that must come with it. They all have higher numbers."""
    max_terms: int
    max_columns: int


class Branch(NamedTuple):
    """A unit of work: the subtrees under the children `low` to `high` of the node at `path`."""

    path: Ints
    low: int
    high: int
    with_node: bool


class Shortlist(NamedTuple):
    """A bounded min-heap of the highest scores, each with its model's set of terms and lane."""

    score: Floats
    slot: Ints
    terms: Words
    lane: Ints


@subroutine
def packed(row: int) -> int:
    return (row * (row + 1)) >> 1


@subroutine
def toggle(chosen: Words, term: int) -> None:
    chosen[term >> 6] ^= np.uint64(1) << np.uint64(term & 63)


@subroutine
def next_child(
    tree: Tree, branch: Branch, chosen: Words, depth: int, level: int, below: int
) -> int:
    """The highest term under `below` that a node of `depth` terms, `level` columns can add."""
    if depth < len(branch.path):
        return branch.path[depth] if branch.path[depth] < below else -1
    if depth >= tree.max_terms:
        return -1
    term, low = below - 1, 0
    if depth == len(branch.path):
        term, low = min(term, branch.high), branch.low
    while term >= low:
        allowed = level + tree.first_column[term + 1] - tree.first_column[term] <= tree.max_columns
        for word in range(len(chosen)):
            allowed &= tree.margins[term, word] & ~chosen[word] == 0
        if allowed:
            return term
        term -= 1
    return -1


@subroutine
def room_below(tree: Tree, depth: int, level: int) -> int:
    """At most how many terms the descendants of a node can add."""
    return min(tree.max_terms - depth, tree.max_columns - level)


@subroutine
def first_row(tree: Tree, column: int, room: int) -> int:
    """A node with no children needs only the rest of the term that it is adding."""
    return 1 if room > 0 else tree.term_start[column]


@subroutine
def first_entry(tree: Tree, column: int, row: int, room: int) -> int:
    """Nor does one without grandchildren need entries between terms. So capped walks stay O(1)."""
    if room > 1 or (room == 1 and row >= tree.term_start[column]):
        return 1
    return tree.term_start[row]


@subroutine
def record(shortlist: Shortlist, slot: int, chosen: Words, lane: int) -> None:
    for word in range(len(chosen)):
        shortlist.terms[slot, word] = chosen[word]
    shortlist.lane[slot] = lane


@subroutine
def replace_lowest(shortlist: Shortlist, score: float, chosen: Words, lane: int) -> None:
    scores, slots = shortlist.score, shortlist.slot
    slot, at = slots[0], 0
    record(shortlist, slot, chosen, lane)
    while 2 * at + 1 < len(scores):
        child = 2 * at + 1
        child += child + 1 < len(scores) and scores[child + 1] < scores[child]
        if scores[child] >= score:
            break
        scores[at], slots[at] = scores[child], slots[child]
        at = child
    scores[at], slots[at] = score, slot
