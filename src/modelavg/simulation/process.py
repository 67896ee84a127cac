"""Drawing replications. Each has a generator of its own, so it is the same in any block."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from modelavg._errors import InputError, listing
from modelavg._types import Floats, Ints
from modelavg.design.encoder import Encoder
from modelavg.design.formula import find_term
from modelavg.design.records import Design
from modelavg.families.links import LINKS
from modelavg.simulation.basis import Basis
from modelavg.simulation.checks import as_list
from modelavg.simulation.population import Population
from modelavg.simulation.truth import Decay, Mixture, Random, Truth

_LATENT_VARIANCE = {"binomial": math.pi**2 / 3, "poisson": math.log(2)}
_LARGEST_RATE = 1e15


@dataclass(frozen=True)
class Rows:
    """By replication, then by row; `x` has the basis' coordinates between the two."""

    x: Floats
    mean: Floats
    y: Floats

    def __getitem__(self, replications: slice) -> Rows:
        return Rows(self.x[replications], self.mean[replications], self.y[replications])


@dataclass(frozen=True)
class Block:
    """Some consecutive replications."""

    numbers: range
    coefficients: Floats
    noise: Floats
    train: Rows
    test: Rows | None

    def __getitem__(self, part: slice) -> Block:
        test = self.test[part] if self.test else None
        return Block(
            self.numbers[part], self.coefficients[part], self.noise[part], self.train[part], test
        )


@dataclass(frozen=True)
class _Law:
    """One truth. The arrays are by term, with the intercept first."""

    names: list[str]
    places: Ints
    mean: Floats
    sd: Floats
    noise: float


class Process:
    def __init__(
        self,
        truth: Mixture,
        candidates: tuple[Design, Encoder],
        population: Population,
        family: str,
        scaling: tuple[bool, bool],
    ) -> None:
        truths: Any = truth.truths
        encoded = [_encode(each, population) for each in truths]
        self.basis = Basis([candidates, *encoded], population.weights, *scaling)
        self.family, self._normals = family, population.normals
        pairs = zip(truths, self.basis.places[1:], strict=True)
        self._laws = [self._law(each, places, population) for each, places in pairs]
        self._thresholds = np.cumsum(np.array(truth.probabilities))[:-1]
        self._n_random = max(int(np.count_nonzero(law.sd)) for law in self._laws)
        pooled = self.basis.width - 1
        self.terms = {
            name: int(place)
            for law in self._laws
            for name, place in zip(law.names, law.places, strict=True)
            if place != pooled
        }
        """The coordinate of each true term."""

    def draw(self, seed: int, n: int, numbers: range, test_size: int) -> tuple[Block, pd.DataFrame]:
        """Also the covariates of the training rows, one replication after another."""
        generators = [np.random.default_rng([seed, n, number]) for number in numbers]
        standard, extra = self._standard(generators, n, 1 + self._n_random)
        chosen = np.searchsorted(self._thresholds, ndtr(extra[:, 0]), side="right")
        coefficients, noise = np.zeros((len(numbers), self.basis.width)), np.ones(len(numbers))
        for at, law in enumerate(self._laws):
            own = chosen == at
            coefficients[own], noise[own] = self._coefficients(law, extra[own, 1:]), law.noise
        train, covariates = self._rows(generators, standard, coefficients, noise)
        test = None
        if test_size:
            standard, _ = self._standard(generators, test_size, 0)
            test, _ = self._rows(generators, standard, coefficients, noise)
        return Block(numbers, coefficients, noise, train, test), covariates

    def numbers_per_row(self) -> int:
        return len(self._normals.names) + self.basis.width

    def _standard(
        self, generators: Sequence[np.random.Generator], n: int, n_extra: int
    ) -> tuple[Floats, Floats]:
        """By variable, replication and row: the noise, the pooled covariates, and the others."""
        by_variable = np.empty((len(self._normals.names) + 2, len(generators), n))
        count, extra = n * len(by_variable), np.empty((len(generators), n_extra))
        for at, generator in enumerate(generators):
            drawn = generator.standard_normal(count + n_extra)
            by_variable[:, at], extra[at] = drawn[:count].reshape(-1, n), drawn[count:]
        return by_variable, extra

    def _coefficients(self, law: _Law, standard: Floats) -> Floats:
        values, random = np.tile(law.mean, (len(standard), 1)), np.flatnonzero(law.sd)
        values[:, random] += law.sd[random] * standard[:, : len(random)]
        return self._by_coordinate(law.places, values)

    def _by_coordinate(self, places: Ints, values: Floats) -> Floats:
        coefficients, pooled = np.zeros((len(values), self.basis.width)), self.basis.width - 1
        np.add.at(coefficients.T, places[places != pooled], values.T[places != pooled])
        coefficients[:, pooled] = np.linalg.norm(values[:, places == pooled], axis=1)
        return coefficients

    def _rows(
        self,
        generators: Sequence[np.random.Generator],
        standard: Floats,
        coefficients: Floats,
        noise: Floats,
    ) -> tuple[Rows, pd.DataFrame]:
        errors, flat = standard[0], standard.reshape(len(standard), -1)
        covariates = self._normals.frame(flat[2:].T)
        x = self.basis.columns(covariates, flat[1]).reshape(-1, *errors.shape).swapaxes(0, 1)
        mean = (coefficients[:, None] @ x)[:, 0]
        if self.family == "gaussian":
            return Rows(x, mean, mean + noise[:, None] * errors), covariates
        mean = LINKS[self.family].mean(mean)
        if self.family == "binomial":
            return Rows(x, mean, (ndtr(errors) < mean).astype(float)), covariates
        if mean.max() > _LARGEST_RATE:
            raise InputError(
                f"The truth gives a Poisson mean of {mean.max():.3g}. Use smaller coefficients."
            )
        counts = [
            generator.poisson(rates) for generator, rates in zip(generators, mean, strict=True)
        ]
        return Rows(x, mean, np.array(counts, dtype=float)), covariates

    def _law(self, truth: Truth, drawn: Ints, population: Population) -> _Law:
        has_intercept, names = population.terms(truth.formula)
        if truth.noise is not None and self.family != "gaussian":
            raise InputError(f"noise is only for family='gaussian', not {self.family!r}.")
        if truth.intercept is not None and not has_intercept:
            raise InputError(f"{truth.formula!r} has no intercept, so leave out intercept.")
        places = np.full(len(names), self.basis.width - 1)
        places[np.array([name not in population.pooled for name in names], dtype=bool)] = drawn
        noise, given = truth.noise or 1.0, truth.coefficients
        shared = np.ndim(given) == 0 and not isinstance(given, Mapping | Decay)  # type: ignore[arg-type]
        if isinstance(given, Decay):
            slopes = self._decaying(given, places, _LATENT_VARIANCE.get(self.family, noise**2))
        else:
            slopes = [given] * len(names) if shared else _by_term(given, names)
        default = given if shared and has_intercept else 0.0
        each = [default if truth.intercept is None else truth.intercept, *slopes]
        moments = [(v.mean, v.sd) if isinstance(v, Random) else (v, 0.0) for v in each]
        mean, sd = np.array(moments, dtype=float).T
        return _Law(["Intercept", *names], np.append(0, places), mean, sd, noise)

    def _decaying(self, decay: Decay, places: Ints, noise_variance: float) -> list[Any]:
        shape = np.arange(1.0, len(places) + 1) ** (-decay.alpha - 0.5)
        (unit,) = self._by_coordinate(places, shape[None])
        variance = unit @ self.basis.moments @ unit - (self.basis.moments[0] @ unit) ** 2
        if not variance > 0:
            raise InputError("Decay needs a truth with at least one term that varies.")
        return list(shape * math.sqrt(decay.r2 / (1 - decay.r2) * noise_variance / variance))


def _encode(truth: Truth, population: Population) -> tuple[Design, Encoder]:
    drawn = [name for name in population.terms(truth.formula)[1] if name not in population.pooled]
    design, encoder = population.encode(" + ".join(["y ~ 1", *drawn]))
    if wide := [term.name for term in design.terms if len(term.columns) != 1]:
        raise InputError(
            f"A true term has one coefficient, so it must be one column, unlike {listing(wide)}. "
            "Write the columns out, as in x1 + I(x1**2)."
        )
    return design, encoder


def _by_term(given: Any, names: list[str]) -> list[Any]:
    if isinstance(given, Mapping):
        placed = {find_term(name, names): value for name, value in given.items()}
        given = [placed[at] for at in sorted(placed)]
    if len(given := as_list(given)) != len(names):
        raise InputError(
            f"The truth has {len(given)} coefficients for its {len(names)} terms {listing(names)}. "
            "Give one for each; the intercept has a keyword of its own."
        )
    return given
