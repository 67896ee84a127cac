"""Declarations of how a study's data arise."""

from __future__ import annotations

import keyword
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from modelavg._errors import InputError, listing
from modelavg._types import Floats
from modelavg.priors.coefficients import check_above
from modelavg.simulation.checks import as_list, check_count, check_number, full_formula

MOST_COVARIATES = 10_000


@dataclass(frozen=True)
class Random:
    """A coefficient drawn from N(mean, sd^2), afresh in each replication."""

    sd: float = 1.0
    mean: float = 0.0

    def __post_init__(self) -> None:
        check_number("Random's sd", self.sd, 0)
        check_number("Random's mean", self.mean)


@dataclass(frozen=True)
class Decay:
    """Coefficients c j^(-alpha - 1/2) for the terms j = 1, 2, ... (Hansen 2007).

    The constant c makes the population R^2 equal `r2`. Outside the Gaussian family that is on the
    link's scale, with a noise variance of pi^2 / 3 (binomial) or log 2 (Poisson, at a mean of 1).
    """

    r2: float
    alpha: float = 1.0

    def __post_init__(self) -> None:
        check_number("Decay's r2", self.r2, 0, 1)
        check_number("Decay's alpha", self.alpha, -0.5)


Coefficient = float | Random


@dataclass(frozen=True)
class Truth:
    """The regression that generates the data.

    Parameters
    ----------
    formula
        Such as `"y ~ x1 + I(x2**2) + x1:x3"`. Each term is one numeric column.
    coefficients
        A number or a `Random` for every coefficient, the intercept too; a list of those in the
        order of the terms, or a mapping by term; or a `Decay`.
    intercept
        A number or a `Random`. It is 0 by default where `coefficients` covers only the terms.
    noise
        The noise sd, for the Gaussian family. 1 by default.
    """

    formula: str
    coefficients: Coefficient | Sequence[Coefficient] | Mapping[str, Coefficient] | Decay = field(
        default_factory=Random
    )
    _: KW_ONLY
    intercept: Coefficient | None = None
    noise: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "formula", full_formula(self.formula))
        given: Any = self.coefficients
        each = list(given.values()) if isinstance(given, Mapping) else as_list(given)
        for value in (*(() if isinstance(given, Decay) else each), self.intercept or 0):
            if not isinstance(value, Random):
                check_number("A coefficient that is not Random", value)
        if self.noise is not None:
            check_above("noise", self.noise)


@dataclass(frozen=True)
class Mixture:
    """Each replication's whole data set comes from one of `truths`, by default equally often."""

    truths: Sequence[Truth | str]
    probabilities: Sequence[float] | None = None

    def __post_init__(self) -> None:
        truths = tuple(t if isinstance(t, Truth) else Truth(t) for t in as_list(self.truths))
        if not truths:
            raise InputError("A Mixture needs at least one truth.")
        even = [1 / len(truths)] * len(truths)
        chances = even if self.probabilities is None else as_list(self.probabilities)
        for chance in chances:
            check_number("Each of a Mixture's probabilities", chance, 0)
        if len(chances) != len(truths) or abs(sum(chances) - 1) > 1e-6:
            raise InputError(
                f"A Mixture of {len(truths)} truths needs as many probabilities, which sum to 1; "
                f"got {listing(chances)}."
            )
        object.__setattr__(self, "truths", truths)
        object.__setattr__(self, "probabilities", tuple(chances))


@dataclass(frozen=True, eq=False)
class Covariates:
    """Standard normal covariates.

    Parameters
    ----------
    names
        A list of names; or a number, for `x1`, `x2` and so on.
    correlation
        One number for every pair, or a matrix.
    autocorrelation
        Instead: covariates i and j have this to the power |i - j|.
    """

    names: Any
    correlation: Any = 0.0
    autocorrelation: float = 0.0

    def __post_init__(self) -> None:
        numbered = isinstance(self.names, Integral)
        names = [] if numbered else as_list(self.names)
        check_count("The number of covariates", count := self.names if numbered else len(names))
        if count > MOST_COVARIATES:
            raise InputError(f"A study has at most {MOST_COVARIATES:,} covariates; got {count:,}.")
        names = names or [f"x{number + 1}" for number in range(count)]
        plain = (
            isinstance(n, str) and n.isidentifier() and not keyword.iskeyword(n) for n in names
        )
        if not all(plain) or len({*names, "y"}) <= len(names):
            raise InputError(
                "Covariates need distinct names of letters, digits and underscores, other than y; "
                f"got {listing(names)}."
            )
        object.__setattr__(self, "names", tuple(names))
        check_number("autocorrelation", self.autocorrelation, -1, 1)

    def root(self) -> Floats | None:
        """R with R'R the correlation matrix; `None` for independent covariates."""
        count = len(self.names)
        rule = f"correlation must be a number, or a symmetric {count} x {count} matrix"
        try:
            matrix = np.array(self.correlation, dtype=float)
        except (TypeError, ValueError):
            raise InputError(f"{rule}; got {self.correlation!r}.") from None
        if self.autocorrelation:
            if matrix.any():
                raise InputError("Covariates take a correlation or an autocorrelation, not both.")
            steps = np.arange(count)
            matrix = float(self.autocorrelation) ** np.abs(steps[:, None] - steps)
        elif matrix.ndim == 0:
            if matrix == 0:
                return None
            matrix = np.where(np.eye(count), 1.0, matrix)
        square = matrix.shape == (count, count)
        if not (square and np.allclose(matrix, matrix.T) and np.allclose(matrix.diagonal(), 1)):
            raise InputError(f"{rule} with ones on its diagonal.")
        try:
            return np.linalg.cholesky(matrix).T
        except np.linalg.LinAlgError:
            raise InputError(
                f"No {count} covariates have these correlations, or some would be copies: the "
                "matrix is not positive definite. Use weaker ones."
            ) from None
