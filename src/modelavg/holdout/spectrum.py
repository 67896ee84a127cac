"""Held-out errors of a batch of linear models, along a whole path of penalties at once.

A prior is a strength times a shape. Whitened by the shape and rotated to the singular vectors of
the training rows, every direction shrinks on its own, so one decomposition serves all strengths.
Arrays are by model, then by held-out row or direction, then by strength. If the fold holds
several data sets, the first axis has every model of the first set, then of the second, and so on.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelavg._types import Bools, Floats, Ints
from modelavg.design.rank import SINGULAR
from modelavg.families.ridge import Ridge
from modelavg.holdout.decompose import decompose
from modelavg.holdout.density_kernel import LEAST_KEPT
from modelavg.holdout.folds import Fold


@dataclass(frozen=True)
class Path:
    """About the fit without the row."""

    error: Floats
    leverage: Floats
    rss: Floats
    """With the penalty."""
    log_determinant: Floats
    """Of the posterior precision over the prior's."""
    unseen: Bools


class Spectrum:
    def __init__(
        self, fold: Fold, columns: Ints, whitener: Floats, gram_shaped: bool, in_detail: bool
    ) -> None:
        """`whitener` holds matrices, or their diagonals. If `gram_shaped`, they make the columns
        orthonormal on all rows. Only `in_detail` does a path give more than errors."""
        self._fold, self._in_detail = fold, in_detail
        self._uniform = gram_shaped and fold.deletes
        self._own_shape = gram_shaped and fold.sd is not None

        count, size = len(columns) * math.prod(fold.train.shape[:-2]), columns.shape[1]

        def whitened(rows: Floats) -> Floats:
            rows = rows.mT[..., columns, :].mT
            rows = rows @ whitener if whitener.ndim > 2 else rows * whitener[:, None]
            return rows.reshape(count, *rows.shape[-2:])

        def response_of(rows: Floats) -> Floats:
            return rows[:, -1] if rows.ndim == 2 else rows[..., -1].repeat(len(columns), axis=0)

        left, values, self._test = whitened(fold.train), np.ones((count, size)), whitened(fold.test)
        self._observed, self._right = response_of(fold.test)[..., None], None
        self._outside = np.zeros(self._test.shape[:2])
        """Each row's squared length beyond the directions kept, where columns outnumber rows."""
        if columns.size and not self._uniform:
            left, values, right = decompose(left)
            whole, self._test = self._test, self._test @ right.mT
            if values.shape[1] < size and not fold.deletes:
                self._outside = ((whole - self._test @ right) ** 2).sum(axis=2)
            self._right = right
        response = response_of(fold.train)
        self._ridge = Ridge.of(left, values, response, np.sqrt(SINGULAR) if gram_shaped else None)
        self.rank = np.count_nonzero(self._ridge.values, axis=1)
        self.least_unexplained = (
            self._ridge.rss / np.vecdot(response, response).clip(1e-300)
        ).min()

    def whole_fit(self, strength: Floats) -> tuple[Floats, Floats, Floats]:
        """On all the training rows, at a strength for each model.

        Gives the whitened columns' slopes, and a `Path`'s RSS and log determinant; without a
        penalty the last is zero.
        """
        ridge = self._ridge
        slopes, rss = ridge.slopes(strength), ridge.sums(strength)[1]
        gain = ridge.values**2 / np.where(strength > 0, strength, np.inf)[:, None]
        if self._right is not None:
            slopes = (slopes[:, None] @ self._right)[:, 0]
        return slopes, rss, np.log1p(gain).sum(axis=1)

    def path(self, strength: Floats) -> Path:
        """Zero is least squares. Leave-one-out also takes one strength for each row."""
        return self._deleting(strength) if self._fold.deletes else self._predicting(strength)

    def sums(self, strength: Floats) -> tuple[Floats, Floats]:
        """The slopes' squared length and the penalised RSS, at a strength for each fit."""
        if not self._fold.deletes:
            square, rss = self._ridge.sums(strength[:, 0, 0])
            return square[:, None, None], rss[:, None, None]
        path, values = self._deleting(strength), self._ridge.values[:, None]
        own = self._fold.weight[:, None] * path.error * self._least_squares[0]
        slopes = (self._ridge.along[:, None] - own) * values / (values**2 + strength)
        return np.einsum("mik,mik->mi", slopes, slopes)[..., None], path.rss

    def _predicting(self, strength: Floats) -> Path:
        fold, ridge, squares = self._fold, self._ridge, self._ridge.values[..., None] ** 2
        penalty = strength * (squares if self._own_shape else 1.0)
        flat = (strength == 0) | self._own_shape
        inverse = 1 / np.where(flat & (squares == 0), np.inf, squares + penalty)
        error = self._observed - self._test @ (inverse * (ridge.values * ridge.along)[..., None])
        beyond = self._outside[..., None]
        if not squares.all():
            beyond = beyond + self._test**2 @ (squares == 0)
        unseen = flat & (beyond * fold.weight[:, None] > SINGULAR)
        if not self._in_detail:
            return Path(error, error, error, error, unseen)
        leverage = fold.leverage[:, None] + self._test**2 @ inverse
        leverage += self._outside[..., None] / np.where(flat, np.inf, strength)
        return Path(error, leverage, *self._evidence(penalty * inverse + (inverse == 0)), unseen)

    @cached_property
    def _least_squares(self) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """The rows in orthonormal directions; the slopes' fit and leverage; residuals; 1 - h."""
        fold, values, unit = self._fold, self._ridge.values, self._test
        if not self._uniform:
            unit = unit / np.where(values > 0, values, np.inf)[:, None]
        fit, weight = unit @ self._ridge.along[..., None], fold.weight[:, None]
        own = weight * np.einsum("mik,mik->mi", unit, unit)[..., None]
        residual, kept = self._observed - fit, 1 - weight * fold.leverage[:, None] - own
        alone = kept <= LEAST_KEPT
        kept[alone] = residual[alone] = 0.0
        return unit, fit, own, residual, kept

    def _deleting(self, strength: Floats) -> Path:
        """Adds what shrinkage gives up to the least-squares fit, so nothing cancels near h = 1."""
        unit, fit, own, error, kept = self._least_squares
        ridge, weight = self._ridge, self._fold.weight[:, None]
        if self._uniform:
            loss = strength / (1 + strength)
            error, kept = error + fit * loss, kept + own * loss
            rss = ridge.rss[:, None, None] + (ridge.along**2).sum(axis=1)[:, None, None] * loss
            log_determinant = -ridge.values.shape[1] * np.log(np.maximum(loss, 1e-300))
        elif strength.shape[1] > 1:
            loss = strength / (ridge.values[:, None] ** 2 + strength)
            error = error + (unit * loss) @ ridge.along[..., None]
            kept = kept + weight * np.einsum("mik,mik,mik->mi", unit, unit, loss)[..., None]
            rss = ridge.rss[:, None, None] + loss @ ridge.along[..., None] ** 2
            log_determinant = np.full(
                rss.shape, np.nan
            )  # no prior needs it at a row's own strength
        else:
            loss = strength / np.maximum(ridge.values[..., None] ** 2 + strength, 1e-300)
            error = error + unit @ (loss * ridge.along[..., None])
            kept = kept + (weight * unit**2) @ loss
            rss, log_determinant = self._evidence(loss)
        unseen = kept == 0
        kept[unseen] = 1.0
        error /= kept
        if not self._in_detail:
            return Path(error, error, error, error, unseen)
        rss = rss - weight * error**2 * kept
        return Path(error, (1 / kept - 1) / weight, rss, log_determinant + np.log(kept), unseen)

    def _evidence(self, loss: Floats) -> tuple[Floats, Floats]:
        rss = self._ridge.rss[:, None, None] + self._ridge.along[:, None] ** 2 @ loss
        return rss, -np.log(np.maximum(loss, 1e-300)).sum(axis=1, keepdims=True)
