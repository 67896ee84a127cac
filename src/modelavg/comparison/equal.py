"""Equal weights, as a stack that learns nothing from its held-out rows."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from modelavg._common import searching
from modelavg._parallel import Workers
from modelavg._stack import StackMethod
from modelavg._types import Bools
from modelavg.design.problem import Problem
from modelavg.design.space import Models, Space
from modelavg.holdout.splits import Splits
from modelavg.result.outcomes import fitted_means, weighted_outcome
from modelavg.result.records import Outcome
from modelavg.search.posterior import Ranking

_MOST_EQUAL = 512


@dataclass(frozen=True)
class EqualWeights(StackMethod):
    def solve(
        self, problem: Problem, splits: Splits | None, workers: Workers, explain: bool = False
    ) -> tuple[Problem, Outcome]:
        models, count = _spread_over(problem.space, np.random.default_rng(0)), len(self.priors)
        model, prior = np.divmod(np.arange(len(models) * count), count)
        candidates = Ranking(models[model], models.share[model], prior)
        with searching(problem):
            means = fitted_means(problem, self.priors, candidates)
        sound = np.flatnonzero(np.isfinite(means).all(axis=1))
        top = replace(candidates[sound], score=(score := candidates.score[sound]) / score.sum())
        outcome = weighted_outcome(problem, top, means[sound], np.full(len(sound), np.nan), workers)
        return problem, replace(outcome, settings={"Weights": "equal"})


def _spread_over(space: Space, rng: np.random.Generator) -> Models:
    """Every model, or a sample of a large space."""
    if space.listed is not None or space.size <= _MOST_EQUAL:
        return Models.join(list(space.chunks(_MOST_EQUAL)))
    count, terms = len(space.names), np.zeros((_MOST_EQUAL, len(space.names)), dtype=bool)
    # Each term is offered to half of the models, and the first offers are taken while room lasts.
    offered: Bools = rng.permuted(np.tile(np.arange(_MOST_EQUAL) % 2 == 0, (count, 1)), axis=1).T
    depth = np.array([len(margins) for margins in space.margins])
    needs = np.array([[m in margins for m in range(count)] for margins in space.margins])
    rows, room = (
        np.arange(_MOST_EQUAL),
        np.tile([space.max_terms, space.max_columns], (len(terms), 1)),
    )
    for term in np.argsort(depth + rng.random(terms.shape), axis=1).T:
        cost = np.column_stack([np.ones_like(term), space.widths[term]])
        taken = offered[rows, term] & (cost <= room).all(axis=1)
        if depth.any():
            taken &= (terms | ~needs[term]).all(axis=1)
        terms[rows, term], room = taken, room - cost * taken[:, None]
    return space.models(terms)
