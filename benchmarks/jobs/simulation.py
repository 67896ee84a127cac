"""Simulation studies, against a plain loop over scikit-learn's stacks.

The loop's data sets are drawn beforehand, so its time is only that of fitting. It fits one
stack to each, where our time also covers the draws, the losses and every method of the study.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed, parallel_config
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import modelavg as mv
from benchmarks.rows import Faster, Row, difference
from benchmarks.timing import Measured, Timed, clock, measure
from modelavg.simulation import Simulation
from modelavg.simulation.papers import clarke, zulj

Design = Callable[[Callable[..., Simulation]], Simulation]
_GRID = zulj.NORMAL_GRIDS["linear11"]


def table_5(quick: bool) -> Iterator[Row]:
    def design(run: Callable[..., Simulation]) -> Simulation:
        return clarke.standard(run, clarke.SECOND_ORDER, clarke.COMPLEX["M1"], 100)

    mine = _ours(design, 1000 if quick else 20_000)
    names = list(mine.answer.replication().coef.index)
    held = [[0, *map(names.index, model.split(" + "))] for model in clarke.COMPLEX["M1"]]
    members = [
        (f"m{at}", make_pipeline(_picking(columns), Ridge(1.0, fit_intercept=False)))
        for at, columns in enumerate(held)
    ]
    stack = partial(StackingRegressor, members, LinearRegression(fit_intercept=False))
    peer = _loop("`StackingRegressor` loop", stack, mine.answer, 5, 2 if quick else 40)
    coefficients, fitted = np.zeros(len(names)), peer.answer
    for columns, member, weight in zip(
        held, fitted.estimators_, fitted.final_estimator_.coef_, strict=True
    ):
        coefficients[columns] += weight * member[-1].coef_
    same = difference("S1 coefficients", mine.answer.replication().coef.S1, coefficients, 1e-9)
    yield Row("One replication of Clarke's Table 5, list M1", mine, peer, Faster(200), [same])


def logistic(quick: bool) -> Iterator[Row]:
    def design(cv: str | int, run: Callable[..., Simulation]) -> Simulation:
        methods, losses = zulj.against_selection(cv), ("squared", "prediction")
        return zulj.hansen(run, "binomial", {"": _GRID}, methods, [0.5], n=100, losses=losses)

    count = 100 if quick else 4000
    mine = _ours(partial(design, 10), count)
    members = [
        (f"m{at}", LogisticRegression(C=prior.scale**2, fit_intercept=False))
        for at, prior in enumerate(_GRID)
    ]
    stack = partial(StackingClassifier, members)
    peer = _loop("`StackingClassifier` loop", stack, mine.answer, 10, 2 if quick else 10)
    first = mine.answer.replication()
    by_prior = first.weights["stacked"].set_index("prior").weight[[prior.label for prior in _GRID]]
    blend = by_prior.to_numpy() @ [member.coef_[0] for member in peer.answer.estimators_]
    same = difference("coefficients at our weights", first.coef.stacked, blend, 5e-3)
    work = "One replication of the logistic design, n 100, 11 priors"
    yield Row(f"{work}, 10 folds", mine, peer, Faster(200), [same])
    left_out = _ours(partial(design, "loo"), count)
    risks = [study.answer.table().stacked for study in (left_out, mine)]
    yield Row(
        f"{work}, leave-one-out",
        left_out,
        replace(mine, name="our 10 folds"),
        None,
        [difference("Brier score", *risks, 2e-3)],
    )


def _ours(design: Design, count: int) -> Measured:
    def contender(seed: int, threads: int) -> Timed:
        run = partial(mv.simulate, replications=count, random_state=seed, n_jobs=threads)
        timed = clock(lambda: design(partial(run, progress=False)))
        return replace(timed, seconds=timed.seconds / count)

    return measure(contender, int, 3)


def _loop(
    name: str, stack: Callable[..., Any], study: Simulation, folds: int, count: int
) -> Measured:
    """On two threads the loop is shared between two processes. The answer is the first stack."""
    samples = []
    for replication in map(study.replication, range(count)):
        x = replication.columns.drop(columns="y")
        if "Intercept" in replication.coef.index:
            x.insert(0, "Intercept", 1.0)
        samples.append(
            (stack(cv=replication.folds(folds)), x.to_numpy(), replication.data.y.to_numpy())
        )

    def contender(case: int, threads: int) -> Timed:
        with parallel_config("loky", inner_max_num_threads=1):
            timed = clock(lambda: Parallel(threads)(delayed(s.fit)(x, y) for s, x, y in samples))
        return Timed(timed.seconds / count, timed.answer[0])

    return measure(contender, int, 3, name=name)


def _picking(columns: list[int]) -> FunctionTransformer:
    return FunctionTransformer(partial(np.take, indices=columns, axis=1))


JOBS = {"simulate-linear": table_5, "simulate-logistic": logistic}
