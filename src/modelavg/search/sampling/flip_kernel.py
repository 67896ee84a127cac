"""A birth-and-death process on the subsets of a linear model, in continuous time.

A term that is in leaves at rate 1, and one that is out enters at the rate of its conditional odds.
That is Zanella and Roberts' (2019) weighted tempered Gibbs sampler: even a sure term leaves often,
to be replaced at once by itself or a stand-in, so correlated terms swap freely. The process is
reversible, with the posterior as its stationary law.

The state is the cross-product matrix swept on the model's columns. Only the model's own rows of it
are kept, with its diagonal and its response column, and those price every flip in O(1). Arrays by
column are in wide blocks, with a term at its first column. The slot after the last flips nothing.
"""

from typing import NamedTuple

import numpy as np

from modelavg._jit import lean_kernel, subroutine
from modelavg._simd import (
    LANE_BITS,
    LANES,
    add_to,
    any_above,
    load,
    store,
    total,
    where_above,
    wide,
)
from modelavg._types import Bools, Floats, Ints
from modelavg.families.evidence_kernel import Formula, any_evidence

RIDGE = 1e-10
"""Added to the unit diagonal, so that even singular models have a score."""

# Rows of `State.slots`. STEP is the change in the number of columns, and BARRED counts obstacles.
DIAGONAL, CROSS, STEP, BARRED, ROW, GAIN, BONUS, RATE, CHANCE = range(9)
# Entries of `State.counts`, and of `State.totals`.
SIZE, TERMS, NEXT_CACHED, AGE = range(4)
RSS, LOG_DETERMINANT, BY_TERMS = range(3)

NEEDS_ROOM, NOT_A_NUMBER = -1, -2

_REFRESH = 1000  # sweeps, before rounding errors are cleared by a fresh start
_LARGEST_LOG = 500.0


class Terrain(NamedTuple):
    formula: Formula
    floor: float
    largest: float
    """The limits of `formula`: the least unexplained share, and the most columns."""
    determinant_power: float
    exploration: float
    """Every flip has at least this rate, whatever its odds."""
    pace: Floats
    """By slot: a factor on the rates both in and out, which leaves the law as it is."""
    rows: Floats
    """Of the reduced data, on columns of unit length."""
    gram: Floats
    """The cross-products of some columns with all."""
    gram_row: Ints
    """By column: its row of `gram`, or -1."""
    start: Floats
    """The first rows of `State.slots` for the empty model."""
    by_slot: Floats
    by_size: Floats
    by_count: Floats
    first_column: Ints
    term_at: Ints
    """By column."""
    factors: Ints
    """The terms of several columns."""
    inner: Floats
    """The cross-products within each factor, as strict lower triangles one after another."""
    link_start: Ints
    links: Ints
    """By term: its margins, and the terms of which it is a margin."""
    is_margin: Bools


class State(NamedTuple):
    slots: Floats
    swept: Floats
    held: Ints
    """The column of each row of `swept`."""
    inner: Floats
    counts: Ints
    totals: Floats
    cache: Floats
    cached: Ints
    block: Floats
    scratch: Floats


class Legs(NamedTuple):
    """Runs of equal duration. Each chain's follow one another."""

    models: Bools
    """By chain: its start, and then the end of each leg."""
    scores: Floats
    integrals: Floats
    """Over time, by chain: each slot's CHANCE, its presence, and CHANCE * (1 - CHANCE)."""
    best: Bools
    """The model of the highest score passed."""


@subroutine
def _at(values: Floats, slot: int) -> float:
    return values[slot >> LANE_BITS, slot & (LANES - 1)]


@subroutine
def _put(values: Floats, slot: int, value: float) -> None:
    values[slot >> LANE_BITS, slot & (LANES - 1)] = value


@subroutine
def _cached(terrain: Terrain, state: State, column: int) -> int:
    """The row of the cache with a column's cross-products, which are made if need be."""
    for place in range(len(state.cached)):
        if state.cached[place] == column:
            return place
    place = state.counts[NEXT_CACHED]
    state.counts[NEXT_CACHED], state.cached[place] = (place + 1) % len(state.cached), column
    out = state.cache[place]
    for b in range(len(out)):
        store(out, b, wide(0.0))
    for i in range(len(terrain.rows)):
        row = terrain.rows[i]
        value = _at(row, column)
        for b in range(len(out)):
            add_to(out, b, value * load(row, b))
    return place


@subroutine
def _take_row(terrain: Terrain, state: State, column: int, entering: bool) -> None:
    """Put the column's row of the swept matrix in ROW. A leaving column gives up its place."""
    row, swept, size = state.slots[ROW], state.swept, state.counts[SIZE]
    if entering:
        ready = terrain.gram_row[column]
        gram = terrain.gram[ready] if ready >= 0 else state.cache[_cached(terrain, state, column)]
        for b in range(len(row)):
            value = load(gram, b)
            for i in range(size):
                value -= _at(gram, state.held[i]) * load(swept[i], b)
            store(row, b, value)
        for i in range(size):
            _put(row, state.held[i], _at(swept[i], column))
        return
    place = 0
    while state.held[place] != column:
        place += 1
    for b in range(len(row)):
        store(row, b, load(swept[place], b))
        store(swept[place], b, load(swept[size - 1], b))
    state.held[place], state.counts[SIZE] = state.held[size - 1], size - 1


@subroutine
def _sweep(terrain: Terrain, state: State, column: int, entering: bool) -> None:
    row, diagonal, cross = state.slots[ROW], state.slots[DIAGONAL], state.slots[CROSS]
    _take_row(terrain, state, column, entering)
    pivot, size = _at(diagonal, column), state.counts[SIZE]
    pivot = max(pivot, RIDGE) if entering else pivot
    # With this entry, the general update also gives the pivot's own column.
    _put(row, column, pivot - (1.0 if entering else -1.0))
    inverse = 1 / pivot
    slope = _at(cross, column) * inverse
    state.totals[RSS] -= slope * _at(cross, column)
    for i in range(size):
        swept = state.swept[i]
        multiplier = _at(swept, column) * inverse
        for b in range(len(row)):
            store(swept, b, load(swept, b) - multiplier * load(row, b))
    for b in range(len(row)):
        value = load(row, b)
        store(cross, b, load(cross, b) - slope * value)
        store(diagonal, b, load(diagonal, b) - inverse * value * value)
        if entering:
            store(state.swept[size], b, inverse * value)
    _put(diagonal, column, -inverse)
    entry = 0
    for term in terrain.factors:
        for a in range(terrain.first_column[term], terrain.first_column[term + 1]):
            for c in range(terrain.first_column[term], a):
                state.inner[entry] -= _at(row, a) * _at(row, c) * inverse
                entry += 1
    if entering:
        state.held[size], state.counts[SIZE] = column, size + 1
    if terrain.determinant_power != 0:
        state.totals[LOG_DETERMINANT] += np.log(abs(pivot))
    # Taking out one of some nearly dependent columns cancels many digits.
    state.counts[AGE] += _REFRESH if pivot < -1e5 else 1


@subroutine
def _flip(terrain: Terrain, state: State, term: int, entering: bool) -> None:
    first, sign, barred = terrain.first_column[term], 1 if entering else -1, state.slots[BARRED]
    for column in range(first, terrain.first_column[term + 1]):
        _sweep(terrain, state, column, entering)
    _put(state.slots[STEP], first, -_at(state.slots[STEP], first))
    state.counts[TERMS] += sign
    state.totals[BY_TERMS] += sign * _at(terrain.by_slot, first)
    for link in range(terrain.link_start[term], terrain.link_start[term + 1]):
        slot = terrain.first_column[terrain.links[link]]
        _put(barred, slot, _at(barred, slot) + (sign if terrain.is_margin[link] else -sign))


@subroutine
def _clear(terrain: Terrain, state: State) -> None:
    for kind in range(len(terrain.start)):
        for b in range(terrain.start.shape[1]):
            store(state.slots[kind], b, load(terrain.start[kind], b))
    for entry in range(len(state.inner)):
        state.inner[entry] = terrain.inner[entry]
    state.counts[SIZE] = state.counts[TERMS] = 0
    state.totals[RSS], state.totals[LOG_DETERMINANT], state.totals[BY_TERMS] = 1.0, 0.0, 0.0


@subroutine
def _change(terrain: Terrain, state: State, columns: int, terms: int) -> float:
    """In the part of the score that depends on the numbers of columns and of terms."""
    size, count = state.counts[SIZE], state.counts[TERMS]
    by_size = terrain.by_size[max(size + columns, 0)] - terrain.by_size[size]
    return by_size + terrain.by_count[max(count + terms, 0)] - terrain.by_count[count]


@subroutine
def _price_factors(terrain: Terrain, state: State) -> None:
    slots, block, entry = state.slots, state.block, 0
    for term in terrain.factors:
        first = terrain.first_column[term]
        width, step = terrain.first_column[term + 1] - first, int(_at(slots[STEP], first))
        for a in range(width):
            for c in range(a):
                block[a, c] = state.inner[entry]
                entry += 1
            block[a, a] = _at(slots[DIAGONAL], first + a)
            block[width, a] = _at(slots[CROSS], first + a)
        block[width, width], sign = 0.0, 1 if step > 0 else -1
        bonus = sign * _at(terrain.by_slot, first) + _change(terrain, state, step, sign)
        for c in range(width):
            pivot = sign * max(sign * block[c, c], RIDGE)
            if terrain.determinant_power != 0:
                bonus += terrain.determinant_power * np.log(abs(pivot))
            for a in range(c + 1, width + 1):
                for d in range(c + 1, a + 1):
                    block[a, d] -= block[a, c] * block[d, c] / pivot
        _put(slots[GAIN], first, -block[width, width])
        _put(slots[BONUS], first, bonus)


@subroutine
def _price(terrain: Terrain, state: State) -> tuple[float, float]:
    """Fill in RATE and CHANCE. Returns the sum of the rates, and the model's own score."""
    slots, size, idle = state.slots, state.counts[SIZE], terrain.first_column[-1]
    more, fewer = _change(terrain, state, 1, 1), _change(terrain, state, -1, -1)
    for b in range(slots.shape[1]):
        step, cross, own = load(slots[STEP], b), load(slots[CROSS], b), load(terrain.by_slot, b)
        pivot = load(slots[DIAGONAL], b)
        pivot = np.maximum(where_above(step, 0.0, pivot, 0.0 - pivot), RIDGE)
        bonus = where_above(step, 0.0, own + more, fewer - own)
        if terrain.determinant_power != 0:
            bonus += terrain.determinant_power * np.log(pivot)
        store(slots[GAIN], b, step * cross * cross / pivot)
        store(slots[BONUS], b, bonus)
    _price_factors(terrain, state)

    for b in range(slots.shape[1]):
        left = np.minimum(np.maximum(state.totals[RSS] - load(slots[GAIN], b), terrain.floor), 1.0)
        sizes = np.minimum(size + load(slots[STEP], b), terrain.largest)
        store(slots[RATE], b, any_evidence(terrain.formula, left, sizes, state.scratch)[0])
    here, excess = _at(slots[RATE], idle), 0.0
    for b in range(slots.shape[1]):
        log_ratio = load(slots[RATE], b) - here + load(slots[BONUS], b)
        log_ratio = where_above(load(slots[BARRED], b), 0.5, -np.inf, log_ratio)
        store(slots[RATE], b, log_ratio)
        if any_above(log_ratio, _LARGEST_LOG):
            for lane in range(LANES):
                excess = max(excess, slots[RATE, b, lane] - _LARGEST_LOG)

    # With any excess the model is left at once, and only the rates' proportions matter.
    rates = wide(0.0)
    for b in range(slots.shape[1]):
        log_ratio = load(slots[RATE], b)
        ratio = np.exp(log_ratio - excess)
        rate = where_above(load(slots[STEP], b), 0.0, ratio, 1.0)
        store(slots[CHANCE], b, rate / (1.0 + ratio))
        rate = load(terrain.pace, b) * (rate + terrain.exploration * (1.0 + ratio))
        rate = where_above(log_ratio, -np.inf, rate, 0.0)
        store(slots[RATE], b, rate)
        rates += rate
    here += terrain.by_size[size] + terrain.by_count[state.counts[TERMS]] + state.totals[BY_TERMS]
    return total(rates), here + terrain.determinant_power * state.totals[LOG_DETERMINANT]


@subroutine
def _choose(rates: Floats, point: float) -> int:
    """The slot at which the running sum of the rates passes `point`; -1 if rounding hides it."""
    for b in range(len(rates)):
        within = total(load(rates, b))
        if point < within:
            for lane in range(LANES):
                point -= rates[b, lane]
                if point < 0:
                    return b * LANES + lane
            break
        point -= within
    return -1


@subroutine
def _accumulate(state: State, integrals: Floats, time: float) -> None:
    for b in range(state.slots.shape[1]):
        chance = load(state.slots[CHANCE], b)
        add_to(integrals[0], b, time * chance)
        add_to(integrals[1], b, where_above(load(state.slots[STEP], b), 0.0, 0.0, time))
        add_to(integrals[2], b, time * chance * (1.0 - chance))


@subroutine
def _copy(source: Bools, target: Bools) -> None:
    for term in range(len(source)):
        target[term] = source[term]


@lean_kernel
def run_legs(
    terrain: Terrain,
    state: State,
    legs: Legs,
    model: Bools,
    duration: float,
    rng: np.random.Generator,
) -> int:
    """Returns the number of flips, or a negative code. `model` is scratch space."""
    steps, highest, spare = 0, -np.inf, len(state.block) - 1
    for chain in range(len(legs.models)):
        _copy(legs.models[chain, 0], model)
        leg, left, rebuilt = 0, 0.0, 0
        state.counts[AGE] = _REFRESH
        while leg < legs.models.shape[1]:
            # Flips go one at a time through here, so that the sweep is compiled once.
            if state.counts[AGE] >= _REFRESH:
                _clear(terrain, state)
                state.counts[AGE], rebuilt = -len(state.swept), 0
            while rebuilt < len(model) and not model[rebuilt]:
                rebuilt += 1
            if state.counts[SIZE] + spare > len(state.swept):
                return NEEDS_ROOM
            term, entering = rebuilt, True
            if rebuilt < len(model):
                rebuilt += 1
            else:
                rate, score = _price(terrain, state)
                if score > highest:
                    highest = score
                    _copy(model, legs.best)
                stay = rng.standard_exponential() / rate
                spent = 0.0
                while stay - spent >= left and leg < legs.models.shape[1]:
                    _copy(model, legs.models[chain, leg])
                    legs.scores[chain, leg] = score
                    leg, spent, left = leg + 1, spent + left, duration
                if leg < legs.models.shape[1]:
                    left, spent = left - (stay - spent), stay
                _accumulate(state, legs.integrals[chain], spent)
                slot = _choose(state.slots[RATE], rng.random() * rate)
                if not rate >= 0:
                    return NOT_A_NUMBER
                if slot < 0:
                    continue
                term, steps = terrain.term_at[slot], steps + 1
                model[term] = entering = not model[term]
            _flip(terrain, state, term, entering)
    return steps
