"""The logistic or Poisson fits that a result keeps, so that it needs none of the rows.

It is a priority sample (Duffield, Lund and Thorup 2007): a model is kept if its weight over a
uniform draw passes a threshold, and then counts for at least that threshold. Sums stay unbiased.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from modelavg._types import Floats
from modelavg.families.glm import GlmFits, GlmGroup

_CAPACITY = 1 << 16


class Reservoir:
    def __init__(self, seed: int) -> None:
        self._rng, self._threshold, self._count = np.random.default_rng(seed), -np.inf, 0
        self._kept: list[tuple[GlmGroup, Floats, Floats]] = []

    def shifted(self, offset: float) -> Callable[[GlmFits, Floats], None]:
        return lambda fits, score: self._add(fits, score + offset)

    def _add(self, fits: GlmFits, score: Floats) -> None:
        priority = score + self._rng.standard_exponential(len(score))
        self._kept += [(group, score[group.index], priority[group.index]) for group in fits.groups]
        self._count += len(score)
        if self._count > 2 * _CAPACITY:
            priorities = np.concatenate([part[2] for part in self._kept])
            self._threshold = max(self._threshold, np.sort(priorities)[-_CAPACITY:][0])
            self._kept, self._count = self._above(self._threshold), _CAPACITY

    def draw(self, log_total: float, quantum: float) -> tuple[list[tuple[GlmGroup, Floats]], float]:
        """Fits with weights that sum to one, and a bound on the standard error of a probability."""
        threshold = max(self._threshold, log_total + np.log(quantum))
        parts = self._above(threshold)
        heavy = sum(np.exp(score[score >= threshold] - log_total).sum() for _, score, _ in parts)
        n_light = sum(int((score < threshold).sum()) for _, score, _ in parts)
        rest = max(1 - heavy, 0.0)
        drawn = [
            (group, np.where(score < threshold, rest / max(n_light, 1), np.exp(score - log_total)))
            for group, score, _ in parts
        ]
        return drawn, float(np.sqrt(rest * np.exp(threshold - log_total))) / 2 if n_light else 0.0

    def _above(self, threshold: float) -> list[tuple[GlmGroup, Floats, Floats]]:
        return [
            (group[kept], score[kept], priority[kept])
            for group, score, priority in self._kept
            if (kept := priority > threshold).any()
        ]
