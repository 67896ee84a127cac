import numba
import numpy as np
import pandas as pd
import pytest
from cases import correlated
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold, PredefinedSplit, TimeSeriesSplit

import modelavg as mv

both = pytest.mark.parametrize("method", [mv.bma, mv.stack])


@pytest.fixture
def frame():
    return correlated(0, 40, 5)


def notes(fit):
    return " ".join(fit.diagnostics.notes)


@both
@pytest.mark.parametrize("prior", [None, mv.Normal(1)], ids=str)
def test_no_weight_on_a_singular_model(method, prior, frame, route):
    fit = method("y ~ .", frame.eval("total = x0 + 2 * x1"), prior=prior)
    assert "Linearly dependent: 'x0', 'x1', 'total'" in notes(fit)
    assert not any({"x0", "x1", "total"} <= set(terms) for terms in fit.models.terms)
    assert not {"x0", "x1", "total"} <= set(fit.median().models.terms[0])
    assert method is mv.stack or fit.diagnostics.n_models == 64 - 8


@both
def test_a_singular_listed_model_is_reported(method, frame):
    frame = frame.eval("total = x0 + x1")
    with pytest.warns(mv.DataWarning, match="1 of the listed models"):
        fit = method(["y ~ x0 + x1 + total", "y ~ x0"], frame)
    assert fit.models.terms.tolist() == [("x0",)]
    with pytest.raises(mv.InputError, match=r"singular.*'total'"):
        method("y ~ .", frame, models="full")


@both
def test_an_empty_cell_does_not_bar_the_interaction(method, frame):
    frame = frame.assign(f=list("ab") * 20, g=list("pq") * 5 + list("qrrq") * 7 + list("qp"))
    frame = frame[(frame.f != "a") | (frame.g != "p")]
    frame = frame.assign(y=frame.y + 20 * (frame.f == "b") * (frame.g == "r"))
    for formula in ("y ~ f * g", ["y ~ f * g", "y ~ f"]):
        assert method(formula, frame).term_weight["f:g"] > 0.9


@both
def test_more_columns_than_rows(method):
    frame = correlated(1, 10, 14)
    fit = method("y ~ .", frame, prior="g")
    assert "capped at 7 columns" in notes(fit)
    assert fit.diagnostics.n_models == 9908
    assert np.isfinite(fit.coef).all(axis=None)
    with pytest.raises(mv.InputError, match="Too few rows"):
        method("y ~ .", frame, models="full")


def test_the_default_stack_keeps_the_full_model_beside_its_cap():
    frame = correlated(2, 24, 12, signal=[1] * 12, noise=0.1)
    fit = mv.stack("y ~ .", frame)
    assert "capped at max_terms" in notes(fit)
    assert len(fit.models.terms[0]) == len(fit.best().models.terms[0]) == 12
    assert not mv.stack("y ~ .", frame, prior="flat").diagnostics.notes


@both
@pytest.mark.parametrize("n", [12, 200])
@pytest.mark.parametrize("always", [None, ["x0", "x3"]])
def test_a_perfect_fit_is_named(method, n, always):
    frame = correlated(3, n, 13).eval("y = 1 + x0 - 2 * x3")
    with pytest.warns(mv.DataWarning, match=r"Perfect fit.*of 'x0', 'x3'\."):
        fit = method("y ~ .", frame, always=always)
    assert fit.term_weight[["x0", "x3"]].min() > 0.999
    assert_allclose(fit.predict(frame), frame.y, atol=1e-6)
    if method is mv.bma:
        assert np.isfinite(fit.coef_interval()).all(axis=None)


@pytest.mark.parametrize("prior", ["g", "hyper-g", "eb-local", "bic", mv.Normal(10)], ids=str)
def test_a_perfect_fit_under_other_priors(prior, route):
    frame = correlated(3, 50, 6).eval("y = x2")
    with pytest.warns(mv.DataWarning, match="Perfect fit"):
        fit = mv.bma("y ~ .", frame, prior=prior)
    assert fit.models.terms[0] == ("x2",)
    assert np.isfinite(fit.predict_interval(frame)).all(axis=None)


def test_a_row_of_leverage_one_takes_the_base_models_prediction(frame):
    frame = frame.assign(rare=frame.index == 7).set_axis([f"r{i}" for i in range(40)])
    fit = mv.stack(["y ~ x0 + rare"], frame)
    others = frame.drop("r7")
    alone = (frame.y["r7"] - others.y.mean()) ** 2
    assert fit.diagnostics.objective == pytest.approx(
        mv.stack(["y ~ x0"], others).diagnostics.objective + alone
    )
    assert "'r7'" in notes(fit)
    assert "'r7'" in notes(mv.stack("y ~ .", frame, cv=5))
    pinned = mv.stack("y ~ .", frame, always="rare")
    assert "Rows 'r7' cannot be predicted" in notes(pinned)
    assert_allclose(pinned.predict(others), mv.stack("y ~ . - rare", others).predict(others))


@pytest.mark.parametrize("cv", ["loo", 5])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_level_of_one_row_does_not_cost_a_factor_its_weight(family, cv):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": np.linspace(-2, 2, 60), "f": [*"uv" * 29, "u", "z"]})
    frame["y"] = rng.poisson(np.exp(4 + frame.a + 0.3 * (frame.f == "v")))
    frame["y"] = frame.y if family == "poisson" else np.log(frame.y) + 5 * frame.a
    fit = mv.stack("y ~ a + f", frame, family=family, cv=cv)
    assert fit.term_weight["f"] > 0.8
    assert "Rows 59 cannot be predicted" in notes(fit)


def test_a_factor_that_names_the_held_out_groups_gets_no_credit(frame):
    frame = frame.assign(f=list("abcde") * 8, y=frame.y + 20 * frame.x0)
    fit = mv.stack("y ~ x0 + f", frame, groups=frame.f.to_numpy())
    assert fit.term_weight["f"] < 0.05


@both
def test_missing_values(method, frame):
    holed = frame.assign(x1=frame.x1.mask(frame.index < 3))
    with pytest.warns(mv.DataWarning, match="x1"):
        fit = method("y ~ .", holed)
    assert_allclose(fit.coef, method("y ~ .", frame[3:]).coef)
    assert np.isnan(fit.predict(holed)).tolist() == [True] * 3 + [False] * 37
    assert "37 (3 dropped)" in str(fit)
    if method is mv.bma:
        assert fit.predict_interval(holed).isna().sum().tolist() == [3] * 4
        assert fit.predict_interval(holed[:0]).shape == (0, 4)
        assert fit.predict_interval(holed[:2]).isna().all(axis=None)


def test_given_splits_refer_to_the_users_rows(frame):
    counts, fold = 1.0 * (frame.index >= 3), np.arange(40) % 4
    wanted = mv.stack("y ~ .", frame[3:], cv=PredefinedSplit(fold[3:])).diagnostics.objective
    for cv in (PredefinedSplit(fold), list(PredefinedSplit(fold).split())):
        assert mv.stack(
            "y ~ .", frame, cv=cv, counts=counts
        ).diagnostics.objective == pytest.approx(wanted)


def test_time_ordered_splits_learn_nothing_from_later_rows(frame):
    splits = list(TimeSeriesSplit(3).split(frame[:30]))
    changed = pd.concat([frame[:30], frame[30:] * 50])
    for prior in ("g", mv.Normal(0.3)):
        fits = [mv.stack("y ~ .", data, prior=prior, cv=splits) for data in (frame, changed)]
        assert fits[0].diagnostics.objective == pytest.approx(fits[1].diagnostics.objective)


def test_grouped_folds_hold_groups_out_together(frame):
    doubled, groups = pd.concat([frame, frame]), np.tile(np.arange(40), 2)
    grouped = mv.stack("y ~ .", doubled, cv=40, groups=groups)
    assert grouped.diagnostics.objective == pytest.approx(
        2 * mv.stack("y ~ .", frame).diagnostics.objective
    )


@both
def test_awkward_names(method, frame):
    frame.columns = ["Intercept", "a `b`", "<i>é</i>", 1, "x\x1b[31m", "y"]
    fit = method("y ~ .", frame)
    assert fit.coef.index.tolist() == [
        "(Intercept)",
        "Intercept",
        "a `b`",
        "<i>é</i>",
        "1",
        "x\x1b[31m",
    ]
    assert "\x1b" not in str(fit)
    assert "<i>" not in fit._repr_html_()


@both
@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ 0 + x0", "y ~ x0"])
def test_the_smallest_formulas(method, formula, frame):
    fit = method(formula, frame)
    assert fit.models.weight.sum() == pytest.approx(1)
    assert formula != "y ~ 1" or fit.predict(frame) == pytest.approx(frame.y.mean())
    assert np.isfinite(fit.median().predict(frame)).all()
    assert "Terms" in str(fit)


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        (mv.bma, {"prior": "flat"}, "improper"),
        (mv.bma, {"prior": ["g", "bic"]}, "footings"),
        (mv.bma, {"prior": [mv.Normal(1), mv.Normal(1, sigma=1)]}, "footings"),
        (mv.bma, {"prior": "zs"}, "zellner-siow"),
        (mv.bma, {"prior": mv.Normal(cov=np.eye(6))}, "5 columns"),
        (mv.bma, {"model_prior": mv.Bernoulli([0.5, 0.2])}, "2 probabilities"),
        (mv.bma, {"always": "x9"}, "x9"),
        (mv.bma, {"always": ["x0", "x1"], "max_terms": 1}, "count towards"),
        (mv.bma, {"max_terms": 1.5}, "whole number"),
        (mv.bma, {"models": ["x0", "x1"]}, "list of lists"),
        (mv.bma, {"n_jobs": 0}, "n_jobs"),
        (mv.stack, {"prior": "bic"}, "flat"),
        (mv.stack, {"loss": "log", "constraint": "none"}, "density"),
        (mv.stack, {"loss": "mallows", "cv": 5}, "holds out no rows"),
        (mv.stack, {"loss": "mallows", "prior": "hyper-g"}, "linear in the response"),
        (mv.stack, {"constraint": "none", "models": "nested"}, "leak"),
        (
            mv.stack,
            {
                "constraint": "none",
                "models": "full",
                "prior": [mv.GPrior(g) for g in (1e-3, 1, 5, 99)],
            },
            "leak",
        ),
        (mv.stack, {"constraint": "truncated", "prior": ["flat", "g"], "cv": 5}, "64 candidates"),
        (mv.stack, {"cv": 41}, "40 rows"),
        (mv.stack, {"cv": [([0, 1, 2], [2, 3])]}, "row 2"),
        (mv.stack, {"cv": [([0, 1, 2], [40])]}, "0 to 39"),
        (
            mv.stack,
            {"cv": list(KFold(2).split(range(40))), "groups": np.arange(40) % 5},
            "group of row",
        ),
    ],
)
def test_refusals_name_the_cause(method, settings, message, frame):
    with pytest.raises(mv.InputError, match=message):
        method("y ~ .", frame, **settings)


@both
def test_too_few_rows_and_too_many_models(method, frame):
    with pytest.raises(mv.InputError, match="Too few rows"):
        method("y ~ .", frame[:2])
    for formula, p in (("y ~ .", 70), ("y ~ .**2", 12)):
        with pytest.raises(mv.InputError, match=r"years.*max_terms"):
            method(formula, correlated(0, 500, p), search="exact")


def test_the_summary_names_terms_that_stand_in_for_each_other():
    text = str(mv.bma("y ~ .", mv.datasets.uscrime(), prior="g", model_prior="uniform"))
    assert text.split("correlation")[1].split() == ["Po1", "Po2", "1.000", "0.087", "0.993"]


def test_a_stack_offers_no_posterior(frame):
    fit = mv.stack("y ~ .", frame)
    assert list(fit.coef) == ["mean"]
    assert not hasattr(fit, "inclusion")
    with pytest.raises(mv.InputError, match="no posterior"):
        fit.coef_density("Intercept")


def test_the_wide_type_leaves_other_numba_code_alone(frame):
    mv.bma("y ~ .", frame)

    @numba.njit
    def mixed(x, out):
        np.log(x, out)
        return np.exp(out) + np.maximum(x, 2.0) * np.minimum(1, 3)

    assert_allclose(mixed(np.array([1.0, 4.0]), np.empty(2)), [3, 8])


@both
def test_balanced_columns_without_an_intercept(method, frame):
    frame = frame.assign(t=[1, -1] * 20, f=list("ab") * 20, g=list("ppqq") * 10)
    assert np.isfinite(method("y ~ 0 + g + f", frame).predict(frame)).all()
    first, last = (method(f, frame, always="t") for f in ("y ~ 0 + t + x0", "y ~ 0 + x0 + t"))
    assert_allclose(first.predict(frame), last.predict(frame))
    with pytest.warns(mv.DataWarning, match="Perfect fit"):
        method("y ~ 0 + x0 + x1 + x2", frame.eval("y = 2 * x2"))


@both
def test_counts_that_sum_to_one_are_named_as_the_cause(method, frame):
    with pytest.raises(mv.InputError, match="counts of the 40 rows add up to 1"):
        method("y ~ .", frame, counts=np.full(40, 1 / 40))
