"""Comparing methods, from a formula and a frame."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from modelavg._common import RandomState, resolve_seed
from modelavg._errors import InputError, check_choice, quietly, warn
from modelavg._parallel import Workers, serial_blas
from modelavg.comparison.held_out import FoldResult, Trial
from modelavg.comparison.losses import LABELS, Scorer, read_loss
from modelavg.comparison.methods import ALL_ROUND, read_methods
from modelavg.comparison.result import Comparison
from modelavg.comparison.splitting import outer_splits
from modelavg.comparison.tables import tabulate
from modelavg.comparison.training import Settings, Training
from modelavg.comparison.verdict import in_words
from modelavg.design.response import FAMILIES
from modelavg.priors.coefficients import PriorArgument, default_prior, resolve_priors
from modelavg.priors.models import ModelPrior, resolve_model_prior
from modelavg.result.settings import as_call, as_sources


def compare(
    formula: str | Sequence[str],
    data: Any,
    methods: Any = None,
    cv: Any = None,
    *,
    groups: Any = None,
    loss: str | None = None,
    level: float = 0.9,
    intervals: bool | None = None,
    family: str = "gaussian",
    models: str | Sequence[Sequence[str]] = "all",
    prior: PriorArgument = None,
    model_prior: str | ModelPrior | None = None,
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
) -> Comparison:
    """Find out which methods predict best, by fitting each afresh in the same outer folds.

    Parameters
    ----------
    formula, data, family, models, model_prior, always, max_terms
        As for `bma`.
    precision, counts, offset, trials, positive, missing, n_jobs, progress
        As for `bma`.
    methods
        A list, or a dict by name. `"default"` stands for `"bma-ridge"`, `"bma"`, `"stack"`,
        `"stack-log"`, `"ridge"`, `"best-bic"`, `"best-cv"`, `"equal"`, `"full"` and `"intercept"`.
        Others are `"refine"`, `"stack-"` with a constraint, the formula of one model, a
        scikit-learn estimator, or a function called as `bma` is. A single method, or estimators
        and functions alone, join the defaults.
    cv
        The outer folds: a number (10 by default), `"loo"`, `"time"` for rows in time order, a
        scikit-learn splitter, or (train, test) row positions.
    groups
        A column name or an array. A group's rows stay together, in outer and inner folds alike.
    loss
        `"squared"`, the default for the Gaussian family; or `"log"`, the default for the others.
    level
        Of the prediction intervals whose coverage is shown.
    intervals
        Whether to check them. By default, only for the methods that need no refits to give them.
    prior
        For BMA, the stacks, `"best-cv"` and `"equal"`, wherever it has a meaning.
    random_state
        Seeds the folds, and any estimator that has no seed of its own.

    Examples
    --------
    >>> import modelavg as mv
    >>> result = mv.compare("y ~ Po1 + Ineq + Ed", mv.datasets.uscrime(), ["bma", "intercept"])
    >>> result.table.index[0]
    'bma'
    """
    check_choice("family", family, FAMILIES)
    loss = read_loss(loss, family)
    if not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(f"level must lie between 0 and 1, such as 0.9; got {level!r}.")
    workers = Workers.resolve(n_jobs, progress)
    settings = Settings(
        formula=formula,
        family=family,
        models=models,
        always=always,
        max_terms=max_terms,
        priors=None if prior is None else resolve_priors(prior, default_prior("bma", family)),
        model_prior=None if model_prior is None else resolve_model_prior(model_prior),
        workers=replace(workers, progress=False),
        seed=resolve_seed(random_state),
    )
    by_row = {"precision": precision, "counts": counts, "offset": offset, "trials": trials}
    whole = Training.of(settings, data, groups=groups, positive=positive, missing=missing, **by_row)
    with serial_blas():
        chosen = read_methods(methods, whole.problem.kind == "written")
        splits, whole.timeline = outer_splits(cv, whole)
        scorer = Scorer.of(whole.design.sample, family, loss)
        trial = Trial(whole, chosen, splits.folds or (), scorer, level, intervals)
        # One fold at a time: the fits have threads of their own.
        with quietly():  # what is suspect in the data is said once, of all rows
            runs = replace(workers, threads=1).map(trial.run, range(len(trial.folds)), "Folds")
            results = [result for result in runs if result is not None]
        names = [method.name for method in chosen if method.name not in trial.failures]
        _require_scores(trial, results, names)
        tables = tabulate(trial, results, names)
        choice = _recommend(tables.table)
        recommended = next(method for method in chosen if method.name == choice).fit(whole)
    unscored = list(_unscored(trial))
    for note in unscored:
        warn(note)
    left_out = [f"{name} is left out. {why}" for name, why in trial.failures.items()]
    call = {
        **{"formula": formula, "methods": methods, "cv": cv, "groups": groups, "loss": loss},
        **{"level": level, "intervals": intervals, "family": family, "models": models},
        **{"prior": prior, "model_prior": model_prior, "always": always, "max_terms": max_terms},
        **{**by_row, "positive": positive, "missing": missing, "random_state": settings.seed},
    }
    return Comparison(
        call=as_call("compare", as_sources(call)),
        **tables._asdict(),
        verdict=in_words(tables.table, tables.differences),
        recommended=recommended,
        recommended_method=choice,
        response=whole.design.response,
        family=family,
        level=level,
        settings={
            "Family": family,
            "Rows": f"{len(whole.frame):,}",
            "Held out by": splits.label,
            "Loss": LABELS[loss],
        },
        notes=(*whole.problem.notes, *unscored, *left_out),
    )


def _recommend(table: pd.DataFrame) -> str:
    """The lowest loss among near equals is mostly luck, so the all-rounder must be beaten."""
    holds = ALL_ROUND in table.index and table.standing[ALL_ROUND] != "behind"
    return ALL_ROUND if holds else table.index[0]


def _require_scores(trial: Trial, results: Sequence[FoldResult], names: Sequence[str]) -> None:
    if not results:
        raise InputError(" ".join(["No held-out row can be predicted.", *_unscored(trial)]))
    if len(names) < 2:
        why = next(iter(trial.failures.values()), "")
        raise InputError(f"A comparison needs two methods, and {len(names)} can be fitted. {why}")


def _unscored(trial: Trial) -> Iterator[str]:
    if trial.unfitted:
        yield (
            f"Nothing can be fitted to the training rows of {len(trial.unfitted)} of the folds, "
            f"which are not scored. {trial.unfitted[0]}"
        )
    if trial.unseen:
        yield (
            f"Rows {trial.whole.problem.row_names(np.unique(trial.unseen))} are not scored: each "
            "has a factor level that its training rows lack, or lies beyond their spline's range. "
            "Merge rare levels, and leave out any factor that only names the groups."
        )
