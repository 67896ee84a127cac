"""Averages of logistic or Poisson models on the response scale, and their predictive spread."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelavg._parallel import Workers
from modelavg._types import Floats
from modelavg.families.estimate import scattered, stacked
from modelavg.families.glm import GlmGroup
from modelavg.families.links import Link

_DRAWS, _GROUPS = 4096, 256


@dataclass(frozen=True)
class Ensemble:
    link: Link
    coefficients: Any
    """Working ones, by model; a sparse array if there are very many columns."""
    weights: Floats

    @staticmethod
    def of(link: Link, drawn: Sequence[tuple[GlmGroup, Floats]], width: int) -> Ensemble:
        means = [scattered(group.columns, group.mean, width) for group, _ in drawn]
        return Ensemble(link, stacked(means), np.concatenate([weights for _, weights in drawn]))

    def mean(self, rows: Floats, offset: Floats, workers: Workers) -> Floats:
        step = max(16, (1 << 17) // max(len(self.weights), 1))

        def average(start: int) -> Floats:
            eta = (
                rows[start : start + step] @ self.coefficients.T
                + offset[start : start + step, None]
            )
            return self.link.mean(eta) @ self.weights

        parts = workers.here.map(average, range(0, len(rows), step), "Predictions")
        # Weights off the simplex can overshoot what the response can be.
        return np.clip(np.concatenate([np.empty(0), *parts]), 0, self.link.largest_mean)


def response_moments(link: Link, weight: Floats, location: Floats, scale: Floats) -> Floats:
    """By row: the variance of the mean response, and the mean of one trial's variance."""
    first = second = noise = np.zeros(len(location))
    if link.is_logit:
        nodes, shares = np.polynomial.hermite_e.hermegauss(7 if len(weight) > 64 else 41)
        for node, share in zip(nodes, shares / shares.sum(), strict=True):
            mean = link.mean(location + node * scale)
            first, second = first + share * (mean @ weight), second + share * (mean**2 @ weight)
        noise = first - second
    else:
        noise = first = link.mean(location + scale**2 / 2) @ weight
        second = link.mean(location + scale**2) ** 2 @ weight
    return np.column_stack([np.maximum(second - first**2, 0), np.maximum(noise, 0)])


def count_limits(
    link: Link, weight: Floats, location: Floats, scale: Floats, trials: Floats, tail: float
) -> Floats:
    """By row: the quantiles of a new count, over stratified draws of the linear predictor."""
    from scipy.special import ndtri

    grid = (np.arange(_DRAWS) + 0.5) / _DRAWS
    component = np.searchsorted(weight.cumsum(), grid).clip(max=len(weight) - 1)
    # An odd stride near the golden ratio spreads each component's draws over the whole normal.
    normal = ndtri(grid[np.arange(_DRAWS) * 2531 % _DRAWS])
    eta = np.sort(location[:, component] + scale[:, component] * normal, axis=1)
    mean, trials = link.mean(eta.reshape(len(eta), _GROUPS, -1).mean(axis=2)), trials[:, None]
    limits = np.empty((len(eta), 2))
    for side, chance in enumerate((tail, 1 - tail)):
        centre = trials * np.quantile(mean, chance, axis=1, keepdims=True)
        reach = 12 * np.sqrt(centre) + 20
        low = np.maximum(np.floor(np.minimum(trials * mean[:, :1], centre) - reach), -1)
        high = np.ceil(trials * mean[:, -1:] * 1.01 + reach) if not link.is_logit else trials.copy()
        while (wide := (high - low > np.maximum(1, 1e-9 * high))[:, 0]).any():
            middle = np.floor((low[wide] + high[wide]) / 2)
            enough = (
                link.cdf(middle, mean[wide], trials[wide]).mean(axis=1, keepdims=True) >= chance
            )
            low[wide], high[wide] = np.where(enough, [low[wide], middle], [middle, high[wide]])
        limits[:, side] = high[:, 0]
    return limits / trials
