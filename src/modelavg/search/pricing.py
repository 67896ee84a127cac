"""Finding the models that would most improve a stack."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from modelavg._parallel import Workers
from modelavg._simd import LANES, wide_zeros
from modelavg._types import Floats
from modelavg.design.space import Space
from modelavg.families.linear import skips_singular
from modelavg.holdout.folds import Fold
from modelavg.holdout.linear import LinearHeldOut, Shape, student_constant
from modelavg.priors.coefficients import Flat, Prior
from modelavg.priors.covariance import working_covariance
from modelavg.search import price_kernel as kernel
from modelavg.search.blocks import Block, conditioned_blocks
from modelavg.search.posterior import Ranking
from modelavg.search.tree import (
    MOST_COLUMNS,
    build_tree,
    divide,
    empty_shortlist,
    entries,
    root_path,
    subtree_sizes,
    unpack,
)
from modelavg.search.tree_kernel import Branch, Shortlist

BEST_KEPT = 3
"""More than one, since the pool scores them again more accurately."""


class Duals(NamedTuple):
    """A candidate helps if its slope is above `floor`.

    For squares the slope is -(weights @ values + penalty / 2). For logs it is
    weights @ exp(values - mixture).
    """

    weights: Floats
    mixture: Floats
    floor: float
    used: Ranking
    """The stack's candidates, scored by their weights."""
    objective: float


class TreePricer:
    """For linear models under priors that are set before y is seen, and add up by column."""

    def __init__(self, held_out: LinearHeldOut, space: Space) -> None:
        self._walks = [
            _Walk(held_out, space, block, shape, held_out.priors[at])
            for shape in held_out.shapes
            for block in conditioned_blocks(
                space, held_out.plain, skips_singular(held_out.problem, shape.normal)
            )
            if block.free or block.included
            for at in shape.members
        ]
        self._none = Ranking.of(space.model([])[:0], np.zeros(0))

    def price(self, duals: Duals, most: int, workers: Workers) -> tuple[Ranking, Ranking]:
        """The `most` steepest models that help, and those with the lowest loss of their own."""
        steepest = best = self._none

        walks, pricings = self._walks, [walk.pricing(duals) for walk in self._walks]

        def walk(task: tuple[int, Branch]) -> tuple[Ranking, Ranking]:
            return walks[task[0]].run(pricings[task[0]], task[1], duals.floor, most)

        tasks = [(at, branch) for at, each in enumerate(walks) for branch in each.branches]
        for found in workers.map(walk, tasks, "Pricing models"):
            steepest = Ranking.join([steepest, found[0]], most)
            best = Ranking.join([best, found[1]], BEST_KEPT)
        return steepest, best


@dataclass
class _Walk:
    """One block under one prior."""

    held_out: LinearHeldOut
    space: Space
    block: Block
    shape: Shape
    prior: Prior

    def __post_init__(self) -> None:
        space, block, folds = self.space, self.block, self.shape.folds
        self._order = [*sorted(block.free, key=lambda t: -len(space.margins[t])), *block.included]
        self._tree = build_tree(space, self._order, len(block.included), *block.room(space))
        blocks = np.array([-(-len(fold.rows) // LANES) for fold in folds])
        self._first_block = np.append(0, blocks.cumsum())
        starts = zip(self._first_block * LANES, folds, strict=False)
        self._places = np.concatenate([at + np.arange(len(fold.rows)) for at, fold in starts])
        width = len(self._tree.term_start)
        sizes = blocks.sum() * (width + 1 - np.arange(self._tree.max_columns + 1))
        self._offset = np.append(0, sizes.cumsum())
        nodes = space.size / 2 ** min(len(space.names) - len(block.free), 60)
        grain = max(
            20 * width**2, (1 << 17) / blocks.sum(), min(nodes / 16, (1 << 24) / blocks.sum())
        )
        root = root_path(self._tree, len(block.included))
        self.branches = divide(root, subtree_sizes(self._tree), math.ceil(nodes / grain))

    def pricing(self, duals: Duals) -> kernel.Pricing:
        held_out, folds, log_loss = self.held_out, self.shape.folds, self.held_out.loss == "log"
        flat = isinstance(self.prior, Flat)
        dof = np.concatenate([fold.dof - fold.counts * fold.deletes for fold in folds])
        ranks = np.arange((self._tree.max_columns * flat + 1) * log_loss)
        given = np.empty((kernel.CONSTANTS + len(ranks), len(dof)))
        given[kernel.DUAL] = duals.weights * (1.0 if log_loss else held_out.root_weight)
        given[kernel.WEIGHT] = held_out.root_weight**2
        given[kernel.DELETED] = given[kernel.WEIGHT] * folds[0].deletes
        given[kernel.FALLBACK] = np.concatenate(
            [held_out.base_values(self.prior, f) for f in folds]
        )
        given[kernel.MIXTURE], given[kernel.DOF] = duals.mixture, dof
        given[kernel.VARIANCE] = np.concatenate([1 / fold.precision for fold in folds])
        given[kernel.COUNT] = held_out.counts
        given[kernel.CONSTANTS :] = student_constant(dof - ranks[:, None])
        blocks = self._padded(given)
        blocks[kernel.VARIANCE][blocks[kernel.VARIANCE] == 0] = 1.0
        return kernel.Pricing(
            log_loss=log_loss,
            toll=held_out.noise_variance,
            known_variance=float(held_out.known_variance(self.prior)),
            flat=flat,
            least_rss=held_out.least_rss,
            first_block=self._first_block,
            blocks=np.ascontiguousarray(blocks.transpose(1, 0, 2)),
        )

    def run(
        self, pricing: kernel.Pricing, branch: Branch, floor: float, most: int
    ) -> tuple[Ranking, Ranking]:
        tree, folds, basis = self._tree, self.shape.folds, self._basis
        values = wide_zeros(self._offset[-1])
        root = [np.vstack([fold.leverage, basis.T @ fold.test.T]) for fold in folds]
        values[: self._offset[1]] = self._padded(np.hstack(root)).reshape(-1, LANES)
        gram = np.empty((tree.max_columns + 1, *self._gram.shape))
        gram[0] = self._gram
        rows = kernel.Rows(
            offset=self._offset,
            values=values,
            gram=gram,
            rank=np.zeros(gram.shape[:2], dtype=int),
            path=np.zeros(tree.max_terms, dtype=int),
            chosen=np.zeros(tree.margins.shape[1], dtype=np.uint64),
        )
        steepest, best = empty_shortlist(tree, most, floor), empty_shortlist(tree, BEST_KEPT)
        kernel.price_branch(tree, branch, pricing, rows, steepest, best)
        return self._ranking(steepest), self._ranking(best)

    @cached_property
    def _basis(self) -> Floats:
        """From the free columns and response to the tree's: included orthonormal, the rest unit."""
        space, block = (
            self.space,
            Block(self.block.included, tuple(self._order[: len(self.block.free)])),
        )
        rest = block.regress(self.held_out.plain, space)
        included, free = space.columns_of(block.included), space.columns_of(block.free)
        basis = np.zeros((space.n_columns + 1, 1 + len(free) + len(included)))
        basis[-1, 0] = 1.0
        places = np.arange(1, 1 + len(free))
        basis[free, places] = 1.0
        basis[np.ix_(included, places)] = -rest.coefficients[:, :-1]
        basis[:, places] /= rest.lengths[:-1]
        basis[included, 1 + len(free) :] = rest.root
        return basis

    @cached_property
    def _gram(self) -> Floats:
        return np.array([self._fold_gram(fold) for fold in self.shape.folds])

    def _fold_gram(self, fold: Fold) -> Floats:
        held_out, basis = self.held_out, self._basis
        if self.shape.normal is None:
            shape = (held_out.plain.residual if fold.sd is None else fold.train)[:, :-1] @ basis[
                :-1
            ]
        else:
            variance = working_covariance(self.shape.normal, held_out.problem, fold.sd)
            shape = basis[:-1] / np.sqrt(variance)[:, None]
        train = fold.train @ basis
        gram = train.T @ train + held_out.strength(self.prior, fold) * (shape.T @ shape)
        return gram[np.tril_indices(len(gram))]

    def _padded(self, by_row: Floats) -> Floats:
        padded = np.zeros((len(by_row), self._first_block[-1] * LANES))
        padded[:, self._places] = by_row
        return padded.reshape(len(by_row), -1, LANES)

    def _ranking(self, shortlist: Shortlist) -> Ranking:
        score, words, _ = entries(shortlist)
        terms = np.zeros((len(score), len(self.space.names)), dtype=bool)
        terms[:, self._order] = unpack(words, len(self._order))
        return Ranking.of(self.space.models(terms), score)


def has_price_tree(held_out: LinearHeldOut) -> bool:
    problem = held_out.problem
    if problem.space.n_columns > MOST_COLUMNS or any(prior.adapts for prior in held_out.priors):
        return False
    for shape in held_out.shapes:
        length = np.ones(1)
        if shape.normal is not None:
            variance = working_covariance(shape.normal, problem)
            if variance.ndim == 2:
                return False
            length = variance * held_out.plain.lengths[:-1] ** 2
        # Where a fold lacks a direction, cross-products would lose a very weak prior to rounding.
        strengths = [held_out.strength(held_out.priors[at], shape.folds[0]) for at in shape.members]
        if any(0 < strength < 1e-9 * length.max(initial=0) for strength in strengths):
            ranks = (np.linalg.matrix_rank(fold.train[:, :-1], rtol=1e-9) for fold in shape.folds)
            if min(ranks) < min(problem.space.n_columns, problem.dof):
                return False
    return True
