"""What a search hands to the result, and what the result reports about the search."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import pandas as pd

from modelavg._parallel import Workers
from modelavg._types import Floats
from modelavg.families.ensemble import Ensemble
from modelavg.families.estimate import Estimate
from modelavg.priors.models import ModelOdds
from modelavg.search.averaging import Sampled
from modelavg.search.chains import Chains
from modelavg.search.posterior import Ranking


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """How far a result can be trusted, and what was left out of it."""

    exact: bool
    """Whether every candidate was accounted for."""
    n_models: int
    """Candidates: models times priors."""
    skipped_mass: float
    """A bound on the posterior probability of the models that were not visited."""
    mc_error: pd.Series
    """By term: the Monte Carlo error of its weight, which is zero for an exact search."""
    objective: float | None
    """A stack's minimised loss, summed over held-out rows. It understates the loss on new rows."""
    gap: float | None
    """Bounds the objective's distance from its minimum: relative for squares, per row for logs.
    It is infinite for a stack found by local search."""
    rows_dropped: int
    columns_dropped: tuple[str, ...]
    notes: tuple[str, ...]


class HasMixture(Protocol):
    """A search, which finds the mixture when it is first asked; or a file, which holds it."""

    @property
    def sampled(self) -> Sampled: ...


@dataclass(frozen=True)
class Outcome:
    """In working units, and over the free terms."""

    method: str
    """Either "bma" or "stack"."""
    settings: Mapping[str, str]
    mean: Floats
    joint: Any
    """The weight on each pair of terms. Like `estimate.root`, it is sparse after a wide search; a
    stack then keeps the diagonal, and the pairs among its heaviest terms."""
    by_count: Floats
    top: Ranking
    """With weights as scores."""
    measure: Floats
    """For each of `top`: its log Bayes factor, or in a stack its held-out loss."""
    best: Ranking
    n_models: int
    workers: Workers
    ensemble: Ensemble | None
    """What predicts, where averaging the coefficients does not average the predictions."""
    estimate: Estimate | None = None
    averaging: HasMixture | None = None
    odds: ModelOdds | None = None
    """Of the model prior. A stack has none of these three."""
    chosen_as: str | None = None
    """For one model taken from an average: "best" or "median"."""
    objective: float | None = None
    gap: float | None = None
    skipped_mass: float = 0.0
    chains: Chains | None = None
    """Only for a sampled search. `n_models` then counts the distinct candidates that it kept."""
