"""The estimators that wrap `bma` and `stack` give their answers."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import modelavg as mv
from modelavg.sklearn import BMAClassifier, BMARegressor, StackedClassifier, StackedRegressor

ALL_FOUR = [BMARegressor, StackedRegressor, BMAClassifier, StackedClassifier]


def target_for(kind, y):
    return y > 1 if kind in (BMAClassifier, StackedClassifier) else y


@pytest.mark.parametrize(
    ("kind", "method", "options"),
    [
        (BMARegressor, mv.bma, {}),
        (BMARegressor, mv.bma, {"prior": "g", "model_prior": "uniform", "search": "exact"}),
        (BMARegressor, mv.bma, {"always": "c", "max_terms": 2}),
        (BMARegressor, mv.bma, {"search": "mcmc"}),
        (BMARegressor, mv.bma, {"search": mv.MCMC(mc_error=0.05, chains=8)}),
        (BMARegressor, mv.bma, {"search": mv.Exact(tol=0)}),
        (StackedRegressor, mv.stack, {}),
        (StackedRegressor, mv.stack, {"search": "local"}),
        (StackedRegressor, mv.stack, {"loss": "log", "cv": 4, "random_state": 3}),
        (StackedRegressor, mv.stack, {"models": [["a"], ["b", "c"]], "constraint": "none"}),
    ],
)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_regressors(X, y, counts, kind, method, options, fit_intercept):
    fit = method("y ~ ." if fit_intercept else "y ~ 0 + .", X.assign(y=y), counts=counts, **options)
    model = clone(kind(fit_intercept=fit_intercept, **options)).fit(X, y, counts)
    assert_allclose(model.predict(X), fit.predict(X))
    assert_allclose(X @ model.coef_ + model.intercept_, fit.predict(X))
    if method is mv.bma:
        assert_allclose(model.inclusion_, fit.inclusion)
    else:
        assert_allclose(model.weights_, fit.models["weight"])


@pytest.mark.parametrize(("kind", "method"), [(BMARegressor, mv.bma), (StackedRegressor, mv.stack)])
def test_poisson_with_an_offset(X, kind, method):
    events = np.random.default_rng(3).poisson(np.exp(1 + 0.5 * X["a"] + X["b"]))
    fit = method("y ~ .", X.assign(y=events), family="poisson", offset="b")
    model = kind(family="poisson", offset="b").fit(X, events)
    assert_allclose(model.predict(X), fit.predict(X))
    assert_allclose(model.coef_, [fit.coef["mean"]["a"], 1, fit.coef["mean"]["c"]])


@pytest.mark.parametrize(
    ("kind", "method", "options"),
    [
        (BMAClassifier, mv.bma, {}),
        (BMAClassifier, mv.bma, {"prior": "bic"}),
        (StackedClassifier, mv.stack, {}),
        (StackedClassifier, mv.stack, {"loss": "log", "cv": 3}),
    ],
)
def test_classifiers(X, y, counts, kind, method, options):
    answers = np.where(y > 1, "yes", "no")
    fit = method("y ~ .", X.assign(y=answers), family="binomial", counts=counts, **options)
    model, chance = kind(**options).fit(X, answers, counts), fit.predict(X)
    assert model.classes_.tolist() == ["no", "yes"]
    assert_allclose(model.predict_proba(X), np.column_stack([1 - chance, chance]))
    assert_array_equal(model.predict(X), np.where(chance > 0.5, "yes", "no"))
    assert_allclose(np.append(model.intercept_, model.coef_[0]), fit.coef["mean"])


@pytest.mark.parametrize("kind", [BMAClassifier, StackedClassifier])
def test_more_classes_need_a_wrapper(X, labels, kind):
    with pytest.raises(ValueError, match="Only binary classification is supported"):
        kind().fit(X, labels)
    assert OneVsRestClassifier(kind()).fit(X, labels).score(X, labels) > 0.6


def test_groups(X, y, groups):
    fit = mv.stack("y ~ .", X.assign(y=y), groups=groups, cv=3)
    assert_allclose(StackedRegressor(cv=3).fit(X, y, groups=groups).predict(X), fit.predict(X))


@pytest.mark.parametrize("names", [["y", "y_", "Intercept"], ["a b", "`) + 1/0", "1"]])
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_any_feature_names(X, y, names, frame):
    table = frame(dict(zip(names, X.to_numpy().T, strict=True)))
    model, unnamed = BMARegressor().fit(table, y), BMARegressor().fit(X.to_numpy(), y)
    assert list(model.average_.inclusion.index) == list(model.feature_names_in_) == names
    assert list(unnamed.average_.inclusion.index) == ["x0", "x1", "x2"]
    assert_allclose(model.coef_, unnamed.coef_)
    assert_allclose(model.intercept_, unnamed.intercept_)
    assert_allclose(model.predict(table), unnamed.predict(X.to_numpy()))


@pytest.mark.filterwarnings("ignore::modelavg.DataWarning")
def test_dropped_features_keep_their_place(X, y):
    wider = X.assign(constant=1.0)[["a", "constant", "b", "c"]]
    model, plain = BMARegressor().fit(wider, y), BMARegressor().fit(X, y)
    assert_allclose(model.coef_, np.insert(plain.coef_, 1, 0))
    assert_allclose(model.inclusion_, np.insert(plain.inclusion_, 1, 0))


@pytest.mark.parametrize("kind", ALL_FOUR)
def test_pipeline_grid_search_and_cross_val_score(X, y, kind):
    y, pipeline = target_for(kind, y), make_pipeline(StandardScaler(), kind())
    key = f"{kind.__name__.lower()}__max_terms"
    search = GridSearchCV(pipeline, {key: [1, 2]}, cv=KFold(3)).fit(X, y)
    assert search.best_params_ == {key: 2}
    # Averages do not depend on the features' units, so the scaler changes nothing.
    scores = cross_val_score(kind(max_terms=2), X, y, cv=KFold(3))
    assert_allclose(search.best_score_, scores.mean())


@pytest.mark.parametrize("kind", ALL_FOUR)
def test_pickle_holds_no_training_rows(kind):
    rng = np.random.default_rng(4)
    X = rng.normal(size=(5000, 2))
    y = target_for(kind, X[:, 0] + rng.normal(size=len(X)))
    model = kind().fit(X, y)
    few = clone(model).fit(X[:100], y[:100])
    assert len(pickle.dumps(model)) < len(pickle.dumps(few)) + len(X)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_a_regressor_is_not_binomial(X, y):
    with pytest.raises(mv.InputError, match="family must be one of 'gaussian', 'poisson'"):
        BMARegressor(family="binomial").fit(X, y > 1)


def test_importing_the_package_leaves_scikit_learn_alone():
    code = "import sys, modelavg; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
