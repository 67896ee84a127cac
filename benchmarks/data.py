"""Seeded data. A case number gives the same rows to every contender."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

import modelavg as mv

Floats = NDArray[np.float64]
Folds = list[tuple[NDArray[np.intp], NDArray[np.intp]]]

_FRESH_ROWS = 5000
_NEIGHBOUR_CORRELATION = 0.5


@dataclass(frozen=True)
class Sample:
    """Rows to fit, as arrays and as a frame whose response is `y`, and `fresh` rows to test on."""

    x: Floats
    y: Floats
    frame: pd.DataFrame
    fresh: pd.DataFrame

    @property
    def fresh_x(self) -> Floats:
        return self.fresh.drop(columns="y").to_numpy()

    def squared_error(self, predictions: Floats) -> float:
        return float(np.mean((self.fresh["y"].to_numpy() - predictions) ** 2))

    def log_loss(self, probabilities: Floats) -> float:
        return float(-np.log(np.where(self.fresh["y"], probabilities, 1 - probabilities)).mean())

    def folds(self, count: int) -> Folds:
        """Of equal size, and stratified by the response."""
        fold = np.argsort(np.argsort(self.y, kind="stable")) % count
        return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]


def regression(case: int, n: int, p: int, *, active: int, binary: bool = False) -> Sample:
    """Correlated columns, of which `active` matter, with effects from clear to faint.

    The columns to fit have sd 1 (divisor n), so that every library's ridge penalty means the same.
    """
    rng = np.random.default_rng([case, n, p])
    x = rng.standard_normal((p, n + _FRESH_ROWS))
    for j in range(1, p):
        x[j] *= np.sqrt(1 - _NEIGHBOUR_CORRELATION**2)
        x[j] += _NEIGHBOUR_CORRELATION * x[j - 1]
    x = (x / x[:, :n].std(axis=1, keepdims=True)).T
    beta = np.zeros(p)
    effects = rng.choice([-0.7, 0.7], active) / np.arange(1, active + 1) ** 0.75
    beta[rng.permutation(p)[:active]] = effects
    mean = 0.3 + x @ beta
    y = 1.0 * (rng.random(len(x)) < expit(mean)) if binary else rng.normal(mean)
    frame = pd.DataFrame(x, columns=[f"x{j}" for j in range(p)]).assign(y=y)
    return Sample(x[:n], y[:n], frame.iloc[:n].copy(), frame.iloc[n:].copy())


def uscrime(case: int, p: int) -> Sample:
    """The first `p` causes, without the last `case` rows. Five of its rows serve as new ones."""
    crime = mv.datasets.uscrime()
    frame = crime.iloc[: len(crime) - case][[*crime.columns[:p], "y"]]
    return _whole(frame)


def sparse_truth(case: int, n: int, p: int, active: int, correlation: float = 0.0) -> Sample:
    """Unit columns whose neighbours have that correlation, coefficients of 0.5, unit noise."""
    rng = np.random.default_rng([case, n, p])
    x = rng.standard_normal((p, n))
    for j in range(1, p):
        x[j] = correlation * x[j - 1] + np.sqrt(1 - correlation**2) * x[j]
    y = rng.normal(0.5 * x[rng.permutation(p)[:active]].sum(axis=0))
    return _whole(pd.DataFrame(x.T, copy=False).add_prefix("x").assign(y=y))


def growth() -> Sample:
    """Fernández, Ley and Steel's 41 causes of growth in 72 countries."""
    return _whole(pd.read_csv(Path(__file__).parents[1] / "tests/reference/data/fls.csv"))


def _whole(frame: pd.DataFrame) -> Sample:
    return Sample(frame.drop(columns="y").to_numpy(), frame["y"].to_numpy(), frame, frame.head(5))


def log_densities(case: int, n: int, models: int) -> Floats:
    """Of heavy-tailed draws under normal models, none of which is right."""
    rng = np.random.default_rng([case, n, models])
    y = rng.standard_t(5, (n, 1))
    mean, sd = rng.normal(0, 0.7, models), rng.uniform(0.6, 2.5, models)
    return -0.5 * ((y - mean) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))


def prior_scales(count: int) -> Floats:
    """From heavy shrinkage to almost none."""
    return np.geomspace(0.01, 10, count)
