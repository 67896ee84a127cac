"""BMA over a space of models and a list of priors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modelavg._errors import AllSingularError
from modelavg._parallel import Workers, serial_blas
from modelavg._types import Floats
from modelavg.design.space import Models
from modelavg.families.ensemble import Ensemble
from modelavg.families.fitter import Fitter
from modelavg.families.glm import GlmFitter, normal_components
from modelavg.families.linear import LinearFitter
from modelavg.families.mixture import Mixture
from modelavg.search.chains import Chains
from modelavg.search.enumeration import TreeSearch, has_tree
from modelavg.search.listed import ListedSearch
from modelavg.search.model_mass import ModelMass
from modelavg.search.posterior import Posterior, Ranking, join
from modelavg.search.reservoir import Reservoir
from modelavg.search.tree import MOST_COLUMNS

FEW_MODELS = 256
_KEEP_ALL = 4096
_QUANTUM = 5e-5
"""In a larger space, intervals use every model that weighs this much, and a sample of the rest."""
_PREDICTION_QUANTUM = 1e-9


@dataclass(frozen=True)
class Sampled:
    """What intervals are computed from."""

    mixture: Mixture
    column_weight: Floats
    """By free column: the mixture's weight on models that hold it."""
    error: float
    """A bound on the standard error of any probability under the mixture."""


def _search(fitter: Fitter, mass: ModelMass) -> TreeSearch | ListedSearch:
    space = mass.space
    many = space.size > FEW_MODELS * max(1, space.n_columns / 100) ** 2
    suited = space.listed is None and many and space.n_columns <= MOST_COLUMNS
    if suited and isinstance(fitter, LinearFitter) and has_tree(fitter, mass):
        return TreeSearch(fitter, mass)
    return ListedSearch(fitter, mass)


def seconds_per_model(fitter: Fitter, mass: ModelMass) -> float:
    """Roughly, on one core."""
    space = mass.space
    most = min(space.max_terms, space.max_columns)
    if isinstance(_search(fitter, mass), TreeSearch):
        # A tight cap on size leaves most lanes of the kernel idle.
        return 1e-8 if most >= len(space.names) / 2 else 5e-8
    seconds = 1e-5 + 1e-9 * space.n_columns**2
    if isinstance(fitter, GlmFitter):
        size = min(most, space.n_columns / 2) + 1
        seconds += 5e-10 * fitter.rows.count * (50 + size**2) * (8 if fitter.prior.adapts else 1)
    return seconds


class Averaging:
    """The posterior over models and priors, and the means to draw from it later."""

    def __init__(
        self, fitters: Sequence[Fitter], mass: ModelMass, workers: Workers, seed: int
    ) -> None:
        self.mass, self.workers, self._seed = mass, workers, seed
        priors, first = [fitter.prior for fitter in fitters], fitters[0]
        self._shares = np.array([-math.log(priors.count(prior)) for prior in priors])
        self._linear: list[tuple[LinearFitter, TreeSearch | ListedSearch, float]] = []
        reservoir, posterior = Reservoir(seed), None
        for at, fitter in enumerate(fitters):
            offset = self._shares[at] + fitter.log_base - first.log_base
            search: TreeSearch | ListedSearch
            if isinstance(fitter, LinearFitter):
                self._linear.append((fitter, search := _search(fitter, mass), offset))
                part = search.run(workers)
            else:
                part = ListedSearch(fitter, mass).run(workers, reservoir.shifted(offset))
            if part is not None:
                top = Ranking.of(part.top.models, part.top.score + offset, at)
                posterior = join(
                    [posterior, replace(part, log_mass=part.log_mass + offset, top=top)]
                )
        if posterior is None:
            raise AllSingularError
        self.posterior: Posterior = posterior
        self.skipped_mass = 0.0
        self.chains: Chains | None = None
        self._quantum = _QUANTUM if posterior.n_models > _KEEP_ALL else 1e-100
        self.ensemble: Ensemble | None = None
        if isinstance(first, GlmFitter):
            width = len(posterior.estimate.mean)
            drawn, _ = reservoir.draw(posterior.log_mass, _PREDICTION_QUANTUM)
            means = np.concatenate([group.dense(width) for group, _ in drawn])
            self.ensemble = Ensemble(first.rows.link, means, np.concatenate([w for _, w in drawn]))
            self._normals = reservoir.draw(posterior.log_mass, self._quantum)

    def log_bayes_factors(self) -> Floats:
        """Of the top candidates, against the base model under the first prior."""
        top = self.posterior.top
        return top.score - self.mass.log_prior(top.models) - self._shares[top.prior]

    @cached_property
    def sampled(self) -> Sampled:
        """Every heavy model at its own weight, and a seeded sample of the light ones."""
        if self._linear:
            with serial_blas():
                return self._second_pass()
        (drawn, error), width = self._normals, len(self.posterior.estimate.mean)
        held = sum(
            np.bincount(g.columns.ravel(), w.repeat(g.columns.shape[1]), width) for g, w in drawn
        )
        free = np.asarray(held)[width - self.mass.space.n_columns :]
        return Sampled(Mixture([normal_components(drawn, width)]), free, error)

    def _second_pass(self) -> Sampled:
        """Linear models are cheaper to visit again than to keep."""
        rng, quantum, drawn = np.random.default_rng(self._seed), self._quantum, []
        for fitter, search, offset in self._linear:
            parts = search.sample(self.posterior.log_mass - offset, quantum, rng, self.workers)
            if sum(len(weights) for _, weights in parts):
                joined = np.concatenate([weights for _, weights in parts])
                drawn.append((fitter, Models.join([models for models, _ in parts]), joined))
        every = np.concatenate([part[2] for part in drawn])
        light = every < quantum
        rest = max(0.0, 1 - every[~light].sum()) if light.any() else 0.0
        components, column_weight = [], np.zeros(self.mass.space.n_columns)
        for fitter, models, weights in drawn:
            weights = np.where(weights < quantum, rest / max(light.sum(), 1), weights)
            components.append(fitter.fit(models).components(weights))
            column_weight += weights @ models.columns
        return Sampled(Mixture(components), column_weight, math.sqrt(rest * quantum) / 2)
