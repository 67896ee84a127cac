"""Fixed points that stand for a normal population."""

from __future__ import annotations

import math

import numpy as np

from modelavg._types import Bools, Floats


def typical_rows(count: int, bent: bool, root: Floats | None) -> Floats:
    """Rows from which transforms learn their knots and scales."""
    half = _half_sample(count, bent)
    half = half if root is None else half @ root
    return np.asfortranarray(np.concatenate([half, -half]))


def quadrature(bent: Bools, root: Floats | None) -> tuple[Floats, Floats]:
    """Points and weights whose covariance and odd moments are exact, as linear terms need.

    The `bent` covariates, which enter some term nonlinearly, are spread wider and weighted back:
    much of a power's or a product's second moment lies in the tails.
    """
    order, n_bent = np.argsort(~bent, kind="stable"), int(bent.sum())
    half = _half_sample(len(bent), n_bent > 0)
    # This keeps the weights' variance bounded in any dimension.
    variance = 1 + 1.2 / math.sqrt(max(n_bent, 1))
    weights = np.exp((1 - variance) / 2 * (half[:, :n_bent] ** 2).sum(axis=1))
    weights /= weights.sum()
    half[:, :n_bent] *= math.sqrt(variance)
    half = half @ np.linalg.inv(np.linalg.cholesky(half.T * weights @ half).T)
    if root is not None:
        half = half @ np.linalg.qr(root[:, order], mode="r")
    half = half[:, np.argsort(order)]
    return np.asfortranarray(np.concatenate([half, -half])), np.tile(weights / 2, 2)


def _half_sample(count: int, long: bool) -> Floats:
    """Standard normal rows, to be used with their negatives. A `long` sample is Sobol's."""
    bits = (2 * count + 64).bit_length()
    if not long:
        return np.random.default_rng(0).standard_normal((2**bits, count))

    from scipy.special import ndtri
    from scipy.stats import qmc

    bits = max(bits, min(15, 20 - count.bit_length()))
    cells = np.floor(qmc.Sobol(count, seed=0).random_base2(bits) * 2**bits)
    return np.asarray(ndtri((cells + 0.5) / 2**bits))
