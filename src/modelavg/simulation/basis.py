"""One set of coordinates for a truth and its candidates, so that coefficients can be compared."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from modelavg._types import Floats, Ints
from modelavg.design.encoder import Encoder
from modelavg.design.records import Design
from modelavg.weights.copies import find_copies


class Basis:
    """The intercept, the candidates' columns, the other true columns, then the pooled covariates.

    Columns are matched by their values, so `x1:x2` and `I(x2 * x1)` are one coordinate.
    """

    def __init__(
        self,
        encoded: Sequence[tuple[Design, Encoder]],
        weights: Floats,
        center: bool,
        standardize: bool,
    ) -> None:
        """The candidates' design comes first, and then each truth's. `weights` is by row."""
        values = np.hstack([design.sample.x for design, _ in encoded])
        edges = np.cumsum([0, *(len(design.columns) for design, _ in encoded)])
        every = np.arange(edges[-1])
        group = find_copies(values).group if len(every) else None
        first = every if group is None else np.unique(group, return_index=True)[1][group]
        first[: edges[1]] = every[: edges[1]]
        kept = first == every
        self.places: list[Ints] = np.split(np.cumsum(kept)[first], edges[1:-1])
        """By design: the coordinate of each of its columns."""
        own = map(np.flatnonzero, np.split(kept, edges[1:-1]))
        self._sources = [(e, held) for (_, e), held in zip(encoded, own, strict=True) if len(held)]
        values = values[:, kept]
        mean = weights @ values
        sd = np.sqrt(weights @ (values - mean) ** 2)
        self._centre = np.where(np.abs(mean) > 1e-12 * sd, mean, 0.0) * center
        self._scale = np.where(standardize & (sd > 1e-12 * np.abs(mean)), sd, 1.0)
        values = np.column_stack([np.ones(len(values)), (values - self._centre) / self._scale])
        self.width = values.shape[1] + 1
        self.moments = np.eye(self.width)
        """The expected products of the coordinates' columns."""
        self.moments[:-1, :-1] = values.T * weights @ values

    def columns(self, covariates: pd.DataFrame, pooled: Floats) -> Floats:
        """By coordinate and row."""
        columns, start = np.empty((self.width, len(pooled))), 1
        columns[0], columns[-1] = 1.0, pooled
        for encoder, held in self._sources:
            columns[start : start + len(held)] = encoder.encode(covariates, columns=held).x.T
            start += len(held)
        for at in np.flatnonzero((self._centre != 0) | (self._scale != 1)):
            columns[at + 1] = (columns[at + 1] - self._centre[at]) / self._scale[at]
        return columns
