"""Each fold's reduced training rows and its held-out rows, with the base model regressed out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from modelavg._types import Bools, Floats, Ints
from modelavg.design.problem import Problem
from modelavg.design.rank import r_factor
from modelavg.design.scaling import row_weights, weighted_sd
from modelavg.holdout.density_kernel import LEAST_KEPT, UNSEEN
from modelavg.holdout.splits import Split, Splits, training_rows


@dataclass(frozen=True)
class Fold:
    """Leave-one-out is one fold, that trains on every row and deletes each in closed form.

    `train` and `test` may have a leading axis, for data sets that agree in everything else.
    """

    train: Floats
    """A factor of the training cross-products, over the free columns and the response."""
    n: float
    dof: float
    """Training rows less the flat coefficients."""
    sd: Floats | None
    """Of the free working columns on the training rows, where priors may not use all rows."""
    rows: Ints
    """The held-out rows' positions in the sample. The arrays below follow them."""
    test: Floats
    leverage: Floats
    """x' (X'WX)^-1 x for the base model; huge where that cannot predict the row."""
    precision: Floats
    counts: Floats
    deletes: bool

    @property
    def weight(self) -> Floats:
        return self.precision * self.counts

    @property
    def deleted(self) -> Floats:
        return self.weight * self.deletes

    def scorable(self, needs_spread: bool) -> Bools:
        """Whether the base model can predict each row, and give it a density if that is needed."""
        seen = (self.leverage < UNSEEN) & (1 - self.deleted * self.leverage > LEAST_KEPT)
        return seen & (self.dof - self.counts * self.deletes > 0) if needs_spread else seen

    def keeping(self, kept: Bools) -> Fold:
        names = ("rows", "test", "leverage", "precision", "counts")
        return self if kept.all() else replace(self, **{n: getattr(self, n)[kept] for n in names})


class FoldMaker:
    """Reduces the training rows once, for priors that may each add a row of their own."""

    def __init__(self, problem: Problem, splits: Splits | None) -> None:
        """Without splits, the one fold scores the training rows themselves, as Mallows does."""
        self._problem, self._splits = problem, splits
        sample, factor = problem.design.sample, problem.reduction.factor
        # Errors on the training rows have the same cross-products as those on their factor.
        self._rows = problem.reduction.scaling.augmented(sample) if splits else factor
        ones = np.ones(len(self._rows))
        self._precision = ones if sample.precision is None or not splits else sample.precision
        self._counts = ones if sample.counts is None or not splits else sample.counts
        self._folds = splits.folds if splits else None
        self._factors = list(self._training_factors(self._folds)) if self._folds else [factor]

    def folds(self, prior_rows: Floats) -> list[Fold]:
        splits: tuple[Split | None, ...] = self._folds or (None,)
        pairs = zip(splits, self._factors, strict=True)
        return [self._fold(split, factor, prior_rows) for split, factor in pairs]

    def _training_factors(self, folds: tuple[Split, ...]) -> Iterator[Floats]:
        weights = row_weights(self._problem.design.sample)
        rows = self._rows if weights is None else self._rows * np.sqrt(weights)[:, None]
        held_out = np.bincount(np.concatenate([split.test for split in folds]), minlength=len(rows))
        if any(split.train is not None for split in folds) or (held_out != 1).any():
            return (_merge(rows[training_rows(split, len(rows))]) for split in folds)
        # Joining the folds before and after each one keeps the cost linear in their number.
        own = [_merge(rows[split.test]) for split in folds]
        before = accumulate(own[:-1], _merge, initial=rows[:0])
        after = list(accumulate(own[:0:-1], _merge, initial=rows[:0]))[::-1]
        return map(_merge, before, after)

    def _fold(self, split: Split | None, factor: Floats, prior_rows: Floats) -> Fold:
        problem, n_base = self._problem, self._problem.n_base
        factor = np.concatenate([factor, prior_rows])
        whitener = np.linalg.inv(problem.reduction.factor[:n_base, :n_base])
        left, values, right = np.linalg.svd(factor[:, :n_base] @ whitener, full_matrices=True)
        rank = int((values > 1e-6).sum())
        rotated = left.T @ factor[:, n_base:]
        held: slice | Ints = slice(None) if split is None else split.test
        test = self._rows[held]
        base = test[:, :n_base] @ (whitener @ right.T)
        seen = base[:, :rank] / values[:rank]
        weight = self._precision[held] * self._counts[held]
        unseen = (base[:, rank:] ** 2).sum(axis=1) * weight > 1e-12
        n, sd = problem.n, None
        if split is not None:
            n = (
                n - self._counts[held].sum()
                if split.train is None
                else self._counts[split.train].sum()
            )
            if self._splits and self._splits.forward:
                train = training_rows(split, len(self._rows))
                sd = weighted_sd(self._rows[train, n_base:-1], self._counts[train])
        return Fold(
            train=rotated[rank:] if rank < len(rotated) else np.zeros_like(rotated[:1]),
            n=float(n),
            dof=float(n - rank + len(prior_rows)),
            sd=sd,
            rows=np.arange(len(self._rows))[held],
            test=np.subtract(test[:, n_base:], seen @ rotated[:rank], order="F"),
            leverage=np.where(unseen, 2 * UNSEEN, (seen**2).sum(axis=1)),
            precision=self._precision[held],
            counts=self._counts[held],
            deletes=split is None and self._splits is not None,
        )


def _merge(*parts: Floats) -> Floats:
    rows = np.concatenate(parts)
    return r_factor(rows) if len(rows) > rows.shape[1] else rows
