"""Posterior intervals of coefficients and of predictions, as arrays in the data's units."""

from __future__ import annotations

import numpy as np

from modelavg._parallel import serial_blas
from modelavg._types import Floats
from modelavg.families.ensemble import count_limits, response_moments
from modelavg.families.estimate import Estimate
from modelavg.result.coefficients import (
    coefficient_rows,
    column_weights,
    estimate_of,
    sampled_of,
    slab_correction,
)
from modelavg.result.fitted import Fitted

_NUMBERS = 1 << 21  # in the largest temporary array


def coefficient_limits(fit: Fitted, level: float) -> Floats:
    mixture, scaling = sampled_of(fit).mixture, fit.scaling
    weight, slab = column_weights(fit), slab_correction(fit)
    limits = np.zeros((len(weight), 2))
    # With less than one tail's weight, both limits fall on the spike.
    wanted = np.flatnonzero(weight > 0.999 * (1 - level) / 2)
    step = max(1, _NUMBERS // max(1, len(weight)))
    for start in range(0, len(wanted), step):
        columns = wanted[start : start + step]
        rows, noise = coefficient_rows(fit, columns), np.zeros(len(columns))
        limits[columns] = mixture.interval(rows, level, noise, slab[columns], fit.outcome.workers)
    limits *= fit.units[:, None]
    limits[: scaling.intercept] += scaling.y_centre
    return limits + 0.0  # no negative zeros


def prediction_table(
    fit: Fitted,
    rows: Floats,
    offset: Floats,
    size: Floats,
    level: float,
    kind: str,
) -> Floats:
    """Columns: mean, sd, lower, upper. `size` is a new observation's precision, or its trials."""
    scaling, estimate, mixture = fit.scaling, estimate_of(fit), sampled_of(fit).mixture
    ensemble, workers = fit.outcome.ensemble, fit.outcome.workers
    observed, ones = kind == "observation", np.ones(len(rows))
    with serial_blas():
        if ensemble is None or kind == "link":
            noise = observed / size
            variance = _variances(rows, estimate) + noise * estimate.noise_variance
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


def _variances(rows: Floats, estimate: Estimate) -> Floats:
    step = max(1, _NUMBERS // max(1, estimate.root.shape[0]))
    chunks = (estimate.root @ rows[at : at + step].T for at in range(0, len(rows), step))
    return np.concatenate([np.einsum("kr,kr->r", chunk, chunk) for chunk in chunks])
