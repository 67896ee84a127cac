"""From options to the arguments of `bma`, `stack` or `compare`."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

import pandas as pd

from modelavg._errors import InputError
from modelavg.cli.cells import as_factor, as_values, is_text, merged, tidy
from modelavg.cli.doubts import check_column, check_numbers
from modelavg.cli.identifiers import looks_like_identifier, refuse_identifier
from modelavg.cli.options import Columns, Fitting, Source
from modelavg.cli.priors import parse_model_prior, parse_prior
from modelavg.cli.table import read_table, require
from modelavg.design.formula import AllColumns, Formulas, parse
from modelavg.design.frames import Frame

_COLUMN_KEYWORDS = ("precision", "counts", "offset", "trials", "groups")

Formula = AllColumns | str | list[str]


class Job(NamedTuple):
    formula: Formula
    data: Any
    keywords: dict[str, Any]


def prepare(source: Source, columns: Columns, fitting: Fitting, **own: Any) -> Job:
    """Only the options that were given are passed on, so the defaults stay the library's."""
    keywords = {name: value for name, value in (asdict(fitting) | own).items() if value is not None}
    formula = _formula(columns)
    if fitting.prior:
        keywords["prior"] = [parse_prior(text) for text in fitting.prior]
    if "model_prior" in keywords:
        keywords["model_prior"] = parse_model_prior(keywords["model_prior"])
    if keywords.get("cv", "").isdecimal():
        keywords["cv"] = int(keywords["cv"])
    table = _as_declared(read_table(source, columns.factor or ()), source, columns)

    named = {key: keywords[key] for key in _COLUMN_KEYWORDS if keywords.get(key) in table}
    formulas = parse(formula, Frame(table), reserved=list(named.values()))
    in_use = _columns_in_use(formulas, named)
    checked = list(in_use.items())
    for method in model_formulas(keywords):
        checked += _columns_in_use(parse(method, Frame(table), list(named.values())), {}).items()
    for name, is_factor in dict.fromkeys(checked):
        check_column(table[name], source, is_factor or name in (columns.factor or ()))
    declared = {*(columns.numeric or ()), *(fitting.always or ())}
    suspects = [
        name for name in in_use if name not in declared and looks_like_identifier(table[name])
    ]
    if suspects:
        # A column that a formula names is wanted. One that only `.` brings in may not be.
        wanted = _columns_in_use(parse(formula, Frame(table), [*named.values(), *suspects]), named)
        for name in suspects:
            if name not in wanted:
                refuse_identifier(name)

    if fitting.trials and fitting.trials.isdecimal() and "trials" not in named:
        keywords["trials"] = int(fitting.trials)
    if fitting.positive is not None:
        response = table[list(formulas.response.columns)]
        keywords["positive"] = _label(fitting.positive, response, source)
    return Job(formula, table, keywords)


def model_formulas(keywords: Mapping[str, Any]) -> list[str]:
    """Those of `compare`'s methods that are the formula of one model."""
    return [method for method in keywords.get("methods", ()) if "~" in method]


def _formula(columns: Columns) -> Formula:
    if columns.target is not None and not columns.formula:
        return AllColumns(tidy(columns.target))
    if columns.target is not None or not columns.formula:
        raise InputError("Give either --target COLUMN or --formula, such as 'y ~ a + b'.")
    return columns.formula[0] if len(columns.formula) == 1 else columns.formula


def _as_declared(table: pd.DataFrame, source: Source, columns: Columns) -> pd.DataFrame:
    drop, factor, numeric = columns.drop or [], columns.factor or [], columns.numeric or []
    for flag, names in (("--drop", drop), ("--factor", factor), ("--numeric", numeric)):
        require(table, flag, names)
    for name in set(factor) & set(numeric):
        raise InputError(f"Column {name!r} is both a --factor and --numeric. Choose one.")
    if source.merge_labels:
        for name in table:
            if is_text(table[name]) or _has_text_categories(table[name]):
                table[name] = merged(table[name])
    for name in factor:
        table[name] = as_factor(table[name], source)
    for name in numeric:
        table[name] = as_values(table[name].astype(object), source, codes_too=True).infer_objects()
        check_numbers(table[name], source)
    return table.drop(columns=drop)


def _has_text_categories(column: pd.Series) -> bool:
    return column.dtype == "category" and is_text(column.cat.categories)


def _columns_in_use(formulas: Formulas, named: Mapping[str, str]) -> dict[str, bool]:
    """Each with whether the user has said that it holds labels."""
    uses = [(name, each.declares_factor) for each in formulas.leaves for name in each.columns]
    uses += [(name, keyword == "groups") for keyword, name in named.items()]
    # The last use of a name stays, which is a plain one if there is any.
    return dict(sorted(uses, key=lambda use: not use[1]))


def _label(text: str, response: pd.DataFrame, source: Source) -> object:
    """A shell has only text, where the response may hold numbers or booleans."""
    text = tidy(text)
    if response.isin([text]).any(axis=None):
        return text
    (value,) = as_values(pd.Series([text]), source).tolist()
    return text if pd.isna(value) else value
