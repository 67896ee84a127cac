"""Fitting one replication, by the searches that `bma` and `stack` run. It takes any design."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from modelavg._common import searching, with_convergence_warning
from modelavg._parallel import Workers
from modelavg._stack import StackMethod
from modelavg._types import Floats
from modelavg.design.space import Models
from modelavg.families.fitter import make_fitters
from modelavg.holdout.linear import LinearHeldOut
from modelavg.holdout.splits import Split, Splits
from modelavg.result.outcomes import fitted_means, posterior_outcome
from modelavg.result.records import Outcome
from modelavg.search.model_mass import ModelMass
from modelavg.search.plan import average
from modelavg.simulation.methods import Stack
from modelavg.simulation.plan import Fits, Plan, dealing_order, with_sample
from modelavg.simulation.process import Rows


class Single:
    def __init__(self, plan: Plan, rows: Rows) -> None:
        self._plan, self._rows, self._problem = plan, rows, plan.problem(rows)

    def fit(self, plan: Plan) -> Fits:
        problem, method = self._problem, plan.method
        with searching(problem):
            outcome = self._stack(plan, method) if isinstance(method, Stack) else self._bma(plan)
            top, mean, ensemble = outcome.top, outcome.mean, outcome.ensemble
            if method.best:
                top, ensemble = replace(outcome.best, score=np.ones(1)), None
                (mean,) = fitted_means(problem, plan.priors, top)
        coefficients = self._in_data_units(mean[None])
        weights, means = np.ones(1), coefficients
        if ensemble is not None:
            weights, means = ensemble.weights, self._in_data_units(ensemble.coefficients)
        listed = (top.models, top.prior, top.score[None])
        return Fits(coefficients, problem, *listed, (weights[None], means[None]))

    def candidate_means(self) -> Floats:
        problem = self._problem
        models = Models.join(list(problem.space.chunks(4096)))
        with searching(problem):
            means = np.vstack([f.means(models) for f in make_fitters(problem, self._plan.priors)])
        return self._in_data_units(means[~np.isnan(means).any(axis=1)])[None]

    def log_densities(self, fits: Fits, test: Rows) -> Floats:
        """The test rows are held out of a longer sample, whose scaling stays the training rows'."""
        sample, n = self._plan.sample(self._rows, test), self._problem.n_rows
        problem = replace(self._problem, design=with_sample(self._problem.design, sample))
        splits = Splits("test", (Split(np.arange(n), np.arange(n, len(sample.y))),))
        densities = np.full((len(fits.prior), test.y.shape[1]), -np.inf)
        for at, prior in enumerate(self._plan.predictive_priors):
            if len(used := np.flatnonzero((fits.prior == at) & (fits.weights[0] != 0))):
                held_out = LinearHeldOut(problem, [prior], splits, "log")
                found = held_out.evaluate(fits.models[used])
                densities[np.ix_(used[found.model], held_out.rows - n)] = found.values
        return densities[None] - math.log(problem.reduction.scaling.y_scale)

    def _bma(self, plan: Plan) -> Outcome:
        problem, space = self._problem, self._problem.space
        fitters = make_fitters(problem, plan.priors)
        mass = ModelMass(plan.odds(problem), space, fitters[0].plain)
        averaging = average(fitters, mass, None, Workers(), seed=0)
        with_convergence_warning(problem, averaging)
        return posterior_outcome(averaging, {})

    def _stack(self, plan: Plan, method: Stack) -> Outcome:
        listed = plan.candidates
        which = (listed.models, listed.always, listed.max_terms, plan.priors, plan.default_list)
        splits = None if method.loss == "mallows" else self._splits(method.cv)
        stack = StackMethod(plan.family, *which, method.loss, method.constraint)
        return stack.solve(self._problem, splits, Workers())[1]

    def _splits(self, cv: str | int) -> Splits:
        if isinstance(cv, str):
            return Splits("leave-one-out")
        order = dealing_order(self._rows.y[0], self._plan.family)
        return Splits(f"{cv} folds", tuple(Split(None, order[at::cv]) for at in range(cv)))

    def _in_data_units(self, working: Floats) -> Floats:
        """By model, with a zero for an absent intercept and for each dropped column."""
        scaling = self._problem.reduction.scaling
        coefficients = np.zeros((len(working), self._plan.width))
        places = np.append(np.zeros(int(scaling.intercept), dtype=int), scaling.columns + 1)
        coefficients[:, places] = scaling.to_data_units(working.T).T
        coefficients[:, 0] += scaling.y_centre
        return coefficients
