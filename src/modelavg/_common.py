"""The steps that `bma` and `stack` share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral

import numpy as np

from modelavg._errors import AllSingularError, InputError, NoModeError, listing, warn
from modelavg._parallel import serial_blas
from modelavg.design.problem import Problem
from modelavg.design.space import Models
from modelavg.families import checks
from modelavg.families.fitter import Fitter
from modelavg.families.glm import GlmFitter
from modelavg.families.newton import GlmRows
from modelavg.priors.coefficients import Prior
from modelavg.search.averaging import Averaging
from modelavg.search.options import MCMC

RandomState = int | np.random.Generator | np.random.RandomState | None


def resolve_seed(random_state: RandomState) -> int:
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes(random_state.bytes(7))
    if random_state is None:
        return 0
    if isinstance(random_state, Integral) and random_state >= 0:
        return int(random_state)
    raise InputError(
        f"random_state must be a seed of 0 or more, or a Generator; got {random_state!r}."
    )


def within_rows(problem: Problem, priors: Sequence[Prior], least_dof: int) -> Problem:
    """Refuse too few rows, and cap the models that they cannot support."""
    gaussian = problem.family == "gaussian"  # only it needs rows to spare, for the noise
    problem.require_rows(least_dof if gaussian else 1)
    if problem.kind in ("all", "nested"):
        return problem.leaving_dof(2 * gaussian)
    # The user named these models, and a ridge can fit any number of columns.
    return problem if all(prior.normal for prior in priors) else problem.leaving_dof(gaussian)


@contextmanager
def searching(problem: Problem) -> Iterator[None]:
    """Runs a search on one BLAS thread, and puts names to its failures."""
    with serial_blas():
        try:
            yield
        except AllSingularError:
            raise InputError(
                f"Every model is singular{_dependence(problem)}. Leave a dependent column out, or "
                "use models='all' or a prior such as Normal(1)."
            ) from None
        except NoModeError as error:
            raise InputError(_no_mode(problem, error)) from None


def with_warnings(problem: Problem, n_fitted: int, best: Models, fitter: Fitter) -> Problem:
    """Warn of whatever makes a valid fit suspect, and keep it for the summary."""
    lost, notes = int(problem.space.size) - n_fitted, list[str | None]()
    if problem.kind == "written" and lost > 0:
        notes.append(
            f"{lost} of the listed models are singular and get no weight{_dependence(problem)}."
        )
    if not isinstance(fitter, GlmFitter):
        notes.append(checks.perfect_fit_note(problem, best))
    elif names := checks.separating_names(fitter.rows):
        notes.append(f"{_separation(problem, names)} Only the prior keeps the fit finite.")
    if isinstance(fitter, GlmFitter):
        notes += [checks.rare_class_note(fitter.rows), checks.overdispersion_note(fitter, best)]
    for note in filter(None, notes):
        warn(note)
    return problem.noted(*filter(None, notes))


def with_convergence_warning(problem: Problem, averaging: Averaging) -> Problem:
    chains, search = averaging.chains, averaging.search
    if chains is None:
        return problem
    assert isinstance(search, MCMC)
    worst = np.argsort(-chains.mc_error)[: np.count_nonzero(chains.mc_error > search.mc_error)]
    if not len(worst):
        return problem
    names, by_chain = [problem.space.names[term] for term in worst], chains.inclusion[:, worst[0]]
    note = (
        f"The chains disagree on {listing(names)}: they put the first anywhere from "
        f"{by_chain.min():.2f} to {by_chain.max():.2f}, and stopped at their limit with a Monte "
        f"Carlo error of {chains.mc_error.max():.2g}, not {search.mc_error:g}. Raise "
        "MCMC(max_steps=...), or use search='exact'."
    )
    warn(note)
    return problem.noted(note)


def _dependence(problem: Problem) -> str:
    names = problem.dependent_columns
    return f": {listing(names, 20)} are linearly dependent" if names else ""


def _separation(problem: Problem, names: Sequence[str]) -> str:
    return (
        f"Separation: some values of {problem.design.response!r} are predicted perfectly by "
        f"{listing(names) or 'the intercept'}, so there is no maximum likelihood estimate."
    )


def _no_mode(problem: Problem, error: NoModeError) -> str:
    names, offset = (
        checks.separating_names(GlmRows(problem), error.columns),
        problem.design.sample.offset,
    )
    if (
        names == [] and offset is not None
    ):  # the response varies, so an intercept cannot separate it
        return (
            f"The offset runs from {offset.min():.4g} to {offset.max():.4g}, which no fit can "
            "follow. It is added to the linear predictor, so give the log of an exposure."
        )
    if names == []:  # only in a simulation: the entry points refuse such data
        return f"{problem.design.response!r} is the same in every row, so there is nothing to fit."
    way_out = "Use a proper prior, such as the default or Normal(1)"
    if names is None:
        held = listing(np.compress(error.columns, problem.free_names).tolist())
        where = " once some rows are held out" if error.held_out else ""
        return (
            f"The model of {held} has no finite fit{where}, through separation or dependent "
            f"columns. {way_out}."
        )
    if set(names) <= set(problem.always):
        way_out = "Terms in always= have a flat prior, so take these out of it"
    return f"{_separation(problem, names)} {way_out}."
