"""Priors on the coefficients. The intercept and always-included terms have a flat prior."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from modelavg._errors import InputError, listing
from modelavg._types import Floats


def check_above(name: str, value: object, limit: float = 0.0) -> None:
    number = isinstance(value, Real) and not isinstance(value, bool)
    if not (number and limit + 1e-40 < float(value) < 1e40):  # type: ignore[arg-type]
        raise InputError(
            f"{name} must be a number above {limit or 1e-40:g} and below 1e40; got {value!r}."
        )


class Prior(ABC):
    @property
    @abstractmethod
    def label(self) -> str:
        """The name shown in results."""

    @property
    def normal(self) -> Normal | None:
        """The `Normal` prior whose covariance this one scales; `None` where that is (X'X)^-1."""
        return None

    @property
    def adapts(self) -> bool:
        """Whether the amount of shrinkage depends on the response."""
        return isinstance(self, MixtureOfG | LocalEmpiricalBayes | StudentT)

    def fixed_strength(self, n: float, p: int) -> float:
        """What multiplies the prior's precision, for `n` rows and `p` candidate columns."""
        return 0.0


class FixedG(Prior):
    """beta ~ N(0, g sigma^2 (X'X)^-1) on centred columns, with g set before y is seen."""

    @abstractmethod
    def value(self, n: float, p: int) -> float:
        """g, for `n` rows and `p` candidate columns."""

    def fixed_strength(self, n: float, p: int) -> float:
        return 1 / self.value(n, p)


@dataclass(frozen=True)
class GPrior(FixedG):
    """Zellner's (1986) prior, beta ~ N(0, g sigma^2 (X'X)^-1) on centred columns, with g > 0.

    Each model's least-squares slopes shrink by the factor g / (1 + g).

    >>> GPrior(100).label
    'GPrior(100)'
    """

    g: float

    def __post_init__(self) -> None:
        check_above("GPrior's g", self.g)

    @property
    def label(self) -> str:
        return f"GPrior({self.g:g})"

    def value(self, n: float, p: int) -> float:
        return float(self.g)


@dataclass(frozen=True)
class UnitInformation(FixedG):
    label = "g"

    def value(self, n: float, p: int) -> float:
        return n


@dataclass(frozen=True)
class Benchmark(FixedG):
    """Fernandez, Ley and Steel (2001)."""

    label = "benchmark"

    def value(self, n: float, p: int) -> float:
        return max(n, p**2)


class MixtureOfG(Prior):
    """The g-prior with a prior on g itself: g = shift + scale * v, where v has a set density."""

    tail = 0.5
    """The density of v falls like v^-(1 + tail)."""

    def log_density(self, log_v: Floats) -> Floats:
        """Of log v."""
        return math.log(self.tail) + log_v - (1 + self.tail) * np.logaddexp(0, log_v)

    def shift_and_scale(self, n: float, n_coefficients: int) -> tuple[float, float]:
        return 0.0, n


@dataclass(frozen=True)
class HyperG(MixtureOfG):
    """The g-prior with density (a - 2) / 2 * (1 + g)^(-a / 2) on g, for a > 2 (Liang et al. 2008).

    >>> HyperG(4).label
    'HyperG(4)'
    """

    a: float = 3.0

    def __post_init__(self) -> None:
        check_above("HyperG's a", self.a, 2)
        object.__setattr__(self, "tail", self.a / 2 - 1)

    @property
    def label(self) -> str:
        return "hyper-g" if self.a == 3 else f"HyperG({self.a:g})"

    def shift_and_scale(self, n: float, n_coefficients: int) -> tuple[float, float]:
        return 0.0, 1.0


@dataclass(frozen=True)
class HyperGOverN(MixtureOfG):
    label = "hyper-g/n"


@dataclass(frozen=True)
class ZellnerSiow(MixtureOfG):
    """g ~ inverse gamma (1/2, n/2), which makes the coefficients Cauchy."""

    label = "zellner-siow"

    def log_density(self, log_v: Floats) -> Floats:
        return -0.5 * (math.log(2 * math.pi) + log_v + np.exp(np.minimum(-log_v, 600)))


@dataclass(frozen=True)
class Robust(MixtureOfG):
    """Bayarri, Berger, Forte and Garcia-Donato (2012), with the constants they recommend."""

    label = "robust"

    def shift_and_scale(self, n: float, n_coefficients: int) -> tuple[float, float]:
        least = (n + 1) / n_coefficients
        return least - 1, least


@dataclass(frozen=True)
class LocalEmpiricalBayes(Prior):
    """The g-prior at the g that maximises each model's own evidence."""

    label = "eb-local"


@dataclass(frozen=True)
class Flat(Prior):
    label = "flat"


@dataclass(frozen=True)
class Criterion(Prior):
    """Maximum likelihood fits, weighted by exp(-criterion / 2)."""

    name: str

    @property
    def label(self) -> str:
        return self.name

    def penalty(self, n: float, n_parameters: Floats) -> Floats:
        """Half the criterion's charge; infinite where AICc has too few rows."""
        if self.name == "bic":
            return n_parameters * math.log(n) / 2
        if self.name == "aic":
            return n_parameters
        spare = n - n_parameters - 1
        return np.where(spare > 0, n_parameters * n / np.maximum(spare, 1e-300), np.inf)


@dataclass(frozen=True, eq=False)
class Normal(Prior):
    """beta ~ N(0, scale^2 sigma^2 I), which is ridge regression with lambda = 1 / scale^2.

    Parameters
    ----------
    scale
        The prior sd of each coefficient, in units of the noise sd. 1 unless `cov` is given.
    cov
        Instead of `scale`: beta ~ N(0, sigma^2 cov), for any positive definite matrix over the
        design columns that are neither the intercept nor always included. A model takes the block
        of its own columns. A DataFrame is matched by name.
    sigma
        The noise sd, if it is known (Gaussian only). Otherwise p(sigma^2) ~ 1 / sigma^2.
    standardize
        Whether beta belongs to columns divided by their sd (divisor n), or to the raw columns.
    intercept_scale
        Makes the intercept N(0, intercept_scale^2 sigma^2) instead of flat.

    Clarke (2003) uses N(0, 1) on every coefficient, with unit noise:

    >>> Normal(1, sigma=1, standardize=False, intercept_scale=1).label
    'Normal(1, sigma=1, standardize=False, intercept_scale=1)'
    """

    scale: float | None = None
    _: KW_ONLY
    cov: Any = None
    sigma: float | None = None
    standardize: bool = True
    intercept_scale: float | None = None

    def __post_init__(self) -> None:
        if self.cov is not None:
            if self.scale is not None:
                raise InputError("Normal takes a scale or a cov, not both.")
            _check_covariance(self.cov)
            kept = self.cov.copy() if hasattr(self.cov, "loc") else np.array(self.cov, dtype=float)
            object.__setattr__(self, "cov", kept)
        elif self.scale is None:
            object.__setattr__(self, "scale", 1.0)
        _check_options(self, *(["scale"] if self.cov is None else []))

    def __repr__(self) -> str:
        return self.label

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Normal) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def _key(self) -> tuple[object, ...]:
        cov = None if self.cov is None else np.asarray(self.cov, dtype=float).tobytes()
        names = tuple(getattr(self.cov, "columns", ()))
        return self.scale, cov, names, self.sigma, self.standardize, self.intercept_scale

    @property
    def label(self) -> str:
        return f"Normal({'cov' if self.scale is None else format(self.scale, 'g')}{self.options})"

    @property
    def options(self) -> str:
        text = "" if self.sigma is None else f", sigma={self.sigma:g}"
        text += "" if self.standardize else ", standardize=False"
        return text + (
            f", intercept_scale={self.intercept_scale:g}" if self.intercept_scale else ""
        )

    @property
    def normal(self) -> Normal:
        return self if self.scale in (None, 1) else replace(self, scale=1.0)

    def fixed_strength(self, n: float, p: int) -> float:
        return float(self.scale or 1) ** -2


@dataclass(frozen=True)
class StudentT(Prior):
    """A multivariate t on beta / sigma, with `df` degrees of freedom and scale matrix scale^2 I.

    Its density is proportional to (1 + |beta|^2 / (df scale^2 sigma^2))^(-(df + k) / 2) for k
    slopes; sigma is 1 outside the Gaussian family. The posterior can have several modes. Fits are
    at the highest, and evidence is Laplace's approximation there (Zulj, Jin and Magnusson 2024,
    section 4). The options are `Normal`'s.

    >>> StudentT(3, 2.5).label
    'StudentT(3, 2.5)'
    """

    df: float = 3.0
    scale: float = 1.0
    _: KW_ONLY
    sigma: float | None = None
    standardize: bool = True
    intercept_scale: float | None = None

    def __post_init__(self) -> None:
        _check_options(self, "df", "scale")

    @property
    def label(self) -> str:
        return f"StudentT({self.df:g}, {self.scale:g}{self.normal.options})"

    @property
    def normal(self) -> Normal:
        return Normal(
            sigma=self.sigma, standardize=self.standardize, intercept_scale=self.intercept_scale
        )

    def strength(self, square: Floats, size: int) -> Floats:
        """Of the Normal prior that pulls as hard on slopes of this squared length."""
        return (self.df + size) / (self.df * self.scale**2 + square)

    def log_density(self, square: Floats, size: int) -> Floats:
        """Without the factor (2 pi)^(-size / 2), which Laplace's approximation cancels."""
        from scipy.special import betaln

        width, half = self.df * self.scale**2, size / 2
        constant = math.lgamma(half) - betaln(half, self.df / 2) - half * math.log(width / 2)
        return constant - (self.df / 2 + half) * np.log1p(square / width)


def _check_options(prior: Normal | StudentT, *required: str) -> None:
    for name in (*required, "sigma", "intercept_scale"):
        if name in required or getattr(prior, name) is not None:
            check_above(f"{type(prior).__name__}'s {name}", getattr(prior, name))


def _check_covariance(cov: Any) -> None:
    try:
        matrix = np.asarray(cov, dtype=float)
    except (TypeError, ValueError):
        raise InputError("Normal's cov must be a square matrix of numbers.") from None
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1] or not np.isfinite(matrix).all():
        raise InputError(f"Normal's cov must be square and finite; its shape is {matrix.shape}.")
    if hasattr(cov, "loc") and list(cov.index) != list(cov.columns):
        raise InputError("Normal's cov must have the same labels on its rows and its columns.")
    sd = np.sqrt(np.abs(matrix.diagonal()))
    if (np.abs(matrix - matrix.T) > 1e-8 * np.outer(sd, sd)).any():
        raise InputError("Normal's cov must be symmetric.")
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        raise InputError("Normal's cov must be positive definite.") from None


NAMED: dict[str, Prior] = {
    prior.label: prior
    for prior in (
        ZellnerSiow(),
        UnitInformation(),
        Benchmark(),
        HyperG(),
        HyperGOverN(),
        Robust(),
        LocalEmpiricalBayes(),
        Criterion("bic"),
        Criterion("aic"),
        Criterion("aicc"),
        Flat(),
    )
}

PriorArgument = str | Prior | Iterable[str | Prior] | None


def default_prior(method: str, family: str) -> Prior:
    if family != "gaussian":
        return UnitInformation()
    return ZellnerSiow() if method == "bma" else Flat()


def resolve_priors(argument: PriorArgument, default: Prior) -> tuple[Prior, ...]:
    if argument is None:
        return (default,)
    several = isinstance(argument, Iterable) and not isinstance(argument, str)
    given = list(argument) if several else [argument]  # type: ignore[arg-type]
    if not given:
        raise InputError(
            "prior is an empty list; give at least one prior, or None for the default."
        )
    priors = []
    for item in given:
        prior = NAMED.get(item.lower()) if isinstance(item, str) else item
        if not isinstance(prior, Prior):
            raise InputError(
                f"prior must be one of {listing(NAMED, 20)}, an object such as Normal(1) or "
                f"GPrior(100), or a list of those; got {item!r}."
            )
        priors.append(prior)
    return tuple(priors)
