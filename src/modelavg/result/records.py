"""What a search hands to the result, and what the result reports about the search."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from modelavg._parallel import Workers
from modelavg._types import Floats
from modelavg.search.averaging import Averaging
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
    """A bound on the objective's distance from its minimum: relative for squares, per row for logs."""
    rows_dropped: int
    columns_dropped: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Outcome:
    """In working units, and over the free terms."""

    method: str
    """"bma", "stack", or "best" or "median" for one model taken from either."""
    settings: Mapping[str, str]
    mean: Floats
    joint: Floats
    by_count: Floats
    top: Ranking
    """With weights as scores."""
    measure: tuple[str, Floats]
    """The name and values of the last column of the table of models."""
    best: Ranking
    n_models: int
    workers: Workers
    averaging: Averaging | None = None
    objective: float | None = None
    gap: float | None = None


def posterior_outcome(method: str, averaging: Averaging, settings: Mapping[str, str]) -> Outcome:
    posterior = averaging.posterior
    top = posterior.top
    return Outcome(
        method=method,
        settings=settings,
        mean=posterior.estimate.mean,
        joint=np.clip(posterior.joint, 0, 1),
        by_count=posterior.by_count,
        top=Ranking(top.models, np.exp(top.score - posterior.log_mass), top.prior),
        measure=("log_bf", averaging.log_bayes_factors()),
        best=Ranking(top.models[:1], top.score[:1], top.prior[:1]),
        n_models=posterior.n_models,
        workers=averaging.workers,
        averaging=averaging,
    )
