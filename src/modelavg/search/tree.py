"""Laying a block's terms out as a tree, and dividing the tree into units of work."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Sequence
from itertools import count

import numpy as np

from modelavg._types import Bools, Floats, Ints
from modelavg.design.space import Space, count_subsets
from modelavg.search.tree_kernel import Branch, Shortlist, Tree, Words

MOST_COLUMNS = 2000
"""A walk keeps a triangle of cross-products for each level, so its memory bounds the width."""


def build_tree(
    space: Space, order: Sequence[int], forced: int, max_terms: int, max_columns: int
) -> Tree:
    """`order` lists terms from the leaves up. The last `forced` are on every path, uncapped."""
    widths = space.widths[list(order)]
    first_column = np.append(1, 1 + widths.cumsum())
    walked = len(order) - forced
    needs = np.zeros((len(order), -(-len(order) // 64) * 64), dtype=bool)
    for place, term in enumerate(order[:walked]):
        if space.margins[term]:
            needs[place, :walked] = [other in space.margins[term] for other in order[:walked]]
    return Tree(
        first_column=first_column,
        term_start=np.append(0, np.repeat(first_column[:-1], widths)),
        margins=np.packbits(needs, axis=1, bitorder="little").view(np.uint64),
        max_terms=int(min(max_terms, max_columns, walked) + forced),
        max_columns=int(
            min(max_columns, np.sort(widths[:walked])[::-1][:max_terms].sum())
            + widths[walked:].sum()
        ),
    )


def unpack(words: Words, n_terms: int) -> Bools:
    bits = np.unpackbits(words.view(np.uint8), axis=1, count=n_terms, bitorder="little")
    return bits.astype(bool)


def empty_shortlist(tree: Tree, size: int, floor: float = -np.inf) -> Shortlist:
    """It will take only scores above `floor`. Unused slots keep lane -1."""
    terms = np.zeros((size, tree.margins.shape[1]), dtype=np.uint64)
    return Shortlist(np.full(size, floor), np.arange(size), terms, np.full(size, -1))


def entries(shortlist: Shortlist) -> tuple[Floats, Words, Ints]:
    used = shortlist.lane[shortlist.slot] >= 0
    slots = shortlist.slot[used]
    return shortlist.score[used], shortlist.terms[slots], shortlist.lane[slots]


ChildSizes = Callable[[tuple[int, ...]], Floats]
"""For each term below a path: an upper bound on the nodes in that child's subtree."""


def subtree_sizes(tree: Tree) -> ChildSizes:
    n_terms, widths = len(tree.margins), np.diff(tree.first_column)
    margins = unpack(tree.margins, n_terms) if tree.margins.any() else None

    def child_sizes(path: tuple[int, ...]) -> Floats:
        below = path[-1] if path else n_terms
        columns_left = tree.max_columns - widths[list(path)].sum() - widths[:below]
        room = np.minimum(tree.max_terms - len(path) - 1, columns_left).tolist()
        if margins is None:
            return np.array([count_subsets(term, room[term]) for term in range(below)])
        lacking = margins[:below].copy()
        lacking[:, list(path)] = False
        # A term is open below a child if it lacks no margin above that child.
        highest = np.where(lacking, np.arange(n_terms), -1).max(axis=1, initial=-1)
        open_terms = [int((highest[:term] <= term).sum()) for term in range(below)]
        return np.where(highest < 0, list(map(count_subsets, open_terms, room)), 0.0)

    return child_sizes


def root_path(tree: Tree, forced: int) -> tuple[int, ...]:
    return tuple(range(len(tree.margins) - 1, len(tree.margins) - 1 - forced, -1))


def divide(
    root: tuple[int, ...], child_sizes: ChildSizes, pieces: int, grain: float = 1.0
) -> list[Branch]:
    """Up to `pieces` branches of like size, in the order of one walk; none is cut that is within
    `grain`. They depend on nothing else, so neither does the order of any sum."""
    sizes = child_sizes(root)
    tie = count()
    heap = [(-sizes.sum(), next(tie), root, 0, True, sizes)]
    while len(heap) < pieces and -heap[0][0] > grain:
        _, _, path, low, with_node, sizes = heapq.heappop(heap)
        if np.count_nonzero(sizes) == 1:
            child = (*path, low + int(sizes.argmax()))
            parts = [(child, 0, True, child_sizes(child))]
            parts += [(path, low, True, sizes[:0])] if with_node else []
        else:
            running = sizes.cumsum()
            inside = np.flatnonzero((running > 0) & (running < running[-1]))
            cut = 1 + (inside[np.abs(running[inside] - running[-1] / 2).argmin()])
            parts = [(path, low, with_node, sizes[:cut]), (path, low + cut, False, sizes[cut:])]
        for part in parts:
            heapq.heappush(heap, (-part[-1].sum(), next(tie), *part))
    walk = sorted(heap, key=lambda item: (*item[2], item[3] + len(item[5]) - 1), reverse=True)
    return [
        Branch(np.array(path, dtype=int), int(low), int(low + len(sizes) - 1), with_node)
        for _, _, path, low, with_node, sizes in walk
    ]
