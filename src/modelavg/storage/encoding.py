"""How rows of data become design columns. This is the only part of a file that holds code."""

from __future__ import annotations

import numpy as np
import pandas as pd

from modelavg.design.allowlist import read_expression, standalone_code
from modelavg.design.coding import Part, column_name
from modelavg.design.encoder import Encoder
from modelavg.design.expressions import Expression
from modelavg.design.records import Design, Sample, Term, WrittenModel
from modelavg.design.variables import Variable
from modelavg.storage.archive import Field, Record
from modelavg.storage.values import read_value, write_value


def write_encoding(encoder: Encoder, design: Design) -> Record:
    return {
        "intercept": design.intercept,
        "response": _write_variable(encoder.response),
        "variables": {str(key): _write_variable(one) for key, one in encoder.variables.items()},
        "columns": [
            [{"variable": p.variable, "which": p.which, "label": p.label} for p in recipe]
            for recipe in encoder.recipes
        ],
        "terms": [
            {"name": term.name, "columns": term.columns, "margins": term.margins}
            for term in design.terms
        ],
        "formulas": design.written
        and [{"terms": model.terms, "columns": model.columns} for model in design.written],
        "arguments": encoder.arguments,
    }


def read_encoding(field: Field) -> tuple[Encoder, Design]:
    """The design has no rows."""
    response = _read_variable(field["response"])
    variables = {int(key): _read_variable(one) for key, one in field["variables"].items()}
    recipes = tuple(
        tuple(_read_part(part, variables) for part in recipe) for recipe in field["columns"]
    )
    field["columns"].require(all(recipes), "each have a part")
    arguments = {key: name.optional(Field.text) for key, name in field["arguments"].items()}
    terms, width = list(field["terms"]), len(recipes)

    def formulas(models: Field) -> tuple[WrittenModel, ...]:
        return tuple(
            WrittenModel(one["terms"].counts(len(terms)), one["columns"].counts(width))
            for one in models
        )

    design = Design(
        sample=Sample(np.empty((0, 0)), np.empty(0)),
        response=response.expression.name,
        intercept=field["intercept"].flag(),
        columns=tuple(map(column_name, recipes)),
        terms=tuple(
            Term(
                one["name"].text(), one["columns"].counts(width), one["margins"].counts(len(terms))
            )
            for one in terms
        ),
        written=field["formulas"].optional(formulas),
        rows=np.empty(0, int),
        row_labels=pd.RangeIndex(0),
        groups=None,
        positive=response.levels[1] if response.levels else None,
        classes=response.levels,
        notes=(),
    )
    owned = {column for term in design.terms for column in term.columns}
    field["terms"].require(len(owned) == width, "hold every column between them")
    return Encoder(variables, recipes, arguments, response), design


def _write_variable(variable: Variable) -> Record:
    expression = variable.expression
    return {
        "name": expression.name,
        "inputs": expression.columns,
        "code": expression.code and standalone_code(expression),
        "learnt": write_value(variable.states) if variable.states else None,
        "levels": variable.levels and write_value(list(variable.levels)),
        "basis": variable.fields,
        "rowwise": variable.rowwise,
    }


def _read_variable(field: Field) -> Variable:
    name, inputs = field["name"].text(), field["inputs"].texts()
    field["inputs"].require(inputs, "name a column")
    code = field["code"].optional(Field.text)
    levels = field["levels"].optional(lambda levels: tuple(map(read_value, levels)))
    field["levels"].require(levels is None or len(set(levels)) == len(levels) > 0, "be distinct")
    field["basis"].require(code or field["basis"].value is None, "come with code")
    return Variable(
        Expression(name, inputs) if code is None else read_expression(name, inputs, code),
        states=dict(read_value(field["learnt"]) or {}),
        levels=levels,
        fields=field["basis"].optional(Field.texts),
        rowwise=field["rowwise"].flag(),
    )


def _read_part(field: Field, variables: dict[int, Variable]) -> Part:
    key = field["variable"].count()
    field["variable"].require(key in variables, "be one of the variables")
    choices = variables[key].levels or variables[key].fields or [None]
    return Part(key, field["which"].count(len(choices)), field["label"].text())
