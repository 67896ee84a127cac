"""The set of models to average over: a list, or all subsets under heredity and size caps."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from modelavg._types import Bools, Floats, Ints

_PARTICLES = 1 << 13


@dataclass(frozen=True)
class Models:
    """One row a model. Both masks leave out what is in every model."""

    terms: Bools
    columns: Bools
    share: Floats
    """1 over the number of times that the list holds this model."""

    def __len__(self) -> int:
        return len(self.terms)

    def __getitem__(self, rows: slice | Ints | Bools) -> Models:
        terms = self.terms[rows]
        columns = terms if self.columns is self.terms else self.columns[rows]
        return Models(terms, columns, self.share[rows])

    @staticmethod
    def join(parts: Sequence[Models]) -> Models:
        fields = zip(*((part.terms, part.columns, part.share) for part in parts), strict=True)
        return Models(*(np.concatenate(field) for field in fields))

    def by_size(self, most_numbers: int = 1 << 22) -> Iterator[tuple[Ints, Ints]]:
        """Batches of models of equal size: their rows here, and their column numbers."""
        sizes = self.columns.sum(axis=1)
        for size in np.unique(sizes):
            rows = np.flatnonzero(sizes == size)
            step = max(1, most_numbers // max(1, size))
            for start in range(0, len(rows), step):
                batch = rows[start : start + step]
                yield batch, np.nonzero(self.columns[batch])[1].reshape(len(batch), size)


@dataclass(frozen=True)
class Space:
    names: tuple[str, ...]
    """Of the terms that may be in or out."""
    columns: tuple[tuple[int, ...], ...]
    margins: tuple[frozenset[int], ...]
    """By term: all the terms that must come with it."""
    n_columns: int
    max_terms: int
    max_columns: int
    listed: Models | None = None
    """`None` for all subsets."""

    @cached_property
    def widths(self) -> Ints:
        return np.array([len(columns) for columns in self.columns], dtype=int)

    def columns_of(self, terms: Iterable[int]) -> Ints:
        return np.array([column for term in terms for column in self.columns[term]], dtype=int)

    @cached_property
    def _pairs(self) -> tuple[Ints, Ints]:
        """Each term, with each of its columns."""
        terms = range(len(self.names))
        return np.repeat(np.array(terms, dtype=int), self.widths), self.columns_of(terms)

    def by_term(self, by_column: Floats) -> Floats:
        """Sums over each term's columns."""
        owners, held = self._pairs
        return np.bincount(owners, by_column[held], len(self.names)).astype(float)

    def allows(self, terms: Bools) -> Bools:
        """Which of these sets of terms keep to heredity and the caps."""
        allowed = terms.sum(axis=1) <= self.max_terms
        allowed &= np.einsum("mt,t->m", terms, self.widths) <= self.max_columns
        term, margin = self.margin_pairs
        return allowed & (terms[:, margin] >= terms[:, term]).all(axis=1)

    def may_flip(self, terms: Bools) -> Bools:
        """Which terms could leave or join this model, one at a time."""
        room = (terms.sum() < self.max_terms) * (self.max_columns - self.widths[terms].sum())
        allowed, (term, margin) = terms | (self.widths <= room), self.margin_pairs
        allowed[term[~terms[margin]]] = allowed[margin[terms[term]]] = False
        return allowed

    @cached_property
    def margin_pairs(self) -> Ints:
        """Two rows: each term, with each of its margins."""
        pairs = [(term, m) for term, margins in enumerate(self.margins) for m in sorted(margins)]
        return np.array(pairs, dtype=int).reshape(-1, 2).T

    def models(self, terms: Bools) -> Models:
        """Models from their terms."""
        owners, held = self._pairs
        if len(held) == len(self.names) and np.array_equal(held, np.arange(self.n_columns)):
            return Models(terms, terms, np.ones(len(terms)))
        columns = np.zeros((len(terms), self.n_columns), dtype=bool)
        if len(np.unique(held)) == len(held):
            columns[:, held] = terms[:, owners]
        else:  # a list of formulas may put one column in several terms
            np.logical_or.at(columns.T, held, terms.T[owners])
        return Models(terms, columns, np.ones(len(terms)))

    def model(self, terms: Iterable[int]) -> Models:
        return self.models(np.isin(np.arange(len(self.names)), list(terms))[None])

    def chunks(self, size: int) -> Iterator[Models]:
        """Every model once, at most `size` at a time, in a fixed order."""
        listed = self.listed
        if listed is None and self.max_terms == 1:  # growing these term by term would be cubic
            alone = np.append(
                True, (self.widths <= self.max_columns) & [not m for m in self.margins]
            )
            listed = self.models(
                np.eye(len(self.names) + 1, len(self.names), -1, dtype=bool)[alone]
            )
        if listed is not None:
            yield from (listed[at : at + size] for at in range(0, len(listed), size))
            return
        order = self._margins_first()
        pending = [(0, np.zeros((1, len(self.names)), dtype=bool))]
        while pending:
            decided, terms = pending.pop()
            if len(terms) > size:
                pending += [(decided, half) for half in np.array_split(terms, 2)[::-1]]
            elif decided == len(order):
                yield self.models(terms)
            else:
                pending.append((decided + 1, self._grow(terms, order[decided])))

    @cached_property
    def size(self) -> float:
        """The number of models. It is an estimate where many terms are margins of others, and an
        upper bound in a large space where a cap on columns meets terms of unequal width."""
        if self.listed is not None:
            return float(len(self.listed))
        inner = frozenset().union(*self.margins)
        terms, weight = np.zeros((1, len(self.names)), dtype=bool), 1.0
        for term in (term for term in self._margins_first() if term in inner):
            terms = self._grow(terms, term)
            if len(terms) > _PARTICLES:
                weight *= len(terms) / _PARTICLES
                terms = terms[np.random.default_rng(term).permutation(len(terms))[:_PARTICLES]]
        open_terms = np.zeros(len(terms), dtype=int)
        for term in set(range(len(self.names))) - inner:
            open_terms += (
                terms[:, sorted(self.margins[term])].all(axis=1) if self.margins[term] else 1
            )
        room = np.minimum(
            self.max_terms - terms.sum(axis=1), self.max_columns - terms @ self.widths
        )
        cases, repeats = np.unique(np.column_stack([open_terms, room]), axis=0, return_counts=True)
        counts = [count_subsets(*case) * n for case, n in zip(cases.tolist(), repeats, strict=True)]
        uneven = self.max_columns < self.n_columns > len(self.names)
        if uneven and weight * sum(counts) <= _PARTICLES:
            return float(sum(map(len, self.chunks(_PARTICLES))))
        return weight * sum(counts)

    def _margins_first(self) -> list[int]:
        return sorted(range(len(self.names)), key=lambda term: len(self.margins[term]))

    def _grow(self, terms: Bools, term: int) -> Bools:
        """The models, then those of them that can take `term`, with it."""
        fits = terms[:, sorted(self.margins[term])].all(axis=1)
        if self.max_terms < len(self.names) or self.max_columns < self.n_columns:
            fits &= terms.sum(axis=1) < self.max_terms
            fits &= terms @ self.widths + self.widths[term] <= self.max_columns
        grown = terms[fits]
        grown[:, term] = True
        return np.concatenate([terms, grown])


@lru_cache(maxsize=4096)
def count_subsets(items: int, most: int) -> float:
    """The subsets of at most `most` items; counts past 1e200 all come out as that."""
    count, ways = 0, 1
    for size in range(min(items, most) + 1):
        count, ways = count + ways, ways * (items - size) // (size + 1)
        if count > 1e200:
            return 1e200
    return float(count)
