"""The logistic or Poisson fits that a result keeps, so that it needs none of the rows.

It is a priority sample (Duffield, Lund and Thorup 2007): a model is kept if its weight over a
uniform draw passes a threshold, and then counts for at least that threshold. Sums stay unbiased.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modelavg._types import Floats
from modelavg.families.glm import GlmFits, GlmGroup

_CAPACITY = 1 << 16

Kept = tuple[GlmGroup, Floats, Floats]
"""Fits, with their scores and their priorities."""


@dataclass(frozen=True)
class Reservoir:
    kept: Sequence[Kept] = ()
    threshold: float = -np.inf

    @staticmethod
    def of(fits: GlmFits, score: Floats, seed: list[int]) -> Reservoir:
        priority = score + np.random.default_rng(seed).standard_exponential(len(score))
        return Reservoir([(g, score[g.index], priority[g.index]) for g in fits.groups])

    def joined(self, other: Reservoir) -> Reservoir:
        both = Reservoir([*self.kept, *other.kept], max(self.threshold, other.threshold))
        if sum(len(part[2]) for part in both.kept) <= 2 * _CAPACITY:
            return both
        priorities = np.concatenate([part[2] for part in both.kept])
        threshold = max(both.threshold, float(np.sort(priorities)[-_CAPACITY:][0]))
        return Reservoir(both._above(threshold), threshold)

    def draw(self, log_total: float, quantum: float) -> tuple[list[tuple[GlmGroup, Floats]], float]:
        """Fits with weights that sum to one, and a bound on the standard error of a probability."""
        threshold = max(self.threshold, log_total + np.log(quantum))
        parts = self._above(threshold)
        heavy = sum(np.exp(score[score >= threshold] - log_total).sum() for _, score, _ in parts)
        n_light = sum(int((score < threshold).sum()) for _, score, _ in parts)
        rest = max(1 - heavy, 0.0)
        drawn = [
            (group, np.where(score < threshold, rest / max(n_light, 1), np.exp(score - log_total)))
            for group, score, _ in parts
        ]
        return drawn, float(np.sqrt(rest * np.exp(threshold - log_total))) / 2 if n_light else 0.0

    def _above(self, threshold: float) -> list[Kept]:
        return [
            (group[kept], score[kept], priority[kept])
            for group, score, priority in self.kept
            if (kept := priority > threshold).any()
        ]
