"""Zulj, Jin and Magnusson (2024), "Frequentist oracle properties of Bayesian stacking estimators",
arXiv 2411.01884.

The decay rate, the values of R^2, the sample sizes and the grids are assumed, not the paper's.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from modelavg.priors.coefficients import GPrior, Normal, Prior, StudentT
from modelavg.simulation.methods import Candidates, Stack
from modelavg.simulation.papers.records import Run, Study
from modelavg.simulation.result import Simulation
from modelavg.simulation.truth import Decay, Truth

R2 = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
FITTED = "y ~ 0 + " + " + ".join(f"x{j}" for j in range(1, 15))
G_GRIDS = {
    "linear100": [GPrior(g) for g in np.linspace(0.01, 1000, 100)],
    "log100": [GPrior(g) for g in np.logspace(-2, 3, 100)],
    "log6": [GPrior(g) for g in np.logspace(-2, 3, 6)],
}
NORMAL_GRIDS = {
    name: [Normal(variance**0.5, standardize=False) for variance in variances]
    for name, variances in (
        ("linear11", np.linspace(0.001, 10, 11)),
        ("log11", np.logspace(-3, 2, 11)),
    )
}
_CV: dict[str, str | int] = {"gaussian": "loo", "binomial": 10}


def hansen(
    run: Run,
    family: str,
    grids: Mapping[Any, Sequence[Prior]],
    methods: Mapping[str, Stack],
    r2: Sequence[float] = R2,
    alpha: float = 1,
    **options: Any,
) -> Simulation:
    """1,000 covariates with decaying coefficients, of which every candidate has the first 14."""
    truths = {value: Truth("y ~ 0 + .", Decay(value, alpha)) for value in r2}
    lists = {name: Candidates(FITTED, models="full", prior=grid) for name, grid in grids.items()}
    return run(truths, lists, methods, family=family, covariates=1000, **options)


def against_selection(cv: str | int) -> dict[str, Stack]:
    return {"selected": Stack(cv=cv, best=True), "stacked": Stack(cv=cv)}


def _ratios(study: Simulation, method: str, baseline: str, grid: str = "grid") -> pd.DataFrame:
    """The paper's r is `test_ratio`; `excess_ratio` leaves the noise out of both errors."""
    frame = study.differences(baseline).query("method == @method")
    own, excess = (frame[frame.loss == loss] for loss in ("squared", "prediction"))
    risks = study.risks.query("method == @method and loss == 'prediction'")
    columns = {"n": own.n, grid: own.candidates, "R2": own.truth, "method": "test_ratio"}
    return pd.DataFrame(columns | {"risk": own.ratio, "se": own.ratio_se}).assign(
        excess_ratio=excess.ratio.to_numpy(),
        excess_se=excess.ratio_se.to_numpy(),
        prediction_risk=risks.risk.to_numpy(),
        prediction_se=risks.se.to_numpy(),
    )


def _named(records: pd.DataFrame) -> pd.DataFrame:
    """Each column's name is made of the fields before `method`."""
    keys = list(records.columns[: records.columns.get_loc("method")])
    records = records.sort_values(keys, kind="stable")
    names = [
        ",".join(f"{k}={v}" for k, v in row.items()) for row in records[keys].to_dict("records")
    ]
    return records.assign(column=names)


def _grid_ratios(family: str, grids: Mapping[str, Any], run: Run) -> pd.DataFrame:
    methods, losses = against_selection(_CV[family]), ("squared", "prediction")
    study = hansen(run, family, grids, methods, n=(50, 100, 400), losses=losses)
    return _named(_ratios(study, "stacked", "selected"))


def _student_ratios(run: Run) -> pd.DataFrame:
    parts = []
    for name, family, sigma in (("linear", "gaussian", 1), ("logistic", "binomial", None)):
        student = partial(StudentT, sigma=sigma, standardize=False)
        grids = {s: [student(df, s**0.5) for df in (1, 2, 3, 5, 10, 20, 30)] for s in (0.1, 2.5)}
        methods, losses = against_selection(_CV[family]), ("squared", "prediction")
        study = hansen(run, family, grids, methods, n=(50, 100), losses=losses)
        parts.append(_ratios(study, "stacked", "selected", "scale"))
        parts[-1].insert(0, "family", name)
    return _named(pd.concat(parts))


def _both_ways(run: Run) -> pd.DataFrame:
    """Each way's stack against its own selection; then one stack against the other."""
    ways: dict[str, str | int] = {"10-fold": 10, "loo": "loo"}
    methods = {
        f"{m} {way}": s for way, cv in ways.items() for m, s in against_selection(cv).items()
    }
    grids, losses = {"linear11": NORMAL_GRIDS["linear11"]}, ("squared", "prediction")
    study = hansen(run, "binomial", grids, methods, R2[::3], n=(50, 100), losses=losses)
    pairs = {f"test_ratio_{way}": (f"stacked {way}", f"selected {way}") for way in ways}
    pairs["loo_over_10-fold"] = ("stacked loo", "stacked 10-fold")
    return _named(pd.concat(_ratios(study, *pair).assign(method=m) for m, pair in pairs.items()))


def _oracle(
    family: str, grid: Sequence[Prior], alphas: Sequence[float], n: Sequence[int], run: Run
) -> pd.DataFrame:
    parts, methods = [], {"oracle": Stack(cv=_CV[family])}
    for alpha in alphas:
        losses = ("oracle", "prediction")
        risks = hansen(run, family, {"": grid}, methods, R2[::3], alpha, n=n, losses=losses).risks
        own, predicted = (risks[risks.loss == loss] for loss in losses)
        records = own.assign(alpha=float(alpha), R2=own.truth)
        parts.append(
            records[["alpha", "R2", "n", "method", "risk", "se"]].assign(
                prediction_risk=predicted.risk.to_numpy(), prediction_se=predicted.se.to_numpy()
            )
        )
    return _named(pd.concat(parts))


_R, _ORACLE = "Test error of stacking over selection's", "Loss over the oracle's"
_SIZES = (50, 100, 400, 1600, 6400)

STUDIES = {
    "linear_g_prior": Study(
        "Figure 1, linear, grids of g-priors",
        partial(_grid_ratios, "gaussian", G_GRIDS),
        2000,
        "R2",
        ("grid", "n"),
        _R,
    ),
    "logistic_normal_prior": Study(
        "Figure 2, logistic, grids of normal priors",
        partial(_grid_ratios, "binomial", NORMAL_GRIDS),
        1000,
        "R2",
        ("grid", "n"),
        _R,
    ),
    "student_t": Study(
        "Figures 1 and 2, grids of Student-t priors",
        _student_ratios,
        300,
        "R2",
        ("family", "scale", "n"),
        _R,
    ),
    "logistic_loo": Study(
        "Figure 2 by ten folds and by leave-one-out",
        _both_ways,
        1000,
        "R2",
        ("method", "n"),
        "One test error over another",
    ),
    "linear_oracle": Study(
        "The oracle ratio, linear",
        partial(_oracle, "gaussian", G_GRIDS["log6"], (1, 0.5), _SIZES),
        1000,
        "n",
        ("alpha", "R2"),
        _ORACLE,
    ),
    "logistic_oracle": Study(
        "The oracle ratio, logistic",
        partial(_oracle, "binomial", NORMAL_GRIDS["log11"], (1,), _SIZES[:-1]),
        400,
        "n",
        ("R2",),
        _ORACLE,
    ),
}
