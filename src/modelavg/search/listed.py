"""BMA by fitting every model in turn: for lists, small spaces, and priors that have no tree."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from modelavg._parallel import Workers
from modelavg._types import Floats
from modelavg.design.space import Models
from modelavg.families.fitter import Fitter
from modelavg.search.model_mass import ModelMass
from modelavg.search.posterior import Posterior, Ranking, join, normalise, term_sums

Result = TypeVar("Result")


def posterior_of(models: Models, fitter: Fitter, mass: ModelMass) -> Posterior | None:
    return _weigh(models, fitter, mass)[0]


def _weigh(models: Models, fitter: Fitter, mass: ModelMass) -> tuple[Posterior | None, Any, Floats]:
    fits = fitter.fit(models)
    score = fits.log_bf + mass.log_prior(models)
    if not (scored := int((score > -np.inf).sum())):
        return None, fits, score
    weights, log_mass = normalise(score)
    sums = (fits.estimate(weights), *term_sums(models, weights))
    return Posterior(log_mass, scored, *sums, Ranking.of(models, score)), fits, score


class ListedSearch:
    def __init__(self, fitter: Fitter, mass: ModelMass) -> None:
        self._fitter, self._mass = fitter, mass

    def run(
        self, workers: Workers, keep: Callable[[Any, Floats], None] | None = None
    ) -> Posterior | None:
        """`keep` sees each chunk's fits and scores, in a fixed order."""
        total = None
        for part, fits, score in self._map(lambda m: _weigh(m, self._fitter, self._mass), workers):
            total = join([total, part])
            if keep is not None:
                keep(fits, score)
        return total

    def sample(
        self, log_total: float, quantum: float, rng: np.random.Generator, workers: Workers
    ) -> list[tuple[Models, Floats]]:
        """With weights: all models that weigh `quantum`, and a systematic sample of the rest."""

        def weigh(models: Models) -> tuple[Models, Floats]:
            score = self._fitter.fit(models).log_bf + self._mass.log_prior(models)
            return models, np.exp(score - log_total)

        carry, drawn = rng.random(), []
        for models, weights in self._map(weigh, workers):
            heavy = weights >= quantum
            running = np.cumsum(np.append(carry, np.where(heavy, 0, weights / quantum)))
            chosen = heavy | (np.diff(np.floor(running)) > 0)
            carry = running[-1] % 1
            drawn.append((models[chosen], weights[chosen]))
        return drawn

    def _map(self, function: Callable[[Models], Result], workers: Workers) -> Iterator[Result]:
        space = self._mass.space
        size = int(np.clip((1 << 22) // (space.n_columns + 1) ** 2, 64, 4096))
        # Leave some work for each thread, but enough in a chunk to pay for its p x p sums.
        size = max(
            min(size, math.ceil(space.size / 8)), 64, space.n_columns // max(space.max_terms, 1)
        )
        return workers.map(function, space.chunks(size), "Models", math.ceil(space.size / size))
