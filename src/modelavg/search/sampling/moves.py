"""Advancing some chains: on the guide alone where it is exact, and else with a correction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modelavg._types import Bools, Floats, Ints
from modelavg.search.sampling.guide import Guide
from modelavg.search.sampling.target import Target


class Stretch(NamedTuple):
    """What some chains did. Arrays are by chain, and then by leg or by term."""

    packed: np.ndarray
    """The model after each leg, as bits."""
    scores: Floats
    inclusion: Floats
    controls: Floats
    """As in `Run`; empty where the guide is not exact."""
    best: Bools
    """Models worth listing, though they may not have been drawn."""
    steps: int
    accepted: float

    @staticmethod
    def join(parts: list[Stretch]) -> Stretch:
        *arrays, steps, accepted = zip(*parts, strict=True)
        return Stretch._make([*map(np.concatenate, arrays), sum(steps), np.mean(accepted)])

    def models(self, legs: tuple[slice | int | Ints, ...] = ()) -> Bools:
        bits = np.unpackbits(self.packed[legs], axis=-1, count=self.inclusion.shape[1])
        return bits.view(bool)


@dataclass(frozen=True)
class Direct:
    """Averages conditional probabilities, which is far more accurate than counting visits."""

    guide: Guide

    @property
    def guides(self) -> Sequence[Guide]:
        return [self.guide]

    def advance(self, starts: Bools, n_legs: int, duration: float, seed: list[int]) -> Stretch:
        run = self.guide.run(starts, n_legs, duration, seed)
        packed = np.packbits(run.models[:, 1:], axis=2)
        means = run.inclusion, run.controls
        return Stretch(packed, run.scores[:, 1:], *means, run.best[None], run.steps, 1.0)


@dataclass(frozen=True)
class Corrected:
    """Metropolis and Hastings' rule on the exact scores, with a leg on the guide as the proposal.

    The guide's process is reversible, so the rule needs only each end's exact score less its guide
    score (Liu 2001, surrogate transitions). Every third proposal flips a term or two blindly,
    which keeps the chain moving wherever the guide is badly wrong. Given `modes`, another third
    flip the terms in which two of those differ, which jumps from one to the other.
    """

    guides: Sequence[Guide]
    target: Target
    flip_chances: Floats
    """By term, and cumulative."""
    modes: Bools

    def advance(self, starts: Bools, n_legs: int, duration: float, seed: list[int]) -> Stretch:
        rng = np.random.default_rng(seed)
        current, score = starts.copy(), self.target.score(starts)
        packed = np.empty((len(starts), n_legs, -(-starts.shape[1] // 8)), dtype=np.uint8)
        scores, inclusion = np.empty(packed.shape[:2]), np.zeros(starts.shape)
        best, highest, steps, accepted = current[score.argmax()].copy(), score.max(), 0, []
        for leg in range(n_legs):
            guided = leg % 3 == 0 or (leg % 3 == 1 and len(self.modes) < 2)
            if not guided:
                flips = self._blind if leg % 3 == 2 else self._jumps
                proposed, bias = current ^ flips(len(starts), rng), np.zeros(len(starts))
                steps += len(starts)
            else:
                guide = self.guides[int(rng.integers(len(self.guides)))]
                run = guide.run(current, 1, duration, [*seed, leg + 1])
                proposed, bias = run.models[:, 1], run.scores[:, 1] - run.scores[:, 0]
                steps += run.steps
            found, moved = score.copy(), (proposed != current).any(axis=1)
            found[moved] = self.target.score(proposed[moved])
            taken = found - bias + rng.standard_exponential(len(starts)) > score
            current[taken], score[taken] = proposed[taken], found[taken]
            accepted += [taken.mean()] * guided
            if score.max() > highest:
                best, highest = current[score.argmax()].copy(), score.max()
            packed[:, leg], scores[:, leg] = np.packbits(current, axis=1), score
            inclusion += current
        means = inclusion / n_legs, np.zeros((len(starts), 0, starts.shape[1]))
        return Stretch(packed, scores, *means, best[None], steps, float(np.mean(accepted)))

    def _blind(self, count: int, rng: np.random.Generator) -> Bools:
        flips, every = np.zeros((count, len(self.flip_chances)), dtype=bool), np.arange(count)
        one, other = np.searchsorted(self.flip_chances, rng.random((2, count)))
        flips[every, other] = rng.random(count) < 0.5
        flips[every, one] = True
        return flips

    def _jumps(self, count: int, rng: np.random.Generator) -> Bools:
        one = rng.integers(len(self.modes), size=count)
        return self.modes[one] ^ self.modes[one - rng.integers(1, len(self.modes), count)]
