"""Held-out losses, and how far their means and differences can be trusted."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from modelavg._types import Floats, Ints

_LEAST_CHANCE = 1e-15


def row_losses(family: str, loss: str, y: Floats, mean: Floats) -> Floats:
    """A binomial `y` is the share of successes, and its loss is that of one trial."""
    from scipy.special import gammaln

    if loss == "squared":
        return (y - mean) ** 2 + (y * (1 - y) if family == "binomial" else 0.0)
    if family == "poisson":
        mean = np.maximum(mean, _LEAST_CHANCE)
        return mean - y * np.log(mean) + gammaln(y + 1)
    mean = np.clip(mean, _LEAST_CHANCE, 1 - _LEAST_CHANCE)
    return -y * np.log(mean) - (1 - y) * np.log1p(-mean)


def calibration_slopes(y: Floats, predictions: Floats, base: Floats, weight: Floats) -> Floats:
    """Of the response on each method's predictions, both measured from the base model's."""
    moved = predictions - base[:, None]
    spread, residual = weight @ moved**2, y - base
    still = spread <= 1e-12 * (weight @ residual**2)
    return (weight * residual) @ moved / np.where(still, np.nan, spread)


def independent_units(rows: Ints, groups: Ints | None, time: Ints | None) -> Ints:
    """A code for each held-out row. Rows that share one may depend on each other."""
    units = rows if groups is None else groups[rows]
    if time is None:
        return np.unique(units, return_inverse=True)[1]
    # Neighbours in time are alike, so runs of them count as one: the method of batch means.
    order = np.argsort(time[rows], kind="stable")
    _, first, which = np.unique(units[order], return_index=True, return_inverse=True)
    runs = np.empty(len(rows), dtype=int)
    runs[order] = first.argsort().argsort()[which] // max(1, int(math.sqrt(len(first)) / 2))
    return runs


@dataclass(frozen=True)
class Scores:
    """By method, or by pair: the row's method less the column's."""

    loss: Floats
    se: Floats
    difference: Floats
    difference_se: Floats
    p_value: Floats

    @staticmethod
    def of(losses: Floats, weight: Floats, units: Ints, overlap: float) -> Scores:
        """`overlap` multiplies the variances that independent units would give."""
        from scipy.special import stdtr

        share, count = weight / weight.sum(), int(units.max()) + 1
        loss = share @ losses
        parts = np.array([np.bincount(units, share * column) for column in (losses - loss).T])
        factor = overlap * count / (count - 1) if count > 1 else np.nan
        se = np.sqrt(factor * (parts**2).sum(axis=1))
        difference = loss[:, None] - loss
        difference_se = np.sqrt([factor * ((parts - own) ** 2).sum(axis=1) for own in parts])
        # Two methods that are one and the same differ by rounding alone, however steadily.
        same = np.abs(difference) <= 1e-8 * np.abs(loss) + 1e-20 * np.abs(loss).max()
        t = np.where(same, 0.0, np.abs(difference) / np.maximum(difference_se, 1e-300))
        return Scores(loss, se, difference, difference_se, 2 * stdtr(max(count - 1, 1), -t))
