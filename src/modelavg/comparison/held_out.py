"""Fitting every method to each fold's training rows, and predicting the rest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from modelavg._errors import ConvergenceError, InputError
from modelavg._types import Floats, Ints
from modelavg.comparison import fits
from modelavg.comparison.losses import Scorer
from modelavg.comparison.methods import Method
from modelavg.comparison.training import Training
from modelavg.comparison.uncertainty import LEAST_FOLDS, independent_units
from modelavg.design.frames import Frame
from modelavg.holdout.splits import Split, training_rows
from modelavg.result.average import Average

_MOST_INTERVALS = 2000
"""Over all folds. That many rows give a coverage to within a point."""
_MOST_CROSSED = 500
"""Folds, since each fit keeps its loss on every other."""


class Predicted(NamedTuple):
    """By one method, in one fold."""

    mean: Floats
    limits: Floats
    """By held-out row: lower and upper, or NaN where they were not computed."""
    cross: Floats
    """By `Trial._part_of`: the summed loss on its rows, or NaN where that was not measured."""


class _Rows(NamedTuple):
    positions: Ints
    frame: pd.DataFrame
    columns: Frame
    """The same, for averages: pandas takes longer to fetch a column than they take to use it."""


@dataclass(frozen=True)
class FoldResult:
    number: int
    rows: Ints
    """The scored rows' positions in the sample."""
    base: Floats
    """The intercept-only model's predictions."""
    by_method: dict[str, Predicted]


@dataclass
class Trial:
    """Runs the folds, and keeps count of the methods and rows that fall out on the way."""

    whole: Training
    methods: Sequence[Method]
    folds: Sequence[Split]
    scorer: Scorer
    level: float
    intervals: bool | None
    failures: dict[str, str] = field(default_factory=dict)
    unseen: list[int] = field(default_factory=list)
    """Rows that their training rows could not encode."""
    unfitted: list[str] = field(default_factory=list)
    """For each fold in which not even the intercept could be fitted: why."""

    def run(self, number: int) -> FoldResult | None:
        whole, split = self.whole, self.folds[number]
        train = training_rows(split, len(whole.frame))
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
        if not len(held := split.test[known]):
            return None
        new, by_method = self._new(held), {}
        seen = self._new(np.append(held, train)) if self.measures_overlap else new
        for method in (method for method in self.methods if method.name not in self.failures):
            try:
                by_method[method.name] = self._judge(method.fit(training), new, seen)
            except Exception as error:
                self._give_up(method, error)
        return FoldResult(number, held, self._predict(base, new), by_method)

    def _new(self, rows: Ints) -> _Rows:
        frame = self.whole.frame.take(rows)
        return _Rows(rows, frame, Frame(frame))

    @cached_property
    def _held(self) -> Ints:
        return np.concatenate([split.test for split in self.folds])

    @cached_property
    def measures_overlap(self) -> bool:
        """It can be, if over two folds divide the rows and each trains on all the others."""
        return (
            2 < len(self.folds) <= _MOST_CROSSED
            and all(split.train is None for split in self.folds)
            and np.array_equal(np.sort(self._held), np.arange(len(self.whole.frame)))
        )

    @cached_property
    def _part_of(self) -> Ints:
        """By row: its fold or, where those are too few to measure by, its independent unit."""
        if len(self.folds) < LEAST_FOLDS:
            return independent_units(np.arange(len(self._held)), self.whole.design.groups, None)
        sizes = [len(split.test) for split in self.folds]
        return np.repeat(np.arange(len(sizes)), sizes)[np.argsort(self._held)]

    def _judge(self, fit: Any, new: _Rows, seen: _Rows) -> Predicted:
        """`seen` starts with the `new` rows, and any others in it were trained on."""
        cross = np.full(self._part_of.max() + 1 if self.measures_overlap else 0, np.nan)
        limits = np.full((n_held := len(new.positions), 2), np.nan)
        if not isinstance(fit, Average):  # it may interpolate, so its training losses say nothing
            return Predicted(self._predict(fit, new), limits, cross)
        mean, rows = self._predict(fit, seen), seen.positions
        if self.measures_overlap:
            losses = self.scorer.weight[rows] * self.scorer.losses(rows, mean)
            cross = np.bincount(self._part_of[rows], losses, len(cross))
        if self._wants_intervals(fit):
            some = np.arange(n_held) % -(-len(self._held) // _MOST_INTERVALS) == 0
            given = self._per_row(new.positions[some], "offset", "precision", "trials")
            table = fit.predict_interval(
                new.columns.where(some), self.level, "observation", **given
            )
            limits[some, 0], limits[some, 1] = table["lower"], table["upper"]
        return Predicted(mean[:n_held].copy(), limits, cross)

    def _predict(self, fit: Any, new: _Rows) -> Floats:
        rows, frame = new.positions, new.columns if isinstance(fit, Average) else new.frame
        mean = np.asarray(fit.predict(frame, **self._per_row(rows, "offset")), dtype=float)
        if mean.shape != rows.shape:
            raise InputError(f"It gave predictions of shape {mean.shape} for {len(rows)} rows.")
        if not (finite := np.isfinite(mean)).all():
            names = self.whole.problem.row_names(rows[~finite])
            raise InputError(f"It has no finite prediction for rows {names}.")
        return mean

    def _per_row(self, rows: Ints, *keywords: str) -> dict[str, Floats]:
        values = {keyword: getattr(self.whole.design.sample, keyword) for keyword in keywords}
        return {keyword: value[rows] for keyword, value in values.items() if value is not None}

    def _wants_intervals(self, fit: Average) -> bool:
        """A single success or failure has no interval worth checking."""
        if self.intervals is False or self.whole.design.classes is not None:
            return False
        return self.intervals or not fit._fit.is_stack

    def _give_up(self, method: Method, error: Exception) -> None:
        ours = isinstance(error, InputError | ConvergenceError)
        if not (ours and method.optional):
            cause = str(error) if ours else f"{type(error).__name__}: {error}"
            raise InputError(f"Method {method.name!r} failed in a fold. {cause}") from error
        self.failures[method.name] = str(error)
