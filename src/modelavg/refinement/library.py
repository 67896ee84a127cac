"""The user's terms, and all that can be made from their variables."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

from modelavg._errors import InputError, listing
from modelavg.design.allowlist import require_safe
from modelavg.design.batches.sources import open_source
from modelavg.design.build import build_design
from modelavg.design.expressions import Expression, column_expression
from modelavg.design.formula import AllColumns, Formulas, find_term, parse
from modelavg.design.frames import Frame
from modelavg.design.scaling import reduce_rows
from modelavg.design.selection import select_terms
from modelavg.design.values import is_categorical, try_numbers
from modelavg.model_geometry.reading import Leaves, formula_text, term_text
from modelavg.refinement.term_prior import TermPrior
from modelavg.refinement.terms import (
    Input,
    Model,
    Term,
    by_level,
    monomial,
    quantiles,
    shapes,
)

_MOST_PAIRED = 25  # inputs whose products are all tried; past this, only those in use
_MOST_TRIPLED = 12


class Library:
    """Reads the formula and the rows once. `earlier` are the terms of a search to resume."""

    def __init__(
        self,
        formula: str | Sequence[str] | AllColumns,
        data: Any,
        rows: Mapping[str, Any],
        always: str | Iterable[str] | None,
        earlier: Sequence[str],
    ) -> None:
        frame = Frame(data if (opened := open_source(data)) is None else opened.header)
        per_row = ("precision", "counts", "offset", "trials", "groups")
        reserved = [str(rows[key]) for key in per_row if isinstance(rows[key], str | int)]
        read = parse(formula, frame, reserved)
        self.response, self.intercept = term_text([read.response]), read.intercept
        self.is_list = read.is_list
        written = [[tuple(read.expressions[v] for v in p) for p in model] for model in read.models]
        given = list(dict.fromkeys(leaves for model in written for leaves in model))
        sources = _sources(read.expressions.values(), read.response, frame)
        texts = [term_text(leaves) for leaves in given + [(one,) for one in sources]]
        self._check_earlier(earlier, read, frame)
        whole = self.formula_of([*texts, *earlier])
        self.design, _ = build_design(whole, data, **rows)
        read = parse(whole, frame, reserved)
        every = [tuple(read.expressions[v] for v in product) for product in read.models[0]]

        # Constants and copies are left for the final average to name, and sway nothing before it.
        reduction = reduce_rows(self.design.sample, self.intercept)
        free = select_terms(self.design, reduction, "all", None).free
        useful = {every[term]: term for term, columns in free.items() if columns}
        self._inputs = {s: self._input(s, useful[s,]) for s in sources if (s,) in useful}
        read_terms = self._read_terms(every, set(given))
        self.given = [read_terms[leaves] for leaves in given]
        self._places = {term: place for place, term in enumerate(read_terms.values())}
        self._known = {
            frozenset(term_text([leaf]) for leaf in key): term for key, term in read_terms.items()
        }
        self._read = {frozenset(leaves): term for leaves, term in read_terms.items()}
        self._linear = {one: read_terms[source,] for source, one in self._inputs.items()}
        self.redundant = {term for leaves, term in read_terms.items() if leaves not in useful}

        names = [term.name for term in self.given]
        pinned = [] if always is None else [always] if isinstance(always, str) else always
        self.always = closed(self.given[find_term(name, names)] for name in pinned)
        self.start = [closed(map(read_terms.__getitem__, model)) for model in written]
        self._frame = frame
        self._fixed = [term for term in read_terms.values() if term not in self.redundant]
        offered = (term for term in self.given if term not in self.redundant)
        self.prior = TermPrior(offered, self._inputs.values(), self.always)
        for one in self._inputs.values():
            self._fixed += map(self._once, shapes(one, self.design.sample.counts, self.intercept))

    def formula_of(self, texts: Iterable[str]) -> str:
        return formula_text(self.response, self.intercept, texts)

    def earlier_model(self, texts: Iterable[str]) -> Model:
        read = parse(self.formula_of(texts), self._frame, ())
        leaves = ([read.expressions[v] for v in product] for product in read.models[0])
        return closed(self._read[frozenset(term)] for term in leaves)

    def ordered(self, terms: Iterable[Term]) -> list[Term]:
        """The user's terms first; never the order of a set, which changes from run to run."""
        return sorted(terms, key=self._places.__getitem__)

    def candidates(self, in_use: Collection[Term]) -> list[Term]:
        """Every term that could be added to models that hold the terms `in_use`."""
        used = {one for term in in_use for one in term.inputs}
        every = list(self._inputs.values())
        active = [one for one in every if one in used]
        paired = every if len(every) <= _MOST_PAIRED else active[: 2 * _MOST_PAIRED]
        made = [*self._products(paired), *self._triples(in_use, active[:_MOST_TRIPLED])]
        return list(dict.fromkeys([*self._fixed, *made, *self.ordered(in_use)]))

    def _check_earlier(self, earlier: Sequence[str], read: Formulas, frame: Frame) -> None:
        """An earlier result may come from a file, so it brings no code but the caller's own."""
        own = [leaf.name for leaf in read.expressions.values() if leaf.code is not None]
        columns = {column for leaf in read.expressions.values() for column in leaf.columns}
        for text in earlier:
            plain = text
            for code in own:
                plain = plain.replace(code, "I(0)")
            require_safe(plain, frame.names)
            leaves = parse(self.formula_of([text]), frame, ()).expressions.values()
            if strange := [c for leaf in leaves for c in leaf.columns if c not in columns]:
                raise InputError(
                    f"The earlier result uses {listing(strange)}, which the formula does not. "
                    "Resume with the same formula, or leave out resume=."
                )

    def _input(self, source: Expression, term: int) -> Input:
        sample, columns = self.design.sample, self.design.terms[term].columns
        values = sample.x[:, columns]
        if [self.design.columns[column] for column in columns] != [source.name]:
            # With all its levels, a factor's slopes would add up to the common slope.
            skipped = int(bool(values.sum(axis=1).all()))
            return Input(term_text([source]), source.name, values[:, skipped:], is_factor=True)
        (median,) = quantiles(values[:, 0], sample.counts, [0.5])
        return Input(term_text([source]), source.name, values, centre=median * self.intercept)

    def _read_terms(self, every: Sequence[Leaves], given: Collection[Leaves]) -> dict[Leaves, Term]:
        design, terms = self.design, dict[int, Term]()
        by_column = {s.name: one for s, one in self._inputs.items() if s.code is None}
        for at in sorted(range(len(every)), key=lambda at: len(every[at])):
            leaves, read = every[at], design.terms[at]
            inputs = [
                one
                for leaf in leaves
                for one in [self._inputs.get(leaf), *map(by_column.get, leaf.columns)]
                if one is not None
            ]
            plain = [design.columns[column] for column in read.columns] == [read.name]
            # A factor's coding depends on its margins. A list is otherwise taken as written.
            needs = [
                terms[margin]
                for margin in read.margins
                if not plain or (every[margin] in given and not self.is_list)
            ]
            terms[at] = Term(
                term_text(leaves),
                read.name,
                _kind(leaves, leaves in given, len(set(inputs))),
                tuple(dict.fromkeys(inputs)),
                (design.sample.x[:, read.columns],),
                frozenset(needs),
                frozenset(terms[margin] for margin in read.margins),
            )
        return {leaves: terms[at] for at, leaves in enumerate(every)}

    def _products(self, inputs: Sequence[Input]) -> Iterator[Term]:
        for pair in combinations(inputs, 2):
            first, second = sorted(pair, key=lambda one: one.is_factor)
            if not second.is_factor:
                yield self._once(monomial(pair))
            elif not first.is_factor:
                term = by_level(first, second, frozenset(map(self._linear.__getitem__, pair)))
                yield self._once(term, (first.text, second.text))

    def _triples(self, in_use: Collection[Term], active: Sequence[Input]) -> Iterator[Term]:
        """A curve or a product that is in use, times one more number."""
        numbers = [one for one in active if not one.is_factor]
        for term in self.ordered(set(in_use).difference(self._linear.values())):
            if 1 <= len(term.inputs) <= 2 and set(term.inputs) <= set(numbers):
                for one in numbers:
                    inputs = sorted([term.inputs[0], term.inputs[-1], one], key=numbers.index)
                    if all(inputs.count(each) < each.n_distinct for each in inputs):
                        yield self._once(monomial(inputs))

    def _once(self, term: Term, leaves: Sequence[str] = ()) -> Term:
        """Terms are compared by identity, so each is made once."""
        term = self._known.setdefault(frozenset(leaves or [term.text]), term)
        self._places.setdefault(term, len(self._places))
        return term


def closed(terms: Iterable[Term]) -> Model:
    model = frozenset(terms)
    return model.union(*(term.needs for term in model))


def _kind(leaves: Leaves, is_given: bool, n_inputs: int) -> str:
    if is_given:
        return "column" if len(leaves) == 1 and leaves[0].code is None else "given"
    return "square" if n_inputs < 2 else "product"


def _sources(
    leaves: Collection[Expression], response: Expression, frame: Frame
) -> list[Expression]:
    """What to elaborate: columns, and for a leaf such as `log(x)` that stands in for one, both."""
    columns = {leaf.name for leaf in leaves if leaf.code is None}
    sources = []
    for leaf in leaves:
        if leaf.code is not None and columns.issuperset(leaf.columns):
            continue
        sources.append(leaf)
        if len(leaf.columns) == 1 and not leaf.declares_factor:
            (name,) = leaf.columns
            raw = frame.column(name)
            is_number = not is_categorical(raw) and try_numbers(raw) is not None
            if is_number and name not in response.columns:
                sources.append(column_expression(name, frame))
    return list(dict.fromkeys(sources))
