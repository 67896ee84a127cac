"""Normal approximations to the posteriors of logistic and Poisson models, under each prior."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modelavg._types import Floats
from modelavg.design.rank import upper_root
from modelavg.families.newton import GlmBatch, Modes, Targets
from modelavg.families.student import laplace_correction, strength_at_mode
from modelavg.priors.coefficients import Criterion, MixtureOfG, Prior, StudentT
from modelavg.priors.quadrature import g_nodes

_EXACT_NODES = 7


class Normals(NamedTuple):
    """By target, in a batch's coordinates. NaN marks the evidence of a fit with no finite mode."""

    mean: Floats
    root: Floats
    log_evidence: Floats
    """Up to a constant that all models share. Without roots, only its being NaN means anything."""


@dataclass(frozen=True)
class Laplace:
    batch: GlmBatch
    weight: Floats
    """By row: zero for those outside the training set."""
    n: float
    """The number of rows by which priors set g."""

    def fit(self, priors: Sequence[Prior], targets: Targets, with_root: bool) -> list[Normals]:
        """Priors of a set strength share one path, from the strongest down."""
        n_free, size = self.batch.rows.problem.space.n_columns, self.batch.size
        strengths = {
            at: prior.fixed_strength(self.n, n_free) if size else 1.0
            for at, prior in enumerate(priors)
            if not (size and isinstance(prior, MixtureOfG | StudentT))
        }
        found: dict[int, Normals] = {}
        if order := sorted(strengths, key=lambda at: -strengths[at]):
            path = np.tile([strengths[at] for at in order], (len(targets.model), 1))
            modes = self.batch.solve(self.weight, targets, path, with_root)
            evidence = self._evidence(modes, path) if with_root else modes.objective
            for place, at in enumerate(order):
                root = modes.root[:, place] if with_root else modes.root
                found[at] = Normals(modes.beta[:, place], root, evidence[:, place])
                if isinstance(prior := priors[at], Criterion):
                    penalty = prior.penalty(
                        self.n, np.array(self.batch.basis.shape[1], dtype=float)
                    )
                    found[at] = found[at]._replace(log_evidence=modes.objective[:, place] - penalty)
        for at, prior in enumerate(priors):
            if at not in found and isinstance(prior, StudentT):
                found[at] = self._student(prior, targets)
            elif at not in found and isinstance(prior, MixtureOfG):
                found[at] = self._mixture(prior, targets)
        return [found[at] for at in range(len(priors))]

    def _evidence(self, modes: Modes, strength: Floats) -> Floats:
        """Laplace's approximation under N(0, I / strength)."""
        volume = np.log(np.maximum(np.einsum("...ii->...i", modes.root), 1e-300)).sum(axis=-1)
        shrunk = modes.beta.shape[-1] - self.batch.rows.problem.n_base
        return modes.objective + volume + shrunk / 2 * np.log(np.where(strength > 0, strength, 1))

    def _student(self, prior: StudentT, targets: Targets) -> Normals:
        batch, n_base = self.batch, self.batch.rows.problem.n_base
        start = targets.start.copy()

        def path(strength: Floats) -> tuple[Floats, Floats]:
            strength = np.nan_to_num(strength, nan=1.0)[:, None]
            modes = batch.solve(self.weight, targets._replace(start=start), strength, False)
            failed = np.isnan(modes.objective)
            start[:] = np.where(failed, targets.start, modes.beta[:, 0])
            return (start[:, n_base:] ** 2).sum(axis=1) + 0 * modes.objective[
                :, 0
            ], modes.objective[:, 0]

        curvature = (batch.x[:, n_base:] ** 2 @ self.weight).clip(1e-30).mean(axis=1)
        weakest = 1e-6 * np.minimum(
            curvature[targets.model], 100 * prior.strength(np.zeros(1), batch.size)
        )
        strength = strength_at_mode(prior, batch.size, path, weakest)[:, None]
        modes = batch.solve(self.weight, targets._replace(start=start), strength, True)
        slopes = modes.beta[:, 0] * (np.arange(start.shape[1]) >= n_base)
        gain, root = laplace_correction(prior, batch.size, strength[:, 0], slopes, modes.root[:, 0])
        return Normals(modes.beta[:, 0], root, self._evidence(modes, strength)[:, 0] + gain)

    def _mixture(self, prior: MixtureOfG, targets: Targets) -> Normals:
        """Laplace's approximation at each g, integrated over g.

        A quadratic likelihood gives a rough posterior of g in closed form. Its Gaussian quadrature
        rule then places the few real fits, which correct it.
        """
        batch, n_base = self.batch, self.batch.rows.problem.n_base
        pilot = batch.solve(
            self.weight, targets, np.full((len(targets.model), 1), 1 / self.n), True
        )
        failed = np.isnan(pilot.objective[:, 0])
        root = np.where(
            failed[:, None, None], np.eye(batch.size), pilot.root[:, 0, n_base:, n_base:]
        )
        variance, axes = np.linalg.eigh(root @ root.transpose(0, 2, 1))
        score = (np.nan_to_num(pilot.beta[..., n_base:]) @ axes)[:, 0] / variance
        information = np.maximum(1 / variance - 1 / self.n, 0)

        def rough(log_g: Floats) -> Floats:
            g, total = np.exp(log_g), 0.0
            for own, pull in zip(information.T[..., None], score.T[..., None], strict=True):
                total += pull**2 * g / (1 + g * own) - np.log1p(g * own)
            return np.asarray(total / 2)

        largest = np.log2(
            2 + self.n + (np.nan_to_num(pilot.beta[~failed]) ** 2).sum(axis=-1).max(initial=0)
        )
        g, log_weight = g_nodes(prior, self.n, batch.size, n_base, 4 * int(largest // 4 + 1), True)
        log_weight = log_weight + rough(np.log(g))
        peak = log_weight.max(axis=1, keepdims=True)
        nodes, mass = _gauss_rule(np.log(g), np.exp(log_weight - peak))
        strength = np.exp(-nodes)
        start = np.where(failed[:, None], targets.start, pilot.beta[:, 0])
        modes = batch.solve(self.weight, targets._replace(start=start), strength, True)
        exact = self._evidence(modes, strength) - rough(nodes) + np.log(mass) + peak
        # Under separation the farthest nodes, of no weight, may lie beyond double precision.
        exact = np.where(np.isnan(exact), -1e300, exact)
        top = exact.max(axis=1)
        share = np.exp(exact - top[:, None])
        evidence = np.where(failed | (top <= -1e300), np.nan, top + np.log(share.sum(axis=1)))
        share /= share.sum(axis=1, keepdims=True)
        beta = np.nan_to_num(modes.beta)
        mean = (share[:, None] @ beta)[:, 0]
        spreads = np.concatenate([modes.root, (beta - mean[:, None])[..., None]], axis=3)
        spreads = (spreads * np.sqrt(share)[..., None, None]).transpose(0, 2, 1, 3)
        return Normals(
            mean,
            upper_root(spreads.reshape(*mean.shape, _EXACT_NODES * (mean.shape[1] + 1))),
            evidence,
        )


def _gauss_rule(points: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """For each row of weights on `points`: Golub and Welsch's rule, by Lanczos' recurrence."""
    mass = weights.sum(axis=1, keepdims=True)
    jacobi = np.zeros((len(weights), _EXACT_NODES, _EXACT_NODES))
    vector, earlier = np.sqrt(weights / mass), np.zeros_like(weights)
    for at in range(_EXACT_NODES):
        jacobi[:, at, at] = vector**2 @ points
        if at + 1 < _EXACT_NODES:
            following = (points - jacobi[:, at, at, None]) * vector - earlier
            length = np.maximum(np.linalg.norm(following, axis=1, keepdims=True), 1e-150)
            jacobi[:, at + 1, at] = length[:, 0]
            vector, earlier = following / length, vector * length
    nodes, vectors = np.linalg.eigh(jacobi)
    return np.clip(nodes, points[0], points[-1]), np.maximum(mass * vectors[:, 0] ** 2, 1e-300)
