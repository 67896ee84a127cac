"""Priors on which terms are in the model. Terms are counted, not columns."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from modelavg._errors import InputError, listing
from modelavg._types import Floats
from modelavg.priors.coefficients import check_above


class ModelOdds(NamedTuple):
    """A model's log prior, up to a constant: `by_count[q] + sum(by_term) + dilution * log|R|`."""

    by_count: Floats
    by_term: Floats
    dilution: float = 0.0


class ModelPrior(ABC):
    @property
    @abstractmethod
    def label(self) -> str:
        """The name shown in results."""

    @abstractmethod
    def odds(self, n_terms: int, per_term: Callable[[Any], Floats]) -> ModelOdds:
        """`per_term` turns the user's values by term into an array over the terms searched."""


@dataclass(frozen=True)
class Uniform(ModelPrior):
    label = "uniform"

    def odds(self, n_terms: int, per_term: Callable[[Any], Floats]) -> ModelOdds:
        return ModelOdds(np.zeros(n_terms + 1), np.zeros(n_terms))


@dataclass(frozen=True)
class BetaBinomial(ModelPrior):
    """Each term is in with one probability, itself Beta(a, b).

    A model with q of P terms has prior weight B(a + q, b + P - q). With a = b = 1 every model size
    is equally likely, which corrects for trying many terms (Scott and Berger 2010).

    >>> BetaBinomial(1, 10).label
    'beta-binomial(1, 10)'
    """

    a: float = 1.0
    b: float = 1.0

    def __post_init__(self) -> None:
        check_above("BetaBinomial's a", self.a)
        check_above("BetaBinomial's b", self.b)

    @property
    def label(self) -> str:
        return f"beta-binomial({self.a:g}, {self.b:g})"

    def odds(self, n_terms: int, per_term: Callable[[Any], Floats]) -> ModelOdds:
        count = np.arange(n_terms)
        steps = np.log(self.a + count) - np.log(self.b + (n_terms - 1 - count))
        return ModelOdds(np.concatenate([[0.0], np.cumsum(steps)]), np.zeros(n_terms))


@dataclass(frozen=True, eq=False)
class Bernoulli(ModelPrior):
    """Each term is in independently, with probability `p` strictly between 0 and 1.

    `p` is one number, a sequence in the order of the formula's terms, or a mapping by term name.

    >>> Bernoulli(0.2).label
    'Bernoulli(0.2)'
    """

    p: float | Sequence[float] | Mapping[str, float] | Floats = 0.5

    def __post_init__(self) -> None:
        given: Any = list(self.p.values()) if isinstance(self.p, Mapping) else self.p
        try:
            values = np.asarray(given, dtype=float)
        except (TypeError, ValueError):
            values = np.array(math.nan)
        if values.ndim > 1 or not ((values > 0) & (values < 1)).all():
            raise InputError(
                f"Bernoulli's probabilities must lie strictly between 0 and 1; got {self.p!r}. "
                "Use always= for a term that must be in, and leave out one that must not."
            )

    @property
    def label(self) -> str:
        return f"Bernoulli({self.p:g})" if np.isscalar(self.p) else "Bernoulli(by term)"  # type: ignore[str-bytes-safe]

    def odds(self, n_terms: int, per_term: Callable[[Any], Floats]) -> ModelOdds:
        p = per_term(self.p)
        return ModelOdds(np.zeros(n_terms + 1), np.log(p) - np.log1p(-p))


@dataclass(frozen=True)
class Dilution(ModelPrior):
    """Prior weight |R|^power times that of `base`, where R is the model's correlation matrix.

    Models that hold near-copies of one term are played down (George 2010). R is taken after the
    always-included terms are regressed out. A term is not charged for correlation among its own
    columns or with its margins, since that depends on the coding.

    >>> Dilution().label
    'dilution(0.5, uniform)'
    """

    power: float = 0.5
    base: str | ModelPrior = "uniform"

    def __post_init__(self) -> None:
        check_above("Dilution's power", self.power)
        resolve_model_prior(self.base)

    @property
    def label(self) -> str:
        return f"dilution({self.power:g}, {resolve_model_prior(self.base).label})"

    def odds(self, n_terms: int, per_term: Callable[[Any], Floats]) -> ModelOdds:
        odds = resolve_model_prior(self.base).odds(n_terms, per_term)
        return odds._replace(dilution=odds.dilution + self.power)


_NAMED: dict[str, ModelPrior] = {"beta-binomial": BetaBinomial(), "uniform": Uniform()}


def resolve_model_prior(argument: str | ModelPrior) -> ModelPrior:
    prior = _NAMED.get(argument) if isinstance(argument, str) else argument
    if not isinstance(prior, ModelPrior):
        raise InputError(
            f"model_prior must be one of {listing(_NAMED)}, BetaBinomial(a, b), Bernoulli(p) or "
            f"Dilution(); got {argument!r}."
        )
    return prior
