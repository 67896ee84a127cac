"""Running the chains in rounds until their spread is small enough."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from modelavg._parallel import Workers
from modelavg._types import Bools, Floats
from modelavg.search.chains import Chains
from modelavg.search.options import MCMC
from modelavg.search.sampling.inclusion import estimate_inclusion
from modelavg.search.sampling.moves import Direct, Stretch
from modelavg.search.sampling.target import Target
from modelavg.search.sampling.warm_up import Team, regroup, warm_up

# Work is counted in terms priced, at roughly 5 ns each. A flip costs this many more.
_FLIP_WORK = 30
_LEAST_WORK, _ROUND_WORK, _MOST_WORK = 3e7, 1e9, 4e10
_FIT_WORK = 2e4  # of one exact score
_BATCHES = 50
_PATIENCE, _STUCK = 200, 0.2
"""After so many legs, chains are stuck if this share of a term's variance lies between them."""


@dataclass(frozen=True)
class Draws:
    packed: np.ndarray
    """By chain and leg: a model, as bits."""
    weight: Floats
    """By leg, with a sum of one."""
    best: Bools
    chains: Chains


def run_chains(target: Target, options: MCMC, seed: int, workers: Workers) -> Draws:
    quiet = replace(workers, progress=False)
    team = warm_up(target, options.chains, options.mc_error, seed, quiet)
    rounds: list[tuple[Stretch, float]] = []
    growing = _rounds(team, target, options, rounds, quiet)
    # The bar counts hundredths of the time that the latest error suggests.
    for _ in replace(workers, threads=1).map(bool, growing, "Sampling", 100):
        pass
    weight = np.concatenate([np.full(part.scores.shape[1], time) for part, time in rounds])
    packed = np.concatenate([part.packed for part, _ in rounds], axis=1)
    scores = np.concatenate([part.scores for part, _ in rounds], axis=1)
    batch = ((weight.cumsum() - weight / 2) / weight.sum() * _BATCHES).astype(int)
    means = (batch == np.unique(batch)[:, None]) * weight
    means /= means.sum(axis=1, keepdims=True)
    inclusion, error = estimate_inclusion(rounds)
    sizes = np.bitwise_count(packed).sum(axis=2)
    steps = sum(part.steps for part, _ in rounds) // options.chains
    chains = Chains(inclusion, error, sizes @ means.T, scores @ means.T, steps)
    best = np.concatenate([part.best for part, _ in rounds])
    return Draws(packed, weight / weight.sum(), best, chains)


def _rounds(
    team: Team,
    target: Target,
    options: MCMC,
    rounds: list[tuple[Stretch, float]],
    workers: Workers,
) -> Iterator[int]:
    """Appends each round, with the duration of its legs; yields once for each percent done."""
    n_chains, n_terms = team.models.shape
    n_draws = int(np.clip(40 / options.mc_error, 2048, 4096 if n_terms > 2000 else 32768))
    budget, regrouped, shown, finished = options.max_steps or _MOST_WORK, False, 0, False
    while not finished:
        if not rounds:
            direct, leg, done, work, steps = (
                isinstance(team.move, Direct),
                team.duration,
                0.0,
                0.0,
                0,
            )
            more = (8 if direct else 16) * leg
        # Legs on the guide alone may last any time, so their number is set by the draws wanted.
        n_legs = math.ceil(n_draws / n_chains * more / (done + more) if direct else more / leg)
        team = replace(team, duration=more / n_legs if direct else leg)
        team, stretch = team.advance(n_legs, workers)
        rounds.append((stretch, team.duration))
        done, steps = done + n_legs * team.duration, steps + stretch.steps
        work += stretch.steps * (n_terms + _FLIP_WORK) + _FIT_WORK * stretch.scores.size * (
            not direct
        )
        error = estimate_inclusion(rounds)[1]
        needed = max(
            1.1 * (error.max() / options.mc_error) ** 2, _LEAST_WORK / max(work, 1) * direct
        )
        spent = max(steps if options.max_steps else work, 1)
        allowed = budget / spent
        # Stuck chains should be noticed before they have used much of the budget.
        most = 1 + _ROUND_WORK / max(work, 1), max(8, _LEAST_WORK / max(work, 1))
        more = done * (min(max(needed, 1.25), allowed, *most, 1e4) - 1)
        finished = needed <= 1.1 or allowed <= 1.01 or not steps
        percent = 100 if finished else int(100 / min(needed, allowed))
        yield from range(shown, percent)
        shown = max(shown, percent)
        ripe = done >= _PATIENCE * leg and work >= _LEAST_WORK / 2 and allowed > 2
        if ripe and not (finished or regrouped) and _needs_jumps(stretch, error > options.mc_error):
            team, regrouped, budget = regroup(team, stretch, target, workers), True, budget - spent
            rounds.clear()


def _needs_jumps(stretch: Stretch, unsettled: Bools) -> bool:
    """Whether chains are stuck apart, and more than one has found the best mode.

    Until then better modes are likely to exist, and jumps would only hide the disagreement.
    """
    inclusion = stretch.inclusion[:, unsettled]
    mean, leader = inclusion.mean(axis=0), inclusion[stretch.scores.max(axis=1).argmax()]
    stuck = (inclusion.var(axis=0) > _STUCK * mean * (1 - mean)).any()
    return bool(stuck and (np.abs(inclusion - leader) < 0.5).all(axis=1).sum() > 1)
