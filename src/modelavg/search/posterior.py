"""Sums over a set of models, which add up when sets are joined."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modelavg._types import Bools, Floats, Ints
from modelavg.design.space import Models
from modelavg.families.estimate import WIDEST_DENSE, Estimate, blend

SHORTLIST = 1000
"""How many of the heaviest candidates a result lists."""


@dataclass(frozen=True)
class Ranking:
    """Candidates, highest score first."""

    models: Models
    score: Floats
    prior: Ints

    def __getitem__(self, rows: slice | Ints | Bools) -> Ranking:
        return Ranking(self.models[rows], self.score[rows], self.prior[rows])

    @staticmethod
    def of(models: Models, score: Floats, prior: Ints | int = 0, most: int = SHORTLIST) -> Ranking:
        order = np.argsort(-score, kind="stable")[:most]
        order = order[score[order] > -np.inf]
        return Ranking(models[order], score[order], np.broadcast_to(prior, score.shape)[order])

    @staticmethod
    def join(parts: Sequence[Ranking], most: int = SHORTLIST) -> Ranking:
        score = np.concatenate([part.score for part in parts])
        prior = np.concatenate([part.prior for part in parts])
        return Ranking.of(Models.join([part.models for part in parts]), score, prior, most)


@dataclass(frozen=True)
class Posterior:
    """Everything but `log_mass` and the ranking's scores is conditional on the set."""

    log_mass: float
    n_models: int
    estimate: Estimate
    joint: Any
    """The probability of each pair of terms, with each term's own on the diagonal."""
    by_count: Floats
    """The probability of each number of terms."""
    top: Ranking


def term_sums(models: Models, weights: Floats, alone: Floats | None = None) -> tuple[Any, Floats]:
    """The weight on each pair of terms, and on each number of terms.

    `alone` is a better estimate of each term's own weight, with which the pairs' must then agree.
    """
    terms, weights = models.terms[weights != 0], weights[weights != 0]
    by_count = np.bincount(terms.sum(axis=1), weights, terms.shape[1] + 1).astype(float)
    if alone is None and terms.shape[1] <= WIDEST_DENSE:
        return (terms.T * weights) @ terms, by_count
    from scipy.sparse import csr_array, diags_array

    held = csr_array(terms).astype(float)
    joint = (held.T @ diags_array(weights) @ held).tocoo()
    if alone is None:
        return joint.tocsr(), by_count
    first, second = alone[joint.row], alone[joint.col]
    joint.data = np.clip(joint.data, first + second - 1, np.minimum(first, second))
    joint.data[joint.row == joint.col] = 0.0
    joint = (joint + diags_array(alone)).tocsr()
    return (joint if len(alone) > WIDEST_DENSE else joint.toarray()), by_count


def normalise(log_weights: Floats) -> tuple[Floats, float]:
    """Weights that sum to one, and the log of the sum that they had."""
    peak = log_weights.max()
    weights = np.exp(log_weights - peak)
    total = weights.sum()
    return weights / total, float(peak + np.log(total))


def join(parts: Sequence[Posterior | None]) -> Posterior | None:
    """`None` stands for a set without weight."""
    present = [part for part in parts if part is not None]
    if len(present) < 2:
        return present[0] if present else None
    weights, log_mass = normalise(np.array([part.log_mass for part in present]))
    return Posterior(
        log_mass=log_mass,
        n_models=sum(part.n_models for part in present),
        estimate=blend([part.estimate for part in present], weights),
        joint=sum(weight * part.joint for weight, part in zip(weights, present, strict=True)),
        by_count=weights @ [part.by_count for part in present],
        top=Ranking.join([part.top for part in present]),
    )
