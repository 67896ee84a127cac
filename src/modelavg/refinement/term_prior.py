"""The prior on models, which learns from a model how common each kind of term is."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from modelavg.refinement.terms import GIVEN, Input, Model, Term

# Terms of each kind, a priori. Those of third degree extrapolate worst, so they need most evidence.
_EXPECTED = {"column": 1.0, "given": 0.3, "cube": 0.02, "triple": 0.02}
_EXPECTED |= dict.fromkeys(("square", "product", "root", "hinge"), 0.2)
_BEST_ODDS = 0.25  # of an elaborated term, however few its kind has


class TermPrior:
    """Beta-binomial on each kind of the user's terms. An elaborated term starts from longer odds,
    since it was picked from many, and each one found shortens them for the next of its kind."""

    def __init__(self, given: Iterable[Term], inputs: Collection[Input], always: Model) -> None:
        self._always = always
        curved = sum(one.n_distinct > 2 for one in inputs)
        factors = sum(one.is_factor for one in inputs)
        numbers = len(inputs) - factors
        self._offered = self.count(given) + Counter(
            square=curved,
            cube=curved,
            root=2 * curved,
            hinge=3 * curved,
            product=math.comb(numbers, 2) + numbers * factors,
            triple=math.comb(numbers + 2, 3),
        )

    def count(self, terms: Iterable[Term]) -> Counter[str]:
        return Counter(term.kind for term in terms if term not in self._always)

    def log_odds(self, kind: str, held: float) -> float:
        """Of one more term of a kind, in a model that has `held` of them."""
        expected, offered = _EXPECTED[kind], self._offered[kind]
        if kind in GIVEN:
            return math.log((expected + held) / max(offered - held, 1))
        return math.log(min((expected + held / 2) / max(offered, 1), _BEST_ODDS))

    def log_mass(self, held: Counter[str]) -> float:
        return math.fsum(self.log_odds(kind, n) for kind in held for n in range(held[kind]))

    def chances(self, terms: Iterable[Term], inclusion: Mapping[Term, float]) -> dict[str, float]:
        """By name: independent prior probabilities, given how many of each kind seem to be in."""
        odds = {}
        for kind, expected in _EXPECTED.items():
            held = sum(p for term, p in inclusion.items() if term.kind == kind)
            if kind in GIVEN:  # Laplace's rule
                odds[kind] = (held + expected) / (max(self._offered[kind] - held, 0) + 1)
            else:  # a term does not count itself, or one found by chance would be its own backing
                odds[kind] = math.exp(self.log_odds(kind, max(held - 1, 0)))
        return {term.name: odds[term.kind] / (1 + odds[term.kind]) for term in terms}
