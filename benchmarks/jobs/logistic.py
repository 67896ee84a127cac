"""Logistic averages and stacks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import modelavg as mv
from benchmarks import data, ours
from benchmarks.jobs.bma import same_posterior
from benchmarks.peers import bas, glmnet, scikit
from benchmarks.rows import Check, Faster, Row, against, difference
from benchmarks.timing import Timed, measure, measure_peer

_FOLDS = 10


def subsets(quick: bool) -> Iterator[Row]:
    n, p = (200, 6) if quick else (500, 14)
    make = partial(data.regression, n=n, p=p, active=5, binary=True)
    mine = measure(partial(ours.bma, family="binomial", prior="bic"), make, 3)
    theirs = partial(bas.average, prior="logistic-bic")
    peer = measure_peer("BAS `bas.glm`", theirs, make, 1, warm_up=False)
    checks = against(mine, peer, partial(same_posterior, limit=1e-5))
    yield Row(f"Logistic `bma`, n {n}, p {p}, BIC", mine, peer, Faster(10), checks)


def ridges(quick: bool) -> Iterator[Row]:
    n, p, count = (500, 10, 8) if quick else (2000, 50, 50)
    make = partial(data.regression, n=n, p=p, active=p, binary=True)
    sample, scales = make(0), data.prior_scales(count)
    priors = [mv.Normal(scale) for scale in scales]
    stack = partial(ours.stack, family="binomial", models="full", prior=priors, loss="log")

    def by_folds(sample: data.Sample, threads: int) -> Timed:
        return stack(sample, threads, cv=sample.folds(_FOLDS))

    def predicts_as_well(fitted: ours.Fitted, theirs: data.Floats) -> list[Check]:
        ratio = sample.log_loss(fitted.fit.predict(sample.fresh)) / sample.log_loss(theirs)
        gap = Check("gap", fitted.fit.diagnostics.gap, 1e-8)
        return [gap, Check("fresh log loss over peer's", ratio, 1.02)]

    def like_glmnet(fitted: ours.Fitted, theirs: Any) -> list[Check]:
        losses = fitted.fit.models.set_index("prior")["cv_loss"][[each.label for each in priors]]
        same = difference("held-out loss per row", losses / n, theirs.cv_loss, 1e-5)
        return [same, *predicts_as_well(fitted, theirs.probabilities)]

    def like_scikit(fitted: ours.Fitted, theirs: Any) -> list[Check]:
        return predicts_as_well(fitted, theirs.predict_proba(sample.fresh_x)[:, 1])

    mine = measure(by_folds, make, 5)
    work = f"Logistic `stack`, n {n}, p {p}, {count} `Normal` priors"

    selected = partial(glmnet.logistic_ridge, scales=scales, folds=_FOLDS)
    peer = measure_peer("`cv.glmnet`", selected, make, 3, warm_up=False)
    yield Row(f"{work}, {_FOLDS} folds", mine, peer, Faster(3), against(mine, peer, like_glmnet))

    stacked = partial(scikit.stacked_logistic_ridges, scales=scales, folds=_FOLDS)
    peer = measure_peer("`StackingClassifier`", stacked, make, 3)
    yield Row(f"{work}, {_FOLDS} folds", mine, peer, Faster(15), against(mine, peer, like_scikit))

    left_out = measure(partial(stack, cv="loo"), make, 5)
    checks = predicts_as_well(left_out.answer, mine.answer.fit.predict(sample.fresh))
    peer = replace(mine, name=f"our {_FOLDS} folds")
    yield Row(f"{work}, leave-one-out", left_out, peer, Faster(1), checks)


JOBS = {"logistic-bma": subsets, "logistic-stack": ridges}
