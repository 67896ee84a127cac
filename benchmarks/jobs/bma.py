"""Gaussian Bayesian model averaging."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import data, memory, ours
from benchmarks.peers import bas, bms, lstsq
from benchmarks.rows import Check, Faster, Row, Within, against, difference
from benchmarks.timing import Measured, Skipped, measure, measure_peer

_WITH_G = partial(ours.bma, prior="g")
_BAS_WITH_G = partial(bas.average, prior="g-prior")
_BAS_WITH_JZS = partial(bas.average, prior="JZS")

# BAS integrates over g with a looser tolerance than ours.
_JZS_TOLERANCE = 1e-5


def same_posterior(mine: ours.Fitted, theirs: Any, limit: float = 1e-8) -> list[Check]:
    """BAS's sds are plug-in values, not posterior ones, so they are left out."""
    return [
        difference("inclusion", mine.by_term, theirs.inclusion, limit),
        difference("means", mine.coef["mean"].iloc[1:], theirs.slopes, limit),
    ]


def sparse(case: int, p: int) -> data.Sample:
    return data.regression(case, 200, p, active=5)


@cache
def bas_on_sparse(p: int) -> Measured | Skipped:
    """Slow, so it is run once for both the average and the stack."""
    return measure_peer("BAS `bas.lm`", _BAS_WITH_G, partial(sparse, p=p), 1, warm_up=False)


def twenty_terms(quick: bool) -> Iterator[Row]:
    p = 10 if quick else 20
    mine, peer = measure(_WITH_G, partial(sparse, p=p), 9), bas_on_sparse(p)
    checks = against(mine, peer, same_posterior)
    yield Row(f"`bma`, n 200, p {p}, g-prior", mine, peer, Faster(200), checks)


def pure_noise(quick: bool) -> Iterator[Row]:
    """No peer reaches this size, so answers are compared at the size that the peer is run at."""
    p, peer_p = (16, 10) if quick else (28, 18)

    def noise(case: int, p: int = p) -> data.Sample:
        return data.regression(case, 200 + case, p, active=0)

    fixed = measure(_WITH_G, noise, 3, never_twice=True)
    small = partial(noise, p=peer_p)
    peer = measure_peer(f"BAS `bas.lm`, p {peer_p}", _BAS_WITH_G, small, 1, warm_up=False)
    checks = against(measure(_WITH_G, small, 1), peer, same_posterior)
    peak = Check("peak MB", memory.peak_megabytes(200, p), 500)
    work = f"`bma`, n 200, p {p}, pure noise"
    yield Row(f"{work}, g-prior", fixed, peer, Faster(500), checks, [peak], rates=True)

    mixed = measure(ours.bma, noise, 3, never_twice=True)
    small = partial(noise, p=10)
    peer = measure_peer("BAS", _BAS_WITH_JZS, small, 1, warm_up=False)
    judge = partial(same_posterior, limit=_JZS_TOLERANCE)
    checks = [
        replace(check, label=f"{check.label} from BAS at p 10")
        for check in against(measure(ours.bma, small, 1), peer, judge)
    ]
    yield Row(f"{work}, Zellner-Siow", mixed, replace(fixed, name="our g-prior"), Within(3), checks)


def million_rows(quick: bool) -> Iterator[Row]:
    n, p = (20_000, 10) if quick else (1_000_000, 20)

    def make(case: int) -> data.Sample:
        return data.regression(case, n + case, p, active=5)

    def judge(fitted: ours.Fitted, full: data.Floats) -> list[Check]:
        # Standard errors are about 1.3 / sqrt(n), and the prior shrinks by about size / n.
        sample, best = make(0), fitted.fit.best()
        terms = list(best.models["terms"][0])
        refit = lstsq.full_model(replace(sample, x=sample.frame[terms].to_numpy()), 2).answer
        return [
            difference("means", fitted.coef["mean"], full, 6 / n**0.5),
            difference("best model", best.coef["mean"][["Intercept", *terms]], refit, 50 / n),
        ]

    mine = measure(ours.bma, make, 3, never_twice=True)
    peer = measure_peer("one `numpy.linalg.lstsq`", lstsq.full_model, make, 3)
    yield Row(f"`bma`, n {n:,}, p {p}", mine, peer, Within(2), against(mine, peer, judge))


def zellner_siow(quick: bool) -> Iterator[Row]:
    p = 8 if quick else 15
    make = partial(data.uscrime, p=p)
    mine = measure(ours.bma, make, 3, never_twice=True)
    peer = measure_peer("BAS `bas.lm`, JZS", _BAS_WITH_JZS, make, 1, warm_up=False)
    checks = against(mine, peer, partial(same_posterior, limit=_JZS_TOLERANCE))
    yield Row(f"`bma`, UScrime, p {p}, Zellner-Siow", mine, peer, None, checks)


def beside_bms(quick: bool) -> Iterator[Row]:
    def judge(fitted: ours.Fitted, theirs: Any) -> list[Check]:
        sds = difference("sds", fitted.coef["sd"].iloc[1:], theirs.sds, 1e-8)
        return [*same_posterior(fitted, theirs), sds]

    p = 8 if quick else 15
    make = partial(sparse, p=p)
    mine = measure(_WITH_G, make, 9)
    peer = measure_peer("BMS `bms`", bms.average, make, 1, warm_up=False)
    yield Row(f"`bma`, n 200, p {p}, g-prior", mine, peer, None, against(mine, peer, judge))


def prediction(quick: bool) -> Iterator[Row]:
    def judge(table: pd.DataFrame, theirs: Any) -> list[Check]:
        # Our limits rest on a sample of the light models.
        limits, sd = table[["lower", "upper"]].to_numpy(), theirs.sd[:, np.newaxis]
        return [
            difference("means", table["mean"], theirs.mean, 1e-8),
            difference("sds", table["sd"], theirs.sd, 1e-8),
            difference("limits in sds", limits / sd, theirs.limits / sd, 0.02),
        ]

    p = 8 if quick else 15
    make = partial(data.uscrime, p=p)
    mine = measure(ours.predict_interval, make, 3, never_twice=True)
    peer = measure_peer("BAS `predict(se.fit=TRUE)`", bas.prediction, make, 1, warm_up=False)
    work = f"`predict_interval`, UScrime, p {p}, g-prior, 5 rows"
    yield Row(work, mine, peer, Faster(30), against(mine, peer, judge))


JOBS = {
    "bma-p20": twenty_terms,
    "bma-p28": pure_noise,
    "bma-rows": million_rows,
    "bma-jzs": zellner_siow,
    "bma-bms": beside_bms,
    "bma-predict": prediction,
}
