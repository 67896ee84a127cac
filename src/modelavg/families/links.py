"""The binomial and Poisson families, with their canonical links.

A binomial response is the share of successes, and its trials count as repeats of the row.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from modelavg._types import Floats


class Link(ABC):
    is_logit: bool
    largest_mean: float
    unit_variance: float
    """Of the response where the linear predictor is zero. It puts the g-prior on its scale."""

    @abstractmethod
    def mean(self, eta: Floats) -> Floats: ...

    @abstractmethod
    def variance(self, mean: Floats) -> Floats: ...

    @abstractmethod
    def rough_eta(self, y: Floats) -> Floats:
        """A finite start for the linear predictor."""

    @abstractmethod
    def log_density(self, y: Floats, eta: Floats) -> Floats:
        """Of one trial, or of one count."""

    @abstractmethod
    def cdf(self, count: Floats, mean: Floats, trials: Floats) -> Floats: ...


class Logit(Link):
    is_logit, largest_mean, unit_variance = True, 1.0, 0.25

    def mean(self, eta: Floats) -> Floats:
        return 1 / (1 + np.exp(np.minimum(-eta, 700)))

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def rough_eta(self, y: Floats) -> Floats:
        return 4 * y - 2

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        return y * eta - np.maximum(eta, 0) - np.log1p(np.exp(-np.abs(eta)))

    def cdf(self, count: Floats, mean: Floats, trials: Floats) -> Floats:
        from scipy.special import bdtr

        return bdtr(np.minimum(count, trials), trials.astype(int), mean)


class Log(Link):
    is_logit, largest_mean, unit_variance = False, np.inf, 1.0

    def mean(self, eta: Floats) -> Floats:
        return np.exp(np.minimum(eta, 300))

    def variance(self, mean: Floats) -> Floats:
        return mean

    def rough_eta(self, y: Floats) -> Floats:
        return np.log(y + 0.5)

    def log_density(self, y: Floats, eta: Floats) -> Floats:
        from scipy.special import gammaln

        return y * eta - self.mean(eta) - gammaln(y + 1)

    def cdf(self, count: Floats, mean: Floats, trials: Floats) -> Floats:
        from scipy.special import pdtr

        return pdtr(count, mean)


LINKS: dict[str, Link] = {"binomial": Logit(), "poisson": Log()}
