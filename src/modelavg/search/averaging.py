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
from modelavg.families.linear import LinearFitter
from modelavg.families.mixture import Mixture
from modelavg.search.enumeration import TreeSearch, has_tree
from modelavg.search.listed import ListedSearch
from modelavg.search.model_mass import ModelMass
from modelavg.search.posterior import Posterior, Ranking, join
from modelavg.search.tree import MOST_COLUMNS

FEW_MODELS = 256
_KEEP_ALL = 4096
_QUANTUM = 5e-5


@dataclass(frozen=True)
class Sampled:
    """What intervals are computed from."""

    mixture: Mixture
    column_weight: Floats
    """By free column: the mixture's weight on models that hold it."""
    error: float
    """A bound on the standard error of any probability under the mixture."""


def uses_tree(fitter: LinearFitter, mass: ModelMass) -> bool:
    space = mass.space
    suited = space.listed is None and space.size > FEW_MODELS and space.n_columns <= MOST_COLUMNS
    return suited and has_tree(fitter, mass)


def seconds_per_model(fitter: LinearFitter, mass: ModelMass) -> float:
    """Roughly, on one core."""
    space = mass.space
    if not uses_tree(fitter, mass):
        return 1e-5 + 1e-9 * space.n_columns**2
    # A tight cap on size leaves most lanes of the kernel idle.
    return 1e-8 if min(space.max_terms, space.max_columns) >= len(space.names) / 2 else 5e-8


class Averaging:
    """The posterior over models and priors, and the means to draw from it later."""

    def __init__(
        self, fitters: Sequence[LinearFitter], mass: ModelMass, workers: Workers, seed: int
    ) -> None:
        self.fitters, self.mass, self.workers, self._seed = fitters, mass, workers, seed
        self._searches = [
            (TreeSearch if uses_tree(fitter, mass) else ListedSearch)(fitter, mass)
            for fitter in fitters
        ]
        priors = [fitter.prior for fitter in fitters]
        self._shares = np.array([-math.log(priors.count(prior)) for prior in priors])
        self._offsets = self._shares + [f.log_base - fitters[0].log_base for f in fitters]
        posterior = None
        for at, search in enumerate(self._searches):
            if (part := search.run(workers)) is not None:
                top = Ranking.of(part.top.models, part.top.score + self._offsets[at], at)
                part = replace(part, log_mass=part.log_mass + self._offsets[at], top=top)
                posterior = join([posterior, part])
        if posterior is None:
            raise AllSingularError
        self.posterior: Posterior = posterior

    def log_bayes_factors(self) -> Floats:
        """Of the top candidates, against the base model under the first prior."""
        top = self.posterior.top
        return top.score - self.mass.log_prior(top.models) - self._shares[top.prior]

    @cached_property
    def sampled(self) -> Sampled:
        """Every heavy model at its own weight, and a seeded systematic sample of the light ones."""
        rng = np.random.default_rng(self._seed)
        quantum = _QUANTUM if self.posterior.n_models > _KEEP_ALL else 1e-100
        drawn = []
        with serial_blas():
            for fitter, search, offset in zip(
                self.fitters, self._searches, self._offsets, strict=True
            ):
                parts = search.sample(self.posterior.log_mass - offset, quantum, rng, self.workers)
                if sum(len(weights) for _, weights in parts):
                    models, weights = zip(*parts, strict=True)
                    drawn.append((fitter, Models.join(models), np.concatenate(weights)))
            weights = np.concatenate([part[2] for part in drawn])
            light = weights < quantum
            rest = max(0.0, 1 - weights[~light].sum()) if light.any() else 0.0
            components, column_weight = [], 0.0
            for fitter, models, weights in drawn:
                weights = np.where(weights < quantum, rest / max(light.sum(), 1), weights)
                components.append(fitter.fit(models).components(weights))
                column_weight += weights @ models.columns
        return Sampled(
            Mixture(components), np.asarray(column_weight), math.sqrt(rest * quantum) / 2
        )
