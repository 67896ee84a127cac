"""The record of a search, in plain values, and what a later search reads back from it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from modelavg._errors import InputError
from modelavg.refinement.library import Library
from modelavg.refinement.rounds import Stage
from modelavg.refinement.terms import Model, Term, union
from modelavg.result.average import Average

_LEAST_INCLUSION = 0.1


def path_table(
    library: Library,
    stages: Sequence[Stage],
    fit: Average,
    final_terms: Sequence[Term],
    earlier: pd.DataFrame | None,
) -> pd.DataFrame:
    """A row for each stack and one for the final average, after those of the `earlier` path."""

    def texts(terms: Iterable[Term]) -> tuple[str, ...]:
        return tuple(term.text for term in library.ordered(terms))

    steps: list[tuple[str, int, Iterable[Term], Iterable[Term], float]] = []
    # Only the stacks lose the rows that have no group.
    n_rows = {"stack": len(library.design.rows), "bma": fit._problem.n_rows}
    for stage in stages:
        heaviest, kept = stage.region[0], union(stage.region)
        steps.append(
            ("stack", stage.stacked.n_models, kept, heaviest, stage.stacked.weights[heaviest])
        )
    inclusion, top = fit.inclusion, fit.models.iloc[0]
    likely = [term for term in final_terms if inclusion.get(term.name, 0) >= _LEAST_INCLUSION]
    best = [term for term in final_terms if term.name in top["terms"]]
    steps.append(("bma", fit.diagnostics.n_models, likely, best, float(top["weight"])))

    records = [] if earlier is None else earlier.to_dict("records")
    before = records[-1]["terms"] if records else texts(library.given)
    for method, n_models, terms, model, weight in steps:
        now = texts(terms)
        records.append(
            {
                "rows": n_rows[method],
                "method": method,
                "models": n_models,
                "terms": now,
                "added": tuple(text for text in now if text not in before),
                "dropped": tuple(text for text in before if text not in now),
                "heaviest": texts(model),
                "weight": weight,
            }
        )
        before = now
    return pd.DataFrame(records, pd.RangeIndex(1, len(records) + 1, name="round"))


def earlier_path(resume: Any) -> pd.DataFrame | None:
    if resume is None:
        return None
    if not isinstance(resume, Average) or resume.path is None:
        raise InputError("resume must be an earlier result of refine, or None to start afresh.")
    return resume.path


def resumed_models(library: Library, earlier: pd.DataFrame | None) -> list[Model]:
    """The most probable model of the earlier result, and the one with all its likely terms."""
    if earlier is None:
        return []
    last = earlier.iloc[-1]
    return [library.earlier_model(last[column]) for column in ("heaviest", "terms")]


def earlier_terms(earlier: pd.DataFrame | None) -> list[str]:
    return [] if earlier is None else [*earlier["terms"].iloc[-1], *earlier["heaviest"].iloc[-1]]
