"""Fitting many replications at once, by putting them on the engine's axis of models.

A replication of a small design is too little work to pay for Python's calls. This covers lists of
candidates on well-conditioned data. Whatever else turns up is `Irregular`, and goes to `Single`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cache, cached_property

import numpy as np
from scipy.special import softmax

from modelavg._types import Floats, Ints
from modelavg.design.problem import Problem
from modelavg.design.rank import invert, triangle
from modelavg.design.space import Models
from modelavg.families.linear import regress_out_base
from modelavg.priors.coefficients import StudentT
from modelavg.priors.covariance import covariance_root
from modelavg.search.default_list import against_overfitting
from modelavg.search.model_mass import ModelMass
from modelavg.simulation.methods import BMA, Stack
from modelavg.simulation.plan import Fits, Plan, dealing_order
from modelavg.simulation.process import Rows
from modelavg.weights.logs import solve_log_score
from modelavg.weights.many import solve_each

_MOST_CANDIDATES, _MOST_COLUMNS = 256, 64
_LEAST_PIVOT = 1e-3
"""Of a column's length. Cross-products then lose no more than about six digits."""


class Irregular(Exception):
    """Some replication needs the care that `Single` takes."""


def can_batch(plan: Plan, problem: Problem) -> bool:
    """Judged on one replication's problem."""
    method, space, priors = plan.method, problem.space, plan.priors
    count = space.size * len(priors)
    if count > _MOST_CANDIDATES or not 0 < space.n_columns <= min(_MOST_COLUMNS, problem.dof - 3):
        return False
    repeats = len(set(priors)) < len(priors) or (space.listed and space.listed.share.min() < 1)
    unusual = problem.always or problem.dropped_columns or problem.dependent_columns
    if repeats or unusual or len({prior.normal for prior in priors}) > 1:
        return False
    if isinstance(method, BMA):
        student = plan.family == "gaussian" and any(isinstance(p, StudentT) for p in priors)
        return not (student or plan.odds(problem).dilution)
    may_cap = plan.default_list and problem.kind == "all"
    if may_cap and against_overfitting(problem)[0] is not problem:
        return False
    # Free weights can leak in leave-one-out, or outnumber the rows, and are then refused.
    safe = method.constraint == "simplex" or (method.cv != "loo" and count < problem.n)
    return safe and method.loss != "mallows"


class Batch(ABC):
    """Candidates are by prior, then by model."""

    def __init__(self, plan: Plan, problem: Problem, rows: Rows) -> None:
        """`problem` is any one replication's, and stands for all in its sizes and its models."""
        self.plan, self.problem, self.priors = plan, problem, plan.priors
        self.normal, self.intercept = plan.priors[0].normal, problem.design.intercept
        self.models = Models.join(list(problem.space.chunks(_MOST_CANDIDATES)))
        self.places = problem.reduction.scaling.columns + 1
        x, self.y = rows.x[:, self.places], rows.y
        if plan.family == "binomial":
            order = dealing_order(self.y, plan.family)
            x, self.y = np.take_along_axis(x, order[:, None], 2), np.sort(self.y)
        self.centre = x.mean(axis=2) * self.intercept
        self.scale = np.ones_like(self.centre)
        if self.normal and self.normal.standardize:
            self.scale = x.std(axis=2).clip(1e-100)
        self.x = (x - self.centre[..., None]) / self.scale[..., None]
        """By replication, column and row."""
        self.held_out = cache(self._held_out)

    def fit(self, plan: Plan) -> Fits:
        method, means = plan.method, self.candidate_means()
        if isinstance(method, Stack):
            weights = self._stack_weights(method)
        else:
            problem = self.problem
            mass = ModelMass(plan.odds(problem), problem.space, regress_out_base(problem))
            score = self._log_evidence() + np.tile(mass.log_prior(self.models), len(self.priors))
            weights = _highest(score) if method.best else softmax(score, axis=1)
        prior, model = np.divmod(np.arange(weights.shape[1]), len(self.models))
        listed = (self.models[model], prior, weights)
        return Fits((weights[:, None] @ means)[:, 0], self.problem, *listed, (weights, means))

    def candidate_means(self) -> Floats:
        return self._means

    def log_densities(self, fits: Fits, test: Rows) -> Floats:
        raise NotImplementedError("Only linear models have densities beyond their means'.")

    @cached_property
    def _means(self) -> Floats:
        working = self._working_means().reshape(len(self.y), -1, 1 + len(self.places))
        slopes = working[..., 1:] / self.scale[:, None]
        means = np.zeros((*working.shape[:2], self.plan.width))
        means[..., 0] = working[..., 0] - (slopes @ self.centre[..., None])[..., 0]
        means[..., self.places] = slopes
        return means

    @abstractmethod
    def _working_means(self) -> Floats:
        """By replication, prior and model: the intercept, then the slopes on `x`."""

    @abstractmethod
    def _log_evidence(self) -> Floats:
        """By replication and candidate, up to a constant for each replication."""

    @abstractmethod
    def _held_out(self, cv: str | int, loss: str) -> Floats:
        """By replication, prior, model and row: the errors or log densities."""

    def shapes(self, factor: Floats) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Models of one size: their places, their columns, and their priors' roots.

        The g-prior's come from `factor`, of `x`, and so are by replication too.
        """
        for index, columns in self.models.by_size():
            if self.normal is None:
                yield index, columns, invert(triangle(factor.mT[:, columns].mT))
            elif self.normal.cov is None:
                yield index, columns, covariance_root(np.ones(len(self.places)), columns)
            else:
                covariance = self.problem.free_block(self.normal.cov)
                yield index, columns, covariance_root(covariance, columns)

    def _stack_weights(self, method: Stack) -> Floats:
        values = self.held_out(method.cv, method.loss).reshape(len(self.y), -1, self.y.shape[1])
        if method.best:
            return _highest(
                values.sum(axis=2) if method.loss == "log" else -np.vecdot(values, values)
            )
        if method.loss == "log":
            return np.array([solve_log_score(each.T).weights for each in values])
        return solve_each(values, self.y, method.constraint)


def regular_factor(products: Floats) -> Floats:
    """The upper Cholesky triangles of cross-products."""
    try:
        factor = np.asarray(np.linalg.cholesky(products), dtype=float).mT
    except np.linalg.LinAlgError:
        raise Irregular from None
    pivots, squares = (np.einsum("...ii->...i", matrix) for matrix in (factor, products))
    if not (pivots > _LEAST_PIVOT * np.sqrt(squares)).all():
        raise Irregular
    return factor


def _highest(score: Floats) -> Floats:
    return (np.arange(score.shape[1]) == score.argmax(axis=1)[:, None]).astype(float)
