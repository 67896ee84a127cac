"""Damped Newton fits of many penalised logistic or Poisson regressions.

Each model's columns are whitened, so that its prior is `strength` times the identity on all but the
first `n_base` coefficients. Rows are in wide blocks, padded with rows of zero weight.
"""

from typing import NamedTuple

import numpy as np

from modelavg._jit import lean_kernel, subroutine
from modelavg._simd import LANES, load, store, total, where_above, wide
from modelavg._types import Bools, Floats, Ints

_CHUNK = 16  # blocks; this many rows of every column stay in the cache
_DECREMENT = 1e-12
_MOST_STEPS = 200
_ALWAYS_FRESH = 12  # with more columns, a Hessian costs several gradients, and is reused
# Rows of `Room.vectors`.
_GRADIENT, _STEP, _BETA = range(3)


class Observed(NamedTuple):
    is_logit: bool
    n_base: int
    x: Floats
    """By model, column and block; or room for one model's, if `Whitening` is to make them."""
    anchor: Floats
    """By model: a proper prior on the intercept adds (anchor . beta)^2 to the penalty."""
    y: Floats
    """By block; or, if the models have a response each, by model and block."""
    weight: Floats
    offset: Floats


class Whitening(NamedTuple):
    """A model's columns are `basis.T @ columns[held]`. They stay in the cache for its fits."""

    columns: Floats
    held: Ints
    """By model; or empty, if `Observed` has every model's columns."""
    basis: Floats


class Jobs(NamedTuple):
    model: Ints
    strength: Floats
    left_out: Ints
    """A row to give no weight, or -1."""
    follows: Bools
    """Whether to start from the job before, and not from `beta`."""
    beta: Floats
    objective: Floats
    """The penalised log likelihood, less terms in y alone; NaN where there is no finite mode."""
    root: Floats
    """Zeros, to take lower triangles R with R'R the inverse Hessian; or empty."""


class Room(NamedTuple):
    weight: Floats
    curvature: Floats
    chunk: Floats
    vectors: Floats
    information: Floats
    factor: Floats


@subroutine
def _place_in_x(data: Observed, model: int) -> int:
    return min(model, len(data.x) - 1)


@subroutine
def _whiten(whitening: Whitening, model: int, x: Floats) -> None:
    held, basis, n_blocks = whitening.held[model], whitening.basis[model], x.shape[1]
    for first in range(0, n_blocks, 2 * _CHUNK):
        last = min(first + 2 * _CHUNK, n_blocks)
        for j in range(len(x)):
            out = x[j]
            for b in range(first, last):
                store(out, b, wide(0.0))
            for i in range(len(held)):
                column, share = whitening.columns[held[i]], basis[i, j]
                if share != 0:
                    for b in range(first, last):
                        store(out, b, load(out, b) + share * load(column, b))


@subroutine
def _gradient(data: Observed, room: Room, model: int, strength: float) -> float:
    """Also stores each row's curvature, and returns the objective."""
    x = data.x[_place_in_x(data, model)]
    beta, gradient = room.vectors[_BETA], room.vectors[_GRADIENT]
    pull = objective = 0.0
    for j in range(len(beta)):
        pull += data.anchor[model, j] * beta[j]
    for j in range(len(beta)):
        penalty = strength * beta[j] if j >= data.n_base else 0.0
        gradient[j] = -penalty - pull * data.anchor[model, j]
        objective += 0.5 * beta[j] * gradient[j]
    fit = wide(0.0)
    n_blocks = len(data.weight)
    own_y = model * n_blocks if len(data.y) > n_blocks else 0
    for first in range(0, n_blocks, _CHUNK):
        count = min(_CHUNK, n_blocks - first)
        for b in range(count):
            store(room.chunk, b, load(data.offset, first + b))
        for j in range(len(beta)):
            column, coefficient = x[j], beta[j]
            for b in range(count):
                store(room.chunk, b, load(room.chunk, b) + coefficient * load(column, first + b))
        for b in range(count):
            eta, y, weight = (
                load(room.chunk, b),
                load(data.y, own_y + first + b),
                load(room.weight, first + b),
            )
            if data.is_logit:
                odds = np.exp(np.minimum(eta, 0.0 - eta))
                rare = odds / (1.0 + odds)
                cumulant, variance = np.maximum(eta, 0.0) + np.log(1.0 + odds), rare * (1.0 - rare)
                residual = where_above(eta, 0.0, (y - 1.0) + rare, y - rare)
            else:
                cumulant = variance = np.exp(np.minimum(eta, 600.0))
                residual = y - variance
            fit += weight * (y * eta - cumulant)
            store(room.curvature, first + b, weight * variance)
            store(room.chunk, b, weight * residual)
        for j in range(len(beta)):
            column, score = x[j], wide(0.0)
            for b in range(count):
                score += load(room.chunk, b) * load(column, first + b)
            gradient[j] += total(score)
    return objective + total(fit)


@subroutine
def _information(x: Floats, room: Room) -> None:
    """X' diag(curvature) X, in the lower triangle. Two entries at a time share their loads."""
    out, n_blocks = room.information, len(room.weight)
    for i in range(len(out)):
        for j in range(i + 1):
            out[i, j] = 0.0
    for first in range(0, n_blocks, 2 * _CHUNK):
        count = min(2 * _CHUNK, n_blocks - first)
        for i in range(len(out)):
            column = x[i]
            for b in range(count):
                store(room.chunk, b, load(room.curvature, first + b) * load(column, first + b))
            for j in range(0, i + 1, 2):
                left, right = x[j], x[min(j + 1, i)]
                one = other = wide(0.0)
                for b in range(count):
                    weighted = load(room.chunk, b)
                    one += weighted * load(left, first + b)
                    other += weighted * load(right, first + b)
                out[i, j] += total(one)
                if j < i:
                    out[i, j + 1] += total(other)


@subroutine
def _factorise(data: Observed, room: Room, model: int, strength: float) -> bool:
    """Cholesky, of the information plus the penalty. False if that is singular."""
    factor, anchor = room.factor, data.anchor[model]
    for j in range(len(factor)):
        own = strength if j >= data.n_base else 0.0
        for i in range(j, len(factor)):
            factor[j, i] = room.information[i, j] + anchor[i] * anchor[j]
        factor[j, j] += own
    for j in range(len(factor)):
        if not factor[j, j] > 1e-14 * room.information[j, j]:
            return False
        scale, above = 1 / np.sqrt(factor[j, j]), factor[j]
        for i in range(j, len(factor)):
            above[i] *= scale
        for i in range(j + 1, len(factor)):
            row, multiplier = factor[i], above[i]
            for k in range(np.uint64(i), np.uint64(len(factor))):
                row[k] -= multiplier * above[k]
    return True


@subroutine
def _back_substitute(factor: Floats, vector: Floats, size: int) -> None:
    for i in range(size - 1, -1, -1):
        value = vector[i]
        for j in range(size - 1, i, -1):  # the newest entry last, so that rows overlap
            value -= factor[i, j] * vector[j]
        vector[i] = value / factor[i, i]


@subroutine
def _newton_step(room: Room) -> float:
    """Returns the decrement: the step's squared length in standard errors."""
    factor, gradient, step = room.factor, room.vectors[_GRADIENT], room.vectors[_STEP]
    decrement = 0.0
    for i in range(len(step)):
        value = gradient[i]
        for j in range(i):
            value -= factor[j, i] * step[j]
        step[i] = value * (1 / factor[i, i])
        decrement += step[i] * step[i]
    _back_substitute(factor, step, len(step))
    return decrement


@subroutine
def _maximise(
    data: Observed, room: Room, model: int, strength: float, stale: bool, exact: bool
) -> float:
    """`stale` allows the information at hand as a start; `exact` wants it fresh at the mode."""
    beta, step = room.vectors[_BETA], room.vectors[_STEP]
    n_flat = data.n_base if strength > 0 else len(beta)
    previous, decrement, reuse = -np.inf, np.inf, stale and len(beta) > _ALWAYS_FRESH
    for _ in range(_MOST_STEPS):
        objective = _gradient(data, room, model, strength)
        if not objective >= previous - 1e-11 * abs(previous) - 1e-11:
            for j in range(len(beta)):
                step[j] *= 0.5
                beta[j] -= step[j]
            reuse = False
            continue
        if not reuse:
            _information(data.x[_place_in_x(data, model)], room)
        if (not reuse or previous == -np.inf) and not _factorise(data, room, model, strength):
            return np.nan
        last, previous, drift = decrement, objective, 0.0
        decrement = _newton_step(room)
        for j in range(len(beta)):
            beta[j] += step[j]
            drift += step[j] * step[j] if j < n_flat else 0.0
        # Under separation the gain dies away while the steps do not.
        if decrement < _DECREMENT and drift < 1e-6 and not (exact and reuse):
            return objective
        reuse = len(beta) > _ALWAYS_FRESH and decrement < 0.03 * last and decrement < 3.0
        reuse = reuse and not (exact and decrement * min(decrement / last, 0.03) < _DECREMENT)
    return np.nan


@lean_kernel
def fit_jobs(data: Observed, whitening: Whitening, jobs: Jobs, room: Room) -> None:
    beta, exact = room.vectors[_BETA], len(jobs.root) > 0
    run = 0  # how many fits in a row lead up to this one
    for job in range(len(jobs.model)):
        if len(whitening.held) and (job == 0 or jobs.model[job] != jobs.model[job - 1]):
            _whiten(whitening, jobs.model[job], data.x[0])
        run = (
            run + 1
            if jobs.follows[job] and jobs.objective[job - 1] == jobs.objective[job - 1]
            else 0
        )
        reach = 0.0
        if run > 1 and jobs.strength[job - 2] > jobs.strength[job - 1] and jobs.strength[job] > 0:
            span = np.log(jobs.strength[job - 1] / jobs.strength[job - 2])
            reach = np.log(jobs.strength[job] / jobs.strength[job - 1]) / span
            reach = reach if reach < 2 and reach * span > -1 else 0.0
        for j in range(len(beta)):
            beta[j] = jobs.beta[job - (run > 0), j]
            if reach > 0:
                beta[j] += reach * (beta[j] - jobs.beta[job - 2, j])
        row = jobs.left_out[job]
        if row >= 0:
            room.weight[row // LANES, row % LANES] = 0.0
        jobs.objective[job] = _maximise(
            data, room, jobs.model[job], jobs.strength[job], run > 0, exact
        )
        if row >= 0:
            room.weight[row // LANES, row % LANES] = data.weight[row // LANES, row % LANES]
        for j in range(len(beta)):
            jobs.beta[job, j] = beta[j]
            if exact and jobs.objective[job] == jobs.objective[job]:
                jobs.root[job, j, j] = 1.0
                _back_substitute(room.factor, jobs.root[job, j], j + 1)
