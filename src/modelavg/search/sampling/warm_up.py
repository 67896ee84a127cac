"""Bringing dispersed chains to where the posterior is, and choosing how they will move."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from modelavg._parallel import Workers
from modelavg._types import Bools, Floats
from modelavg.design.space import Space
from modelavg.families.fitter import Fitter
from modelavg.families.glm import GlmFitter
from modelavg.families.linear import LinearFitter
from modelavg.search.model_mass import has_tree
from modelavg.search.sampling.guide import Guide
from modelavg.search.sampling.moves import Corrected, Direct, Stretch
from modelavg.search.sampling.target import Target, distinct
from modelavg.search.starts import dispersed_starts, needed_in_full_model

_LEG = 2.0
"""In this time a term that is in leaves about twice."""
_HOPELESS = 30.0
_MOST_TILTED = 200
_MOST_GUIDES = 3
_JUMPING_LEGS = 90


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
        return replace(self, models=stretch.models(np.s_[:, -1]), seed=later), stretch


class _Scouted(NamedTuple):
    team: Team
    """Each chain at the best model that it met."""
    scores: Floats
    margin: float
    inclusion: Floats
    misfit: Floats
    """By chain, at some of its models: the exact score less the guide's."""


def warm_up(target: Target, n_chains: int, error: float, seed: int, workers: Workers) -> Team:
    fitters = target.fitters
    starts = dispersed_starts(target.mass.space, n_chains, np.random.default_rng(seed))
    # One prior's guide may never lead to the models that another favours.
    spread = np.unique(np.linspace(0, len(fitters) - 1, _MOST_GUIDES).astype(int))
    scouts = [_scout(target, fitters[at], starts, seed, workers) for at in spread]
    team, scores, margin, inclusion, misfit = max(scouts, key=lambda scout: scout.scores.max())
    lost = scores < scores.max() - margin
    team.models[lost] = team.models[scores.argmax()]
    first = fitters[0]
    alike = len(fitters) == 1 and isinstance(first, LinearFitter) and has_tree(first, target.mass)
    if alike and np.isfinite(misfit).all() and misfit[~lost].std() < error / 10:
        return team.advance(5, workers)[0]
    guides = [guide for scout in scouts for guide in scout.team.move.guides]
    return _corrected(team, guides, target, inclusion, team.models[:0], workers)


def regroup(team: Team, stretch: Stretch, target: Target, workers: Workers) -> Team:
    """For chains that are stuck apart: a new warm-up, with jumps between their best models."""
    peaks = stretch.models((np.arange(len(team.models)), stretch.scores.argmax(axis=1)))
    scores = target.score(peaks)
    lost = scores < scores.max() - _margin(stretch, scores)
    team = replace(team, models=np.where(lost[:, None], peaks[scores.argmax()], team.models))
    modes = peaks[~lost][distinct(peaks[~lost])[0]]
    inclusion = stretch.inclusion.mean(axis=0)
    return _corrected(team, team.move.guides, target, inclusion, modes, workers)


def _margin(stretch: Stretch, best_scores: Floats) -> float:
    """How far a chain's best score may lie below the leader's, if its mode has any weight."""
    return _HOPELESS + 2 * float(np.std(stretch.scores[best_scores.argmax()]))


def _scout(target: Target, fitter: Fitter, starts: Bools, seed: int, workers: Workers) -> _Scouted:
    """Run on one prior's guide, and fit that guide to where the chains go."""
    mass, every = target.mass, np.arange(len(starts))
    space, linear = mass.space, not isinstance(fitter, GlmFitter)
    n_rows = fitter.rows.problem.n if isinstance(fitter, GlmFitter) else fitter.evidence.n
    needed = needed_in_full_model(space, fitter.plain, n_rows)
    guide = Guide.of(fitter, mass)
    team = Team(Direct(guide), starts, _LEG, 4, (seed, 1))
    models, scores, heat = np.zeros_like(starts), target.score(starts[:1] & False), 0.0
    for turn in range(2 if linear else 4):
        team, stretch = team.advance(4, workers)
        tried = stretch.models()
        if turn == 0 and needed.any():
            tried = np.hstack([tried, tried[:, -1:] | needed, np.tile(needed, (len(starts), 1, 1))])
        exact = target.score(tried.reshape(-1, len(space.names))).reshape(len(starts), -1)
        # Each chain keeps the best of its models, since the guide may have misled it.
        better = exact.max(axis=1) >= scores
        models[better] = tried[every, exact.argmax(axis=1)][better]
        inclusion = stretch.inclusion.mean(axis=0)
        scores, heat = np.maximum(scores, exact.max(axis=1)), heat + inclusion
        if not linear or len(guide.terrain.gram) < space.n_columns:
            guide = Guide.of(fitter, mass, models[scores.argmax()], np.asarray(heat))
        largest = max((stretch.models() @ space.widths).max(), (models @ space.widths).max())
        room = int(1.5 * largest + space.widths.max())
        guide = guide.with_room(room).paced(inclusion)
        team = replace(team, move=Direct(guide), models=models.copy())
    misfit = np.column_stack([exact - stretch.scores, scores - guide.score(models)])
    return _Scouted(team, scores, _margin(stretch, scores), inclusion, misfit)


def _corrected(
    team: Team,
    guides: Sequence[Guide],
    target: Target,
    inclusion: Floats,
    modes: Bools,
    workers: Workers,
) -> Team:
    """Tilt the guides towards the target, and shorten their legs until enough are accepted."""
    team, tilted = replace(team, duration=_LEG), []
    for guide in guides:
        for _ in range(2):
            stretch = replace(team, move=Direct(guide)).advance(8, workers)[1]
            ends = stretch.models().reshape(-1, len(inclusion))
            misfit = target.score(ends) - stretch.scores.ravel()
            guide = guide.tilted(_tilt(ends, misfit, target.mass.space))
        tilted.append(guide)
    doubt = np.maximum(inclusion, 0.1 / len(inclusion)) ** 0.5
    chances = doubt.cumsum() / doubt.sum()
    chances[-1] = 1.0
    first = target.fitters[0]
    costly = isinstance(first, GlmFitter) and first.rows.count > 5000
    team = replace(team, move=Corrected(tilted, target, chances, modes), size=4 if costly else 16)
    for _ in range(6):
        team, stretch = team.advance(9, workers)
        if stretch.accepted > 0.3:
            break
        team = replace(team, duration=team.duration / 2)
    n_legs = 12 * _LEG / max(team.duration, 0.25) + _JUMPING_LEGS * (len(modes) > 1)
    return team.advance(round(n_legs), workers)[0]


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
