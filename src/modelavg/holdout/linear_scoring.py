"""The errors or log densities that linear models give the held-out rows of one fold."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from modelavg._types import Bools, Floats, Ints
from modelavg.design.problem import Problem
from modelavg.families.evidence_kernel import local_evidence
from modelavg.families.student import linear_strength
from modelavg.holdout.density_kernel import normal_log_density, student_log_density
from modelavg.holdout.folds import Fold
from modelavg.holdout.spectrum import Path, Spectrum
from modelavg.priors.coefficients import (
    Flat,
    MixtureOfG,
    Prior,
    StudentT,
)
from modelavg.priors.quadrature import g_nodes


class LinearScoring:
    def __init__(self, problem: Problem, loss: str, y_scale: float, least_rss: float) -> None:
        """The folds hold the response divided by `y_scale`."""
        self.problem, self.loss, self.least_rss = problem, loss, least_rss
        self._y_scale = y_scale

    def values(
        self, priors: Sequence[Prior], fold: Fold, columns: Ints, roots: Floats
    ) -> tuple[Floats, Floats, Bools]:
        """By prior and model: the rows' values, and the effective size; then the unseen rows.

        The priors have one shape, of which `roots` holds each model's root.
        """
        adaptive = [prior.adapts for prior in priors]
        in_detail = self.loss != "squared" or any(adaptive)
        spectrum = Spectrum(fold, columns, roots, priors[0].normal is None, in_detail)
        path = spectrum.path(np.array([[[self.strength(prior, fold) for prior in priors]]]))
        values, unseen = self._scored(priors, fold, path, spectrum.rank)
        for at in np.flatnonzero(adaptive).tolist():
            values[..., at], unseen[..., at] = self._adapted(
                priors[at], fold, spectrum, columns.shape[1]
            )
        for at in np.flatnonzero(unseen.any(axis=(0, 1))).tolist() if unseen.any() else ():
            base = self.base_values(priors[at], fold)
            base = base if fold.train.ndim == 2 else base.repeat(len(columns), axis=0)
            np.copyto(values[..., at], base, where=unseen[..., at])
        size = fold.weight @ path.leverage if self.loss == "mallows" else np.zeros(1)
        return values.transpose(2, 0, 1), size.T, np.asarray(unseen.any(axis=2))

    def strength(self, prior: Prior, fold: Fold) -> float:
        return prior.fixed_strength(self._prior_rows(fold), self.problem.space.n_columns)

    def known_variance(self, prior: Prior) -> float:
        sigma = getattr(prior, "sigma", None) or 0.0
        return (sigma / self._y_scale) ** 2

    def base_values(self, prior: Prior, fold: Fold) -> Floats:
        """The base model's error or log density, which stands in where a model has none."""
        empty = Spectrum(fold, np.zeros((1, 0), dtype=int), np.zeros((1, 0, 0)), True, True)
        path = empty.path(np.zeros((1, 1, 1)))
        return self._scored([prior], fold, path, empty.rank)[0][..., 0].reshape(
            fold.test.shape[:-1]
        )

    def _scored(
        self, priors: Sequence[Prior], fold: Fold, path: Path, rank: Ints
    ) -> tuple[Floats, Bools]:
        """The last axis follows `priors`, or holds the nodes of the only one."""
        if self.loss != "log":
            return path.error, path.unseen | np.zeros(path.error.shape, dtype=bool)
        flat = np.array([isinstance(prior, Flat) for prior in priors])
        dof = (fold.dof - fold.counts * fold.deletes)[:, None] - rank[:, None, None] * flat
        width = 1 / fold.precision[:, None] + path.leverage
        spread = np.maximum(path.rss, self.least_rss) * width
        density = student_log_density.py_func(path.error, spread, dof, student_constant(dof))  # type: ignore[attr-defined]
        known = np.array([self.known_variance(prior) for prior in priors])
        if known.any():
            normal = normal_log_density.py_func(path.error, np.where(known, known, 1) * width)  # type: ignore[attr-defined]
            density = np.where(known, normal, density)
        return density, path.unseen | ((dof <= 0) & (known == 0)) | np.zeros(
            density.shape, dtype=bool
        )

    def _adapted(
        self, prior: Prior, fold: Fold, spectrum: Spectrum, size: int
    ) -> tuple[Floats, Bools]:
        """Under a prior that learns g, which it does afresh without each held-out row."""
        dof = (fold.dof - fold.counts * fold.deletes)[:, None]
        if not isinstance(prior, MixtureOfG):
            strength = self.learnt_strength(
                prior, spectrum, size, dof if fold.deletes else fold.dof
            )
            values, unseen = self._scored([prior], fold, spectrum.path(strength), spectrum.rank)
            return values[..., 0], unseen[..., 0]
        # Leaving out an outlier can move the peak far up, so the nodes reach well past it.
        octaves = 16 + 4 * math.ceil(
            math.log2(1 + fold.n / max(spectrum.least_unexplained, 1e-22)) / 4
        )
        g, log_weight = g_nodes(prior, self._prior_rows(fold), size, self.problem.n_base, octaves)
        path = spectrum.path(1 / g[None, None])
        values, unseen = self._scored([prior], fold, path, spectrum.rank)
        log_rss = np.log(np.maximum(path.rss, self.least_rss))
        log_weight = log_weight - (path.log_determinant + dof * log_rss) / 2
        log_weight -= log_weight.max(axis=2, keepdims=True)
        weight = np.exp(log_weight)
        if self.loss != "log":
            return np.einsum("mig,mig->mi", weight, values) / weight.sum(axis=2), unseen[..., 0]
        peak = (values := values + log_weight).max(axis=2)
        mixed = np.exp(values - peak[..., None]).sum(axis=2) / weight.sum(axis=2)
        return peak + np.log(mixed), unseen[..., 0]

    def learnt_strength(
        self, prior: Prior, spectrum: Spectrum, size: int, dof: Floats | float
    ) -> Floats:
        """For each model; in leave-one-out, for each row too."""
        if isinstance(prior, StudentT):
            shape = (len(spectrum.rank), np.size(dof), 1)
            sums = (dof, self.known_variance(prior), self.least_rss)
            return (
                linear_strength(prior, size, spectrum.sums, shape, *sums)
                if size
                else np.ones(shape)
            )
        rss = np.maximum(spectrum.path(np.array([[[0.0, 1e15]]])).rss, self.least_rss)
        unexplained, rank = np.minimum(rss[..., :1] / rss[..., 1:], 1), spectrum.rank[:, None, None]
        loss = local_evidence.py_func(unexplained, rank, dof / 2)[1]  # type: ignore[attr-defined]
        return loss / np.maximum(1 - loss, 1e-15)

    def _prior_rows(self, fold: Fold) -> float:
        return self.problem.n if fold.sd is None else fold.n


def student_constant(dof: Floats) -> Floats:
    """The part of the t log density that depends on `dof` alone; arbitrary unless `dof` > 0."""
    distinct, where = np.unique(np.maximum(dof, 1e-9), return_inverse=True)
    constants = [math.lgamma((d + 1) / 2) - math.lgamma(d / 2) for d in distinct]
    return np.array(constants)[where] - math.log(math.pi) / 2
