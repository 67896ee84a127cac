"""The linear model on which the chains move: the problem itself, or an approximation to it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from modelavg._errors import ConvergenceError
from modelavg._simd import LANES, wide_zeros
from modelavg._types import Bools, Floats
from modelavg.design.space import Space
from modelavg.families.evidence import Evidence
from modelavg.families.fitter import Fitter
from modelavg.families.quadratic import quadratic_form
from modelavg.search.model_mass import ModelMass
from modelavg.search.sampling import flip_kernel as kernel

_GRAM_NUMBERS = 1 << 23
"""Cross-products kept ready. Past this, only the likelier columns have theirs."""
_CACHED_ROWS = 64
_FIRST_ROOM = 32
_LEAST_PACE = 0.15


class Run(NamedTuple):
    """By chain."""

    models: Bools
    """The start, and then the end of each leg."""
    scores: Floats
    inclusion: Floats
    """By term: the conditional probability, averaged over the whole time."""
    controls: Floats
    """The time that each term is in, and the mean of its conditional variance."""
    best: Bools
    steps: int


@dataclass(frozen=True)
class Guide:
    space: Space
    evidence: Evidence
    terrain: kernel.Terrain
    room: int = 0
    """The columns in a model that the terrain's formula serves."""

    @staticmethod
    def of(
        fitter: Fitter, mass: ModelMass, near: Bools | None = None, hot: Floats | None = None
    ) -> Guide:
        """`near` is the model at whose fit a likelihood is approximated, and `hot` ranks terms."""
        space, form = mass.space, quadratic_form(fitter, None if near is None else near[None])
        width, first = space.n_columns, np.append(0, space.widths.cumsum())
        squares = np.einsum("ij,ij->j", form.residual, form.residual)
        squares[:-1] += 0 if form.variances is None else 1 / form.variances
        lengths = np.sqrt(np.maximum(np.append(squares[:-1], form.evidence.total), 1e-300))
        blocks = width // LANES + 1
        rows = wide_zeros(len(form.residual) * blocks).reshape(-1, blocks * LANES)
        np.divide(form.residual[:, :-1], lengths[:-1], out=rows[:, :width])

        power, by_term = mass.pivot_scores(form.variances)
        start = np.zeros((kernel.BARRED + 2, blocks * LANES))
        start[kernel.DIAGONAL], start[kernel.BARRED] = 1 + kernel.RIDGE, 1
        start[kernel.CROSS] = form.residual[:, -1] / lengths[-1] @ rows
        start[kernel.STEP, first[:-1]] = space.widths
        start[kernel.BARRED, first[:-1]] = [len(margins) for margins in space.margins]
        start[-1, first[:-1]] = by_term + 2 * power * space.by_term(np.log(lengths))
        heat = start[kernel.CROSS, :width] ** 2 if hot is None else np.repeat(hot, space.widths)
        ready = np.argsort(-heat, kind="stable")[: _GRAM_NUMBERS // width]
        gram_row = np.full(width, -1)
        gram_row[ready] = np.arange(len(ready))

        factors = np.flatnonzero(space.widths > 1)
        inner = [
            (block.T @ block)[np.tril_indices(block.shape[1], -1)]
            for block in (rows[:, first[term] : first[term + 1]] for term in factors)
        ]
        size = np.arange(space.max_columns + space.widths.max() + 1)
        count = np.arange(len(space.names) + 2)
        fullest = np.sum(form.residual[width:, -1] ** 2) / form.evidence.total
        term, margin = space.margin_pairs
        owner, other = np.append(term, margin), np.append(margin, term)
        order = np.argsort(owner, kind="stable")
        terrain = kernel.Terrain(
            formula=form.evidence.formula(1.0, 0),
            floor=float(min(max(fullest / 1.01, kernel.RIDGE / 10), 1)),
            largest=0.0,
            determinant_power=power,
            exploration=1 / max(len(space.names), 10),
            pace=np.ones((blocks, LANES)),
            rows=rows.reshape(-1, blocks, LANES),
            gram=(rows[:, ready].T @ rows).reshape(-1, blocks, LANES),
            gram_row=gram_row,
            start=start[:-1].reshape(-1, blocks, LANES),
            by_slot=start[-1].reshape(blocks, LANES),
            by_size=np.where(size <= space.max_columns, form.evidence.size_score(size), -np.inf),
            by_count=np.where(
                count <= space.max_terms, np.append(mass.odds.by_count, 0.0), -np.inf
            ),
            first_column=first,
            term_at=np.repeat(np.arange(len(space.names)), space.widths),
            factors=factors,
            inner=np.concatenate([np.zeros(0), *inner]),
            link_start=np.searchsorted(owner[order], np.arange(len(space.names) + 1)),
            links=other[order],
            is_margin=order < len(term),
        )
        return Guide(space, form.evidence, terrain).with_room(_FIRST_ROOM)

    def with_room(self, room: int) -> Guide:
        room = min(max(room, self.room), self.space.max_columns)
        formula = self.evidence.formula(self.terrain.floor, room)
        terrain = self.terrain._replace(formula=formula, largest=float(room))
        return replace(self, terrain=terrain, room=room)

    def tilted(self, by_term: Floats) -> Guide:
        """With something added to the score for each term in the model."""
        by_slot = self.terrain.by_slot.copy()
        by_slot.ravel()[self.terrain.first_column[:-1]] += by_term
        return replace(self, terrain=self.terrain._replace(by_slot=by_slot))

    def paced(self, inclusion: Floats) -> Guide:
        """Slower for sure terms, whose flips teach little, and for those that are costly to add."""
        first, pace = self.terrain.first_column[:-1], np.ones_like(self.terrain.pace)
        doubt = np.clip(4 * (1 - inclusion), _LEAST_PACE, 1)
        pace.ravel()[first] = np.where(self.terrain.gram_row[first] < 0, _LEAST_PACE, doubt)
        return replace(self, terrain=self.terrain._replace(pace=pace))

    def score(self, models: Bools) -> Floats:
        return self.run(models, 1, 1e-9, [0]).scores[:, 0]

    def run(self, starts: Bools, n_legs: int, duration: float, seed: list[int]) -> Run:
        models = np.empty((len(starts), n_legs + 1, starts.shape[1]), dtype=bool)
        models[:, 0] = starts
        integrals = np.zeros((len(starts), 3, *self.terrain.by_slot.shape))
        legs = kernel.Legs(models, np.empty(models.shape[:2]), integrals, starts[0].copy())
        rng, model = np.random.default_rng(seed), starts[0].copy()
        steps = kernel.run_legs(self.terrain, self._state(), legs, model, float(duration), rng)
        if steps == kernel.NEEDS_ROOM:
            return self.with_room(2 * self.room).run(starts, n_legs, duration, seed)
        if steps < 0:
            raise ConvergenceError("The sampler met a model whose score is not a number.")
        means = integrals.reshape(len(starts), 3, -1)[..., self.terrain.first_column[:-1]]
        means /= n_legs * duration
        return Run(models, legs.scores, means[:, 0], means[:, 1:], legs.best, steps)

    def _state(self) -> kernel.State:
        blocks, widest = len(self.terrain.by_slot), int(self.space.widths.max())
        room = self.room + widest * (self.room == self.space.max_columns)
        cached = _CACHED_ROWS if len(self.terrain.gram) < self.space.n_columns else 1

        def rows(count: int) -> Floats:
            return wide_zeros(count * blocks).reshape(count, blocks, LANES)

        return kernel.State(
            slots=rows(kernel.CHANCE + 1),
            swept=rows(room),
            held=np.zeros(room, dtype=int),
            inner=self.terrain.inner.copy(),
            counts=np.zeros(kernel.AGE + 1, dtype=int),
            totals=np.zeros(kernel.BY_TERMS + 1),
            cache=rows(cached),
            cached=np.full(cached, -1),
            block=np.zeros((widest + 1, widest + 1)),
            scratch=wide_zeros(5),
        )
