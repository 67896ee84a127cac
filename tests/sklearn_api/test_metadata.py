"""Which rows, weights and groups each fit of a member is given."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone, config_context
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import AdaBoostRegressor, VotingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import modelavg as mv
from modelavg.sklearn import MemberError, StackedClassifier, StackedRegressor


@pytest.fixture
def calls():
    return []


@pytest.fixture
def spy(calls):
    class Spy(RegressorMixin, BaseEstimator):
        """Predicts a multiple of the feature `a`."""

        def __init__(self, slope=1.0):
            self.slope = slope

        def fit(self, X, y, sample_weight=None, groups=None):
            calls.append((X.index.to_numpy(), sample_weight, groups))
            self.fitted_ = True
            return self

        def predict(self, X):
            return self.slope * X["a"].to_numpy()

    return Spy


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize("nesting", ["bare", "pipeline", "stack"])
def test_every_fit_gets_its_rows_weights_and_groups(X, y, counts, groups, spy, calls, nesting):
    member = {
        "bare": spy(),
        "pipeline": make_pipeline(FunctionTransformer(), "passthrough", make_pipeline(spy())),
        "stack": StackedRegressor([("inner", spy())], cv=2),
    }[nesting]
    StackedRegressor([("spy", member)]).fit(X, y, pd.Series(counts, X.index[::-1]), groups)
    assert len(calls) == (5 + 1) * (3 if nesting == "stack" else 1)
    for rows, given_weights, given_groups in calls:
        assert_array_equal(given_weights, counts[rows])
        assert_array_equal(given_groups, groups[rows])
        assert_array_equal(rows, np.flatnonzero(np.isin(groups, given_groups) & (counts > 0)))
    assert_array_equal(calls[-1][0], np.flatnonzero(counts))


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize(
    ("member", "keywords"),
    [
        (
            make_pipeline(StandardScaler(), Ridge(50)),
            ["standardscaler__sample_weight", "ridge__sample_weight"],
        ),
        (TransformedTargetRegressor(make_pipeline(Ridge())), ["ridge__sample_weight"]),
        (GridSearchCV(Ridge(), {"alpha": [1, 9]}, cv=2), ["sample_weight"]),
        (GridSearchCV(Ridge(), {"alpha": [1, 9]}, cv=GroupKFold(2)), ["sample_weight", "groups"]),
        (AdaBoostRegressor(n_estimators=2, random_state=0), ["sample_weight"]),
        (StackedRegressor(prior=[mv.Normal(0.3), mv.Normal(3)]), ["sample_weight", "groups"]),
    ],
)
def test_weights_reach_inside_members(X, y, counts, groups, member, keywords):
    counts = counts + 1
    model = StackedRegressor([("only", member)], cv=2).fit(X, y, counts, groups)
    with config_context(enable_metadata_routing=False):
        given = {keyword: groups if keyword == "groups" else counts for keyword in keywords}
        expected = clone(member).fit(X, y, **given)
    assert_allclose(model.predict(X), expected.predict(X))


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize(
    "member",
    [
        KNeighborsRegressor(),
        make_pipeline(StandardScaler(), KNeighborsRegressor()),
        GridSearchCV(KNeighborsRegressor(), {}),
    ],
)
def test_member_that_cannot_take_weights_is_named(X, y, counts, member):
    with pytest.raises(MemberError, match=r"'near'.*KNeighborsRegressor cannot take sample_weight"):
        StackedRegressor([("near", member)]).fit(X, y, counts)


def test_requests_of_a_member_are_followed(X, y, counts):
    with config_context(enable_metadata_routing=True):
        weighted, plain = (StandardScaler().set_fit_request(sample_weight=s) for s in (True, False))
        member = make_pipeline(
            make_column_transformer((weighted, ["a"]), (plain, ["b"])),
            Ridge(50).set_fit_request(sample_weight=True),
        )
        model = StackedRegressor([("only", member)]).fit(X, y, counts + 1)
        assert_allclose(model.predict(X), member.fit(X, y, sample_weight=counts + 1).predict(X))


def test_routed_from_an_outer_cross_validation(X, y, counts, groups, spy, calls):
    with config_context(enable_metadata_routing=True):
        model = StackedRegressor([("spy", spy())], cv=2).set_fit_request(sample_weight=True)
        model.set_score_request(sample_weight=True)
        params = {"sample_weight": counts, "groups": groups}
        cross_validate(make_pipeline(model), X, y, cv=GroupKFold(3), params=params)
    assert [len(set(given)) for _, _, given in calls] == [3, 3, 6] * 3


def test_zero_weight_deletes_the_row(X, y, counts):
    model = StackedRegressor([("light", Ridge()), ("heavy", Ridge(300))], constraint="none")
    kept = counts > 0
    expected = clone(model).fit(X[kept], y[kept], counts[kept])
    assert_allclose(model.fit(X, y, counts).predict(X), expected.predict(X))


def test_member_without_weight_is_not_refitted(X, y, spy, calls):
    model = StackedRegressor([("useless", spy(-50.0)), ("ridge", Ridge(50))], cv=KFold(3))
    model.fit(X, -y + 3 * X["a"])
    assert model.weights_.tolist() == [0, 1]
    assert [len(rows) for rows, _, _ in calls] == [60, 60, 60]
    assert model.estimators_[0] == "drop"
    assert_array_equal(model.predict(X), model.named_estimators_["ridge"].predict(X))


def test_default_folds_are_stratified(X):
    seen = []

    class Tally(DummyClassifier):
        def fit(self, X, y):
            seen.append(np.bincount(y).tolist())
            return super().fit(X, y)

    StackedClassifier([("tally", Tally())]).fit(X, np.repeat([0, 1, 2], [75, 10, 5]))
    assert seen == [[60, 8, 4]] * 5 + [[75, 10, 5]]


def test_default_folds_are_no_more_than_the_groups(X, y, spy, calls):
    StackedRegressor([("spy", spy())]).fit(X, y, groups=np.arange(90) % 3)
    assert [len(rows) for rows, _, _ in calls] == [60, 60, 60, 90]


@pytest.mark.parametrize("estimators", [None, [("ridge", Ridge())]])
@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"groups": [1, 2]}, "groups must hold one value for each of the 90 rows"),
        ({"groups": ["a", None, "b"] * 30}, "groups is missing in row 1"),
        ({"sample_weight": [1, -1] * 45}, "Negative values.*sample_weight"),
    ],
)
def test_bad_metadata(X, y, estimators, given, message):
    with pytest.raises(ValueError, match=message):
        StackedRegressor(estimators).fit(X, y, **given)


@pytest.mark.usefixtures("routing")
def test_a_voting_member_takes_the_weights(X, y, counts):
    voting = VotingRegressor([("ridge", Ridge())])
    model = StackedRegressor([("voting", voting)]).fit(X, y, sample_weight=counts)
    assert_allclose(model.predict(X), Ridge().fit(X, y, sample_weight=counts).predict(X))
    voting = VotingRegressor([("near", KNeighborsRegressor())])
    with pytest.raises(MemberError, match=r"sample.weight"):
        StackedRegressor([("voting", voting)]).fit(X, y, sample_weight=counts)
