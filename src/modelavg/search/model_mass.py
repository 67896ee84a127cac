"""A model prior's weight on given models."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelavg._types import Floats, Ints
from modelavg.design.rank import Projection, triangle
from modelavg.design.space import Models, Space
from modelavg.families.linear import LinearFitter
from modelavg.priors.models import ModelOdds


@dataclass(frozen=True)
class ModelMass:
    odds: ModelOdds
    space: Space
    plain: Projection
    """The free columns, with the base regressed out."""

    @cached_property
    def by_term(self) -> Floats:
        """With the part of log|R| that makes each term's columns orthonormal, given its margins."""
        if not self.odds.dilution:
            return self.odds.by_term
        space, own = self.space, []
        for term, margins in enumerate(space.margins):
            given = space.columns_of(margins)
            both = np.append(given, space.columns[term])
            own.append(self._log_determinants(both[None]) - self._log_determinants(given[None]))
        return self.odds.by_term - self.odds.dilution * np.ravel(own)

    def pivot_scores(self, variances: Floats | None) -> tuple[float, Floats]:
        """For a search that carries one determinant: its power in a model's weight, and the rest
        of that weight by term. `variances` are a `Normal` prior's, whose determinant it then is."""
        if variances is None:
            return float(self.odds.dilution), self.by_term
        return -0.5, self.odds.by_term - self.space.by_term(np.log(variances)) / 2

    def log_prior(self, models: Models) -> Floats:
        counted = self.odds.by_count[models.terms.sum(axis=1)]
        if self.by_term.any():
            counted += np.einsum("mt,t->m", models.terms, self.by_term)
        if self.odds.dilution:
            for index, columns in models.by_size((1 << 21) // len(self.plain.residual)):
                counted[index] += self.odds.dilution * self._log_determinants(columns)
        return counted + np.log(models.share)

    def _log_determinants(self, columns: Ints) -> Floats:
        upper = triangle(self.plain.residual.T[columns].transpose(0, 2, 1))
        return 2 * np.log(np.maximum(np.abs(np.einsum("mii->mi", upper)), 1e-150)).sum(axis=1)


def has_tree(fitter: LinearFitter, mass: ModelMass) -> bool:
    """Walks and chains carry one determinant, of cross-products that add up by column."""
    if fitter.covariance is None:
        return True
    return fitter.covariance.ndim == 1 and not (mass.odds.dilution or fitter.prior.adapts)
