"""The mean and covariance of the working coefficients, and how mixtures of them combine."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from modelavg._types import Floats, Ints
from modelavg.design.rank import r_factor


@dataclass(frozen=True)
class Estimate:
    mean: Floats
    root: Floats
    """root.T @ root is the covariance. A root keeps predictions' sds exact on collinear columns."""
    noise_variance: float

    def transformed(self, matrix: Floats, offset: Floats, more_root: Floats) -> Estimate:
        """Of offset + matrix @ coefficients, plus an independent error."""
        root = compress([self.root @ matrix.T, more_root])
        return Estimate(offset + matrix @ self.mean, root, self.noise_variance)


def compress(roots: Iterable[Floats]) -> Floats:
    """A short root of the sum of several covariances."""
    total = None
    for root in roots:
        total = root if total is None else np.concatenate([total, root])
        if len(total) > 4 * total.shape[1]:
            total = r_factor(total)
    assert total is not None
    return total


def mixture_estimate(
    means: Floats, weights: Floats, spreads: Iterable[tuple[Ints, Ints, Floats]], noise: float
) -> Estimate:
    """Of many models. Each spread is a batch's places, its columns, and its covariances' roots."""
    mean = weights @ means

    def roots() -> Iterator[Floats]:
        yield np.sqrt(weights)[:, None] * (means - mean)
        for index, columns, local in spreads:
            wide = np.zeros((*local.shape[:2], len(mean)))
            scaled = local * np.sqrt(weights[index])[:, None, None]
            np.put_along_axis(wide, columns[:, None], scaled, axis=2)
            yield wide.reshape(len(wide) * wide.shape[1], len(mean))

    return Estimate(mean, compress(roots()), noise)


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
