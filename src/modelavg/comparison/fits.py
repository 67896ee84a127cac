"""The built-in methods, each fitted to rows that are encoded already."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from modelavg._common import searching, with_convergence_warning, with_warnings, within_rows
from modelavg._errors import InputError
from modelavg._stack import StackMethod
from modelavg._support import Request, check_supported
from modelavg._types import Floats
from modelavg.comparison.equal import EqualWeights
from modelavg.comparison.splitting import inner_cv
from modelavg.comparison.training import Training
from modelavg.design.aliasing import Aliasing
from modelavg.design.problem import Problem, prepare
from modelavg.design.records import WrittenModel
from modelavg.design.scaling import reduce_rows
from modelavg.families.fitter import make_fitters
from modelavg.holdout.splits import resolve_splits
from modelavg.priors.coefficients import NAMED, Criterion, Flat, Normal, Prior, default_prior
from modelavg.priors.models import BetaBinomial, ModelPrior, Uniform
from modelavg.result import resampling
from modelavg.result.average import Average
from modelavg.result.outcomes import posterior_outcome
from modelavg.search.model_mass import ModelMass
from modelavg.search.options import MCMC
from modelavg.search.plan import average

_RIDGE_SCALES = np.outer(10.0 ** np.arange(-2, 3), [1, 2, 5]).ravel()
_S4 = ("squared", "simplex")
_FOLD_SECONDS = 0.3
"""Of estimated work, past which a fold's fit samples its models, or searches locally."""
_FOLD_SAMPLER, _FOLD_QUANTUM = MCMC(mc_error=0.05, chains=16), 5e-3
"""A fold's fit only predicts, and its intervals are only counted as hits or misses. Errors this
size are small beside the noise of the held-out rows, and average out over the folds."""


def bma(training: Training) -> Average:
    priors = _priors(training, "bma")
    return posterior(training, training.problem, priors, training.settings.model_prior)


def stack(training: Training, loss: str = "squared", constraint: str = "simplex") -> Average:
    if (loss, constraint) not in training.shared:
        given, priors = training.settings, _priors(training, "stack")
        capped = priors != given.priors and given.max_terms is None
        method = StackMethod(*_list_of(training), priors, capped, loss, constraint)
        training.shared[loss, constraint] = _stacked(training, training.problem, method)
    return training.shared[loss, constraint]


def ridge(training: Training) -> Average:
    problem, given = one_model(training, full=True, proper=True), training.settings
    priors = ridge_priors(problem, _RIDGE_SCALES[: None if given.family == "gaussian" else 10])
    method = StackMethod(given.family, "all", given.always, None, priors, False, *_S4)
    return _stacked(training, problem, method, models="full", max_terms=None)


def ridge_priors(problem: Problem, scales: Floats) -> tuple[Prior, ...]:
    """Scales are in units of a typical row's noise, whatever constant the precisions carry."""
    sample = problem.design.sample
    typical = (
        1.0 if sample.precision is None else np.average(sample.precision, weights=sample.counts)
    )
    return tuple(Normal(float(f"{scale / typical**0.5:.12g}")) for scale in scales)


def by_bic(training: Training) -> Average:
    problem = training.problem
    uncapped = problem.kind == "all" and training.settings.max_terms is None
    if uncapped and problem.space.n_columns >= problem.dof:
        raise InputError(
            "With as many columns as rows, BIC picks a model that fits the noise. Set max_terms."
        )
    return posterior(training, problem, (NAMED["bic"],), Uniform()).best()


def by_cv(training: Training) -> Average:
    return stack(training).best()


def equal(training: Training) -> Average:
    method = EqualWeights(*_list_of(training), _priors(training, "stack"), False, *_S4)
    return _stacked(training, training.problem, method, formula=None)


def full(training: Training) -> Average:
    problem = one_model(training, full=True)
    return posterior(training, problem, (NAMED["bic"],), None, models="full", max_terms=None)


def intercept(training: Training) -> Average:
    if "intercept" not in training.shared:
        problem = one_model(training, full=False)
        fit = posterior(training, problem, (NAMED["bic"],), None, models=[[]])
        training.shared["intercept"] = fit
    return training.shared["intercept"]


def posterior(
    training: Training,
    problem: Problem,
    priors: tuple[Prior, ...],
    model_prior: ModelPrior | None,
    **changed: Any,
) -> Average:
    """`changed` holds the keywords of `bma` by which `problem` differs from the user's."""
    given = training.settings
    check_supported(Request("bma", given.family, priors))
    problem = within_rows(problem, priors, least_dof=3)
    model_prior = model_prior or (Uniform() if problem.kind == "written" else BetaBinomial())
    with searching(problem):
        fitters = make_fitters(problem, priors)
        odds = model_prior.odds(len(problem.space.names), problem.per_term)
        mass = ModelMass(odds, problem.space, fitters[0].plain)
        search = partial(average, fitters, mass, None, given.workers, given.seed)
        seconds = _FOLD_SECONDS * len(priors)
        averaging = search(seconds, _FOLD_SAMPLER, _FOLD_QUANTUM) if training.is_fold else search()
        outcome = posterior_outcome(averaging, {"Model prior": model_prior.label})
        if not training.is_fold:
            n_fitted, best = outcome.n_models // len(priors), outcome.best
            problem = with_warnings(problem, n_fitted, best.models, fitters[best.prior[0]])
            problem = with_convergence_warning(problem, averaging)
        call = training.call(prior=priors, model_prior=model_prior, groups=None, **changed)
        return Average(problem, training.encoder, priors, outcome, call)


def _stacked(training: Training, problem: Problem, method: StackMethod, **changed: Any) -> Average:
    given, priors, cv = training.settings, method.priors, inner_cv(training)
    check_supported(Request("stack", given.family, priors, method.loss, method.constraint))
    problem = within_rows(problem, priors, least_dof=2)
    method = replace(method, auto_seconds=_FOLD_SECONDS) if training.is_fold else method
    splits = resolve_splits(cv, problem, np.random.default_rng(given.seed))
    problem, outcome = method.solve(problem, splits, given.workers, explain=not training.is_fold)
    own_cv = None if isinstance(cv, list) else cv
    refits = resampling.Training(problem, method, splits, own_cv, given.seed)
    keywords = {"loss": method.loss, "constraint": method.constraint, "cv": cv, **changed}
    call = training.call(prior=None if method.default_list else priors, **keywords)
    return Average(problem, training.encoder, priors, outcome, call, refits)


def _list_of(training: Training) -> tuple[str, Any, Any, int | None]:
    given = training.settings
    return given.family, given.models, given.always, given.max_terms


def one_model(training: Training, full: bool, proper: bool = False) -> Problem:
    """Every term or none. But for a `proper` prior, dependent columns are left out."""
    design, given = training.design, training.settings
    columns = tuple(range(len(design.columns) * full))
    if full and not proper and training.problem.dependent_columns:
        columns = Aliasing(reduce_rows(design.sample, design.intercept), ()).independent(columns)
    model = WrittenModel(tuple(range(len(design.terms) * full)), columns)
    return prepare(replace(design, written=(model,)), given.family, always=given.always)


def _priors(training: Training, method: str) -> tuple[Prior, ...]:
    """The user's, less those that have no meaning for this method; or else its default."""
    given, barred = training.settings, Flat if method == "bma" else Criterion
    usable = tuple(prior for prior in given.priors or () if not isinstance(prior, barred))
    return usable or (default_prior(method, given.family),)
