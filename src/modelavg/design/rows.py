"""The arguments that hold a value for each row, and which rows stay in the fit."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from modelavg._errors import InputError, listing
from modelavg._types import Floats
from modelavg.design.frames import Frame, Raw, name_rows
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


class Sieve:
    """Takes out the rows with a zero or a missing value, from one frame or from several in turn."""

    def __init__(self, columns: Iterable[str], missing: str) -> None:
        self._columns, self._missing = list(columns), missing
        self.n_seen = self._n_left = self._n_incomplete = 0
        self._zeros: Counter[str] = Counter()
        self._gaps: Counter[str] = Counter()
        self._first_incomplete: object = None

    def keep(self, frame: Frame, arguments: Mapping[str, Argument]) -> Frame:
        self.n_seen += len(frame)
        return self._complete(self._undeleted(frame, arguments), arguments)

    def finish(self) -> tuple[list[str], str | None]:
        """A note for each argument that deleted rows, and one on missing values if there are any.

        Raises if what was seen cannot be fitted.
        """
        notes = [
            f"Deleted {_rows(count)} where {what} is zero."
            for what, count in self._zeros.items()
            if count
        ]
        if not self._n_left:
            raise InputError(" ".join(["There are no rows to fit.", *notes]))
        return notes, self._missing_note() if self._n_incomplete else None

    def _undeleted(self, frame: Frame, arguments: Mapping[str, Argument]) -> Frame:
        keep = np.ones(len(frame), dtype=bool)
        for argument in (arguments[keyword] for keyword in _ZERO_DELETES if keyword in arguments):
            zero = keep & (read_numbers(argument.raw, argument.what, frame) == 0)
            keep &= ~zero
            self._zeros[argument.what] += int(np.count_nonzero(zero))
        return frame.where(keep)

    def _complete(self, frame: Frame, arguments: Mapping[str, Argument]) -> Frame:
        names = dict.fromkeys([*self._columns, *(a.column for a in arguments.values() if a.column)])
        columns = itertools.chain(
            ((name, frame.column(name)) for name in names),
            ((a.keyword, frame.restrict(a.raw)) for a in arguments.values() if not a.column),
        )
        incomplete = np.zeros(len(frame), dtype=bool)
        for name, raw in columns:
            count = int(np.count_nonzero(gap := is_missing(raw)))
            self._gaps[name] += count
            if count:
                incomplete |= gap
        if not self._n_incomplete and incomplete.any():
            self._first_incomplete = frame.first_label(incomplete)
        self._n_left += len(frame)
        self._n_incomplete += int(np.count_nonzero(incomplete))
        return frame.where(~incomplete)

    def _missing_note(self) -> str:
        if empty := [name for name, count in self._gaps.items() if count == self._n_left]:
            raise InputError(
                f"Every value of {listing(empty)} is missing. Leave it out of the fit."
            )
        # The worst first, since a long list is cut short.
        where = listing(name for name, count in self._gaps.most_common() if count)
        if self._missing == "raise":
            rows = name_rows(self._first_incomplete, self._n_incomplete)
            raise InputError(
                f"Values of {where} are missing, in {rows}. Fill them in, or pass "
                "missing='drop' to leave those rows out."
            )
        if self._n_incomplete == self._n_left:
            raise InputError(
                f"No rows are left: each has a missing value in one of {where}. Fill them in, or "
                "leave some of these out of the fit."
            )
        dropped = _rows(self._n_incomplete)
        return f"Dropped {dropped} of {self._n_left:,} with missing values in {where}."


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
