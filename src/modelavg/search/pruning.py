"""How much weight each part of an exact search may skip. It is set before the search starts, so
that what is skipped cannot depend on the timing of threads."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from modelavg._types import Floats
from modelavg.design.space import count_subsets
from modelavg.families.linear import LinearFitter
from modelavg.search.blocks import Block
from modelavg.search.bound_kernel import Budget
from modelavg.search.model_mass import ModelMass
from modelavg.search.options import DEFAULT_TOLERANCE
from modelavg.search.sampling.guide import Guide
from modelavg.search.sampling.target import Target, distinct
from modelavg.search.starts import dispersed_starts

MOST_TERMS = 128
_WORTHWHILE = 1 << 22  # at the default tolerance, fewer models are as quickly scored
LEAST_SUBTREE = 32
_PROBES = 64

NO_BUDGET = Budget(0.0, np.zeros((0, 1)), np.zeros((0, 1)), np.zeros(1, dtype=int))


@dataclass(frozen=True)
class Pruning:
    mass: ModelMass
    log_allowance: float
    """The tolerance, times a lower bound on the weight of all models."""
    inclusion: Floats
    """Rough, by term."""

    @staticmethod
    def plan(fitter: LinearFitter, mass: ModelMass, tolerance: float) -> Pruning | None:
        """A short run of the sampler finds heavy models, whose exact weights give the bound."""
        space = mass.space
        small = space.size < _WORTHWHILE and tolerance <= DEFAULT_TOLERANCE
        if tolerance == 0 or small or len(space.names) > MOST_TERMS:
            return None
        starts = dispersed_starts(space, 2, np.random.default_rng(0))
        guide, n_legs = Guide.of(fitter, mass), int(np.clip(space.size / 2**20, 16, 8192))
        run = guide.run(starts, min(n_legs, 128), 1.0, [0])
        if n_legs > 128:  # the rest only adds weight, so it need not stir the sure terms as often
            run = guide.paced(run.inclusion.mean(axis=0)).run(run.models[:, -1], n_legs, 1.0, [1])
        seen = np.vstack([*run.models, run.best])
        scores = Target([fitter], np.zeros(1), mass).score(seen[distinct(seen)[0]])
        allowance = math.log(tolerance) + float(np.logaddexp.reduce(scores))
        return Pruning(mass, allowance, run.inclusion.mean(axis=0))

    def budget(self, block: Block, n_walked: int, room: int) -> Budget:
        """Blocks and subtrees share the allowance by their numbers of subsets."""
        space, walked = self.mass.space, list(block.free[:n_walked])
        own = count_subsets(len(block.free), block.room(space)[0])
        log_mass = self.log_allowance + math.log(
            own / count_subsets(len(space.names), space.max_terms)
        )
        widths = space.widths[walked]
        counts = np.array(
            [[count_subsets(n + 1, most) - 1 for most in range(room + 1)] for n in range(n_walked)]
        ).reshape(n_walked, room + 1)
        # A bound costs a factorisation, of entries that a node with less room than 2 does not keep.
        pays = counts + 1 >= np.maximum(LEAST_SUBTREE, widths.cumsum()[:, None] ** 3 / 16)
        share = np.where(
            pays & (np.arange(room + 1) >= 2), counts / count_subsets(n_walked, room), 0
        )
        log_ways = np.full((n_walked + 1, widths.sum() + 1), -np.inf)
        log_ways[0, 0] = 0.0
        for at, (width, odds) in enumerate(
            zip(widths, self.mass.odds.by_term[walked], strict=True)
        ):
            log_ways[at + 1] = log_ways[at]
            log_ways[at + 1, width:] = np.logaddexp(
                log_ways[at, width:], log_ways[at, :-width] + odds
            )
        widest_first = np.append(0, np.sort(widths)[::-1].cumsum())
        fewest = np.searchsorted(widest_first, np.arange(log_ways.shape[1]))
        return Budget(log_mass, share, log_ways[1:], fewest)


def expected_nodes(
    root: tuple[int, ...], child_sizes: Callable[[tuple[int, ...]], Floats]
) -> float:
    """Of a pruned tree, by Knuth's (1975) random descents. `child_sizes` gives upper bounds."""
    rng, total = np.random.default_rng(0), 0.0
    for _ in range(_PROBES):
        path, weight = root, 1.0
        while (sizes := child_sizes(path)).sum() > 1 << 12:
            # Pruning takes most from the largest subtrees, so the smaller ones get more probes.
            chances = sizes**0.5 / (sizes**0.5).sum()
            child = int(rng.choice(len(sizes), p=chances))
            path, weight = (*path, child), weight / chances[child]
        total += weight * (1 + sizes.sum())
    return total / _PROBES
