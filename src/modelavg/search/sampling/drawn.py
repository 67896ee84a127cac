"""The posterior as the chains' draws describe it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from modelavg._errors import AllSingularError
from modelavg._types import Bools, Floats
from modelavg.families.ensemble import Ensemble
from modelavg.families.estimate import blend
from modelavg.families.fitter import Fitter
from modelavg.families.glm import GlmFits, GlmFitter, GlmGroup
from modelavg.families.linear import LinearFits
from modelavg.families.mixture import Mixture
from modelavg.search.averaging import Averaging, Sampled, normal_mixture
from modelavg.search.options import MCMC
from modelavg.search.posterior import Posterior, Ranking, term_sums
from modelavg.search.sampling.rounds import Draws, run_chains
from modelavg.search.sampling.target import Target, distinct

_MOST_MODELS, _MOST_MASK_BYTES = 1 << 15, 1 << 26


class ChainAveraging(Averaging):
    """Inclusion comes from the chains' whole paths, and the rest from exact fits of their draws."""

    def _run(self, fitters: Sequence[Fitter]) -> Posterior:
        assert isinstance(self.search, MCMC)
        mass, space = self.mass, self.mass.space
        target = Target(fitters, self._offsets, mass)
        draws = run_chains(target, self.search, self._seed, self.workers)
        self.chains = draws.chains
        terms, halves = _distinct_models(draws, len(space.names), self._seed)
        models = space.models(terms)
        fits = list(self.workers.map(lambda fitter: fitter.fit(models), fitters, "Models"))
        by_prior = [fit.log_bf for fit in fits] + self._offsets[:, None] + mass.log_prior(models)
        score = np.logaddexp.reduce(by_prior)
        halves[:, score == -np.inf] = 0.0
        if not halves.any():
            raise AllSingularError
        halves /= halves.sum()
        frequency = halves.sum(axis=0)
        weights = frequency * np.exp(by_prior - np.where(frequency > 0, score, np.inf))
        self._drawn = [(fit, w) for fit, w in zip(fits, weights, strict=True) if w.sum() > 1e-12]
        self._column_weight = np.einsum("m,mc->c", frequency, models.columns)
        self._error = float(
            max(
                draws.chains.mc_error.max(),
                np.sqrt(draws.weight @ draws.weight / len(draws.packed)) / 2,
            )
        )

        shares = np.array([w.sum() for _, w in self._drawn])
        estimate = blend(
            [fit.estimate(w / w.sum()) for fit, w in self._drawn], shares / shares.sum()
        )
        joint, by_count = term_sums(models, frequency, draws.chains.inclusion.mean(axis=0))
        top = Ranking.join([Ranking.of(models, own, at) for at, own in enumerate(by_prior)])
        if isinstance(first := fitters[0], GlmFitter):
            self.ensemble = Ensemble.of(first.rows.link, self._normal_fits(), len(estimate.mean))
        count = int((by_prior > -np.inf).sum())
        return Posterior(_log_mass(score, halves), count, estimate, joint, by_count, top)

    @cached_property
    def sampled(self) -> Sampled:
        if self.ensemble is not None:
            return normal_mixture(self._normal_fits(), self._n_base, self.mass, self._error)
        parts = [fit.components(w) for fit, w in self._drawn if isinstance(fit, LinearFits)]
        return Sampled(Mixture(parts), self._column_weight, self._error)

    def _normal_fits(self) -> list[tuple[GlmGroup, Floats]]:
        return [
            (group[held], w[group.index[held]])
            for fit, w in self._drawn
            if isinstance(fit, GlmFits)
            for group in fit.groups
            if (held := w[group.index] > 0).any()
        ]


def _distinct_models(draws: Draws, n_terms: int, seed: int) -> tuple[Bools, Floats]:
    """With the weight that each has in the even chains, and in the odd ones."""
    n_chains, n_legs = draws.packed.shape[:2]
    weight, half = np.tile(draws.weight, n_chains), np.repeat(np.arange(n_chains) % 2, n_legs)
    packed = draws.packed.reshape(len(weight), -1)
    most = min(_MOST_MODELS, max(_MOST_MASK_BYTES // n_terms, 1024))
    if len(distinct(packed)[0]) > most:
        points = (np.arange(most) + np.random.default_rng(seed).random()) / most
        kept = np.searchsorted(weight.cumsum() / n_chains, points).clip(max=len(weight) - 1)
        packed, weight, half = packed[kept], np.ones(most), half[kept]
    packed = np.concatenate([packed, np.packbits(draws.best, axis=1)])
    first, which = distinct(packed)
    which = which[: len(weight)]
    halves = np.array([np.bincount(which, weight * (half == side), len(first)) for side in (0, 1)])
    return np.unpackbits(packed[first], axis=1, count=n_terms).view(bool), halves.astype(float)


def _log_mass(score: Floats, halves: Floats) -> float:
    """By capture and recapture: the mass of one half's models, over the other's time among them."""
    weight, seen = np.exp(score - score.max()), halves > 0
    caught = sum(halves[1 - side] @ seen[side] / halves[1 - side].sum() for side in (0, 1))
    estimate = (seen @ weight).sum() / max(caught, halves[seen].min())
    return float(score.max() + np.log(max(estimate, weight.sum())))
