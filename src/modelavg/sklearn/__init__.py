"""Model averages as scikit-learn estimators."""

from modelavg.sklearn._bma import BMAClassifier, BMARegressor
from modelavg.sklearn._members import MemberError
from modelavg.sklearn._stacked import StackedClassifier, StackedRegressor

__all__ = [
    "BMAClassifier",
    "BMARegressor",
    "MemberError",
    "StackedClassifier",
    "StackedRegressor",
]
