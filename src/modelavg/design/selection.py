"""Reading `models`, `always` and `max_terms` into terms, columns and lists of models."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from modelavg._errors import InputError, check_choice, listing
from modelavg._types import Bools
from modelavg.design.aliasing import Aliasing, Columns
from modelavg.design.formula import find_terms
from modelavg.design.records import Design, WrittenModel
from modelavg.design.scaling import Reduction
from modelavg.design.space import Models, Space

GENERATED = ("all", "nested", "full", "single")


@dataclass
class Selection:
    """The design's terms once constants and copies are gone. Numbers refer to the design."""

    always: list[int]
    base: Columns
    free: dict[int, Columns]
    margins: dict[int, frozenset[int]]
    written: list[WrittenModel] | None
    twins: dict[int, int]
    dropped: list[int] = field(default_factory=list)
    related: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def free_columns(self) -> list[int]:
        return list(dict.fromkeys(column for held in self.free.values() for column in held))


def select_terms(design: Design, reduction: Reduction, models: Any, always: Any) -> Selection:
    written = _written_models(design, models)
    pinned = set(_find_terms(design, [] if always is None else always))
    if written is None:
        pinned.update(*(design.terms[term].margins for term in list(pinned)))
    pinned_columns = tuple(
        dict.fromkeys(c for t in sorted(pinned) for c in design.terms[t].columns)
    )
    aliasing = Aliasing(reduction, pinned_columns)

    def usable(term: int, within: frozenset[int] | None = None) -> Columns:
        def held(t: int) -> Columns:
            own = design.terms[t].columns
            return tuple(c for c in own if (within is None or c in within) and c not in taken)

        return aliasing.independent(held(term), sum(map(held, design.terms[term].margins), ()))

    taken = set(pinned_columns)
    loose = [term for term in range(len(design.terms)) if term not in pinned]
    if written is None:
        free = {term: usable(term) for term in loose}
    else:
        written = [
            WrittenModel(
                tuple(term for term in model.terms if term not in pinned),
                sum((usable(t, within) for t in model.terms if t not in pinned), ()),
            )
            for model in written
            for within in [frozenset(model.columns)]
        ]
        in_use = {column for model in written for column in model.columns}
        listed = {term for model in written for term in model.terms}
        free = {
            term: tuple(c for c in design.terms[term].columns if c in in_use)
            if term in listed
            else usable(term, frozenset(design.terms[term].columns))
            for term in loose
        }
    simplest_first = sorted(free, key=lambda term: len(design.terms[term].margins))
    twins = aliasing.copies({term: free[term] for term in simplest_first})
    free = {t: held for t, held in free.items() if held and (written is not None or t not in twins)}
    kept = [term for term in sorted(pinned) if set(design.terms[term].columns) & set(aliasing.base)]
    margins = _closed_margins(design, free, twins) if written is None else {}
    selection = Selection(kept, aliasing.base, free, margins, written, twins)
    _explain(selection, design, aliasing)
    return selection


def build_space(selection: Selection, design: Design, models: Any, max_terms: Any) -> Space:
    """Without a cap on columns, which depends on the rows and the prior."""
    place = {term: at for at, term in enumerate(selection.free)}
    position = {column: at for at, column in enumerate(selection.free_columns)}
    space = Space(
        names=tuple(design.terms[term].name for term in place),
        columns=tuple(tuple(position[c] for c in held) for held in selection.free.values()),
        margins=tuple(frozenset(place[m] for m in selection.margins.get(t, ())) for t in place),
        n_columns=len(position),
        max_terms=min(_room_for_terms(max_terms, len(selection.always), len(place)), len(place)),
        max_columns=len(position),
    )
    if selection.written is not None:
        listed = _written_masks(selection, selection.written, place, position)
    elif models == "all":
        return space
    else:
        listed = space.models(_generated_masks(space, models))
    small = listed.terms.sum(axis=1) <= space.max_terms
    if not small.any():
        raise InputError(f"max_terms={max_terms} leaves none of the models; raise it or omit it.")
    if not small.all():
        selection.notes.append(f"max_terms={max_terms} leaves out {(~small).sum()} of the models.")
    return replace(space, listed=listed[small])


def _find_terms(design: Design, names: Any) -> list[int]:
    several = isinstance(names, Iterable) and not isinstance(names, str)
    return find_terms(names if several else [names], [term.name for term in design.terms])


def _written_models(design: Design, models: Any) -> list[WrittenModel] | None:
    if design.written is not None:
        if not (isinstance(models, str) and models == "all"):
            raise InputError("A list of formulas is itself the list of models; leave out models=.")
        return list(design.written)
    if isinstance(models, str):
        check_choice("models", models, GENERATED)
        return None
    lists = list(models) if isinstance(models, Iterable) else []
    if not lists or any(isinstance(m, str) or not isinstance(m, Iterable) for m in lists):
        raise InputError(
            f"models must be one of {listing(GENERATED)}, or a list of lists of term names such as "
            f"[['a'], ['a', 'b']]; got {models!r}."
        )
    found = (sorted(set(_find_terms(design, names))) for names in lists)
    return [
        WrittenModel(tuple(terms), sum((design.terms[term].columns for term in terms), ()))
        for terms in found
    ]


def _closed_margins(
    design: Design, free: dict[int, Columns], twins: dict[int, int]
) -> dict[int, frozenset[int]]:
    """A merged margin passes to its twin, which may have margins of its own."""
    margins: dict[int, frozenset[int]] = {}
    for term in sorted(free, key=lambda term: len(design.terms[term].margins)):
        direct = {twins.get(margin, margin) for margin in design.terms[term].margins}
        direct = {margin for margin in direct if margin in margins}
        margins[term] = frozenset(direct).union(*(margins[margin] for margin in direct))
    return margins


def _explain(selection: Selection, design: Design, aliasing: Aliasing) -> None:
    used = {*selection.base, *selection.free_columns}
    selection.dropped = [column for column in range(len(design.columns)) if column not in used]
    copied = {column for term in selection.twins for column in design.terms[term].columns}
    constant = [design.columns[c] for c in selection.dropped if aliasing.constant[c]]
    constant += [term.name for term in design.terms if not term.columns]
    implied = [
        design.columns[c] for c in selection.dropped if not aliasing.constant[c] and c not in copied
    ]
    pairs = [
        f"{design.terms[copy].name!r} is a copy of {design.terms[original].name!r}"
        for copy, original in selection.twins.items()
    ]
    distinct = [c for t, held in selection.free.items() if t not in selection.twins for c in held]
    selection.related = [
        design.columns[column] for column in aliasing.dependent(list(dict.fromkeys(distinct)))
    ]
    notes = selection.notes
    if constant:
        notes.append(f"Dropped as constant: {listing(constant)}.")
    if implied:
        notes.append(
            f"Dropped as dependent on columns that always come with them: {listing(implied)}."
        )
    if pairs:
        more = f" and {len(pairs) - 8} more" if len(pairs) > 8 else ""
        notes.append(f"Merged: {'; '.join(pairs[:8])}{more}.")
    # Two codings of one factor in a list of formulas are dependent without being a fault.
    if selection.related and design.written is None:
        notes.append(
            f"Linearly dependent: {listing(selection.related, 20)}. Singular models get no weight."
        )


def _room_for_terms(max_terms: Any, n_always: int, n_free: int) -> int:
    if max_terms is None:
        return n_free
    if isinstance(max_terms, bool) or not isinstance(max_terms, Integral) or max_terms < 0:
        raise InputError(f"max_terms must be a whole number, 0 or more; got {max_terms!r}.")
    if max_terms < n_always:
        raise InputError(
            f"max_terms={max_terms} is less than the {n_always} terms that are always included, "
            "which count towards it."
        )
    return int(max_terms) - n_always


def _generated_masks(space: Space, kind: str) -> Bools:
    count = len(space.names)
    if kind == "full" or count == 0:
        return np.ones((1, count), dtype=bool)
    masks = (
        np.eye(count, dtype=bool) if kind == "single" else np.tri(count + 1, count, -1, dtype=bool)
    )
    for term, margins in enumerate(space.margins):
        if margins:
            masks[np.ix_(masks[:, term], np.array(sorted(margins)))] = True
    # A term that came early as a margin adds nothing when its own turn comes.
    return masks[np.append(True, (masks[1:] != masks[:-1]).any(axis=1))]


def _written_masks(
    selection: Selection,
    written: Sequence[WrittenModel],
    place: dict[int, int],
    position: dict[int, int],
) -> Models:
    """Copies keep their own names in a written list, but count once in a model and in the list."""
    original = {
        column: twin_column
        for copy, twin in selection.twins.items()
        for column, twin_column in zip(selection.free[copy], selection.free[twin], strict=True)
    }
    terms = np.zeros((len(written), len(place)), dtype=bool)
    columns = np.zeros((len(written), len(position)), dtype=bool)
    identities = []
    for row, model in enumerate(written):
        distinct = {original.get(column, column): column for column in model.columns[::-1]}
        terms[row, [place[term] for term in model.terms if term in place]] = True
        columns[row, [position[column] for column in distinct.values()]] = True
        identities.append(frozenset(distinct))
    repeats = Counter(identities)
    return Models(terms, columns, np.array([1 / repeats[identity] for identity in identities]))
