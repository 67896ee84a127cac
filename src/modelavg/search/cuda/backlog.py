"""The branches still to walk, one to a row. It starts as the whole tree, and a walker hands back
what it had no fuel for. So the work divides itself where it lies, however much is skipped."""

import numpy as np

from modelavg._types import Ints
from modelavg.search.cuda.kernels import (
    DEPTH,
    HIGH,
    PATH,
    TERM,
    UNVISITED,
    WITH_NODE,
)
from modelavg.search.tree_kernel import Tree


def whole_tree(tree: Tree, root: tuple[int, ...]) -> Ints:
    rows: Ints = np.zeros((1, PATH + tree.max_terms), dtype=np.int32)
    rows[0, [DEPTH, HIGH, WITH_NODE]] = len(root), root[-1] - 1, 1
    rows[0, PATH : PATH + len(root)] = root
    return rows


def after_launch(backlog: Ints, taken: Ints, stacks: Ints) -> Ints:
    """`taken` and `stacks` are by walker. Small branches come first, which keeps the list short."""
    turn, owner = np.divmod(np.arange(len(backlog)), len(taken))
    walker, depth = np.nonzero(stacks[:, UNVISITED] >= 0)
    rest = np.zeros((len(walker), backlog.shape[1]), dtype=backlog.dtype)
    rest[:, DEPTH], rest[:, HIGH] = depth, stacks[walker, UNVISITED, depth]
    rest[:, PATH:] = stacks[walker, TERM, :-1]
    rows = np.vstack([rest, backlog[turn >= taken[owner]]])
    return rows[np.argsort(rows[:, HIGH], kind="stable")]
