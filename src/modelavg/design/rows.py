"""The arguments that hold a value for each row, and which rows stay in the fit."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from modelavg._errors import InputError, listing
from modelavg._types import Bools, Floats
from modelavg.design.frames import Frame, Raw
from modelavg.design.values import is_missing, read_numbers, reject, reject_infinite

_ZERO_DELETES = ("precision", "counts", "trials")


@dataclass(frozen=True)
class Argument:
    """`precision`, `counts`, `offset`, `trials` or `groups`, over all rows of the frame."""

    keyword: str
    raw: Raw
    column: str | None

    @property
    def what(self) -> str:
        return self.keyword if self.column is None else f"{self.keyword} (column {self.column!r})"

    def numbers(self, rows: Frame) -> Floats:
        values = read_numbers(rows.restrict(self.raw), self.what, rows).copy()
        reject_infinite(values, self.what, rows)
        if self.keyword in _ZERO_DELETES:
            reject(
                values < 0, values, self.what, rows, "It must be positive, or 0 to delete a row."
            )
        return values


def read_arguments(frame: Frame, **given: object) -> dict[str, Argument]:
    return {
        keyword: Argument(keyword, *frame.argument(keyword, value, one_number=keyword == "trials"))
        for keyword, value in given.items()
        if value is not None
    }


def delete_zeros(frame: Frame, arguments: Mapping[str, Argument]) -> tuple[Frame, list[str]]:
    """The rows that no zero deletes, and a note for each argument that deleted some."""
    keep = np.ones(len(frame), dtype=bool)
    notes = []
    for argument in (arguments[keyword] for keyword in _ZERO_DELETES if keyword in arguments):
        zero = keep & (read_numbers(argument.raw, argument.what, frame) == 0)
        if zero.any():
            keep &= ~zero
            notes.append(f"Deleted {_count(zero)} where {argument.what} is zero.")
    if not keep.any():
        raise InputError(" ".join(["There are no rows to fit.", *notes]))
    return frame.where(keep), notes


def drop_missing(
    frame: Frame, columns: Iterable[str], arguments: Mapping[str, Argument], missing: str
) -> tuple[Frame, str | None]:
    """The complete rows, and a sentence about the others if there are any."""
    names = dict.fromkeys([*columns, *(a.column for a in arguments.values() if a.column)])
    arrays = [argument for argument in arguments.values() if not argument.column]
    gaps = [(name, gap) for name in names if (gap := is_missing(frame.column(name))).any()]
    gaps += [(a.keyword, gap) for a in arrays if (gap := is_missing(frame.restrict(a.raw))).any()]
    if not gaps:
        return frame, None
    if empty := [name for name, gap in gaps if gap.all()]:
        raise InputError(f"Every value of {listing(empty)} is missing. Leave it out of the fit.")
    incomplete = np.any([gap for _, gap in gaps], axis=0)
    # The worst first, since a long list is cut short.
    where = listing(name for name, gap in sorted(gaps, key=lambda pair: -pair[1].sum()))
    if missing == "raise":
        raise InputError(
            f"Values of {where} are missing, in {frame.locate(incomplete)}. Fill them in, or pass "
            "missing='drop' to leave those rows out."
        )
    if incomplete.all():
        raise InputError(
            f"No rows are left: each has a missing value in one of {where}. Fill them in, or "
            "leave some of these out of the fit."
        )
    note = f"Dropped {_count(incomplete)} of {len(frame):,} with missing values in {where}."
    return frame.where(~incomplete), note


def _count(flagged: Bools) -> str:
    count = flagged.sum()
    return "1 row" if count == 1 else f"{count:,} rows"
