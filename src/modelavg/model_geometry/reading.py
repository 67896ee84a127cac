"""Models as their terms, from formulas, lists of names or a fit, with or without data."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from modelavg._errors import InputError
from modelavg._types import Floats
from modelavg.design.build import build_design
from modelavg.design.expressions import Expression
from modelavg.design.formula import _tokenize, parse
from modelavg.design.frames import Frame
from modelavg.design.records import Design
from modelavg.result.average import Average

Leaves = tuple[Expression, ...]
"""A term, as the variables whose product it is."""

_RESPONSE = "(no response)"


@dataclass(frozen=True)
class Model:
    terms: tuple[Leaves, ...]
    intercept: bool

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(":".join(leaf.name for leaf in leaves) for leaves in self.terms)

    @property
    def label(self) -> str:
        return " + ".join(self.names) or str(int(self.intercept))


def quoted(name: str) -> str:
    """A column's name as a formula writes it."""
    return name if name.isascii() and name.isidentifier() else f"`{name.replace('`', '``')}`"


def term_text(leaves: Iterable[Expression]) -> str:
    return ":".join(quoted(leaf.name) if leaf.code is None else leaf.name for leaf in leaves)


def formula_text(response: str, intercept: bool, terms: Iterable[str]) -> str:
    return f"{response} ~ {' + '.join([*([] if intercept else ['0']), *terms]) or '1'}"


class _Names(Frame):
    """For parsing alone. The response need not be a column, and without data any name is one."""

    def __init__(self, data: object) -> None:
        super().__init__({} if data is None else data)
        self.has_data = data is not None

    def __contains__(self, name: str) -> bool:
        return not self.has_data or super().__contains__(name)

    def require(self, name: str) -> None:
        pass


class Reader:
    def __init__(self, data: object) -> None:
        self.data, self._names = data, _Names(data)
        self._frame = None if data is None else Frame(data)

    @property
    def frame(self) -> Frame:
        if self._frame is None:
            raise InputError("This needs the terms' values: pass data to geometry.")
        return self._frame

    def model(self, given: Any) -> Model:
        """From a formula, with or without its response, or from a collection of term names."""
        if not isinstance(given, str):
            if not isinstance(given, Iterable):
                raise InputError(f"A model is a formula or a list of term names; got {given!r}.")
            given = " + ".join(self._term(str(name)) for name in given) or "1"
        tokens = list(_tokenize(given))
        if "." in tokens and self._frame is None:
            raise InputError(f"The '.' of {given!r} stands for columns: pass data to geometry.")
        text = given if "~" in tokens else f"{quoted(_RESPONSE)} ~ {given}"
        read = parse(text, self._names, ())
        if self._frame is not None:
            for column in (c for leaf in read.expressions.values() for c in leaf.columns):
                self._frame.require(column)
        terms = (tuple(read.expressions[v] for v in product) for product in read.models[0])
        return Model(tuple(terms), read.intercept)

    def design(self, models: Sequence[Model], intercept: bool) -> Design:
        """All their columns. The geometry has no use for a response, so the rows' numbers serve."""
        leaves = (leaf for model in models for term in model.terms for leaf in term)
        names = dict.fromkeys(column for leaf in leaves for column in leaf.columns)
        columns = {name: _values(self.frame.column(name)) for name in names}
        table = pd.DataFrame(columns | {_RESPONSE: np.arange(len(self.frame))}, self.frame.index)
        formulas = [
            formula_text(quoted(_RESPONSE), intercept, map(term_text, model.terms))
            for model in models
        ]
        return build_design(formulas, table)[0]

    def _term(self, name: str) -> str:
        is_column = name in self._names.names or not set(name) & set("(:{`")
        return quoted(name) if is_column else name


def _values(raw: Any) -> Any:
    """Without an index, since a repeated one cannot be aligned."""
    return raw.array if isinstance(raw, pd.Series) else raw


def fitted_models(fit: Average) -> tuple[list[Model], Floats]:
    """A fit's heaviest models, each with its weight summed over the priors."""
    encoder, design = fit._fit.encoder, fit._fit.problem.design
    leaves = {}
    for term in (term for term in design.terms if term.columns):
        # The longest recipe, since a factor may be absent from some of an interaction's columns.
        recipe = max((encoder.recipes[column] for column in term.columns), key=len)
        leaves[term.name] = tuple(encoder.variables[part.variable].expression for part in recipe)
    weights = fit.models.groupby("terms", sort=False)["weight"].sum()
    models = [Model(tuple(map(leaves.__getitem__, t)), design.intercept) for t in weights.index]
    return models, weights.to_numpy()
