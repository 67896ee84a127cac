"""Which design columns the terms of a formula give."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from modelavg._errors import InputError, listing
from modelavg.design.formula import Formulas, Product
from modelavg.design.records import Term, WrittenModel
from modelavg.design.variables import Variable


class Part(NamedTuple):
    """One column of a variable: a level's indicator, a basis function, or the numbers."""

    variable: int
    which: int
    label: str


Recipe = tuple[Part, ...]
"""A design column, as the parts whose product it is."""

_Block = dict[int, bool]
"""Some factors of a term, each with whether it keeps its reference level."""


@dataclass(frozen=True)
class Layout:
    recipes: tuple[Recipe, ...]
    columns: tuple[str, ...]
    terms: tuple[Term, ...]
    written: tuple[WrittenModel, ...] | None


def lay_out(formulas: Formulas, variables: Mapping[int, Variable]) -> Layout:
    """Code each formula as if it stood alone, and take the union of their terms and columns."""
    coded = [_code(model, formulas.intercept, variables) for model in formulas.models]
    union: dict[Product, dict[Recipe, None]] = defaultdict(dict)
    for model in coded:
        for product, recipes in model.items():
            union[product].update(dict.fromkeys(recipes))
    all_recipes = tuple(dict.fromkeys(itertools.chain.from_iterable(union.values())))
    column_at = {recipe: position for position, recipe in enumerate(all_recipes)}
    term_at = {product: position for position, product in enumerate(union)}

    columns = tuple(map(column_name, all_recipes))
    terms = tuple(
        Term(
            ":".join(variables[variable].expression.name for variable in product),
            tuple(column_at[recipe] for recipe in recipes),
            margins,
        )
        for (product, recipes), margins in zip(union.items(), _margins(list(union)), strict=True)
    )
    for names in (columns, [term.name for term in terms]):
        if clashes := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(
                f"Two different terms or columns would both be named {listing(clashes)}. "
                "Rename the data's column, or the level, of that name."
            )
    written = tuple(
        WrittenModel(
            tuple(term_at[product] for product in model),
            tuple(column_at[recipe] for recipes in model.values() for recipe in recipes),
        )
        for model in coded
    )
    return Layout(all_recipes, columns, terms, written if formulas.is_list else None)


def column_name(recipe: Recipe) -> str:
    return ":".join(part.label for part in recipe)


def _margins(products: Sequence[Product]) -> Iterator[tuple[int, ...]]:
    starting_with = defaultdict(list)
    for position, product in enumerate(products):
        starting_with[product[0]].append((position, frozenset(product)))
    for product in products:
        whole = frozenset(product)
        candidates = (pair for first in product for pair in starting_with[first])
        yield tuple(sorted(position for position, part in candidates if part < whole))


def _code(
    model: list[Product], intercept: bool, variables: Mapping[int, Variable]
) -> dict[Product, list[Recipe]]:
    """Each term's columns span what it adds to the intercept and the terms of lower degree."""
    spanned: set[frozenset[int]] = {frozenset()} if intercept else set()
    coded: dict[Product, list[Recipe]] = {product: [] for product in model}
    for product in sorted(model, key=len):
        factors = [variable for variable in product if variables[variable].levels is not None]
        numeric = frozenset(product).difference(factors)
        for block in _blocks(factors, numeric, spanned):
            parts = [
                _parts(variable, variables[variable], block.get(variable, False))
                for variable in product
                if variable in numeric or variable in block
            ]
            # The first variable varies fastest, as in R.
            coded[product] += [recipe[::-1] for recipe in itertools.product(*parts[::-1])]
    return coded


def _blocks(
    factors: list[int], numeric: frozenset[int], spanned: set[frozenset[int]]
) -> list[_Block]:
    """patsy's rule, which formulaic shares; adds to `spanned`.

    A term spans one product of contrasts for each subset of its factors. Those not yet spanned are
    merged where they can be: a block, and the same block times a factor's contrasts, are that
    block times all the factor's levels.
    """
    blocks: list[_Block] = []
    for size in range(len(factors) + 1):
        for subset in itertools.combinations(factors, size):
            if (key := numeric.union(subset)) not in spanned:
                spanned.add(key)
                blocks.append(_absorb(dict.fromkeys(subset, False), blocks))
    return blocks


def _absorb(block: _Block, earlier: list[_Block]) -> _Block:
    for other in earlier:
        if len(other) == len(block) - 1 and other.items() < block.items():
            (factor,) = block.keys() - other.keys()
            if not block[factor]:
                earlier.remove(other)
                return _absorb(block | {factor: True}, earlier)
    return block


def _parts(number: int, variable: Variable, keeps_reference: bool) -> list[Part]:
    name = variable.expression.name
    labels = variable.levels or variable.fields
    if labels is None:
        return [Part(number, 0, name)]
    if variable.levels is None or keeps_reference:
        return [Part(number, i, f"{name}[{label}]") for i, label in enumerate(labels)]
    return [Part(number, i, f"{name}[T.{label}]") for i, label in enumerate(labels) if i]
