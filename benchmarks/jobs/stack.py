"""Gaussian stacking. The peers use other methods, so they are compared on fresh rows."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import modelavg as mv
from benchmarks import data, ours
from benchmarks.jobs.bma import bas_on_sparse, sparse
from benchmarks.peers import scikit
from benchmarks.rows import Check, Faster, Row, against, difference
from benchmarks.timing import measure, measure_peer


def error_ratio(sample: data.Sample, mine: data.Floats, theirs: data.Floats, limit: float) -> Check:
    ratio = sample.squared_error(mine) / sample.squared_error(theirs)
    return Check("fresh error over peer's", ratio, limit)


def subsets(quick: bool) -> Iterator[Row]:
    p = 10 if quick else 20
    make, sample = partial(sparse, p=p), sparse(0, p)

    def judge(fitted: ours.Fitted, theirs: Any) -> list[Check]:
        # The truth is sparse and on the list, which is BMA's best case.
        predictions = sample.y.mean() + (sample.fresh_x - sample.x.mean(axis=0)) @ theirs.slopes
        return [error_ratio(sample, fitted.fit.predict(sample.fresh), predictions, 1.15)]

    mine = measure(partial(ours.stack, prior="flat", max_terms=p), make, 3)
    peer, fit = bas_on_sparse(p), mine.answer.fit
    checks = [
        difference("models", mine.answer.n_models, 2**p, 0),
        difference("objective", fit.diagnostics.objective, _left_out_error(fit, sample), 1e-8),
        *against(mine, peer, judge),
    ]
    gap = Check("gap", fit.diagnostics.gap, 1e-8)
    yield Row(f"`stack`, n 200, all 2^{p} subsets", mine, peer, Faster(2), checks, [gap])


def _left_out_error(fit: mv.Average, sample: data.Sample) -> float:
    """The stack's objective, worked out again from its published weights."""
    combined = np.zeros(len(sample.y))
    for model in fit.models.query("weight > 0").itertuples():
        x = np.column_stack([np.ones(len(sample.y)), sample.frame[list(model.terms)]])
        q = np.linalg.qr(x).Q
        combined += model.weight * (sample.y - q @ (q.T @ sample.y)) / (1 - (q**2).sum(axis=1))
    return float(combined @ combined)


def ridges(quick: bool) -> Iterator[Row]:
    n, p, count = (300, 10, 8) if quick else (2000, 50, 100)
    make, scales = partial(data.regression, n=n, p=p, active=p), data.prior_scales(count)
    sample, priors = make(0), [mv.Normal(scale) for scale in scales]

    def predicts_as_well(fitted: ours.Fitted, theirs: Any) -> list[Check]:
        predictions = fitted.fit.predict(sample.fresh), theirs.predict(sample.fresh_x)
        return [error_ratio(sample, *predictions, 1.02)]

    def selects_the_same(fitted: ours.Fitted, theirs: Any) -> list[Check]:
        best = difference("best ridge", fitted.fit.best().coef["mean"].iloc[1:], theirs.coef_, 1e-8)
        return [best, *predicts_as_well(fitted, theirs)]

    mine = measure(partial(ours.stack, models="full", prior=priors), make, 9)
    gap = Check("gap", mine.answer.fit.diagnostics.gap, 1e-8)
    work = f"`stack`, n {n}, p {p}, {count} `Normal` priors"

    stacked = partial(scikit.stacked_ridges, scales=scales)
    peer = measure_peer("`StackingRegressor(cv=10)`", stacked, make, 3)
    yield Row(work, mine, peer, Faster(50), [gap, *against(mine, peer, predicts_as_well)])

    peer = measure_peer("`RidgeCV`", partial(scikit.ridge_cv, scales=scales), make, 9)
    yield Row(work, mine, peer, Faster(1.5), [gap, *against(mine, peer, selects_the_same)])


JOBS = {"stack-subsets": subsets, "stack-ridge": ridges}
