"""Where chains and local searches start, so that they do not miss terms that only work together."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from modelavg._types import Bools
from modelavg.design.rank import Projection, invert, triangle
from modelavg.design.space import Space

_MOST_COLUMNS, _LEAST_DOF = 2000, 10
_RIDGE_ROOT = 1e-10  # on unit columns: it gives dependent ones a fit, and spares near-copies


def dispersed_starts(space: Space, count: int, rng: np.random.Generator) -> Bools:
    """From empty to large."""
    n_terms = len(space.names)
    starts = np.zeros((count, n_terms), dtype=bool)
    most = min(n_terms, space.max_columns if n_terms <= 64 else min(space.max_columns // 2, 8))
    for start, tries in zip(starts, np.linspace(0, most, count).round(), strict=True):
        start[:] = _filled(space, rng.choice(n_terms, int(tries), replace=False))
    return starts


def needed_in_full_model(space: Space, plain: Projection, n_rows: float) -> Bools:
    """The terms that least squares on all columns finds significant, as far as there is room."""
    width = space.n_columns
    dof = n_rows - len(plain.root) - width
    if width > _MOST_COLUMNS or dof < _LEAST_DOF:
        return _filled(space, [])
    unit = plain.residual / np.maximum(plain.lengths, 1e-300)
    upper = triangle(np.vstack([unit, _RIDGE_ROOT * np.eye(width, width + 1)]))
    root = invert(upper[:-1, :-1])
    loss = (root @ upper[:-1, -1]) ** 2 / np.einsum("ij,ij->i", root, root)
    loss = space.by_term(loss * (loss > 2 * np.log(width) * upper[-1, -1] ** 2 / dof))
    return _filled(space, np.argsort(-loss, kind="stable")[: np.count_nonzero(loss)])


def _filled(space: Space, candidates: Iterable[int]) -> Bools:
    """With each of these terms that still fits, and its margins."""
    model = np.zeros(len(space.names), dtype=bool)
    for term in candidates:
        larger = model.copy()
        larger[[term, *space.margins[term]]] = True
        if larger.sum() <= space.max_terms and space.widths[larger].sum() <= space.max_columns:
            model = larger
    return model
