"""Turning a search's findings, or one model out of them, into what a result holds."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from modelavg._errors import NoModeError
from modelavg._parallel import Workers
from modelavg._types import Floats
from modelavg.design.problem import Problem
from modelavg.design.scaling import Scaling, combine
from modelavg.design.space import Models, Space
from modelavg.families.ensemble import Ensemble
from modelavg.families.estimate import WIDEST_DENSE
from modelavg.families.fitter import make_fitters
from modelavg.families.links import LINKS
from modelavg.holdout.scores import HeldOut
from modelavg.priors.coefficients import FixedG, GPrior, Prior
from modelavg.priors.models import Uniform
from modelavg.result.records import Outcome
from modelavg.result.tables import heaviest_terms
from modelavg.search.averaging import Averaging
from modelavg.search.model_mass import ModelMass
from modelavg.search.posterior import SHORTLIST, Ranking, term_sums
from modelavg.search.stacking import Stacked, own_losses


def posterior_outcome(averaging: Averaging, settings: Mapping[str, str]) -> Outcome:
    posterior = averaging.posterior
    top = posterior.top
    return Outcome(
        method="bma",
        settings=settings,
        mean=posterior.estimate.mean,
        joint=_as_probabilities(posterior.joint),
        by_count=posterior.by_count,
        top=Ranking(top.models, np.exp(top.score - posterior.log_mass), top.prior),
        measure=averaging.log_bayes_factors(),
        best=Ranking(top.models[:1], top.score[:1], top.prior[:1]),
        n_models=posterior.n_models,
        workers=averaging.workers,
        ensemble=averaging.ensemble,
        estimate=posterior.estimate,
        averaging=averaging,
        odds=averaging.mass.odds,
        skipped_mass=averaging.skipped_mass,
        chains=averaging.chains,
    )


def _as_probabilities(joint: Any) -> Any:
    return np.clip(joint, 0, 1) if isinstance(joint, np.ndarray) else joint.maximum(0).minimum(1)


def fitted_means(problem: Problem, priors: Sequence[Prior], candidates: Ranking) -> Floats:
    """Each candidate's working coefficients, on all rows."""
    means = np.empty((len(candidates.prior), problem.n_base + problem.space.n_columns))
    used = np.unique(candidates.prior)
    for at, fitter in zip(used, make_fitters(problem, [priors[at] for at in used]), strict=True):
        means[candidates.prior == at] = fitter.means(candidates.models[candidates.prior == at])
    return means


def stack_outcome(
    problem: Problem, held_out: HeldOut, stacked: Stacked, workers: Workers
) -> tuple[Outcome, Floats]:
    """Also the means of the candidates that have weight, in the outcome's order."""
    pool, weights, scaling = stacked.pool, stacked.solution.weights, problem.reduction.scaling
    losses = np.append(own_losses(pool, held_out), stacked.solution.objective)
    losses = losses_in_data_units(losses, held_out, scaling)
    losses, objective = losses[:-1], float(losses[-1])
    order = np.lexsort((losses, weights == 0))[: max(SHORTLIST, np.count_nonzero(weights))]
    order = order[np.argsort(-weights[order], kind="stable")]
    every = Ranking(pool.models[pool.model], weights, pool.prior)
    top, best = every[order], losses.argmin(axis=0, keepdims=True)
    means = fitted_means(problem, held_out.priors, top[top.score != 0])
    outcome = weighted_outcome(problem, top, means, losses[order], workers)
    best_alone = replace(every[best], score=losses[best])
    return replace(outcome, best=best_alone, objective=objective, gap=stacked.solution.gap), means


def losses_in_data_units(losses: Floats, held_out: HeldOut, scaling: Scaling) -> Floats:
    if held_out.loss == "log":
        return losses + held_out.counts.sum() * math.log(scaling.y_scale)
    return losses * scaling.y_scale**2


def single_outcome(
    problem: Problem, priors: Sequence[Prior], outcome: Outcome, which: str
) -> tuple[Problem, Prior, Outcome]:
    """The "best" or the "median" model, on its own."""
    chosen = outcome.best if which == "best" else _median(problem, priors, outcome)
    model, prior = replace(chosen.models, share=np.ones(1)), priors[chosen.prior[0]]
    problem = replace(problem, space=replace(problem.space, listed=model))
    if outcome.method == "stack":
        alone = Ranking(model, np.ones(1), np.zeros(1, dtype=int))
        means = fitted_means(problem, [prior], alone)
        single = weighted_outcome(problem, alone, means, chosen.score, outcome.workers)
    else:
        fitted_prior = prior
        if not isinstance(outcome.joint, np.ndarray):
            if isinstance(prior, FixedG):  # its g may depend on the number of columns
                fitted_prior = GPrior(prior.value(problem.n, problem.space.n_columns))
            problem = _narrowed(problem, model)
        (fitter,) = make_fitters(problem, [fitted_prior])
        odds = Uniform().odds(len(problem.space.names), problem.per_term)
        mass = ModelMass(odds, problem.space, fitter.plain)
        single = posterior_outcome(Averaging([fitter], mass, outcome.workers, 0), {})
        note = "This model was chosen from the data, which its sds and intervals do not allow for."
        problem = problem.noted(note)
    return problem, prior, replace(single, chosen_as=which)


def _narrowed(problem: Problem, model: Models) -> Problem:
    """Just the model's own terms, since a fit costs the square of the columns around it."""
    space, held = problem.space, np.flatnonzero(model.columns[0])
    terms = np.flatnonzero(model.terms[0])
    place = {column: at for at, column in enumerate(held.tolist())}
    narrow = Space(
        names=tuple(space.names[term] for term in terms),
        columns=tuple(tuple(place[c] for c in space.columns[t] if c in place) for t in terms),
        margins=(frozenset(),) * len(terms),
        n_columns=len(held),
        max_terms=len(terms),
        max_columns=len(held),
        listed=Models(model.terms[:, terms], model.columns[:, held], model.share),
    )
    first = problem.free.start
    reduction = problem.reduction.select(np.append(np.arange(first), held + first))
    return replace(problem, space=narrow, reduction=reduction)


def weighted_outcome(
    problem: Problem, top: Ranking, means: Floats, losses: Floats, workers: Workers
) -> Outcome:
    weights, link = top.score[top.score != 0], LINKS.get(problem.family)
    joint, by_count = _stack_sums(top[top.score != 0])
    return Outcome(
        method="stack",
        settings={},
        mean=combine(means, weights, problem.reduction.scaling),
        joint=joint,
        by_count=by_count,
        top=top,
        measure=losses,
        best=top[:1],
        n_models=len(losses),
        workers=workers,
        ensemble=Ensemble(link, means, weights) if link else None,
    )


def _stack_sums(used: Ranking) -> tuple[Any, Floats]:
    """As `term_sums`, but of very many terms only the pairs that a result shows."""
    terms, weights = used.models.terms, used.score
    count = terms.shape[1]
    if count <= WIDEST_DENSE:
        return term_sums(used.models, weights)
    from scipy.sparse import coo_array, diags_array

    alone = weights @ terms
    shown = heaviest_terms(alone)
    pairs = (terms[:, shown].T * weights) @ terms[:, shown]
    np.fill_diagonal(pairs, 0.0)
    first, second = np.nonzero(pairs)
    joint = coo_array((pairs[first, second], (shown[first], shown[second])), (count, count))
    by_count = np.bincount(terms.sum(axis=1), weights, count + 1).astype(float)
    return (joint + diags_array(alone)).tocsr(), by_count


def _median(problem: Problem, priors: Sequence[Prior], outcome: Outcome) -> Ranking:
    """Its score is its held-out loss, if it is among a stack's listed candidates."""
    space, top, weights = problem.space, outcome.top, outcome.joint.diagonal()
    prior = np.bincount(top.prior, top.score).argmax(axis=0, keepdims=True)
    depth = np.array([len(margins) for margins in space.margins], dtype=float)
    terms = [term for term in np.lexsort((depth, -weights.round(9))) if weights[term] > 0.5]
    while True:
        model: Models = space.model(terms)
        # A candidate may code its terms in its own way, or stand outside the cap.
        same = (top.models.terms == model.terms).all(axis=1) & (top.prior == prior)
        if same.any():
            return replace(top[same][:1], score=outcome.measure[same][:1])
        alone = Ranking(model, np.full(1, np.nan), prior)
        small = len(terms) <= space.max_terms and model.columns.sum() <= space.max_columns
        if small and _can_fit(problem, priors, alone):
            return alone
        terms.pop()


def _can_fit(problem: Problem, priors: Sequence[Prior], alone: Ranking) -> bool:
    try:
        return not np.isnan(fitted_means(problem, priors, alone)).any()
    except NoModeError:
        return False
