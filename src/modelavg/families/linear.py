"""Linear models fitted one by one, by orthogonal factorisation of the reduced rows."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from modelavg._types import Floats, Ints
from modelavg.design.problem import Problem
from modelavg.design.rank import Projection, invert, is_singular, project, triangle
from modelavg.design.space import Models
from modelavg.families.estimate import Estimate, Spread, compress, mixture_estimate, scattered
from modelavg.families.evidence import Evidence, Scores
from modelavg.families.evidence_kernel import within_model
from modelavg.families.mixture import Components
from modelavg.families.nest import Nest
from modelavg.families.ridge import Ridge
from modelavg.families.student import laplace_correction, linear_strength
from modelavg.priors.coefficients import MixtureOfG, Normal, Prior, StudentT
from modelavg.priors.covariance import (
    covariance_root,
    intercept_row,
    precision_root,
    working_covariance,
)

_MOST_STRATA = 100


def regress_out_base(problem: Problem, more_rows: Floats | None = None) -> Projection:
    factor, noise = problem.reduction.factor, problem.reduction.noise
    if more_rows is not None:
        factor = np.concatenate([factor, more_rows])
    return project(factor, noise, np.arange(problem.n_base), np.arange(problem.n_base, len(noise)))


def skips_singular(problem: Problem, normal: Normal | None) -> bool:
    """A `Normal` prior can fit a singular model, and does where the user asked for that one."""
    return normal is None or (problem.kind == "all" and problem.space.n_columns < problem.dof)


class LinearFitter:
    """One prior on one data set. It keeps only the reduced rows."""

    def __init__(self, problem: Problem, prior: Prior, plain: Projection | None = None) -> None:
        self.prior = prior
        self.plain = plain or regress_out_base(problem)
        """The data without any prior's rows."""
        normal = prior.normal
        extra = intercept_row(normal, problem)
        self.base = regress_out_base(problem, extra) if len(extra) else self.plain
        self.covariance = None
        if normal is not None:
            strength = prior.fixed_strength(problem.n, problem.space.n_columns) or 1.0
            self.covariance = working_covariance(normal, problem) / strength
        self.nest = Nest.of(problem, self.plain) if normal is None else None
        self.skips_singular = skips_singular(problem, normal)
        sigma = (normal.sigma or 0.0) / problem.reduction.scaling.y_scale if normal else 0.0
        rounding = self.base.noise[-1] ** 2
        total = max(float(np.sum(self.base.residual[:, -1] ** 2)), rounding)
        self.floor = rounding / total
        """Fits closer than this are all alike: perfect."""
        dof = problem.n - problem.n_base + len(extra)
        self.evidence = Evidence(
            prior, problem.n, problem.n_base, problem.space.n_columns, dof, total, sigma**2
        )
        self.log_base = -self.base.log_determinant / 2 + (
            math.log(extra[0, 0]) if len(extra) else 0.0
        )
        """The base model's log evidence, up to a constant among priors on one footing."""
        self.log_base -= self.evidence.slope + dof * math.log(sigma or math.sqrt(total))

    def fit(self, models: Models) -> LinearFits:
        rows = len(self.base.residual) + self.base.residual.shape[1]
        batches = models.by_size(max(1, (1 << 21) // rows))
        return LinearFits(self, len(models), [self._fit_batch(*batch) for batch in batches])

    def means(self, models: Models) -> Floats:
        """Working coefficients by model; NaN for a singular one."""
        if self.covariance is None or self.skips_singular:
            fits = self.fit(models)
            slopes = np.where(np.isfinite(fits.log_bf)[:, None], fits.slopes(), np.nan)
        else:  # without a covariance, the cost is linear in the columns of a wide model
            slopes = np.zeros(models.columns.shape)
            for index, columns in models.by_size((1 << 21) // len(self.base.residual)):
                ridge, axes, strength = self._ridge(columns)
                slopes[index[:, None], columns] = (axes @ ridge.slopes(strength)[..., None])[..., 0]
        base = self.base.coefficients
        return np.hstack([base[:, -1] - slopes @ base[:, :-1].T, slopes])

    def with_base(self, free: Estimate) -> Estimate:
        """From the free coefficients to all of them."""
        slopes, own = self.base.coefficients, self.base.root.T * math.sqrt(free.noise_variance)
        return free.led_by(-slopes[:, :-1], slopes[:, -1], own)

    def _ridge(self, columns: Ints) -> tuple[Ridge, Floats, Floats]:
        """Also the map from its directions to the slopes, and each model's strength."""
        assert self.covariance is not None
        residual, evidence, size = self.base.residual, self.evidence, columns.shape[1]
        span = residual.T[columns]
        root = covariance_root(self.covariance, columns, span if size > len(residual) else None)
        left, values, right = np.linalg.svd(span.transpose(0, 2, 1) @ root, full_matrices=False)
        ridge, strength = Ridge.of(left, values, residual[:, -1]), np.ones(len(columns))
        if isinstance(self.prior, StudentT) and size:
            sums = (evidence.dof, evidence.known_variance, self.floor * evidence.total)
            strength = linear_strength(self.prior, size, ridge.sums, strength.shape, *sums)
        return ridge, root @ right.transpose(0, 2, 1), strength

    def _fit_in_nest(self, index: Ints, columns: Ints, nest: Nest) -> _Batch:
        size, response = columns.shape[1], self.plain.residual[:, -1]
        roots, rss = nest.root[None, :size, :size], np.sum(response[size:] ** 2, keepdims=True)
        unexplained = np.clip(rss / self.evidence.total, self.floor, 1.0)
        scores = self.evidence.score(unexplained, size)
        return _Batch(index, columns, roots @ response[:size], roots, unexplained, scores, True)

    def _fit_batch(self, index: Ints, columns: Ints) -> _Batch:
        if self.nest and self.nest.holds(columns):
            return self._fit_in_nest(index, columns, self.nest)
        count, size = columns.shape
        with_response = np.column_stack([columns, np.full(count, -1)])
        stacked = self.base.residual.T[with_response].transpose(0, 2, 1)
        if self.covariance is not None:
            student = self.prior if isinstance(self.prior, StudentT) and size else None
            strength = self._ridge(columns)[2] if student else np.ones(count)
            penalty = precision_root(self.covariance, columns) * np.sqrt(strength)[:, None, None]
            stacked = np.concatenate([stacked, np.pad(penalty, [(0, 0), (0, 0), (0, 1)])], axis=1)
        upper = triangle(stacked)
        roots = invert(upper[:, :size, :size])
        singular = np.zeros(count, dtype=bool)
        if self.skips_singular:
            plain = roots if self.covariance is None else plain_roots(self.plain, columns)
            singular = is_singular(plain, self.plain.noise[columns])
            roots[singular] = np.eye(size)
        unexplained = np.clip(upper[:, size, size] ** 2 / self.evidence.total, self.floor, 1.0)
        unexplained[singular] = 1.0
        scores = self.evidence.score(unexplained, size)
        coefficients = (roots @ upper[:, :size, size:])[..., 0]
        if self.covariance is not None:
            sd = np.sqrt(strength)[:, None] / np.einsum("mii->mi", penalty)
            scores.log_bf[:] += np.log(np.abs(np.einsum("mii,mii->mi", penalty, roots))).sum(axis=1)
            if student:
                evidence = self.evidence
                noise = (
                    evidence.known_variance or unexplained[:, None] * evidence.total / evidence.dof
                )
                slopes, root = coefficients / sd / np.sqrt(noise), roots / sd[..., None]
                gain, root = laplace_correction(student, size, strength, slopes, root)
                scores.log_bf[:] += gain
                roots = root * sd[..., None]
        scores.log_bf[singular] = -np.inf
        return _Batch(index, columns, coefficients, roots, unexplained, scores)


def plain_roots(plain: Projection, columns: Ints) -> Floats:
    """For each row of `columns`, the inverse of those columns' triangle."""
    return invert(triangle(plain.residual.T[columns].transpose(0, 2, 1)))


@dataclass(frozen=True)
class _Batch:
    index: Ints
    columns: Ints
    coefficients: Floats
    """Before shrinkage by g."""
    roots: Floats
    unexplained: Floats
    scores: Scores
    in_nest: bool = False


class LinearFits:
    """The posteriors of some models."""

    def __init__(self, fitter: LinearFitter, count: int, batches: list[_Batch]) -> None:
        self._fitter, self._batches = fitter, batches
        self.log_bf = np.empty(count)
        """Minus infinity for a singular model."""
        for batch in batches:
            self.log_bf[batch.index] = batch.scores.log_bf

    def estimate(self, weights: Floats) -> Estimate:
        """Of the mixture, for weights that sum to one."""
        width, nest = self._fitter.evidence.n_free, self._fitter.nest
        noise, spreads, shared = 0.0, [], np.zeros(len(nest.root) if nest else 0)
        for batch in self._batches:
            factors = self._factors(batch, batch.unexplained, *batch.scores[1:])
            noise += float(weights[batch.index] @ factors[:, 3])
            own = batch.roots.transpose(0, 2, 1)
            if batch.in_nest:  # these share the rows of their roots, so their multipliers add up
                shared[: own.shape[1]] += weights[batch.index] @ factors[:, 2]
                own = own[:, :0]
            within = own * np.sqrt(factors[:, 2, None, None])
            from_g = batch.coefficients * np.sqrt(factors[:, 1, None])
            mean, roots = batch.coefficients * factors[:, :1], np.hstack([within, from_g[:, None]])
            spreads.append(Spread(weights[batch.index], batch.columns, mean, roots))
        free = mixture_estimate(spreads, width, noise)
        if nest and shared.any():
            rows = (nest.root * np.sqrt(shared)).T[shared > 0]
            within = scattered(np.indices(rows.shape)[1], rows, width)
            free = replace(free, root=compress([free.root, within]))
        return self._fitter.with_base(free)

    def components(
        self, weights: Floats, quantum: float = 1e-100
    ) -> tuple[Projection, list[Components]]:
        """The mixture, with each heavy model's posterior over g cut into strata."""
        evidence, groups = self._fitter.evidence, []
        budget = min(10_000 if len(weights) <= 1024 else 2_000, 1 / quantum)
        for batch in self._batches:
            size, weight = batch.columns.shape[1], weights[batch.index]
            strata = np.column_stack([np.arange(len(weight)), weight, *batch.scores[1:]])
            counts = np.minimum(weight * budget, _MOST_STRATA).astype(int)
            heavy = counts > 1
            if isinstance(evidence.prior, MixtureOfG) and size and heavy.any():
                places = np.flatnonzero(heavy).tolist()
                cut = [self._strata(batch, m, weight[m], counts[m]) for m in places]
                strata = np.concatenate([strata[~heavy], *cut])
                strata = strata[np.argsort(strata[:, 0], kind="stable")]
            model = strata[:, 0].astype(int)
            factors = self._factors(batch, batch.unexplained[model], strata[:, 2], strata[:, 3])
            dof = float(evidence.t_dof(np.array(size)))
            factors[:, 1:] *= 1.0 if evidence.classical else 1 - 2 / dof  # variance to t scale
            fit = (batch.columns, batch.coefficients, np.ascontiguousarray(batch.roots))
            groups.append(Components(*fit, model, strata[:, 1], factors, dof))
        return self._fitter.base, groups

    def slopes(self) -> Floats:
        slopes = np.zeros((len(self.log_bf), self._fitter.evidence.n_free))
        for batch in self._batches:
            shrunk = batch.coefficients * (1 - batch.scores.loss[:, None])
            slopes[batch.index[:, None], batch.columns] = shrunk
        return slopes

    def _factors(self, batch: _Batch, unexplained: Floats, loss: Floats, square: Floats) -> Floats:
        """E[s], Var[s], the multiplier of (X'X)^-1 in the covariance, and E[sigma^2]."""
        evidence = self._fitter.evidence
        factor = evidence.noise_factor(np.array(batch.columns.shape[1]))
        spread, noise = within_model.py_func(unexplained, loss, square)  # type: ignore[attr-defined]
        known = evidence.known_variance
        variances = np.column_stack(
            [square - loss**2, factor * spread + known, factor * noise + known]
        )
        return np.column_stack([1 - loss, np.maximum(variances, 0)])

    def _strata(self, batch: _Batch, model: int, weight: float, count: int) -> Floats:
        """Rows of model, weight and the loss's two moments, for equally likely ranges of g."""
        size = batch.columns.shape[1]
        loss, chance = self._fitter.evidence.posterior_of_loss(batch.unexplained[model], size)
        stratum = ((chance.cumsum() - chance / 2) * count).astype(int)
        mass, first, second = (np.bincount(stratum, chance * loss**power) for power in range(3))
        mass, first, second = np.array([mass, first, second])[:, mass > 1e-14]
        return np.column_stack(
            [np.full(len(mass), model), weight * mass, first / mass, second / mass]
        )
