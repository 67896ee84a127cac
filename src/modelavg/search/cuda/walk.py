"""One block's enumeration, as a series of launches."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from typing import cast

import numpy as np

from modelavg._parallel import Workers
from modelavg._types import Floats, Ints
from modelavg.design.space import Models, count_subsets
from modelavg.search.block_walk import BlockWalk, Sums, floor_of, highest, merged_sums, no_sums
from modelavg.search.checkpoint import Checkpoint
from modelavg.search.cuda.backlog import whole_tree
from modelavg.search.cuda.device import Device
from modelavg.search.cuda.kernels import BUDGET_SPENT, MODELS, NODES, SHIFT, WARP, Job
from modelavg.search.enumerate_kernel import Scoring
from modelavg.search.tree import root_path

_TICKS = 1000
_NODE_COST = 16

_State = tuple[Sums, Ints, float]
"""The sums so far, the backlog, and the number of nodes visited."""


class CudaWalk(BlockWalk):
    """It holds nothing on the GPU between calls."""

    lane_bits = WARP.bit_length() - 1

    def sample(
        self, log_total: float, quantum: float, rng: np.random.Generator, workers: Workers
    ) -> tuple[Models, Floats]:
        scoring, root = self._inputs()
        device, backlog, parts, nodes = self._device(scoring, root), self._whole(), [], 0.0
        with self._bar(workers, "Intervals", nodes) as show:
            while len(backlog):
                carries = rng.random((device.n_walkers, root.shape[1])) * quantum
                backlog, tallies, drawn, overflowed = device.walk(
                    backlog, np.inf, log_total, quantum, carries
                )
                assert not overflowed, "a sample holds about 1 / quantum models"
                parts.append(drawn)
                show(nodes := nodes + tallies[NODES, :, 0].sum())
        weights, words, lanes = (np.concatenate(field) for field in zip(*parts, strict=True))
        order = np.lexsort((lanes, *words.T))
        return self._models(words[order], lanes[order]), weights[order]

    def _sum(
        self, scoring: Scoring, root: Floats, workers: Workers, checkpoint: Checkpoint, name: str
    ) -> Sums:
        key = f"{name} cuda {hashlib.sha256(repr(self.block).encode()).hexdigest()}"
        start: _State = checkpoint.saved(key, (no_sums(self._tree), self._whole(), 0.0))

        def states(_: int) -> Iterator[_State]:
            state, device = start, self._device(scoring, root)
            while len(state[1]):
                yield (state := _advanced(device, state, root.shape[1]))
                show(state[2])

        with self._bar(workers, "Models", start[2]) as show:
            return checkpoint.fold(key, start, states, lambda _, state: state)[0]

    def _whole(self) -> Ints:
        return whole_tree(self._tree, root_path(self._tree, self._forced))

    def _device(self, scoring: Scoring, root: Floats) -> Device:
        tree = self._tree
        n_nodes = count_subsets(len(tree.margins) - self._forced, tree.max_terms - self._forced)
        return Device(Job(tree, scoring, self._offset, root, self._step_costs(scoring)), n_nodes)

    def _step_costs(self, scoring: Scoring) -> Ints:
        """Roughly the entries that a node works out, and those of its bound if it tries one."""
        tree, share = self._tree, scoring.budget.share
        left = tree.first_column[:-1, None]
        entries = np.hstack([np.ones_like(left), 2 * left, left * (left + 1) // 2])
        cost = entries[:, np.minimum(np.arange(tree.max_terms), 2)] + _NODE_COST
        cost *= np.diff(tree.first_column)[:, None]
        tried = np.zeros(cost.shape, dtype=bool)
        tried[1 : len(share) + 1, : share.shape[1]] = share > 0
        return cost + tried * (left**3 // 6 + _NODE_COST * left)

    @contextmanager
    def _bar(self, workers: Workers, label: str, first: float) -> Iterator[Callable[[float], None]]:
        """Shows a number of nodes visited, out of the number that the CPU would expect."""
        if not workers.progress:
            yield lambda _: None
            return
        expected = BlockWalk(self.block, self._fitter, self._mass, self._pruning).expected_models()
        ticks = cast(Generator, Workers(progress=True).map(int, range(_TICKS), label))
        left, shown = max(expected / 2**self._forced - first, 1.0), next(ticks)

        def show(nodes: float) -> None:
            nonlocal shown
            while shown < min(_TICKS * (nodes - first) / left, _TICKS - 1):
                shown = next(ticks)

        with closing(ticks):
            yield show


def _advanced(device: Device, state: _State, n_lanes: int) -> _State:
    total, backlog, nodes = state
    floor, shift, ties = floor_of(total[-1][0]), max(total[0], -1e300), []
    unused = np.zeros((device.n_walkers, n_lanes))
    while (launch := device.walk(backlog, floor, shift, 0.0, unused)).overflowed:
        # What did fit gives a higher floor to try again with. That finds all but its ties.
        score, words, lanes = highest(launch.listed)
        floor, tied = score[-1], score == score[-1]
        ties = [(score[tied], words[tied], lanes[tied])]
    tallies = launch.tallies
    shift = float(tallies[SHIFT].max())
    sums = device.sums(np.exp(tallies[SHIFT] - shift))
    totals = np.array([tallies[MODELS].sum(), tallies[BUDGET_SPENT, :, 0].sum()])
    part = (shift, sums, totals, np.zeros(0), highest(launch.listed, *ties))
    return merged_sums(total, part), launch.backlog, nodes + tallies[NODES, :, 0].sum()
