"""Inclusion probabilities from the chains' paths, with their Monte Carlo errors."""

from __future__ import annotations

import math

import numpy as np

from modelavg._types import Floats
from modelavg.search.sampling.moves import Stretch

_LEAST_DOUBT = 30.0  # draws on a term's rarer side, for its covariances to be of use
_MOST_CONTROLS = 200


def estimate_inclusion(rounds: list[tuple[Stretch, float]]) -> tuple[Floats, Floats]:
    """Each chain's probabilities, and the standard error of their mean.

    A round comes with the duration of its legs.
    """
    from scipy.special import stdtrit

    times = np.array([part.scores.shape[1] * time for part, time in rounds])
    inclusion = np.average([part.inclusion for part, _ in rounds], axis=0, weights=times)
    count, n_draws = len(inclusion), sum(part.scores.size for part, _ in rounds)
    # The chains cannot see models so rare that all their time holds no visit.
    least = 2 / n_draws
    if rounds[0][0].controls.size:
        inclusion, least = _controlled(inclusion, rounds, times), 0.3 / (count * times.sum())
    # Widened for few chains, so that twice the error covers 95%.
    error = inclusion.std(axis=0, ddof=1) / math.sqrt(count) * max(stdtrit(count - 1, 0.975) / 2, 1)
    return np.clip(inclusion, 0, 1), np.maximum(error, least)


def _controlled(chances: Floats, rounds: list[tuple[Stretch, float]], times: Floats) -> Floats:
    """By the control variates of Dellaportas and Kontoyiannis (2012), where they help.

    A term's conditional probability less its presence has mean zero. With a multiple of each, the
    error would vanish if those probabilities were linear in the other terms.
    """
    mean, n_draws = chances.mean(axis=0), sum(part.scores.size for part, _ in rounds)
    doubt = mean * (1 - mean)
    terms = np.argsort(-doubt)[: min(np.sum(doubt * n_draws > _LEAST_DOUBT), _MOST_CONTROLS)]
    if len(chances) < 16 or not len(terms):  # too few chains could not tell whether they help
        return chances
    controls = np.average([part.controls[..., terms] for part, _ in rounds], axis=0, weights=times)
    covariance = np.zeros((len(terms), len(terms)))
    for (part, _), share in zip(rounds, times / times.sum(), strict=True):
        drawn = (part.packed[..., terms >> 3] >> (7 - terms & 7).astype(np.uint8)) & 1
        centred = drawn.reshape(-1, len(terms)) - mean[terms]
        covariance += centred.T @ centred * (share / len(centred))
    noise = np.outer(doubt[terms], doubt[terms]) / n_draws
    covariance *= covariance**2 / (covariance**2 + 4 * noise)
    np.fill_diagonal(covariance, doubt[terms])
    plain, presence = chances[:, terms], controls[:, 0]
    variance = np.maximum(controls[:, 1].mean(axis=0), 1e-12)
    better = presence + (plain - presence) / variance @ covariance
    sound = (better.var(axis=0) < plain.var(axis=0)) & (np.abs(better - 0.5) < 0.5).all(axis=0)
    chances = chances.copy()
    chances[:, terms[sound]] = better[:, sound]
    return chances
