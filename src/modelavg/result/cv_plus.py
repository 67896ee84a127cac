"""A stack's prediction intervals, by CV+ (Barber, Candes, Ramdas and Tibshirani 2021)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modelavg._errors import InputError, warn
from modelavg._parallel import Workers, serial_blas
from modelavg._types import Floats, Ints
from modelavg.design.problem import Problem
from modelavg.families.links import LINKS
from modelavg.holdout.splits import Split
from modelavg.result.fitted import Fitted
from modelavg.result.resampling import Predictor, Training, Variant


@dataclass(frozen=True)
class Calibration:
    """For each outer fold: the stack fitted without it, and the sizes of its errors there."""

    predictors: Sequence[Predictor]
    """Empty for rows in time order, whose errors are laid around the fit on all rows."""
    scores: Floats
    """Absolute errors over `_spread`, fold after fold, sorted within each."""
    mass: Floats
    starts: Ints
    n_rows: int
    n_effective: float
    """How many independent rows the held-out ones are worth."""


def calibrate(
    training: Training, variants: Sequence[Variant], workers: Workers
) -> list[Calibration]:
    problem, splits = training.problem, training.outer_splits()

    def refit(split: Split) -> list[tuple[Predictor, Floats]]:
        refits = training.refit_without(split, variants)
        predictors = [one.predictor(problem.reduction.scaling) for one in refits]
        return [(predictor, _scores(problem, predictor, split.test)) for predictor in predictors]

    try:
        with serial_blas():
            by_fold = list(workers.map(refit, splits, "Outer folds"))
    except InputError as error:
        raise InputError(
            "A stack's intervals come from refitting it without some of its rows, and one such "
            f"fit failed. {error}"
        ) from None
    rows = np.concatenate([split.test for split in splits])
    return [_pooled(training, rows, folds) for folds in zip(*by_fold, strict=True)]


def spread_and_limits(
    fit: Fitted,
    calibration: Calibration,
    rows: Floats,
    offset: Floats,
    size: Floats,
    level: float,
) -> Floats:
    """Columns: sd, lower, upper. `size` is a new observation's precision, or its trials."""
    from modelavg.result.cv_plus_kernel import pooled_quantile

    family, scores, mass = fit.problem.family, calibration.scores, calibration.mass
    own = Predictor(fit.outcome.mean, fit.outcome.ensemble)
    folds = calibration.predictors or [own]
    centre = np.column_stack([one.predict(rows, offset, fit.scaling) for one in folds])
    spread = _spread(family, centre, size[:, None])
    below = np.append(0.0, mass.cumsum())
    needed = _probability(calibration, level) * below[-1] * (1 - 1e-10)
    lists = (scores, calibration.starts, below, needed)
    lower, upper = (sign * pooled_quantile(sign * centre, spread, *lists) for sign in (-1.0, 1.0))
    if (link := LINKS.get(family)) is not None:  # whole counts, which cover the same outcomes
        lower, upper = np.ceil(lower * size - 1e-9) / size, np.floor(upper * size + 1e-9) / size
        lower, upper = np.sort([lower, upper], axis=0).clip(0, link.largest_mean) + 0.0
    typical = np.hypot.reduce(scores * np.sqrt(mass / below[-1]))
    sd = typical * _spread(family, own.predict(rows, offset, fit.scaling), size)
    return np.column_stack([sd, lower, upper])


def _spread(family: str, mean: Floats, size: Floats) -> Floats:
    """An error's size, up to a constant. Half a count keeps it above zero where the mean is not."""
    if (link := LINKS.get(family)) is None:
        return np.ones_like(mean) / np.sqrt(size)
    return np.sqrt(link.variance(mean) / size + (0.5 / size) ** 2)


def _scores(problem: Problem, predictor: Predictor, test: Ints) -> Floats:
    sample, scaling = problem.design.sample, problem.reduction.scaling
    sizes = sample.precision if sample.trials is None else sample.trials
    size = np.ones(len(test)) if sizes is None else sizes[test]
    offset = np.zeros(len(test)) if sample.offset is None else sample.offset[test]
    mean = predictor.predict(scaling.rows(sample.x[test][:, scaling.columns]), offset, scaling)
    y = sample.y[test] if sample.trials is None else sample.y[test] / size
    return np.abs(y - mean) / _spread(problem.family, mean, size)


def _pooled(
    training: Training, rows: Ints, folds: Sequence[tuple[Predictor, Floats]]
) -> Calibration:
    design = training.problem.design
    predictors, by_fold = zip(*folds, strict=True)
    scores, lengths = np.concatenate(by_fold), [len(part) for part in by_fold]
    if training.forward:
        predictors, lengths = (), [len(scores)]
    mass = 1 / np.bincount(rows)[rows]  # splits may hold a row out several times
    if design.sample.counts is not None:
        mass *= design.sample.counts[rows]
    by_row = np.bincount(rows, mass)
    n_effective = by_row.sum() ** 2 / (by_row @ by_row)
    if design.groups is not None:
        n_effective = _among_groups(n_effective, scores, mass, design.groups[rows])
    order = np.lexsort((scores, np.repeat(np.arange(len(lengths)), lengths)))
    starts, n_rows = np.append(0, np.cumsum(lengths)), int(np.count_nonzero(by_row))
    return Calibration(predictors, scores[order], mass[order], starts, n_rows, float(n_effective))


def _among_groups(n_rows: float, scores: Floats, mass: Floats, groups: Ints) -> float:
    """Between the number of groups and that of rows, by how alike a group's errors are in size."""
    ranks = np.searchsorted(np.sort(scores), scores).astype(float)
    pulls = mass * (ranks - np.average(ranks, weights=mass))
    together, by_group = np.sum(np.bincount(groups, pulls) ** 2), np.bincount(groups, mass)
    effective = n_rows * (pulls @ pulls) / together if together else n_rows
    return float(np.clip(effective, by_group.sum() ** 2 / (by_group @ by_group), n_rows))


def _probability(calibration: Calibration, level: float) -> float:
    """The quantile to take, which is above `level` since a new row may set a record."""
    n_rows, n_effective = calibration.n_rows, calibration.n_effective
    if level * (n_rows + 1) > n_rows + 1e-9:
        raise InputError(
            f"A stack's interval at level {level:g} needs at least "
            f"{math.ceil(level / (1 - level) - 1e-6):,} held-out rows, and there are {n_rows:,}. "
            f"Use level={math.floor(100 * n_rows / (n_rows + 1)) / 100:g} or less, or use bma."
        )
    if level * (n_effective + 1) > n_effective + 1e-9:
        warn(
            f"With their groups or counts, the rows are worth about {n_effective:.0f} independent "
            f"ones. The interval spans the largest held-out error, which supports a level of only "
            f"about {n_effective / (n_effective + 1):.2f}."
        )
    return min(1.0, level * (n_effective + 1) / n_effective)
