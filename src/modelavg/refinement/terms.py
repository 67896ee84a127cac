"""The terms that elaboration can make, each as formula text and as values on the rows."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from modelavg._types import Floats

_KNOT_TOLERANCE = 1e-4  # of the sd: a constant is written with no more digits than this needs
_LEAST_TAIL = 5  # rows on each side of a knot


@dataclass(frozen=True, eq=False)
class Input:
    """A variable that elaborated terms are made from."""

    text: str
    name: str
    values: Floats = field(repr=False)
    """Rows by columns: a factor's dummies, or the one column of a number."""
    is_factor: bool = False
    centre: float = 0.0

    @functools.cached_property
    def centred(self) -> Floats:
        return self.values - self.centre

    @functools.cached_property
    def n_distinct(self) -> int:
        return 0 if self.is_factor else len(np.unique(self.values))

    def minus(self, constant: float) -> str:
        code = f"({self.text[1:-1]})" if self.text.startswith("{") else self.text
        if constant == 0:
            return code
        return f"{code} {'-' if constant > 0 else '+'} {abs(constant)!r}".removesuffix(".0")


@dataclass(frozen=True, eq=False)
class Term:
    text: str
    """As written in a formula."""
    name: str
    """As a result shows it."""
    kind: str
    """"given" by the user, or the shape of an elaborated term."""
    inputs: tuple[Input, ...]
    parts: tuple[Floats, ...] = field(repr=False)
    """Their product is the term's columns, which are too many to keep for all terms."""
    needs: frozenset[Term] = frozenset()
    """Terms that must be in any model that holds this one."""
    margins: frozenset[Term] = frozenset()
    """Terms that heredity would add, in a formula that had them."""

    @functools.cached_property
    def width(self) -> int:
        return max(part.shape[1] for part in self.parts)

    @property
    def columns(self) -> Floats:
        return functools.reduce(np.multiply, self.parts)


GIVEN = ("column", "given")
"""The kinds of the user's own terms: plain columns, and the rest."""
Model = frozenset[Term]


def union(models: Iterable[Model]) -> Model:
    return frozenset[Term]().union(*models)


def n_columns(terms: Iterable[Term]) -> int:
    return sum(term.width for term in terms)


def side_by_side(terms: Sequence[Term], n_rows: int) -> Floats:
    x, start = np.empty((n_rows, n_columns(terms)), order="F"), 0
    for term in terms:
        x[:, start : (start := start + term.width)] = term.columns
    return x


def quantiles(values: Floats, counts: Floats | None, levels: Sequence[float]) -> list[float]:
    """Values of the data, so that they move with its units, rounded to be read in a formula."""
    found = np.quantile(values, levels, weights=counts, method="inverted_cdf")
    spread = math.sqrt(
        np.average((values - np.average(values, weights=counts)) ** 2, weights=counts)
    )
    digits = math.ceil(-math.log10(_KNOT_TOLERANCE * spread)) if spread else 0
    return [round(value, digits) for value in found.tolist()]


def monomial(inputs: Sequence[Input]) -> Term:
    """A product of centred numbers, with equal inputs side by side."""
    factors = []
    for one, repeats in groupby(inputs):
        power = len(list(repeats))
        base = f"({one.minus(one.centre)})" if one.centre else one.minus(0)
        factors.append(base if power == 1 else f"{base}**{power}")
    kinds = {(2, 1): "square", (3, 1): "cube", (2, 2): "product"}
    text, distinct = f"I({' * '.join(factors)})", tuple(dict.fromkeys(inputs))
    kind = kinds.get((len(inputs), len(distinct)), "triple")
    return Term(text, text, kind, distinct, tuple(one.centred for one in inputs))


def shapes(one: Input, counts: Floats | None, intercept: bool) -> Iterator[Term]:
    """Powers, signed roots and hinges of one number, as far as its distinct values tell apart."""
    for power in (2, 3):
        if one.n_distinct > power:
            yield monomial([one] * power)
    if one.n_distinct < 4:
        return
    x = one.values
    least, *knots = quantiles(x[:, 0], counts, (0, 0.25, 0.5, 0.75))
    # Anchored at the least value, a root bends like a logarithm but is defined for every new row.
    for anchor in dict.fromkeys([one.centre, least] if intercept else [0.0]):
        text = f"I(sign({one.minus(anchor)}) * sqrt(abs({one.minus(anchor)})))"
        yield Term(text, text, "root", (one,), (np.sign(x - anchor) * np.sqrt(abs(x - anchor)),))
    for knot in dict.fromkeys(knots):
        # Without an intercept the fit passes through the origin, and so must the hinge.
        below = knot < (one.centre if intercept else 0)
        sides = np.column_stack([x < knot, x > knot])
        if (sides.sum(axis=0) if counts is None else counts @ sides).min() >= _LEAST_TAIL:
            bound = np.minimum if below else np.maximum
            text = f"{bound.__name__}({one.minus(knot)}, 0)"
            yield Term(text, text, "hinge", (one,), (bound(x - knot, 0),))


def by_level(number: Input, factor: Input, margins: Model) -> Term:
    """A slope for each level. It comes with its margins, so the reference level cannot matter."""
    text, name = f"{number.text}:{factor.text}", f"{number.name}:{factor.name}"
    return Term(text, name, "product", (number, factor), (number.centred, factor.values), margins)
