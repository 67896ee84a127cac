"""What a prediction of a row costs."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from modelavg._errors import InputError, check_choice
from modelavg._types import Floats, Ints
from modelavg.design.records import Sample
from modelavg.families.links import LINKS

LABELS = {"squared": "mean squared error", "log": "mean negative log probability"}
_LEAST_CHANCE = 1e-15


def read_loss(loss: str | None, family: str) -> str:
    if loss is None:
        return "squared" if family == "gaussian" else "log"
    check_choice("loss", loss, LABELS)
    if loss == "log" and family == "gaussian":
        raise InputError(
            "loss='log' is for the binomial and Poisson families, where a predicted mean gives a "
            "whole distribution. Use loss='squared'."
        )
    return loss


@dataclass(frozen=True)
class Scorer:
    """Arrays are over the whole sample; `rows` are positions in it."""

    family: str
    loss: str
    y: Floats
    """A binomial response is the share of successes, and its loss is that of one trial."""
    precision: Floats
    counts: Floats
    weight: Floats
    """In a mean of losses."""

    @staticmethod
    def of(sample: Sample, family: str, loss: str) -> Scorer:
        precision, counts, trials = (
            np.ones(len(sample.y)) if values is None else values
            for values in (sample.precision, sample.counts, sample.trials)
        )
        return Scorer(family, loss, sample.y / trials, precision, counts, counts * trials)

    def losses(self, rows: Ints, mean: Floats) -> Floats:
        y, binomial = self.y[rows], self.family == "binomial"
        if self.loss == "squared":
            return self.precision[rows] * ((y - mean) ** 2 + (y * (1 - y) if binomial else 0.0))
        mean = np.clip(mean, _LEAST_CHANCE, 1 - _LEAST_CHANCE if binomial else None)
        eta = np.log(mean / (1 - mean) if binomial else mean)
        return -LINKS[self.family].log_density(y, eta)

    def calibration(self, rows: Ints, mean: Floats, base: Floats) -> float:
        """The slope of the response on the predictions, both measured from the base model's."""
        weight = self.weight[rows] * self.precision[rows]
        if self.family in LINKS:
            weight = weight / np.maximum(LINKS[self.family].variance(base), _LEAST_CHANCE)
        moved, residual = mean - base, self.y[rows] - base
        spread = weight @ moved**2
        still = spread <= 1e-12 * (weight @ residual**2)
        return np.nan if still else float((weight * residual) @ moved / spread)

    def coverage(self, rows: Ints, limits: Floats) -> tuple[float, float]:
        """Also the intervals' mean width. Rows whose limits are NaN do not count."""
        known = ~np.isnan(limits[:, 0])
        if not known.any():
            return np.nan, np.nan
        (lower, upper), y, counts = limits[known].T, self.y[rows[known]], self.counts[rows[known]]
        share = counts / counts.sum()
        return share @ ((lower <= y) & (y <= upper)), share @ (upper - lower)
