"""Whether a list's models bound a function, as in section 3.1.2 of Clarke (2003)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from modelavg._types import Floats
from modelavg.weights.squares import solve_simplex

_ROUNDING = 1e-9  # of the function's spread


@dataclass(frozen=True, eq=False)
class Bracketing:
    """True if on every row some model is at or below the function, and some at or above."""

    share: float
    """Of the rows, those on which that holds."""
    nearest_error: float
    """The mean squared error of the nearest single model, over the function's variance."""
    average_error: float
    """The same for the nearest weighted average. It is zero inside the list's convex hull."""
    weights: pd.Series
    """Of that average."""

    def __bool__(self) -> bool:
        return self.share == 1


def bracketing(function: Floats, curves: Floats, labels: Sequence[str]) -> Bracketing:
    """`curves` is rows by models."""
    errors = (curves - function[:, None]) / (function.std() or 1.0)
    between = (errors.min(axis=1) <= _ROUNDING) & (errors.max(axis=1) >= -_ROUNDING)
    errors[np.abs(errors) <= _ROUNDING] = 0.0
    average = solve_simplex(errors)
    return Bracketing(
        share=float(between.mean()),
        nearest_error=float(np.square(errors).mean(axis=0).min()),
        average_error=average.objective / len(function),
        weights=pd.Series(average.weights, pd.Index(labels, name="model"), name="weight"),
    )


def best_fits(x: Floats, held: Sequence[Sequence[int]], function: Floats, centre: bool) -> Floats:
    """Rows by models: each model's least-squares fit to the function, from the columns `held`."""
    level = function.mean() * centre
    x = x - x.mean(axis=0) * centre
    lengths = np.linalg.norm(x, axis=0)
    x /= np.where(lengths > 0, lengths, 1)
    reduced = np.asarray(np.linalg.qr(np.column_stack([x, function - level]), mode="r"))
    slopes = np.zeros((x.shape[1], len(held)))
    for own, columns in zip(slopes.T, map(list, held), strict=True):
        own[columns] = np.linalg.lstsq(reduced[:, columns], reduced[:, -1], rcond=1e-10)[0]
    return level + x @ slopes
