"""Any family and prior as a linear model whose evidence has a closed form, at least roughly."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from modelavg._types import Bools, Floats
from modelavg.design.rank import project
from modelavg.families.evidence import Evidence
from modelavg.families.fitter import Fitter
from modelavg.families.glm import GlmFitter
from modelavg.families.newton import GlmRows
from modelavg.priors.coefficients import Criterion, GPrior, Prior, StudentT
from modelavg.priors.covariance import working_covariance


class Quadratic(NamedTuple):
    residual: Floats
    """A factor of the cross-products of the free columns and the response, given the base."""
    variances: Floats | None
    """Of independent normal priors on the slopes; `None` for a prior shaped like the data."""
    evidence: Evidence


def quadratic_form(fitter: Fitter, near: Bools | None) -> Quadratic:
    """A logistic or Poisson likelihood is expanded at the fit of the model with terms `near`."""
    prior = fitter.prior
    if not isinstance(fitter, GlmFitter):
        return Quadratic(
            fitter.base.residual, _variances(prior, fitter.covariance), fitter.evidence
        )
    rows, problem = fitter.rows, fitter.rows.problem
    space, n_base = problem.space, problem.n_base
    model = space.model([]) if near is None else space.models(near)
    working, variance = working_rows(rows, fitter.means(model)[0] @ rows.columns)
    every = np.arange(len(working))
    residual = project(working.T, np.zeros(len(every)), every[:n_base], every[n_base:]).residual

    covariance, strength = None, prior.fixed_strength(problem.n, space.n_columns)
    if prior.normal is not None:
        covariance = working_covariance(prior.normal, problem) / (strength or 1.0)
    variances = _variances(prior, covariance)
    if covariance is None and not isinstance(prior, Criterion):
        information = np.average(variance, weights=rows.weight) / rows.link.unit_variance
        prior = GPrior(float(information / (strength or 1 / problem.n)))
    total = max(float(residual[:, -1] @ residual[:, -1]), 1e-300)
    evidence = Evidence(prior, problem.n, n_base, space.n_columns, problem.n - n_base, total, 1.0)
    return Quadratic(residual, variances, evidence)


def working_rows(rows: GlmRows, linear: Floats) -> tuple[Floats, Floats]:
    """The columns and response of a Newton step from this predictor; and each row's variance."""
    mean = rows.link.mean(linear + rows.offset)
    # Under separation most variances vanish, and would leave the rows no say on other models.
    variance = rows.link.variance(mean)
    variance = np.maximum(variance, 1e-3 * np.average(variance, weights=rows.weight) + 1e-12)
    working = np.vstack([rows.columns, linear + (rows.y - mean) / variance])
    working *= np.sqrt(rows.weight * variance)
    return working, variance


def _variances(prior: Prior, covariance: Floats | None) -> Floats | None:
    if covariance is None:
        return None
    variances = covariance if covariance.ndim == 1 else covariance.diagonal()
    return variances * prior.scale**2 if isinstance(prior, StudentT) else variances
