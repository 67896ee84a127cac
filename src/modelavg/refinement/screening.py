"""Rough posterior scores of all the models one step from a given one, in one pass over the rows.

They only decide which models are worth listing. The stack and the final average fit those in full.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from modelavg._types import Bools, Floats
from modelavg.design.rank import invert
from modelavg.refinement.regression import Regression
from modelavg.refinement.term_prior import TermPrior
from modelavg.refinement.terms import GIVEN, Model, Term, union

_CHUNK = 1 << 21  # numbers
_DEPENDENT = 1e-9  # of a column's sum of squares: with less left over, a model already spans it


class Neighbourhood:
    """A model, cut down to independent terms, and the scores of the models one step away."""

    def __init__(self, regression: Regression, terms: Sequence[Term], prior: TermPrior) -> None:
        self.regression = regression
        owners = [term for term in terms for _ in range(term.width)]
        self._basis, upper, kept = _orthogonalise(regression.columns(terms))
        owners = [owners[column] for column in kept]
        self.model: Model = frozenset(owners)
        self.size = len(owners)
        self._effects = regression.response @ self._basis
        self._residual = regression.response - self._basis @ self._effects
        self._rss = float(self._residual @ self._residual)
        held = prior.count(self.model)
        self._prior = prior.log_mass(held)
        self._odds = cache(lambda kind, fewer=0: prior.log_odds(kind, max(held[kind] - fewer, 0)))
        self.score = float(regression.evidence(self._rss, self.size)) + self._prior
        self.added: dict[Term, float] = {}
        self.dropped: dict[Term, float] = {}
        self.idle: dict[Term, float] = {}
        """What each term's leaving would gain, if its prior odds were at best even."""
        self.swapped: dict[tuple[Term, Term], float] = {}
        """By the term that leaves and the one that enters. Each that enters has its best swap."""

        # In the basis, the row of the inverse is the direction that only this column supplies.
        inverse, needed = invert(upper), union(term.needs for term in self.model)
        self._loose, directions = list[Term](), []
        for term in (term for term in dict.fromkeys(owners) if term not in needed):
            own = np.linalg.qr(inverse[[owner is term for owner in owners]].T)[0]
            rss, size = self._rss + np.sum((self._effects @ own) ** 2), self.size - own.shape[1]
            odds = self._odds(term.kind, 1)
            self.dropped[term] = float(regression.evidence(rss, size)) + self._prior - odds
            self.idle[term] = self.dropped[term] - self.score + max(odds, 0.0)
            if own.shape[1] == 1:
                self._loose.append(term)
                directions.append(own[:, 0])
        self._directions = np.reshape(directions, (len(directions), self.size))

    def try_singles(self, terms: Sequence[Term], columns: Floats, barred: Bools) -> None:
        """Score the addition of each one-column term, and its swap for each that can leave."""
        evidence, inside = self.regression.evidence, self._basis.T @ columns
        left, slope = 1 - np.einsum("ij,ij->j", inside, inside), self._residual @ columns
        barred = barred | (left < _DEPENDENT) | [not self._admits(term) for term in terms]
        prior, kinds = np.where(barred, -np.inf, self._prior), [term.kind for term in terms]
        odds = np.array([*map(self._odds, kinds)])
        left = np.maximum(left, _DEPENDENT)
        scores = evidence(self._rss - slope**2 / left, self.size + 1) + prior + odds
        self.added.update(zip(terms, scores.tolist(), strict=True))
        if self._loose:
            shared, freed = self._directions @ inside, (self._directions @ self._effects)[:, None]
            rss = self._rss + freed**2 - (slope + freed * shared) ** 2 / (left + shared**2)
            refund = np.array([[self._odds(term.kind, 1)] for term in self._loose])
            alike = np.array([[term.kind] for term in self._loose]) == np.array(kinds)
            scores = evidence(rss, self.size) + prior + np.where(alike, 0.0, odds - refund)
            best = zip(terms, scores.argmax(axis=0), scores.max(axis=0).tolist(), strict=True)
            for term, leaving, score in best:
                if self._loose[leaving] not in term.needs:
                    self.swapped[self._loose[leaving], term] = score

    def try_block(self, term: Term, columns: Floats) -> None:
        if self._admits(term):
            rest = columns - self._basis @ (self._basis.T @ columns)
            basis, _, kept = _orthogonalise(rest)
            if len(kept) == term.width:
                rss = self._rss - np.sum((self._residual @ basis) ** 2)
                evidence = float(self.regression.evidence(rss, self.size + term.width))
                self.added[term] = evidence + self._prior + self._odds(term.kind)

    def inclusion_odds(self) -> dict[Term, float]:
        """By term: the log odds of the best model here that holds it against the best without."""
        odds = {term: score - self.score for term, score in self.added.items()}
        odds |= dict.fromkeys(self.model, math.inf)
        odds |= {term: self.score - score for term, score in self.dropped.items()}
        for (leaving, entering), score in self.swapped.items():
            if entering not in self.model:
                odds[entering] = max(odds[entering], score - self.score)
                odds[leaving] = min(odds[leaving], self.score - score)
        return odds

    def _admits(self, term: Term) -> bool:
        return term not in self.model and term.needs <= self.model


def screen(around: Sequence[Neighbourhood], candidates: Sequence[Term]) -> None:
    """Try each candidate in each of some neighbourhoods that share a regression."""
    regression = around[0].regression
    singles = [term for term in candidates if term.width == 1]
    step = max(8, _CHUNK // len(regression.response))
    for start in range(0, len(singles), step):
        terms = singles[start : start + step]
        columns = regression.columns(terms)
        elaborated = np.array([term.kind not in GIVEN for term in terms])
        barred = (elaborated & regression.rests_on_one_row(columns)) | ~columns.any(axis=0)
        for neighbourhood in around:
            neighbourhood.try_singles(terms, columns, barred)
    for term in (term for term in candidates if 1 < term.width <= regression.room):
        columns = regression.columns([term])
        if term.kind in GIVEN or not regression.rests_on_one_row(columns).any():
            for neighbourhood in around:
                neighbourhood.try_block(term, columns)


def _orthogonalise(columns: Floats) -> tuple[Floats, Floats, list[int]]:
    """Q and R of those columns, of at most unit length, that add to the ones before them."""
    kept = list(range(columns.shape[1]))
    while True:
        basis, upper = np.linalg.qr(columns[:, kept])
        spanned = np.flatnonzero(upper.diagonal() ** 2 < _DEPENDENT)
        if len(spanned):
            del kept[spanned[0]]  # the pivots after a zero one mean nothing
        elif len(kept) > len(upper):
            del kept[len(upper) :]
        else:
            return basis, upper, kept
