"""Looking for models that would improve a stack only near those that it uses."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from modelavg._parallel import Workers
from modelavg._types import Bools
from modelavg.design.problem import Problem
from modelavg.families.linear import regress_out_base
from modelavg.holdout.scores import HeldOut
from modelavg.search.neighbours import Neighbours
from modelavg.search.posterior import Ranking
from modelavg.search.pricing import Duals
from modelavg.search.stacking import ListPricer
from modelavg.search.starts import needed_in_full_model

_NARROW, _BROAD = 1, 64
"""How many neighbours of each model are scored: at first, and once progress stalls."""
_STALL = 1e-4
"""A gain, per row of log loss or as a share of squared loss, that is far below sampling error."""
_MOST_PASSES = 100
_BROAD_NUMBERS = 1 << 27  # evaluated in one pass


class LocalPricer:
    def __init__(self, problem: Problem, held_out: HeldOut) -> None:
        self._space, self._held_out = problem.space, held_out
        self._neighbours, self._objective = Neighbours(problem), math.inf
        self._best: Bools = problem.space.model([]).terms[0]
        self._needed = needed_in_full_model(problem.space, regress_out_base(problem), problem.n)
        self._passes, self._was_broad = 0, False

    def price(self, duals: Duals, most: int, workers: Workers) -> tuple[Ranking, Ranking]:
        unit = self._held_out.counts.sum() if self._held_out.loss == "log" else duals.objective
        stalled = self._objective - duals.objective <= _STALL * unit
        self._objective, self._passes = duals.objective, self._passes + 1
        if (stalled and self._was_broad) or self._passes > _MOST_PASSES:
            none = Ranking.of(self._space.model([])[:0], np.zeros(0))
            return none, none
        found = None if stalled else self._price_near(duals, _NARROW, most, workers)
        self._was_broad = found is None or not len(found[0].score)
        if found is None or self._was_broad:
            affordable = _BROAD_NUMBERS // (self._held_out.cost * max(len(duals.used.score), 1))
            found = self._price_near(duals, int(np.clip(affordable, 2, _BROAD)), most, workers)
        return found

    def _price_near(
        self, duals: Duals, breadth: int, most: int, workers: Workers
    ) -> tuple[Ranking, Ranking]:
        near, space, used = self._neighbours, self._space, duals.used
        starts = np.vstack([used.models.terms, np.zeros_like(self._best)])
        dual = np.append(used.score, 0) @ np.array([near.errors(start) for start in starts])
        walks = [near.climb(start, dual, breadth) for start in np.unique(starts, axis=0)]
        walks += [near.climb(self._best, None, breadth), self._best[None]]
        if self._passes == 1:
            walks += [near.climb(self._needed, None, breadth), self._needed[None]]
        if space.allows(full := ~starts[-1:]).all():  # a strong prior may suit it, unlike the guide
            walks.append(full)
        distinct = {terms.tobytes(): terms for terms in np.concatenate(walks)}
        models = space.models(np.array(list(distinct.values())))
        pricer = ListPricer(self._held_out, replace(space, listed=models))
        steepest, best = pricer.price(duals, most, replace(workers, progress=False))
        self._best = best.models.terms[0]
        return steepest, best
