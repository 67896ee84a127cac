"""What a stack knows of its candidates: their errors or log densities on held-out rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from modelavg._types import Bools, Floats, Ints
from modelavg.design.space import Models
from modelavg.priors.coefficients import Normal, Prior


@dataclass(frozen=True)
class Candidates:
    """Models crossed with priors, without the singular ones."""

    models: Models
    model: Ints
    prior: Ints
    values: Floats
    """Candidates by rows: errors times root row weights, or log densities."""
    penalty: Floats
    """Mallows' charge for each candidate."""
    unseen: Bools
    """By row: whether some candidate could not predict it, and took the base model's value."""

    @staticmethod
    def crossed(
        models: Models, values: Floats, penalty: Floats, valid: Bools, unseen: Bools
    ) -> Candidates:
        """From arrays that are by prior, then by model."""
        prior, model = np.nonzero(valid)
        kept = values.reshape(valid.size, values.shape[2]) if valid.all() else values[valid]
        return Candidates(models, model, prior, kept, penalty[valid], unseen)

    @staticmethod
    def join(parts: Sequence[Candidates]) -> Candidates:
        if len(parts) == 1:
            return parts[0]
        starts = np.cumsum([0, *(len(part.models) for part in parts[:-1])])
        return Candidates(
            Models.join([part.models for part in parts]),
            np.concatenate([part.model + at for part, at in zip(parts, starts, strict=True)]),
            np.concatenate([part.prior for part in parts]),
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.penalty for part in parts]),
            np.any([part.unseen for part in parts], axis=0),
        )


def by_shape(priors: Sequence[Prior]) -> list[tuple[Normal | None, list[int]]]:
    """The places of priors that differ only in strength, and so can share their work."""
    groups: dict[Normal | None, list[int]] = {}
    for at, prior in enumerate(priors):
        groups.setdefault(prior.normal, []).append(at)
    return list(groups.items())


class HeldOut(Protocol):
    """A family's held-out predictions, for one list of priors and one way to split."""

    loss: str
    rows: Ints
    """Each scored row's position in the sample. A row comes once for each time it is held out."""
    counts: Floats
    response: Floats
    """On the scale of the errors."""
    unscored: Ints
    """Rows that the base model cannot predict, or that hold a rare level."""
    least_rss: float
    """A sum of squared errors that is only rounding."""
    priors: Sequence[Prior]
    cost: int
    """Roughly the numbers in memory for each model being evaluated."""

    def evaluate(self, models: Models) -> Candidates: ...

    def training_error(self, means: Floats, weights: Floats) -> float:
        """The squared error, on the rows that they were fitted to, of these models combined."""
