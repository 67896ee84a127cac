"""Held-out predictions of linear models, in closed form."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modelavg._errors import InputError
from modelavg._types import Bools, Floats, Ints
from modelavg.design.problem import Problem
from modelavg.design.rank import is_singular
from modelavg.design.scaling import combine, net_response
from modelavg.design.space import Models
from modelavg.families.evidence_kernel import local_evidence
from modelavg.families.linear import plain_roots, regress_out_base, skips_singular
from modelavg.families.student import linear_strength
from modelavg.holdout.density_kernel import normal_log_density, student_log_density
from modelavg.holdout.folds import Fold, FoldMaker
from modelavg.holdout.scores import Candidates, by_shape
from modelavg.holdout.spectrum import Path, Spectrum
from modelavg.holdout.splits import Splits
from modelavg.priors.coefficients import (
    Flat,
    MixtureOfG,
    Normal,
    Prior,
    StudentT,
)
from modelavg.priors.covariance import covariance_root, intercept_row, working_covariance
from modelavg.priors.quadrature import g_nodes

_BATCH = 1 << 19  # numbers in the largest array of one batch


@dataclass(frozen=True)
class Shape:
    """Priors that differ only in strength, and so share their decompositions."""

    members: list[int]
    normal: Normal | None
    """At scale 1; `None` for the g-priors and least squares."""
    folds: list[Fold]


class LinearHeldOut:
    def __init__(
        self, problem: Problem, priors: Sequence[Prior], splits: Splits | None, loss: str
    ) -> None:
        self.problem, self.priors, self.loss = problem, priors, loss
        self.plain = regress_out_base(problem)
        self.least_rss = float(self.plain.noise[-1] ** 2)
        self.shapes, self.unscored = self._shapes(FoldMaker(problem, splits))
        folds = self.shapes[0].folds
        if not folds:
            raise InputError(
                "No held-out row can be predicted: each split has too few training rows."
            )
        self.rows = np.concatenate([fold.rows for fold in folds])
        self.counts = np.concatenate([fold.counts for fold in folds])
        self.root_weight = np.sqrt(np.concatenate([fold.weight for fold in folds]))
        net = net_response(problem.design.sample)[self.rows]
        self.response = net / problem.reduction.scaling.y_scale * self.root_weight
        self.noise_variance = self._mallows_variance() if loss == "mallows" else 0.0
        self.cost = len(self.rows) * (len(priors) + problem.space.n_columns)

    def evaluate(self, models: Models) -> Candidates:
        values = np.empty((len(self.priors), len(models), len(self.rows)))
        penalty, valid = np.zeros(values.shape[:2]), np.ones(values.shape[:2], dtype=bool)
        unseen = np.zeros(len(self.rows), dtype=bool)
        for shape in self.shapes:
            adaptive = any(self.priors[at].adapts for at in shape.members)
            longest = max(len(fold.rows) + len(fold.train) for fold in shape.folds)
            most = _BATCH // (longest * (16 if adaptive else 1 + len(shape.members) // 8))
            for index, columns in models.by_size(most):
                members, roots = np.array(shape.members)[:, None], None
                if skips_singular(self.problem, shape.normal):
                    roots = plain_roots(self.plain, columns)
                    singular = is_singular(roots, self.plain.noise[columns])
                    valid[members, index], roots[singular] = ~singular, 0.0
                start = 0
                for fold in shape.folds:
                    span, start = slice(start, start + len(fold.rows)), start + len(fold.rows)
                    found, size, blind = self._fold_values(shape, fold, columns, roots)
                    values[members, index, span] = found
                    penalty[members, index] = 2 * self.noise_variance * size
                    unseen[span] |= blind[valid[shape.members[0], index]].any(axis=0)
        if self.loss != "log":
            values *= self.root_weight
        return Candidates.crossed(models, values, penalty, valid, unseen)

    def training_error(self, means: Floats, weights: Floats) -> float:
        mean = combine(means, weights, self.problem.reduction.scaling)
        return float(np.sum((self.problem.reduction.factor @ np.append(mean, -1)) ** 2))

    def strength(self, prior: Prior, fold: Fold) -> float:
        return prior.fixed_strength(self._prior_rows(fold), self.problem.space.n_columns)

    def known_variance(self, prior: Prior) -> float:
        sigma = getattr(prior, "sigma", None) or 0.0
        return (sigma / self.problem.reduction.scaling.y_scale) ** 2

    def base_values(self, prior: Prior, fold: Fold) -> Floats:
        """The base model's error or log density, which stands in where a model has none."""
        empty = Spectrum(fold, np.zeros((1, 0), dtype=int), np.zeros((1, 0, 0)), True, True)
        path = empty.path(np.zeros((1, 1, 1)))
        return self._scored([prior], fold, path, empty.rank)[0][0, :, 0]

    def _shapes(self, maker: FoldMaker) -> tuple[list[Shape], Ints]:
        shapes, made = [], {}
        for normal, members in by_shape(self.priors):
            intercept_scale = normal.intercept_scale if normal else None
            if intercept_scale not in made:
                made[intercept_scale] = maker.folds(intercept_row(normal, self.problem))
            shapes.append(Shape(members, normal, made[intercept_scale]))
        spread = self.loss == "log" and not all(map(self.known_variance, self.priors))
        by_fold = zip(*made.values(), strict=True)
        kept = [np.all([fold.scorable(spread) for fold in alike], axis=0) for alike in by_fold]
        unscored = np.concatenate([f.rows[~k] for f, k in zip(shapes[0].folds, kept, strict=True)])
        for folds in made.values():
            folds[:] = [fold.keeping(k) for fold, k in zip(folds, kept, strict=True) if k.any()]
        return shapes, np.unique(unscored)

    def _fold_values(
        self, shape: Shape, fold: Fold, columns: Ints, roots: Floats | None
    ) -> tuple[Floats, Floats, Bools]:
        """By prior and model: the rows' values, and the effective size; then the unseen rows."""
        priors = [self.priors[at] for at in shape.members]
        adaptive = [prior.adapts for prior in priors]
        if shape.normal is not None:
            covariance = working_covariance(shape.normal, self.problem, fold.sd)
            diagonal = covariance.ndim == 1 and columns.size
            roots = (
                np.sqrt(covariance[columns]) if diagonal else covariance_root(covariance, columns)
            )
        assert roots is not None
        in_detail = self.loss != "squared" or any(adaptive)
        spectrum = Spectrum(fold, columns, roots, shape.normal is None, in_detail)
        path = spectrum.path(np.array([[[self.strength(prior, fold) for prior in priors]]]))
        values, unseen = self._scored(priors, fold, path, spectrum.rank)
        for at in np.flatnonzero(adaptive):
            values[..., at], unseen[..., at] = self._adapted(
                priors[at], fold, spectrum, columns.shape[1]
            )
        for at in np.flatnonzero(unseen.any(axis=(0, 1))) if unseen.any() else ():
            np.copyto(values[..., at], self.base_values(priors[at], fold), where=unseen[..., at])
        size = fold.weight @ path.leverage if self.loss == "mallows" else np.zeros(1)
        return values.transpose(2, 0, 1), size.T, np.asarray(unseen.any(axis=2))

    def _scored(
        self, priors: Sequence[Prior], fold: Fold, path: Path, rank: Ints
    ) -> tuple[Floats, Bools]:
        """The last axis follows `priors`, or holds the nodes of the only one."""
        if self.loss != "log":
            return path.error, path.unseen | np.zeros(path.error.shape, dtype=bool)
        flat = np.array([isinstance(prior, Flat) for prior in priors])
        dof = (fold.dof - fold.counts * fold.deletes)[:, None] - rank[:, None, None] * flat
        width = 1 / fold.precision[:, None] + path.leverage
        spread = np.maximum(path.rss, self.least_rss) * width
        density = student_log_density.py_func(path.error, spread, dof, student_constant(dof))  # type: ignore[attr-defined]
        known = np.array([self.known_variance(prior) for prior in priors])
        if known.any():
            normal = normal_log_density.py_func(path.error, np.where(known, known, 1) * width)  # type: ignore[attr-defined]
            density = np.where(known, normal, density)
        return density, path.unseen | ((dof <= 0) & (known == 0)) | np.zeros(
            density.shape, dtype=bool
        )

    def _adapted(
        self, prior: Prior, fold: Fold, spectrum: Spectrum, size: int
    ) -> tuple[Floats, Bools]:
        """Under a prior that learns g, which it does afresh without each held-out row."""
        dof = (fold.dof - fold.counts * fold.deletes)[:, None]
        if not isinstance(prior, MixtureOfG):
            strength = self._learnt_strength(
                prior, spectrum, size, dof if fold.deletes else fold.dof
            )
            values, unseen = self._scored([prior], fold, spectrum.path(strength), spectrum.rank)
            return values[..., 0], unseen[..., 0]
        # Leaving out an outlier can move the peak far up, so the nodes reach well past it.
        octaves = 16 + 4 * math.ceil(
            math.log2(1 + fold.n / max(spectrum.least_unexplained, 1e-22)) / 4
        )
        g, log_weight = g_nodes(prior, self._prior_rows(fold), size, self.problem.n_base, octaves)
        path = spectrum.path(1 / g[None, None])
        values, unseen = self._scored([prior], fold, path, spectrum.rank)
        log_rss = np.log(np.maximum(path.rss, self.least_rss))
        log_weight = log_weight - (path.log_determinant + dof * log_rss) / 2
        log_weight -= log_weight.max(axis=2, keepdims=True)
        weight = np.exp(log_weight)
        if self.loss != "log":
            return np.einsum("mig,mig->mi", weight, values) / weight.sum(axis=2), unseen[..., 0]
        peak = (values := values + log_weight).max(axis=2)
        mixed = np.exp(values - peak[..., None]).sum(axis=2) / weight.sum(axis=2)
        return peak + np.log(mixed), unseen[..., 0]

    def _learnt_strength(
        self, prior: Prior, spectrum: Spectrum, size: int, dof: Floats | float
    ) -> Floats:
        """For each model; in leave-one-out, for each row too."""
        if isinstance(prior, StudentT):
            shape = (len(spectrum.rank), np.size(dof), 1)
            sums = (dof, self.known_variance(prior), self.least_rss)
            return (
                linear_strength(prior, size, spectrum.sums, shape, *sums)
                if size
                else np.ones(shape)
            )
        rss = np.maximum(spectrum.path(np.array([[[0.0, 1e15]]])).rss, self.least_rss)
        unexplained, rank = np.minimum(rss[..., :1] / rss[..., 1:], 1), spectrum.rank[:, None, None]
        loss = local_evidence.py_func(unexplained, rank, dof / 2)[1]  # type: ignore[attr-defined]
        return loss / np.maximum(1 - loss, 1e-15)

    def _prior_rows(self, fold: Fold) -> float:
        return self.problem.n if fold.sd is None else fold.n

    def _mallows_variance(self) -> float:
        """RSS / (n - k) of the largest model, by least squares (Hansen 2007)."""
        listed, n_columns = self.problem.space.listed, self.problem.space.n_columns
        masks = np.ones((1, n_columns), dtype=bool) if listed is None else listed.columns
        variances = []
        for mask in masks[masks.sum(axis=1) == masks.sum(axis=1).max()]:
            columns = self.plain.residual[:, :-1][:, mask]
            unit, response = columns / np.linalg.norm(columns, axis=0), self.plain.residual[:, -1]
            coefficients, _, rank, _ = np.linalg.lstsq(unit, response, rcond=1e-11)
            if rank < self.problem.dof:
                rss = np.sum((response - unit @ coefficients) ** 2)
                variances.append(rss / (self.problem.n - self.problem.n_base - rank))
        if not variances:
            raise InputError(
                "loss='mallows' takes the noise variance from the largest model, which leaves no "
                "residual degrees of freedom here. Use loss='squared'."
            )
        return float(min(variances))


def student_constant(dof: Floats) -> Floats:
    """The part of the t log density that depends on `dof` alone; arbitrary unless `dof` > 0."""
    distinct, where = np.unique(np.maximum(dof, 1e-9), return_inverse=True)
    constants = [math.lgamma((d + 1) / 2) - math.lgamma(d / 2) for d in distinct]
    return np.array(constants)[where] - math.log(math.pi) / 2
