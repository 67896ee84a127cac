"""What the four estimators share: the call to `bma` or `stack`, and the two kinds of target."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from modelavg._errors import InputError, check_choice, listing
from modelavg._types import Floats
from modelavg.result.average import Average
from modelavg.sklearn._inputs import read_groups, read_sample_weight

_SHARED = ("models", "prior", "search", "always", "max_terms", "random_state")


class Averager(BaseEstimator):
    """An estimator over an `Average`. `Regressor` and `Classifier` supply what concerns `y`."""

    def _fit_average(
        self,
        method: Callable[..., Average],
        X: Any,
        y: Any,
        sample_weight: Any,
        groups: Any = None,
        **options: Any,
    ) -> None:
        X, y = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        y, data, response = self._read_target(y), self._frame(X), "y"
        while response in data:
            response += "_"
        data[response] = y
        if groups is not None:
            options["groups"] = read_groups(groups, len(y))
        self.average_ = method(
            f"{response} ~ {'' if self.fit_intercept else '0 + '}.",
            data,
            counts=read_sample_weight(sample_weight, len(y)),
            # In scikit-learn `None` is one core, so that a parallel search is not oversubscribed.
            n_jobs=effective_n_jobs(self.n_jobs),
            progress=False,
            **{name: getattr(self, name) for name in _SHARED},
            **self._family_options(),
            **options,
        ).without_data()
        means, lead = self.average_.coef["mean"], int(bool(self.fit_intercept))
        self._set_coefficients(self._by_feature(means.iloc[lead:]), float(means.iloc[:lead].sum()))

    def _predict_mean(self, X: Any) -> Floats:
        check_is_fitted(self, "average_")
        X = validate_data(self, X, dtype=np.float64, reset=False)
        return self.average_.predict(self._frame(X))

    def _forget_fit(self) -> None:
        """So that nothing of an earlier fit outlives one that fails, or is of another kind."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def _feature_names(self) -> list[str]:
        unnamed = (f"x{column}" for column in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", unnamed))

    def _frame(self, X: Floats) -> pd.DataFrame:
        return pd.DataFrame(X, columns=self._feature_names(), copy=False)

    def _by_feature(self, values: pd.Series) -> Floats:
        """In the order of the features, with zero for those that the fit dropped."""
        return values.reindex(self._feature_names(), fill_value=0.0).to_numpy(copy=True)


class Regressor(RegressorMixin, Averager):
    def predict(self, X: Any) -> Floats:
        """The averaged mean response for each row."""
        return self._predict_mean(X)

    def _read_target(self, y: np.ndarray) -> Floats:
        return check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")

    def _family_options(self) -> dict[str, Any]:
        check_choice("family", self.family, ("gaussian", "poisson"))
        return {"family": self.family, "offset": self.offset}

    def _set_coefficients(self, slopes: Floats, intercept: float) -> None:
        if self.offset is not None:
            slopes[self._feature_names().index(self.offset)] = 1.0
        self.coef_, self.intercept_ = slopes, intercept

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family == "poisson"
        return tags


class Classifier(ClassifierMixin, Averager):
    def predict_proba(self, X: Any) -> Floats:
        """The averaged probabilities, with a column for each of `classes_`."""
        positive = self._predict_mean(X)
        return np.column_stack([1 - positive, positive])

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class for each row."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]

    def _read_target(self, y: np.ndarray) -> np.ndarray:
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        labels = self.classes_.tolist()
        if len(labels) == 1:
            raise InputError(f"y has only one class, {labels[0]!r}; a classifier needs two.")
        if len(labels) > 2 and not get_tags(self).classifier_tags.multi_class:
            raise InputError(
                f"Only binary classification is supported. y has the classes {listing(labels)}. "
                "Wrap this estimator in OneVsRestClassifier, or give StackedClassifier estimators."
            )
        return y

    def _family_options(self) -> dict[str, Any]:
        return {"family": "binomial", "positive": self.classes_.tolist()[1]}

    def _set_coefficients(self, slopes: Floats, intercept: float) -> None:
        self.coef_, self.intercept_ = slopes[None], np.array([intercept])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
