"""Logistic and Poisson models on many replications at once."""

from __future__ import annotations

import copy
import math
from functools import cached_property

import numpy as np

from modelavg._types import Floats, Ints
from modelavg.design.problem import Problem
from modelavg.families.laplace import Laplace, Normals
from modelavg.families.newton import GlmBatch, GlmRows
from modelavg.holdout.glm import left_out
from modelavg.simulation.batch import Batch, Irregular, regular_factor
from modelavg.simulation.plan import Plan
from modelavg.simulation.process import Rows


class LinkBatch(Batch):
    def __init__(self, plan: Plan, problem: Problem, rows: Rows) -> None:
        super().__init__(plan, problem, rows)
        self._rows = GlmRows(problem)
        nonzero, n = np.count_nonzero(self.y, axis=1), self.y.shape[1]
        if nonzero.min() < 2 or (self._rows.link.is_logit and nonzero.max() > n - 2):
            raise Irregular
        factor = regular_factor(self.x @ self.x.mT) * math.sqrt(self._rows.link.unit_variance)
        self._groups = [
            (index, columns, self._batch(columns, roots))
            for index, columns, roots in self.shapes(factor)
        ]

    def _working_means(self) -> Floats:
        means = np.zeros((*self._shape, 1 + len(self.places)))
        for (index, columns, batch), fits in zip(self._groups, self._whole, strict=True):
            found = batch.basis @ np.stack([fit.mean for fit in fits], axis=2)
            held = np.column_stack([np.zeros((len(index), int(self.intercept)), int), columns + 1])
            found = found.reshape(len(self.y), *held.shape, len(fits))
            means[:, :, index[:, None], held] = found.transpose(0, 3, 1, 2)
        return means

    def _log_evidence(self) -> Floats:
        evidence = np.empty(self._shape)
        for (index, _, _), fits in zip(self._groups, self._whole, strict=True):
            evidence[:, :, index] = self._by_replication([fit.log_evidence for fit in fits])
        return evidence.reshape(len(self.y), -1)

    def _held_out(self, cv: str | int, loss: str) -> Floats:
        rows = np.arange(self.y.shape[1])
        eta = np.empty((*self._shape, len(rows)))
        for (index, _, batch), whole in zip(self._groups, self._whole, strict=True):
            if isinstance(cv, str):
                laplace, every = self._laplace(batch), np.arange(len(batch.x))
                pairs = zip(self.priors, whole, strict=True)
                found = [left_out(laplace, prior, fit, every, rows) for prior, fit in pairs]
                eta[:, :, index] = self._by_replication(found)
                continue
            for at in range(cv):
                fits, x = self._fit(batch, rows[at::cv]), batch.x[..., rows[at::cv]]
                predictors = np.stack([fit.mean for fit in fits], axis=1) @ x
                eta[:, :, index, at::cv] = self._by_replication(predictors.swapaxes(0, 1))
        if np.isnan(eta).any():
            raise Irregular
        link, y = self._rows.link, self.y[:, None, None]
        return link.log_density(y, eta) if loss == "log" else y - link.mean(eta)

    @property
    def _shape(self) -> tuple[int, int, int]:
        return len(self.y), len(self.priors), len(self.models)

    @cached_property
    def _whole(self) -> list[list[Normals]]:
        return [self._fit(batch, None) for _, _, batch in self._groups]

    def _by_replication(self, by_prior: list[Floats] | Floats) -> Floats:
        values = np.asarray(by_prior)
        return values.reshape(len(values), len(self.y), -1, *values.shape[2:]).swapaxes(0, 1)

    def _batch(self, columns: Ints, roots: Floats) -> GlmBatch:
        (count, n), (n_models, size), lead = self.y.shape, columns.shape, int(self.intercept)
        rows, width, total = copy.copy(self._rows), lead + size, count * n_models
        rows.y = np.zeros((total, len(rows.weight)))
        rows.y[:, :n] = self.y.repeat(n_models, axis=0)
        basis = np.zeros((count, n_models, width, width))
        basis[..., :lead, :lead], basis[..., lead:, lead:] = 1.0, roots
        x, anchor = np.zeros((count, n_models, width, len(rows.weight))), np.zeros(basis.shape[:3])
        x[:, :, :lead, :n], x[:, :, lead:, :n] = 1.0, roots.mT @ self.x[:, columns]
        if lead and self.normal and self.normal.intercept_scale:
            origin = -(self.centre / self.scale)[:, columns][:, :, None]
            anchor[..., 0], anchor[..., 1:] = 1.0, (origin @ roots)[:, :, 0]
            anchor /= self.normal.intercept_scale
        arrays = (array.reshape(total, *array.shape[2:]) for array in (basis, x, anchor))
        basis, x, anchor = arrays
        return GlmBatch(rows, size, basis, x, anchor, np.zeros(total, dtype=bool))

    def _laplace(self, batch: GlmBatch, held_out: Ints | None = None) -> Laplace:
        weight = self._rows.weight.copy()
        if held_out is not None:
            weight[held_out] = 0.0
        return Laplace(batch, weight, self.problem.n)

    def _fit(self, batch: GlmBatch, held_out: Ints | None) -> list[Normals]:
        targets = batch.targets(np.zeros(0))
        start = self._rows.link.rough_eta(self.y.mean(axis=1))
        targets.start[:, : int(self.intercept)] = start.repeat(len(batch.x) // len(start))[:, None]
        fits = self._laplace(batch, held_out).fit(self.priors, targets, held_out is None)
        if any(np.isnan(fit.log_evidence).any() for fit in fits):
            raise Irregular
        return fits
