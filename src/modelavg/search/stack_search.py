"""Choosing how to find a stack's weights, and refusing the stacks that would mislead."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from modelavg._errors import InputError
from modelavg._parallel import Workers
from modelavg.design.problem import Problem
from modelavg.design.space import Models
from modelavg.holdout.linear import LinearHeldOut
from modelavg.holdout.scores import Candidates, HeldOut
from modelavg.search import stacking
from modelavg.search.limits import check_size
from modelavg.search.local_pricing import LocalPricer
from modelavg.search.pricing import TreePricer, has_price_tree
from modelavg.search.stacking import ListPricer, Stacked, evaluate_all, generate_columns, solve

SIGNED = ("none", "sum-to-one", "truncated")
"""The constraints whose weights may be negative, at least on the way."""

SEARCHES = ("auto", "exact", "local")
AUTO_SECONDS = 120.0
"""Estimated, on one core: "auto" searches locally where pricing every model would take longer."""
_MOST_SECONDS = 86400.0
_MOST_CELLS = 1 << 28
_PASSES = 10


def find_stack(
    problem: Problem,
    held_out: HeldOut,
    extra: Models,
    constraint: str,
    workers: Workers,
    search: str = "auto",
    auto_seconds: float = AUTO_SECONDS,
) -> Stacked:
    """`extra` models join the space's. A local search has an infinite gap."""
    space, per_model = problem.space, len(held_out.rows) * len(held_out.priors)
    if space.listed is not None and space.size * per_model > _MOST_CELLS:
        raise InputError(
            f"{int(space.size) * len(held_out.priors):,} listed candidates on "
            f"{len(held_out.rows):,} rows need {space.size * per_model * 8 / 1e9:.0f} GB. "
            "Give fewer models or priors."
        )
    linear = held_out if isinstance(held_out, LinearHeldOut) else None
    with_tree = linear is not None and space.listed is None and has_price_tree(linear)
    # Without a tree every pass refits every model, so one big matrix is better while it fits.
    few = space.size <= stacking.FEW_MODELS * (1 if with_tree else max(1, (1 << 20) // per_model))
    seconds = (
        (1 if few else _PASSES) * space.size * (per_model + 50) * (1e-9 if with_tree else 2e-7)
    )
    local = search == "local" or (search == "auto" and seconds > auto_seconds)
    local &= space.size > stacking.FEW_MODELS
    if space.listed is not None or (few and not local) or constraint in SIGNED:
        parts = list(evaluate_all(held_out, space, workers))
        parts += [held_out.evaluate(extra)] if len(extra) else []
        return solve(Candidates.join(parts), held_out, constraint)
    first = Models.join([space.model([]), extra])
    if local:
        found = generate_columns(
            held_out, LocalPricer(problem, held_out), first, constraint, workers
        )
        return replace(found, solution=replace(found.solution, gap=math.inf))
    check_size(space.size, seconds, _MOST_SECONDS, "Use search='local', or set max_terms.")
    pricer = TreePricer(linear, space) if linear and with_tree else ListPricer(held_out, space)
    return generate_columns(held_out, pricer, first, constraint, workers)


def refuse_leaky_list(
    problem: Problem, held_out: HeldOut, constraint: str, leaves_one_out: bool
) -> None:
    space, n_rows = problem.space, len(np.unique(held_out.rows))
    distinct = space.size if space.listed is None else round(space.listed.share.sum())
    if (count := distinct * len(set(held_out.priors))) >= n_rows:
        raise InputError(
            f"constraint={constraint!r} needs more held-out rows than candidates, or it can fit "
            f"any response; there are {n_rows:,} rows and {count:.6g} candidates. "
            "Use constraint='simplex', or fewer candidates."
        )
    has_empty = space.listed is None or not space.listed.columns.any(axis=1).all()
    if leaves_one_out and has_empty and problem.design.intercept and problem.n_base == 1:
        raise InputError(
            f"constraint={constraint!r} would leak: the intercept-only model's leave-one-out "
            "prediction is a linear function of the held-out response, which negative weights "
            "exploit. Use constraint='simplex', or leave that model out, or use folds."
        )


def refuse_leaky_weights(
    objective: float, training: float, rounding: float, constraint: str, share: float = 0.85
) -> None:
    """An honest leave-one-out error is above the training error, so one well below has leaked."""
    if objective < (share if constraint in SIGNED else 0.25) * training - rounding:
        raise InputError(
            f"constraint={constraint!r} leaks here: free weights combine these candidates' "
            "leave-one-out predictions into the held-out response itself. "
            "Use constraint='simplex', or folds."
        )
