"""One block's enumeration: the kernel's inputs, and what its sums mean."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from modelavg._parallel import Workers
from modelavg._simd import LANE_BITS, wide_zeros
from modelavg._types import Floats, Ints
from modelavg.design.space import Models
from modelavg.families.estimate import Estimate, root_of
from modelavg.families.linear import LinearFitter
from modelavg.search import enumerate_kernel as kernel
from modelavg.search.blocks import Block
from modelavg.search.checkpoint import Checkpoint
from modelavg.search.model_mass import ModelMass
from modelavg.search.posterior import SHORTLIST, Posterior, Ranking
from modelavg.search.pruning import NO_BUDGET, Pruning, expected_nodes
from modelavg.search.tree import (
    ChildSizes,
    build_tree,
    divide,
    empty_shortlist,
    entries,
    root_path,
    subtree_sizes,
    unpack,
)
from modelavg.search.tree_kernel import Branch, Tree, Words

CLAMP = 1e-9
"""A walk cannot resolve an RSS that is a smaller share than this of its root's."""
_MOST_BRANCHES = 1 << 15

Sums = tuple[float, tuple[Floats, ...], Floats, Floats, tuple[Floats, Words, Ints]]
"""Of some branches: the shift; the root's and the pairs' sums; the models scored and the budget
spent; each branch's log weight; and the best models."""


class BlockWalk:
    lane_bits = LANE_BITS

    def __init__(
        self, block: Block, fitter: LinearFitter, mass: ModelMass, pruning: Pruning | None
    ) -> None:
        space, self._pruning = mass.space, pruning
        self._fitter, self._mass, self.data = fitter, mass, fitter.base
        """The free columns and the response, with a `Normal` prior's rows below them."""
        if fitter.covariance is not None:
            penalty = np.diag(np.append(fitter.covariance**-0.5, 0))[:-1]
            self.data = replace(self.data, residual=np.vstack([self.data.residual, penalty]))
        order, self._forced = self._arrange(block)
        self.block = Block(block.included, order)
        self._rest = self.block.regress(self.data, space)
        # The kernel numbers the response 0, and takes columns of unit length.
        self._lengths = np.roll(np.maximum(self._rest.lengths, self._rest.noise), 1)
        self.root_rss = float(self._lengths[0] ** 2)
        self._tree = build_tree(space, order, self._forced, *block.room(space))
        self._lane_terms = (
            np.arange(1 << self.lane_bits) >> np.arange(self._forced)[:, None]
        ) & 1 == 1
        """Which lanes hold each of the last terms."""
        width = len(self._lengths)
        # A level has at least one column fewer than the level above.
        remaining = width - np.arange(self._tree.max_columns + 1)
        sizes = kernel.VECTOR + width + remaining * (remaining + 1) // 2
        head = kernel.BY_DEPTH + self._tree.max_terms + 1 + width
        self._offset = np.append(head, head + sizes.cumsum())
        self._log_masses = np.zeros(0)
        self.log_skipped = -np.inf
        """After a run: a bound on the weight of the models that it did not visit."""

    def expected_models(self) -> float:
        root = root_path(self._tree, self._forced)
        return expected_nodes(root, self._child_sizes(*self._inputs())) * 2**self._forced

    def run(self, workers: Workers, checkpoint: Checkpoint, name: str) -> Posterior | None:
        scoring, root = self._inputs()
        shift, sums, (scored, spent), self._log_masses, best = self._sum(
            scoring, root, workers, checkpoint, name
        )
        self.log_skipped = scoring.budget.log_mass + math.log(spent) if spent else -np.inf
        if not scored:
            return None
        mass = sums[0][self._offset[0] + kernel.MASS].sum()
        lanes, pairs = sums[0] / mass, sums[1] / mass
        top = Ranking.of(self._models(*best[1:]), best[0])
        estimate = self._estimate(lanes.sum(axis=1))
        return Posterior(
            shift + math.log(mass), int(scored), estimate, *self._inclusion(lanes, pairs), top
        )

    def sample(
        self, log_total: float, quantum: float, rng: np.random.Generator, workers: Workers
    ) -> tuple[Models, Floats]:
        scoring, root = self._inputs()
        masses = np.exp(self._log_masses - log_total)
        carries = rng.random(len(masses)) * quantum

        def walk(at: int) -> tuple[Floats, Words, Ints]:
            drawn = empty_shortlist(
                self._tree, int(min(masses[at] / quantum, self._mass.space.size)) + 2
            )
            room = _workspace(self._tree, self._offset, root)
            inputs = (self._tree, self._branches[at], scoring, room, drawn)
            kernel.enumerate_branch(*inputs, log_total, quantum, carries[at])
            return entries(drawn)

        drawing = np.flatnonzero(masses + carries >= quantum).tolist()
        parts = [entries(empty_shortlist(self._tree, 0)), *workers.map(walk, drawing, "Intervals")]
        weights, words, lanes = (np.concatenate(field) for field in zip(*parts, strict=True))
        return self._models(words, lanes), weights

    def _sum(
        self,
        scoring: kernel.Scoring,
        root: Floats,
        workers: Workers,
        checkpoint: Checkpoint,
        name: str,
    ) -> Sums:
        tree, space = self._tree, self._mass.space
        nodes = space.size / 2 ** min(len(space.names) - len(self.block.free) + self._forced, 60)
        grain = max(20 * len(self._lengths) ** 2, min(nodes / 64, 1 << 21), 1 << 13)
        pieces, sizes = (
            min(math.ceil(nodes / grain), _MOST_BRANCHES),
            self._child_sizes(scoring, root),
        )
        self._branches = divide(root_path(tree, self._forced), sizes, pieces, grain)
        # Whatever the floor has reached is a valid bound, so its timing changes no result.
        floor, inputs = -np.inf, (self._offset, root)

        def walk(task: tuple[Branch, float]) -> Sums:
            shortlist, room = empty_shortlist(tree, SHORTLIST, task[1]), _workspace(tree, *inputs)
            count, shift, _ = kernel.enumerate_branch(
                tree, task[0], scoring, room, shortlist, -1e300, 0.0, 0.0
            )
            lanes = room.sums[: inputs[0][1]]
            log_mass = (
                shift + math.log(lanes[inputs[0][0] + kernel.MASS].sum()) if count else -np.inf
            )
            totals = np.array([count, room.scratch[kernel.SPENT, 0]])
            return shift, (lanes, room.pairs), totals, np.array([log_mass]), entries(shortlist)

        def parts_from(done: int) -> Iterable[Sums]:
            tasks = ((branch, floor) for branch in self._branches[done:])
            return workers.map(walk, tasks, "Models", len(self._branches) - done)

        def merged(total: Sums, part: Sums) -> Sums:
            nonlocal floor
            total = merged_sums(total, part)
            floor = floor_of(total[-1][0])
            return total

        layout = repr((self.block, [(b.path.tolist(), *b[1:]) for b in self._branches]))
        key = f"{name} {hashlib.sha256(layout.encode()).hexdigest()}"
        return checkpoint.fold(key, no_sums(tree), parts_from, merged)

    def _arrange(self, block: Block) -> tuple[tuple[int, ...], int]:
        """Strong terms high in the tree, so that the shortlist fills early; weak ones in lanes."""
        space, residual = self._mass.space, self.data.residual
        fit = np.abs(residual[:, -1] @ residual) / np.maximum(self.data.lengths, 1e-150)
        strength = space.by_term(fit) if self._pruning is None else self._pruning.inclusion.round(6)
        weakest = sorted(block.free, key=lambda term: strength[term])
        inner = frozenset().union(*(space.margins[term] for term in block.free))
        outer = sorted((t for t in weakest if t not in inner), key=lambda t: len(space.margins[t]))
        # Each lane term costs a whole triangle, and a wide space is too tightly capped to gain.
        in_lanes = outer[: self.lane_bits if space.n_columns <= 200 else 1]
        walked = sorted(
            (t for t in weakest if t not in in_lanes), key=lambda t: -len(space.margins[t])
        )
        return (*walked, *in_lanes), len(in_lanes)

    def _inputs(self) -> tuple[kernel.Scoring, Floats]:
        """The scoring rules, and the root level of the workspace."""
        space, tree, block, fitter = self._mass.space, self._tree, self.block, self._fitter
        evidence, held, walked = fitter.evidence, self._lane_terms, len(block.free) - self._forced
        lane_terms, lane_widths = block.free[walked:], np.diff(tree.first_column)[walked:]

        n_lanes = held.shape[1]
        power, term_score = self._mass.pivot_scores(fitter.covariance)
        log_lengths = np.add.reduceat(np.log(self._lengths), tree.first_column[:-1])
        by_term = np.zeros((len(block.free), 2, n_lanes))
        by_term[:, 0] = (term_score[list(block.free)] + 2 * power * log_lengths)[:, None]
        by_term[walked:, 0] *= held
        for term, lanes in zip(lane_terms, held, strict=True):
            by_term[np.isin(block.free, list(space.margins[term])), 1] += lanes

        width = len(self._lengths)
        unit = np.roll(self._rest.residual, 1, axis=1) / self._lengths
        root = np.zeros((self._offset[1] - self._offset[0], n_lanes))
        root[kernel.BONUS] = term_score[list(block.included)].sum()
        root[kernel.BONUS] += power * self._rest.log_determinant
        root[kernel.BONUS, 1 << self._forced :] = -np.inf
        root[kernel.LACKING] = by_term[:, 1].sum(axis=0)
        root[kernel.VECTOR + width :] = (unit.T @ unit)[np.tril_indices(width)][:, None]
        absent = np.zeros((width, n_lanes))
        absent[tree.first_column[walked] :] = np.repeat(np.where(held, 0, np.inf), lane_widths, 0)

        count = self._counts()
        by_depth = np.where(count <= space.max_terms, self._mass.odds.by_count[count], -np.inf)
        level = np.arange(tree.max_columns + 1)[:, None]
        size = len(self._rest.root) + np.maximum(level - lane_widths @ ~held, 0)
        allowed, size = size <= space.max_columns, np.minimum(size, space.max_columns)
        size_score = np.where(allowed, evidence.size_score(size), -np.inf)
        by_level = np.stack([size_score, evidence.noise_factor(size) / self.root_rss, size], axis=1)

        scale = self.root_rss / evidence.total
        fullest = np.sum(self._rest.residual[width - 1 :, -1] ** 2) / evidence.total
        floor = min(max(fitter.floor, CLAMP * scale, fullest / 1.01), 1.0)
        formula = evidence.formula(floor, int(size.max()))
        floats = map(float, (evidence.known_variance / self.root_rss, scale, floor, power))
        wide = (
            np.ascontiguousarray(a.reshape(-1, n_lanes))
            for a in (by_level, by_depth, by_term, absent)
        )
        budget, room = NO_BUDGET, tree.max_terms - self._forced
        if self._pruning is not None:
            budget = self._pruning.budget(block, walked, room)
        return kernel.Scoring._make((formula, *floats, *wide, budget)), root

    def _child_sizes(self, scoring: kernel.Scoring, root: Floats) -> ChildSizes:
        """With zero for the children that the kernel will skip."""
        tree, unpruned = self._tree, subtree_sizes(self._tree)
        if self._pruning is None:
            return unpruned
        room, unused = _workspace(tree, self._offset, root), empty_shortlist(tree, 1)

        def child_sizes(path: tuple[int, ...]) -> Floats:
            probe = Branch(np.array(path, dtype=int), 0, -1, False)
            kernel.enumerate_branch(tree, probe, scoring, room, unused, 0.0, 1.0, 0.0)
            sizes = unpruned(path)
            sizes[: room.lowest[len(path)]] = 0.0
            return sizes

        return child_sizes

    def _counts(self) -> Ints:
        """The number of terms in the model, by depth and lane."""
        depth = np.arange(self._tree.max_terms + 1)[:, None]
        return len(self.block.included) + np.maximum(depth - (~self._lane_terms).sum(axis=0), 0)

    def _models(self, words: Words, lanes: Ints) -> Models:
        space, block = self._mass.space, self.block
        chosen = unpack(words, len(block.free))
        chosen[:, len(block.free) - self._forced :] = self._lane_terms[:, lanes].T
        terms = np.zeros((len(lanes), len(space.names)), dtype=bool)
        terms[:, list(block.included)] = True
        terms[:, list(block.free)] = chosen
        return space.models(terms)

    def _estimate(self, sums: Floats) -> Estimate:
        """The included terms' slopes are a linear function of the kernel's v, plus error."""
        space, rest, width = self._mass.space, self._rest, len(self._lengths)
        root = sums[self._offset[0] :]
        mean, second = root[kernel.VECTOR : kernel.VECTOR + width], np.zeros((width, width))
        second[np.tril_indices(width)] = root[kernel.VECTOR + width :]
        covariance = second + np.tril(second, -1).T - np.outer(mean, mean)
        covariance[0, 0] = sums[kernel.SQUARED_LOSS] - sums[kernel.LOSS] ** 2
        if covariance[0, 0] < 1e-16:  # s barely varies, and its covariances are only rounding
            covariance[0, 1:] = covariance[1:, 0] = 0.0
        units = self._lengths[0] / self._lengths
        included, free = space.columns_of(self.block.included), space.columns_of(self.block.free)
        matrix = np.zeros((space.n_columns, width))
        matrix[included] = -np.roll(rest.coefficients, 1, axis=1) * units
        matrix[free, np.arange(1, width)] = units[1:]
        own = np.zeros((len(included), space.n_columns))
        own[:, included] = rest.root.T * math.sqrt(max(root[kernel.SPREAD], 0) * self.root_rss)
        estimate = Estimate(mean, root_of(covariance), sums[kernel.NOISE] * self.root_rss)
        return self._fitter.with_base(estimate.transformed(matrix, np.zeros(len(matrix)), own))

    def _inclusion(self, lanes: Floats, pairs: Floats) -> tuple[Floats, Floats]:
        """The probability of each pair of terms, and of each number of terms."""
        block, held, n_terms = self.block, self._lane_terms, len(self._mass.space.names)
        walked, first = len(block.free) - self._forced, self._tree.first_column[:-1]
        by_lane = lanes[self._offset[0] - len(self._lengths) + first]
        by_lane[walked:] *= held
        free = pairs[np.ix_(first, first)]
        free += free.T
        free[:, walked:] = by_lane @ held.T
        free[walked:] = free[:, walked:].T
        np.fill_diagonal(free, by_lane.sum(axis=1))
        alone = np.zeros(n_terms)
        alone[list(block.included)], alone[list(block.free)] = 1.0, free.diagonal()
        joint = np.outer(alone, alone)
        joint[np.ix_(block.free, block.free)] = free
        count = self._counts()
        by_depth = lanes[kernel.BY_DEPTH : kernel.BY_DEPTH + len(count)]
        return joint, np.bincount(count.ravel(), by_depth.ravel(), n_terms + 1).astype(float)


def _workspace(tree: Tree, offset: Ints, root: Floats) -> kernel.Workspace:
    width, work = len(tree.term_start), wide_zeros(offset[-1])
    work[offset[0] : offset[1]] = root
    return kernel.Workspace(
        offset=offset,
        work=work,
        sums=wide_zeros(offset[-1]),
        pairs=np.zeros((width + len(offset), width)),
        scratch=wide_zeros(kernel.SPENT + 1),
        path=np.zeros(tree.max_terms, dtype=int),
        chosen=np.zeros(tree.margins.shape[1], dtype=np.uint64),
        lowest=np.zeros(tree.max_terms + 1, dtype=int),
        triangle=wide_zeros(len(root)),
    )


def no_sums(tree: Tree) -> Sums:
    return -np.inf, (np.zeros(1),) * 2, np.zeros(2), np.zeros(0), entries(empty_shortlist(tree, 0))


def floor_of(best: Floats) -> float:
    """Only a score above this can join the best; one that ties with their last still may."""
    return np.nextafter(best[-1], -np.inf) if len(best) == SHORTLIST else -np.inf


def merged_sums(total: Sums, part: Sums) -> Sums:
    shift = max(total[0], part[0])
    old, new = math.exp(total[0] - shift), math.exp(part[0] - shift)
    sums = tuple(old * a + new * b for a, b in zip(total[1], part[1], strict=True))
    return (
        shift,
        sums,
        total[2] + part[2],
        np.append(total[3], part[3]),
        highest(total[4], part[4]),
    )


def highest(*lists: tuple[Floats, Words, Ints]) -> tuple[Floats, Words, Ints]:
    score, words, lanes = (np.concatenate(field) for field in zip(*lists, strict=True))
    order = np.argsort(-score)
    if (np.diff(score[order]) == 0).any():
        order = np.lexsort((lanes, *words.T, -score))
    order = order[:SHORTLIST]
    return score[order], words[order], lanes[order]
