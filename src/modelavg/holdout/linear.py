"""Held-out predictions of linear models, in closed form."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from modelavg._errors import InputError
from modelavg._types import Bools, Floats, Ints
from modelavg.design.problem import Problem
from modelavg.design.rank import is_singular
from modelavg.design.scaling import combine, net_response
from modelavg.design.space import Models
from modelavg.families.linear import plain_roots, regress_out_base, skips_singular
from modelavg.families.nest import Nest
from modelavg.holdout.folds import Fold, FoldMaker
from modelavg.holdout.linear_scoring import LinearScoring, student_constant
from modelavg.holdout.rare_rows import rare_rows
from modelavg.holdout.scores import Candidates, by_shape
from modelavg.holdout.splits import Splits
from modelavg.priors.coefficients import (
    Normal,
    Prior,
)
from modelavg.priors.covariance import covariance_root, intercept_row, working_covariance

__all__ = ["LinearHeldOut", "Shape", "student_constant"]

_BATCH = 1 << 19  # numbers in the largest array of one batch


@dataclass(frozen=True)
class Shape:
    """Priors that differ only in strength, and so share their decompositions."""

    members: list[int]
    normal: Normal | None
    """At scale 1; `None` for the g-priors and least squares."""
    folds: list[Fold]


class LinearHeldOut(LinearScoring):
    def __init__(
        self, problem: Problem, priors: Sequence[Prior], splits: Splits | None, loss: str
    ) -> None:
        self.priors, self.plain = priors, regress_out_base(problem)
        y_scale = problem.reduction.scaling.y_scale
        super().__init__(problem, loss, y_scale, float(self.plain.noise[-1] ** 2))
        self.shapes, self.unscored = self._shapes(FoldMaker(problem, splits))
        folds = self.shapes[0].folds
        if not folds:
            raise InputError(
                "No held-out row can be predicted: each split has too few training rows."
            )
        self._nest, self._whitened = Nest.of(problem, self.plain), []
        for shape in self.shapes:
            if shape.normal is None and len(self._nest.root):
                whiten = self._nest.whitened
                self._whitened = [
                    replace(fold, train=whiten(fold.train), test=whiten(fold.test))
                    for fold in shape.folds
                ]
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
                members, roots, folds = np.array(shape.members)[:, None], None, shape.folds
                if shape.normal is None and self._nest.holds(columns):
                    roots, folds = np.ones(columns.shape), self._whitened
                elif skips_singular(self.problem, shape.normal):
                    roots = plain_roots(self.plain, columns)
                    singular = is_singular(roots, self.plain.noise[columns])
                    valid[members, index], roots[singular] = ~singular, 0.0
                start = 0
                for fold in folds:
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
        if self.loss != "mallows" and any(shape.normal is None for shape in shapes):
            rare = rare_rows(self.problem, self.plain, made[None])
            kept = [usable & ~lost for usable, lost in zip(kept, rare, strict=True)]
        unscored = np.concatenate([f.rows[~k] for f, k in zip(shapes[0].folds, kept, strict=True)])
        for folds in made.values():
            folds[:] = [fold.keeping(k) for fold, k in zip(folds, kept, strict=True) if k.any()]
        return shapes, np.unique(unscored)

    def _fold_values(
        self, shape: Shape, fold: Fold, columns: Ints, roots: Floats | None
    ) -> tuple[Floats, Floats, Bools]:
        if shape.normal is not None:
            covariance = working_covariance(shape.normal, self.problem, fold.sd)
            diagonal = covariance.ndim == 1 and columns.size
            roots = (
                np.sqrt(covariance[columns]) if diagonal else covariance_root(covariance, columns)
            )
        assert roots is not None
        return self.values([self.priors[at] for at in shape.members], fold, columns, roots)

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
