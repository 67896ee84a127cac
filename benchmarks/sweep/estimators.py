"""Features of the scikit-learn interface."""

from functools import partial

from sklearn.linear_model import Ridge

from benchmarks.data import prior_scales
from benchmarks.sweep.feature import (
    CANDIDATES,
    NEW_ROWS,
    ROWS,
    SUBSETS,
    TERM_PAIRS,
    Case,
    Feature,
    Size,
)
from modelavg.sklearn import BMAClassifier, BMARegressor, StackedClassifier, StackedRegressor


def _fit(estimator, family="gaussian", **parameters):
    return lambda case: partial(estimator(**parameters).fit, *case.arrays(family))


def _predict(estimator, family, method):
    def prepare(case: Case):
        return partial(getattr(_fit(estimator, family)(case)(), method), case.new().to_numpy())

    return prepare


def _members(case: Case):
    members = [
        (f"ridge{k}", Ridge(s**-2)) for k, s in enumerate(prior_scales(case.size.candidates))
    ]
    return _fit(StackedRegressor, estimators=members)(case)


FEATURES = [
    Feature("BMARegressor.fit", _fit(BMARegressor), Size(20_000, 16), (ROWS, SUBSETS)),
    Feature(
        "BMARegressor.fit, nested",
        _fit(BMARegressor, models="nested"),
        Size(2000, 20),
        (TERM_PAIRS,),
    ),
    Feature("BMAClassifier.fit", _fit(BMAClassifier, "binomial"), Size(500, 8), (ROWS, SUBSETS)),
    Feature("StackedRegressor.fit", _fit(StackedRegressor), Size(500, 10), (ROWS, SUBSETS)),
    Feature("StackedRegressor.fit, members", _members, Size(2000, 20, 5), (ROWS, CANDIDATES)),
    Feature(
        "StackedClassifier.fit", _fit(StackedClassifier, "binomial"), Size(300, 5), (ROWS, SUBSETS)
    ),
    Feature(
        "BMARegressor.predict",
        _predict(BMARegressor, "gaussian", "predict"),
        Size(500, 10, new_rows=100_000),
        (NEW_ROWS,),
    ),
    Feature(
        "BMAClassifier.predict_proba",
        _predict(BMAClassifier, "binomial", "predict_proba"),
        Size(500, 6, new_rows=10_000),
        (NEW_ROWS,),
    ),
]
