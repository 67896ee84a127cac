"""How a stack moves when its rows are reweighted at random (Rubin's 1981 Bayesian bootstrap).

Unlike drawing rows with replacement, this loses no row. So a rare level or class is in every draw,
and the draws have the same columns and candidates as the fit.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from modelavg._errors import InputError
from modelavg._parallel import Workers, serial_blas
from modelavg._types import Floats
from modelavg.priors.coefficients import Prior
from modelavg.result import tables
from modelavg.result.fitted import Fitted
from modelavg.result.hidden_noise import hidden_noise
from modelavg.result.resampling import Predictor, Refit, Training
from modelavg.search.posterior import Ranking

DRAWS = 200
_MOST_FAILED = 0.05


@dataclass(frozen=True)
class Bootstrap:
    """The arrays are by draw."""

    predictors: Sequence[Predictor]
    term_weight: Floats
    """And by free term."""
    model_weight: Floats
    """And by each of the fit's listed candidates."""


def bootstrap(
    training: Training, fits: Sequence[Fitted], draws: int, workers: Workers
) -> list[Bootstrap]:
    units, variants = training.bootstrap_units(), [fit.outcome.chosen_as for fit in fits]
    candidates = [list(_identities(fit.outcome.top, fit.priors)) for fit in fits]

    def draw(number: int) -> list[tuple[Predictor, Floats, Floats]] | InputError:
        factors = np.random.default_rng([training.seed, 2, number]).exponential(
            size=units.max() + 1
        )
        try:
            refits = training.refit_with(factors[units], variants)
            return [_kept(*each) for each in zip(fits, candidates, refits, strict=True)]
        except InputError as error:
            return error

    with serial_blas():
        results = list(workers.map(draw, range(draws), "Bootstrap"))
    failed = [result for result in results if isinstance(result, InputError)]
    if len(failed) > _MOST_FAILED * draws:
        raise InputError(f"{len(failed)} of {draws} bootstrap fits failed. {failed[0]}")
    by_fit = zip(*(result for result in results if isinstance(result, list)), strict=True)
    found = []
    for fit, kept in zip(fits, by_fit, strict=True):
        predictors, terms, models = zip(*kept, strict=True)
        rng = np.random.default_rng([training.seed, 3])
        noise = hidden_noise(fit, training.problem, len(predictors), rng)
        moved = [replace(one, mean=one.mean + e) for one, e in zip(predictors, noise, strict=True)]
        found.append(Bootstrap(moved, np.array(terms), np.array(models)))
    return found


def coefficient_limits(fit: Fitted, drawn: Bootstrap, level: float) -> Floats:
    means = fit.in_data_units(np.column_stack([one.mean for one in drawn.predictors]))
    return _limits(means, level)


def spread_and_limits(
    fit: Fitted, drawn: Bootstrap, rows: Floats, offset: Floats, level: float, link: bool
) -> Floats:
    """Columns: sd, lower, upper."""
    step, parts = max(1, (1 << 22) // len(drawn.predictors)), []
    for chunk in (slice(at, at + step) for at in range(0, len(rows), step)):
        values = np.column_stack(
            [one.predict(rows[chunk], offset[chunk], fit.scaling, link) for one in drawn.predictors]
        )
        parts.append(np.column_stack([values.std(axis=1, ddof=1), _limits(values, level)]))
    return np.concatenate(parts)


def weight_stability(fit: Fitted, drawn: Bootstrap, level: float, by: str) -> pd.DataFrame:
    if by == "term":
        frame = tables.term_weight(fit).to_frame("weight")
        values = fit.by_term(drawn.term_weight, fit.total_weight).T
    else:
        frame, values = tables.models(fit).drop(columns="cv_loss"), drawn.model_weight.T
    lower, upper = _limits(values, level).T
    used = (values != 0).mean(axis=1)
    return frame.assign(mean=values.mean(axis=1), lower=lower, upper=upper, used=used)


def _limits(values: Floats, level: float) -> Floats:
    """Along axis 1. Of B draws, the k-th smallest leaves k / (B + 1) below it on average."""
    tails = [(1 - level) / 2, (1 + level) / 2]
    if tails[0] * (values.shape[1] + 1) < 1 - 1e-9:
        raise InputError(
            f"{values.shape[1]:,} bootstrap draws cannot show the tails of level {level:g}. "
            f"Pass draws={round(4 / (1 - level)):,} or more."
        )
    return np.quantile(values, tails, axis=1, method="weibull").T + 0.0


def _identities(top: Ranking, priors: Sequence[Prior]) -> Iterator[Hashable]:
    masks = np.packbits(np.hstack([top.models.terms, top.models.columns]), axis=1)
    return ((mask.tobytes(), priors[at]) for mask, at in zip(masks, top.prior, strict=True))


def _kept(
    fit: Fitted, candidates: Sequence[Hashable], refit: Refit
) -> tuple[Predictor, Floats, Floats]:
    if refit.problem.space.names != fit.problem.space.names:
        raise InputError("Its dependent terms are not those of the fit.")
    top = refit.outcome.top[refit.outcome.top.score != 0]
    weights = dict(zip(_identities(top, refit.priors), top.score, strict=True))
    by_model = np.array([weights.get(candidate, 0.0) for candidate in candidates])
    return refit.predictor(fit.scaling), refit.outcome.joint.diagonal().copy(), by_model
