"""The method that is recommended unless another beats it: BMA over subsets and ridge priors.

The data then settle both how many terms matter and how much to shrink them, so it acts like
selection where few terms matter, and like ridge regression where many do.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from modelavg._common import searching
from modelavg._types import Floats, Ints
from modelavg.comparison.fits import posterior, ridge, ridge_priors
from modelavg.comparison.training import Training
from modelavg.design.problem import Problem, prepare
from modelavg.families.fitter import make_fitters
from modelavg.families.quadratic import quadratic_form
from modelavg.families.ridge import Ridge
from modelavg.priors.models import BetaBinomial
from modelavg.result.average import Average

_LARGE_MODELS = BetaBinomial(2, 0.5)
"""For prediction, a needless term that is shrunk costs less than a useful one left out."""
_FEW_OR_MOST = BetaBinomial(0.5, 0.5)
"""Among many terms, the prior above would all but rule out that only a few matter."""
_SCALES = np.outer(10.0 ** np.arange(-3, 7), [1, 2, 5]).ravel()
_LINK_SCALES = np.array([0.05, 0.15, 0.4, 1, 3])
"""Logits and log rates have no units, so these serve any data."""
_PLAUSIBLE = 2.0
"""How far a scale's log evidence may fall short of the best scale's."""
_MOST_LINEAR, _MOST_GLM_ROWS = 1 << 22, 600_000
"""Past this many models, or rows summed over models, one scale is chosen first: a search for each
would be slow, and chains mix badly over several."""
_LONGEST_PATH = 50


def bma_ridge(training: Training) -> Average:
    given, problem = training.settings, training.problem
    changed = {} if problem.kind == "all" else {"models": "all"}
    if changed:
        design = replace(training.design, written=None)
        problem = prepare(design, given.family, "all", given.always, given.max_terms)
    space, gaussian = problem.space, given.family == "gaussian"
    if space.size <= (_MOST_LINEAR if gaussian else _MOST_GLM_ROWS / (problem.n_rows + 100)):
        scales = _Guide.of(problem).plausible_scales() if gaussian else _LINK_SCALES
        return posterior(training, problem, ridge_priors(problem, scales), _LARGE_MODELS, **changed)
    scale, dense = _Guide.of(problem).best_scale(problem, or_full=given.max_terms is None)
    if dense and space.n_columns > problem.dof - 2:
        return ridge(training)  # subsets must leave rows to spare, which a ridge need not
    return posterior(training, problem, ridge_priors(problem, scale), _FEW_OR_MOST, **changed)


@dataclass(frozen=True)
class _Guide:
    """Ridge regressions in closed form, which say what scales are worth a search."""

    columns: Floats
    response: Floats
    scales: Floats
    dof: float | None
    """`None` where the noise is known: a GLM, expanded at its base model."""

    @staticmethod
    def of(problem: Problem) -> _Guide:
        with searching(problem):
            (fitter,) = make_fitters(problem, ridge_priors(problem, np.ones(1)))
            residual, variances, _ = quadratic_form(fitter, None)
        assert variances is not None
        scales = _SCALES[_SCALES**2 * problem.n > 0.1]  # any less is the base model again
        dof = problem.n - problem.n_base if problem.family == "gaussian" else None
        return _Guide(residual[:, :-1] * np.sqrt(variances), residual[:, -1], scales, dof)

    def evidence(self, columns: Ints | slice = slice(None)) -> Floats:
        """On the log scale, for each of `scales`."""
        left, values, _ = np.linalg.svd(self.columns[:, columns], full_matrices=False)
        fit, strength = Ridge.of(left[None], values[None], self.response), self.scales**-2
        misfit = fit.sums(strength)[1]
        if self.dof is not None:
            misfit = self.dof * np.log(np.maximum(misfit, 1e-300))
        return -(np.log1p(fit.values**2 / strength[:, None]).sum(axis=1) + misfit) / 2

    def plausible_scales(self) -> Floats:
        evidence, scales = self.evidence(), self.scales
        low, high = scales[evidence >= evidence.max() - _PLAUSIBLE][[0, -1]]
        # Where one column of p carries the whole signal, its slope is larger by the root of p.
        high = min(high, 10 * low) * max(self.columns.shape[1], 1) ** 0.5
        return scales[(scales >= low) & (scales <= high)]

    def best_scale(self, problem: Problem, or_full: bool) -> tuple[Floats, bool]:
        """That of the most probable model on the forward path; and whether it is the full one."""
        width = self.columns.shape[1]
        path = self._forward(int(np.clip(min(width - 1, problem.dof / 2), 1, _LONGEST_PATH)))
        sizes = np.arange(1, len(path) + 1)
        evidence = np.array([*(self.evidence(path[:size]) for size in sizes), self.evidence()])
        by_count = _FEW_OR_MOST.odds(width, problem.per_term).by_count
        score = evidence + by_count[np.append(sizes, width), None]
        score[-1] -= 0 if or_full else np.inf
        model, scale = np.unravel_index(score.argmax(), score.shape)
        return self.scales[[scale]], bool(model == len(path))

    def _forward(self, steps: int) -> Ints:
        """By orthogonal matching pursuit."""
        path, residual = np.zeros(0, dtype=int), self.response
        for _ in range(steps):
            gain = np.abs(residual @ self.columns)
            gain[path] = -1
            path = np.append(path, gain.argmax())
            held = self.columns[:, path]
            residual = self.response - held @ np.linalg.lstsq(held, self.response)[0]
        return path
