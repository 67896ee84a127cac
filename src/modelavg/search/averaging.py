"""BMA over a space of models and a list of priors."""

from __future__ import annotations

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from modelavg._errors import AllSingularError
from modelavg._parallel import Workers, serial_blas
from modelavg._types import Floats
from modelavg.design.space import Models
from modelavg.families.ensemble import Ensemble
from modelavg.families.fitter import Fitter
from modelavg.families.glm import GlmFitter, GlmGroup, normal_components
from modelavg.families.linear import LinearFitter
from modelavg.families.mixture import Mixture
from modelavg.search.chains import Chains
from modelavg.search.checkpoint import Checkpoint
from modelavg.search.enumeration import TreeSearch
from modelavg.search.listed import ListedSearch
from modelavg.search.model_mass import ModelMass, has_tree
from modelavg.search.options import MCMC, Exact
from modelavg.search.posterior import Posterior, Ranking, join
from modelavg.search.reservoir import Reservoir
from modelavg.search.starts import dispersed_starts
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


def exact_search(fitter: Fitter, mass: ModelMass, device: str = "cpu") -> TreeSearch | ListedSearch:
    space = mass.space
    many = space.size > FEW_MODELS * max(1, space.n_columns / 100) ** 2
    suited = space.listed is None and many and space.n_columns <= MOST_COLUMNS
    if suited and isinstance(fitter, LinearFitter) and has_tree(fitter, mass):
        return TreeSearch(fitter, mass, device)
    return ListedSearch(fitter, mass)


def normal_mixture(
    drawn: Sequence[tuple[GlmGroup, Floats]], n_base: int, mass: ModelMass, error: float
) -> Sampled:
    width = n_base + mass.space.n_columns
    held = sum(
        np.bincount(g.columns.ravel(), w.repeat(g.columns.shape[1]), width) for g, w in drawn
    )
    return Sampled(Mixture([normal_components(drawn, width)]), np.asarray(held)[n_base:], error)


class Averaging:
    """The posterior over models and priors, and the means to draw from it later."""

    def __init__(
        self,
        fitters: Sequence[Fitter],
        mass: ModelMass,
        workers: Workers,
        seed: int,
        search: Exact | MCMC | None = None,
        quantum: float | None = None,
    ) -> None:
        """Intervals sample the models that are lighter than `quantum`, if it is given."""
        self._quantum = quantum or 0.0
        self.mass, self.workers, self._seed, self.search = mass, workers, seed, search or Exact()
        priors = [fitter.prior for fitter in fitters]
        self._shares = np.array([-math.log(priors.count(prior)) for prior in priors])
        self._offsets = self._shares + [fitter.log_base - fitters[0].log_base for fitter in fitters]
        self._n_base = len(fitters[0].plain.root)
        self.skipped_mass = 0.0
        self.chains: Chains | None = None
        self.ensemble: Ensemble | None = None
        self.posterior = self._run(fitters)

    def _run(self, fitters: Sequence[Fitter]) -> Posterior:
        assert isinstance(self.search, Exact)
        checkpoint, workers = self._checkpoint(fitters, self.search), self.workers
        self._linear: list[tuple[LinearFitter, TreeSearch | ListedSearch, float]] = []
        reservoir, posterior, log_skipped = Reservoir(), None, -np.inf
        for at, (fitter, offset) in enumerate(zip(fitters, self._offsets, strict=True)):
            search = exact_search(fitter, self.mass, self.search.device)
            if isinstance(search, TreeSearch):
                part = search.run(workers, self.search.tol, checkpoint, f"tree {at}")
            else:
                part, kept = search.run(workers, checkpoint, offset, [self._seed, at])
                reservoir = reservoir.joined(kept)
            if isinstance(fitter, LinearFitter):
                self._linear.append((fitter, search, offset))
            log_skipped = np.logaddexp(log_skipped, search.log_skipped + offset)
            if part is not None:
                top = Ranking.of(part.top.models, part.top.score + offset, at)
                part = replace(part, log_mass=part.log_mass + offset, top=top)
                posterior = join([posterior, part])
        if posterior is None:
            raise AllSingularError
        self.skipped_mass = math.exp(log_skipped - np.logaddexp(log_skipped, posterior.log_mass))
        self._quantum = self._quantum or (_QUANTUM if posterior.n_models > _KEEP_ALL else 1e-100)
        if isinstance(first := fitters[0], GlmFitter):
            drawn, _ = reservoir.draw(posterior.log_mass, _PREDICTION_QUANTUM)
            self.ensemble = Ensemble.of(first.rows.link, drawn, len(posterior.estimate.mean))
            self._normals = reservoir.draw(posterior.log_mass, self._quantum)
        return posterior

    def _checkpoint(self, fitters: Sequence[Fitter], search: Exact) -> Checkpoint:
        """A search is known by its settings, and by the scores of a few models."""
        if search.checkpoint is None:
            return Checkpoint()
        space, plain = self.mass.space, fitters[0].plain
        terms = dispersed_starts(space, 8, np.random.default_rng(0))
        models = space.models(terms) if space.listed is None else space.listed[:8]
        marks = [fitter.fit(models).log_bf for fitter in fitters]
        marks += [*self.mass.odds[:2], plain.residual[:, -1] @ plain.residual, *plain.coefficients]
        listed = None if space.listed is None else zlib.crc32(space.listed.columns.tobytes())
        labels = [fitter.prior.label for fitter in fitters]
        job = (space.names, space.max_terms, space.max_columns, listed, labels, self.mass.odds[2])
        text = repr((*job, search.tol, self._seed))
        return Checkpoint(Path(search.checkpoint), text, np.concatenate(marks))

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
        return normal_mixture(self._normals[0], self._n_base, self.mass, self._normals[1])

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
            components.append(fitter.fit(models).components(weights, quantum))
            column_weight += weights @ models.columns
        return Sampled(Mixture(components), column_weight, math.sqrt(rest * quantum) / 2)
