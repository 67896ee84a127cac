"""Two distances between models. Each is a squared Euclidean one, in units of one term."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from modelavg._errors import InputError
from modelavg._types import Floats
from modelavg.design.records import Design
from modelavg.design.scaling import reduce_rows
from modelavg.model_geometry.reading import Model

_ROUNDING = 1e-9


def term_distances(models: Sequence[Model], n_from: int) -> Floats:
    """From the first `n_from` models to all: the number of terms that only one of two holds."""
    places: dict[object, int] = {}
    held = [[places.setdefault(frozenset(t), len(places)) for t in m.terms] for m in models]
    has = np.zeros((len(models), len(places)))
    for row, terms in zip(has, held, strict=True):
        row[terms] = 1
    sizes = has.sum(axis=1)
    return (sizes[:n_from, None] + sizes - 2 * has[:n_from] @ has.T).astype(int)


def function_distances(design: Design, n_from: int) -> Floats:
    """The expected squared difference of two models' best fits to one random function.

    That function has a standard normal coefficient in each orthonormal direction. A fit is a
    projection, so the expectation is the squared Frobenius norm of P - Q. With uncorrelated terms
    it counts the columns that the models do not share.
    """
    reduction, lead = reduce_rows(design.sample, design.intercept), int(design.intercept)
    factor, noise = reduction.factor[lead:, lead:-1], reduction.noise[lead:-1]
    assert design.written is not None
    columns = [list(model.columns) for model in design.written]
    bases = [_basis(factor[:, held] / noise[held]) for held in columns]
    sizes = np.array([basis.shape[1] for basis in bases])
    if 0 < len(design.rows) - lead <= sizes.max():
        raise InputError(
            f"A model can fit any function on these {len(design.rows)} rows, so they cannot "
            "measure its distances. Give more rows, or use metric='terms'."
        )
    every, owner = np.hstack(bases), np.repeat(np.arange(len(bases)), sizes)
    shared = np.array(
        [
            np.bincount(owner, np.square(basis.T @ every).sum(axis=0), len(bases))
            for basis in bases[:n_from]
        ]
    )
    distances = sizes[:n_from, None] + sizes - 2 * shared
    square = distances[:, :n_from]
    square[:] = (square + square.T) / 2
    return np.where(distances < _ROUNDING, 0.0, distances)


def _basis(columns: Floats) -> Floats:
    """Orthonormal, for columns in units of their rounding error."""
    vectors, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    return vectors[:, lengths > 1]


def flatten(distances: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Classical scaling: points in a plane, and the share of the spread along each axis."""
    from scipy.linalg import eigh

    count = len(distances)
    # Half by weight, so that the many light models do not decide the view.
    mass = (weights + 1 / count) / 2
    to_centre = distances @ mass
    products = (to_centre[:, None] + to_centre - mass @ to_centre - distances) / 2
    root = np.sqrt(mass)
    weighted = root[:, None] * products * root
    spreads, vectors = eigh(weighted, subset_by_index=(max(count - 2, 0), count - 1))
    spreads = np.where(spreads > _ROUNDING, spreads, 0.0)[::-1]
    points = vectors[:, ::-1] * np.sqrt(spreads) / root[:, None]
    points *= np.where(points[np.abs(points).argmax(axis=0), range(len(spreads))] < 0, -1, 1)
    short = 2 - len(spreads)
    shares = spreads / max(weighted.trace(), _ROUNDING)
    return np.pad(points, [(0, 0), (0, short)]), np.pad(shares, (0, short))
