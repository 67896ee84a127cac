"""Find candidates that are copies of one another, so that they can share a weight equally."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from modelavg._types import Bools, Floats, Ints

_TOLERANCE = 1e-10


class Copies(NamedTuple):
    """Groups of equal columns. Both fields are None in the usual case, where all differ."""

    leaders: Ints | None = None  # one column from each group
    group: Ints | None = None  # for each column, the position of its leader in `leaders`

    def distinct(self, values: Floats) -> Floats:
        """Keep one entry per group along the last axis."""
        return values if self.leaders is None else values[..., self.leaders]

    def merge(self, weights: Floats) -> Floats:
        """Add up the weights within each group."""
        return weights if self.group is None else np.bincount(self.group, weights).astype(float)

    def split(self, weights: Floats) -> Floats:
        """Share each group's weight equally between its columns."""
        return weights if self.group is None else (weights / np.bincount(self.group))[self.group]


def column_norms(matrix: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->j", matrix, matrix))


def find_copies(matrix: Floats, also: Floats | None = None) -> Copies:
    """Group the columns that agree to 1e-10 of their length, in `matrix` and in `also`.

    Copies have nearly the same projection on any direction, so only neighbours in the order of
    one projection need to be compared in full.
    """
    n_rows, n_columns = matrix.shape
    slack = _TOLERANCE * column_norms(matrix)
    shadow = _direction(n_rows) @ matrix
    pending = shadow.argsort()
    leader_of = None
    while len(pending) > 1:
        ordered = shadow[pending]
        follows = ordered[1:] - ordered[:-1] <= slack[pending[1:]]
        if not np.count_nonzero(follows):
            break
        if leader_of is None:
            leader_of = np.arange(n_columns)
        # Compare each run of neighbours with its first; those that differ go round again.
        starts_run = np.concatenate([[True], ~follows])
        first = pending[starts_run][starts_run.cumsum() - 1][~starts_run]
        pending = pending[~starts_run]
        same = _agree(matrix[:, pending], matrix[:, first])
        if also is not None:
            same &= _agree(also[:, pending], also[:, first])
        leader_of[pending[same]] = first[same]
        pending = pending[~same]
    if leader_of is None:
        return Copies()
    is_leader = leader_of == np.arange(n_columns)
    return Copies(np.flatnonzero(is_leader), (is_leader.cumsum() - 1)[leader_of])


def _agree(left: Floats, right: Floats) -> Bools:
    return column_norms(left - right) <= _TOLERANCE * column_norms(right)


@lru_cache(maxsize=8)
def _direction(length: int) -> Floats:
    """A fixed unit vector that no pattern in the data is likely to be orthogonal to."""
    direction = np.random.default_rng(0).standard_normal(length)
    return direction / np.linalg.norm(direction)
