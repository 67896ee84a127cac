"""Nested linear models, which share the factorisation of the largest one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from modelavg._types import Floats, Ints
from modelavg.design.problem import Problem
from modelavg.design.rank import Projection, invert, is_singular


@dataclass(frozen=True)
class Nest:
    root: Floats
    """The inverse of the leading columns' triangle, short of any dependent column.

    A model of the first k columns has the leading k x k block for its own.
    """

    @staticmethod
    def of(problem: Problem, plain: Projection) -> Nest:
        """It holds no model unless they are nested."""
        listed = problem.space.listed
        if problem.kind != "nested" or listed is None:
            return Nest(np.zeros((0, 0)))
        size = min(int(listed.columns.sum(axis=1).max()), len(plain.residual) - 1)
        root = invert(plain.residual[:size, :size])
        with np.errstate(over="ignore", invalid="ignore"):
            dependent = is_singular(root.T[..., None], plain.noise[:size])
        size = int(np.append(dependent, True).argmax())
        return Nest(root[:size, :size])

    def holds(self, columns: Ints) -> bool:
        """Whether a batch of `Models.by_size` is one model of leading columns."""
        count, size = columns.shape
        return count == 1 and 0 < size <= len(self.root) and columns[0, -1] == size - 1

    def whitened(self, rows: Floats) -> Floats:
        """Of the free columns and the response: the leading columns made orthonormal, and it."""
        return np.column_stack([rows[:, : len(self.root)] @ self.root, rows[:, -1]])
