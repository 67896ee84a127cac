"""The posterior as a finite mixture of t distributions, for intervals."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from modelavg._errors import ConvergenceError
from modelavg._parallel import Workers
from modelavg._simd import LANES
from modelavg._types import Floats, Ints
from modelavg.design.rank import Projection
from modelavg.families.mixture_kernel import STRETCH, Packed, equal_tails, locate

_CELLS = 512
ChunkFunction = Callable[[slice, Floats, Floats], Floats]


@dataclass(frozen=True)
class Components:
    """For models of one size. Coefficients are shrink * `coefficients` plus t-distributed error."""

    columns: Ints
    coefficients: Floats
    roots: Floats
    """Upper triangles: root @ root.T is the inverse of a model's penalised cross-products."""
    model: Ints
    """By component, in rising order; so are the arrays below."""
    weight: Floats
    factors: Floats
    """The four columns of `Packed.components`."""
    dof: float


class Mixture:
    """Each part is a base model, with the components whose columns it was regressed out of."""

    def __init__(self, parts: Sequence[tuple[Projection, Sequence[Components]]]) -> None:
        self.parts = parts
        self._bases = [base for base, _ in parts]
        width = self._bases[0].coefficients.shape[1] + 1
        placed = [(at * width, group) for at, (_, groups) in enumerate(parts) for group in groups]
        groups = [group for _, group in placed]
        lengths = np.concatenate([_lengths(group) for group in groups])
        self._packed = Packed(
            starts=np.vstack([[0, 0, 0], lengths.cumsum(axis=0)]),
            base=np.concatenate([np.full(len(g.columns), at + width - 2) for at, g in placed]),
            columns=np.concatenate([(group.columns + at).ravel() for at, group in placed]),
            coefficients=np.concatenate([group.coefficients.ravel() for group in groups]),
            roots=np.concatenate([_by_column(group.roots).ravel() for group in groups]),
            components=np.ascontiguousarray(np.concatenate([group.factors for group in groups])),
        )
        self.weight = np.concatenate([group.weight for group in groups])
        self.weight /= self.weight.sum()
        self.dof = dof = np.concatenate([np.full(len(group.weight), group.dof) for group in groups])
        self._dofs, self._table_of = np.unique(dof, return_inverse=True)
        self._typical_dof = dof[self.weight.argmax()]

    def interval(
        self, rows: Floats, level: float, noise: Floats, slab: Floats, workers: Workers
    ) -> Floats:
        """Lower and upper limits of `rows @ coefficients`, plus error of variance noise * sigma^2.

        `slab` corrects the weight on models that move each row, where a sample has misjudged it.
        """
        from scipy.special import stdtrit

        tail = (1 - level) / 2
        guess = float(stdtrit(self._typical_dof, tail))
        tables = np.array([_tail_table(float(dof)) for dof in self._dofs])

        def solve(chunk: slice, location: Floats, scale: Floats) -> Floats:
            out, parts = np.empty((len(rows[chunk]), 2)), np.empty((3, len(self.weight)))
            mixture = (location, scale, self.weight, self._table_of, tables)
            equal_tails(*mixture, tail, guess, slab[chunk], parts, out)
            return out

        limits = self._by_chunk(rows, noise, solve, workers)
        if np.isnan(limits).any():
            raise ConvergenceError(f"A quantile at level {level} could not be found.")
        return limits

    def describe(self, rows: Floats, function: ChunkFunction, workers: Workers) -> Floats:
        """What `function` makes of each chunk's locations and scales, by row and component."""

        def by_row(chunk: slice, *blocks: Floats) -> Floats:
            location, square = (np.hstack(list(b)).T[: len(rows[chunk])] for b in blocks)
            return function(chunk, location, np.sqrt(square))

        return self._by_chunk(rows, np.zeros(len(rows)), by_row, workers, least=256)

    def _by_chunk(
        self, rows: Floats, noise: Floats, function: ChunkFunction, workers: Workers, least: int = 1
    ) -> Floats:
        count = len(self.weight)
        step = LANES * max(1, (1 << 13) // max(count, least, len(self._bases) * rows.shape[1]))

        def run(start: int) -> Floats:
            chunk = slice(start, start + step)
            inputs = _blocks(np.hstack([_inputs(base, rows[chunk]) for base in self._bases]))
            location, scale = np.empty((2, len(inputs), count, LANES))
            locate(self._packed, inputs, _blocks(noise[chunk]), location, scale)
            return function(chunk, location, scale)

        return np.concatenate(list(workers.here.map(run, range(0, len(rows), step), "Intervals")))


def _lengths(group: Components) -> Ints:
    size = group.columns.shape[1]
    components = np.bincount(group.model, minlength=len(group.columns))
    return np.column_stack(np.broadcast_arrays(size, size * (size + 1) // 2, components))


def _by_column(roots: Floats) -> Floats:
    column, row = np.tril_indices(roots.shape[1])
    return roots[:, row, column]


def _inputs(base: Projection, rows: Floats) -> Floats:
    """The free columns less their regression on the base; then the base's mean and leverage."""
    given, free = rows[:, : len(base.root)], rows[:, len(base.root) :]
    fitted = given @ base.coefficients
    leverage = ((given @ base.root) ** 2).sum(axis=1)
    return np.column_stack([free - fitted[:, :-1], fitted[:, -1], leverage])


def _blocks(rows: Floats) -> Floats:
    padded = np.resize(rows, (-(-len(rows) // LANES), LANES, *rows.shape[1:]))
    return np.ascontiguousarray(np.moveaxis(padded, 1, -1))


@lru_cache(maxsize=256)
def _tail_table(dof: float) -> Floats:
    """A cubic for each cell, through the tail probability at four points; its error is 1e-11."""
    from scipy.special import stdtr

    points = np.array([0.0, 0.25, 0.75, 1.0])
    v = np.maximum((np.arange(_CELLS + 1)[:, None] + points) / _CELLS, 1e-100)
    return stdtr(dof, STRETCH - STRETCH / v) @ np.linalg.inv(np.vander(points, increasing=True)).T
