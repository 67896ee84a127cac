"""The noise that reweighting cannot show: a fit follows a row of high leverage at any weight."""

from __future__ import annotations

import numpy as np

from modelavg._types import Floats
from modelavg.design.problem import Problem
from modelavg.result.fitted import Fitted

_HIGH_LEVERAGE = 0.19  # as in a level of five rows or fewer


def hidden_noise(fit: Fitted, problem: Problem, draws: int, rng: np.random.Generator) -> Floats:
    """By draw: what to add to the working coefficients of a least-squares or g-prior stack.

    A row of leverage h shows only 1 - h of its noise variance in its residual. This is the rest.
    """
    top, mean = fit.outcome.top[fit.outcome.top.score != 0], fit.outcome.mean
    if problem.family != "gaussian" or any(fit.priors[at].normal for at in top.prior):
        return np.zeros((draws, len(mean)))
    sample = problem.design.sample
    rows = fit.scaling.weighted(sample)
    x, influence = rows[:, :-1], np.zeros((len(mean), len(rows)))
    for columns, weight in zip(top.models.columns, top.score, strict=True):
        held = np.append(np.ones(problem.n_base, dtype=bool), columns)
        influence[held] += weight * np.linalg.pinv(x[:, held])
    leverage = np.einsum("ik,ki->i", x, influence)
    variance = np.sum((rows[:, -1] - x @ mean) ** 2) / max(problem.n - leverage.sum(), 1)
    high = np.flatnonzero(leverage > _HIGH_LEVERAGE)
    high = high[np.lexsort((leverage[high], sample.y[high]))]  # whatever the order of the rows
    spread = influence[:, high] * np.sqrt(variance * leverage[high])
    return rng.standard_normal((draws, len(high))) @ spread.T
