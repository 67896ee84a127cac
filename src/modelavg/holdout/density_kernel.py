"""A linear model's predictive log density, for `Wide` values and, by `py_func`, for arrays."""

import numpy as np

from modelavg._jit import subroutine
from modelavg._simd import Wide

LEAST_KEPT = 1e-9
"""A row whose leverage is within this of 1 cannot be predicted from the others."""
UNSEEN = 1e100
"""A leverage above this marks a held-out row outside the span of the training rows."""


@subroutine
def student_log_density(error: Wide, spread: Wide, dof: Wide, constant: Wide) -> Wide:
    """`spread` is the squared scale times `dof`, and `constant` depends on `dof` alone."""
    return constant - 0.5 * (np.log(spread) + (dof + 1.0) * np.log(1.0 + error * error / spread))


@subroutine
def normal_log_density(error: Wide, variance: Wide) -> Wide:
    return -0.5 * (np.log(2 * np.pi * variance) + error * error / variance)
