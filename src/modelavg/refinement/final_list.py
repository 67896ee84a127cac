"""The last stage's list: every combination of the terms that are still in doubt."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import compress, product

from modelavg.refinement.library import Library, closed
from modelavg.refinement.rounds import Searched
from modelavg.refinement.screening import Neighbourhood
from modelavg.refinement.stacking import Stacker
from modelavg.refinement.terms import GIVEN, Model, Term, n_columns

_LEAST_ODDS = math.log(1e-2)  # of an elaborated term that is worth a place
_MOST_RUNNERS_UP = 8
_MOST_GLM_TERMS = 10  # of which to take all subsets
_MOST_ENUMERATED = 22  # terms; with more, the subsets are sampled
_MOST_IN_DOUBT = {"gaussian": 10, "binomial": 8, "poisson": 8}  # in a list that is written out


@dataclass(frozen=True)
class FinalList:
    terms: list[Term]
    """They include all the user's, so that the rows in use are those of the search."""
    models: list[Model] | None
    """`None` for all subsets."""
    chances: dict[str, float]
    """By name: each term's prior probability."""
    search: str = "auto"


def final_list(library: Library, stacker: Stacker, searched: Searched, family: str) -> FinalList:
    leader, odds = searched.leader.model, searched.leader.inclusion_odds()
    ranked = sorted(library.ordered(odds), key=odds.__getitem__, reverse=True)
    others = [
        t for t in ranked if t.kind not in GIVEN and t not in leader and odds[t] > _LEAST_ODDS
    ]
    certain = closed([*leader, *library.given])
    fixed = library.always | library.redundant
    room = _MOST_RUNNERS_UP if family == "gaussian" else _MOST_GLM_TERMS - len(certain - fixed)
    inclusion = dict.fromkeys(library.ordered(leader - fixed), 1.0)
    # Heredity would tie together terms that a starting list has apart.
    tied = any(term.margins - term.needs for term in library.given)
    if room >= min(len(others), 2) and not tied:
        runners_up = others[: min(room, _MOST_RUNNERS_UP)]
        terms = _independent(library, searched, library.ordered(certain), runners_up)
        # No one model shows many small effects, so the user's terms are counted by an average,
        # unless it could fill the rows, which draws it to the largest models.
        if n_columns(certain) <= stacker.plain.room:
            averaged = stacker.inclusion(library.ordered(certain))
            inclusion |= {term: chance for term, chance in averaged.items() if term.kind in GIVEN}
        search = "mcmc" if len(set(terms) - fixed) > _MOST_ENUMERATED else "auto"
        return FinalList(terms, None, library.prior.chances(terms, inclusion), search)

    free = [t for t in ranked if (t in certain or t in others[:_MOST_RUNNERS_UP])]
    free = [t for t in free if t not in library.always and math.isfinite(odds[t])]
    doubtful = sorted(free, key=lambda term: abs(odds[term]))[: _MOST_IN_DOUBT[family]]
    core = leader.difference(doubtful) | library.always
    choices = product((False, True), repeat=len(doubtful))
    models = [core.union(compress(doubtful, choice)) for choice in choices]
    held = library.ordered(closed([*leader, *doubtful]))
    usable = set(_independent(library, searched, library.ordered(leader), doubtful))
    models = [m for m in models if m == closed(m) and m <= usable | library.always]
    terms = library.ordered({*library.given, *(t for t in held if t in usable)})
    return FinalList(terms, models, library.prior.chances(terms, inclusion))


def _independent(
    library: Library, searched: Searched, certain: list[Term], others: list[Term]
) -> list[Term]:
    """The `certain` terms, and those of the `others` that add to what comes before them."""
    every = list(dict.fromkeys([*certain, *others]))
    if sum(term.width for term in every) <= searched.leader.regression.room:
        adding = Neighbourhood(searched.leader.regression, every, library.prior).model
        every = [term for term in every if term in adding or term in certain]
    return library.ordered(closed(every))
