"""Fitting every method to each fold's training rows, and predicting the rest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from modelavg._errors import ConvergenceError, InputError
from modelavg._types import Floats, Ints
from modelavg.comparison import fits
from modelavg.comparison.methods import Method
from modelavg.comparison.training import Training
from modelavg.holdout.splits import Split, training_rows
from modelavg.result.average import Average

_MOST_INTERVALS = 2000
"""Over all folds. That many rows give a coverage to within a point."""


@dataclass
class FoldResult:
    rows: Ints
    """The scored rows' positions in the sample."""
    n_train: int
    base: Floats
    """The intercept-only model's predictions."""
    predictions: dict[str, Floats] = field(default_factory=dict)
    limits: dict[str, Floats] = field(default_factory=dict)
    """By row: lower and upper, or NaN where they were not computed."""


@dataclass
class Trial:
    """Runs the folds, and keeps count of the methods and rows that fall out on the way."""

    whole: Training
    methods: Sequence[Method]
    level: float
    intervals: bool | None
    n_held: int
    failures: dict[str, str] = field(default_factory=dict)
    unseen: list[int] = field(default_factory=list)
    """Rows that their training rows could not encode."""
    unfitted: list[str] = field(default_factory=list)
    """For each fold in which not even the intercept could be fitted: why."""

    def run(self, split: Split) -> FoldResult | None:
        whole, train = self.whole, training_rows(split, len(self.whole.frame))
        try:
            training = whole.subset(train)
            base = fits.intercept(training)
        except InputError as error:
            self.unfitted.append(str(error))
            return None
        if not np.allclose(training.design.sample.y, whole.design.sample.y[train], 1e-12, 0):
            raise InputError(
                f"The response {whole.design.response!r} depends on the other rows, so it would "
                "differ from fold to fold. Make it a column beforehand."
            )
        known = training.can_encode(whole.frame.take(split.test))
        self.unseen.extend(split.test[~known].tolist())
        if not known.any():
            return None
        rows = split.test[known]
        new = whole.frame.take(rows)
        result = FoldResult(rows, len(train), self._predict(base, new, rows))
        for method in self.methods:
            if method.name not in self.failures:
                self._try(method, training, new, result)
        return result

    def _try(self, method: Method, training: Training, new: Any, result: FoldResult) -> None:
        try:
            fit = method.fit(training)
            result.predictions[method.name] = self._predict(fit, new, result.rows)
            if self._wants_intervals(fit):
                result.limits[method.name] = self._limits(fit, new, result.rows)
        except Exception as error:
            ours = isinstance(error, InputError | ConvergenceError)
            if not (ours and method.optional):
                cause = str(error) if ours else f"{type(error).__name__}: {error}"
                raise InputError(f"Method {method.name!r} failed in a fold. {cause}") from error
            self.failures[method.name] = str(error)

    def _per_row(self, rows: Ints, *keywords: str) -> dict[str, Floats]:
        values = {keyword: getattr(self.whole.design.sample, keyword) for keyword in keywords}
        return {keyword: value[rows] for keyword, value in values.items() if value is not None}

    def _predict(self, fit: Any, new: Any, rows: Ints) -> Floats:
        mean = np.asarray(fit.predict(new, **self._per_row(rows, "offset")), dtype=float)
        if mean.shape != rows.shape:
            raise InputError(f"It gave predictions of shape {mean.shape} for {len(rows)} rows.")
        if not (finite := np.isfinite(mean)).all():
            names = self.whole.problem.row_names(rows[~finite])
            raise InputError(f"It has no finite prediction for rows {names}.")
        return mean

    def _wants_intervals(self, fit: Any) -> bool:
        """A single success or failure has no interval worth checking."""
        binary = self.whole.design.classes is not None
        if self.intervals is False or binary or not isinstance(fit, Average):
            return False
        return fit._outcome.averaging is not None

    def _limits(self, fit: Average, new: Any, rows: Ints) -> Floats:
        some = slice(None, None, -(-self.n_held // _MOST_INTERVALS))
        given = self._per_row(rows[some], "offset", "precision", "trials")
        table = fit.predict_interval(new.iloc[some], self.level, "observation", **given)
        limits = np.full((len(rows), 2), np.nan)
        limits[some, 0], limits[some, 1] = table["lower"], table["upper"]
        return limits
