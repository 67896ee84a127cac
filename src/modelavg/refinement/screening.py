"""Rough posterior scores of all the models one step from a given one, in one pass over the rows.

They only decide which models are worth listing. The stack and the final average fit those in full.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from modelavg._types import Floats
from modelavg.design.rank import invert
from modelavg.design.records import Design
from modelavg.design.scaling import net_response, row_weights
from modelavg.families.links import LINKS
from modelavg.refinement.terms import Model, Term

_CHUNK = 1 << 21  # numbers
_DEPENDENT = 1e-9  # of a column's sum of squares: with less left over, a model already spans it
_MOST_LEVERAGE = 0.5  # an elaborated term that rests on one row would extrapolate wildly


class Regression:
    """Weighted least squares: the fit itself, or a GLM's Newton step from a linear predictor."""

    def __init__(self, design: Design, family: str, predictor: Floats | None, size: int) -> None:
        """`size` is the number of columns behind the predictor."""
        sample, self.intercept = design.sample, design.intercept
        ones = np.ones(len(sample.y))
        weights, repeats = row_weights(sample), row_weights(replace(sample, precision=None))
        self._repeats = ones if repeats is None else repeats
        self._weights, self._n = ones if weights is None else weights, self._repeats.sum()
        self.room = int(min(self._n, len(ones))) - self.intercept - 2
        self._dispersion: float | None = None
        if predictor is None:
            response = net_response(sample)
        else:
            link = LINKS[family]
            mean = link.mean(predictor if sample.offset is None else predictor + sample.offset)
            variance = np.maximum(link.variance(mean), 1e-10)
            step = (net_response(replace(sample, offset=None)) - mean) / variance
            response, self._weights = predictor + step, self._weights * variance
            # Extra noise in counts is no evidence for more terms.
            observations = len(ones) if sample.counts is None else sample.counts.sum()
            pearson = self._weights @ step**2 / max(observations - size - 1, 1)
            is_count = family == "poisson" or sample.trials is not None
            self._dispersion = max(float(pearson), 1.0) if is_count else 1.0
        self._root = np.sqrt(self._weights)[:, None]
        self.response = self._centred(response[:, None].copy())[:, 0]
        self._total = float(self.response @ self.response)

    def columns(self, terms: Sequence[Term]) -> Floats:
        """Weighted, centred and of unit length; zero for a constant."""
        x = np.empty((len(self.response), sum(term.width for term in terms)), order="F")
        for term, span in spans(terms):
            x[:, span] = term.columns
        x = self._centred(x)
        lengths = np.sqrt(np.einsum("ij,ij->j", x, x))
        x /= np.where(lengths > 0, lengths, 1)
        return x

    def rests_on_one_row(self, columns: Floats) -> np.ndarray:
        return (columns**2 / self._repeats[:, None]).max(axis=0) > _MOST_LEVERAGE

    def evidence(self, rss: Floats | float, size: int) -> Floats:
        """A log Bayes factor in the manner of BIC, with the residual degrees of freedom."""
        if size > max(self.room, 0):
            return np.full(np.shape(rss), -np.inf)
        if self._dispersion is None:
            unexplained = np.maximum(rss / self._total, 1e-13)
            fit = -(self._n - self.intercept - size) * np.log(unexplained)
        else:
            fit = (self._total - np.asarray(rss)) / self._dispersion
        return (fit - size * math.log(self._n)) / 2

    def _centred(self, x: Floats) -> Floats:
        if self.intercept:
            x -= x[0].copy()  # exact for a constant, which the mean is not
            x -= self._weights @ x / self._weights.sum()
        x *= self._root
        return x


class Neighbourhood:
    """A model, cut down to independent terms, and the scores of the models one step away."""

    def __init__(
        self, regression: Regression, terms: Sequence[Term], log_odds: Callable[[Term], float]
    ) -> None:
        self._regression, self._log_odds = regression, log_odds
        owners = [term for term in terms for _ in range(term.width)]
        self._basis, upper, kept = _orthogonalise(regression.columns(terms))
        owners = [owners[column] for column in kept]
        self.model: Model = frozenset(owners)
        self.size = len(owners)
        self._effects = regression.response @ self._basis
        self._residual = regression.response - self._basis @ self._effects
        self._rss = float(self._residual @ self._residual)
        self._prior = sum(map(log_odds, dict.fromkeys(owners)))
        self.score = float(regression.evidence(self._rss, self.size)) + self._prior
        self.added: dict[Term, float] = {}
        self.dropped: dict[Term, float] = {}
        self.swapped: dict[tuple[Term, Term], float] = {}
        """By the term that leaves and the one that enters. Each that enters has its best swap."""

        # In the basis, the row of the inverse is the direction that only this column supplies.
        inverse, needed = invert(upper), frozenset[Term]().union(*(t.needs for t in self.model))
        self._loose, directions = list[Term](), []
        for term in (term for term in dict.fromkeys(owners) if term not in needed):
            own = np.linalg.qr(inverse[[owner is term for owner in owners]].T)[0]
            rss, size = self._rss + np.sum((self._effects @ own) ** 2), self.size - own.shape[1]
            self.dropped[term] = (
                float(regression.evidence(rss, size)) + self._prior - log_odds(term)
            )
            if own.shape[1] == 1:
                self._loose.append(term)
                directions.append(own[:, 0])
        self._directions = np.reshape(directions, (len(directions), self.size))

    def try_singles(self, terms: Sequence[Term], columns: Floats, odds: Floats) -> None:
        """Score the addition of each one-column term, and its swap for each that can leave."""
        evidence, inside = self._regression.evidence, self._basis.T @ columns
        left, slope = 1 - np.einsum("ij,ij->j", inside, inside), self._residual @ columns
        prior = np.where([self._admits(term) for term in terms], self._prior + odds, -np.inf)
        prior[left < _DEPENDENT] = -np.inf
        left = np.maximum(left, _DEPENDENT)
        scores = evidence(self._rss - slope**2 / left, self.size + 1) + prior
        self.added.update(zip(terms, scores.tolist(), strict=True))
        if self._loose:
            shared, freed = self._directions @ inside, (self._directions @ self._effects)[:, None]
            rss = self._rss + freed**2 - (slope + freed * shared) ** 2 / (left + shared**2)
            refund = np.array([self._log_odds(term) for term in self._loose])[:, None]
            scores = evidence(rss, self.size) + prior - refund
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
                evidence = float(self._regression.evidence(rss, self.size + term.width))
                self.added[term] = evidence + self._prior + self._log_odds(term)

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


def screen(
    regression: Regression, around: Sequence[Neighbourhood], log_odds: Mapping[Term, float]
) -> None:
    """Try each term of `log_odds` in each neighbourhood."""
    singles = [term for term in log_odds if term.width == 1]
    step = max(8, _CHUNK // len(regression.response))
    for start in range(0, len(singles), step):
        terms = singles[start : start + step]
        columns, odds = regression.columns(terms), np.array([log_odds[term] for term in terms])
        elaborated = np.array([term.kind != "given" for term in terms])
        odds[(elaborated & regression.rests_on_one_row(columns)) | ~columns.any(axis=0)] = -np.inf
        for neighbourhood in around:
            neighbourhood.try_singles(terms, columns, odds)
    for term in (term for term in log_odds if 1 < term.width <= regression.room):
        columns = regression.columns([term])
        if term.kind == "given" or not regression.rests_on_one_row(columns).any():
            for neighbourhood in around:
                neighbourhood.try_block(term, columns)


def spans(terms: Sequence[Term]) -> Iterator[tuple[Term, slice]]:
    start = 0
    for term in terms:
        yield term, slice(start, start := start + term.width)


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
