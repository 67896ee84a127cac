"""The steps that `bma` and `stack` share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral

import numpy as np

from modelavg._errors import AllSingularError, InputError, listing, warn
from modelavg.design.problem import Problem
from modelavg.design.space import Models
from modelavg.priors.coefficients import Normal, Prior

RandomState = int | np.random.Generator | np.random.RandomState | None

_PERFECT = 1e-12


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


def within_rows(problem: Problem, priors: tuple[Prior, ...], least_dof: int) -> Problem:
    """Refuse too few rows, and cap the models that they cannot support."""
    problem.require_rows(least_dof)
    if problem.kind in ("all", "nested"):
        return problem.leaving_dof(2)
    # The user named these models, and a ridge can fit any number of columns.
    return problem if all(isinstance(p, Normal) for p in priors) else problem.leaving_dof(1)


def note_perfect_fit(problem: Problem, best: Models) -> Problem:
    """Warn if the columns give the response exactly: all of them if rows allow, or the best model's."""
    n_base, factor = problem.n_base, problem.reduction.factor
    roomy = problem.space.n_columns <= problem.dof - 2
    if not roomy and best.columns.sum() > problem.dof - 2:
        return problem
    used = np.flatnonzero(np.append(np.ones(n_base, dtype=bool), best.columns[0] | roomy))
    lengths = np.linalg.norm(factor, axis=0)
    if roomy and np.sum(factor[len(used) :, -1] ** 2) > _PERFECT * lengths[-1] ** 2:
        return problem
    unit = factor[:, used] / lengths[used]
    shares = np.linalg.lstsq(unit, factor[:, -1] / lengths[-1], rcond=1e-12)[0]
    if np.sum((factor[:, -1] / lengths[-1] - unit @ shares) ** 2) > _PERFECT:
        return problem
    design = problem.design
    slopes = used[(np.abs(shares) > 1e-5) & (used >= design.intercept)] - design.intercept
    names = listing(design.columns[column] for column in problem.reduction.scaling.columns[slopes])
    note = (
        f"Perfect fit: {design.response!r} is an exact linear function of {names}. "
        "That is likely leakage from the response."
    )
    warn(note)
    return problem.noted(note)


@contextmanager
def explaining_singular(problem: Problem) -> Iterator[None]:
    try:
        yield
    except AllSingularError:
        raise InputError(
            f"Every model is singular{_dependence(problem)}. Leave a dependent column out, or use "
            "models='all' or a prior such as Normal(1)."
        ) from None


def note_singular(problem: Problem, n_fitted: int) -> Problem:
    """In a list of the user's own, a model that gets no weight for being singular is a surprise."""
    lost = int(problem.space.size) - n_fitted
    if problem.kind != "written" or lost <= 0:
        return problem
    note = f"{lost} of the listed models are singular and get no weight{_dependence(problem)}."
    warn(note)
    return problem.noted(note)


def _dependence(problem: Problem) -> str:
    names = problem.dependent_columns
    return f": {listing(names, 20)} are linearly dependent" if names else ""
