"""Stacking weights over a list of candidates, or over all subsets by column generation.

The optimum gives weight to no more candidates than there are rows. So it is enough to solve on a
small pool, price every model against that solution, add the steepest, and stop when none helps.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from modelavg._errors import AllSingularError, ConvergenceError
from modelavg._parallel import Workers
from modelavg._types import Floats
from modelavg.design.space import Models, Space
from modelavg.holdout.scores import Candidates, HeldOut
from modelavg.search.posterior import Ranking
from modelavg.search.pricing import BEST_KEPT, Duals
from modelavg.weights.logs import solve_log_score
from modelavg.weights.record import Weights
from modelavg.weights.squares import solve_simplex, solve_squares

FEW_MODELS = 64
_GAP = 1e-10
_MOST_PASSES = 500


class Pricer(Protocol):
    def price(self, duals: Duals, most: int, workers: Workers) -> tuple[Ranking, Ranking]: ...


@dataclass(frozen=True)
class Stacked:
    pool: Candidates
    solution: Weights


def own_losses(pool: Candidates, held_out: HeldOut) -> Floats:
    if held_out.loss == "log":
        return -(pool.values @ held_out.counts)
    return np.einsum("ci,ci->c", pool.values, pool.values) + pool.penalty


def evaluate_all(held_out: HeldOut, space: Space, workers: Workers) -> Iterator[Candidates]:
    size = max(1, min((1 << 22) // held_out.cost, 2048))
    count = math.ceil(space.size / size)
    return workers.map(held_out.evaluate, space.chunks(size), "Models", count)


def solve(
    pool: Candidates, held_out: HeldOut, constraint: str, start: Floats | None = None
) -> Stacked:
    if not len(pool.values):
        raise AllSingularError
    values = pool.values.T
    if held_out.loss == "log":
        return Stacked(pool, solve_log_score(values, held_out.counts, start))
    if constraint == "simplex":
        penalty = pool.penalty if held_out.loss == "mallows" else None
        return Stacked(pool, solve_simplex(values, penalty, start))
    # Weights that sum to one see only the errors, which a large mean would round.
    response = held_out.response * (constraint in ("none", "nonnegative"))
    predictions = response[:, None] - values
    # A free weight would magnify the rounding error of a candidate that is shrunk to nothing.
    predictions[:, np.linalg.norm(predictions, axis=0) < 1e-12 * np.linalg.norm(response)] = 0.0
    return Stacked(pool, solve_squares(predictions, response, constraint))


def generate_columns(
    held_out: HeldOut, pricer: Pricer, first: Models, constraint: str, workers: Workers
) -> Stacked:
    seen = {row.tobytes() for row in first.terms}
    stacked = solve(held_out.evaluate(first), held_out, constraint)
    most = int(np.clip((1 << 23) // held_out.cost, 8, max(8, 200 // len(held_out.priors))))
    for _ in range(_MOST_PASSES):
        found = Models.join(
            [r.models for r in pricer.price(_duals(stacked, held_out, constraint), most, workers)]
        )
        new = {row.tobytes(): at for at, row in enumerate(found.terms) if row.tobytes() not in seen}
        solution = stacked.solution
        if not new:
            gap = max(solution.gap, _GAP)
            return Stacked(stacked.pool, Weights(solution.weights, solution.objective, gap))
        seen.update(new)
        added = held_out.evaluate(found[np.array(list(new.values()))])
        start = np.append(solution.weights, np.zeros(len(added.values)))
        stacked = solve(Candidates.join([stacked.pool, added]), held_out, constraint, start)
    raise ConvergenceError(f"The stack was still improving after {_MOST_PASSES} passes.")


def _duals(stacked: Stacked, held_out: HeldOut, constraint: str) -> Duals:
    pool, weights, objective = stacked.pool, stacked.solution.weights, stacked.solution.objective
    used = np.flatnonzero(weights)
    stack = Ranking(pool.models[pool.model[used]], weights[used], pool.prior[used]), objective
    if held_out.loss == "log":
        mixture = np.logaddexp.reduce(pool.values[used] + np.log(weights[used, None]), axis=0)
        return Duals(held_out.counts / held_out.counts.sum(), mixture, 1 + _GAP, *stack)
    error = weights[used] @ pool.values[used]
    floor = _GAP * objective / 2 - error @ error - weights @ pool.penalty / 2
    if constraint == "nonnegative":
        # The models in use all have one slope. Free to grow, a weight could exploit a steeper one.
        residual = error + (1 - weights.sum()) * held_out.response
        floor = -residual @ (error / weights.sum() if len(used) else held_out.response)
        error = residual
    # Nothing improves on a perfect fit, though rounding would suggest otherwise for ever.
    perfect = objective <= held_out.least_rss
    return Duals(error, np.zeros(len(error)), np.inf if perfect else float(floor), *stack)


@dataclass(frozen=True)
class ListPricer:
    """Evaluates every model in full, for priors and families that have no tree."""

    held_out: HeldOut
    space: Space

    def price(self, duals: Duals, most: int, workers: Workers) -> tuple[Ranking, Ranking]:
        steepest = best = Ranking.of(self.space.model([])[:0], np.zeros(0))
        for part in evaluate_all(self.held_out, self.space, workers):
            if self.held_out.loss == "log":
                slope = np.exp(np.minimum(part.values - duals.mixture, 600)) @ duals.weights
            else:
                slope = -(part.values @ duals.weights + part.penalty / 2)
            models = part.models[part.model]
            helpful = Ranking.of(models, np.where(slope > duals.floor, slope, -np.inf))
            steepest = Ranking.join([steepest, helpful], most)
            best = Ranking.join(
                [best, Ranking.of(models, -own_losses(part, self.held_out))], BEST_KEPT
            )
        return steepest, best
