"""Where chains start, so that they do not miss terms that only work together."""

from __future__ import annotations

import numpy as np

from modelavg._types import Bools
from modelavg.design.rank import Projection, invert, triangle
from modelavg.design.space import Space

_MOST_COLUMNS = 2000
_RIDGE_ROOT = 1e-10  # on unit columns: it gives dependent ones a fit, and spares near-copies


def dispersed_starts(space: Space, count: int, rng: np.random.Generator) -> Bools:
    """From empty to large."""
    n_terms = len(space.names)
    starts = np.zeros((count, n_terms), dtype=bool)
    most = min(n_terms, space.max_columns if n_terms <= 64 else min(space.max_columns // 2, 8))
    for start, tries in zip(starts, np.linspace(0, most, count).round(), strict=True):
        for term in rng.choice(n_terms, int(tries), replace=False):
            larger = start.copy()
            larger[[term, *space.margins[term]]] = True
            if larger.sum() <= space.max_terms and space.widths[larger].sum() <= space.max_columns:
                start[:] = larger
    return starts


def needed_in_full_model(space: Space, plain: Projection, dof: float) -> Bools:
    """The terms that least squares on all columns finds significant, with their margins.

    `dof` is the number of rows, less the base model's columns.
    """
    terms, width = np.zeros(len(space.names), dtype=bool), space.n_columns
    if width > _MOST_COLUMNS or dof <= width:
        return terms
    unit = plain.residual / np.maximum(plain.lengths, 1e-300)
    upper = triangle(np.vstack([unit, _RIDGE_ROOT * np.eye(width, width + 1)]))
    root = invert(upper[:-1, :-1])
    loss = (root @ upper[:-1, -1]) ** 2 / np.einsum("ij,ij->i", root, root)
    noise = upper[-1, -1] ** 2 / (dof - width)
    for term in np.flatnonzero(space.by_term(loss > 2 * np.log(width) * noise)).tolist():
        terms[[term, *space.margins[term]]] = True
    return terms
