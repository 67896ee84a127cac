"""A replication's fits are those of `bma` and `stack` on its data, whichever route made them."""

import warnings

import numpy as np
import pandas as pd
import pytest

import modelavg as mv
from modelavg.simulation import BMA, Candidates, Covariates, Stack, Truth, cell

CLARKE = mv.Normal(1, sigma=1, standardize=False, intercept_scale=1)
LIST = ["y ~ x1 + I(x2**2)", "y ~ x2 + x1:x3 + x3", "y ~ x1 + x2", "y ~ x3"]
BARE = [formula.replace("~", "~ 0 +") for formula in LIST]
RIDGES = [mv.Normal(0.1), mv.Normal(0.4), mv.Normal(2)]
STUDENTS = [mv.StudentT(1, 0.2), mv.StudentT(8, 1)]
FOLDED = [Stack(cv=5, constraint=c) for c in ("none", "sum-to-one", "truncated", "nonnegative")]
USUAL = [BMA(), BMA(best=True), Stack(), Stack(cv=4), Stack(cv=4, best=True), Stack(loss="log")]
FULL = {"formula": "y ~ x1 + x2 + x3", "models": "full"}

BATCHED = {
    "clarke": ("gaussian", Candidates(LIST, prior=CLARKE), [*USUAL, *FOLDED]),
    "defaults": ("gaussian", Candidates("y ~ x1 * x2 + x3"), USUAL),
    "no intercept": ("gaussian", Candidates(BARE, prior=RIDGES[:2]), USUAL),
    "mixtures of g": ("gaussian", Candidates(LIST, prior=["hyper-g", "g"]), USUAL),
    "criterion": ("gaussian", Candidates(LIST), [BMA(prior="bic"), BMA(prior="eb-local")]),
    "student": ("gaussian", Candidates(**FULL, prior=STUDENTS), USUAL[2:5]),
    "cov": ("gaussian", Candidates("y ~ .", prior=mv.Normal(cov=np.eye(3) + 0.3)), USUAL[:4]),
    "logistic": ("binomial", Candidates(**FULL, prior=RIDGES), USUAL),
    "logistic list": ("binomial", Candidates(BARE), [*USUAL[:4], FOLDED[1]]),
    "logistic student": ("binomial", Candidates(**FULL, prior=STUDENTS), USUAL[:4]),
    "poisson": ("poisson", Candidates("y ~ .", prior=mv.Normal(1, intercept_scale=1)), USUAL),
}
SINGLE = {
    "always": ("gaussian", Candidates("y ~ .", always="x2"), [*USUAL, Stack(loss="mallows")]),
    "two shapes": ("gaussian", Candidates(LIST, prior=["g", mv.Normal(1)]), USUAL[:4]),
    "capped": (
        "gaussian",
        Candidates("y ~ (x1 + x2 + x3 + x4)**2 + I(x1**2) + I(x2**2)"),
        [BMA(), Stack()],
    ),
    "sampled": ("gaussian", Candidates("y ~ (x1 + x2 + x3 + x4)**2"), [BMA()]),
    "logistic always": ("binomial", Candidates("y ~ .", always="x1"), USUAL[:4]),
}


def run(family, candidates, methods, **options):
    truth = Truth("y ~ x1 + x2 + x1:x2", [0.7, -0.5, 0.3], intercept=0.4)
    covariates = Covariates(4 if "x4" in str(candidates.formula) else 3, 0.3)
    options = {"n": 42, "replications": 3, "family": family, "covariates": covariates} | options
    return mv.simulate(truth, candidates, methods, **options)


def public_fit(method, candidates, family, replication):
    options = vars(candidates) | {k: v for k, v in vars(method).items() if v is not None}
    formula, best = options.pop("formula"), options.pop("best")
    if isinstance(options.get("cv"), int):
        options["cv"] = replication.folds(options["cv"])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", mv.DataWarning)
        verb = mv.bma if isinstance(method, BMA) else mv.stack
        fit = verb(formula, replication.data, family=family, **options)
    return fit.best() if best else fit


def by_candidate(weights):
    return weights.groupby([weights.terms.map(sorted).map(tuple), "prior"]).weight.sum()


@pytest.mark.parametrize("case", [*BATCHED, *SINGLE])
def test_a_replication_matches_bma_and_stack(case, monkeypatch):
    family, candidates, methods = (BATCHED | SINGLE)[case]
    if case in BATCHED:
        monkeypatch.delattr(cell, "Single")
    if case == "sampled":
        monkeypatch.setattr("modelavg.search.plan.AUTO_SECONDS", 0.0)
        monkeypatch.setattr(cell, "can_batch", lambda *_: False)
    replication = run(family, candidates, methods, n=20 if case == "capped" else 42).replication(2)
    for name, method in zip(replication.coef, methods, strict=True):
        fit = public_fit(method, candidates, family, replication)
        pd.testing.assert_series_equal(
            replication.coef[name], fit.coef["mean"], check_names=False, rtol=0, atol=2e-6
        )
        gaps = by_candidate(replication.weights[name]).sub(by_candidate(fit.models), fill_value=0)
        assert gaps.abs().max() < 2e-5, name


@pytest.mark.parametrize("case", ["clarke", "defaults", "mixtures of g", "logistic", "poisson"])
def test_every_loss_is_the_same_by_either_route(case, monkeypatch):
    family, candidates, methods = BATCHED[case]
    options = {"losses": ["coefficient", "prediction", "squared", "log", "oracle"], "test_size": 30}
    options["replications"] = 35 if case == "clarke" else 3  # enough for the kernel of small SVDs
    methods = methods[:4]
    batched = run(family, candidates, methods, **options).losses
    monkeypatch.setattr(cell, "can_batch", lambda *_: False)
    single = run(family, candidates, methods, **options).losses
    pd.testing.assert_frame_equal(batched, single, rtol=1e-5)


def test_replications_with_a_constant_column_are_fitted_apart(monkeypatch):
    design = ("gaussian", Candidates("y ~ x1 + I(x2 > 1.3)"), ["bma", Stack(cv=3)])
    study = run(*design, n=20, replications=12)
    seen = [study.replication(at).columns["I(x2 > 1.3)"].sum() for at in range(12)]
    assert seen[0] > min(seen) == 0
    monkeypatch.setattr(cell, "can_batch", lambda *_: False)
    pd.testing.assert_frame_equal(study.losses, run(*design, n=20, replications=12).losses)
