"""Held-out errors of a batch of linear models, along a whole path of penalties at once.

A prior is a strength times a shape. Whitened by the shape and rotated to the singular vectors of
the training rows, every direction shrinks on its own, so one decomposition serves all strengths.
Arrays are by model, then by held-out row or direction, then by strength.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from modelavg._types import Bools, Floats, Ints
from modelavg.holdout.density_kernel import LEAST_KEPT
from modelavg.holdout.folds import Fold
from modelavg.design.rank import SINGULAR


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
        """`gram_shaped` says that the whitener makes the columns orthonormal on all rows.

        Only `in_detail` does a path give its `leverage`, `rss` and `log_determinant`.
        """
        self._fold, self._in_detail = fold, in_detail
        self._uniform = gram_shaped and fold.deletes
        self._own_shape = gram_shaped and fold.sd is not None
        train, response = fold.train.T[columns].transpose(0, 2, 1), fold.train[:, -1]
        train = train @ whitener if whitener.ndim == 3 else train * whitener[:, None]
        test = fold.test.T[columns].transpose(0, 2, 1)
        self._outside: Floats | float = 0.0
        if self._uniform or not columns.size:
            left, values, self._test = train, np.ones(columns.shape), test @ whitener
        else:
            left, values, right = np.linalg.svd(train, full_matrices=False)
            right = right.transpose(0, 2, 1)
            self._test = test @ (
                whitener @ right if whitener.ndim == 3 else whitener[..., None] * right
            )
            if values.shape != columns.shape and not fold.deletes:
                whole = test @ whitener if whitener.ndim == 3 else test * whitener[:, None]
                self._outside = ((whole - self._test @ right.transpose(0, 2, 1)) ** 2).sum(axis=2)
        least = np.sqrt(SINGULAR) if gram_shaped else 1e-13 * values.max(initial=0, axis=1)[:, None]
        self._seen = values > least
        self._values = np.where(self._seen, values, 0.0)
        self._along = (response @ left) * self._seen
        self.rank = self._seen.sum(axis=1)
        self._rss = ((response - (left @ self._along[..., None])[..., 0]) ** 2).sum(axis=1)
        self.least_unexplained = self._rss.min() / max(response @ response, 1e-300)

    def path(self, strength: Floats) -> Path:
        """Zero is least squares. Leave-one-out under a g-prior takes a strength for each row too."""
        return self._deleting(strength) if self._fold.deletes else self._predicting(strength)

    def _predicting(self, strength: Floats) -> Path:
        fold, squares = self._fold, self._values[..., None] ** 2
        penalty = strength * (squares if self._own_shape else 1.0)
        flat = (strength == 0) | self._own_shape
        inverse = 1 / np.where(flat & (squares == 0), np.inf, squares + penalty)
        fit = self._test @ (inverse * (self._values * self._along)[..., None])
        outside = self._outside + np.zeros(self._test.shape[:2])
        if not self._seen.all():
            outside_seen = outside + ((self._test * ~self._seen[:, None]) ** 2).sum(axis=2)
        else:
            outside_seen = outside
        unseen = flat & (outside_seen * fold.weight > SINGULAR)[..., None]
        error = fold.test[:, -1:] - fit
        if not self._in_detail:
            return Path(error, error, error, error, unseen)
        leverage = fold.leverage[:, None] + self._test**2 @ inverse
        leverage += outside[..., None] / np.where(flat, np.inf, strength)
        return Path(error, leverage, *self._evidence(penalty * inverse + (inverse == 0)), unseen)

    def _deleting(self, strength: Floats) -> Path:
        """Adds what shrinkage gives up to the least-squares fit, so nothing cancels near 1."""
        fold = self._fold
        unit = self._test
        if not self._uniform:
            unit = unit * (self._seen / np.where(self._seen, self._values, 1))[:, None]
        fit, own = unit @ self._along[..., None], np.einsum("mik,mik->mi", unit, unit)[..., None]
        weight = fold.weight[:, None]
        kept, error = 1 - weight * (fold.leverage[:, None] + own), fold.test[:, -1:] - fit
        alone = kept <= LEAST_KEPT
        kept[alone] = error[alone] = 0.0
        if self._uniform:
            loss = strength / (1 + strength)
            error, kept = error + fit * loss, kept + weight * own * loss
        else:
            loss = strength / (self._values[..., None] ** 2 + strength)
            error, kept = (
                error + unit @ (loss * self._along[..., None]),
                kept + (weight * unit**2) @ loss,
            )
        unseen = kept == 0
        kept[unseen] = 1.0
        error /= kept
        if not self._in_detail:
            return Path(error, error, error, error, unseen)
        if self._uniform:
            rss = self._rss[:, None, None] + (self._along**2).sum(axis=1)[:, None, None] * loss
            log_determinant = -self._values.shape[1] * np.log(np.maximum(loss, 1e-300))
        else:
            rss, log_determinant = self._evidence(loss)
        rss = rss - weight * error**2 * kept
        return Path(error, (1 / kept - 1) / weight, rss, log_determinant + np.log(kept), unseen)

    def _evidence(self, loss: Floats) -> tuple[Floats, Floats]:
        rss = self._rss[:, None, None] + self._along[:, None] ** 2 @ loss
        return rss, -np.log(np.maximum(loss, 1e-300)).sum(axis=1, keepdims=True)
