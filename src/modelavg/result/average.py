"""The one type that `bma` and `stack` return."""

from __future__ import annotations

import copy
from collections import Counter
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from modelavg._errors import InputError, check_choice
from modelavg._parallel import serial_blas
from modelavg._types import Bools, Floats, Ints
from modelavg.design.encoder import Encoder, NewRows
from modelavg.design.problem import Problem
from modelavg.priors.coefficients import Prior
from modelavg.result.intervals import coefficient_limits, prediction_table
from modelavg.result.layout import Summary
from modelavg.result.outcomes import single_outcome
from modelavg.result.records import Diagnostics, Outcome
from modelavg.result.summary import summarise
from modelavg.search.averaging import Averaging


class Average:
    """A weighted average of regressions. Get one from `bma` or `stack`."""

    path: pd.DataFrame | None = None
    """For a result of `refine`: the steps that led to its list of models."""

    def __init__(
        self, problem: Problem, encoder: Encoder, priors: tuple[Prior, ...], outcome: Outcome
    ) -> None:
        self._problem, self._encoder = problem.without_rows(), encoder
        self._priors, self._outcome = priors, outcome
        self._scaling = problem.reduction.scaling
        self._singles: dict[str, Average] = {}
        # Only linear models can be fitted again once the rows are gone.
        if problem.family != "gaussian" and not outcome.chosen_as:
            self._singles = {which: self._single(problem, which) for which in ("best", "median")}

    @property
    def coef(self) -> pd.DataFrame:
        """By design column, in the data's units: the `mean` and, but for a stack, the `sd`."""
        columns = {"mean": self._coefficients}
        if self._outcome.averaging is not None:
            root = self._scaling.to_data_units(self._outcome.averaging.posterior.estimate.root.T)
            columns["sd"] = np.hypot.reduce(root, axis=1, initial=0.0)
        return self._by_column(columns)

    def coef_interval(self, level: float = 0.95) -> pd.DataFrame:
        """Equal-tailed posterior intervals, `lower` and `upper`.

        A term that may be absent has a spike at zero, on which a limit can fall. Beyond 4,096
        models the light ones are sampled; `attrs["probability_error"]` of the result then bounds
        the standard error of each tail's probability.
        """
        averaging = self._averaging(level)
        lower, upper = coefficient_limits(self._problem, averaging, level).T
        frame = self._by_column({"lower": lower, "upper": upper})
        frame.attrs["probability_error"] = averaging.sampled.error
        return frame

    @property
    def inclusion(self) -> pd.Series:
        """By term: the posterior probability that it is in the model."""
        if self._outcome.method == "stack":
            raise AttributeError(
                "A stack's weights are not probabilities; see term_weight instead."
            )
        return self.term_weight.rename("inclusion")

    @property
    def term_weight(self) -> pd.Series:
        """By term: the weight on the models that hold it."""
        outcome = self._outcome
        whole = outcome.by_count.sum() if outcome.method == "stack" else 1.0
        weights = dict(zip(self._problem.space.names, outcome.joint.diagonal(), strict=True))
        names = self._term_names
        values = [weights.get(name, whole) for name in names]
        return pd.Series(values, pd.Index(names, name="term"), dtype=float, name="term_weight")

    @property
    def models(self) -> pd.DataFrame:
        """Up to 1,000 candidates, heaviest first.

        Columns are `terms`, `prior`, `weight`, and either `log_bf` against the base model (the
        intercept and `always`), or a stack's `cv_loss`, summed over the held-out rows.
        """
        top, stacked = self._outcome.top, self._outcome.method == "stack"
        names, free = self._term_names, set(self._problem.space.names)
        held = np.ones((len(top.score), len(names)), dtype=bool)
        held[:, [name in free for name in names]] = top.models.terms
        labels = self._prior_labels
        return pd.DataFrame(
            {
                "terms": [tuple(compress(names, row)) for row in held.tolist()],
                "prior": [labels[prior] for prior in top.prior],
                "weight": top.score,
                "cv_loss" if stacked else "log_bf": self._outcome.measure,
            }
        )

    @property
    def diagnostics(self) -> Diagnostics:
        problem, outcome = self._problem, self._outcome
        mc_error = pd.Series(0.0, self.term_weight.index, name="mc_error")
        if outcome.chains is not None:
            mc_error[list(problem.space.names)] = outcome.chains.mc_error
        return Diagnostics(
            exact=outcome.chains is None and outcome.gap != np.inf,
            n_models=outcome.n_models,
            skipped_mass=outcome.skipped_mass,
            mc_error=mc_error,
            objective=outcome.objective,
            gap=outcome.gap,
            rows_dropped=problem.dropped_rows,
            columns_dropped=problem.dropped_columns,
            notes=problem.notes,
        )

    def predict(self, new: Any, *, offset: Any = None, precision: Any = None) -> Floats:
        """The mean response for each row of `new`, or NaN where a value that it needs is missing.

        That is a probability for the binomial family and an expected count for the Poisson, each
        averaged on that scale. Columns are matched by name. `offset` defaults to the column that
        the fit used. `precision` is accepted, as by `predict_interval`, but does not move the mean.
        """
        if (ensemble := self._outcome.ensemble) is not None:
            encoded, complete, rows, known = self._working_rows(new, offset=offset)
            mean = np.full(len(encoded.x), np.nan)
            with serial_blas():
                mean[complete] = ensemble.mean(rows, known, self._outcome.workers)
            return mean
        coefficients, lead, used = (
            self._coefficients,
            int(self._scaling.intercept),
            self._used_columns,
        )
        mean = self._encoder.linear(new, coefficients[lead:][used], self._scaling.columns[used])
        mean += coefficients[:lead].sum()
        given = self._encoder.encode(new, columns=[], offset=offset).offset
        return mean if given is None else mean + given

    def predict_interval(
        self,
        new: Any,
        level: float = 0.95,
        kind: str | None = None,
        *,
        offset: Any = None,
        precision: Any = None,
        trials: Any = None,
    ) -> pd.DataFrame:
        """The posterior `mean`, `sd`, `lower` and `upper` for each row of `new`.

        `kind` is `"observation"` for a new response, `"mean"` for the regression function (a
        probability or a rate), or `"link"` for the linear predictor. The default is the first, but
        `"mean"` for the binomial family, where an observation is the share of successes in `trials`
        (1 unless given). A new Gaussian response has the given `precision`; else that in the fit's
        column, if `new` has it; else 1.
        """
        family, averaging = self._problem.family, self._averaging(level)
        kind = kind or ("mean" if family == "binomial" and trials is None else "observation")
        check_choice("kind", kind, ("observation", "mean", "link"))
        for name, value, owner in (
            ("precision", precision, "gaussian"),
            ("trials", trials, "binomial"),
        ):
            if value is not None and family != owner:
                raise InputError(f"{name} is only for family={owner!r}, not {family!r}.")
        sized = {"precision": precision, "trials": trials, "need_size": kind == "observation"}
        encoded, complete, rows, known = self._working_rows(new, offset=offset, **sized)
        size = np.ones(len(rows)) if encoded.size is None else encoded.size[complete]
        table = np.full((len(complete), 4), np.nan)
        if len(rows):
            table[complete] = prediction_table(
                self._problem, averaging, rows, known, size, level, kind
            )
        frame = pd.DataFrame(table, encoded.index, ["mean", "sd", "lower", "upper"])
        frame.attrs["probability_error"] = averaging.sampled.error
        return frame

    def best(self) -> Average:
        """The most probable model; for a stack, the candidate with the lowest held-out loss."""
        return self._singles.get("best") or self._single(self._problem, "best")

    def median(self) -> Average:
        """The model of the terms with over half the weight, under the prior with the most weight.

        If those terms are dependent or pass a cap on size, the lightest are left out.
        """
        return self._singles.get("median") or self._single(self._problem, "median")

    def summary(self) -> Summary:
        """The report that `print` shows: a string, which a notebook displays as HTML."""
        return summarise(self, self._problem, self._outcome, self._prior_labels)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    @property
    def _coefficients(self) -> Floats:
        coefficients = self._scaling.to_data_units(self._outcome.mean)
        coefficients[: self._scaling.intercept] += self._scaling.y_centre
        return coefficients

    @property
    def _used_columns(self) -> Ints:
        """Places in the scaling. New rows need not have a column that no candidate holds."""
        problem = self._problem
        used = np.ones(len(self._scaling.columns), dtype=bool)
        if problem.space.listed is not None:
            used[problem.free] = problem.space.listed.columns.any(axis=0)
        return np.flatnonzero(used)

    @property
    def _term_names(self) -> list[str]:
        kept = {*self._problem.always, *self._problem.space.names}
        return [term.name for term in self._problem.design.terms if term.name in kept]

    @property
    def _prior_labels(self) -> list[str]:
        """Unequal priors that print alike are told apart by their place in the list."""
        alike = Counter(prior.label for prior in set(self._priors))
        return [
            prior.label + (f" #{place}" if alike[prior.label] > 1 else "")
            for place, prior in enumerate(self._priors, 1)
        ]

    def _by_column(self, columns: dict[str, Floats]) -> pd.DataFrame:
        """From the working order to the formula's."""
        lead, design = int(self._scaling.intercept), self._problem.design
        order = np.argsort(self._scaling.columns)
        names = [design.columns[column] for column in self._scaling.columns[order]]
        names = ["(Intercept)" if "Intercept" in names else "Intercept"][:lead] + names
        order = np.append(np.arange(lead), order + lead)
        return pd.DataFrame({key: value[order] for key, value in columns.items()}, pd.Index(names))

    def _averaging(self, level: float) -> Averaging:
        if not (isinstance(level, Real) and 0 < level <= 1 - 1e-9):
            raise InputError(f"level must lie between 0 and 1, such as 0.95; got {level!r}.")
        if self._outcome.averaging is None:
            raise InputError(
                "A stack has no posterior, and intervals that ignored the choice of its weights "
                "would be too narrow. Use bma for intervals."
            )
        return self._outcome.averaging

    def _working_rows(self, new: Any, **given: Any) -> tuple[NewRows, Bools, Floats, Floats]:
        """The encoded rows; which are complete; and the working rows and offsets of those."""
        scaling, used = self._scaling, self._used_columns
        encoded = self._encoder.encode(new, columns=scaling.columns[used], **given)
        known = np.zeros(len(encoded.x)) if encoded.offset is None else encoded.offset
        complete = ~np.isnan(
            encoded.x.sum(axis=1) + known + (0 if encoded.size is None else encoded.size)
        )
        x = encoded.x if complete.all() else encoded.x[complete]
        if len(used) < len(scaling.columns):
            x, some = np.zeros((len(x), len(scaling.columns))), x
            x[:, used] = some
        return encoded, complete, scaling.rows(x), known[complete]

    def _refined(self, path: pd.DataFrame, note: str) -> Average:
        refined = copy.copy(self)
        refined.path, refined._problem = path, self._problem.noted(note)
        return refined

    def _single(self, problem: Problem, which: str) -> Average:
        if self._outcome.chosen_as:
            return self
        problem, prior, outcome = single_outcome(problem, self._priors, self._outcome, which)
        return Average(problem, self._encoder, (prior,), outcome)
