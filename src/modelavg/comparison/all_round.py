"""The method that is recommended unless another beats it: BMA over subsets and ridge priors.

The data then settle both how many terms matter and how much to shrink them, so it acts like
selection where few terms matter, and like ridge regression where many do.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from modelavg._types import Floats
from modelavg.comparison.fits import posterior, ridge_priors
from modelavg.comparison.training import Training
from modelavg.design.problem import Problem, prepare
from modelavg.families.linear import regress_out_base
from modelavg.families.ridge import Ridge
from modelavg.priors.models import BetaBinomial
from modelavg.result.average import Average

_LARGE_MODELS = BetaBinomial(2, 0.5)
"""For prediction, a needless term that is shrunk costs less than a useful one left out."""
_SCALES = np.outer(10.0 ** np.arange(-3, 7), [1, 2, 5]).ravel()
_LINK_SCALES = np.array([0.05, 0.15, 0.4, 1, 3])
"""Logits and log rates have no units, so these serve any data."""
_PLAUSIBLE = 2.0
"""How far a scale's log evidence may fall short of the best scale's."""


def bma_ridge(training: Training) -> Average:
    given, problem = training.settings, training.problem
    changed = {} if problem.kind == "all" else {"models": "all"}
    if changed:
        design = replace(training.design, written=None)
        problem = prepare(design, given.family, "all", given.always, given.max_terms)
    scales = _plausible_scales(problem) if given.family == "gaussian" else _LINK_SCALES
    return posterior(training, problem, ridge_priors(problem, scales), _LARGE_MODELS, **changed)


def _plausible_scales(problem: Problem) -> Floats:
    """Each scale costs a search, so the full model's evidence narrows them down first."""
    scales = _SCALES[_SCALES**2 * problem.n > 0.1]  # any less is the intercept-only model again
    residual = regress_out_base(problem).residual
    left, values, _ = np.linalg.svd(residual[:, :-1], full_matrices=False)
    ridge = Ridge.of(left[None], values[None], residual[:, -1])
    strength = np.array([prior.fixed_strength(0, 0) for prior in ridge_priors(problem, scales)])
    misfit = (problem.n - problem.n_base) * np.log(np.maximum(ridge.sums(strength)[1], 1e-300))
    evidence = -(np.log1p(ridge.values**2 / strength[:, None]).sum(axis=1) + misfit) / 2
    low, high = scales[evidence >= evidence.max() - _PLAUSIBLE][[0, -1]]
    # Where one column of p carries the whole signal, its coefficient is larger by the root of p.
    high = min(high, 10 * low) * max(problem.space.n_columns, 1) ** 0.5
    return scales[(scales >= low) & (scales <= high)]
