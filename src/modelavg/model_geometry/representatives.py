"""A few models to stand for a list, as in section 5.3 of Clarke (2003): weighted k-medoids."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from modelavg._types import Floats

_MOST_WORK = 2e7  # distances looked at, in trying every choice
_STARTS = 8


@dataclass(frozen=True, eq=False)
class Representatives:
    models: pd.DataFrame
    """By representative: its `terms`, and the `weight` and number of `members` it stands for."""
    nearest: pd.Series
    """By model of the list: its representative."""
    distortion: float
    """The weighted mean distance from a model to its representative."""
    worst: float
    """The largest such distance."""
    rate: float
    """The bits that it takes to name a representative."""
    exact: bool
    """Whether every choice was tried. Otherwise no single exchange lowers the distortion."""


def choose(distances: Floats, weights: Floats, k: int) -> tuple[list[int], bool]:
    """The places of k representatives, and whether they are known to be the best."""
    count = len(weights)
    if math.comb(count, k) * k * count <= _MOST_WORK:
        choices = np.array(list(combinations(range(count), k)))
        parts = np.array_split(choices, math.ceil(choices.size * count / 1e6))
        costs = np.concatenate([distances[part].min(axis=1) @ weights for part in parts])
        return choices[costs.argmin()].tolist(), True
    starts = np.argsort(distances @ weights, kind="stable")[:: math.ceil(count / _STARTS)]
    n_starts = max(1, int(10 * _MOST_WORK / (k * count**2)))
    found = [_exchanged(distances, weights, int(first), k) for first in starts[:n_starts]]
    return min(found, key=lambda chosen: distances[chosen].min(axis=0) @ weights), False


def _exchanged(distances: Floats, weights: Floats, first: int, k: int) -> list[int]:
    """Add the most useful model k - 1 times, then make the best exchange until none helps."""
    chosen, nearest = [first], distances[first]
    while len(chosen) < k:
        costs = np.minimum(distances, nearest) @ weights
        costs[chosen] = np.inf
        chosen.append(int(costs.argmin()))
        nearest = np.minimum(nearest, distances[chosen[-1]])
    while True:
        padded = np.vstack([distances[chosen], np.full(len(weights), np.inf)])
        nearest, second = np.partition(padded, 1, axis=0)[:2]
        # A model whose representative leaves falls back on its second, or on the one that enters.
        staying = np.minimum(distances, nearest)
        members = np.eye(k)[padded.argmin(axis=0)] * weights[:, None]
        costs = (staying @ weights)[:, None] + (np.minimum(distances, second) - staying) @ members
        entering, leaving = np.unravel_index(costs.argmin(), costs.shape)
        if costs[entering, leaving] >= nearest @ weights * (1 - 1e-12):
            return chosen
        chosen[leaving] = int(entering)
