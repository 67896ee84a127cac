"""The one type that `bma` and `stack` return. The work is done in the modules beside this one."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from modelavg._errors import InputError, check_choice
from modelavg._parallel import serial_blas
from modelavg._types import Floats
from modelavg.design.encoder import Encoder
from modelavg.design.problem import Problem
from modelavg.priors.coefficients import Prior, PriorArgument
from modelavg.result import (
    bootstrap,
    checks,
    coefficients,
    intervals,
    observed,
    prediction,
    sensitivity,
    settings,
    tables,
)
from modelavg.result.bootstrap import DRAWS
from modelavg.result.coefficients import NO_POSTERIOR, Density
from modelavg.result.fitted import Fitted
from modelavg.result.layout import Summary
from modelavg.result.outcomes import single_outcome
from modelavg.result.records import Diagnostics, Outcome
from modelavg.result.refits import Refits
from modelavg.result.resampling import Training
from modelavg.result.summary import summarise
from modelavg.result.zero_weight import ZeroWeight, why_zero

SINGLES = ("best", "median")


class Average:
    """A weighted average of regressions. Get one from `bma`, `stack`, `refine` or `load`."""

    path: pd.DataFrame | None = None
    """For a result of `refine`: the steps that led to its list of models."""

    def __init__(
        self,
        problem: Problem,
        encoder: Encoder,
        priors: tuple[Prior, ...],
        outcome: Outcome,
        call: Mapping[str, Any] | None = None,
        training: Training | None = None,
    ) -> None:
        sources = settings.as_sources(call or {})
        self._fit = Fitted(problem.without_rows(), encoder, priors, outcome, sources)
        self._refits = Refits(training)
        self._singles: dict[str, Fitted] = {}
        if training is None:
            self._keep_singles(problem)

    @classmethod
    def _of(cls, fit: Fitted, refits: Refits, singles: dict[str, Fitted]) -> Average:
        average = cls.__new__(cls)
        average._fit, average._refits, average._singles = fit, refits, singles
        return average

    # Coefficients

    @property
    def coef(self) -> pd.DataFrame:
        """By design column, in the data's units: the `mean` and, but for a stack, the `sd`."""
        return coefficients.coef_table(self._fit)

    def coef_interval(self, level: float = 0.95, *, draws: int = DRAWS) -> pd.DataFrame:
        """Equal-tailed intervals, `lower` and `upper`.

        A term that may be absent has a spike at zero, on which a limit can fall. Beyond 4,096
        models the light ones are sampled; `attrs["probability_error"]` of the result then bounds
        the standard error of each tail's probability. A stack is bootstrapped: it is fitted again,
        weights and all, `draws` times.
        """
        prediction.check_level(level)
        fit, attrs = self._fit, {}
        if fit.is_stack:
            limits = bootstrap.coefficient_limits(fit, self._refits.bootstrap(draws, fit), level)
        else:
            limits = intervals.coefficient_limits(fit, level)
            attrs["probability_error"] = coefficients.sampled_of(fit).error
        frame = fit.by_column({"lower": limits[:, 0], "upper": limits[:, 1]})
        frame.attrs.update(attrs)
        return frame

    @property
    def coef_given_inclusion(self) -> pd.DataFrame:
        """Like `coef`, over just the models that hold each column, after the weight on those."""
        return coefficients.given_inclusion(self._fit)

    def coef_density(self, column: str) -> Density:
        """One coefficient's posterior: a `density` over a `grid`, and the `spike` at zero."""
        return coefficients.density(self._fit, column)

    @property
    def variance_split(self) -> pd.DataFrame:
        """Each coefficient's variance `within` and `between` models, with the latter's share."""
        if self._fit.is_stack:
            raise AttributeError(NO_POSTERIOR)
        return coefficients.variance_split(self._fit)

    def model_coef(self, n: int = 20) -> pd.DataFrame:
        """The own coefficients of the first `n` of `models`; zero for a column that one lacks."""
        return coefficients.model_coef(self._fit, n)

    @property
    def column_sd(self) -> pd.Series:
        """By design column: its standard deviation over the fitted rows."""
        fit, lead = self._fit, int(self._fit.scaling.intercept)
        return fit.by_column({"sd": fit.scaling.y_scale / fit.units})["sd"].iloc[lead:]

    # Terms and models

    @property
    def inclusion(self) -> pd.Series:
        """By term: the posterior probability that it is in the model."""
        if self._fit.is_stack:
            raise AttributeError(
                "A stack's weights are not probabilities; see term_weight instead."
            )
        return self.term_weight.rename("inclusion")

    @property
    def term_weight(self) -> pd.Series:
        """By term: the weight on the models that hold it."""
        return tables.term_weight(self._fit)

    @property
    def term_columns(self) -> dict[str, tuple[str, ...]]:
        """By term: its rows of `coef`."""
        return tables.term_columns(self._fit)

    @property
    def fixed_terms(self) -> tuple[str, ...]:
        """The terms that every candidate holds, whose weight is therefore no finding."""
        return tables.fixed_terms(self._fit)

    @property
    def joint_inclusion(self) -> pd.DataFrame:
        """By pair of terms, of the heaviest 1,000: the weight on the models that hold both."""
        return tables.joint_inclusion(self._fit)

    @property
    def size_distribution(self) -> pd.Series:
        """By number of terms, counting `always`: the weight on the models of that size."""
        return tables.size_distribution(self._fit)

    @property
    def models(self) -> pd.DataFrame:
        """Up to 1,000 candidates, heaviest first.

        Columns are `terms`, `prior`, `weight`, and either `log_bf` against the base model (the
        intercept and `always`), or a stack's `cv_loss`, summed over the held-out rows.
        """
        return tables.models(self._fit)

    def best(self) -> Average:
        """The most probable model; for a stack, the candidate with the lowest held-out loss."""
        return self._single("best")

    def median(self) -> Average:
        """The model of the terms with over half the weight, under the prior with the most weight.

        If those terms are dependent or pass a cap on size, the lightest are left out.
        """
        return self._single("median")

    # Prediction

    def predict(self, new: Any, *, offset: Any = None, precision: Any = None) -> Floats:
        """The mean response for each row of `new`, or NaN where a value that it needs is missing.

        That is a probability for the binomial family and an expected count for the Poisson, each
        averaged on that scale. Columns are matched by name. `offset` defaults to the column that
        the fit used. `precision` is accepted, as by `predict_interval`, but does not move the mean.
        """
        return prediction.predict(self._fit, new, offset)

    def predict_interval(
        self,
        new: Any,
        level: float = 0.95,
        kind: str | None = None,
        *,
        offset: Any = None,
        precision: Any = None,
        trials: Any = None,
        draws: Any = DRAWS,
    ) -> pd.DataFrame:
        """The `mean`, `sd`, `lower` and `upper` for each row of `new`.

        `kind` is `"observation"` for a new response, `"mean"` for the regression function (a
        probability or a rate), or `"link"` for the linear predictor. The default is the first, but
        `"mean"` for the binomial family, where an observation is the share of successes in `trials`
        (1 unless given). A new Gaussian response has the given `precision`; else that in the fit's
        column, if `new` has it; else 1.

        A stack has no posterior, so the first call fits it again, weights and all: in each of ten
        outer folds for an observation (CV+), and in `draws` bootstrap draws for the other kinds.
        """
        given = {"offset": offset, "precision": precision, "trials": trials}
        return prediction.predict_interval(
            self._fit, self._refits, new, level, kind, draws, **given
        )

    def observed(self, data: Any, **by_row: Any) -> pd.DataFrame:
        """Each row's response `y` as the fit reads it, to set beside `predict`.

        Also its `trials`, `precision`, `counts` and `offset`: from the keywords of those names,
        or else from the fit's columns.
        """
        return observed.observed(self._fit, data, by_row)

    # How far to trust it

    def checks(self, data: Any = None, **by_row: Any) -> pd.DataFrame:
        """Size, conditioning, leverage and tails: each `value`, its `limit`, `ok` and a `detail`.

        The last two need the rows. A stack has its own; otherwise pass the fitted `data`, with
        the keywords of `observed`.
        """
        training = self._refits.training
        problem = training.problem if training else None
        if problem is None and data is not None:
            problem = observed.with_rows(self._fit, data, by_row)
        return checks.checks(self._fit, problem)

    def inclusion_by_prior(
        self,
        priors: PriorArgument = None,
        model_priors: Any = None,
        data: Any = None,
        **by_row: Any,
    ) -> pd.DataFrame:
        """`inclusion` under the fit's own priors, then under each of these, with the same models.

        The default is a few of the usual priors on the coefficients. With `model_priors` there is a
        column for each pair. Outside the Gaussian family, pass the fitted `data`, as to `checks`.
        `attrs["mc_error"]` of the result is the largest error of any search that was sampled.
        """
        fit = self._fit
        if fit.is_stack or fit.outcome.chosen_as:
            raise InputError(
                "inclusion_by_prior is for a whole result of bma. For a stack, see "
                "weight_stability."
            )
        problem = fit.problem
        if problem.family != "gaussian":
            if data is None:
                raise InputError(
                    f"A {problem.family} fit keeps no rows, and another prior needs them. Pass "
                    "the fitted rows as data=."
                )
            problem = observed.with_rows(fit, data, by_row)
        return sensitivity.inclusion_by_prior(fit, problem, priors, model_priors)

    @property
    def diagnostics(self) -> Diagnostics:
        return tables.diagnostics(self._fit)

    @property
    def convergence(self) -> pd.DataFrame | None:
        """Of a sampled search, by `chain` and `batch`: the mean model `size` and log `score`."""
        return tables.convergence(self._fit)

    @property
    def chain_inclusion(self) -> pd.DataFrame | None:
        """Of a sampled search: each chain's own estimate of `inclusion`."""
        return tables.chain_inclusion(self._fit)

    def weight_stability(
        self, level: float = 0.95, by: str = "model", *, draws: int = DRAWS
    ) -> pd.DataFrame:
        """How a stack's weights, by `"model"` or by `"term"`, move over bootstrap refits.

        Beside each `weight` are its `mean`, `lower` and `upper` over the draws, and the share of
        them in which it was `used` at all.
        """
        prediction.check_level(level)
        check_choice("by", by, ("model", "term"))
        fit = self._stacked("weight_stability")
        return bootstrap.weight_stability(fit, self._refits.bootstrap(draws, fit), level, by)

    def why_zero(self, terms: str | Iterable[str], prior: str | Prior | None = None) -> ZeroWeight:
        """Why a stack gives the model of these terms no weight.

        Among several priors, the default is the one under which it comes closest.
        """
        fit = self._stacked("why_zero")
        if fit.outcome.chosen_as:
            raise InputError("why_zero is for a whole stack, not for one model taken from it.")
        return why_zero(fit, self._refits.require_rows("why_zero"), terms, prior)

    # Showing and keeping

    def summary(self) -> Summary:
        """The report that `print` shows: a string, which a notebook displays as HTML."""
        return summarise(self._fit)

    def plot(self, kind: str | None = None, ax: Any = None, **options: Any) -> Any:
        """Draw on Matplotlib axes, and return them. `modelavg.plots.draw` lists the kinds."""
        from modelavg import plots

        return plots.draw(self, kind, ax, **options)

    def report(self, path: str | os.PathLike[str], data: Any = None, **by_row: Any) -> None:
        """Write one self-contained HTML page. With `data` it also shows the fit to those rows."""
        from modelavg import report

        report.write(self, path, data, **by_row)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, from which `modelavg.load` gives the same predictions and intervals.

        A stack's file holds its rows, which its intervals need; `without_data().save` omits them.
        """
        from modelavg import storage

        storage.save(self, path)

    @property
    def settings(self) -> dict[str, str]:
        """As text: the `method`, the `response`, the `formula` and each keyword of the fit."""
        return settings.settings(self._fit)

    @property
    def call(self) -> str:
        """Python that repeats the fit on `data`. An array of values by row shows as `...`."""
        return settings.call_text(self._fit)

    def without_data(self) -> Average:
        """A copy without a stack's rows. It keeps the intervals that were already worked out."""
        if (training := self._refits.training) is not None:
            self._keep_singles(training.problem)
        bare = copy.copy(self)
        bare._refits = self._refits.without_rows()
        return bare

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    # For the rest of the library

    _problem = property(lambda self: self._fit.problem)
    _encoder = property(lambda self: self._fit.encoder)
    _outcome = property(lambda self: self._fit.outcome)

    def _refined(self, path: pd.DataFrame, note: str, call: Mapping[str, Any]) -> Average:
        sources = settings.as_sources(call)
        fit = replace(self._fit, problem=self._fit.problem.noted(note), call=sources)
        singles = {which: replace(one, call=sources) for which, one in self._singles.items()}
        refined = self._of(fit, self._refits, singles)
        refined.path = path
        return refined

    def _stacked(self, member: str) -> Fitted:
        if not self._fit.is_stack:
            raise InputError(f"{member} is for a stack. For bma, see inclusion_by_prior.")
        return self._fit

    def _single(self, which: str, problem: Problem | None = None) -> Average:
        fit, training = self._fit, self._refits.training
        if fit.outcome.chosen_as:
            return self
        if which not in self._singles:
            with serial_blas():
                problem = problem or (training.problem if training else fit.problem)
                problem, prior, outcome = single_outcome(problem, fit.priors, fit.outcome, which)
            self._singles[which] = Fitted(
                problem.without_rows(), fit.encoder, (prior,), outcome, fit.call
            )
        return self._of(self._singles[which], self._refits, {})

    def _keep_singles(self, problem: Problem) -> None:
        """Only linear models can be fitted again once the rows are gone."""
        if problem.family != "gaussian":
            for which in SINGLES:
                self._single(which, problem)
