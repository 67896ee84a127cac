"""How far each replication's fit is from the truth. Lower is better."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property

import numpy as np
from scipy.special import logsumexp

from modelavg._types import Floats
from modelavg.families.links import LINKS
from modelavg.simulation.plan import Engine, Fits, Plan
from modelavg.simulation.process import Block, Process, Rows
from modelavg.weights.active_set import minimise_each

LOSSES = ("coefficient", "prediction", "squared", "log", "oracle")


def needs_test_rows(loss: str, family: str) -> bool:
    return loss == "log" or (family != "gaussian" and loss in ("prediction", "squared"))


class Judge:
    """Scores the methods that one engine fits to a block."""

    def __init__(self, process: Process, block: Block, engine: Engine) -> None:
        self._moments, self._link = process.basis.moments, LINKS.get(process.family)
        self._block, self._engine = block, engine

    def losses(self, names: tuple[str, ...], plan: Plan, fits: Fits) -> Floats:
        """By replication and loss."""
        error = self._block.coefficients.copy()
        error[:, : plan.width] -= fits.coefficients
        prediction = cache(lambda: self._prediction(error, fits))
        measures: dict[str, Callable[[], Floats]] = {
            "coefficient": lambda: np.vecdot(error, error),
            "prediction": prediction,
            "squared": lambda: prediction() + self._noise_variance(),
            "log": lambda: self._log(fits) if plan.mixes_densities else np.nan * error[:, 0],
            "oracle": lambda: self._oracle_ratio(fits),
        }
        return np.column_stack([measures[name]() for name in names])

    @property
    def _test(self) -> Rows:
        assert self._block.test is not None
        return self._block.test

    def _prediction(self, error: Floats, fits: Fits) -> Floats:
        if self._link is None:
            return np.vecdot(error @ self._moments, error)
        return ((self._predict(fits, self._test) - self._test.mean) ** 2).mean(axis=1)

    def _noise_variance(self) -> Floats:
        if self._link is None:
            return self._block.noise**2
        return self._link.variance(self._test.mean).mean(axis=1)

    def _log(self, fits: Fits) -> Floats:
        if self._link is None:
            weights, densities = fits.weights, self._engine.log_densities(fits, self._test)
        else:
            weights, means = fits.ensemble
            densities = self._link.log_density(self._test.y[:, None], _linear(means, self._test))
        return -logsumexp(densities, axis=1, b=weights[..., None]).mean(axis=1)

    def _oracle_ratio(self, fits: Fits) -> Floats:
        error = self._predict(fits, self._block.train) - self._block.train.mean
        own, least = np.vecdot(error, error), self._least_error
        # The oracle is exact where the truth is zero and some candidate has no terms.
        return np.divide(own, least, out=np.where(own > 0, np.inf, 1.0), where=least > 0)

    @cached_property
    def _least_error(self) -> Floats:
        train = self._block.train
        fitted = _linear(self._engine.candidate_means(), train)
        errors = (self._link.mean(fitted) if self._link else fitted) - train.mean[:, None]
        error = (minimise_each(errors)[:, None] @ errors)[:, 0]
        return np.vecdot(error, error)

    def _predict(self, fits: Fits, rows: Rows) -> Floats:
        if self._link is None:
            return _linear(fits.coefficients[:, None], rows)[:, 0]
        weights, means = fits.ensemble
        # Only a few of a stack's candidates have weight.
        used = np.argsort(weights == 0, axis=1)[:, : np.count_nonzero(weights, axis=1).max()]
        weights, means = (
            np.take_along_axis(weights, used, 1),
            np.take_along_axis(means, used[..., None], 1),
        )
        mean = weights[:, None] @ self._link.mean(_linear(means, rows))
        return mean[:, 0].clip(0, self._link.largest_mean)


def _linear(coefficients: Floats, rows: Rows) -> Floats:
    return coefficients @ rows.x[:, : coefficients.shape[2]]
