"""From options to one call of `bma` or `stack`."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

import pandas as pd

from modelavg._errors import InputError
from modelavg.cli.cells import as_values
from modelavg.cli.doubts import check_column
from modelavg.cli.options import Fitting, Source
from modelavg.cli.priors import parse_prior
from modelavg.cli.table import read_table
from modelavg.design.formula import AllColumns, Formulas, parse
from modelavg.design.frames import Frame
from modelavg.result.average import Average

_COLUMN_KEYWORDS = ("precision", "counts", "offset", "trials", "groups")


def fit(method: Callable[..., Average], source: Source, fitting: Fitting, **own: Any) -> Average:
    """Only the options that were given are passed on, so the defaults stay the library's."""
    keywords = {name: value for name, value in (asdict(fitting) | own).items() if value is not None}
    formula = _formula(keywords.pop("target", None), keywords.pop("formula", []))
    if fitting.prior:
        keywords["prior"] = [parse_prior(text) for text in fitting.prior]

    table = read_table(source)
    named = {key: keywords[key] for key in _COLUMN_KEYWORDS if keywords.get(key) in table}
    formulas = parse(formula, Frame(table), reserved=list(named.values()))
    for name, is_factor in _columns_in_use(formulas, named).items():
        check_column(table[name], source, is_factor)
    if fitting.trials and fitting.trials.isdecimal() and "trials" not in named:
        keywords["trials"] = int(fitting.trials)
    if fitting.positive is not None:
        response = table[list(formulas.response.columns)]
        keywords["positive"] = _label(fitting.positive, response, source)
    return method(formula, table, **keywords)


def _formula(target: str | None, formulas: list[str]) -> AllColumns | str | list[str]:
    if (target is None) == (not formulas):
        raise InputError("Give either --target COLUMN or --formula, such as 'y ~ a + b'.")
    if target is not None:
        return AllColumns(target.strip())
    return formulas[0] if len(formulas) == 1 else formulas


def _columns_in_use(formulas: Formulas, named: Mapping[str, str]) -> dict[str, bool]:
    """Each with whether the user has said that it holds labels."""
    expressions = [formulas.response, *formulas.expressions.values()]
    uses = [(name, each.declares_factor) for each in expressions for name in each.columns]
    uses += [(name, keyword == "groups") for keyword, name in named.items()]
    # The last use of a name stays, which is a plain one if there is any.
    return dict(sorted(uses, key=lambda use: not use[1]))


def _label(text: str, response: pd.DataFrame, source: Source) -> object:
    """A shell has only text, where the response may hold numbers or booleans."""
    text = text.strip()
    if response.isin([text]).any(axis=None):
        return text
    (value,) = as_values(pd.Series([text]), source).tolist()
    return text if pd.isna(value) else value
