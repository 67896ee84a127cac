"""`stack` as a regressor and a classifier, over subsets of the features or over any estimators."""

from __future__ import annotations

from collections.abc import Sequence
from inspect import signature
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import Bunch, Tags, get_tags, indexable
from sklearn.utils.validation import validate_data

from modelavg._common import RandomState, resolve_seed
from modelavg._errors import InputError, check_choice, listing
from modelavg._stack import stack
from modelavg._support import Request, check_supported
from modelavg._types import Floats
from modelavg.priors.coefficients import PriorArgument
from modelavg.sklearn._base import Averager, Classifier, Regressor
from modelavg.sklearn._ensemble import Data, blend, stack_members
from modelavg.sklearn._inputs import read_groups, read_sample_weight
from modelavg.sklearn._members import DROP, named_pairs, read_members
from modelavg.weights.squares import CONSTRAINTS

_APPLY_TO_MEMBERS = ("estimators", "loss", "constraint", "cv", "n_jobs", "random_state")


class _Stacked(Averager):
    # As a group splitter does: groups that are given at all should never be split across folds.
    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        estimators: Sequence[tuple[str, Any]] | None = None,
        *,
        loss: str = "squared",
        constraint: str = "simplex",
        cv: Any = None,
        models: str | Sequence[Sequence[str]] = "all",
        prior: PriorArgument = None,
        search: str = "auto",
        always: str | Sequence[str] | None = None,
        max_terms: int | None = None,
        fit_intercept: bool = True,
        n_jobs: int | None = None,
        random_state: RandomState = 0,
    ) -> None:
        self.estimators = estimators
        self.loss = loss
        self.constraint = constraint
        self.cv = cv
        self.models = models
        self.prior = prior
        self.search = search
        self.always = always
        self.max_terms = max_terms
        self.fit_intercept = fit_intercept
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the stack.

        `sample_weight` is the number of times that each row occurs. All copies of a row are held
        out together, and so are the rows that share a value of `groups`.
        """
        self._forget_fit()
        if self.estimators is not None:
            self._fit_members(X, y, sample_weight, groups)
            return self
        cv = "loo" if self.cv is None else self.cv
        self._fit_average(
            stack, X, y, sample_weight, groups, loss=self.loss, constraint=self.constraint, cv=cv
        )
        self.weights_ = self.average_.models["weight"].to_numpy(copy=True)
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """With `deep`, also each member as `name`, and its parameters as `name__parameter`."""
        params = super().get_params(deep)
        for name, member in named_pairs(self.estimators) if deep else ():
            params.setdefault(name, member)
            if hasattr(member, "get_params") and not isinstance(member, type):
                params |= {f"{name}__{key}": value for key, value in member.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """`name=` replaces a member, or leaves it out if `"drop"`; `name__parameter=` tunes it."""
        self.estimators = params.pop("estimators", self.estimators)
        pairs = named_pairs(self.estimators)
        if any(name in params for name, _ in pairs):
            self.estimators = [(name, params.pop(name, member)) for name, member in pairs]
        return super().set_params(**params)

    def _fit_members(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        self._check_member_options()
        y = self._read_target(validate_data(self, y=y))
        X, y = indexable(X, y)
        validate_data(self, X, y, skip_check_array=True)
        given = {
            "sample_weight": read_sample_weight(sample_weight, len(y)),
            "groups": read_groups(groups, len(y)),
        }
        metadata = {name: values for name, values in given.items() if values is not None}
        classes, seed = getattr(self, "classes_", None), resolve_seed(self.random_state)
        members = read_members(
            self.estimators,
            "predict" if classes is None else "predict_proba",
            self.get_params(deep=False),
            list(metadata),
            np.random.default_rng([seed, 1]),
        )
        weights, fitted = stack_members(
            members,
            Data(X, y, metadata, classes),
            cv=self.cv,
            loss=self.loss,
            constraint=self.constraint,
            n_jobs=self.n_jobs,
            rng=np.random.default_rng(seed),
        )
        names = [name for name, _ in named_pairs(self.estimators)]
        self.weights_ = np.array([weights.get(name, 0.0) for name in names])
        self.estimators_ = [fitted.get(name, DROP) for name in names]
        self.named_estimators_ = Bunch(**dict(zip(names, self.estimators_, strict=True)))

    def _check_member_options(self) -> None:
        ignored = [
            name
            for name, parameter in signature(type(self)).parameters.items()
            if name not in _APPLY_TO_MEMBERS
            if not np.array_equal(np.array(getattr(self, name), dtype=object), parameter.default)
        ]
        if ignored:
            raise InputError(
                f"With estimators, {listing(ignored)} would have no effect. Set such options on a "
                f"member instead, which may itself be a {type(self).__name__}."
            )
        losses = ("squared", "log") if is_classifier(self) else ("squared",)
        check_choice("With estimators, loss", self.loss, losses)
        check_choice("constraint", self.constraint, CONSTRAINTS)
        check_supported(Request("stack", "gaussian", (), self.loss, self.constraint))

    def _blend(self, X: Any) -> Floats:
        weights = dict(zip(self.named_estimators_, self.weights_, strict=True))
        return blend(weights, self.named_estimators_, X, getattr(self, "classes_", None))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        members = [member for _, member in named_pairs(self.estimators)]
        inputs = [get_tags(m).input_tags for m in members if hasattr(m, "__sklearn_tags__")]
        tags.input_tags.sparse = bool(inputs) and all(each.sparse for each in inputs)
        tags.input_tags.allow_nan = bool(inputs) and all(each.allow_nan for each in inputs)
        return tags


class StackedRegressor(Regressor, _Stacked):
    """Regressors, averaged with the weights that predict held-out rows best.

    Parameters
    ----------
    estimators
        The (name, estimator) pairs to stack. By default the candidates are instead linear or
        Poisson regressions on subsets of the features, as in `modelavg.stack`.
    loss, constraint
        As for `modelavg.stack`. With `estimators` the loss is `"squared"`.
    cv
        As for `modelavg.stack`. `None` is leave-one-out, or with `estimators` five shuffled folds.
    family, offset, models, prior, search, always, max_terms, fit_intercept
        Only without `estimators`: as for `BMARegressor`, with the priors and searches of
        `modelavg.stack`.
    n_jobs
        Threads, or joblib's workers for `estimators`. `None` is one, and -1 is all cores.
    random_state
        Seeds the folds, and any member whose own `random_state` is `None`.

    Attributes
    ----------
    weights_
        One for each of `estimators`, or else for each row of `average_.models`.
    estimators_, named_estimators_
        With `estimators`: the members fitted on all rows, or `"drop"` for one without weight.
    average_, coef_, intercept_
        Without `estimators`: the `modelavg.Average`, and its coefficients.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> members = [("line", LinearRegression()), ("neighbours", KNeighborsRegressor(20))]
    >>> StackedRegressor(members).fit(X, y).weights_.round(1)
    array([0.8, 0.2])
    """

    def __init__(
        self,
        estimators: Sequence[tuple[str, Any]] | None = None,
        *,
        loss: str = "squared",
        constraint: str = "simplex",
        cv: Any = None,
        family: str = "gaussian",
        offset: str | None = None,
        models: str | Sequence[Sequence[str]] = "all",
        prior: PriorArgument = None,
        search: str = "auto",
        always: str | Sequence[str] | None = None,
        max_terms: int | None = None,
        fit_intercept: bool = True,
        n_jobs: int | None = None,
        random_state: RandomState = 0,
    ) -> None:
        super().__init__(
            estimators,
            loss=loss,
            constraint=constraint,
            cv=cv,
            models=models,
            prior=prior,
            search=search,
            always=always,
            max_terms=max_terms,
            fit_intercept=fit_intercept,
            n_jobs=n_jobs,
            random_state=random_state,
        )
        self.family = family
        self.offset = offset

    def predict(self, X: Any) -> Floats:
        """The weighted sum of the candidates' predictions."""
        return self._blend(X) if hasattr(self, "estimators_") else super().predict(X)


class StackedClassifier(Classifier, _Stacked):
    """Classifiers' probabilities, averaged with the weights that predict held-out rows best.

    Parameters and attributes are those of `StackedRegressor`, less `family` and `offset` and with
    `classes_`. `loss` is `"squared"` (the Brier score) or `"log"`, and a number of folds is
    stratified. `estimators` need `predict_proba`, and may have any number of classes. Without them
    the candidates are logistic regressions, for two classes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> iris = load_iris()
    >>> members = [("bayes", GaussianNB()), ("neighbours", KNeighborsClassifier())]
    >>> model = StackedClassifier(members).fit(iris.data, iris.target_names[iris.target])
    >>> model.predict(iris.data[::50]).tolist()
    ['setosa', 'versicolor', 'virginica']
    """

    def predict_proba(self, X: Any) -> Floats:
        """The weighted sum of the candidates' probabilities, with a column for each class."""
        if not hasattr(self, "estimators_"):
            return super().predict_proba(X)
        # Off the simplex a weighted sum need not be a distribution. The floor keeps a row whose
        # sums are all negative from becoming 0 / 0.
        mass = np.maximum(self._blend(X), np.finfo(float).tiny)
        return mass / mass.sum(axis=1, keepdims=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.estimators is not None
        return tags
