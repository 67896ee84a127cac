"""The one type that `bma` and `stack` return."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from modelavg._errors import InputError, check_choice
from modelavg._parallel import serial_blas
from modelavg._types import Floats, Ints
from modelavg.design.encoder import Encoder
from modelavg.design.problem import Problem
from modelavg.design.space import Models
from modelavg.families.linear import LinearFitter
from modelavg.priors.coefficients import Prior
from modelavg.priors.models import Uniform
from modelavg.result.records import Diagnostics, Outcome, posterior_outcome
from modelavg.result.layout import Summary
from modelavg.result.summary import summarise
from modelavg.search.averaging import Averaging
from modelavg.search.model_mass import ModelMass


class Average:
    """A weighted average of regressions. Get one from `bma` or `stack`."""

    def __init__(
        self, problem: Problem, encoder: Encoder, priors: tuple[Prior, ...], outcome: Outcome
    ) -> None:
        self._problem, self._encoder, self._priors, self._outcome = (
            problem,
            encoder,
            priors,
            outcome,
        )
        self._scaling = problem.reduction.scaling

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
        averaging, problem, scaling = self._averaging(level), self._problem, self._scaling
        sampled, space = averaging.sampled, problem.space
        rows = scaling.to_data_units(np.eye(len(self._outcome.mean))) / scaling.y_scale
        slab = np.ones(len(rows))
        if sampled.error and problem.kind != "written":
            # The spike's weight is known exactly, so only the shape of the rest is sampled.
            exact = np.repeat(self._outcome.joint.diagonal(), space.widths)
            slab[problem.n_base :] = exact / np.maximum(sampled.column_weight, 1e-300)
        limits = sampled.mixture.interval(rows, level, np.zeros(len(rows)), slab, averaging.workers)
        limits *= scaling.y_scale
        limits[: scaling.intercept] += scaling.y_centre
        frame = self._by_column({"lower": limits[:, 0] + 0.0, "upper": limits[:, 1] + 0.0})
        frame.attrs["probability_error"] = sampled.error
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
        top, (measure, values) = self._outcome.top, self._outcome.measure
        names, free = self._term_names, set(self._problem.space.names)
        held = np.ones((len(top.score), len(names)), dtype=bool)
        held[:, [name in free for name in names]] = top.models.terms
        labels = self._prior_labels
        return pd.DataFrame(
            {
                "terms": [tuple(compress(names, row)) for row in held.tolist()],
                "prior": [labels[prior] for prior in top.prior],
                "weight": top.score,
                measure: values,
            }
        )

    @property
    def diagnostics(self) -> Diagnostics:
        problem, outcome = self._problem, self._outcome
        return Diagnostics(
            exact=True,
            n_models=outcome.n_models,
            skipped_mass=0.0,
            mc_error=pd.Series(0.0, self.term_weight.index, name="mc_error"),
            objective=outcome.objective,
            gap=outcome.gap,
            rows_dropped=problem.dropped_rows,
            columns_dropped=problem.dropped_columns,
            notes=problem.notes,
        )

    def predict(self, new: Any, *, offset: Any = None, precision: Any = None) -> Floats:
        """The mean response for each row of `new`, or NaN where a value that it needs is missing.

        Columns are matched by name. `offset` defaults to the column that the fit used. `precision`
        does not move the mean, and is taken so that both kinds of prediction can be called alike.
        """
        coefficients, lead = self._coefficients, int(self._scaling.intercept)
        used = self._used_columns
        mean = self._encoder.linear(new, coefficients[lead:][used], self._scaling.columns[used])
        known = self._encoder.encode(new, columns=[], offset=offset).offset
        mean += coefficients[:lead].sum()
        return mean if known is None else mean + known

    def predict_interval(
        self,
        new: Any,
        level: float = 0.95,
        kind: str = "observation",
        *,
        offset: Any = None,
        precision: Any = None,
    ) -> pd.DataFrame:
        """The posterior `mean`, `sd`, `lower` and `upper` for each row of `new`.

        `kind` is `"observation"` for a new response, or `"mean"` for the regression function. A new
        response has the given `precision`; else that in the fit's column, if `new` has it; else 1.
        """
        check_choice("kind", kind, ("observation", "mean"))
        averaging, scaling, used = self._averaging(level), self._scaling, self._used_columns
        noisy, estimate = kind == "observation", averaging.posterior.estimate
        encoded = self._encoder.encode(
            new,
            columns=scaling.columns[used],
            offset=offset,
            precision=precision,
            need_precision=noisy,
        )
        x = np.zeros((len(encoded.x), len(scaling.columns)))
        x[:, used] = encoded.x
        noise = (
            np.full(len(x), float(noisy)) if encoded.precision is None else 1 / encoded.precision
        )
        shift = scaling.y_centre + (np.zeros(len(x)) if encoded.offset is None else encoded.offset)
        complete = ~np.isnan(encoded.x.sum(axis=1) + noise + shift)
        rows, noise = scaling.rows(x[complete]), noise[complete]
        variance = ((rows @ estimate.root.T) ** 2).sum(axis=1) + noise * estimate.noise_variance
        sampled = averaging.sampled
        with serial_blas():
            limits = sampled.mixture.interval(
                rows, level, noise, np.ones(len(rows)), averaging.workers
            )
        table = np.full((len(x), 4), np.nan)
        table[complete] = np.column_stack([rows @ estimate.mean, np.sqrt(variance), limits])
        table *= scaling.y_scale
        table[:, [0, 2, 3]] += shift[:, None]
        frame = pd.DataFrame(table, encoded.index, ["mean", "sd", "lower", "upper"])
        frame.attrs["probability_error"] = sampled.error
        return frame

    def best(self) -> Average:
        """The most probable model; for a stack, the candidate with the lowest held-out loss."""
        best = self._outcome.best
        return self._single("best", best.models, int(best.prior[0]))

    def median(self) -> Average:
        """The model of the terms with over half the weight, under the prior with the most weight.

        If those terms are dependent or pass a cap on size, the lightest are left out.
        """
        space, top = self._problem.space, self._outcome.top
        prior = int(np.bincount(top.prior, top.score).argmax())
        fitter = LinearFitter(self._problem, self._priors[prior])
        weights = self._outcome.joint.diagonal()
        depth = [len(margins) for margins in space.margins]
        terms = [term for term in np.lexsort((depth, -weights.round(9))) if weights[term] > 0.5]
        while True:
            model = space.model(terms)
            # A candidate may code its terms in its own way, or stand outside the cap.
            listed = top.models[(top.models.terms == model.terms).all(axis=1)]
            small = len(terms) <= space.max_terms and model.columns.sum() <= space.max_columns
            if len(listed) or (small and np.isfinite(fitter.fit(model).log_bf[0])):
                return self._single("median", listed[:1] if len(listed) else model, prior)
            terms.pop()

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

    def _single(self, method: str, model: Models, prior: int) -> Average:
        model = replace(model, share=np.ones(1))
        problem = replace(self._problem, space=replace(self._problem.space, listed=model))
        fitter = LinearFitter(problem, self._priors[prior])
        odds = Uniform().odds(len(problem.space.names), problem.per_term)
        mass = ModelMass(odds, problem.space, fitter.plain)
        outcome = posterior_outcome(method, Averaging([fitter], mass, self._outcome.workers, 0), {})
        note = "This model was chosen from the data, which its sds and intervals do not allow for."
        problem = problem if note in problem.notes else problem.noted(note)
        return Average(problem, self._encoder, (fitter.prior,), outcome)
