"""What a result is made of, and the maps between its working arrays and the user's names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from modelavg._errors import InputError
from modelavg._types import Floats, Ints
from modelavg.design.encoder import Encoder
from modelavg.design.frames import suggest
from modelavg.design.problem import Problem
from modelavg.design.scaling import Scaling
from modelavg.priors.coefficients import Prior
from modelavg.result.records import Outcome


def labels_of(priors: Sequence[Prior]) -> list[str]:
    """Unequal priors that print alike are told apart by their place in the list."""
    alike = Counter(prior.label for prior in set(priors))
    return [
        prior.label + (f" #{place}" if alike[prior.label] > 1 else "")
        for place, prior in enumerate(priors, 1)
    ]


@dataclass(frozen=True, eq=False)
class Fitted:
    """It holds none of the rows."""

    problem: Problem
    encoder: Encoder
    priors: tuple[Prior, ...]
    outcome: Outcome
    call: Mapping[str, str]
    """As Python source: the formula and the keywords that made it, and `refine` as `method`."""

    @property
    def scaling(self) -> Scaling:
        return self.problem.reduction.scaling

    @property
    def is_stack(self) -> bool:
        return self.outcome.method == "stack"

    @property
    def total_weight(self) -> float:
        """Off the simplex, a stack's weights need not sum to one."""
        return float(self.outcome.by_count.sum()) if self.is_stack else 1.0

    @property
    def units(self) -> Floats:
        """By working column: what turns its coefficient into the data's units."""
        scaling = self.scaling
        return scaling.y_scale / np.append(np.ones(int(scaling.intercept)), scaling.scale)

    def in_data_units(self, coefficients: Floats) -> Floats:
        """Of working coefficients down axis 0."""
        coefficients = self.scaling.to_data_units(coefficients)
        coefficients[: self.scaling.intercept] += self.scaling.y_centre
        return coefficients

    @cached_property
    def used_columns(self) -> Ints:
        """Places in the scaling. New rows need not have a column that no candidate holds."""
        problem = self.problem
        used = np.ones(len(self.scaling.columns), dtype=bool)
        if problem.space.listed is not None:
            used[problem.free] = problem.space.listed.columns.any(axis=0)
        return np.flatnonzero(used)

    @cached_property
    def term_names(self) -> list[str]:
        kept = {*self.problem.always, *self.problem.space.names}
        return [term.name for term in self.problem.design.terms if term.name in kept]

    @cached_property
    def free_terms(self) -> Ints:
        """Where each term of the space stands among `term_names`."""
        place = {name: at for at, name in enumerate(self.term_names)}
        return np.array([place[name] for name in self.problem.space.names], dtype=int)

    def by_term(self, free: np.ndarray, always: float) -> np.ndarray:
        """Values for `term_names`, along the last axis."""
        values = np.full((*free.shape[:-1], len(self.term_names)), always, dtype=free.dtype)
        values[..., self.free_terms] = free
        return values

    @cached_property
    def prior_labels(self) -> list[str]:
        return labels_of(self.priors)

    @cached_property
    def column_names(self) -> list[str]:
        """In the working order."""
        names = [self.problem.design.columns[column] for column in self.scaling.columns]
        return [
            "(Intercept)" if "Intercept" in names else "Intercept"
        ] * self.scaling.intercept + names

    @property
    def column_order(self) -> Ints:
        """The working columns in the formula's order."""
        lead = int(self.scaling.intercept)
        return np.append(np.arange(lead), np.argsort(self.scaling.columns) + lead)

    def by_column(self, columns: Mapping[str, Floats]) -> pd.DataFrame:
        order = self.column_order
        index = pd.Index([self.column_names[at] for at in order])
        return pd.DataFrame({key: value[order] for key, value in columns.items()}, index)

    def find_column(self, name: str) -> int:
        if name not in self.column_names:
            raise InputError(
                f"{name!r} is not a row of coef. {suggest(str(name), self.column_names)}"
            )
        return self.column_names.index(name)
