"""Weights for the columns of a file."""

import math
from typing import Any

import pandas as pd

from modelavg import weights
from modelavg._errors import InputError, check_choice
from modelavg.cli.cells import as_numbers, as_values
from modelavg.cli.doubts import check_numbers
from modelavg.cli.identifiers import looks_like_identifier
from modelavg.cli.options import Source, Weighing
from modelavg.cli.table import read_table, require

_OWN_OPTIONS = {
    "least-squares": {"target": "--target", "constraint": "--constraint"},
    "log-score": {},
    "pseudo-bma": {"bootstrap": "--[no-]bootstrap", "random_state": "--seed"},
}


def weigh(source: Source, asked: Weighing) -> weights.Weights:
    method = asked.method or "least-squares"
    check_choice("--method", method, _OWN_OPTIONS)
    keywords: dict[str, Any] = {}
    for owner, options in _OWN_OPTIONS.items():
        for name, flag in options.items():
            if (value := getattr(asked, name)) is not None:
                if owner != method:
                    raise InputError(f"{flag} is only for --method {owner}.")
                keywords[name] = value
    if method == "least-squares" and asked.target is None:
        raise InputError(
            "For columns of predictions, give the observed values as --target COLUMN. For log "
            "densities, give --method log-score or --method pseudo-bma."
        )

    table = read_table(source)
    if (as_numbers(pd.Series(table.columns, dtype=object), source) % 1 > 0).all():
        raise InputError(
            f"The first row holds numbers, such as {table.columns[0]}, and not names. Add a row "
            "above it that names each column."
        )
    require(table, "--drop", asked.drop or [])
    table = table.drop(columns=asked.drop or [])
    table = pd.DataFrame({name: _numbers(table[name], source, method) for name in table})
    keywords.pop("target", None)
    for flag, key, column in (
        ("--target", "y", asked.target),
        ("--counts", "counts", asked.counts),
    ):
        if column is not None:
            require(table, flag, [column])
            keywords[key] = table.pop(column)
    for name in table:
        if looks_like_identifier(table[name]):
            raise InputError(
                f"Column {name!r} looks like an identifier, not a model. Leave it out with --drop, "
                "or rename it."
            )
    return getattr(weights, method.replace("-", "_"))(table, **keywords)


def _numbers(column: pd.Series, source: Source, method: str) -> pd.Series:
    column = as_values(column, source, codes_too=True)
    check_numbers(column, source, " --drop leaves out a column that is not a model's.")
    if (absent := column.isna()).any():
        raise InputError(
            f"Column {column.name!r} has no value in row {absent.idxmax()}. Every model needs one "
            "in every row: fill it in, delete the row, or --drop the column."
        )
    # A log density may be -inf. The library would count rows from 0, and not as the file does.
    if (infinite := (column.abs() if method == "least-squares" else column) == math.inf).any():
        row = infinite.idxmax()
        raise InputError(f"Column {column.name!r} is {column[row]} in row {row}. Correct it.")
    return column
