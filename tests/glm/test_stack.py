import numpy as np
import pytest
from brute_force import leave_one_out, subsets
from cases import reference_data
from glm_brute_force import Glm, simulated
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.model_selection import KFold, TimeSeriesSplit

import modelavg as mv

families = pytest.mark.parametrize("family", ["binomial", "poisson"])
COLUMNS = ["x0", "x1", "x2"]
GRID = [mv.Normal(scale) for scale in (0.1, 0.4, 3)]


def literal(family, frame, candidates, splits, forward=False):
    """Held-out responses, and the means predicted for them by each (terms, prior)."""
    rows = np.concatenate([test for _, test in splits])
    predictions = [
        np.concatenate(
            [
                Glm.of(family, frame, terms, train, forward).predict(
                    prior, frame[list(terms)].to_numpy()[test]
                )
                for train, test in splits
            ]
        )
        for terms, prior in candidates
    ]
    return frame.y.to_numpy()[rows], np.array(predictions).T


def solved(family, loss, y, means):
    if loss == "squared":
        return mv.weights.least_squares(means, y), ((means - y[:, None]) ** 2).sum(axis=0)
    density = (stats.bernoulli if family == "binomial" else stats.poisson).logpmf(y[:, None], means)
    return mv.weights.log_score(density), -density.sum(axis=0)


@families
@pytest.mark.parametrize(
    "prior", [["flat"], ["g"], GRID, [mv.StudentT(3, 0.5), mv.GPrior(2)]], ids=str
)
@pytest.mark.parametrize("forward", [False, True])
def test_folds_equal_literal_refits(family, prior, forward, route):
    frame = simulated(family, 0, 90, 3)
    cv = TimeSeriesSplit(2, test_size=20) if forward else KFold(3, shuffle=True, random_state=0)
    candidates = [(terms, each) for each in prior for terms in subsets(COLUMNS)]
    y, means = literal(family, frame, candidates, list(cv.split(frame)), forward)
    _, fitted = literal(family, frame, candidates, [(np.arange(90),) * 2])
    for loss in ("squared", "log"):
        fit, (truth, losses) = (
            mv.stack("y ~ .", frame, family=family, prior=prior, cv=cv, loss=loss),
            solved(family, loss, y, means),
        )
        assert fit.diagnostics.objective == pytest.approx(truth.objective, rel=1e-6)
        assert_allclose(fit.predict(frame), fitted @ truth.weights, rtol=1e-3)
        assert_allclose(fit.best().predict(frame), fitted[:, losses.argmin()], rtol=1e-5)


def test_column_generation_equals_solving_on_every_model(monkeypatch):
    frame = simulated("binomial", 1, 100, 8)
    whole = mv.stack("y ~ .", frame, family="binomial", loss="log")
    monkeypatch.setattr("modelavg.search.stacking.FEW_MODELS", 0)
    generated = mv.stack("y ~ .", frame, family="binomial", loss="log")
    assert generated.diagnostics.objective == pytest.approx(whole.diagnostics.objective, rel=1e-9)


def awkward(name):
    if name == "birthwt":
        frame = reference_data("birthwt")
        return "binomial", frame[["age", "lwt", "smoke", "ptl", "ht", "ui"]].assign(y=frame.low)
    if name == "outlier":
        frame = simulated("poisson", 2, 40, 3)
        return "poisson", frame.assign(x2=frame.x2.mask(frame.index == 0, 25))
    return "binomial", simulated(
        "binomial", 3, *{"small": (30, 3), "many": (80, 16), "wide": (25, 40)}[name]
    )


@pytest.mark.filterwarnings("ignore::modelavg.DataWarning")
@pytest.mark.parametrize("name", ["birthwt", "outlier", "small", "many", "wide"])
def test_leave_one_out_is_close_to_literal_refits(name):
    family, frame = awkward(name)
    columns = list(frame.columns[:-1])
    priors = GRID + ([] if name == "wide" else [mv.GPrior(50)])
    y, means = literal(family, frame, [(columns, p) for p in priors], leave_one_out(len(frame)))
    for loss in ("squared", "log"):
        fit = mv.stack("y ~ .", frame, family=family, models="full", prior=priors, loss=loss)
        truth, losses = solved(family, loss, y, means)
        assert_allclose(
            fit.models.set_index("prior").cv_loss[[p.label for p in priors]], losses, rtol=3e-3
        )
        assert fit.diagnostics.objective == pytest.approx(truth.objective, rel=3e-3)


@families
@pytest.mark.parametrize("prior", ["flat", "g", mv.StudentT(2, 0.3), "hyper-g/n"], ids=str)
def test_refitting_every_row_is_leave_one_out(family, prior, monkeypatch):
    frame = simulated(family, 4, 50, 3)
    settings = {"family": family, "prior": prior, "loss": "log", "models": "nested"}
    refitted = mv.stack("y ~ .", frame, cv=leave_one_out(50), **settings).diagnostics.objective
    assert mv.stack("y ~ .", frame, **settings).diagnostics.objective == pytest.approx(
        refitted, rel=3e-3
    )
    monkeypatch.setattr("modelavg.holdout.glm.STEP_ERROR", 0)
    assert mv.stack("y ~ .", frame, **settings).diagnostics.objective == pytest.approx(
        refitted, rel=1e-5
    )


def test_free_weights_keep_probabilities_in_range():
    frame = simulated("binomial", 5, 200, 3)
    fit = mv.stack(
        ["y ~ x0", "y ~ x1", "y ~ x2"], frame, family="binomial", constraint="none", cv=5
    )
    assert fit.models.weight.min() < 0
    predicted = fit.predict(frame * 10)
    assert (predicted.min(), predicted.max()) == (0, 1)
