"""How far inclusion probabilities depend on the priors."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

import pandas as pd

from modelavg._common import searching, with_convergence_warning, within_rows
from modelavg._errors import InputError
from modelavg._support import Request, check_supported
from modelavg.design.problem import Problem
from modelavg.families.fitter import make_fitters
from modelavg.priors.coefficients import Prior, PriorArgument, resolve_priors
from modelavg.priors.models import ModelOdds, resolve_model_prior
from modelavg.result.fitted import Fitted, labels_of
from modelavg.result.tables import term_index, term_weight
from modelavg.search.model_mass import ModelMass
from modelavg.search.plan import average

_USUAL = {"gaussian": ("zellner-siow", "g", "hyper-g", "bic")}
_USUAL_ELSEWHERE = ("g", "hyper-g/n", "bic")


def inclusion_by_prior(
    fit: Fitted, problem: Problem, priors: PriorArgument, model_priors: Any
) -> pd.DataFrame:
    """`problem` is the fit's, with its rows unless it is linear."""
    own = fit.outcome.odds
    assert own is not None
    if priors is None and model_priors is None:
        priors = _USUAL.get(problem.family, _USUAL_ELSEWHERE)
    by_prior = {"fitted" if len(fit.priors) > 1 else fit.prior_labels[0]: fit.priors}
    if priors is not None:
        asked = [p for p in resolve_priors(priors, fit.priors[0]) if (p,) != fit.priors]
        labels = labels_of([*fit.priors, *asked])[len(fit.priors) :]
        by_prior |= {label: (prior,) for label, prior in zip(labels, asked, strict=True)}
    for each in by_prior.values():
        check_supported(Request("bma", problem.family, each))
    by_model_prior = {fit.outcome.settings["Model prior"]: own}
    several = isinstance(model_priors, Iterable) and not isinstance(model_priors, str)
    for given in model_priors if several else [model_priors] * (model_priors is not None):
        model_prior = resolve_model_prior(given)
        odds, label = model_prior.odds(len(own.by_term), problem.per_term), model_prior.label
        if label in by_model_prior and not _same(odds, by_model_prior[label]):
            label += f" #{len(by_model_prior) + 1}"
        by_model_prior.setdefault(label, odds)

    columns, errors = dict[tuple[str, str], Any](), {}
    for key in itertools.product(by_model_prior, by_prior):
        odds, chosen = by_model_prior[key[0]], by_prior[key[1]]
        if columns:
            columns[key], errors[key] = _searched(fit, problem, chosen, odds)
        else:
            chains = fit.outcome.chains
            columns[key], errors[key] = term_weight(fit), chains.mc_error.max() if chains else 0.0
    table = pd.DataFrame(columns, term_index(fit)).rename_axis(columns=["model_prior", "prior"])
    if model_priors is None:
        table = table.droplevel("model_prior", axis="columns")
    table.attrs["mc_error"] = float(max(errors.values()))
    return table


def _same(first: ModelOdds, second: ModelOdds) -> bool:
    return all((a == b).all() for a, b in zip(first[:2], second[:2], strict=True))


def _searched(
    fit: Fitted, problem: Problem, priors: tuple[Prior, ...], odds: ModelOdds
) -> tuple[Any, float]:
    """Inclusion by term, and its largest Monte Carlo error."""
    try:
        problem = within_rows(problem, priors, least_dof=3)
        with searching(problem):
            fitters = make_fitters(problem, priors)
            mass = ModelMass(odds, problem.space, fitters[0].plain)
            averaging = average(fitters, mass, None, fit.outcome.workers, 0)
    except InputError as error:
        raise InputError(f"Under {priors[0].label}: {error}") from None
    with_convergence_warning(problem, averaging)
    chains = averaging.chains
    inclusion = fit.by_term(averaging.posterior.joint.diagonal().clip(0, 1), 1.0)
    return inclusion, chains.mc_error.max() if chains else 0.0
