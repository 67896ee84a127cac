"""A `Normal` prior in a problem's working units."""

import numpy as np

from modelavg._types import Floats, Ints
from modelavg.design.problem import Problem
from modelavg.design.rank import invert
from modelavg.priors.coefficients import Normal


def working_covariance(prior: Normal, problem: Problem, sd: Floats | None = None) -> Floats:
    """Of the free slopes, over sigma^2, at unit strength: a vector if it is diagonal.

    `sd` gives the working columns' sds where those are taken from some of the rows only.
    """
    scale = problem.reduction.scaling.scale[problem.free]
    unit = (np.ones_like(scale) if sd is None else 1 / sd) if prior.standardize else scale
    if prior.scale is not None:
        return unit**2
    covariance = problem.free_block(prior.cov) * np.outer(unit, unit)
    diagonal = np.count_nonzero(covariance) == len(covariance)
    return covariance.diagonal() if diagonal else covariance


def precision_root(covariance: Floats, columns: Ints) -> Floats:
    """For each row of `columns`, a triangle L such that L'L is the inverse of that block."""
    if covariance.ndim == 1:
        return np.eye(columns.shape[1]) / np.sqrt(covariance[columns])[:, None]
    return invert(_cholesky_of_blocks(covariance, columns))


def covariance_root(covariance: Floats, columns: Ints, span: Floats | None = None) -> Floats:
    """For each row of `columns`, an upper triangle W such that W W' is that block.

    Given each model's rows as `span` (model, column, row), W instead has only as many columns as
    there are rows: the directions in which the data can move a posterior mode.
    """
    if covariance.ndim == 1:
        sd = np.sqrt(covariance[columns])[..., None]
        return sd * (np.eye(columns.shape[1]) if span is None else np.linalg.qr(sd * span)[0])
    root = _cholesky_of_blocks(covariance, columns[:, ::-1])[:, ::-1, ::-1]
    return root if span is None else root @ np.linalg.qr(root.transpose(0, 2, 1) @ span)[0]


def intercept_row(prior: Normal | None, problem: Problem) -> Floats:
    """A proper prior on the intercept, as a row that observes zero where all columns are zero.

    It is over the working columns and response, in a matrix that is empty if the prior is flat.
    """
    scaling = problem.reduction.scaling
    row = np.append(scaling.origin, -scaling.y_centre / scaling.y_scale)[None]
    scale = prior.intercept_scale if prior else None
    return row / scale if scale and scaling.intercept else row[:0]


def _cholesky_of_blocks(covariance: Floats, columns: Ints) -> Floats:
    return np.asarray(np.linalg.cholesky(covariance[columns[:, :, None], columns[:, None]]))
