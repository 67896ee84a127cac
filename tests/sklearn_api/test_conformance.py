"""scikit-learn's own checks of its conventions."""

import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import (
    check_sample_weight_equivalence_on_dense_data,
    parametrize_with_checks,
)

from modelavg.sklearn import BMAClassifier, BMARegressor, StackedClassifier, StackedRegressor

pytestmark = pytest.mark.filterwarnings("ignore::modelavg.DataWarning")

KINDS = [BMARegressor, BMAClassifier, StackedRegressor, StackedClassifier]
ESTIMATORS = [
    *(kind() for kind in KINDS),
    # Weights are compared with repeated rows to seven digits, which the members must reach.
    StackedRegressor([("ridge", Ridge(tol=1e-12)), ("tree", DecisionTreeRegressor(max_depth=2))]),
    StackedClassifier(
        [("logistic", LogisticRegression(tol=1e-12)), ("tree", DecisionTreeClassifier(max_depth=2))]
    ),
]
_WEIGHTS = check_sample_weight_equivalence_on_dense_data
_HELD_OUT_TOGETHER = (
    "A weighted row's copies are held out together, so they count as one row when the default "
    "cap on the models' size is set."
)
EXEMPT_FROM_WEIGHTS = {
    "BMAClassifier()": "30 columns are sampled, so two fits agree only to the Monte Carlo error.",
    "StackedRegressor()": _HELD_OUT_TOGETHER,
    "StackedClassifier()": _HELD_OUT_TOGETHER,
}


@parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_checks(estimator, check):
    if check.func is _WEIGHTS and (reason := EXEMPT_FROM_WEIGHTS.get(repr(estimator))):
        pytest.skip(reason)
    check(estimator)


@pytest.mark.parametrize("kind", KINDS)
def test_weights_are_repeats_where_the_models_are_the_same(kind):
    _WEIGHTS(kind.__name__, kind(max_terms=2))
