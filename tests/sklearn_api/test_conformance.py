"""scikit-learn's own checks of its conventions."""

import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from modelavg.sklearn import BMAClassifier, BMARegressor, StackedClassifier, StackedRegressor

# One check has 30 features, whose subsets would take minutes. Another compares weights with
# repeated rows to seven digits, which the members' own solvers must reach.
ESTIMATORS = [
    BMARegressor(max_terms=2),
    BMAClassifier(max_terms=2),
    StackedRegressor(max_terms=2),
    StackedClassifier(max_terms=2),
    StackedRegressor([("ridge", Ridge(tol=1e-12)), ("tree", DecisionTreeRegressor(max_depth=2))]),
    StackedClassifier(
        [("logistic", LogisticRegression(tol=1e-12)), ("tree", DecisionTreeClassifier(max_depth=2))]
    ),
]


@pytest.mark.filterwarnings("ignore::modelavg.DataWarning")
@parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
