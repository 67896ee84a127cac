"""Posterior intervals of coefficients and of predictions, as arrays in the data's units."""

from __future__ import annotations

import numpy as np

from modelavg._parallel import serial_blas
from modelavg._types import Floats
from modelavg.design.problem import Problem
from modelavg.families.ensemble import count_limits, response_moments
from modelavg.search.averaging import Averaging


def coefficient_limits(problem: Problem, averaging: Averaging, level: float) -> Floats:
    sampled, scaling = averaging.sampled, problem.reduction.scaling
    rows = scaling.to_data_units(np.eye(len(averaging.posterior.estimate.mean))) / scaling.y_scale
    slab = np.ones(len(rows))
    if sampled.error and problem.kind != "written":
        # The spike's weight is known exactly, so only the shape of the rest is sampled.
        exact = np.repeat(averaging.posterior.joint.diagonal(), problem.space.widths)
        slab[problem.n_base :] = exact / np.maximum(sampled.column_weight, 1e-300)
    limits = sampled.mixture.interval(rows, level, np.zeros(len(rows)), slab, averaging.workers)
    limits *= scaling.y_scale
    limits[: scaling.intercept] += scaling.y_centre
    return limits + 0.0  # no negative zeros


def prediction_table(
    problem: Problem,
    averaging: Averaging,
    rows: Floats,
    offset: Floats,
    size: Floats,
    level: float,
    kind: str,
) -> Floats:
    """Columns: mean, sd, lower, upper. `size` is a new observation's precision, or its trials."""
    scaling, estimate = problem.reduction.scaling, averaging.posterior.estimate
    ensemble, workers, mixture = averaging.ensemble, averaging.workers, averaging.sampled.mixture
    observed, ones = kind == "observation", np.ones(len(rows))
    with serial_blas():
        if ensemble is None or kind == "link":
            noise = observed / size
            variance = ((rows @ estimate.root.T) ** 2).sum(axis=1) + noise * estimate.noise_variance
            limits = mixture.interval(rows, level, noise, ones, workers)
            table = (
                np.column_stack([rows @ estimate.mean, np.sqrt(variance), limits]) * scaling.y_scale
            )
            table[:, [0, 2, 3]] += (scaling.y_centre + offset)[:, None]
            return table

        def describe(chunk: slice, location: Floats, scale: Floats) -> Floats:
            parts = (ensemble.link, mixture.weight, location + offset[chunk, None], scale)
            between, within = response_moments(*parts).T
            if not observed:
                return np.sqrt(between)[:, None]
            limits = count_limits(*parts, size[chunk], (1 - level) / 2)
            return np.column_stack([np.sqrt(between + within / size[chunk]), limits])

        columns = [ensemble.mean(rows, offset, workers), mixture.describe(rows, describe, workers)]
        if not observed:
            limits = mixture.interval(rows, level, 0 * ones, ones, workers)
            columns.append(ensemble.link.mean(limits + offset[:, None]))
        return np.column_stack(columns)
