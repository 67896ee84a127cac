"""Stacking scikit-learn's own estimators."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import Ridge

from benchmarks import data, ours
from benchmarks.jobs.stack import error_ratio
from benchmarks.peers import scikit
from benchmarks.rows import Check, Faster, Row, against
from benchmarks.timing import measure, measure_peer

_FOLDS = 5


def three_members(quick: bool) -> Iterator[Row]:
    n, p, trees = (300, 5, 10) if quick else (1000, 10, 50)
    members = [
        ("ridge", Ridge()),
        ("forest", RandomForestRegressor(trees, min_samples_leaf=5, random_state=0)),
        ("boosting", GradientBoostingRegressor(n_estimators=trees, random_state=0)),
    ]

    def make(case: int) -> data.Sample:
        """With a bend that the trees can find. Otherwise they get no weight, and no final fit."""
        sample = data.regression(case, n, p, active=p)
        frame, fresh = (
            rows.assign(y=rows["y"] + np.abs(rows["x0"] + rows["x1"]))
            for rows in (sample.frame, sample.fresh)
        )
        return replace(sample, y=frame["y"].to_numpy(), frame=frame, fresh=fresh)

    def judge(mine: Any, theirs: Any) -> list[Check]:
        # The peer's weights are unconstrained, so they can sum to more than one. Where the
        # members find different parts of the signal, as here, that gains it about a tenth.
        sample = make(0)
        predictions = mine.predict(sample.fresh_x), theirs.predict(sample.fresh_x)
        return [error_ratio(sample, *predictions, 1.15)]

    shared = {"members": members, "folds": _FOLDS}
    mine = measure(partial(ours.stacked_regressor, **shared), make, 3)
    peer = measure_peer(
        "`StackingRegressor`", partial(scikit.stacking_regressor, **shared), make, 3
    )
    work = f"`StackedRegressor`, n {n}, p {p}, ridge, forest and boosting, {_FOLDS} folds"
    yield Row(work, mine, peer, Faster(1), against(mine, peer, judge))


JOBS = {"estimators": three_members}
