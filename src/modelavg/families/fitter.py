"""The one place that picks a family's way to fit a model."""

from __future__ import annotations

from collections.abc import Sequence

from modelavg.design.problem import Problem
from modelavg.families.glm import GlmFitter
from modelavg.families.linear import LinearFitter, regress_out_base
from modelavg.families.newton import GlmRows
from modelavg.priors.coefficients import Prior

Fitter = LinearFitter | GlmFitter
"""Each has `fit(models)`, whose result gives `log_bf` and `estimate(weights)`; `means(models)`; and
`prior`, `plain` and `log_base`."""


def make_fitters(problem: Problem, priors: Sequence[Prior]) -> list[Fitter]:
    if problem.family == "gaussian":
        plain = regress_out_base(problem)
        return [LinearFitter(problem, prior, plain) for prior in priors]
    rows = GlmRows(problem)
    return [GlmFitter(rows, prior) for prior in priors]
