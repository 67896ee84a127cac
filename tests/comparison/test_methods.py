"""Each method's held-out predictions, against the public calls and plain least squares."""

from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import modelavg as mv


def by_hand(fit, frame, folds):
    predictions = np.empty(len(frame))
    for train, test in folds:
        predictions[test] = fit(frame.iloc[train]).predict(frame.iloc[test])
    return predictions


def least_squares(frame, columns, folds):
    x, predictions = np.c_[np.ones(len(frame)), frame[list(columns)]], np.empty(len(frame))
    for train, test in folds:
        predictions[test] = x[test] @ np.linalg.lstsq(x[train], frame.y.iloc[train])[0]
    return predictions


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_built_in_methods_are_the_public_calls_on_the_training_rows(frame, folds, family):
    responses = {"gaussian": frame.y, "binomial": frame.y > 1, "poisson": frame.y.abs().round()}
    frame["y"], formula = responses[family], "y ~ center(a) * b + c"
    bma, stack = (partial(call, formula, family=family) for call in (mv.bma, mv.stack))
    calls = {
        "bma": bma,
        "stack": stack,
        "stack-log": partial(stack, loss="log"),
        "best-cv": lambda rows: stack(rows).best(),
        "best-bic": lambda rows: bma(rows, prior="bic", model_prior="uniform").best(),
        "full": partial(bma, prior="bic", models="full"),
    }
    result = mv.compare(formula, frame, cv=folds, family=family, intervals=False)
    for name, call in calls.items():
        np.testing.assert_allclose(result.predictions[name], by_hand(call, frame, folds), 1e-6)


def test_plain_methods_are_least_squares(frame, folds):
    result = mv.compare("y ~ .", frame, ["equal", "full", "intercept", "y ~ b"], folds)
    subsets = [columns for size in range(4) for columns in combinations("abc", size)]
    expected = {
        "equal": np.mean([least_squares(frame, columns, folds) for columns in subsets], axis=0),
        "full": least_squares(frame, "abc", folds),
        "intercept": least_squares(frame, "", folds),
        "y ~ b": least_squares(frame, "b", folds),
    }
    for name, predictions in expected.items():
        np.testing.assert_allclose(result.predictions[name], predictions)
        assert result.table.loss[name] == pytest.approx(np.mean((frame.y - predictions) ** 2))


def test_a_list_of_formulas_takes_the_prior_and_gets_every_constraint(frame, folds):
    formulas, prior = ["y ~ a", "y ~ b + I(c**2)"], mv.Normal(1, sigma=1)
    result = mv.compare(formulas, frame, cv=folds, prior=prior)
    free = partial(mv.stack, formulas, prior=prior, constraint="none")
    np.testing.assert_allclose(result.predictions["stack-none"], by_hand(free, frame, folds))
    posterior = partial(mv.bma, formulas, prior=prior)
    np.testing.assert_allclose(result.predictions["bma"], by_hand(posterior, frame, folds))
    union = least_squares(frame.assign(c=frame.c**2), "abc", folds)
    np.testing.assert_allclose(result.predictions["full"], union)


def test_coverage_is_that_of_the_t_intervals(frame, folds):
    result = mv.compare("y ~ a", frame, ["full", "intercept"], folds, level=0.8)
    inside = []
    for train, test in folds:
        y, n = frame.y.iloc[train], len(train)
        reach = stats.t.ppf(0.9, n - 1) * y.std() * np.sqrt(1 + 1 / n)
        inside.extend(abs(frame.y.iloc[test] - y.mean()) <= reach)
    assert result.table.coverage["intercept"] == pytest.approx(np.mean(inside))


def test_an_estimator_sees_precision_counts_and_offset(frame, folds):
    rng = np.random.default_rng(0)
    frame = frame.assign(w=rng.uniform(0.5, 2, 60), o=rng.normal(size=60))
    counts, own = rng.integers(1, 4, 60), make_pipeline(StandardScaler(), LinearRegression())
    keywords = {"precision": "w", "offset": "o", "counts": counts}
    result = mv.compare("y ~ .", frame, ["full", ("own", own)], folds, **keywords)
    np.testing.assert_allclose(result.predictions["own"], result.predictions["full"])
    squares = frame.w * (frame.y - result.predictions["own"]) ** 2
    assert result.table.loss["own"] == pytest.approx(np.average(squares, weights=counts))
    assert result.winner is None


def test_an_estimator_sees_trials_and_exposure(frame, folds):
    rng = np.random.default_rng(1)
    size = rng.integers(1, 9, 60)
    frame = frame.assign(y=rng.binomial(size, stats.norm.cdf(frame.a)))
    methods = ["full", ("own", LogisticRegression(C=1e12, tol=1e-10))]
    result = mv.compare("y ~ a + b", frame, methods, folds, family="binomial", trials=size)
    np.testing.assert_allclose(result.predictions["own"], result.predictions["full"], 1e-4)
    p = result.predictions["full"]
    total = -(frame.y * np.log(p) + (size - frame.y) * np.log1p(-p)).sum()
    assert result.table.loss["full"] == pytest.approx(total / size.sum())

    methods = ["full", ("own", PoissonRegressor(alpha=0, tol=1e-10))]
    result = mv.compare("y ~ a + b", frame, methods, folds, family="poisson", offset=np.log(size))
    np.testing.assert_allclose(result.predictions["own"], result.predictions["full"], 1e-4)
    expected = -stats.poisson.logpmf(frame.y, result.predictions["full"]).mean()
    assert result.table.loss["full"] == pytest.approx(expected)


def test_estimators_alone_join_the_defaults_and_repeat(frame):
    first, second = (
        mv.compare("y ~ a", frame, {"forest": RandomForestRegressor(3)}, 3, n_jobs=n_jobs)
        for n_jobs in (1, 2)
    )
    assert {"forest", "bma", "stack", "intercept"} <= set(first.table.index)
    pd.testing.assert_frame_equal(first.table, second.table)


def test_an_estimator_that_clearly_wins_is_recommended(frame):
    frame["y"] = np.cos(2 * frame.a)
    result = mv.compare("y ~ a", frame, ["bma-ridge", ("near", KNeighborsRegressor(2))])
    assert result.winner == result.recommended_method == "near"
    predictions = result.recommended.predict({"a": [0.0, np.nan]})
    np.testing.assert_allclose(predictions, [1, np.nan], atol=0.05)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_recommendation_does_not_depend_on_units(frame, unit):
    compare = partial(mv.compare, "y ~ .", methods=["bma-ridge", "ridge"], cv=3)
    plain, scaled = compare(frame), compare(frame * unit, precision=np.full(60, unit))
    assert scaled.recommended_method == "bma-ridge"
    assert isinstance(scaled.recommended, mv.Average)
    np.testing.assert_allclose(
        scaled.recommended.predict(frame * unit) / unit, plain.recommended.predict(frame), 1e-6
    )
    np.testing.assert_allclose(scaled.table.loss / unit**3, plain.table.loss, 1e-6)


def test_refine_searches_inside_each_fold(frame, folds):
    frame["y"] += 2 * frame.c**2
    result = mv.compare("y ~ .", frame, ["refine", "bma"], folds[:2])
    train, test = folds[0]
    expected = mv.refine("y ~ .", frame.iloc[train]).predict(frame.iloc[test])
    np.testing.assert_allclose(result.predictions["refine"][test], expected)
    assert result.table.index[0] == "refine"
