"""modelavg's public calls. Each time includes reading the results that a user would."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

import modelavg as mv
from benchmarks.data import Floats, Sample
from benchmarks.timing import Timed, clock


@dataclass(frozen=True)
class Fitted:
    fit: mv.Average
    coef: pd.DataFrame
    by_term: pd.Series

    @property
    def n_models(self) -> int:
        return self.fit.diagnostics.n_models


def bma(sample: Sample, threads: int, **options: Any) -> Timed:
    def call() -> Fitted:
        fit = mv.bma("y ~ .", sample.frame, n_jobs=threads, progress=False, **options)
        return Fitted(fit, fit.coef, fit.inclusion)

    return clock(call)


def stack(sample: Sample, threads: int, **options: Any) -> Timed:
    def call() -> Fitted:
        fit = mv.stack("y ~ .", sample.frame, n_jobs=threads, progress=False, **options)
        return Fitted(fit, fit.coef, fit.term_weight)

    return clock(call)


def predict_interval(sample: Sample, threads: int) -> Timed:
    """The first call on a new fit, which pays for whatever the fit put off."""
    fit = bma(sample, threads, prior="g").answer.fit
    return clock(lambda: fit.predict_interval(sample.fresh))


def log_score(log_density: Floats, threads: int) -> Timed:
    return clock(lambda: mv.weights.log_score(log_density))


def stacked_regressor(
    sample: Sample, threads: int, *, members: list[tuple[str, Any]], folds: int
) -> Timed:
    from modelavg.sklearn import StackedRegressor

    model = StackedRegressor(estimators=members, cv=sample.folds(folds), n_jobs=threads)
    return clock(lambda: model.fit(sample.x, sample.y))
