import pickle

import numpy as np
import pandas as pd
import pytest
from cases import reference_data
from glm_brute_force import simulated
from numpy.testing import assert_allclose

import modelavg as mv

both = pytest.mark.parametrize("method", [mv.bma, mv.stack])
families = pytest.mark.parametrize("family", ["binomial", "poisson"])
NEEDS_MLE = {mv.bma: "bic", mv.stack: "flat"}


@pytest.fixture
def frame():
    return simulated("binomial", 0, 80, 4)


@both
def test_labels(method, frame):
    wanted = method("y ~ .", frame, family="binomial").predict(frame)
    labelled = frame.assign(y=np.where(frame.y, "yes", "no"))
    fit = method("y ~ .", labelled, family="binomial")
    assert "probability of 'yes'" in str(fit)
    assert_allclose(fit.predict(frame), wanted)
    assert_allclose(
        method("y ~ .", frame.astype({"y": bool}), family="binomial").predict(frame), wanted
    )
    assert_allclose(
        method("y ~ .", labelled, family="binomial", positive="no").predict(frame), 1 - wanted
    )


@pytest.mark.parametrize("prior", [None, "bic", mv.Normal(1), "hyper-g/n"], ids=str)
def test_trials_equal_their_rows_spelt_out(prior):
    rows = simulated("binomial", 1, 300, 3).pipe(lambda d: (d > d.mean()).astype(int))
    cells = rows.groupby(["x0", "x1", "x2"], as_index=False).agg(y=("y", "sum"), m=("y", "size"))
    fit, wanted = (
        mv.bma("y ~ .", cells, family="binomial", trials="m", prior=prior),
        mv.bma("y ~ .", rows, family="binomial", prior=prior),
    )
    assert_allclose(fit.coef, wanted.coef, rtol=1e-6)
    assert_allclose(fit.models.log_bf, wanted.models.log_bf, atol=1e-6)
    if prior != "bic":
        groups = rows.groupby(["x0", "x1", "x2"]).ngroup()
        settings = {"family": "binomial", "prior": prior or "g", "loss": "log"}
        stacked = mv.stack("y ~ .", cells, trials="m", **settings).diagnostics.objective
        assert stacked == pytest.approx(
            mv.stack("y ~ .", rows, groups=groups, **settings).diagnostics.objective, rel=1e-3
        )


@both
@families
def test_units_shifts_order_and_coding(method, family):
    frame = simulated(family, 2, 120, 3).assign(f=list("abc") * 40)
    moved = frame.assign(
        x0=frame.x0 + 1e6, x1=frame.x1 * 1e-9, x2=frame.x2 + 1e9, f=frame.f.replace("a", "z")
    )
    fit = method("y ~ . + x0:x1", frame, family=family)
    other = method("y ~ . + x0:x1", moved.assign(one=1, twin=moved.x1 * 2)[::-1], family=family)
    assert_allclose(other.predict(moved), fit.predict(frame), rtol=1e-4)


@both
def test_an_exposure_scales_the_rate(method):
    frame = simulated("poisson", 3, 80, 3)
    fit, scaled = (
        method("y ~ .", frame, family="poisson"),
        method("y ~ .", frame.assign(t=40.0), family="poisson", offset="t"),
    )
    assert_allclose(scaled.predict(frame, offset=41.0), np.e * fit.predict(frame), rtol=1e-6)


def test_huge_counts():
    frame = simulated("poisson", 4, 50, 3)
    frame["y"] = np.random.default_rng(0).poisson(1e9 * np.exp(0.3 * frame.x0))
    for prior in (None, "bic", "hyper-g", mv.StudentT(3, 1)):
        fit = mv.bma("y ~ .", frame, family="poisson", prior=prior)
        assert fit.coef["mean"]["x0"] == pytest.approx(0.3, abs=1e-4)
    limits = fit.predict_interval(frame)
    assert 0.85 <= ((limits.lower <= frame.y) & (frame.y <= limits.upper)).mean() <= 1


@both
@pytest.mark.parametrize(
    ("response", "names"),
    [("x1 > 0.5", "'x1'"), ("x0 > x2", "'x0', 'x2'"), ("(y == 1) | flag", "'flag'")],
)
def test_separation_is_named(method, response, names, frame):
    frame = frame.assign(flag=frame.index % 8 == 0).eval(f"y = {response}")
    with pytest.warns(mv.DataWarning, match=f"Separation.*by {names}, so"):
        fit = method("y ~ .", frame, family="binomial")
    assert np.isfinite(fit.coef).all(axis=None)
    assert 0 < fit.predict(frame).min() < fit.predict(frame).max() < 1
    with pytest.raises(mv.InputError, match=r"(Separation|separation).*proper prior"):
        method("y ~ .", frame, family="binomial", prior=NEEDS_MLE[method])


@both
@pytest.mark.parametrize(
    "prior", ["zellner-siow", "hyper-g", "robust", mv.StudentT(1, 2.5), mv.Normal(100)], ids=str
)
def test_heavy_tails_stay_finite_under_separation(method, prior, frame):
    frame = frame.eval("y = x1 > 0.5")
    with pytest.warns(mv.DataWarning, match="Separation"):
        fit = method("y ~ x0 + x1", frame, family="binomial", prior=prior)
    assert ((fit.predict(frame) > 0.5) == frame.y).mean() > 0.95


@both
def test_a_separating_term_cannot_be_always_in(method, frame):
    with pytest.raises(mv.InputError, match=r"'x1'.*always="):
        method("y ~ .", frame.eval("y = x1 > 0.5"), family="binomial", always="x1")


def test_a_level_without_events_is_separation():
    frame = simulated("poisson", 5, 60, 2).assign(f=list("abc") * 20)
    with pytest.warns(mv.DataWarning, match=r"Separation.*f\[T.c\]"):
        mv.bma("y ~ .", frame.assign(y=frame.y * (frame.f != "c")), family="poisson")


@pytest.mark.filterwarnings("ignore:Separation")
@pytest.mark.parametrize("cv", ["loo", 5])
@pytest.mark.parametrize("events", [1, 2, 5])
def test_a_rare_class(cv, events, frame):
    with pytest.warns(mv.DataWarning, match=f"Rare class: True occurs {events} times"):
        fit = mv.stack("y ~ .", frame.assign(y=frame.index < events), family="binomial", cv=cv)
    assert fit.predict(frame).mean() == pytest.approx(events / 80, rel=1e-4)
    # Stratified folds leave every training set an event, if there are two.
    assert ("cannot be predicted" in str(fit)) == (events == 1)


@both
def test_overdispersion(method):
    with pytest.warns(mv.DataWarning, match="Overdispersion: 'Days' varies 1[34]"):
        method("Days ~ .", reference_data("quine"), family="poisson")


@both
@families
def test_a_result_pickles_without_the_rows(method, family):
    frame = simulated(family, 6, 20_000, 3)
    fit = method("y ~ .", frame, family=family)
    saved = pickle.dumps(fit.without_data())
    assert len(saved) < frame.y.nbytes / 3
    holed = frame.head().assign(x0=[np.nan, 1, 2, 3, 4])
    for model in (lambda f: f, mv.Average.best, mv.Average.median):
        assert_allclose(model(pickle.loads(saved)).predict(holed), model(fit).predict(holed))
        assert np.isnan(model(fit).predict(holed)).tolist() == [True, False, False, False, False]


@both
@families
@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ 0 + x0"])
def test_the_smallest_formulas(method, family, formula):
    frame = simulated(family, 7, 40, 1, signal=[0.2])
    fit = method(formula, frame.assign(y=frame.y.clip(upper=2)), family=family)
    assert formula != "y ~ 1" or fit.predict(frame) == pytest.approx(frame.y.clip(upper=2).mean())
    assert method is mv.stack or np.isfinite(fit.predict_interval(frame)).all(axis=None)
    assert isinstance(fit.models, pd.DataFrame)


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        (mv.stack, {"loss": "mallows"}, "gaussian"),
        (mv.bma, {"prior": "eb-local"}, "infinite"),
        (mv.bma, {"prior": mv.Normal(1, sigma=1)}, "sigma"),
        (mv.stack, {"constraint": "none"}, "leak"),
    ],
)
def test_refusals(method, settings, message, frame):
    with pytest.raises(mv.InputError, match=message):
        method("y ~ .", frame, family="binomial", **settings)


@pytest.mark.parametrize("method", [mv.bma, mv.stack])
def test_an_exposure_that_is_not_logged_is_named_as_the_cause(method, frame):
    with pytest.raises(mv.InputError, match="offset runs from 100 to 5000"):
        method("y ~ .", frame, family="poisson", offset=np.linspace(100, 5000, len(frame)))
