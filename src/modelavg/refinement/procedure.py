"""`refine`, from a formula and a frame."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from modelavg._bma import bma
from modelavg._common import RandomState, resolve_seed
from modelavg._errors import InputError, check_choice, quietly
from modelavg._parallel import Workers, serial_blas
from modelavg._support import Request, check_supported
from modelavg.design.formula import AllColumns
from modelavg.design.response import FAMILIES
from modelavg.priors.coefficients import PriorArgument, default_prior, resolve_priors
from modelavg.priors.models import Bernoulli
from modelavg.refinement.final_list import final_list
from modelavg.refinement.library import Library
from modelavg.refinement.path import earlier_path, earlier_terms, path_table, resumed_models
from modelavg.refinement.rounds import Searched, search
from modelavg.refinement.stacking import Stacker
from modelavg.result.average import Average


def refine(
    formula: str | Sequence[str] | AllColumns,
    data: Any,
    *,
    family: str = "gaussian",
    resume: Average | None = None,
    prior: PriorArgument = None,
    always: str | Sequence[str] | None = None,
    max_rounds: int = 30,
    cv: Any = "loo",
    groups: Any = None,
    precision: Any = None,
    counts: Any = None,
    offset: Any = None,
    trials: Any = None,
    positive: Any = None,
    missing: str = "drop",
    n_jobs: int | None = None,
    random_state: RandomState = 0,
    progress: bool | None = None,
) -> Average:
    """Let the data choose the list of models, and then average over it (Clarke 2003).

    A wide list of models with powers, products, signed roots and hinges is stacked. Those that
    carry weight are elaborated by a term or two and stacked again, until nothing more probable
    turns up. The result is the Bayesian average over that region, with the rounds in `path`.

    Parameters
    ----------
    formula
        The variables to start from, such as `"y ~ ."`. A list of formulas is a starting list.
    data, family, always, precision, counts, offset, trials, positive, missing
        As for `bma`.
    resume
        An earlier result for the same formula, to start from its region. `data` holds all the
        rows, old and new.
    prior
        On the coefficients in the final average, as for `bma`.
    max_rounds
        The most stacks before the final average.
    cv, groups
        How the stacks hold rows out, as for `stack`.
    n_jobs, random_state, progress
        As for `bma`.

    Examples
    --------
    >>> import modelavg as mv
    >>> fit = mv.refine("y ~ Po1 + Ineq + Ed", mv.datasets.uscrime())
    >>> fit.path.method.iloc[-1]
    'bma'
    """
    check_choice("family", family, FAMILIES)
    if isinstance(max_rounds, bool) or not isinstance(max_rounds, Integral) or max_rounds < 1:
        raise InputError(f"max_rounds must be a whole number, 1 or more; got {max_rounds!r}.")
    priors = resolve_priors(prior, default_prior("bma", family))
    check_supported(Request("bma", family, priors))
    earlier, seed = earlier_path(resume), resolve_seed(random_state)
    rows = {
        "family": family,
        "precision": precision,
        "counts": counts,
        "offset": offset,
        "trials": trials,
        "positive": positive,
        "missing": missing,
    }
    with quietly():  # the final average reads the same rows
        library = Library(formula, data, rows | {"groups": groups}, always, earlier_terms(earlier))
    stacker = Stacker(library, family, cv, seed, Workers.resolve(n_jobs, progress))
    with serial_blas():
        searched = search(library, stacker, resumed_models(library, earlier), max_rounds)
        final = final_list(library, stacker, searched, family)
    fit = bma(
        library.formula_of(term.text for term in final.terms),
        data,
        models=[[term.name for term in model] for model in final.models or ()] or "all",
        prior=priors,
        model_prior=Bernoulli(final.chances),
        search=final.search,
        always=[term.name for term in library.ordered(library.always)],
        n_jobs=n_jobs,
        random_state=seed,
        progress=progress,
        **rows,
    )
    path = path_table(library, searched.stages, fit, final.terms, earlier)
    call = {
        **{"method": "refine", "formula": formula, "resume": resume, "prior": priors},
        **{"always": always, "max_rounds": max_rounds, "cv": cv, "groups": groups},
        **{**rows, "random_state": seed},
    }
    return fit._refined(path, _note(searched), call)


def _note(searched: Searched) -> str:
    rounds = len(searched.stages)
    note = (
        f"The list of models was chosen from the data, in {rounds} round{'s' * (rounds > 1)} of "
        "stacking (see path). Probabilities and intervals take that list as given, so they "
        "understate the uncertainty; compare measures the whole search on held-out rows."
    )
    return note if searched.settled else note + " It was still improving at max_rounds."
