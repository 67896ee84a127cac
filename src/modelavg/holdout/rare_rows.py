"""Held-out rows that a term cannot predict, such as the only row of a factor's level.

Without a ridge, a model that holds the term falls back on the base model there. Scoring that error
would charge the term for all that the other terms explain, so these rows count for no candidate.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from modelavg._types import Bools
from modelavg.design.problem import Problem
from modelavg.design.rank import Projection, is_singular
from modelavg.families.linear import plain_roots
from modelavg.holdout.folds import Fold
from modelavg.holdout.spectrum import Spectrum

_BATCH = 1 << 19


def rare_rows(problem: Problem, plain: Projection, folds: Sequence[Fold]) -> list[Bools]:
    """By fold, over its held-out rows.

    A term keeps its charge if it is one column that marks one row, and so has nothing else to
    offer; or if it fails on most rows, as a factor that names the held-out groups does.
    """
    space, edges = problem.space, np.cumsum([len(fold.rows) for fold in folds])
    counts = np.concatenate([fold.counts for fold in folds])
    rare = np.zeros(len(counts), dtype=bool)
    terms = np.eye(len(space.names), dtype=bool)
    terms[tuple(space.margin_pairs)] = True
    terms = terms[space.allows(terms) if space.listed is None else space.listed.terms.any(axis=0)]
    for _, columns in space.models(terms).by_size(_BATCH // (len(rare) + len(plain.residual))):
        size = columns.shape[1]
        if size <= folds[0].deletes or size >= problem.dof:
            continue
        roots = plain_roots(plain, columns)
        regular = ~is_singular(roots, plain.noise[columns])
        if not regular.any():
            continue
        spectra = (Spectrum(fold, columns[regular], roots[regular], True, False) for fold in folds)
        blind = np.hstack([each.path(np.zeros((1, 1, 1))).unseen[..., 0] for each in spectra])
        excused = (blind.sum(axis=1) > (size == 1)) & (blind @ counts < counts.sum() / 2)
        rare |= blind[excused].any(axis=0)
    return np.split(rare & (rare @ counts < counts.sum() / 2), edges[:-1])
