"""Logistic and Poisson models fitted one by one, on all rows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from modelavg._errors import NoModeError
from modelavg._types import Bools, Floats, Ints
from modelavg.design.rank import Projection
from modelavg.design.space import Models
from modelavg.families.estimate import Estimate, Spread, mixture_estimate
from modelavg.families.laplace import Laplace
from modelavg.families.mixture import Components
from modelavg.families.newton import GlmBatch, GlmRows, Targets, with_base
from modelavg.priors.coefficients import Prior, StudentT

BATCH = 1 << 17
"""Numbers in a batch's columns: few enough to stay in the cache between its passes."""


@dataclass(frozen=True)
class GlmGroup:
    """The normal posteriors of models of one size, over their own working columns."""

    index: Ints
    columns: Ints
    """With the base model's."""
    mean: Floats
    root: Floats

    def __getitem__(self, kept: Bools) -> GlmGroup:
        return GlmGroup(self.index[kept], self.columns[kept], self.mean[kept], self.root[kept])


@dataclass(frozen=True)
class GlmFits:
    log_bf: Floats
    groups: list[GlmGroup]
    width: int

    def estimate(self, weights: Floats) -> Estimate:
        spreads = (
            Spread(weights[g.index], g.columns, g.mean, g.root.transpose(0, 2, 1))
            for g in self.groups
        )
        return mixture_estimate(spreads, self.width, 0.0)


def normal_components(
    drawn: Sequence[tuple[GlmGroup, Floats]], width: int
) -> tuple[Projection, list[Components]]:
    """A part of a `Mixture`. Nothing was regressed out, and each model is one normal."""
    none = Projection(
        np.zeros((0, 0)), np.zeros(0), np.zeros((0, width + 1)), np.zeros((0, 0)), False
    )
    return none, [
        Components(
            g.columns,
            g.mean,
            g.root,
            np.arange(len(w)),
            w,
            np.tile([1.0, 0, 1, 0], (len(w), 1)),
            math.inf,
        )
        for g, w in drawn
    ]


class GlmFitter:
    """One prior on one data set."""

    def __init__(self, rows: GlmRows, prior: Prior) -> None:
        self.rows, self.prior, self.plain = rows, prior, rows.plain
        problem, normal = rows.problem, prior.normal
        empty = GlmBatch.build(rows, np.zeros((1, 0), dtype=int), normal)
        targets = empty.targets(rows.base_start)
        (base,) = Laplace(empty, rows.weight, problem.n).fit([prior], targets, True)
        self._base_beta, self._base_evidence = base.mean[0], float(base.log_evidence[0])
        if math.isnan(self._base_evidence):
            raise NoModeError(problem.space.model([]).columns[0])
        proper = normal.intercept_scale if normal and problem.design.intercept else None
        self.log_base = self._base_evidence - math.log(proper or 1.0)
        mean = rows.link.mean(self._base_beta @ empty.x[0] + rows.offset)
        self._base_score = rows.columns @ (rows.weight * (rows.y - mean))
        self._base_variance = np.average(rows.link.variance(mean), weights=rows.weight)

    def fit(self, models: Models) -> GlmFits:
        problem = self.rows.problem
        log_bf, groups = np.full(len(models), -np.inf), list[GlmGroup]()
        for group, evidence in self._groups(models, modes_only=False):
            log_bf[group.index] = evidence - self._base_evidence
            groups.append(group)
        return GlmFits(log_bf, groups, problem.n_base + problem.space.n_columns)

    def means(self, models: Models) -> Floats:
        """Working coefficients by model; NaN for a singular one."""
        means = np.full((len(models), len(self.rows.columns)), np.nan)
        for group, _ in self._groups(models, modes_only=True):
            means[group.index] = 0.0
            means[group.index[:, None], group.columns] = group.mean
        return means

    def _warm(self, basis: Floats, targets: Targets, held: Ints) -> Targets:
        """Starts from linear discriminant analysis, which is near a logistic fit.

        Whitened as for the g-prior, the columns are orthogonal, so it needs no solving.
        """
        link, problem = self.rows.link, self.rows.problem
        if not link.is_logit or self.prior.normal is not None:
            return targets
        score = (self._base_score[held][:, None] @ basis[..., problem.n_base :])[:, 0]
        information = self._base_variance / link.unit_variance
        r_squared = (score**2).sum(axis=1, keepdims=True) / (information * problem.n)
        strength = self.prior.fixed_strength(problem.n, problem.space.n_columns)
        slopes = score / (information * np.maximum(1 - r_squared, 0.25) + strength)
        return targets._replace(start=np.hstack([targets.start[:, : problem.n_base], slopes]))

    def _groups(self, models: Models, modes_only: bool) -> Iterator[tuple[GlmGroup, Floats]]:
        rows, n_base = self.rows, self.rows.problem.n_base
        # The search for a Student mode solves each model many times over.
        keep_x = isinstance(self.prior, StudentT)
        depth = max(len(rows.y) // (4 if keep_x else 64), len(self.plain.residual))
        for index, columns in models.by_size(BATCH // depth):
            batch = GlmBatch.build(rows, columns, self.prior.normal, None, modes_only, keep_x)
            targets = batch.targets(self._base_beta)
            index, basis = index[targets.model], batch.basis[targets.model]
            held = with_base(columns[targets.model], n_base)
            laplace = Laplace(batch, rows.weight, rows.problem.n)
            for start in (self._warm(basis, targets, held), targets):
                (found,) = laplace.fit([self.prior], start, not modes_only)
                if not (failed := np.isnan(found.log_evidence)).any():
                    break
            else:
                raise NoModeError(models.columns[index[failed.argmax()]])
            root = basis[..., :0] if modes_only else basis @ found.root
            yield (
                GlmGroup(index, held, (basis @ found.mean[..., None])[..., 0], root),
                found.log_evidence,
            )
