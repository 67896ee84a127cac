"""Bringing dispersed chains to where the posterior is, and choosing how they will move."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from modelavg._parallel import Workers
from modelavg._types import Bools, Floats
from modelavg.design.space import Space
from modelavg.families.glm import GlmFitter
from modelavg.search.sampling.guide import Guide
from modelavg.search.sampling.moves import Corrected, Direct, Stretch
from modelavg.search.sampling.target import Target

_LEG = 2.0
"""In this time a term that is in leaves about twice."""
_HOPELESS = 30.0
"""A chain whose score stays this far below the best one's is in a mode of no weight."""
_MOST_TILTED = 200


@dataclass(frozen=True)
class Team:
    """The chains as they stand."""

    move: Direct | Corrected
    models: Bools
    duration: float
    """Of a leg."""
    size: int
    """How many chains make one task."""
    seed: tuple[int, ...]

    def advance(self, n_legs: int, workers: Workers) -> tuple[Team, Stretch]:
        move, duration = self.move, self.duration
        tasks = [
            (self.models[at : at + self.size], [*self.seed, at + 1])
            for at in range(0, len(self.models), self.size)
        ]
        found = workers.map(
            lambda task: move.advance(task[0], n_legs, duration, task[1]), tasks, ""
        )
        stretch = Stretch.join(list(found))
        later = (*self.seed[:-1], self.seed[-1] + 1)
        return replace(self, models=stretch.models(-1), seed=later), stretch


def warm_up(target: Target, n_chains: int, error: float, seed: int, workers: Workers) -> Team:
    fitter, mass = target.fitters[0], target.mass
    space, linear = mass.space, not isinstance(fitter, GlmFitter)
    starts = dispersed_starts(space, n_chains, np.random.default_rng(seed))
    team = Team(Direct(Guide.of(fitter, mass)), starts, _LEG, 4, (seed, 1))
    models, scores, heat = np.zeros_like(starts), target.score(starts[:1] & False), 0.0
    for _ in range(2 if linear else 4):
        team, stretch = team.advance(4, workers)
        ends = stretch.models()
        exact = target.score(ends.reshape(-1, len(space.names))).reshape(stretch.scores.shape)
        # Each chain keeps the best of its models, since the guide may have misled it.
        better = exact.max(axis=1) >= scores
        models[better] = ends[np.arange(n_chains), exact.argmax(axis=1)][better]
        scores, heat = np.maximum(scores, exact.max(axis=1)), heat + stretch.inclusion.mean(axis=0)
        guide, misfit = team.move.guide, exact - stretch.scores
        if not linear or len(guide.terrain.gram) < space.n_columns:
            guide = Guide.of(fitter, mass, models[scores.argmax()], np.asarray(heat))
        room = int(1.5 * (ends @ space.widths).max() + space.widths.max())
        guide = guide.with_room(room).paced(stretch.inclusion.mean(axis=0))
        team = replace(team, move=Direct(guide), models=models.copy())
    lost = scores < scores.max() - _HOPELESS - 2 * np.std(stretch.scores[scores.argmax()])
    team.models[lost] = models[scores.argmax()]
    if linear and np.isfinite(misfit).all() and misfit[~lost].std() < error / 10:
        return team.advance(5, workers)[0]
    return _corrected(team, target, stretch.inclusion.mean(axis=0), workers)


def dispersed_starts(space: Space, count: int, rng: np.random.Generator) -> Bools:
    """From empty to large, so that terms that only work together are in from the start."""
    n_terms = len(space.names)
    starts = np.zeros((count, n_terms), dtype=bool)
    most = min(n_terms, space.max_columns if n_terms <= 64 else min(space.max_columns // 2, 8))
    for start, tries in zip(starts, np.linspace(0, most, count).round(), strict=True):
        for term in rng.choice(n_terms, int(tries), replace=False):
            larger = start.copy()
            larger[[term, *space.margins[term]]] = True
            if larger.sum() <= space.max_terms and space.widths[larger].sum() <= space.max_columns:
                start[:] = larger
    return starts


def _corrected(team: Team, target: Target, inclusion: Floats, workers: Workers) -> Team:
    """Tilt the guide towards the target, and shorten its legs until enough are accepted."""
    guide = team.move.guide
    for _ in range(2):
        stretch = replace(team, move=Direct(guide)).advance(8, workers)[1]
        ends = stretch.models().reshape(-1, len(inclusion))
        misfit = target.score(ends) - stretch.scores.ravel()
        guide = guide.tilted(_tilt(ends, misfit, target.mass.space))
    doubt = np.maximum(inclusion, 0.1 / len(inclusion)) ** 0.5
    chances = doubt.cumsum() / doubt.sum()
    chances[-1] = 1.0
    first = target.fitters[0]
    costly = isinstance(first, GlmFitter) and first.rows.count > 5000
    team = replace(team, move=Corrected(guide, target, chances), size=4 if costly else 16)
    for _ in range(6):
        team, stretch = team.advance(9, workers)
        if stretch.accepted > 0.3:
            break
        team = replace(team, duration=team.duration / 2)
    return team.advance(round(12 * _LEG / max(team.duration, 0.25)), workers)[0]


def _tilt(terms: Bools, misfit: Floats, space: Space) -> Floats:
    """A ridge regression of the misfit on the number of columns, and on the terms that vary."""
    terms, misfit = terms[np.isfinite(misfit)], misfit[np.isfinite(misfit)]
    if len(misfit) < 8:
        return np.zeros(len(space.names))
    spread = terms.var(axis=0)
    varying = np.argsort(-spread)[: min(np.count_nonzero(spread), _MOST_TILTED)]
    x = np.column_stack([3.0 * (terms @ space.widths), terms[:, varying]])
    x -= x.mean(axis=0)
    slopes = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ (misfit - misfit.mean()))
    tilt = 3.0 * slopes[0] * space.widths
    tilt[varying] += slopes[1:]
    return tilt
