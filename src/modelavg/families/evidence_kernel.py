"""A linear model's evidence as a function of `unexplained`, its RSS over the base model's.

Under every Gaussian prior the slopes are s times a least-squares or ridge fit. The formulas return
the log Bayes factor, less a term that depends only on the model's size, and the posterior mean of
`loss` = 1 - s, which stays accurate when s is close to 1. Each runs on `Wide` values in a kernel,
and on NumPy arrays through its `py_func`.
"""

from typing import NamedTuple

import numpy as np

from modelavg._jit import lean_kernel, subroutine
from modelavg._simd import LANES, Wide, load, octaves, store, three_polynomials, wide
from modelavg._types import Floats

FIXED, LOCAL, TABULATED = range(3)


class Formula(NamedTuple):
    """Which evidence, with its constants."""

    kind: int
    power: float
    slope: float
    loss: float
    table: Floats
    pieces: float


@subroutine
def fixed_evidence(unexplained: Wide, loss: float, power: float, slope: float) -> Wide:
    """Liang et al. (2008), equation 6. `slope` is for a known noise variance."""
    return slope * (1.0 - unexplained) - power * np.log(loss + (1.0 - loss) * unexplained)


@subroutine
def local_evidence(unexplained: Wide, size: Wide, power: float) -> tuple[Wide, Wide]:
    """At g = max(F - 1, 0), so that the loss is min(1 / F, 1)."""
    explained = np.maximum((1.0 - unexplained) * (2 * power - size), 1e-200)
    loss = np.minimum(np.maximum(size * unexplained / explained, 1e-200), 1.0)
    return 0.5 * size * np.log(loss) - power * np.log(loss + (1.0 - loss) * unexplained), loss


@subroutine
def within_model(unexplained: Wide, loss: Wide, squared_loss: Wide) -> tuple[Wide, Wide]:
    """E[s (1 - s R^2)], which scales the slopes' covariance, and E[1 - s R^2], the noise's."""
    spread = loss - squared_loss + (1.0 - 2.0 * loss + squared_loss) * unexplained
    return spread, loss + (1.0 - loss) * unexplained


@subroutine
def table_argument(unexplained: Wide, power: float) -> Wide:
    """1 + nu R^2 / (1 - R^2): about where the likelihood of g peaks, and never below 1."""
    return 1.0 + 2 * power * np.maximum(1.0 / unexplained - 1.0, 0.0)


@subroutine
def tabulated_evidence(
    unexplained: Wide, size: Wide, power: float, table: Floats, pieces: float, scratch: Floats
) -> tuple[Wide, Wide, Wide]:
    """Also gives the mean squared loss. The table has `pieces` polynomials to an octave."""
    per_size = table.shape[1]
    position = np.minimum(octaves(table_argument(unexplained, power)) * pieces, per_size - 1e-6)
    store(scratch, 0, position)
    store(scratch, 1, size)
    for lane in range(LANES):
        piece = np.uint32(scratch[0, lane])
        row = np.uint32(scratch[1, lane])
        values = three_polynomials(table[row, piece], scratch[0, lane] - piece)
        scratch[2, lane], scratch[3, lane], scratch[4, lane] = values
    return load(scratch, 2) - power * np.log(unexplained), load(scratch, 3), load(scratch, 4)


@subroutine
def any_evidence(
    formula: Formula, unexplained: Wide, size: Wide, scratch: Floats
) -> tuple[Wide, Wide, Wide]:
    """The log Bayes factor, and the loss's first two moments."""
    if formula.kind == FIXED:
        loss = wide(formula.loss)
        log_bf = fixed_evidence(unexplained, formula.loss, formula.power, formula.slope)
        return log_bf, loss, loss * loss
    if formula.kind == LOCAL:
        log_bf, loss = local_evidence(unexplained, size, formula.power)
        return log_bf, loss, loss * loss
    return tabulated_evidence(
        unexplained, size, formula.power, formula.table, formula.pieces, scratch
    )


@subroutine
def node_evidence(odds: Wide, loss: Wide, log_occam: Wide, power: float) -> Wide:
    """One node's share of the Bayes factor times unexplained^power; odds = R^2 / (1 - R^2)."""
    return log_occam - power * np.log(1.0 + odds * loss)


@lean_kernel
def integrate_over_g(
    odds: Floats, loss: Floats, log_occam: Floats, power: float, scratch: Floats, out: Floats
) -> None:
    """For each wide row of `odds`: the log of the nodes' sum, and the loss's first two moments."""
    for row in range(len(odds)):
        peak = wide(-np.inf)
        for node in range(len(loss)):
            share = node_evidence(load(odds, row), loss[node], log_occam[node], power)
            store(scratch, node, share)
            peak = np.maximum(peak, share)
        mass = first = second = wide(0.0)
        for node in range(len(loss)):
            weight = np.exp(load(scratch, node) - peak)
            mass += weight
            first += weight * loss[node]
            second += weight * loss[node] ** 2
        store(out, row, peak + np.log(mass))
        store(out, len(odds) + row, first / mass)
        store(out, 2 * len(odds) + row, second / mass)
