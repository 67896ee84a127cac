"""Batches of logistic or Poisson models in whitened coordinates, ready for the Newton kernel."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modelavg._simd import LANES, wide_zeros
from modelavg._types import Bools, Floats, Ints
from modelavg.design.problem import Problem
from modelavg.design.rank import invert, is_singular
from modelavg.design.scaling import row_weights, weighted_sd
from modelavg.families.linear import plain_roots, regress_out_base, skips_singular
from modelavg.families.links import LINKS
from modelavg.families.newton_kernel import Jobs, Observed, Room, Whitening, fit_jobs
from modelavg.priors.coefficients import Normal
from modelavg.priors.covariance import covariance_root, intercept_row, working_covariance


class GlmRows:
    """The sample in working units. Arrays by row are padded to whole blocks, at zero weight."""

    def __init__(self, problem: Problem) -> None:
        sample = problem.design.sample
        self.problem, self.link, self.count = problem, LINKS[problem.family], len(sample.y)
        self.plain = regress_out_base(problem)
        weights, scaling = row_weights(sample), problem.reduction.scaling
        self.columns = self._padded(scaling.rows(sample.x[:, scaling.columns]).T)
        self.y = self._padded(sample.y if sample.trials is None else sample.y / sample.trials)
        self.weight = self._padded(np.ones(self.count) if weights is None else weights)
        self.offset = self._padded(np.zeros(self.count) if sample.offset is None else sample.offset)
        base = self.plain.root.T @ self.columns[: problem.n_base]
        self.base_start = base @ (self.weight * (self.link.rough_eta(self.y) - self.offset))

    def _padded(self, values: Floats) -> Floats:
        lead, n_blocks = values.shape[:-1], -(-self.count // LANES)
        padded = wide_zeros(math.prod(lead) * n_blocks).reshape(*lead, n_blocks * LANES)
        padded[..., : self.count] = values
        return padded


def with_base(columns: Ints, n_base: int) -> Ints:
    """From each model's free columns to all its working ones."""
    held = np.empty((len(columns), n_base + columns.shape[1]), dtype=int)
    held[:, :n_base], held[:, n_base:] = np.arange(n_base), columns + n_base
    return held


class Modes(NamedTuple):
    """By job. NaN marks an objective that has no finite maximum."""

    beta: Floats
    objective: Floats
    root: Floats
    """Upper triangles: root @ root.T is the inverse Hessian."""


class Targets(NamedTuple):
    """What to fit: which model of a batch, without which row (or -1), from which start."""

    model: Ints
    left_out: Ints
    start: Floats

    def repeated(self, times: int) -> Targets:
        return Targets._make(np.repeat(field, times, axis=0) for field in self)


@dataclass(frozen=True)
class GlmBatch:
    """Models of one size, in coordinates where the prior on the slopes is N(0, I / strength)."""

    rows: GlmRows
    size: int
    """Free columns in each model."""
    basis: Floats
    """By model: from these coordinates to the working ones, of the base and the model's columns."""
    x: Floats
    anchor: Floats
    singular: Bools
    held: Ints | None = None
    """By model, its working columns, where `x` is left empty for the kernel to make."""

    @staticmethod
    def build(
        rows: GlmRows,
        columns: Ints,
        normal: Normal | None,
        shaping: Floats | None = None,
        modes_only: bool = False,
        keep_x: bool = True,
    ) -> GlmBatch:
        """`normal` is the prior's shape, or `None` for the g-prior's.

        `shaping` weighs the rows from which the prior takes what it needs of X, if not all. With
        `modes_only`, a wide model keeps just the directions that its rows span. Without
        `keep_x`, the batch takes no memory by row.
        """
        problem, plain, n_base = rows.problem, rows.plain, rows.problem.n_base
        count, size = columns.shape
        singular = np.zeros(count, dtype=bool)
        if skips_singular(problem, normal):
            whitener = plain_roots(plain, columns)
            singular = is_singular(whitener, plain.noise[columns])
            whitener[singular] = np.eye(size)
            whitener /= np.sqrt(rows.link.unit_variance)
        if normal is not None:
            sd = None if shaping is None else weighted_sd(rows.columns[n_base:].T, shaping)
            covariance = working_covariance(normal, problem, sd)
            span = None
            if modes_only and size > len(plain.residual):
                span = plain.residual.T[columns]
            whitener = covariance_root(covariance, columns, span)
        basis = np.zeros((count, n_base + size, n_base + whitener.shape[2]))
        basis[:, :n_base, :n_base], basis[:, n_base:, n_base:] = plain.root, whitener
        basis[:, :n_base, n_base:] = -plain.coefficients.T[columns].transpose(0, 2, 1) @ whitener
        held = with_base(columns, n_base)
        x: Floats = basis.mT @ (rows.columns[held] if keep_x else np.empty((*held.shape, 0)))
        if normal is None and shaping is not None:
            # The small ridge leaves a direction that these rows lack at its prior mean.
            gram = (x * shaping) @ x.mT + 1e-9 * np.eye(n_base + size)
            again = invert(np.asarray(np.linalg.cholesky(gram, upper=True)))
            again[:, :, n_base:] /= np.sqrt(rows.link.unit_variance)
            again[:, :, :n_base] = np.eye(n_base + size, n_base)
            basis, x = basis @ again, again.transpose(0, 2, 1) @ x
        origin = intercept_row(normal, problem)[:, :-1].sum(axis=0)
        anchor = (origin[held][:, None] @ basis)[:, 0]
        anchor = np.ascontiguousarray(anchor)
        return GlmBatch(rows, size, basis, x, anchor, singular, None if keep_x else held)

    def targets(self, base_beta: Floats) -> Targets:
        """Every model that is not singular, starting from the base model's coefficients."""
        model = np.flatnonzero(~self.singular)
        start = np.zeros((len(model), self.x.shape[1]))
        start[:, : len(base_beta)] = base_beta
        return Targets(model, np.full(len(model), -1), start)

    def solve(self, weight: Floats, targets: Targets, strength: Floats, with_root: bool) -> Modes:
        """`strength` has a row for each target, fitted in turn, each from the one before.

        Results are by target, then by strength.
        """
        rows, (count, length), width = self.rows, strength.shape, self.x.shape[1]
        model, left_out, beta = targets.repeated(length)
        follows = np.arange(len(model)) % length > 0
        root = np.zeros((len(model) * with_root, width, width))
        strength = np.array(strength, dtype=float).ravel()
        jobs = Jobs(model, strength, left_out, follows, beta, np.zeros(len(model)), root)
        by_row = (values.reshape(-1, LANES) for values in (rows.y, weight, rows.offset))
        blocks = (len(weight) // LANES, LANES)
        if self.held is None:
            x = self.x.reshape(len(self.x), width, *blocks)
            whitening = Whitening(np.empty((0, 0, 0)), np.empty((0, 0), int), np.empty((0, 0, 0)))
        else:
            x = wide_zeros(width * blocks[0]).reshape(1, width, *blocks)
            whitening = Whitening(rows.columns.reshape(-1, *blocks), self.held, self.basis)
        data = Observed(rows.link.is_logit, rows.problem.n_base, x, self.anchor, *by_row)
        squares = np.empty((2, width, width))
        room = Room(
            data.weight.copy(),
            wide_zeros(len(data.y)),
            wide_zeros(32),
            np.empty((3, width)),
            *squares,
        )
        fit_jobs(data, whitening, jobs, room)
        return Modes(
            beta.reshape(count, length, width),
            jobs.objective.reshape(count, length),
            root.reshape(count, length * with_root, width, width).swapaxes(2, 3),
        )
