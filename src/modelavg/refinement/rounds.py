"""The stacking stages: a wide list, and then elaborations of whatever carries weight."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby
from typing import TypeVar

from modelavg.refinement.library import Library, closed
from modelavg.refinement.screening import Neighbourhood, screen
from modelavg.refinement.stacking import Round, Stacker
from modelavg.refinement.terms import Model, Term, n_columns, union

_REGION_WEIGHT = 0.9
_MOST_KEPT = 4
_MOST_MOVES = 3  # of each sort, from each model that is kept
_LEAST_GAIN = -2.0  # in log odds; a worse move would only give the stack noise to fit
_MOST_SINGLES = 24

Move = TypeVar("Move")


@dataclass(frozen=True)
class Stage:
    listed: list[Model]
    stacked: Round
    region: list[Model]
    """The heaviest models, which hold most of the weight."""


@dataclass(frozen=True)
class Searched:
    stages: list[Stage]
    leader: Neighbourhood
    """Around the most probable model found."""
    settled: bool


def search(
    library: Library, stacker: Stacker, resumed: Sequence[Model], max_rounds: int
) -> Searched:
    listed = _distinct(library, resumed or _wide_list(library, stacker))
    stages, seen = list[Stage](), set[Model]()
    # The stack may pass over the most probable models, so those are carried along beside it.
    carried = [closed(library.given), *resumed[:1]]
    while True:
        stacked = stacker.stack(listed)
        stages.append(Stage(listed, stacked, _region(stacked)))
        region = stages[-1].region
        around = _survey(library, stacker, [*region, *carried])
        leader = max(around, key=lambda near: near.score)
        seen.update(near.model for near in around)
        moves = _elaborations(library, around)
        best = max((m for m in moves if m not in seen), key=moves.__getitem__, default=None)
        settled = best is None or moves[best] <= leader.score + 1e-6
        if best is None or settled or len(stages) == max_rounds:
            return Searched(stages, leader, settled)
        carried = [leader.model, best]
        listed = _distinct(library, [*region, leader.model, *moves])


def _elaborations(library: Library, around: Sequence[Neighbourhood]) -> dict[Model, float]:
    """Promising models near those surveyed, and the unions of those, with their scores."""
    moves = {model: score for near in around for model, score in _moves(near, library.always)}
    jumps = {a.model | b.model: a for a, b in combinations(around[:_MOST_KEPT], 2)}
    jumps |= {model: near for near in around for model in _jumps(near, library.always)}
    for model, near in jumps.items():
        if model not in moves and n_columns(model) <= near.regression.room:
            landed = Neighbourhood(near.regression, library.ordered(model), library.prior)
            moves[landed.model] = landed.score
    return moves


def _wide_list(library: Library, stacker: Stacker) -> list[Model]:
    """The starting list, and models far apart: single terms, and one of each kind of term."""
    start = [*library.start, frozenset[Term]()]
    stacked = stacker.stack(_distinct(library, start))
    heaviest = next(iter(stacked.weights))
    around = _survey(library, stacker, [start[-1], heaviest])
    alone, beside = around[0], around[-1]
    singles = heapq.nlargest(_MOST_SINGLES, alone.added, key=alone.added.__getitem__)
    by_kind: dict[str, dict[frozenset[object], Term]] = {}
    for term in sorted(beside.added, key=beside.added.__getitem__, reverse=True):
        if beside.added[term] > beside.score + _LEAST_GAIN:
            by_kind.setdefault(term.kind, {}).setdefault(frozenset(term.inputs), term)
    kinds = [beside.model.union(terms.values()) for terms in by_kind.values()]
    usable = [closed([term]) for term in singles if alone.added[term] > -float("inf")]
    return [*start, *usable, *kinds]


def _region(stacked: Round) -> list[Model]:
    region, weight = list[Model](), 0.0
    for model, share in stacked.weights.items():
        if weight < _REGION_WEIGHT and len(region) < _MOST_KEPT:
            region.append(model)
            weight += share
    return region


def _survey(library: Library, stacker: Stacker, models: Sequence[Model]) -> list[Neighbourhood]:
    """Score every step from each model."""
    models = [m for m in _distinct(library, models) if n_columns(m) <= stacker.plain.room]
    models = models or [library.always]
    around = [
        Neighbourhood(regression, library.ordered(model), library.prior)
        for model, regression in zip(models, stacker.regressions(models), strict=True)
    ]
    candidates = library.candidates(union(models))
    for _, alike in groupby(around, key=lambda near: near.regression):
        screen(list(alike), candidates)
    return around


def _moves(near: Neighbourhood, always: Model) -> Iterator[tuple[Model, float]]:
    """The most promising models that add a term, drop one, or swap one for another."""
    for term in _promising(near, near.added):
        yield near.model | {term}, near.added[term]
    for term in _promising(near, {t: s for t, s in near.dropped.items() if t not in always}):
        yield near.model - {term}, near.dropped[term]
    for out, term in _promising(
        near, {k: s for k, s in near.swapped.items() if k[0] not in always}
    ):
        yield near.model - {out} | {term}, near.swapped[out, term]


def _jumps(near: Neighbourhood, always: Model) -> Iterator[Model]:
    """Several good steps at once: the two best additions, and dropping all that is not needed."""
    good = [term for term, score in near.added.items() if score > near.score]
    if good:
        first, *others = sorted(good, key=near.added.__getitem__, reverse=True)
        if second := next((t for t in others if set(t.inputs) != set(first.inputs)), None):
            yield near.model | {first, second}
    # The prior favours each term of a nearly full model, so no single step would lead out of it.
    idle = [term for term, gain in near.idle.items() if gain > 0 and term not in always]
    idle.sort(key=near.idle.__getitem__, reverse=True)
    # Of two near-copies each looks idle beside the other, so the idlest half is tried too.
    for count in {len(idle), len(idle) // 2} - {0, 1}:
        yield near.model.difference(idle[:count])


def _promising(near: Neighbourhood, scores: dict[Move, float]) -> list[Move]:
    best = heapq.nlargest(_MOST_MOVES, scores, key=scores.__getitem__)
    return [move for move in best if scores[move] > near.score + _LEAST_GAIN]


def _distinct(library: Library, models: Iterable[Model]) -> list[Model]:
    return list(dict.fromkeys(model | library.always for model in models))
