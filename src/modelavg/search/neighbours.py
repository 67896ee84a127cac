"""A cheap opinion on which terms to add to a model, or drop, to help a stack.

It is that of least squares under leave-one-out, whatever the family, prior, loss and folds. So it
only ever proposes models, which are then scored properly.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from modelavg._simd import LANES, wide_zeros
from modelavg._types import Bools, Floats, Ints
from modelavg.design.problem import Problem
from modelavg.families.newton import GlmRows
from modelavg.families.quadratic import working_rows
from modelavg.search.neighbour_kernel import LEAST_KEPT, price_flips

_SCREENED = 128
_MOST_STEPS = 100


class _Fit(NamedTuple):
    held: Ints
    solver: Floats
    """From any vector of rows to its coefficients on the model's columns."""
    residual: Floats
    leverage: Floats

    @property
    def errors(self) -> Floats:
        return self.residual / np.maximum(1 - self.leverage, LEAST_KEPT)


class Neighbours:
    def __init__(self, problem: Problem) -> None:
        self._space = problem.space
        if problem.family == "gaussian":
            rows = problem.reduction.scaling.weighted(problem.design.sample).T
        else:
            data = GlmRows(problem)
            rows = working_rows(data, data.base_start @ data.columns[: problem.n_base])[0]
        rows = np.pad(rows, ((0, 0), (0, -rows.shape[1] % LANES)))
        base = np.linalg.qr(rows[: problem.n_base].T)[0]
        rows = rows[problem.n_base :] - rows[problem.n_base :] @ base @ base.T
        rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)
        self._x, self._y, self._leverage = rows[:-1], rows[-1], np.sum(base**2, axis=1)

    def errors(self, terms: Bools) -> Floats:
        return self._fit(terms).errors

    def climb(self, start: Bools, dual: Floats | None, breadth: int) -> Bools:
        """The `breadth` best neighbours of `start`, and the end of a greedy walk from it.

        Models are better whose errors point less along `dual`; without one, that have less error.
        """
        gains = self._gains(start, dual)
        best = np.argsort(-gains, kind="stable")[: min(breadth, np.isfinite(gains).sum())]
        found = np.tile(start, (len(best) + 1, 1))
        found[np.arange(len(best)), best] ^= True
        for _ in range(_MOST_STEPS):
            if gains.max() <= 1e-9:
                break
            found[-1, gains.argmax()] ^= True
            gains = self._gains(found[-1], dual)
        return found

    def _fit(self, terms: Bools) -> _Fit:
        held = self._space.columns_of(np.flatnonzero(terms).tolist())
        x = self._x[held]
        solver = np.linalg.inv(x @ x.T + 1e-9 * np.eye(len(x))) @ x
        leverage = self._leverage + np.einsum("ki,ki->i", solver, x)
        return _Fit(held, solver, self._y - solver @ self._y @ x, leverage)

    def _gains(self, terms: Bools, dual: Floats | None) -> Floats:
        """By term, of a flip; -inf if it is not allowed. A factor's is its columns' sum."""
        space, fit, x = self._space, self._fit(terms), self._x
        allowed = space.may_flip(terms)
        outside = np.flatnonzero(allowed & ~terms)
        if len(outside) > _SCREENED:
            aim = fit.residual if dual is None else dual - fit.solver @ dual @ x[fit.held]
            promise = space.by_term((x @ fit.residual) * (x @ aim))[outside]
            allowed[outside[np.argsort(-promise, kind="stable")[_SCREENED:]]] = False
        added = space.columns_of(np.flatnonzero(allowed & ~terms).tolist())
        columns, width = np.append(fit.held, added), x.shape[1]
        directions = wide_zeros(len(columns) * width // LANES).reshape(len(columns), width)
        directions[: len(fit.held)], new = fit.solver, x[added]
        np.subtract(new, new @ x[fit.held].T @ fit.solver, out=directions[len(fit.held) :])
        errors, state = fit.errors, wide_zeros(4 * width // LANES).reshape(4, width)
        state[:] = self._y, fit.residual, fit.leverage, errors if dual is None else dual
        signs = np.repeat([-1.0, 1.0], [len(fit.held), len(added)])
        priced, blocks = np.empty((2, len(columns))), (width // LANES, LANES)
        price_flips(directions.reshape(-1, *blocks), signs, state.reshape(4, *blocks), priced)
        gains = np.zeros(len(x))
        gains[columns] = errors @ state[3] - priced[int(dual is None)]
        return np.where(allowed, space.by_term(gains), -np.inf)
