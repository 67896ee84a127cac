"""scikit-learn's stacks and `RidgeCV`. Each answer is the fitted estimator."""

from typing import Any

from joblib import parallel_config
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV

from benchmarks.data import Floats, Sample
from benchmarks.timing import Timed, clock


def ridge_cv(sample: Sample, threads: int, *, scales: Floats) -> Timed:
    return _fit(RidgeCV(alphas=scales**-2), sample)


def stacked_ridges(sample: Sample, threads: int, *, scales: Floats) -> Timed:
    members = [(f"m{at}", Ridge(alpha=scale**-2)) for at, scale in enumerate(scales)]
    return _fit(StackingRegressor(members, cv=10, n_jobs=threads), sample)


def stacked_logistic_ridges(sample: Sample, threads: int, *, scales: Floats, folds: int) -> Timed:
    members = [(f"m{at}", LogisticRegression(C=scale**2)) for at, scale in enumerate(scales)]
    return _fit(StackingClassifier(members, cv=sample.folds(folds), n_jobs=threads), sample)


def stacking_regressor(
    sample: Sample, threads: int, *, members: list[tuple[str, Any]], folds: int
) -> Timed:
    return _fit(StackingRegressor(members, cv=sample.folds(folds), n_jobs=threads), sample)


def _fit(estimator: Any, sample: Sample) -> Timed:
    # Left alone, two worker processes would share out all the machine's cores.
    with parallel_config("loky", inner_max_num_threads=1):
        return clock(lambda: estimator.fit(sample.x, sample.y))
