"""`bma` as a regressor and a classifier."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from modelavg._bma import bma
from modelavg._common import RandomState
from modelavg.priors.coefficients import PriorArgument
from modelavg.priors.models import ModelPrior
from modelavg.search.options import MCMC, Exact
from modelavg.sklearn._base import Averager, Classifier, Regressor


class _BMA(Averager):
    def __init__(
        self,
        *,
        models: str | Sequence[Sequence[str]] = "all",
        prior: PriorArgument = None,
        model_prior: str | ModelPrior | None = None,
        search: str | Exact | MCMC = "auto",
        always: str | Sequence[str] | None = None,
        max_terms: int | None = None,
        fit_intercept: bool = True,
        n_jobs: int | None = None,
        random_state: RandomState = 0,
    ) -> None:
        self.models = models
        self.prior = prior
        self.model_prior = model_prior
        self.search = search
        self.always = always
        self.max_terms = max_terms
        self.fit_intercept = fit_intercept
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the average. `sample_weight` is the number of times that each row occurs."""
        self._forget_fit()
        self._fit_average(bma, X, y, sample_weight, model_prior=self.model_prior)
        self.inclusion_ = self._by_feature(self.average_.inclusion)
        return self


class BMARegressor(Regressor, _BMA):
    """Linear or Poisson regressions on subsets of the features, weighted by posterior probability.

    Parameters
    ----------
    family
        `"gaussian"` or `"poisson"`.
    offset
        The name of a feature that is a known part of the linear predictor, such as log exposure.
    models, prior, model_prior, search, always, max_terms, random_state
        As for `modelavg.bma`. Terms are the features' names, or `"x0"`, `"x1"`, ... if unnamed.
    fit_intercept
        Whether every model has an intercept.
    n_jobs
        Threads. `None` is one, unless `joblib.parallel_config` says otherwise, and -1 is all.

    Attributes
    ----------
    average_
        The `modelavg.Average`, with its intervals, models and summary.
    coef_, intercept_
        The posterior means.
    inclusion_
        By feature, the posterior probability that it is in the model.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = BMARegressor().fit(X, y)
    >>> list(model.feature_names_in_[model.inclusion_ > 0.9])
    ['sex', 'bmi', 'bp', 's5']
    """

    def __init__(
        self,
        *,
        family: str = "gaussian",
        offset: str | None = None,
        models: str | Sequence[Sequence[str]] = "all",
        prior: PriorArgument = None,
        model_prior: str | ModelPrior | None = None,
        search: str | Exact | MCMC = "auto",
        always: str | Sequence[str] | None = None,
        max_terms: int | None = None,
        fit_intercept: bool = True,
        n_jobs: int | None = None,
        random_state: RandomState = 0,
    ) -> None:
        super().__init__(
            models=models,
            prior=prior,
            model_prior=model_prior,
            search=search,
            always=always,
            max_terms=max_terms,
            fit_intercept=fit_intercept,
            n_jobs=n_jobs,
            random_state=random_state,
        )
        self.family = family
        self.offset = offset


class BMAClassifier(Classifier, _BMA):
    """Logistic regressions on subsets of the features, weighted by posterior probability.

    For two classes. Parameters and attributes are those of `BMARegressor`, less `family` and
    `offset` and with `classes_`. The models' probabilities are averaged, so `predict_proba` is not
    the logistic function of `coef_` and `intercept_`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = BMAClassifier(prior="bic").fit(X[["age", "bmi", "s5"]], y > 140)
    >>> model.inclusion_.round(1)
    array([0.1, 1. , 1. ])
    """
