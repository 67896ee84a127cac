"""Log-score weights from a matrix."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks import data, ours
from benchmarks.peers import arviz, loo
from benchmarks.rows import Check, Faster, Row, against, difference
from benchmarks.timing import Measured, Skipped, measure, measure_peer


def beside_arviz(quick: bool) -> Iterator[Row]:
    n, models = (500, 8) if quick else (10_000, 50)
    make = partial(data.log_densities, n=n, models=models)
    mine = measure(ours.log_score, make, 9)
    yield _row(make(0), mine, measure_peer("ArviZ `compare`", arviz.compare, make, 9), Faster(4))


def beside_loo(quick: bool) -> Iterator[Row]:
    n, models = (100, 4) if quick else (1000, 10)
    make = partial(data.log_densities, n=n, models=models)
    mine = measure(ours.log_score, make, 9)
    peer = measure_peer("loo `stacking_weights`", loo.stacking_weights, make, 1, warm_up=False)
    yield _row(make(0), mine, peer, None)


def _row(
    log_density: data.Floats, mine: Measured, peer: Measured | Skipped, target: Faster | None
) -> Row:
    def objective(weights: data.Floats) -> float:
        # A solver that ends just off the simplex must not gain by it.
        weights = np.maximum(weights, 0)
        return float(-np.log(np.exp(log_density) @ (weights / weights.sum())).sum())

    def judge(found: Any, theirs: data.Floats) -> list[Check]:
        return [Check("objective less peer's", objective(found.weights) - objective(theirs), 1e-8)]

    checks = [
        Check("gap", mine.answer.gap, 1e-8),
        difference("stated objective", mine.answer.objective, objective(mine.answer.weights), 1e-8),
        *against(mine, peer, judge),
    ]
    n, models = log_density.shape
    return Row(f"`weights.log_score`, {n:,} x {models}", mine, peer, target, checks)


JOBS = {"weights-arviz": beside_arviz, "weights-loo": beside_loo}
