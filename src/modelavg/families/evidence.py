"""What each Gaussian prior makes of a model's size and its unexplained share of the variance."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from modelavg._errors import ConvergenceError
from modelavg._simd import DEGREE, LANES, wide_zeros
from modelavg._types import Floats, Ints
from modelavg.families import evidence_kernel as formulas
from modelavg.priors.coefficients import (
    Criterion,
    FixedG,
    Flat,
    LocalEmpiricalBayes,
    MixtureOfG,
    Prior,
)
from modelavg.priors.quadrature import g_nodes

_TABLE_ERROR = 1e-9


class Scores(NamedTuple):
    """By model. `loss` is the posterior mean of 1 - s, where s shrinks the slopes."""

    log_bf: Floats
    loss: Floats
    squared_loss: Floats


@dataclass(frozen=True)
class Evidence:
    """A prior, with the few numbers about the data that its formulas need."""

    prior: Prior
    n: float
    n_base: int
    """Columns in every model."""
    n_free: int
    dof: float
    """Rows, less the coefficients that have a flat prior."""
    total: float
    """The base model's RSS."""
    known_variance: float = 0.0

    @property
    def kind(self) -> int:
        if isinstance(self.prior, MixtureOfG):
            return formulas.TABULATED
        return formulas.LOCAL if isinstance(self.prior, LocalEmpiricalBayes) else formulas.FIXED

    @property
    def classical(self) -> bool:
        """Whether spreads are the usual standard errors, and not posterior sds."""
        return isinstance(self.prior, Criterion | Flat)

    @property
    def power(self) -> float:
        return 0.0 if self.known_variance else (self.n if self.classical else self.dof) / 2

    @property
    def slope(self) -> float:
        return self.total / self.known_variance / 2 if self.known_variance else 0.0

    @property
    def fixed_loss(self) -> float:
        if not isinstance(self.prior, FixedG):
            return 0.0
        return 1 / (1 + self.prior.value(self.n, self.n_free))

    def size_score(self, size: Ints) -> Floats:
        """The part of the log Bayes factor that depends on the number of columns alone."""
        if isinstance(self.prior, Criterion):
            base = np.array(self.n_base + 1.0)  # the noise variance is a parameter too
            return self.prior.penalty(self.n, base) - self.prior.penalty(self.n, base + size)
        return size / 2 * math.log(self.fixed_loss or 1.0)

    def t_dof(self, size: Ints) -> Floats:
        """Degrees of freedom of a coefficient's distribution within a model."""
        return (math.inf if self.known_variance else self.dof) - size * float(self.classical)

    def noise_factor(self, size: Ints) -> Floats:
        """Turns E[1 - s R^2] into the noise variance, where that is not known."""
        spare = self.t_dof(size) - (0 if self.classical else 2)
        return self.total / np.where(spare > 0, spare, np.inf)

    def score(self, unexplained: Floats, size: int) -> Scores:
        """For models of one size."""
        if self.kind == formulas.TABULATED:
            rest, loss, square = self._integrals(1 / unexplained - 1, size)
            return Scores(rest - self.power * np.log(unexplained), loss, square)
        if self.kind == formulas.LOCAL:
            log_bf, loss = formulas.local_evidence.py_func(unexplained, size, self.power)  # type: ignore[attr-defined]
        else:
            loss = np.full(len(unexplained), self.fixed_loss)
            log_bf = formulas.fixed_evidence.py_func(unexplained, loss, self.power, self.slope)  # type: ignore[attr-defined]
        return Scores(log_bf + self.size_score(np.array(size)), loss, loss**2)

    def posterior_of_loss(self, unexplained: float, size: int) -> tuple[Floats, Floats]:
        """Under a mixture of g: the nodes, as values of 1 - s, and their probabilities."""
        odds = 1 / unexplained - 1
        loss, log_occam = self._nodes(size, odds)
        share = formulas.node_evidence.py_func(odds, loss, log_occam, self.power)  # type: ignore[attr-defined]
        weight = np.exp(share - share.max())
        return loss, weight / weight.sum()

    def formula(self, least_unexplained: float, max_size: int) -> formulas.Formula:
        """For a kernel that stays within these limits."""
        table, pieces = np.zeros((1, 1, 1, 1)), 1.0
        if self.kind == formulas.TABULATED:
            # Without the response's own numbers, the table serves every fit of this shape.
            shape = Evidence(self.prior, self.n, self.n_base, 0, self.dof, 1.0)
            table, pieces = _table(shape, self._octaves(1 / least_unexplained - 1), max_size)
        power, slope, loss = map(float, (self.power, self.slope, self.fixed_loss))
        return formulas.Formula(self.kind, power, slope, loss, table, pieces)

    def _octaves(self, odds: float) -> int:
        return 2 * math.ceil(math.log2(2 + self.dof * odds) / 2)

    def _nodes(self, size: int, odds: float) -> tuple[Floats, Floats]:
        g, log_weight = g_nodes(self.prior, self.n, size, self.n_base, self._octaves(odds))
        return 1 / (1 + g), log_weight - size / 2 * np.log1p(g)

    def _integrals(self, odds: Floats, size: int) -> Floats:
        """Three rows: log(Bayes factor * unexplained^power), and the two moments of the loss."""
        if size == 0:
            return np.zeros((3, len(odds)))
        loss, log_occam = self._nodes(size, odds.max())
        padded = np.resize(np.maximum(odds, 0), (-(-len(odds) // LANES), LANES))
        out = wide_zeros(3 * len(padded))
        formulas.integrate_over_g(padded, loss, log_occam, self.power, wide_zeros(len(loss)), out)
        return out.reshape(3, -1)[:, : len(odds)]


@lru_cache(maxsize=16)
def _table(evidence: Evidence, octaves: int, max_size: int) -> tuple[Floats, float]:
    """Interpolate at Chebyshev points, and check at each piece's edge, where the error peaks."""
    count = DEGREE + 1
    points = (1 - np.cos(np.pi * (np.arange(count) + 0.5) / count)) / 2
    to_coefficients = np.linalg.inv(np.vander(points))
    for pieces in (8, 16, 32, 64, 128):
        whole, part = np.divmod(np.arange(octaves * pieces)[:, None], pieces)
        argument = 2.0**whole * (1 + (part + np.append(points, 0.0)) / pieces)
        odds = (argument.ravel() - 1) / evidence.dof
        table = np.empty((max_size + 1, octaves * pieces, count, 3))
        for size in range(max_size + 1):
            values = evidence._integrals(odds, size).T.reshape(-1, count + 1, 3)
            edge = values[:, -1:]
            table[size] = to_coefficients @ (values[:, :-1] - edge)
            allowed = np.abs(edge) * [0, 10, 100] + [1 + evidence.dof * 1e-5, 0, 0]
            if (np.abs(table[size, :, -1:]) > _TABLE_ERROR * allowed).any():
                break
            table[size, :, -1:] += edge
        else:
            return np.pad(table, [(0, 0)] * 3 + [(0, 1)]), float(pieces)
    raise ConvergenceError(f"The evidence under {evidence.prior.label} could not be tabulated.")
