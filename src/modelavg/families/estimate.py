"""The mean and covariance of the working coefficients, and how mixtures of them combine."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from modelavg._types import Floats, Ints
from modelavg.design.rank import r_factor

WIDEST_DENSE = 2000
"""With more columns, matrices over them are kept as `scipy.sparse` CSR arrays."""
_CENTRED_ABOVE = 0.01


@dataclass(frozen=True)
class Estimate:
    mean: Floats
    root: Any
    """root.T @ root is the covariance. A root keeps predictions' sds exact on collinear columns."""
    noise_variance: float

    def transformed(self, matrix: Floats, offset: Floats, more_root: Floats) -> Estimate:
        """Of offset + matrix @ coefficients, plus an independent error."""
        root = compress([self.root @ matrix.T, more_root])
        return Estimate(offset + matrix @ self.mean, root, self.noise_variance)

    def led_by(self, matrix: Floats, offset: Floats, own_root: Floats) -> Estimate:
        """With offset + matrix @ coefficients, plus an independent error, in front of them."""
        lead, rest = self.root @ matrix.T, self.root
        if isinstance(rest, np.ndarray):
            both = np.hstack([lead, rest])
        else:
            from scipy.sparse import csr_array, hstack

            both = hstack([csr_array(lead), rest], format="csr")
        root = compress([both, np.pad(own_root, [(0, 0), (0, len(self.mean))])])
        return Estimate(
            np.append(offset + matrix @ self.mean, self.mean), root, self.noise_variance
        )


class Spread(NamedTuple):
    """Models of one size: their weights and columns, and their means and covariances' roots."""

    weight: Floats
    columns: Ints
    mean: Floats
    roots: Floats


def stacked(matrices: Sequence[Any]) -> Any:
    """One above another; sparse if any is."""
    if all(isinstance(matrix, np.ndarray) for matrix in matrices):
        return np.concatenate(matrices)
    from scipy.sparse import csr_array, vstack

    return vstack([csr_array(matrix) for matrix in matrices], format="csr")


def compress(roots: Sequence[Any]) -> Any:
    """A root of the sum of several covariances: a short one, unless it is to stay sparse."""
    total = stacked(roots)
    tall = isinstance(total, np.ndarray) and len(total) > 4 * total.shape[1]
    return r_factor(total) if tall else total


def scattered(columns: Ints, values: Floats, width: int) -> Any:
    """A matrix with each row's values in its columns; sparse if it is very wide."""
    if width <= WIDEST_DENSE:
        matrix = np.zeros((len(values), width))
        np.put_along_axis(matrix, columns, values, axis=1)
        return matrix
    from scipy.sparse import csr_array

    starts = np.arange(len(values) + 1) * values.shape[1]
    return csr_array((values.ravel(), columns.ravel(), starts), (len(values), width))


def mixture_estimate(spreads: Iterable[Spread], width: int, noise: float) -> Estimate:
    """Of many models, whose weights sum to one."""
    spreads = [Spread._make(field[part.weight > 0] for field in part) for part in spreads]
    mean, held = np.zeros((2, width))
    for weight, columns, own, _ in spreads:
        mean += np.bincount(columns.ravel(), (weight[:, None] * own).ravel(), width)
        held += np.bincount(columns.ravel(), weight.repeat(columns.shape[1]), width)
    # Centring fills a column in. Left uncentred, a rare one's variance is at most 1% too high.
    centred = np.flatnonzero((held > _CENTRED_ABOVE) | (width <= WIDEST_DENSE))
    root = np.zeros((0, width))
    for weight, columns, own, roots in spreads:
        scale, count = np.sqrt(weight)[:, None], roots.shape[1]
        between = scattered(columns, scale * own, width) - scattered(
            np.tile(centred, (len(weight), 1)), scale * mean[centred], width
        )
        local = (scale[..., None] * roots).reshape(len(weight) * count, columns.shape[1])
        root = compress([root, between, scattered(columns.repeat(count, axis=0), local, width)])
    return Estimate(mean, root, noise)


def root_of(covariance: Floats) -> Floats:
    """Of a matrix that is positive semi-definite but for rounding."""
    sd = np.sqrt(np.maximum(covariance.diagonal(), 0))
    unit = np.where(sd > 0, sd, np.inf)
    values, vectors = np.linalg.eigh(np.clip(covariance / unit / unit[:, None], -1, 1))
    return (vectors * np.sqrt(np.maximum(values, 0))).T * sd


def blend(estimates: Sequence[Estimate], weights: Floats) -> Estimate:
    """Of the mixture: the variance within the parts, plus that between them."""
    means = np.array([estimate.mean for estimate in estimates])
    mean = weights @ means
    within = [np.sqrt(w) * estimate.root for w, estimate in zip(weights, estimates, strict=True)]
    root = compress([*within, np.sqrt(weights)[:, None] * (means - mean)])
    return Estimate(mean, root, float(weights @ [e.noise_variance for e in estimates]))
