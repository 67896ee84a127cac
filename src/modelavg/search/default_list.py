"""The candidates of a default stack: all subsets, but only as many as the rows can choose among."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from modelavg._types import Floats
from modelavg.design.problem import Problem
from modelavg.design.space import Models
from modelavg.families.linear import regress_out_base
from modelavg.search.tree import MOST_COLUMNS

LOG_MODELS_PER_ROW = 0.3
"""A stack overfits in step with log(candidates) / rows. docs/stacking.md has the measurements."""
_FALSE_ALARM = 0.2  # lenient, since a false alarm only adds one candidate


def against_overfitting(problem: Problem) -> tuple[Problem, Models]:
    """The problem with its subsets capped, and up to two larger models for truths beyond that."""
    space, none = problem.space, problem.space.model([])[:0]
    allowed = math.exp(min(LOG_MODELS_PER_ROW * (problem.dof + 1), 400))
    if space.size <= allowed or len(space.names) < 2:
        return problem, none
    most = 1
    while replace(space, max_terms=most + 1).size <= allowed and space.n_columns <= MOST_COLUMNS:
        most += 1
    larger = {}
    if most < len(strong := _strong_terms(problem)):
        larger["the model of the clearly strong terms"] = space.model(strong)
    if space.n_columns <= 0.55 * problem.dof and len(strong) < len(space.names):
        larger["the full model"] = space.model(range(len(space.names)))
    note = (
        f"Subsets are capped at max_terms={most + len(problem.always)}: with so few rows, more "
        "candidates would overfit the stack. "
        + (f"Also on the list: {' and '.join(larger)}. " if larger else "")
        + "Set max_terms or prior to choose for yourself."
    )
    capped = replace(problem, space=replace(space, max_terms=most))
    return capped.noted(note), Models.join([none, *larger.values()])


def _strong_terms(problem: Problem) -> list[int]:
    """The longest start of the forward path whose gain noise cannot explain, after Bonferroni."""
    from scipy.special import betainc

    space, plain = problem.space, regress_out_base(problem)
    residual, dof = plain.residual.copy(), problem.n - problem.n_base
    least_rss = plain.noise[-1] ** 2
    path: list[int] = []
    kept, kept_size, kept_rss, size = 0, 0, max(plain.lengths[-1] ** 2, least_rss), 0

    def basis(term: int) -> Floats | None:
        columns = list(space.columns[term])
        if len(columns) == 1:
            length = np.linalg.norm(residual[:, columns[0]])
            return residual[:, columns] / length if length > plain.noise[columns[0]] else None
        vectors, upper = np.linalg.qr(residual[:, columns])
        return vectors if (np.abs(upper.diagonal()) > plain.noise[columns]).all() else None

    while kept_rss > least_rss and len(path) < kept + 20:
        gains = {
            term: (np.sum((residual[:, -1] @ vectors) ** 2) / vectors.shape[1], vectors)
            for term in range(len(space.names))
            if term not in path and space.margins[term] <= set(path)
            if size + space.widths[term] <= problem.dof - 2 and (vectors := basis(term)) is not None
        }
        if not gains:
            break
        path.append(max(gains, key=lambda term: gains[term][0]))
        vectors = gains[path[-1]][1]
        residual -= vectors @ (vectors.T @ residual)
        size, rss = size + vectors.shape[1], max(np.sum(residual[:, -1] ** 2), least_rss)
        steps, chance = (
            len(path) - kept,
            betainc((dof - size) / 2, (size - kept_size) / 2, min(rss / kept_rss, 1)),
        )
        if chance * math.comb(len(space.names) - kept, steps) * steps * (steps + 1) < _FALSE_ALARM:
            kept, kept_size, kept_rss = len(path), size, rss
    return path[:kept]
