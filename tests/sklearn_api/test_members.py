"""Stacks over `estimators`, against out-of-fold predictions made by hand."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneOut,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeRegressor

import modelavg as mv
from modelavg.sklearn import BMARegressor, MemberError, StackedClassifier, StackedRegressor

REGRESSORS = [("ridge", Ridge()), ("tree", DecisionTreeRegressor(max_depth=2, random_state=0))]
CLASSIFIERS = [
    ("logistic", LogisticRegression()),
    ("tree", DecisionTreeClassifier(max_depth=2, random_state=0)),
]
FOLDS = KFold(3)


def out_of_fold(members, X, y, cv=FOLDS, **options):
    return np.stack([cross_val_predict(m, X, y, cv=cv, **options) for _, m in members], axis=-1)


@pytest.mark.parametrize(
    "constraint", ["simplex", "none", "sum-to-one", "truncated", "nonnegative"]
)
def test_regressor_equals_hand_made(X, y, counts, constraint):
    members = [*REGRESSORS, ("bma", BMARegressor())]
    counts = counts + 1
    held_out = out_of_fold(members, X, y, params={"sample_weight": counts})
    weights = mv.weights.least_squares(held_out, y, constraint, counts=counts).weights
    final = [clone(m).fit(X, y, sample_weight=counts).predict(X) for _, m in members]
    model = StackedRegressor(members, cv=FOLDS, constraint=constraint).fit(X, y, counts)
    assert np.count_nonzero(weights) > 1
    assert_allclose(model.weights_, weights)
    assert_allclose(model.predict(X), weights @ final)


@pytest.mark.parametrize("loss", ["squared", "log"])
def test_classifier_equals_hand_made(X, labels, counts, loss):
    counts = counts + 1
    held_out = out_of_fold(
        CLASSIFIERS, X, labels, method="predict_proba", params={"sample_weight": counts}
    )
    truth = labels[:, None] == np.unique(labels)
    grid = np.linspace(1e-9, 1, 2001)
    mixed = held_out @ [grid, 1 - grid]
    by_row = -np.log(mixed[truth]) if loss == "log" else ((mixed - truth[..., None]) ** 2).sum(1)
    best = grid[(counts @ by_row).argmin()]
    model = StackedClassifier(CLASSIFIERS, cv=FOLDS, loss=loss).fit(X, labels, counts)
    assert 0.05 < best < 0.99
    assert_allclose(model.weights_, [best, 1 - best], atol=5e-4)
    final = [clone(m).fit(X, labels, sample_weight=counts).predict_proba(X) for _, m in CLASSIFIERS]
    expected = np.stack(final, axis=-1) @ model.weights_
    assert_allclose(model.predict_proba(X), expected)
    assert_array_equal(model.predict(X), np.array(["high", "low", "mid"])[expected.argmax(axis=1)])


def test_free_weights_still_give_probabilities(X, labels):
    members = [*CLASSIFIERS, ("baseline", DummyClassifier())]
    model = StackedClassifier(members, constraint="none").fit(X, labels)
    probabilities = model.predict_proba(X)
    assert model.weights_.min() < 0 <= probabilities.min()
    assert_allclose(probabilities.sum(axis=1), 1)


def test_class_missing_from_a_training_fold(X, labels):
    labels[0] = "a"  # sorts first, so every other column shifts
    with pytest.warns(RuntimeWarning, match="Number of classes"):
        held_out = out_of_fold(CLASSIFIERS, X, labels, method="predict_proba")
    truth = labels[:, None] == np.unique(labels)
    brier = StackedClassifier(CLASSIFIERS, cv=FOLDS).fit(X, labels)
    expected = mv.weights.least_squares(held_out.reshape(-1, 2), truth.ravel())
    assert_allclose(brier.weights_, expected.weights)
    with pytest.warns(mv.DataWarning, match="In 1 of 90 held-out rows"):
        log = StackedClassifier(CLASSIFIERS, cv=FOLDS, loss="log").fit(X, labels)
    with np.errstate(divide="ignore"):
        assert_allclose(log.weights_, mv.weights.log_score(np.log(held_out[truth][1:])).weights)


def test_time_series_scores_only_held_out_rows(X, y):
    splits = list(TimeSeriesSplit(3).split(X))
    held_out = [
        np.concatenate([clone(m).fit(X.iloc[a], y[a]).predict(X.iloc[b]) for a, b in splits])
        for _, m in REGRESSORS
    ]
    expected = mv.weights.least_squares(np.transpose(held_out), y[splits[0][1][0] :]).weights
    for cv in (TimeSeriesSplit(3), splits):
        assert_allclose(StackedRegressor(REGRESSORS, cv=cv).fit(X, y).weights_, expected)


def test_leave_one_out(X, y):
    X, y = X.to_numpy()[:30], y[:30]
    held_out = out_of_fold(REGRESSORS, X, y, LeaveOneOut())
    model = StackedRegressor(REGRESSORS, cv="loo", constraint="none").fit(X, y)
    assert_allclose(model.weights_, mv.weights.least_squares(held_out, y, "none").weights)


def test_leave_one_out_leak_is_refused(X, y):
    members = [("mean", DummyRegressor()), ("one", DummyRegressor(strategy="constant", constant=1))]
    with pytest.raises(mv.InputError, match="leaks here"):
        StackedRegressor(members, cv="loo", constraint="none").fit(X[:20], y[:20])


def test_linear_members_equal_stack(X, y):
    subsets = [["a"], ["b"], ["b", "c"]]
    members = [
        ("".join(s), make_pipeline(make_column_transformer(("passthrough", s)), LinearRegression()))
        for s in subsets
    ]
    fit = mv.stack("y ~ .", X.assign(y=y), models=subsets, cv=5)
    assert_allclose(StackedRegressor(members).fit(X, y).predict(X), fit.predict(X))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frame_with_text_and_gaps(X, y, frame):
    side = np.where(X["b"] > 0, "up", "down").tolist()
    table = frame({"a": X["a"].where(X["c"] < 1.5).to_numpy(), "side": side})
    encode = make_column_transformer((SimpleImputer(), ["a"]), (OneHotEncoder(), ["side"]))
    members = [(name, make_pipeline(encode, member)) for name, member in REGRESSORS]
    model = StackedRegressor(members, cv=FOLDS).fit(table, y)
    expected = mv.weights.least_squares(out_of_fold(members, table, y), y).weights
    assert_allclose(model.weights_, expected)
    assert list(model.feature_names_in_) == ["a", "side"]
    assert model.score(table, y) > 0.8


def test_sparse(X, y):
    X = sparse.coo_array(X.clip(lower=0))
    expected = mv.weights.least_squares(out_of_fold(REGRESSORS, X, y), y).weights
    assert_allclose(StackedRegressor(REGRESSORS, cv=FOLDS).fit(X, y).weights_, expected)


def test_list_of_documents():
    documents, topics = ["cats purr", "dogs bark", "cats nap", "dogs dig"] * 4, ["cat", "dog"] * 8
    members = [
        ("bayes", make_pipeline(CountVectorizer(), MultinomialNB())),
        ("baseline", DummyClassifier()),
    ]
    model = StackedClassifier(members).fit(documents, topics)
    assert model.predict(["dogs nap", "cats"]).tolist() == ["dog", "cat"]


def test_same_answer_at_any_n_jobs_though_a_member_is_unseeded(X, y):
    members = [("ridge", Ridge()), ("random", ExtraTreeRegressor(max_depth=5))]
    one, two = (StackedRegressor(members, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert one.weights_.all()
    assert_array_equal(one.predict(X), two.predict(X))
    assert members[1][1].random_state is None
    assert StackedRegressor(members, random_state=1).fit(X, y).weights_[0] != one.weights_[0]


def test_nested_parameters(X, y):
    given = [(name, clone(member)) for name, member in REGRESSORS]
    model = StackedRegressor(given, cv=FOLDS)
    assert model.get_params()["tree__max_depth"] == 2
    grid = {"ridge__alpha": [1e6, 1.0], "tree": ["drop", DummyRegressor()]}
    best = GridSearchCV(model, grid, cv=2).fit(X, y).best_estimator_
    assert best.named_estimators_.ridge.alpha == 1.0
    model.set_params(tree="drop", ridge=Ridge(), ridge__alpha=7.0).fit(X, y)
    assert model.weights_.tolist() == [1, 0]
    assert_allclose(model.predict(X), Ridge(7.0).fit(X, y).predict(X))
    assert given[0][1].alpha == 1.0
    assert given[1][1].max_depth == 2


def test_pickle_holds_no_training_rows(X, y, counts, groups):
    def pickled(copies):
        rows = np.tile(np.arange(len(y)), copies)
        model = StackedRegressor(REGRESSORS)
        return pickle.dumps(model.fit(X.iloc[rows], y[rows], counts[rows], groups[rows]))

    assert len(pickled(50)) < len(pickled(1)) + 100
    assert pickle.loads(pickled(1)).score(X, y) > 0.7


def test_refit_of_the_other_kind_forgets_the_first(X, y):
    model = StackedRegressor(REGRESSORS).fit(X, y).set_params(estimators=None).fit(X, y)
    assert_array_equal(model.predict(X), StackedRegressor().fit(X, y).predict(X))


class Undefined(DummyRegressor):
    def predict(self, X):
        return np.where(X.index == 40, np.nan, 0.0)


@pytest.mark.parametrize(
    ("member", "message"),
    [
        (Ridge(alpha=-1), "Member 'odd' failed in fold 1 of 3. InvalidParameterError"),
        (Undefined(), "Member 'odd' failed in fold 2 of 3.* predicted nan"),
    ],
)
def test_failing_member_is_named(X, y, member, message):
    with pytest.raises(MemberError, match=message):
        StackedRegressor([*REGRESSORS, ("odd", member)], cv=FOLDS).fit(X, y)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (StackedClassifier([("svm", LinearSVC())]), "'svm' must have fit and predict_proba"),
        (StackedClassifier([GaussianNB()]), r"list of \(name, estimator\) pairs"),
        (StackedRegressor([]), r"list of \(name, estimator\) pairs"),
        (StackedRegressor([("a", Ridge()), ("a", Ridge())]), "Rename 'a'"),
        (StackedRegressor([("cv", Ridge()), ("a__b", Ridge())]), "Rename 'cv', 'a__b'"),
        (StackedRegressor(REGRESSORS, loss="log"), "With estimators, loss must be"),
        (StackedClassifier(CLASSIFIERS, loss="log", constraint="none"), "needs constraint="),
        (StackedRegressor(REGRESSORS, family="poisson"), "'family' would have no effect"),
        (StackedRegressor(REGRESSORS, models=[["a"], []]), "'models' would have no effect"),
    ],
)
def test_bad_settings(X, y, model, message):
    with pytest.raises(mv.InputError, match=message):
        model.fit(X, (y > 1).astype(int))
