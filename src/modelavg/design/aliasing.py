"""Finding constant, copied and dependent columns from the reduced rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from modelavg._types import Floats
from modelavg.design.rank import invert, is_singular, project
from modelavg.design.scaling import Reduction

Columns = tuple[int, ...]


class Aliasing:
    """Answers about design columns, given the intercept and the `base` columns it kept."""

    def __init__(self, reduction: Reduction, always: Columns) -> None:
        lead = int(reduction.scaling.intercept)
        factor, noise = reduction.factor[:, :-1], reduction.noise[:-1]
        width = factor.shape[1]
        self.full_rank = len(factor) >= width and not is_singular(invert(factor[:width]), noise)
        self._factor, self._noise = factor[lead:, lead:], noise[lead:]
        self.constant = np.linalg.norm(self._factor, axis=0) <= self._noise
        self._absorbed = self.constant
        self._known: dict[tuple[Columns, Columns], Columns] = {}
        self.base = self.independent(always)
        if self.base and not self.full_rank:
            rest = project(self._factor, self._noise, np.array(self.base), np.arange(width - lead))
            self._factor, self._noise = rest.residual, rest.noise
            self._absorbed = rest.lengths <= rest.noise
            self._known.clear()

    def independent(self, columns: Columns, given: Columns = ()) -> Columns:
        """Those of `columns` that add to `given` and to the ones before them."""
        if self.full_rank:
            return columns
        if (columns, given) not in self._known:
            kept = [column for column in columns if not self._absorbed[column]]
            # Where the rows run out every column is dependent; the size cap deals with that.
            if 1 < len(given) + len(kept) <= len(self._factor) and self._singular([*given, *kept]):
                candidates, kept = [*given, *kept], []
                for column in candidates:
                    kept += [] if self._singular([*kept, column]) else [column]
                kept = [column for column in kept if column not in given]
            self._known[columns, given] = tuple(kept)
        return self._known[columns, given]

    def copies(self, groups: Mapping[int, Columns]) -> dict[int, int]:
        """Maps each group of columns that spans the same space as an earlier one to that one."""
        keys = [key for key, columns in groups.items() if columns]
        if self.full_rank or len(keys) < 2:
            return {}
        # Equal spans take equal shares of a random direction, so only neighbours are compared.
        probe = np.random.default_rng(0).standard_normal(len(self._factor))
        marks = np.array([self._mark(groups[key], probe) for key in keys])
        order = np.argsort(marks[:, 0])
        shares = marks[order, 0]
        twins: dict[int, int] = {}
        for place, (share, slack) in enumerate(marks):
            low, high = np.searchsorted(shares, [share - slack, share + slack])
            for other in order[low:high]:
                first, second = keys[min(place, other)], keys[max(place, other)]
                if first != second and self._same_span(groups[first], groups[second]):
                    twins[second] = min(first, twins.get(second, first), key=keys.index)
        return twins

    def dependent(self, columns: Sequence[int]) -> list[int]:
        """The columns that take part in some exact linear relation, unless the rows are too few."""
        if self.full_rank or not 1 < len(columns) <= len(self._factor):
            return []
        scaled = self._factor[:, columns] / self._noise[list(columns)]
        _, values, directions = np.linalg.svd(scaled, full_matrices=False)
        loadings = np.abs(directions[values < 1] * np.linalg.norm(scaled, axis=0))
        involved = (loadings > 1e-6 * loadings.max(axis=1, keepdims=True)).any(axis=0)
        return [column for column, flag in zip(columns, involved, strict=True) if flag]

    def _singular(self, columns: list[int]) -> bool:
        return project(self._factor, self._noise, np.array(columns), np.zeros(0, int)).singular

    def _mark(self, columns: Columns, probe: Floats) -> tuple[float, float]:
        block = self._factor[:, columns]
        lengths = np.linalg.norm(block, axis=0)
        basis = block / lengths if len(columns) == 1 else np.linalg.qr(block)[0]
        slack = 100 * (self._noise[list(columns)] / lengths).max()
        return float(np.linalg.norm(probe @ basis)), slack

    def _same_span(self, first: Columns, second: Columns) -> bool:
        if len(first) != len(second) or len(first) >= len(self._factor):
            return False
        rest = project(self._factor, self._noise, np.array(first), np.array(second))
        return bool((rest.lengths <= rest.noise).all())
