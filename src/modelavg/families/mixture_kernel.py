"""Quantiles of linear functions of the coefficients, under a mixture of t distributions."""

from typing import NamedTuple

import numpy as np

from modelavg._jit import lean_kernel, subroutine
from modelavg._simd import LANES, load, store, wide
from modelavg._types import Floats, Ints

STRETCH = 4.0
"""The t distribution's tail is tabulated against STRETCH / (STRETCH + |t|), which is in (0, 1]."""


class Packed(NamedTuple):
    """Models, one after another, each with the components that stand for its posterior."""

    starts: Ints
    """By model: where its columns, its root and its components start. One more row ends them."""
    base: Ints
    """By model: the input that holds the base model's mean. The next holds its leverage."""
    columns: Ints
    coefficients: Floats
    roots: Floats
    components: Floats
    """Columns: shrink, then what multiplies fit^2, the leverage, and the base's leverage."""


@lean_kernel
def locate(models: Packed, inputs: Floats, noise: Floats, location: Floats, scale: Floats) -> None:
    """For blocks of `LANES` rows, each component's location and squared scale."""
    for block in range(len(inputs)):
        rows = inputs[block]
        for model in range(len(models.base)):
            first, at = models.starts[model, 0], models.starts[model, 1]
            fit = leverage = wide(0.0)
            for i in range(first, models.starts[model + 1, 0]):
                fit += load(rows, models.columns[i]) * models.coefficients[i]
                whitened = wide(0.0)
                for j in range(first, i + 1):
                    whitened += load(rows, models.columns[j]) * models.roots[at]
                    at += 1
                leverage += whitened * whitened
            base_mean = load(rows, models.base[model])
            base_leverage = load(rows, models.base[model] + 1) + load(noise, block)
            for c in range(models.starts[model, 2], models.starts[model + 1, 2]):
                part = models.components[c]
                store(location[block], c, base_mean + part[0] * fit)
                store(
                    scale[block],
                    c,
                    part[1] * fit * fit + part[2] * leverage + part[3] * base_leverage,
                )


@subroutine
def _lower_tail(
    x: float, sign: float, parts: Floats, table_of: Ints, tables: Floats
) -> tuple[float, float]:
    """The probability that sign * value <= x, and its density."""
    probability = density = 0.0
    cells = tables.shape[1] - 1
    for c in range(parts.shape[1]):
        t = (x - sign * parts[0, c]) * parts[1, c]
        v = STRETCH / (STRETCH + abs(t))
        cell, table = np.uint32(v * cells), np.uint32(table_of[c])
        u = v * cells - cell
        c1, c2, c3 = tables[table, cell, 1], tables[table, cell, 2], tables[table, cell, 3]
        tail = tables[table, cell, 0] + u * (c1 + u * (c2 + u * c3))
        probability += parts[2, c] * (0.5 + np.copysign(0.5 - tail, t))
        density += parts[2, c] * parts[1, c] * v * v * (c1 + u * (2 * c2 + 3 * u * c3))
    return probability, density * cells / STRETCH


@lean_kernel
def equal_tails(
    location: Floats,
    scale: Floats,
    weight: Floats,
    table_of: Ints,
    tables: Floats,
    tail: float,
    guess: float,
    slab: Floats,
    parts: Floats,
    out: Floats,
) -> None:
    """Each row's quantiles at `tail` and 1 - `tail`, or NaN if Newton's method fails.

    Components of zero scale are a spike at zero. `slab` multiplies the others' weights, by row.
    """
    for row in range(len(out)):
        block, lane = row // LANES, row % LANES
        mass = mean = variance = 0.0
        for c in range(len(weight)):
            spread = scale[block, c, lane]
            parts[0, c] = location[block, c, lane]
            parts[1, c] = 1 / np.sqrt(spread) if spread > 0 else 0.0
            parts[2, c] = weight[c] * slab[row] if spread > 0 else 0.0
            mass += parts[2, c]
            mean += parts[2, c] * parts[0, c]
        mean /= mass
        for c in range(len(weight)):
            variance += parts[2, c] * (scale[block, c, lane] + (parts[0, c] - mean) ** 2)
        sd, spike = np.sqrt(variance / mass), 1 - mass
        for side in range(2):
            sign = 1.0 - 2 * side
            low, high, target, step, worst = -np.inf, np.inf, tail, sd, np.inf
            at_zero = spike > 1e-12
            x = 0.0 if at_zero else sign * mean + guess * sd
            out[row, side] = 0.0 if mass == 0 else np.nan
            for _ in range(300 if mass > 0 else 0):
                probability, density = _lower_tail(x, sign, parts, table_of, tables)
                if at_zero and probability < target:
                    if target <= probability + spike:
                        out[row, side] = 0.0
                        break
                    target -= spike
                at_zero = False
                low, high = (x, high) if probability < target else (low, x)
                # The log of a tail is nearly straight, so its Newton steps are nearly exact.
                miss = np.log(target / probability)
                new = x + miss * probability / density
                if abs(miss) < 1e-4 and density > 0:
                    out[row, side] = sign * new
                    break
                # Far out in a tail the table's slope is unreliable, and Newton's steps stall.
                stalled, worst = not abs(miss) < 0.7 * worst, abs(miss)
                if stalled or not (low < new < high and abs(new - x) < 4 * step):
                    step *= 2
                    open_ended = high - low == np.inf
                    new = x + np.copysign(step, miss) if open_ended else (low + high) / 2
                if high - low <= 1e-15 * abs(x):
                    out[row, side] = sign * x
                    break
                x = new
