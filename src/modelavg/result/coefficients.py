"""A result's tables by design column."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from modelavg._errors import InputError
from modelavg._parallel import serial_blas
from modelavg._types import Floats, Ints
from modelavg.families.ensemble import Ensemble
from modelavg.families.estimate import Estimate
from modelavg.result.fitted import Fitted
from modelavg.result.outcomes import fitted_means
from modelavg.search.averaging import Sampled
from modelavg.search.posterior import Ranking

NO_POSTERIOR = (
    "A stack has no posterior, and a spread that ignored the choice of its weights would be too "
    "narrow. Use its coef_interval(), which refits it, or use bma."
)
_LEAST_WEIGHT = 1e-12
"""Given inclusion, a column with less weight than this would have only rounding error to show."""
_GRID_POINTS = 401


class Density(NamedTuple):
    """A coefficient's posterior: `density` over `grid` holds all but the `spike` at zero."""

    grid: Floats
    density: Floats
    spike: float


def estimate_of(fit: Fitted) -> Estimate:
    if fit.outcome.estimate is None:
        raise InputError(NO_POSTERIOR)
    return fit.outcome.estimate


def sampled_of(fit: Fitted) -> Sampled:
    if fit.outcome.averaging is None:
        raise InputError(NO_POSTERIOR)
    return fit.outcome.averaging.sampled


def coef_table(fit: Fitted) -> pd.DataFrame:
    columns = {"mean": fit.in_data_units(fit.outcome.mean)}
    if not fit.is_stack:
        columns["sd"] = np.sqrt(_variances(fit)) * fit.units
    return fit.by_column(columns)


def column_weights(fit: Fitted) -> Floats:
    """By working column: the weight on the models that hold it."""
    problem, outcome = fit.problem, fit.outcome
    if fit.is_stack:
        free = outcome.top.score @ outcome.top.models.columns
    elif problem.kind == "written":  # a list of formulas may code one term in several ways
        free = sampled_of(fit).column_weight
    else:
        free = np.repeat(outcome.joint.diagonal(), problem.space.widths)
    return np.append(np.full(problem.n_base, fit.total_weight), free)


def slab_correction(fit: Fitted) -> Floats:
    """By working column. The spike's weight is known, so only the shape of the rest is sampled."""
    sampled, slab = sampled_of(fit), np.ones(len(fit.outcome.mean))
    if sampled.error:
        free = slice(fit.problem.n_base, None)
        slab[free] = column_weights(fit)[free] / np.maximum(sampled.column_weight, 1e-300)
    return slab


def coefficient_rows(fit: Fitted, columns: Ints) -> Floats:
    """Working rows whose predictions, times `fit.units`, are these columns' coefficients."""
    rows = np.zeros((len(columns), len(fit.outcome.mean)))
    rows[np.arange(len(columns)), columns] = 1.0
    if fit.scaling.intercept:
        rows[columns == 0] = fit.scaling.origin
    return rows


def given_inclusion(fit: Fitted) -> pd.DataFrame:
    weight = column_weights(fit)
    divisor = np.where(np.abs(weight) > _LEAST_WEIGHT, weight, np.nan)
    mean = fit.in_data_units(fit.outcome.mean) / divisor
    if fit.is_stack:
        return fit.by_column({"weight": weight, "mean": mean})
    sd = np.sqrt(_slab_variances(fit, weight) / divisor) * fit.units
    return fit.by_column({"inclusion": weight, "mean": mean, "sd": sd})


def variance_split(fit: Fitted) -> pd.DataFrame:
    weight, total = column_weights(fit), _variances(fit)
    within = np.maximum(_slab_variances(fit, weight) - weight * _spread_of_means(fit), 0)
    share = np.divide(total - within, total, out=np.zeros(len(total)), where=total > 0)
    columns = {"within": within, "between": total - within, "total": total}
    in_units = {name: variance * fit.units**2 for name, variance in columns.items()}
    return fit.by_column({**in_units, "between_share": share})


def density(fit: Fitted, column: str) -> Density:
    from scipy.special import betaln

    at = fit.find_column(column)
    mixture: Any = sampled_of(fit).mixture
    location, scale = mixture.describe(
        coefficient_rows(fit, np.array([at])),
        lambda _, *parts: np.vstack(parts),
        fit.outcome.workers,
    )
    slab, held = float(column_weights(fit)[at]), (scale > 0) & (mixture.weight > 0)
    if not held.any():
        return Density(np.zeros(0), np.zeros(0), 1 - slab)
    location, scale, dof = location[held], scale[held], np.minimum(mixture.dof[held], 1e8)
    weight = mixture.weight[held] / mixture.weight[held].sum()
    grid = np.linspace(*_span(location, scale, dof, weight), _GRID_POINTS)
    height = slab * weight * np.exp(-betaln(0.5, dof / 2)) / (scale * np.sqrt(dof))
    values = [
        np.exp(-(dof + 1) / 2 * np.log1p(((x - location) / scale) ** 2 / dof)) @ height
        for x in grid
    ]
    shift = fit.scaling.y_centre if at < fit.scaling.intercept else 0.0
    return Density(grid * fit.units[at] + shift, np.array(values) / fit.units[at], 1 - slab)


def model_coef(fit: Fitted, n: int) -> pd.DataFrame:
    if not (isinstance(n, int | np.integer) and n > 0):
        raise InputError(f"n must be a whole number of models, 1 or more; got {n!r}.")
    top, ensemble = fit.outcome.top[:n], fit.outcome.ensemble
    with serial_blas():
        if ensemble is None:
            means = fitted_means(fit.problem, fit.priors, top)
        else:
            means = _looked_up(ensemble, top, fit.problem.n_base)
    order = fit.column_order
    labels = [fit.column_names[at] for at in order]
    return pd.DataFrame(fit.in_data_units(means.T)[order].T + 0.0, columns=labels)


def _variances(fit: Fitted) -> Floats:
    """Of the coefficients over `fit.units`. The root may be sparse."""
    root = estimate_of(fit).root
    variances = np.asarray((root * root).sum(axis=0), dtype=float)
    if fit.scaling.intercept:
        variances[0] = np.sum((root @ fit.scaling.origin) ** 2)
    return variances


def _slab_variances(fit: Fitted, weight: Floats) -> Floats:
    """Each variance without what comes from the choice between in and out."""
    odds = np.divide(1 - weight, weight, out=np.zeros(len(weight)), where=weight > 1e-300)
    odds[weight > 1 - 1e-14] = 0.0  # rounding, which a large mean would magnify
    return np.maximum(_variances(fit) - fit.outcome.mean**2 * odds, 0)


def _spread_of_means(fit: Fitted) -> Floats:
    """By working column: the variance of the posterior means of the models that hold it."""
    scaling, width, entries = fit.scaling, len(fit.outcome.mean), []
    mixture: Any = sampled_of(fit).mixture
    for base, groups in mixture.parts:
        n_base = len(base.root)
        for group in groups:
            weight = np.bincount(group.model, group.weight, len(group.columns))
            shrink = np.bincount(group.model, group.weight * group.factors[:, 0], len(weight))
            slopes = group.coefficients * (shrink / np.maximum(weight, 1e-300))[:, None]
            explained = np.einsum("mk,mkb->mb", slopes, base.coefficients.T[group.columns])
            means = np.hstack([base.coefficients[:, -1] - explained, slopes])
            columns = np.hstack(
                [np.tile(np.arange(n_base), (len(weight), 1)), group.columns + n_base]
            )
            if scaling.intercept:
                means[:, 0] = (means * scaling.origin[columns]).sum(axis=1)
            entries.append((columns.ravel(), means.ravel(), weight.repeat(columns.shape[1])))
    column, value, share = map(np.concatenate, zip(*entries, strict=True))
    mass = np.maximum(np.bincount(column, share, width), 1e-300)
    centre = np.bincount(column, share * value, width) / mass
    return np.bincount(column, share * (value - centre[column]) ** 2, width) / mass


def _span(location: Floats, scale: Floats, dof: Floats, weight: Floats) -> tuple[float, float]:
    """Limits that leave out at most 0.1% of a mixture on each side."""
    from scipy.special import stdtrit

    dofs, which = np.unique(dof, return_inverse=True)
    reach, options = scale * stdtrit(dofs, 0.9995)[which], {"method": "inverted_cdf"}
    low = np.quantile(location - reach, 0.0005, weights=weight, **options)  # type: ignore[call-overload]
    high = np.quantile(location + reach, 0.9995, weights=weight, **options)  # type: ignore[call-overload]
    return low, high


def _looked_up(ensemble: Ensemble, top: Ranking, n_base: int) -> Floats:
    """Logistic and Poisson models cannot be refitted without rows. NaN for one with no weight."""
    from scipy.sparse import csr_array

    coefficients = csr_array(ensemble.coefficients)
    held = (coefficients[:, n_base:] != 0).astype(float)
    sizes, means = held.sum(axis=1), np.full((len(top.score), coefficients.shape[1]), np.nan)
    for at, (columns, weight) in enumerate(zip(top.models.columns, top.score, strict=True)):
        same, miss = sizes == columns.sum(), np.abs(ensemble.weights - weight)
        # A coefficient may be exactly zero, so a model may seem to have fewer columns.
        fits = (held @ columns == sizes) & (same | (miss <= 1e-12 * abs(weight)))
        if weight != 0 and fits.any():
            means[at] = coefficients[[np.where(fits, miss - same, np.inf).argmin()]].toarray()
    return means
