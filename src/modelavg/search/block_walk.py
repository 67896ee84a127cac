"""One block's enumeration: the kernel's inputs, and what its sums mean."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from modelavg._parallel import Workers
from modelavg._simd import LANE_BITS, LANES, wide_zeros
from modelavg._types import Floats, Ints
from modelavg.design.space import Models
from modelavg.families.estimate import Estimate, root_of
from modelavg.families.linear import LinearFitter
from modelavg.search import enumerate_kernel as kernel
from modelavg.search.blocks import Block
from modelavg.search.model_mass import ModelMass
from modelavg.search.posterior import SHORTLIST, Posterior, Ranking
from modelavg.search.tree import build_tree, divide, empty_shortlist, entries, unpack
from modelavg.search.tree_kernel import Branch, Shortlist, Words

CLAMP = 1e-9
"""A walk cannot resolve an RSS that is a smaller share than this of its root's."""


class BlockWalk:
    def __init__(self, block: Block, fitter: LinearFitter, mass: ModelMass) -> None:
        space = mass.space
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
        self._lane_terms = (np.arange(LANES) >> np.arange(self._forced)[:, None]) & 1 == 1
        """Which lanes hold each of the last terms."""
        width = len(self._lengths)
        # A level has at least one column fewer than the level above.
        remaining = width - np.arange(self._tree.max_columns + 1)
        sizes = kernel.VECTOR + width + remaining * (remaining + 1) // 2
        head = kernel.BY_DEPTH + self._tree.max_terms + 1 + width
        self._offset = np.append(head, head + sizes.cumsum())
        nodes = space.size / 2 ** min(len(space.names) - len(order) + self._forced, 60)
        grain = max(20 * width**2, min(nodes / 64, 1 << 21), 1 << 13)
        self._branches = divide(self._tree, self._forced, math.ceil(nodes / grain))
        self._log_masses: list[float] = []

    def run(self, workers: Workers) -> Posterior | None:
        scoring, root = self._inputs()
        best = entries(empty_shortlist(self._tree, 0))
        floor, shift, scored, sums = -np.inf, -np.inf, 0, [np.zeros(1)] * 2

        def walk(branch: Branch) -> tuple[float, float, list[Floats], Shortlist]:
            # Whatever `floor` has reached by now is a valid bound, so timing changes no result.
            shortlist, space = empty_shortlist(self._tree, SHORTLIST, floor), self._workspace(root)
            count, shift = kernel.enumerate_branch(
                self._tree, branch, scoring, space, shortlist, -1e300, 0.0, 0.0
            )
            return count, shift, [space.sums[: self._offset[1]], space.pairs], shortlist

        for count, own_shift, own, shortlist in workers.map(walk, self._branches, "Models"):
            mass = own[0][self._offset[0] + kernel.MASS].sum()
            self._log_masses.append(own_shift + math.log(mass) if count else -np.inf)
            scored, before, shift = scored + int(count), shift, max(shift, own_shift)
            old, new = math.exp(before - shift), math.exp(own_shift - shift)
            sums = [old * total + new * part for total, part in zip(sums, own, strict=True)]
            best = _highest(best, entries(shortlist))
            if len(best[0]) == SHORTLIST:
                floor = np.nextafter(best[0][-1], -np.inf)
        if not scored:
            return None
        mass = sums[0][self._offset[0] + kernel.MASS].sum()
        lanes, pairs = sums[0] / mass, sums[1] / mass
        top = Ranking.of(self._models(*best[1:]), best[0])
        estimate = self._estimate(lanes.sum(axis=1))
        return Posterior(
            shift + math.log(mass), scored, estimate, *self._inclusion(lanes, pairs), top
        )

    def sample(
        self, log_total: float, quantum: float, rng: np.random.Generator, workers: Workers
    ) -> tuple[Models, Floats]:
        scoring, root = self._inputs()
        masses = np.exp(np.array(self._log_masses) - log_total)
        carries = rng.random(len(masses)) * quantum

        def walk(at: int) -> tuple[Floats, Words, Ints]:
            drawn = empty_shortlist(
                self._tree, int(min(masses[at] / quantum, self._mass.space.size)) + 2
            )
            inputs = (self._tree, self._branches[at], scoring, self._workspace(root), drawn)
            kernel.enumerate_branch(*inputs, log_total, quantum, carries[at])
            return entries(drawn)

        drawing = np.flatnonzero(masses + carries >= quantum).tolist()
        parts = [entries(empty_shortlist(self._tree, 0)), *workers.map(walk, drawing, "Intervals")]
        weights, words, lanes = (np.concatenate(field) for field in zip(*parts, strict=True))
        return self._models(words, lanes), weights

    def _arrange(self, block: Block) -> tuple[tuple[int, ...], int]:
        """Strong terms high in the tree, so that the shortlist fills early; weak ones in lanes."""
        space, residual = self._mass.space, self.data.residual
        fit = np.abs(residual[:, -1] @ residual) / np.maximum(self.data.lengths, 1e-150)
        weakest = sorted(block.free, key=lambda term: max(fit[list(space.columns[term])]))
        inner = frozenset().union(*(space.margins[term] for term in block.free))
        outer = sorted((t for t in weakest if t not in inner), key=lambda t: len(space.margins[t]))
        # Each lane term costs a whole triangle, and a wide space is too tightly capped to gain.
        in_lanes = outer[: LANE_BITS if space.n_columns <= 200 else 1]
        walked = sorted(
            (t for t in weakest if t not in in_lanes), key=lambda t: -len(space.margins[t])
        )
        return (*walked, *in_lanes), len(in_lanes)

    def _inputs(self) -> tuple[kernel.Scoring, Floats]:
        """The scoring rules, and the root level of the workspace."""
        space, tree, block, fitter = self._mass.space, self._tree, self.block, self._fitter
        evidence, held, walked = fitter.evidence, self._lane_terms, len(block.free) - self._forced
        lane_terms, lane_widths = block.free[walked:], np.diff(tree.first_column)[walked:]

        # Each pivot contributes its own log to the determinant; the rest of it is known here.
        power = -0.5 if fitter.covariance is not None else self._mass.odds.dilution
        term_score = self._mass.by_term.copy()
        if fitter.covariance is not None:
            term_score -= [np.log(fitter.covariance[list(c)]).sum() / 2 for c in space.columns]
        log_lengths = np.add.reduceat(np.log(self._lengths), tree.first_column[:-1])
        by_term = np.zeros((len(block.free), 2, LANES))
        by_term[:, 0] = (term_score[list(block.free)] + 2 * power * log_lengths)[:, None]
        by_term[walked:, 0] *= held
        for term, lanes in zip(lane_terms, held, strict=True):
            by_term[np.isin(block.free, list(space.margins[term])), 1] += lanes

        width = len(self._lengths)
        unit = np.roll(self._rest.residual, 1, axis=1) / self._lengths
        root = np.zeros((self._offset[1] - self._offset[0], LANES))
        root[kernel.BONUS] = term_score[list(block.included)].sum()
        root[kernel.BONUS] += power * self._rest.log_determinant
        root[kernel.BONUS, 1 << self._forced :] = -np.inf
        root[kernel.LACKING] = by_term[:, 1].sum(axis=0)
        root[kernel.VECTOR + width :] = (unit.T @ unit)[np.tril_indices(width)][:, None]
        absent = np.zeros((width, LANES))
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
        table, pieces = evidence.table(floor, int(size.max()))
        numbers = (
            evidence.power,
            evidence.slope,
            evidence.fixed_loss,
            evidence.known_variance / self.root_rss,
        )
        floats = map(float, (*numbers, scale, floor, power, pieces))
        wide = (
            np.ascontiguousarray(a.reshape(-1, LANES))
            for a in (by_level, by_depth, by_term, absent)
        )
        return kernel.Scoring(evidence.kind, *floats, table, *wide), root  # type: ignore[arg-type, call-arg]

    def _counts(self) -> Ints:
        """The number of terms in the model, by depth and lane."""
        depth = np.arange(self._tree.max_terms + 1)[:, None]
        return len(self.block.included) + np.maximum(depth - (~self._lane_terms).sum(axis=0), 0)

    def _workspace(self, root: Floats) -> kernel.Workspace:
        offset, width = self._offset, len(self._lengths)
        work = wide_zeros(offset[-1])
        work[offset[0] : offset[1]] = root
        return kernel.Workspace(
            offset=offset,
            work=work,
            sums=wide_zeros(offset[-1]),
            pairs=np.zeros((width + len(offset), width)),
            scratch=wide_zeros(6),
            path=np.zeros(self._tree.max_terms, dtype=int),
            chosen=np.zeros(self._tree.margins.shape[1], dtype=np.uint64),
        )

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


def _highest(*lists: tuple[Floats, Words, Ints]) -> tuple[Floats, Words, Ints]:
    score, words, lanes = (np.concatenate(field) for field in zip(*lists, strict=True))
    order = np.argsort(-score)
    if (np.diff(score[order]) == 0).any():
        order = np.lexsort((lanes, *words.T, -score))
    order = order[:SHORTLIST]
    return score[order], words[order], lanes[order]
