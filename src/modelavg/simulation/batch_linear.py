"""Linear models on many replications at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from modelavg._types import Floats
from modelavg.design.problem import Problem
from modelavg.families.evidence import Evidence
from modelavg.holdout.folds import Fold
from modelavg.holdout.linear_scoring import LinearScoring
from modelavg.holdout.spectrum import Spectrum
from modelavg.priors.coefficients import Prior, StudentT
from modelavg.simulation.batch import Batch, regular_factor
from modelavg.simulation.plan import Fits, Plan
from modelavg.simulation.process import Rows

_LEAST_RSS = 1e-200  # a regular replication has no perfect fit


class LinearBatch(Batch):
    def __init__(self, plan: Plan, problem: Problem, rows: Rows) -> None:
        super().__init__(plan, problem, rows)
        self._y_centre = self.y.mean(axis=1, keepdims=True) * self.intercept
        self._rows = self._augmented(self.x, self.y)
        self._products = self._rows @ self._rows.mT
        # Even where the prior does not need it, `Single` would drop a dependent column.
        self._factor = regular_factor(self._products)
        self._prior_rows = 0
        if self.intercept and self.normal and self.normal.intercept_scale:
            origin = self._augmented(-(self.centre / self.scale)[..., None], 0 * self._y_centre)
            self._products += origin @ origin.mT / self.normal.intercept_scale**2
            self._factor, self._prior_rows = regular_factor(self._products), 1
        # Under a g-prior's shape, a fold of all rows needs no decomposition.
        none, uniform = self._rows[..., :0], self.normal is None
        self._whole = self._fold(self._factor, self.y.shape[1], none, deletes=uniform)
        self._shapes = list(self.shapes(self._whole.train))

    def log_densities(self, fits: Fits, test: Rows) -> Floats:
        x = (test.x[:, self.places] - self.centre[..., None]) / self.scale[..., None]
        fold = self._fold(self._factor, self.y.shape[1], self._augmented(x, test.y))
        values = self._values(self.plan.predictive_priors, fold, "log")
        return values.reshape(len(self.y), -1, test.y.shape[1])

    def _working_means(self) -> Floats:
        return self._posterior[0]

    def _log_evidence(self) -> Floats:
        return self._posterior[1].reshape(len(self.y), -1)

    def _held_out(self, cv: str | int, loss: str) -> Floats:
        count, n = self.y.shape
        if isinstance(cv, str):
            return self._values(self.priors, self._fold(self._factor, n, self._rows, True), loss)
        values = np.empty((count, len(self.priors), len(self.models), n))
        for at in range(cv):
            test = np.ascontiguousarray(self._rows[..., at::cv])
            factor = regular_factor(self._products - test @ test.mT)
            fold = self._fold(factor, n - test.shape[2], test)
            values[..., at::cv] = self._values(self.priors, fold, loss)
        return values

    def _augmented(self, x: Floats, y: Floats) -> Floats:
        """By replication, column and row: any intercept, the slopes' columns, and the response."""
        ones = np.ones((len(y), int(self.intercept), y.shape[1]))
        return np.concatenate([ones, x, (y - self._y_centre)[:, None]], axis=1)

    def _fold(self, factor: Floats, n: int, test: Floats, deletes: bool = False) -> Fold:
        lead, ones = int(self.intercept), np.ones(test.shape[2])
        return Fold(
            train=factor[:, lead:, lead:],
            n=n,
            dof=n - lead + self._prior_rows,
            sd=None,
            rows=np.arange(len(ones)),
            test=(test[:, lead:] - self._base_fit(factor)[..., None]).mT,
            leverage=ones * lead / factor[0, 0, 0] ** 2,
            precision=ones,
            counts=ones,
            deletes=deletes,
        )

    def _base_fit(self, factor: Floats) -> Floats:
        """Each column's coefficient on the intercept."""
        return factor[:, 0, 1:] / factor[:, 0, :1] if self.intercept else 0 * factor[:, 0]

    def _values(self, priors: Sequence[Prior], fold: Fold, loss: str) -> Floats:
        scoring, count = LinearScoring(self.problem, loss, 1.0, _LEAST_RSS), len(self.y)
        values = np.empty((count, len(priors), len(self.models), len(fold.rows)))
        for index, columns, roots in self._shapes:
            found = scoring.values(priors, fold, columns, roots)[0]
            values[:, :, index] = found.reshape(len(priors), count, len(index), -1).swapaxes(0, 1)
        return values

    @cached_property
    def _posterior(self) -> tuple[Floats, Floats]:
        shape = (len(self.y), len(self.priors), len(self.models))
        means, log_evidence = np.zeros((*shape, 1 + len(self.places))), np.empty(shape)
        for index, columns, roots in self._shapes:
            spectrum = Spectrum(self._whole, columns, roots, self.normal is None, True)
            by_prior = zip(*self._fits(spectrum, *columns.shape), strict=True)
            whitened, log_bf = (np.stack(part, axis=-1) for part in by_prior)
            slopes = roots @ whitened.reshape(shape[0], *columns.shape, shape[1])
            means[:, :, index[:, None], columns + 1] = slopes.transpose(0, 3, 1, 2)
            log_evidence[:, :, index] = log_bf.reshape(shape[0], len(index), -1).mT
        base = self._base_fit(self._factor)[:, None, None]
        means[..., 0] = self._y_centre[..., None] + base[..., -1]
        means[..., 0] -= np.vecdot(means[..., 1:], base[..., :-1])
        return means, log_evidence

    def _fits(self, spectrum: Spectrum, count: int, size: int) -> Iterator[tuple[Floats, Floats]]:
        """For each prior: the whitened slopes and log Bayes factors of `count` models each time."""
        problem, whole = self.problem, self._whole
        scoring = LinearScoring(problem, "squared", 1.0, _LEAST_RSS)
        total: Any = (whole.train[..., -1] ** 2).sum(axis=1).repeat(count)
        sizes = (problem.n, problem.n_base, problem.space.n_columns, whole.dof)
        # A g-prior scales the least-squares fit, and `Evidence` says by how much.
        least_squares = spectrum.whole_fit(np.zeros(len(total))) if self.normal is None else None
        for prior in self.priors:
            strength = np.full(len(total), scoring.strength(prior, whole))
            if isinstance(prior, StudentT):
                strength = scoring.learnt_strength(prior, spectrum, size, whole.dof).ravel()
            slopes, rss, log_determinant = least_squares or spectrum.whole_fit(strength)
            evidence = Evidence(prior, *sizes, total, scoring.known_variance(prior))
            scores = evidence.score(np.minimum(rss / total, 1), size)
            yield slopes * (1 - scores.loss[:, None]), scores.log_bf - log_determinant / 2
