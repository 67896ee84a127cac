"""The built-in methods, each fitted to rows that are encoded already."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from modelavg._common import searching, within_rows
from modelavg._support import Request, check_supported
from modelavg._types import Bools, Floats
from modelavg.comparison.splitting import inner_cv
from modelavg.comparison.training import Training
from modelavg.design.aliasing import Aliasing
from modelavg.design.problem import Problem, prepare
from modelavg.design.records import WrittenModel
from modelavg.design.scaling import reduce_rows
from modelavg.design.space import Models, Space
from modelavg.families.fitter import make_fitters
from modelavg.holdout.glm import GlmHeldOut
from modelavg.holdout.linear import LinearHeldOut
from modelavg.holdout.scores import HeldOut
from modelavg.holdout.splits import resolve_splits
from modelavg.priors.coefficients import NAMED, Criterion, Flat, Normal, Prior, default_prior
from modelavg.priors.models import BetaBinomial, ModelPrior, Uniform
from modelavg.result.average import Average
from modelavg.result.outcomes import _weighted, fitted_means, posterior_outcome, stack_outcome
from modelavg.result.records import Outcome
from modelavg.search.averaging import Averaging
from modelavg.search.default_list import against_overfitting
from modelavg.search.model_mass import ModelMass
from modelavg.search.posterior import Ranking
from modelavg.search.stack_search import SIGNED, find_stack, refuse_leaky_list

_MOST_EQUAL = 512
_RIDGE_SCALES = np.outer(10.0 ** np.arange(-2, 3), [1, 2, 5]).ravel()


def bma(training: Training) -> Average:
    priors = _priors(training, "bma")
    return posterior(training, training.problem, priors, training.settings.model_prior)


def stack(training: Training, loss: str = "squared", constraint: str = "simplex") -> Average:
    if (loss, constraint) not in training.shared:
        priors = _priors(training, "stack")
        problem = within_rows(training.problem, priors, least_dof=2)
        given, extra = training.settings, None
        if priors != given.priors and given.max_terms is None and problem.kind == "all":
            problem, extra = against_overfitting(problem)
        outcome = stacked(training, problem, priors, extra, loss, constraint)
        training.shared[loss, constraint] = Average(problem, training.encoder, priors, outcome)
    return training.shared[loss, constraint]


def ridge(training: Training) -> Average:
    problem = one_model(training, full=True, proper=True)
    priors = ridge_priors(
        problem, _RIDGE_SCALES if problem.family == "gaussian" else _RIDGE_SCALES[:10]
    )
    problem = within_rows(problem, priors, least_dof=2)
    return Average(problem, training.encoder, priors, stacked(training, problem, priors))


def ridge_priors(problem: Problem, scales: Floats) -> tuple[Prior, ...]:
    """Scales are in units of a typical row's noise, whatever constant the precisions carry."""
    sample = problem.design.sample
    typical = (
        1.0 if sample.precision is None else np.average(sample.precision, weights=sample.counts)
    )
    return tuple(Normal(float(scale / typical**0.5)) for scale in scales)


def by_bic(training: Training) -> Average:
    return posterior(training, training.problem, (NAMED["bic"],), Uniform()).best()


def by_cv(training: Training) -> Average:
    return stack(training).best()


def equal(training: Training) -> Average:
    priors = _priors(training, "stack")
    problem = within_rows(training.problem, priors, least_dof=2)
    models = _spread_over(problem.space, np.random.default_rng(training.settings.seed))
    model, prior = np.divmod(np.arange(len(models) * len(priors)), len(priors))
    candidates = Ranking(models[model], models.share[model], prior)
    with searching(problem):
        means = fitted_means(problem, priors, candidates)
    candidates, means = (
        candidates[sound := np.flatnonzero(np.isfinite(means).all(axis=1))],
        means[sound],
    )
    top = replace(candidates, score=candidates.score / candidates.score.sum())
    outcome = _weighted(problem, top, means, np.full(len(means), np.nan), training.settings.workers)
    outcome = replace(outcome, settings={"Weights": "equal"})
    return Average(problem, training.encoder, priors, outcome)


def full(training: Training) -> Average:
    return posterior(training, one_model(training, full=True), (NAMED["bic"],), None)


def intercept(training: Training) -> Average:
    if "intercept" not in training.shared:
        problem = one_model(training, full=False)
        training.shared["intercept"] = posterior(training, problem, (NAMED["bic"],), None)
    return training.shared["intercept"]


def posterior(
    training: Training, problem: Problem, priors: tuple[Prior, ...], model_prior: ModelPrior | None
) -> Average:
    given = training.settings
    check_supported(Request("bma", given.family, priors))
    problem = within_rows(problem, priors, least_dof=3)
    model_prior = model_prior or (Uniform() if problem.kind == "written" else BetaBinomial())
    with searching(problem):
        fitters = make_fitters(problem, priors)
        odds = model_prior.odds(len(problem.space.names), problem.per_term)
        mass = ModelMass(odds, problem.space, fitters[0].plain)
        averaging = Averaging(fitters, mass, given.workers, given.seed)
        outcome = posterior_outcome(averaging, {"Model prior": model_prior.label})
        return Average(problem, training.encoder, priors, outcome)


def stacked(
    training: Training,
    problem: Problem,
    priors: Sequence[Prior],
    extra: Models | None = None,
    loss: str = "squared",
    constraint: str = "simplex",
) -> Outcome:
    """`extra` models join the space's."""
    given, space = training.settings, problem.space
    extra = space.model([])[:0] if extra is None else extra
    check_supported(Request("stack", given.family, priors, loss, constraint))
    with searching(problem):
        splits = resolve_splits(inner_cv(training), problem, np.random.default_rng(given.seed))
        held_out: HeldOut
        if given.family == "gaussian":
            held_out = LinearHeldOut(problem, priors, splits, loss)
        else:
            held_out = GlmHeldOut(problem, priors, splits, loss, given.workers)
        if constraint in SIGNED:
            refuse_leaky_list(problem, held_out, constraint, splits.folds is None)
        found = find_stack(problem, held_out, extra, constraint, given.workers)
        outcome, _ = stack_outcome(problem, held_out, found, given.workers)
    settings = {"Loss": f"{loss}, by {splits.label}", "Weights": constraint}
    return replace(
        outcome, settings=settings, n_models=round(space.size + len(extra)) * len(priors)
    )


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


def _spread_over(space: Space, rng: np.random.Generator) -> Models:
    """Every model, or a sample of a large space."""
    if space.listed is not None or space.size <= _MOST_EQUAL:
        return Models.join(list(space.chunks(_MOST_EQUAL)))
    count, terms = len(space.names), np.zeros((_MOST_EQUAL, len(space.names)), dtype=bool)
    # Each term is offered to half of the models, and the first offers are taken while room lasts.
    offered: Bools = rng.permuted(np.tile(np.arange(_MOST_EQUAL) % 2 == 0, (count, 1)), axis=1).T
    depth = np.array([len(margins) for margins in space.margins])
    needs = np.array([[m in margins for m in range(count)] for margins in space.margins])
    rows, room = (
        np.arange(_MOST_EQUAL),
        np.tile([space.max_terms, space.max_columns], (len(terms), 1)),
    )
    for term in np.argsort(depth + rng.random(terms.shape), axis=1).T:
        cost = np.column_stack([np.ones_like(term), space.widths[term]])
        taken = offered[rows, term] & (cost <= room).all(axis=1)
        if depth.any():
            taken &= (terms | ~needs[term]).all(axis=1)
        terms[rows, term], room = taken, room - cost * taken[:, None]
    return space.models(terms)
