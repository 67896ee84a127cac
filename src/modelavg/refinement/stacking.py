"""Fits on the library's arrays, with the machinery that `stack` and `bma` run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from modelavg._common import searching, within_rows
from modelavg._parallel import Workers
from modelavg.design import records
from modelavg.design.problem import Problem, prepare
from modelavg.families.fitter import make_fitters
from modelavg.families.links import LINKS
from modelavg.holdout.glm import GlmHeldOut
from modelavg.holdout.linear import LinearHeldOut
from modelavg.holdout.scores import Candidates, HeldOut
from modelavg.holdout.splits import Splits, resolve_splits
from modelavg.priors.coefficients import default_prior
from modelavg.priors.models import BetaBinomial
from modelavg.refinement.library import Library
from modelavg.refinement.regression import Regression, newton_steps
from modelavg.refinement.terms import Model, Term, n_columns, side_by_side, union
from modelavg.result.outcomes import posterior_outcome
from modelavg.search.model_mass import ModelMass
from modelavg.search.options import MCMC
from modelavg.search.plan import average
from modelavg.search.stacking import evaluate_all, solve

_ROUGH = MCMC(mc_error=0.05, chains=8)
_ROUGH_SECONDS = 0.2  # of enumeration, as estimated from the size


@dataclass(frozen=True)
class Round:
    n_models: int
    weights: dict[Model, float]
    """Those above zero, heaviest first."""


class Stacker:
    def __init__(self, library: Library, family: str, cv: Any, seed: int, workers: Workers) -> None:
        self._library, self._family, self._workers = library, family, workers
        self._cv, self._seed = cv, seed
        self._priors = [default_prior("stack", family)]
        self._splits: Splits | None = None
        self.plain = Regression(library.design)

    def stack(self, models: Sequence[Model]) -> Round:
        terms = self._library.ordered(union(models))
        problem = within_rows(self._problem(terms, models), self._priors, least_dof=3)
        self._splits = self._splits or resolve_splits(
            self._cv, problem, np.random.default_rng(self._seed)
        )
        with searching(problem):
            held_out: HeldOut
            if self._family == "gaussian":
                held_out = LinearHeldOut(problem, self._priors, self._splits, "squared")
            else:
                held_out = GlmHeldOut(problem, self._priors, self._splits, "log", self._workers)
            pool = Candidates.join(list(evaluate_all(held_out, problem.space, self._workers)))
            weights = solve(pool, held_out, "simplex").solution.weights
            order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        by_name = {term.name: term for term in terms}
        free, found = [by_name[name] for name in problem.space.names], dict[Model, float]()
        for held, weight in zip(
            pool.models.terms[pool.model[order]], weights[order].tolist(), strict=True
        ):
            model = frozenset(compress(free, held))
            found[model] = found.get(model, 0.0) + weight
        return Round(len(pool.model), found)

    def regressions(self, models: Sequence[Model]) -> list[Regression]:
        """For each model, the least squares that stands in for the fits near it."""
        if self._family == "gaussian":
            return [self.plain] * len(models)
        problem = self._problem(self._library.ordered(union(models)), models)
        with searching(problem):
            (fitter,) = make_fitters(problem, self._priors)
            assert problem.space.listed is not None
            means = np.nan_to_num(fitter.means(problem.space.listed))  # zero, if singular
        scaling = problem.reduction.scaling
        predictors = means @ scaling.rows(problem.design.sample.x[:, scaling.columns]).T
        sizes = [n_columns(model) for model in models]
        return newton_steps(self._library.design, LINKS[self._family], list(predictors), sizes)

    def inclusion(self, terms: Sequence[Term]) -> dict[Term, float]:
        """Roughly, of those not always in: as default BMA over all their subsets would have it."""
        priors = [default_prior("bma", self._family)]
        always = [term.name for term in self._library.ordered(self._library.always)]
        problem = prepare(self._design(terms), self._family, always=always)
        problem = within_rows(problem, priors, least_dof=3)
        names = problem.space.names
        with searching(problem):
            fitters = make_fitters(problem, priors)
            odds = BetaBinomial().odds(len(names), problem.per_term)
            mass = ModelMass(odds, problem.space, fitters[0].plain)
            found = average(fitters, mass, None, self._workers, self._seed, _ROUGH_SECONDS, _ROUGH)
            chances = posterior_outcome(found, {}).joint.diagonal().tolist()
        by_name = {term.name: term for term in terms}
        return {by_name[name]: chance for name, chance in zip(names, chances, strict=True)}

    def _problem(self, terms: Sequence[Term], models: Sequence[Model]) -> Problem:
        design, places = self._design(terms), {term: place for place, term in enumerate(terms)}
        written = tuple(
            records.WrittenModel(held, sum((design.terms[place].columns for place in held), ()))
            for held in (tuple(sorted(places[term] for term in model)) for model in models)
        )
        return prepare(replace(design, written=written), self._family)

    def _design(self, terms: Sequence[Term]) -> records.Design:
        base = self._library.design
        ends = np.cumsum([term.width for term in terms], dtype=int).tolist()
        spans = [tuple(range(end - t.width, end)) for t, end in zip(terms, ends, strict=True)]
        return replace(
            base,
            sample=replace(base.sample, x=side_by_side(terms, len(base.rows))),
            columns=tuple(term.name for term in terms for _ in range(term.width)),
            terms=tuple(records.Term(t.name, span) for t, span in zip(terms, spans, strict=True)),
            written=None,
        )
