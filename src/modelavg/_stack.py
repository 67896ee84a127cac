"""Stacking, from a formula and a frame."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from modelavg._common import (
    RandomState,
    explaining_singular,
    note_perfect_fit,
    note_singular,
    resolve_seed,
    within_rows,
)
from modelavg._errors import InputError, check_choice
from modelavg._parallel import Workers, serial_blas
from modelavg._support import SIGNED, Request, check_size, check_supported
from modelavg._types import Floats
from modelavg.design.build import build_design
from modelavg.design.formula import AllColumns
from modelavg.design.problem import Problem, prepare
from modelavg.design.response import FAMILIES
from modelavg.design.space import Models
from modelavg.families.linear import LinearFitter
from modelavg.holdout.linear import LinearHeldOut
from modelavg.holdout.scores import Candidates
from modelavg.holdout.splits import resolve_splits
from modelavg.priors.coefficients import Flat, PriorArgument, resolve_priors
from modelavg.result.average import Average
from modelavg.result.records import Outcome
from modelavg.search import stacking
from modelavg.search.default_list import against_overfitting
from modelavg.search.posterior import SHORTLIST, Ranking
from modelavg.search.pricing import TreePricer, has_price_tree
from modelavg.search.stacking import (
    ListPricer,
    Stacked,
    evaluate_all,
    generate_columns,
    own_losses,
    solve,
)
from modelavg.weights.squares import CONSTRAINTS

LOSSES = ("squared", "log", "mallows")

_MOST_SECONDS = 7200.0
_MOST_CELLS = 1 << 28


def stack(
    formula: str | Sequence[str] | AllColumns,
    data: Any,
    *,
    family: str = "gaussian",
    models: str | Sequence[Sequence[str]] = "all",
    prior: PriorArgument = None,
    loss: str = "squared",
    constraint: str = "simplex",
    cv: Any = "loo",
    groups: Any = None,
    always: str | Sequence[str] | None = None,
    max_terms: int | None = None,
    precision: Any = None,
    counts: Any = None,
    offset: Any = None,
    missing: str = "drop",
    n_jobs: int | None = None,
    random_state: RandomState = 0,
    progress: bool | None = None,
) -> Average:
    """Average regressions, with the weights that predict held-out rows best.

    Parameters
    ----------
    formula, data, family, models, always, max_terms, precision, counts, offset, missing
        As for `bma`.
    prior
        `"flat"` for least squares, any of `bma`'s priors but the information criteria, or a list.
        The default is least squares, with the subsets' size capped where rows are few.
    loss
        `"squared"` error or `"log"` density on the held-out rows, or `"mallows"` (Hansen 2007).
    constraint
        On the weights: `"simplex"`, `"none"`, `"sum-to-one"`, `"truncated"` or `"nonnegative"`.
    cv
        `"loo"`, a number of folds, a scikit-learn splitter, or (train, test) row positions.
    groups
        A column name or an array. A group's rows are held out together.
    n_jobs, progress
        As for `bma`.
    random_state
        Seeds the assignment of rows to a number of folds.

    Examples
    --------
    >>> import modelavg as mv
    >>> ridges = [mv.Normal(scale) for scale in (0.1, 0.3, 1, 3)]
    >>> fit = mv.stack("y ~ .", mv.datasets.uscrime(), models="full", prior=ridges)
    >>> fit.models.prior[0]
    'Normal(1)'
    """
    check_choice("family", family, FAMILIES)
    check_choice("loss", loss, LOSSES)
    check_choice("constraint", constraint, CONSTRAINTS)
    priors = resolve_priors(prior, Flat())
    resampled = groups is not None or not (isinstance(cv, str) and cv == "loo")
    check_supported(Request("stack", family, priors, loss, constraint, resampled))
    workers, rng = (
        Workers.resolve(n_jobs, progress),
        np.random.default_rng(resolve_seed(random_state)),
    )
    design, encoder = build_design(
        formula,
        data,
        family=family,
        precision=precision,
        counts=counts,
        offset=offset,
        groups=groups,
        missing=missing,
    )
    with serial_blas():
        problem = within_rows(prepare(design, models, always, max_terms), priors, least_dof=2)
        extra = problem.space.model([])[:0]
        if prior is None and max_terms is None and problem.kind == "all":
            problem, extra = against_overfitting(problem)
        splits = None if loss == "mallows" else resolve_splits(cv, problem, rng)
        held_out = LinearHeldOut(problem, priors, splits, loss)
        leaves_one_out = splits is not None and splits.folds is None
        if constraint in SIGNED:
            _refuse_leaky_list(problem, held_out, constraint, leaves_one_out)
        with explaining_singular(problem):
            stacked = _search(problem, held_out, extra, constraint, workers)
        mean = _combined_mean(problem, held_out, stacked)
        if constraint in SIGNED and leaves_one_out:
            _refuse_leaky_weights(problem, stacked, mean, constraint)
        settings = {
            "Loss": loss + (f", by {splits.label}" if splits else ""),
            "Weights": constraint,
        }
        outcome = _outcome(problem, held_out, stacked, mean, len(extra), settings, workers)
        problem = note_singular(problem, len(np.unique(stacked.pool.model)))
        problem = note_perfect_fit(_note_rows(problem, held_out, stacked.pool), outcome.best.models)
    return Average(problem.without_rows(), encoder, priors, outcome)


def _search(
    problem: Problem, held_out: LinearHeldOut, extra: Models, constraint: str, workers: Workers
) -> Stacked:
    space, n_rows = problem.space, len(held_out.rows)
    cells = space.size * held_out.n_priors * n_rows
    with_tree = space.listed is None and has_price_tree(held_out)
    way_out = "Set max_terms, or give fewer terms or a list of models."
    if space.listed is not None and cells > _MOST_CELLS:
        raise InputError(
            f"{int(space.size) * held_out.n_priors:,} listed candidates on {n_rows:,} rows need "
            f"{cells * 8 / 1e9:.0f} GB. Give fewer models or priors."
        )
    few = space.size <= stacking.FEW_MODELS * (
        1 if with_tree else max(1, (1 << 18) // (n_rows * held_out.n_priors))
    )
    if space.listed is not None or few or constraint in SIGNED:
        parts = list(evaluate_all(held_out, space, workers))
        parts += [held_out.evaluate(extra)] if len(extra) else []
        return solve(Candidates.join(parts), held_out, constraint)
    seconds = 10 * space.size * held_out.n_priors * (n_rows + 50) * (1e-9 if with_tree else 1e-7)
    check_size(space.size, seconds, _MOST_SECONDS, way_out)
    pricer = TreePricer(held_out, space) if with_tree else ListPricer(held_out, space)
    first = Models.join([space.model([]), extra])
    return generate_columns(held_out, pricer, first, constraint, workers)


def _refuse_leaky_list(
    problem: Problem, held_out: LinearHeldOut, constraint: str, leaves_one_out: bool
) -> None:
    space, n_rows = problem.space, len(np.unique(held_out.rows))
    distinct = space.size if space.listed is None else round(space.listed.share.sum())
    if distinct * len(set(held_out.priors)) >= n_rows:
        raise InputError(
            f"constraint={constraint!r} needs more held-out rows than candidates, or it can fit any "
            f"response; there are {n_rows:,} rows and {distinct * held_out.n_priors:.6g} candidates. "
            "Use constraint='simplex', or fewer candidates."
        )
    has_empty = space.listed is None or not space.listed.columns.any(axis=1).all()
    if leaves_one_out and has_empty and problem.design.intercept and problem.n_base == 1:
        raise InputError(
            f"constraint={constraint!r} would leak: the intercept-only model's leave-one-out "
            "prediction is a linear function of the held-out response, which negative weights "
            "exploit. Use constraint='simplex', or leave that model out, or use folds."
        )


def _refuse_leaky_weights(
    problem: Problem, stacked: Stacked, mean: Floats, constraint: str
) -> None:
    """An honest leave-one-out error is above the training error, so one well below it has leaked."""
    training = np.sum((problem.reduction.factor @ np.append(mean, -1)) ** 2)
    if stacked.solution.objective < 0.85 * training - problem.reduction.noise[-1] ** 2:
        raise InputError(
            f"constraint={constraint!r} leaks here: negative weights combine these candidates' "
            "leave-one-out predictions into the held-out response itself. "
            "Use constraint='simplex', or folds."
        )


def _combined_mean(problem: Problem, held_out: LinearHeldOut, stacked: Stacked) -> Floats:
    pool, weights, scaling = stacked.pool, stacked.solution.weights, problem.reduction.scaling
    mean = np.zeros(problem.n_base + problem.space.n_columns)
    for at in np.unique(pool.prior[weights != 0]):
        used = (pool.prior == at) & (weights != 0)
        fitter = LinearFitter(problem, held_out.priors[at], held_out.plain)
        mean += fitter.fit(pool.models[pool.model[used]]).mean(weights[used])
    if scaling.intercept and abs(weights.sum() - 1) > 1e-14 * np.abs(weights).sum():
        mean[0] += (weights.sum() - 1) * scaling.y_centre / scaling.y_scale
    return mean


def _outcome(
    problem: Problem,
    held_out: LinearHeldOut,
    stacked: Stacked,
    mean: Floats,
    n_extra: int,
    settings: dict[str, str],
    workers: Workers,
) -> Outcome:
    pool, weights, y_scale = (
        stacked.pool,
        stacked.solution.weights,
        problem.reduction.scaling.y_scale,
    )
    losses = np.append(own_losses(pool, held_out), stacked.solution.objective)
    in_data_units = held_out.counts.sum() * math.log(y_scale)
    losses = losses + in_data_units if held_out.loss == "log" else losses * y_scale**2
    losses, objective = losses[:-1], float(losses[-1])
    order = np.lexsort((losses, weights == 0))[: max(SHORTLIST, np.count_nonzero(weights))]
    order = order[np.argsort(-weights[order], kind="stable")]
    top = Ranking(pool.models[pool.model[order]], weights[order], pool.prior[order])
    best = losses.argmin(keepdims=True)
    terms = top.models.terms
    every = problem.space.listed is not None
    return Outcome(
        method="stack",
        settings=settings,
        mean=mean,
        joint=(terms.T * top.score) @ terms,
        by_count=np.bincount(terms.sum(axis=1), top.score, terms.shape[1] + 1).astype(float),
        top=top,
        measure=("cv_loss", losses[order]),
        best=Ranking(pool.models[pool.model[best]], losses[best], pool.prior[best]),
        n_models=len(losses) if every else round(problem.space.size + n_extra) * held_out.n_priors,
        workers=workers,
        objective=objective,
        gap=stacked.solution.gap,
    )


def _note_rows(problem: Problem, held_out: LinearHeldOut, pool: Candidates) -> Problem:
    unseen, space = pool.unseen, problem.space
    if (
        space.listed is None
        and space.max_terms == len(space.names)
        and space.max_columns == space.n_columns
    ):
        unseen = unseen | held_out.evaluate(space.model(range(len(space.names)))).unseen
    if unseen.any():
        problem = problem.noted(
            f"Some models cannot predict rows {problem.row_names(np.unique(held_out.rows[unseen]))} "
            "from the others (leverage 1). There they are given the base model's prediction."
        )
    if len(held_out.unscored):
        problem = problem.noted(
            f"No model can predict rows {problem.row_names(held_out.unscored)} from the others "
            "(leverage 1). They count in the fits, but not towards the weights."
        )
    return problem
