"""Standard errors of mean held-out losses, and of their differences.

Each fold's rows train the other folds' fits, so the folds' losses are correlated, and the variance
that independent rows would give is too small (Bengio and Grandvalet 2004). What it lacks is the sum
over pairs of folds of (how much fold j moves the loss on fold k) x (how much k moves that on j).
To first order that is at most the variance itself. Where the moves were measured, their sum is
added, within those bounds; with few folds, a bound on it; elsewhere the variance is doubled.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from modelavg._types import Floats, Ints

LEAST_FOLDS = 5
"""With fewer, the moves cannot be told from the folds' own means."""


def independent_units(rows: Ints, groups: Ints | None, time: Ints | None) -> Ints:
    """A code for each held-out row. Rows that share one may depend on each other."""
    units = rows if groups is None else groups[rows]
    if time is None:
        return np.unique(units, return_inverse=True)[1]
    # Neighbours in time are alike, so runs of them count as one: the method of batch means.
    order = np.argsort(time[rows], kind="stable")
    _, first, which = np.unique(units[order], return_index=True, return_inverse=True)
    runs = np.empty(len(rows), dtype=int)
    runs[order] = first.argsort().argsort()[which] // max(1, int(math.sqrt(len(first))))
    return runs


def between_folds(cross: Floats) -> Floats:
    """The covariance that overlap adds to the methods' mean losses, by pair of methods.

    `cross[m, k, j]` is the mean loss's part from fold j's rows under method m fitted without
    fold k. The diagonal, which alone is held out, is not used.
    """
    count = cross.shape[1]
    if count < LEAST_FOLDS:
        return np.full((len(cross),) * 2, np.nan)
    others = ~np.eye(count, dtype=bool)
    moves = cross * others
    for axis in (1, 2) * 4:  # take out each fold's own level, and each fit's
        moves = (moves - moves.sum(axis=axis, keepdims=True) / (count - 1)) * others
    return np.einsum("akj,bjk->ab", moves, moves) * (count - 1) / (count - 3)


def most_between_folds(cross: Floats) -> Floats:
    """A bound on `between_folds`, from a `cross` whose last axis is the independent units.

    Folds can share only that part of a unit's loss which changes from fit to fit.
    """
    moves = cross - cross.mean(axis=1, keepdims=True)
    return np.einsum("aki,bki->ab", moves, moves)


@dataclass(frozen=True)
class Scores:
    """By method, or by pair: the row's method less the column's."""

    loss: Floats
    se: Floats
    difference: Floats
    difference_se: Floats
    p_value: Floats

    @staticmethod
    def of(losses: Floats, weight: Floats, units: Ints, overlap: Floats) -> Scores:
        """`losses` are by method, then row. `overlap` is from `between_folds`, or NaN."""
        from scipy.special import stdtr

        share, count = weight / weight.sum(), int(units.max()) + 1
        loss = losses @ share
        parts = np.array([np.bincount(units, share * own) for own in losses - loss[:, None]])
        parts = parts * (math.sqrt(count / (count - 1)) if count > 1 else np.nan)
        own, difference = overlap.diagonal(), loss[:, None] - loss
        se = _standard_error((parts**2).sum(axis=1), own)
        variance = np.array([((parts - part) ** 2).sum(axis=1) for part in parts])
        difference_se = _standard_error(variance, own[:, None] + own - 2 * overlap)
        # Two methods that are one and the same differ by rounding alone, however steadily.
        same = np.abs(difference) <= 1e-8 * np.abs(loss) + 1e-20 * np.abs(loss).max()
        t = np.where(same, 0.0, np.abs(difference) / np.maximum(difference_se, 1e-300))
        return Scores(loss, se, difference, difference_se, 2 * stdtr(max(count - 1, 1), -t))


def _standard_error(variance: Floats, added: Floats) -> Floats:
    return np.sqrt(variance + np.fmin(np.maximum(added, 0), variance))
