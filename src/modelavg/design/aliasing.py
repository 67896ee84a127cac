"""Finding constant, copied and dependent columns from the reduced rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from modelavg._types import Floats
from modelavg.design.rank import column_lengths, invert, is_singular, project
from modelavg.design.scaling import Reduction

Columns = tuple[int, ...]

_PROBES = 4


class Aliasing:
    """Answers about design columns, given the intercept and the `base` columns it kept."""

    def __init__(self, reduction: Reduction, always: Columns) -> None:
        lead = int(reduction.scaling.intercept)
        factor, noise = reduction.factor[:, :-1], reduction.noise[:-1]
        width = factor.shape[1]
        self.full_rank = len(factor) >= width and not is_singular(invert(factor[:width]), noise)
        self._factor, self._noise = factor[lead:, lead:], noise[lead:]
        self.constant = column_lengths(self._factor) <= self._noise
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
        # Equal spans take equal shares of any direction, so only near neighbours are compared.
        shares, slack = self._shares([groups[key] for key in keys])
        order = np.argsort(shares[:, 0])
        low, high = np.searchsorted(shares[order, 0], shares[:, 0] + [-slack, slack])
        twins: dict[int, int] = {}
        merged = np.zeros(len(keys), dtype=bool)
        for place in np.flatnonzero(high - low > 1):
            if merged[place]:
                continue
            near = order[low[place] : high[place]]
            near = near[np.abs(shares[near] - shares[place]).max(axis=1) <= slack[place]]
            for other in np.sort(near[~merged[near] & (near != place)]):
                first, second = sorted((place, other))
                if not merged[place] and self._same_span(groups[keys[first]], groups[keys[second]]):
                    twins[keys[second]], merged[second] = keys[first], True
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

    def _shares(self, groups: Sequence[Columns]) -> tuple[Floats, Floats]:
        """By group: the lengths of random directions within its span, and their rounding error."""
        probes = np.random.default_rng(0).standard_normal((len(self._factor), _PROBES))
        lengths = np.maximum(column_lengths(self._factor), np.finfo(float).tiny)
        firsts = [columns[0] for columns in groups]
        shares = np.abs(self._factor.T @ probes)[firsts] / lengths[firsts, None]
        error = self._noise[firsts] / lengths[firsts]
        for place, columns in enumerate(map(list, groups)):
            if len(columns) > 1:
                basis = np.linalg.qr(self._factor[:, columns])[0]
                shares[place] = np.linalg.norm(basis.T @ probes, axis=0)
                error[place] = (self._noise[columns] / lengths[columns]).max()
        return shares, 100 * error

    def _same_span(self, first: Columns, second: Columns) -> bool:
        if len(first) != len(second) or len(first) >= len(self._factor):
            return False
        rest = project(self._factor, self._noise, np.array(first), np.array(second))
        return bool((rest.lengths <= rest.noise).all())
