"""Stacking, from a formula and a frame."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from modelavg._common import RandomState, resolve_seed, searching, with_warnings, within_rows
from modelavg._errors import check_choice
from modelavg._parallel import Workers, serial_blas
from modelavg._support import Request, check_supported
from modelavg.design.build import build_design
from modelavg.design.formula import AllColumns
from modelavg.design.problem import Problem, prepare
from modelavg.design.records import Design
from modelavg.design.response import FAMILIES
from modelavg.families.fitter import make_fitters
from modelavg.holdout.glm import GlmHeldOut
from modelavg.holdout.linear import LinearHeldOut
from modelavg.holdout.scores import Candidates, HeldOut
from modelavg.holdout.splits import Splits, resolve_splits
from modelavg.priors.coefficients import Prior, PriorArgument, default_prior, resolve_priors
from modelavg.result.average import Average
from modelavg.result.outcomes import stack_outcome
from modelavg.result.records import Outcome
from modelavg.result.resampling import Training
from modelavg.search.default_list import against_overfitting
from modelavg.search.stack_search import (
    AUTO_SECONDS,
    SEARCHES,
    SIGNED,
    find_stack,
    refuse_leaky_list,
    refuse_leaky_weights,
)
from modelavg.weights.squares import CONSTRAINTS

LOSSES = ("squared", "log", "mallows")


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
    search: str = "auto",
    always: str | Sequence[str] | None = None,
    max_terms: int | None = None,
    precision: Any = None,
    counts: Any = None,
    offset: Any = None,
    trials: Any = None,
    positive: Any = None,
    missing: str = "drop",
    n_jobs: int | None = None,
    random_state: RandomState = 0,
    progress: bool | None = None,
) -> Average:
    """Average regressions, with the weights that predict held-out rows best.

    Parameters
    ----------
    formula, data, family, models, always, max_terms
        As for `bma`.
    precision, counts, offset, trials, positive, missing
        As for `bma`.
    prior
        `"flat"` for least squares, any of `bma`'s priors but the information criteria, or a list.
        The default is least squares, or `"g"` outside the Gaussian family, with the subsets' size
        capped where rows are few.
    loss
        `"squared"` error or `"log"` density on the held-out rows, or `"mallows"` (Hansen 2007).
    constraint
        On the weights: `"simplex"`, `"none"`, `"sum-to-one"`, `"truncated"` or `"nonnegative"`.
    cv
        `"loo"`, a number of folds, a scikit-learn splitter, or (train, test) row positions.
    groups
        A column name or an array. A group's rows are held out together.
    search
        `"exact"` prices every subset; `"local"` only those near the stack's, and certifies nothing.
        `"auto"` is exact up to about two minutes' work.
    n_jobs, progress
        As for `bma`.
    random_state
        Seeds the assignment of rows to a number of folds, and the refits behind the intervals.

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
    check_choice("search", search, SEARCHES)
    priors = resolve_priors(prior, default_prior("stack", family))
    resampled = groups is not None or not (isinstance(cv, str) and cv == "loo")
    check_supported(Request("stack", family, priors, loss, constraint, resampled))
    workers = Workers.resolve(n_jobs, progress)
    seed = resolve_seed(random_state)
    by_row = {
        "precision": precision,
        "counts": counts,
        "offset": offset,
        "groups": groups,
        "trials": trials,
        "positive": positive,
        "missing": missing,
    }
    design, encoder = build_design(formula, data, family=family, **by_row)
    models, always = _repeatable(models), _repeatable(always)
    default_list = prior is None and max_terms is None
    method = StackMethod(
        family, models, always, max_terms, priors, default_list, loss, constraint, search
    )
    with serial_blas():
        problem = method.prepare(design)
        splits = (
            None if loss == "mallows" else resolve_splits(cv, problem, np.random.default_rng(seed))
        )
        problem, outcome = method.solve(problem, splits, workers, explain=True)
    call = {
        "formula": formula,
        "family": family,
        "models": models,
        "prior": None if prior is None else priors[0] if len(priors) == 1 else priors,
        "loss": loss,
        "constraint": constraint,
        "cv": cv,
        "search": search,
        "always": always,
        "max_terms": max_terms,
        **by_row,
        "random_state": seed,
    }
    if outcome.gap == math.inf:  # or a fold, being smaller, might start minutes of exact search
        method = replace(method, search="local")
    own_cv = cv if isinstance(cv, str) else int(cv) if isinstance(cv, Integral) else None
    training = Training(problem, method, splits, own_cv, seed)
    return Average(problem, encoder, priors, outcome, call, training)


def _repeatable(argument: Any) -> Any:
    """A copy that each refit can read again, even of a generator."""
    several = isinstance(argument, Iterable) and not isinstance(argument, str)
    return [_repeatable(item) for item in argument] if several else argument


@dataclass(frozen=True)
class StackMethod:
    """A stack from its encoded rows on. Intervals run all of it again, on other rows."""

    family: str
    models: Any
    always: Any
    max_terms: int | None
    priors: tuple[Prior, ...]
    default_list: bool
    loss: str
    constraint: str
    search: str = "auto"
    auto_seconds: float = AUTO_SECONDS

    def prepare(self, design: Design) -> Problem:
        problem = prepare(design, self.family, self.models, self.always, self.max_terms)
        return within_rows(problem, self.priors, least_dof=2)

    def held_out(self, problem: Problem, splits: Splits | None, workers: Workers) -> HeldOut:
        if self.family == "gaussian" or splits is None:
            return LinearHeldOut(problem, self.priors, splits, self.loss)
        return GlmHeldOut(problem, self.priors, splits, self.loss, workers)

    def solve(
        self, problem: Problem, splits: Splits | None, workers: Workers, explain: bool = False
    ) -> tuple[Problem, Outcome]:
        """With `explain`, whatever makes the fit suspect is warned of and noted."""
        priors, constraint = self.priors, self.constraint
        with searching(problem):
            extra = problem.space.model([])[:0]
            if self.default_list and problem.kind == "all":
                problem, extra = against_overfitting(problem)
            held_out = self.held_out(problem, splits, workers)
            leaves_one_out = splits is not None and splits.folds is None
            if constraint in SIGNED:
                refuse_leaky_list(problem, held_out, constraint, leaves_one_out)
            stacked = find_stack(
                problem, held_out, extra, constraint, workers, self.search, self.auto_seconds
            )
            outcome, means = stack_outcome(problem, held_out, stacked, workers)
            if constraint != "simplex" and leaves_one_out:
                training = held_out.training_error(means, outcome.top.score[outcome.top.score != 0])
                objective = stacked.solution.objective
                refuse_leaky_weights(objective, training, held_out.least_rss, constraint)
            if not explain:
                return problem, outcome

            pool, space, best = stacked.pool, problem.space, outcome.best
            (fitter,) = make_fitters(problem, [priors[best.prior[0]]])
            problem = _note_rows(problem, held_out, pool)
            problem = with_warnings(problem, len(np.unique(pool.model)), best.models, fitter)
        pooled = space.listed or math.isinf(stacked.solution.gap)
        n_models = len(pool.prior) if pooled else round(space.size + len(extra)) * len(priors)
        loss = self.loss + (f", by {splits.label}" if splits else "")
        settings = {"Loss": loss, "Weights": constraint}
        return problem, replace(outcome, settings=settings, n_models=n_models)


def _note_rows(problem: Problem, held_out: HeldOut, pool: Candidates) -> Problem:
    unseen, space = pool.unseen, problem.space
    if (
        isinstance(held_out, LinearHeldOut)
        and space.listed is None
        and space.max_terms == len(space.names)
        and space.max_columns == space.n_columns
    ):
        unseen = unseen | held_out.evaluate(space.model(range(len(space.names)))).unseen
    if unseen.any():
        names = problem.row_names(np.unique(held_out.rows[unseen]))
        problem = problem.noted(
            f"Some models cannot predict rows {names} from the others (leverage 1). "
            "There they are given the base model's prediction."
        )
    if len(held_out.unscored):
        problem = problem.noted(
            f"Rows {problem.row_names(held_out.unscored)} cannot be predicted from the others "
            "(leverage 1, or the only rows of a level or class). "
            "They count in the fits, but not towards the weights."
        )
    return problem
