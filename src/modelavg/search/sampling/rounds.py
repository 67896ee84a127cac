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
from modelavg.search.sampling.warm_up import Team, warm_up

# Work is counted in terms priced, at roughly 5 ns each. A flip costs this many more.
_FLIP_WORK = 30
_LEAST_WORK, _ROUND_WORK, _MOST_WORK = 3e7, 1e9, 4e10
_FIT_WORK = 2e4  # of one exact score
_BATCHES = 50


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
    growing = _rounds(team, options, rounds, quiet)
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
    team: Team, options: MCMC, rounds: list[tuple[Stretch, float]], workers: Workers
) -> Iterator[int]:
    """Appends each round, with the duration of its legs; yields once for each percent done."""
    direct, (n_chains, n_terms) = isinstance(team.move, Direct), team.models.shape
    n_draws = int(np.clip(40 / options.mc_error, 2048, 4096 if n_terms > 2000 else 32768))
    done = work = steps = 0.0
    more, leg, shown = (8 if direct else 16) * team.duration, team.duration, 0
    while more > 0:
        # Legs on the guide alone may last any time, so their number is set by the draws wanted.
        n_legs = math.ceil(n_draws / n_chains * more / (done + more) if direct else more / leg)
        team = replace(team, duration=more / n_legs if direct else leg)
        team, stretch = team.advance(n_legs, workers)
        rounds.append((stretch, team.duration))
        done, steps = done + n_legs * team.duration, steps + stretch.steps
        work += stretch.steps * (n_terms + _FLIP_WORK) + _FIT_WORK * stretch.scores.size * (
            not direct
        )
        error = estimate_inclusion(rounds)[1].max()
        needed = max(1.1 * (error / options.mc_error) ** 2, _LEAST_WORK / max(work, 1) * direct)
        allowed = (
            options.max_steps / max(steps, 1) if options.max_steps else _MOST_WORK / max(work, 1)
        )
        growth = min(max(needed, 1.25), allowed, 1 + _ROUND_WORK / max(work, 1), 1e4)
        finished = needed <= 1.1 or allowed <= 1.01 or not steps
        more = 0 if finished else done * (growth - 1)
        percent = 100 if finished else int(100 / min(needed, allowed))
        yield from range(shown, percent)
        shown = max(shown, percent)
