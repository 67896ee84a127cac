"""Cutting a space of subsets into blocks on which cross-products are accurate.

The kernels work on cross-products, which square the condition number. A block fixes the troublesome
terms as in or out. Those that are in are regressed out by QR, and what is left is well conditioned.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from modelavg.design.rank import Projection, project
from modelavg.design.space import Space

_WELL_CONDITIONED = 1e-3  # least singular value of unit columns; cross-products then keep 10 digits
_MOST_BLOCKS = 256


@dataclass(frozen=True)
class Block:
    """The models that hold all of `included` and any of `free`."""

    included: tuple[int, ...]
    free: tuple[int, ...]

    def without(self, terms: Iterable[int], space: Space) -> Block:
        gone = set(terms)
        free = (t for t in self.free if t not in gone and not space.margins[t] & gone)
        return Block(self.included, tuple(free))

    def holding(self, term: int, space: Space) -> Block:
        new = [t for t in self.free if t == term or t in space.margins[term]]
        return Block((*self.included, *new), tuple(t for t in self.free if t not in new))

    def room(self, space: Space) -> tuple[int, int]:
        """For more terms, and for more columns."""
        used = len(space.columns_of(self.included))
        return space.max_terms - len(self.included), space.max_columns - used

    def regress(self, base: Projection, space: Space) -> Projection:
        """The free terms' columns, and the response, on the included ones'."""
        others = np.append(space.columns_of(self.free), -1)
        return project(base.residual, base.noise, space.columns_of(self.included), others)


def conditioned_blocks(space: Space, plain: Projection, drop_singular: bool) -> list[Block]:
    """Blocks that hold each model once, but for singular ones if `drop_singular`."""
    pending, done = deque([Block((), tuple(range(len(space.names))))]), list[Block]()
    while pending:
        block = pending.popleft()
        terms_left, columns_left = block.room(space)
        rest = block.regress(plain, space)
        if terms_left < 0 or columns_left < 0 or (rest.singular and drop_singular):
            continue
        owners = np.repeat(block.free, space.widths[list(block.free)])
        spent = owners[(rest.lengths <= rest.noise)[:-1]] if drop_singular else owners[:0]
        hopeless = [t for t in block.free if not terms_left or space.widths[t] > columns_left]
        if len(spent) or hopeless:
            pending.append(block.without([*spent, *hopeless], space))
            continue
        crowded = len(done) + len(pending) >= _MOST_BLOCKS
        column = None if crowded or not drop_singular else _troublesome_column(rest)
        if column is None:
            done.append(block)
        else:
            term = int(owners[column])
            pending += [block.without([term], space), block.holding(term, space)]
    return done


def _troublesome_column(rest: Projection) -> int | None:
    unit = rest.residual[:, :-1] / rest.lengths[:-1]
    if unit.shape[1] < 2:
        return None
    if len(unit) <= unit.shape[1]:
        # With more columns than rows all are dependent, so only near-copies stand out.
        closeness = np.abs(np.triu(unit.T @ unit, 1)).max(axis=1)
        return int(closeness.argmax()) if closeness.max() > 1 - _WELL_CONDITIONED**2 else None
    _, values, directions = np.linalg.svd(unit, full_matrices=False)
    small = np.flatnonzero(values < _WELL_CONDITIONED)
    # Near dependence comes first, since the kernels recognise the exact kind themselves.
    return int(np.abs(directions[small[0]]).argmax()) if len(small) else None
