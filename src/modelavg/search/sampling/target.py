"""The exact posterior weight of given models, summed over the priors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modelavg._types import Bools, Floats, Ints
from modelavg.families.fitter import Fitter
from modelavg.search.model_mass import ModelMass


@dataclass(frozen=True)
class Target:
    fitters: Sequence[Fitter]
    offsets: Floats
    """By prior: what makes its scores comparable with the others'."""
    mass: ModelMass

    def score(self, terms: Bools) -> Floats:
        """Minus infinity outside the space, and for a singular model."""
        space = self.mass.space
        first, which = distinct(terms)
        scores, allowed = np.full(len(first), -np.inf), space.allows(terms[first])
        if allowed.any():
            models = space.models(terms[first[allowed]])
            by_prior = [fitter.fit(models).log_bf for fitter in self.fitters] + self.offsets[
                :, None
            ]
            scores[allowed] = np.logaddexp.reduce(by_prior) + self.mass.log_prior(models)
        return scores[which]


def distinct(rows: np.ndarray) -> tuple[Ints, Ints]:
    """The first of each kind of row, and each row's place among those."""
    packed = np.packbits(rows, axis=1) if rows.dtype == bool else np.ascontiguousarray(rows)
    whole = packed.view(f"V{packed.shape[1]}").ravel()
    return np.unique(whole, return_index=True, return_inverse=True)[1:]
