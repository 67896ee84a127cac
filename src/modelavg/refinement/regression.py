"""Weighted least squares, as a quick stand-in for a family's evidence."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from modelavg._types import Bools, Floats
from modelavg.design.records import Design
from modelavg.design.scaling import net_response, row_weights
from modelavg.families.links import Link
from modelavg.refinement.terms import Term, side_by_side

_MOST_LEVERAGE = 0.5  # an elaborated term that rests on one row would extrapolate wildly


class Regression:
    """For the Gaussian family, where least squares is the fit itself."""

    def __init__(self, design: Design) -> None:
        sample, ones = design.sample, np.ones(len(design.rows))
        weights, repeats = row_weights(sample), row_weights(replace(sample, precision=None))
        self._intercept, self._repeats = design.intercept, ones if repeats is None else repeats
        self._n = float(self._repeats.sum())
        self.room = max(int(min(self._n, len(ones))) - design.intercept - 2, 0)
        """The most columns that a model may have."""
        self._aim(net_response(sample), ones if weights is None else weights)

    def columns(self, terms: Sequence[Term]) -> Floats:
        """Weighted, centred and of unit length; zero for a constant."""
        x = self._centred(side_by_side(terms, len(self.response)))
        lengths = np.sqrt(np.einsum("ij,ij->j", x, x))
        x /= np.where(lengths > 0, lengths, 1)
        return x

    def rests_on_one_row(self, columns: Floats) -> Bools:
        return (columns**2 / self._repeats[:, None]).max(axis=0) > _MOST_LEVERAGE

    def evidence(self, rss: Floats | float, size: int) -> Floats:
        """On the log scale and up to a constant, in the manner of BIC."""
        if size > self.room:
            return np.full(np.shape(rss), -np.inf)
        return (self._fit(np.asarray(rss), size) - size * math.log(self._n)) / 2

    def _fit(self, rss: Floats, size: int) -> Floats:
        # Counting residual degrees of freedom, as Zellner and Siow's prior does, keeps a model
        # from winning by using up the rows.
        unexplained = np.maximum(rss / (self.response @ self.response), 1e-13)
        return -(self._n - self._intercept - size) * np.log(unexplained)

    def _aim(self, response: Floats, weights: Floats) -> None:
        self._weights, self._root = weights, np.sqrt(weights)[:, None]
        self.response = self._centred(response[:, None].copy())[:, 0]

    def _centred(self, x: Floats) -> Floats:
        if self._intercept:
            x -= x[0].copy()  # exact for a constant, which the mean is not
            x -= self._weights @ x / self._weights.sum()
        x *= self._root
        return x


class NewtonStep(Regression):
    """For a GLM: the quadratic that matches its log likelihood at one model's linear predictor."""

    def __init__(self, design: Design, link: Link, predictor: Floats) -> None:
        super().__init__(design)
        sample = design.sample
        eta = predictor if sample.offset is None else predictor + sample.offset
        y, mean = net_response(replace(sample, offset=None)), link.mean(eta)
        variance = np.maximum(link.variance(mean), 1e-10)
        step = (y - mean) / variance
        self._aim(predictor + step, self._repeats * variance)
        self.pearson = float(self._weights @ step**2)
        self._at_zero = 2 * float(self._repeats @ link.log_density(y, eta)) + self.pearson
        self.dispersion = 1.0

    def _fit(self, rss: Floats, size: int) -> Floats:
        return (self._at_zero - rss) / self.dispersion


def newton_steps(
    design: Design, link: Link, predictors: Sequence[Floats], sizes: Sequence[int]
) -> list[Regression]:
    """With one dispersion for all, since extra noise in counts is no evidence for more terms."""
    steps, sample = [NewtonStep(design, link, eta) for eta in predictors], design.sample
    if not link.is_logit or sample.trials is not None:
        rows = len(sample.y) if sample.counts is None else float(sample.counts.sum())
        spreads = (s.pearson / max(rows - k - 1, 1) for s, k in zip(steps, sizes, strict=True))
        dispersion = max(min(spreads), 1.0)
        for step in steps:
            step.dispersion = dispersion
    return list(steps)
