"""Pseudo-BMA weights. These functions take float arrays and check nothing."""

import numpy as np

from modelavg._errors import InputError
from modelavg._types import Floats
from modelavg.weights.copies import find_copies
from modelavg.weights.record import Weights

_BATCH_CELLS = 1 << 21  # the most random numbers, or scores, held at once
_LOWEST_LOG = -1e100  # as good as any lower finite value, and its square does not overflow


def solve_pseudo_bma(
    log_density: Floats, counts: Floats | None, n_draws: int, generator: np.random.Generator | None
) -> Weights:
    """The softmax of the total log scores, averaged over a bootstrap if given a generator."""
    counts = np.ones(len(log_density)) if counts is None else counts
    possible = np.isfinite(log_density).all(axis=0)
    if not possible.any():
        raise InputError(
            "Every column of log_density has a -inf, so every model has pseudo-BMA weight zero. "
            "Use log_score, which lets models cover for one another."
        )
    scores = log_density[:, possible]
    scores = np.maximum(scores - scores.max(axis=1, keepdims=True), _LOWEST_LOG)
    # The offset gives a column that is best in every row a length to measure rounding against.
    copies = find_copies(scores - 1.0)
    scores = copies.distinct(scores)
    weights = np.zeros(log_density.shape[1])
    weights[possible] = copies.split(
        _softmax(counts @ scores)
        if generator is None
        else _bootstrap(scores, counts, n_draws, generator)
    )

    # Stay in logs: these weights can leave a row with a density that underflows.
    used = weights > 0.0
    log_mixture = np.logaddexp.reduce(log_density[:, used] + np.log(weights[used]), axis=1)
    log_ratios = log_density + (np.log(counts / counts.sum()) - log_mixture)[:, None]
    # By Jensen's inequality, no weights gain more per row than the log of the largest slope.
    gap = max(float(np.logaddexp.reduce(log_ratios, axis=0).max()), 0.0)
    return Weights(weights, -float(counts @ log_mixture), gap)


def _bootstrap(
    scores: Floats, counts: Floats, n_draws: int, generator: np.random.Generator
) -> Floats:
    # Merge equal rows and sort by a key that ignores the order of the columns, so that a row
    # meets the same random numbers however the input is arranged.
    scores, row_of = np.unique(scores, axis=0, return_inverse=True)
    order = np.argsort(scores.min(axis=1), kind="stable")
    scores, counts = scores[order], np.bincount(row_of.ravel(), counts)[order].astype(float)

    total = np.zeros(scores.shape[1])
    batch = max(1, _BATCH_CELLS // max(scores.shape))
    for done in range(0, n_draws, batch):
        shares = generator.dirichlet(counts, min(batch, n_draws - done))
        total += _softmax(counts.sum() * (shares @ scores)).sum(axis=0)
    return total / n_draws


def _softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
