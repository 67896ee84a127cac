"""Regressing some columns out of others, and telling dependence from rounding error."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from modelavg._types import Bools, Floats, Ints

SINGULAR = 1e-11
"""The least pivot of cross-products, for columns of unit length, that is more than rounding."""


def r_factor(matrix: Floats) -> Floats:
    """The R of a QR factorisation, which has no more rows than the matrix."""
    if matrix.ndim == 2 and matrix.shape[1] > 2 * len(matrix) > 0:
        # The first columns settle the rotation, and one product applies it without copies.
        rotation, square = np.linalg.qr(matrix[:, : len(matrix)])
        upper = (matrix.T @ rotation).T
        upper[:, : len(matrix)] = square
        return upper
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def column_lengths(matrix: Floats) -> Floats:
    """In any units, even those whose squares overflow or underflow."""
    lengths = np.sqrt(np.einsum("ij,ij->j", matrix, matrix))
    if (extreme := ~((lengths > 1e-140) & (lengths < 1e140))).any():
        lengths[extreme] = np.hypot.reduce(matrix[:, extreme], axis=0, initial=0.0)
    return lengths


def triangle(matrix: Floats) -> Floats:
    """The square R of a QR factorisation, of one matrix or of a stack."""
    factor = r_factor(matrix)
    short = matrix.shape[-1] - factor.shape[-2]
    return np.pad(factor, [(0, 0)] * (factor.ndim - 2) + [(0, short), (0, 0)]) if short else factor


def upper_root(roots: Floats) -> Floats:
    """For many wide matrices W, upper triangles U with U U' = W W' and a positive diagonal."""
    upper = triangle(roots[:, ::-1].transpose(0, 2, 1)).transpose(0, 2, 1)[:, ::-1, ::-1]
    return upper * np.where(np.einsum("mii->mi", upper) < 0, -1, 1)[:, None]


def invert(upper: Floats) -> Floats:
    """Of triangles. A zero pivot gives huge entries, which `is_singular` then reports."""
    diagonal = np.arange(upper.shape[-1])
    pivots = upper[..., diagonal, diagonal]
    if (np.abs(pivots) < 1e-30).any():
        upper = upper.copy()
        upper[..., diagonal, diagonal] = np.where(np.abs(pivots) < 1e-30, 1e-30, pivots)
    return np.asarray(np.linalg.inv(upper))


def is_singular(inverse: Floats, noise: Floats) -> Bools:
    """Whether some column is within the columns' `noise` of the span of those before it."""
    return ~(np.abs(inverse * noise[..., None]).sum(axis=-2) < 1).all(axis=-1)


@dataclass(frozen=True)
class Projection:
    """The regression of some columns on others, the `given` ones."""

    residual: Floats
    """A factor of the residuals' cross-products."""
    noise: Floats
    coefficients: Floats
    root: Floats
    """root @ root.T is the inverse of the given columns' cross-products."""
    singular: bool

    @property
    def log_determinant(self) -> float:
        """Of the given columns' cross-products."""
        return -2 * float(np.log(np.abs(self.root.diagonal())).sum())

    @property
    def lengths(self) -> Floats:
        return column_lengths(self.residual)


def project(factor: Floats, noise: Floats, given: Ints, others: Ints) -> Projection:
    count = len(given)
    upper = r_factor(factor[:, np.concatenate([given, others])])
    if len(upper) <= count:
        upper = np.pad(upper, [(0, count + 1 - len(upper)), (0, 0)])
    root = invert(upper[:count, :count])
    singular = bool(is_singular(root, noise[given]))
    coefficients = (np.zeros_like(root) if singular else root) @ upper[:count, count:]
    carried = noise[others] + noise[given] @ np.abs(coefficients)
    return Projection(upper[count:, count:], carried, coefficients, root, singular)
