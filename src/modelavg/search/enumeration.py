"""Exact Gaussian BMA over all subsets: the blocks, and the walk over each."""

from __future__ import annotations

import numpy as np

from modelavg._parallel import Workers
from modelavg._types import Floats
from modelavg.design.space import Models
from modelavg.families.linear import LinearFitter
from modelavg.search.block_walk import CLAMP, BlockWalk
from modelavg.search.blocks import Block, conditioned_blocks
from modelavg.search.checkpoint import Checkpoint
from modelavg.search.listed import posterior_of
from modelavg.search.model_mass import ModelMass
from modelavg.search.posterior import Posterior, join, normalise
from modelavg.search.pruning import Pruning

_MOST_REFINED = 2000


class TreeSearch:
    def __init__(self, fitter: LinearFitter, mass: ModelMass, device: str = "cpu") -> None:
        self._fitter, self._mass, self._walk = fitter, mass, BlockWalk
        if device == "cuda":
            from modelavg.search.cuda.walk import CudaWalk

            self._walk = CudaWalk
        self._walks: list[BlockWalk] = []
        self._singles: list[Posterior] = []

    @property
    def seconds_per_model(self) -> float:
        """Roughly, on one core. A tight cap on size leaves most lanes of the kernel idle."""
        space = self._mass.space
        capped = min(space.max_terms, space.max_columns) < len(space.names) / 2
        return (5e-8 if capped else 1e-8) * (1.5 if self._fitter.prior.adapts else 1)

    @property
    def log_skipped(self) -> float:
        return float(
            np.logaddexp.reduce([walk.log_skipped for walk in self._walks], initial=-np.inf)
        )

    def expected_models(self, tolerance: float) -> float:
        """That a run would visit."""
        fitter, mass = self._fitter, self._mass
        if (pruning := Pruning.plan(fitter, mass, tolerance)) is None:
            return mass.space.size
        blocks = conditioned_blocks(mass.space, fitter.plain, fitter.skips_singular)
        walks = (BlockWalk(b, fitter, mass, pruning) for b in blocks if self._has_walk(b))
        return min(sum(walk.expected_models() for walk in walks), mass.space.size)

    def run(
        self, workers: Workers, tolerance: float, checkpoint: Checkpoint, name: str
    ) -> Posterior | None:
        space, fitter = self._mass.space, self._fitter
        blocks = conditioned_blocks(space, fitter.plain, fitter.skips_singular)
        pruning, weightless = Pruning.plan(fitter, self._mass, tolerance), []
        walked: list[tuple[BlockWalk, Posterior]] = []
        refined = 0
        while blocks:
            for block in blocks:
                if self._has_walk(block):
                    walk = self._walk(block, fitter, self._mass, pruning)
                    if (found := walk.run(workers, checkpoint, name)) is not None:
                        walked.append((walk, found))
                    else:
                        weightless.append(walk)
                elif min(block.room(space)) >= 0:
                    found = posterior_of(space.model(block.included), fitter, self._mass)
                    self._singles += [] if found is None else [found]
            parts = [found for _, found in walked] + self._singles
            shares = normalise(np.array([part.log_mass for part in parts]))[0]
            blocks, kept = [], []
            for (walk, found), share in zip(walked, shares, strict=False):
                finer = self._refine(walk, found, share) if refined < _MOST_REFINED else []
                refined += len(finer)
                blocks += finer
                kept += [] if finer else [(walk, found)]
            walked = kept
        self._walks = [walk for walk, _ in walked] + weightless
        return join(parts)

    def sample(
        self, log_total: float, quantum: float, rng: np.random.Generator, workers: Workers
    ) -> list[tuple[Models, Floats]]:
        """With weights: all models that weigh `quantum`, and a systematic sample of the rest."""
        drawn = [walk.sample(log_total, quantum, rng, workers) for walk in self._walks]
        for single in self._singles:
            weight = np.exp(single.top.score - log_total)
            drawn += [(single.top.models, weight)] if weight[0] > quantum * rng.random() else []
        return drawn

    def _has_walk(self, block: Block) -> bool:
        return bool(block.free) and min(block.room(self._mass.space)) > 0

    def _refine(self, walk: BlockWalk, found: Posterior, share: float) -> list[Block]:
        """Where the best model's RSS came from too much cancellation, blocks that avoid it."""
        space, block = self._mass.space, walk.block
        best = [term for term in block.free if found.top.models.terms[0, term]]
        rest = Block(block.included, tuple(best)).regress(walk.data, space)
        left = np.sum(rest.residual[len(space.columns_of(best)) :, -1] ** 2) / walk.root_rss
        enough = np.clip(1e-8 * self._fitter.evidence.n, 1e-5, 1e-2)
        # A block that hit the clamp may weigh far more than it seems to.
        matters = share > 1e-6 or left < 2 * CLAMP
        if left > enough or not matters or walk.root_rss <= self._fitter.base.noise[-1] ** 2:
            return []
        blocks = []
        while best:
            # The model's own terms, in forward order; those that it barely needs stay free.
            options = [block.holding(term, space) for term in best]
            rss = [option.regress(walk.data, space).lengths[-1] ** 2 for option in options]
            pick = int(np.argmin(rss))
            blocks.append(block.without([best[pick]], space))
            block = options[pick]
            best = [term for term in best if term in block.free]
            if rss[pick] <= max(10 * left * walk.root_rss, self._fitter.base.noise[-1] ** 2):
                break
        return [*blocks, block]
