"""What makes a valid fit suspect: a perfect fit, separation, a rare class, overdispersion."""

from __future__ import annotations

import math

import numpy as np

from modelavg._errors import listing
from modelavg._types import Bools, Ints
from modelavg.design.problem import Problem
from modelavg.design.space import Models
from modelavg.families.glm import BATCH, GlmFitter
from modelavg.families.newton import GlmBatch, GlmRows

_PERFECT = 1e-12
_RARE = 10
_MOST_PRUNED = 60


def perfect_fit_note(problem: Problem, best: Models) -> str | None:
    """Tries all columns if the rows allow, or else the best model's."""
    factor, design = problem.reduction.factor, problem.design
    roomy = problem.space.n_columns <= min(problem.dof - 2, problem.space.max_columns)
    if not roomy and best.columns.sum() > problem.dof - 2:
        return None
    used = np.flatnonzero(np.append(np.ones(problem.n_base, dtype=bool), best.columns[0] | roomy))
    lengths = np.linalg.norm(factor, axis=0)
    unit, response = factor[:, used] / lengths[used], factor[:, -1] / lengths[-1]
    if roomy and np.sum(response[len(used) :] ** 2) > _PERFECT:
        return None
    shares = np.linalg.lstsq(unit, response, rcond=1e-12)[0]
    if np.sum((response - unit @ shares) ** 2) > _PERFECT:
        return None
    slopes = used[(np.abs(shares) > 1e-5) & (used >= design.intercept)] - design.intercept
    names = listing(design.columns[column] for column in problem.reduction.scaling.columns[slopes])
    return (
        f"Perfect fit: {design.response!r} is an exact linear function of {names}. "
        "That is likely leakage from the response."
    )


def separating_names(rows: GlmRows, within: Bools | None = None) -> list[str] | None:
    """The columns of a small model, among those `within`, that has no maximum likelihood estimate.

    `None` if there is none. Where columns are about as many as rows, any response is separable,
    so only single columns are tried.
    """
    problem, names = rows.problem, rows.problem.free_names
    known_to_fail = within is not None
    within = np.ones(len(names), dtype=bool) if within is None else within
    if _diverges(rows, np.zeros((1, 0), dtype=int))[0]:
        return list(problem.always)
    columns = np.flatnonzero(within)
    roomy = known_to_fail or len(columns) <= min(problem.dof / 2, 200)
    if roomy and problem.dependent_columns:
        columns = columns[_independent(rows, columns)]
    if roomy and not _diverges(rows, columns[None])[0]:
        return None
    step = max(1, BATCH // len(rows.y))
    singles = np.flatnonzero(within)[:, None]
    alone = [_diverges(rows, singles[at : at + step]) for at in range(0, len(singles), step)]
    if (found := singles[np.concatenate([np.zeros(0, dtype=bool), *alone]), 0]).size or not roomy:
        return [names[column] for column in found] or None
    for column in columns[::-1] if len(columns) <= _MOST_PRUNED else ():
        if _diverges(rows, columns[columns != column][None])[0]:
            columns = columns[columns != column]
    return [names[column] for column in columns]


def rare_class_note(rows: GlmRows) -> str | None:
    design = rows.problem.design
    counts = [rows.weight @ (1 - rows.y), rows.weight @ rows.y]
    rare = int(np.argmin(counts))
    if not rows.link.is_logit or counts[rare] >= min(_RARE, 0.2 * sum(counts)):
        return None
    label = listing([design.classes[rare]]) if design.classes else ("'failure'", "'success'")[rare]
    return (
        f"Rare class: {label} occurs {counts[rare]:.10g} times in {sum(counts):.10g}, so the fit "
        "leans on its prior."
    )


def overdispersion_note(fitter: GlmFitter, model: Models) -> str | None:
    """By Pearson's statistic for the best model, where it is both large and beyond chance."""
    rows = fitter.rows
    dof = rows.problem.n - rows.problem.n_base - model.columns.sum()
    if rows.link.is_logit or dof < 1:
        return None
    mean = np.maximum(rows.link.mean(fitter.means(model)[0] @ rows.columns + rows.offset), 1e-100)
    ratio = rows.weight @ ((rows.y - mean) ** 2 / mean) / dof
    if ratio < max(1.5, 1 + 3 * math.sqrt(2 / dof)):
        return None
    return (
        f"Overdispersion: {rows.problem.design.response!r} varies {ratio:.3g} times as much as a "
        "Poisson count would. Evidence for terms is overstated, and intervals are too narrow."
    )


def _diverges(rows: GlmRows, columns: Ints) -> Bools:
    batch = GlmBatch.build(rows, columns, None)
    targets = batch.targets(rows.base_start)
    modes = batch.solve(rows.weight, targets, np.zeros((len(targets.model), 1)), False)
    diverges = np.zeros(len(columns), dtype=bool)
    diverges[targets.model] = np.isnan(modes.objective[:, 0])
    return diverges


def _independent(rows: GlmRows, columns: Ints) -> Bools:
    from scipy.linalg import qr

    upper, order = qr(rows.plain.residual[:, columns], mode="r", pivoting=True)
    return np.isin(
        np.arange(len(columns)),
        order[: np.sum(np.abs(upper.diagonal()) > 1e3 * rows.plain.noise.max())],
    )
