"""Bayesian model averaging, from a formula and a frame."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from modelavg._common import (
    RandomState,
    resolve_seed,
    searching,
    with_convergence_warning,
    with_warnings,
    within_rows,
)
from modelavg._errors import check_choice
from modelavg._parallel import Workers, serial_blas
from modelavg._support import Request, check_supported
from modelavg.design.build import build_design
from modelavg.design.formula import AllColumns
from modelavg.design.problem import prepare
from modelavg.design.response import FAMILIES
from modelavg.families.fitter import make_fitters
from modelavg.priors.coefficients import PriorArgument, default_prior, resolve_priors
from modelavg.priors.models import ModelPrior, resolve_model_prior
from modelavg.result.average import Average
from modelavg.result.outcomes import posterior_outcome
from modelavg.search.model_mass import ModelMass
from modelavg.search.options import MCMC, Exact, on_device, resolve_search
from modelavg.search.plan import average


def bma(
    formula: str | Sequence[str] | AllColumns,
    data: Any,
    *,
    family: str = "gaussian",
    models: str | Sequence[Sequence[str]] = "all",
    prior: PriorArgument = None,
    model_prior: str | ModelPrior | None = None,
    search: str | Exact | MCMC = "auto",
    always: str | Sequence[str] | None = None,
    max_terms: int | None = None,
    precision: Any = None,
    counts: Any = None,
    offset: Any = None,
    trials: Any = None,
    positive: Any = None,
    missing: str = "drop",
    device: str = "cpu",
    n_jobs: int | None = None,
    random_state: RandomState = 0,
    progress: bool | None = None,
) -> Average:
    """Average regressions, each weighted by its posterior probability.

    Parameters
    ----------
    formula
        Such as `"y ~ ."` or `"log(y) ~ a * b"`. A list of formulas is itself the list of models.
    data
        A pandas or polars frame. A Parquet or CSV path, or a lazy polars or Dask frame, need not
        fit in memory if the family is Gaussian.
    family
        `"gaussian"`, `"binomial"` (logistic regression) or `"poisson"`.
    models
        `"all"` subsets of the terms, `"nested"` in the order written, `"full"`, `"single"` terms,
        or a list of lists of term names.
    prior
        On the coefficients: `"zellner-siow"` (the Gaussian default), `"g"` (the default for the
        other families), `"benchmark"`, `"hyper-g"`, `"hyper-g/n"`, `"robust"`, `"eb-local"`,
        `"bic"`, `"aic"`, `"aicc"`, `GPrior`, `HyperG`, `Normal` or `StudentT`. With a list, the
        candidates are models times priors.
    model_prior
        `"beta-binomial"` (the default), `"uniform"` (the default for a list of your own),
        `BetaBinomial`, `Bernoulli` or `Dilution`.
    search
        `"exact"` or `Exact(...)` accounts for every model, and refuses a job of over a day on one
        core. `"mcmc"` or `MCMC(...)` samples. `"auto"` is exact where that takes seconds.
    always
        Terms in every model. They have a flat prior.
    max_terms
        The most terms in a model, counting `always`.
    precision, counts, offset
        A column name or an array: the number that divides each row's noise variance; its number
        of repeats; and a known part of its linear predictor.
    trials, positive
        Binomial only: each row's number of trials, where the response counts successes; or the
        label that counts as 1, by default the later in sorted order.
    missing
        `"drop"` incomplete rows from every model, with a warning, or `"raise"`.
    device
        `"cuda"` enumerates Gaussian models on an NVIDIA GPU, and needs the extra `cuda`.
    n_jobs
        Threads; all cores by default. The result does not depend on it.
    random_state
        Seeds the chains, and the sample of light models behind the intervals.
    progress
        Whether to show a bar after two seconds; by default, on a terminal or in a notebook.

    Examples
    --------
    >>> import modelavg as mv
    >>> fit = mv.bma("y ~ .", mv.datasets.uscrime())
    >>> fit.inclusion.idxmax()
    'Ineq'
    """
    check_choice("family", family, FAMILIES)
    chosen = on_device(resolve_search(search), device)
    priors = resolve_priors(prior, default_prior("bma", family))
    check_supported(Request("bma", family, priors))
    workers, seed = Workers.resolve(n_jobs, progress), resolve_seed(random_state)
    by_row = {"precision": precision, "counts": counts, "offset": offset}
    by_row |= {"trials": trials, "positive": positive}
    design, encoder = build_design(
        formula, data, family=family, missing=missing, rows_needed=family != "gaussian", **by_row
    )
    with serial_blas():
        problem = within_rows(
            prepare(design, family, models, always, max_terms), priors, least_dof=3
        )
    if model_prior is None:
        model_prior = "uniform" if problem.kind == "written" else "beta-binomial"
    model_prior, space = resolve_model_prior(model_prior), problem.space
    with searching(problem):
        fitters = make_fitters(problem, priors)
        mass = ModelMass(
            model_prior.odds(len(space.names), problem.per_term), space, fitters[0].plain
        )
        averaging = average(fitters, mass, chosen, workers, seed)
        outcome = posterior_outcome(averaging, {"Model prior": model_prior.label})
        n_fitted, best = outcome.n_models // len(priors), outcome.best
        problem = with_warnings(problem, n_fitted, best.models, fitters[best.prior[0]])
        problem = with_convergence_warning(problem, averaging)
        call = {
            **{"formula": formula, "family": family, "models": models, "prior": priors},
            **{"model_prior": model_prior, "search": search, "always": always},
            **{"max_terms": max_terms, **by_row, "missing": missing, "random_state": seed},
        }
        return Average(problem, encoder, priors, outcome, call=call)
