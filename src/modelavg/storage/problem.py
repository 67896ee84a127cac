"""What was searched: the working columns, their cross-products, and the space of models."""

from __future__ import annotations

from modelavg.design.problem import Problem
from modelavg.design.records import Design
from modelavg.design.response import FAMILIES
from modelavg.design.scaling import Reduction, Scaling
from modelavg.design.space import Models, Space
from modelavg.storage.archive import Field, Record

_KINDS = ("all", "nested", "full", "single", "written")


def write_problem(problem: Problem) -> Record:
    reduction, space = problem.reduction, problem.space
    scaling = reduction.scaling
    return {
        "family": problem.family,
        "rows": {"used": problem.n_rows, "counted": problem.n, "dropped": problem.dropped_rows},
        "working": {
            "columns": scaling.columns,
            "centre": scaling.centre,
            "scale": scaling.scale,
            "response_centre": scaling.y_centre,
            "response_scale": scaling.y_scale,
            "base": problem.n_base,
            "factor": reduction.factor,
            "rounding": reduction.noise,
        },
        "space": {
            "kind": problem.kind,
            "always": problem.always,
            "terms": [
                {"name": name, "columns": columns, "margins": sorted(margins)}
                for name, columns, margins in zip(
                    space.names, space.columns, space.margins, strict=True
                )
            ],
            "max_terms": space.max_terms,
            "max_columns": space.max_columns,
            "listed": None if space.listed is None else write_models(space.listed),
        },
        "dropped_columns": problem.dropped_columns,
        "dependent_columns": problem.dependent_columns,
        "notes": problem.notes,
    }


def read_problem(field: Field, design: Design) -> Problem:
    rows, working, space = field["rows"], field["working"], field["space"]
    columns = working["columns"].places(len(design.columns), None)
    width = design.intercept + len(columns)
    scaling = Scaling(
        intercept=design.intercept,
        columns=columns,
        centre=working["centre"].floats(len(columns)),
        scale=working["scale"].floats(len(columns)),
        y_centre=working["response_centre"].number(),
        y_scale=working["response_scale"].number(),
    )
    factor, noise = working["factor"].floats(None, width + 1), working["rounding"].floats(width + 1)
    n_base = working["base"].count(width + 1)
    return Problem(
        design=design,
        family=field["family"].text(*FAMILIES),
        reduction=Reduction(scaling, factor, noise),
        n_rows=rows["used"].count(),
        n=rows["counted"].number(),
        n_base=n_base,
        space=_read_space(space, width - n_base, [term.name for term in design.terms]),
        always=space["always"].texts(),
        kind=space["kind"].text(*_KINDS),
        dropped_rows=rows["dropped"].count(),
        dropped_columns=field["dropped_columns"].texts(),
        dependent_columns=field["dependent_columns"].texts(),
        notes=field["notes"].texts(),
    )


def write_models(models: Models) -> Record:
    columns = None if models.columns is models.terms else models.columns
    return {"terms": models.terms, "columns": columns, "share": models.share}


def read_models(field: Field, n_terms: int, n_columns: int) -> Models:
    terms = field["terms"].masks(None, n_terms)
    alike = field["columns"].value is None and n_terms == n_columns
    columns = terms if alike else field["columns"].masks(len(terms), n_columns)
    return Models(terms, columns, field["share"].floats(len(terms)))


def _read_space(field: Field, n_columns: int, known: list[str]) -> Space:
    terms = list(field["terms"])
    names = tuple(term["name"].text() for term in terms)
    field["terms"].require(set(names) <= set(known), "be terms of the encoding")
    return Space(
        names=names,
        columns=tuple(term["columns"].counts(n_columns) for term in terms),
        margins=tuple(frozenset(term["margins"].counts(len(terms))) for term in terms),
        n_columns=n_columns,
        max_terms=field["max_terms"].count(),
        max_columns=field["max_columns"].count(),
        listed=field["listed"].optional(read_models, len(terms), n_columns),
    )
