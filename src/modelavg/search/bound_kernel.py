"""Proving that the models below a node of the tree weigh too little to visit.

No model of a subtree has a smaller RSS than its fullest one, and evidence falls as RSS rises. So
that RSS, put with each number of columns and the prior weight of the subsets of that size, bounds
the subtree's whole weight. Subsets of one or two columns would carry most of that bound, and for
them the least RSS is found exactly. A determinant only lowers a weight, and is left out.
"""

from typing import NamedTuple

import numpy as np

from modelavg._jit import subroutine
from modelavg._simd import Wide, load, store, total, where_above, wide
from modelavg._types import Floats, Ints
from modelavg.design.rank import SINGULAR
from modelavg.search.tree_kernel import packed

_ROUNDING = 1e-9
_WELL_CONDITIONED = 1e-3
_TRUSTED = 1e-6
"""The least RSS, as a share of the block's, that cross-products give well enough for a bound."""


class Budget(NamedTuple):
    """Tables are by the highest term that a node's descendants may add."""

    log_mass: float
    """What the whole block may skip."""
    share: Floats
    """Then by room for terms: the part of the budget for those models, or 0 not to try."""
    log_ways: Floats
    """Then by number of columns: the prior weight, by term, of all such subsets."""
    fewest: Ints
    """By number of columns: the fewest terms that can have as many."""


@subroutine
def nested_rss(work: Floats, source: int, n_columns: int, out: Floats) -> None:
    """Leaves on `out`'s diagonal the RSS with all columns up to each, or 0 if that is unsure."""
    for entry in range(packed(n_columns + 1)):
        store(out, entry, load(work, source + entry))
    rss = load(out, 0)
    for column in range(1, n_columns + 1):
        pivot, response = load(out, packed(column) + column), load(out, packed(column))
        inverse = where_above(pivot, SINGULAR, 1.0 / pivot, 0.0)
        rss = where_above(pivot, SINGULAR, rss - response * response * inverse, 0.0)
        store(out, packed(column) + column, where_above(rss, _TRUSTED, rss - _ROUNDING, 0.0))
        for row in range(column + 1, n_columns + 1):
            at = packed(row)
            multiplier = load(out, at + column) * inverse
            store(out, at, load(out, at) - multiplier * response)
            for j in range(column + 1, row + 1):
                store(out, at + j, load(out, at + j) - multiplier * load(out, packed(j) + column))


@subroutine
def fewest_rss(work: Floats, source: int, n_columns: int, out: Floats) -> None:
    """Starts each row of `out`, from the second, with the least RSS that one of the columns up to
    it leaves, and that two leave. Each is 0 if it is unsure."""
    rss = one = two = load(work, source)
    for column in range(1, n_columns + 1):
        at = source + packed(column)
        pivot, response = load(work, at + column), load(work, at)
        inverse = where_above(pivot, _WELL_CONDITIONED, 1.0 / pivot, 0.0)
        alone = where_above(pivot, _WELL_CONDITIONED, rss - response * response * inverse, 0.0)
        one, two = np.minimum(one, alone), np.minimum(two, alone)
        for other in range(1, column):
            entry, row = load(work, at + other), source + packed(other)
            left = load(work, row + other) - entry * entry * inverse
            cross = load(work, row) - entry * inverse * response
            both = where_above(left, _WELL_CONDITIONED, alone - cross * cross / left, 0.0)
            two = np.minimum(two, both)
        if column > 1:
            store(out, packed(column), where_above(one, _TRUSTED, one - _ROUNDING, 0.0))
            store(out, packed(column) + 1, where_above(two, _TRUSTED, two - _ROUNDING, 0.0))


@subroutine
def likeliest_count(by_depth: Floats, fewest: int, most: int) -> Wide:
    """The highest log prior among these numbers of terms."""
    best = wide(-np.inf)
    for depth in range(fewest, most + 1):
        best = np.maximum(best, load(by_depth, depth))
    return best


@subroutine
def weight_of(log_prior: Wide, log_bf: Wide, rss: Wide) -> float:
    """Summed over the lanes; large wherever a live lane has no bound."""
    return total(np.exp(np.minimum(log_prior + where_above(rss, 0.0, log_bf, 1e300), 50.0)))
