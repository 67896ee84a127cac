"""BMA by fitting every model in turn: for lists, small spaces, and priors that have no tree."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from modelavg._parallel import Workers
from modelavg._types import Floats
from modelavg.design.space import Models
from modelavg.families.estimate import WIDEST_DENSE
from modelavg.families.fitter import Fitter
from modelavg.families.glm import GlmFits, GlmFitter
from modelavg.search.checkpoint import Checkpoint
from modelavg.search.model_mass import ModelMass
from modelavg.search.posterior import Posterior, Ranking, join, normalise, term_sums
from modelavg.search.reservoir import Reservoir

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
    log_skipped = -math.inf

    def __init__(self, fitter: Fitter, mass: ModelMass) -> None:
        self._fitter, self._mass = fitter, mass

    @property
    def seconds_per_model(self) -> float:
        """Roughly, on one core."""
        space, fitter = self._mass.space, self._fitter
        seconds = 1e-5 + 1e-9 * min(space.n_columns, WIDEST_DENSE) ** 2
        if isinstance(fitter, GlmFitter):
            size = min(space.max_terms, space.max_columns, space.n_columns / 2) + 1
            seconds += (
                5e-10 * fitter.rows.count * (50 + size**2) * (8 if fitter.prior.adapts else 1)
            )
        return seconds

    def expected_models(self, tolerance: float) -> float:
        return self._mass.space.size

    def run(
        self, workers: Workers, checkpoint: Checkpoint, offset: float, seed: list[int]
    ) -> tuple[Posterior | None, Reservoir]:
        """Also a sample of the fits, scored with `offset`, if they cannot be made again later."""
        fitter, mass = self._fitter, self._mass

        def weigh(number: int, models: Models) -> tuple[Posterior | None, Reservoir]:
            part, fits, score = _weigh(models, fitter, mass)
            if not isinstance(fits, GlmFits):
                return part, Reservoir()
            return part, Reservoir.of(fits, score + offset, [*seed, number])

        empty: tuple[Posterior | None, Reservoir] = None, Reservoir()
        return checkpoint.fold(
            f"list {seed}",
            empty,
            lambda done: self._map(weigh, workers, done),
            lambda total, part: (join([total[0], part[0]]), total[1].joined(part[1])),
        )

    def sample(
        self, log_total: float, quantum: float, rng: np.random.Generator, workers: Workers
    ) -> list[tuple[Models, Floats]]:
        """With weights: all models that weigh `quantum`, and a systematic sample of the rest."""

        def weigh(_: int, models: Models) -> tuple[Models, Floats]:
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

    def _map(
        self, function: Callable[[int, Models], Result], workers: Workers, done: int = 0
    ) -> Iterator[Result]:
        space = self._mass.space
        size = int(np.clip((1 << 22) // (space.n_columns + 1) ** 2, 64, 4096))
        # Leave some work for each thread, but enough in a chunk to pay for its p x p sums.
        size = max(
            min(size, math.ceil(space.size / 8)), 64, space.n_columns // max(space.max_terms, 1)
        )
        tasks = islice(enumerate(space.chunks(size)), done, None)
        count = max(math.ceil(space.size / size) - done, 1)
        return workers.map(lambda task: function(*task), tasks, "Models", count)
