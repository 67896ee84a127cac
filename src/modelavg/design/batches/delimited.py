"""CSV files, read as `pandas.read_csv` reads them. Nothing about their form is guessed."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pandas as pd

from modelavg._errors import InputError, listing
from modelavg.design.batches.source import Keys, Retyped, Source, batch_rows

SEPARATORS = {".csv": ",", ".tsv": "\t"}

_WAY_OUT = (
    "Save it as a plain table under one row of names, or pass a frame that reads it with the "
    "right options, such as `polars.scan_csv(...)`."
)
_SAMPLE_BYTES = 1 << 20


def open_delimited(path: Path, separator: str) -> Source:
    file = _File(path, separator)
    return Source(list(file.places), file.read, _estimate_rows(path))


class _File:
    def __init__(self, path: Path, separator: str) -> None:
        self._name = repr(str(path))
        self._read_csv = partial(pd.read_csv, path, sep=separator, skipinitialspace=True)
        self._text: set[int] = set()
        """The columns that hold text somewhere, though some of their batches may not."""
        with self._reading():
            first = self._read_csv(header=None, nrows=1, dtype=str, na_filter=False)
        self._header = [name.strip() for name in first.iloc[0]]
        self.places = {name: place for place, name in enumerate(self._header) if name}
        if len(self.places) < 2:
            raise InputError(
                f"The first row of {self._name} must name the columns, separated by "
                f"{separator!r}; it has only {listing(name[:60] for name in self._header)}. "
                + _WAY_OUT
            )
        if repeated := [n for at, n in enumerate(self._header) if self.places.get(n, at) != at]:
            raise InputError(f"More than one column is named {listing(repeated)}; rename them.")

    def read(self, keys: Keys, size: int) -> Iterator[pd.DataFrame]:
        places = [self.places[key] for key in keys]
        kinds: dict[int, set[str]] = {place: set() for place in places}
        chunks = self._chunks()
        for chunk in chunks:
            if _mixed(chunk, kinds):
                for rest in chunks:  # so that one more reading settles all the columns
                    _mixed(rest, kinds)
                self._text.update(place for place in places if len(kinds[place]) > 1)
                raise Retyped
            columns = {key: _trimmed(chunk[place]) for key, place in zip(keys, places, strict=True)}
            yield pd.DataFrame(columns, copy=False)

    def _chunks(self) -> Iterator[pd.DataFrame]:
        """All columns, since pandas would not otherwise notice a row with too many cells."""
        width = len(self._header)
        with self._reading():
            reader = self._read_csv(
                header=0,
                names=range(width),
                index_col=False,
                dtype=dict.fromkeys(self._text, str),
                chunksize=batch_rows(width),
                low_memory=False,
            )
        with reader:
            while True:
                with self._reading():
                    chunk = next(reader, None)
                if chunk is None:
                    return
                self._check_named(chunk)
                yield chunk

    def _check_named(self, chunk: pd.DataFrame) -> None:
        """Only the first column may lack a name: pandas and R save their row names there."""
        for place, name in enumerate(self._header):
            if place and not name and (row := chunk[place].first_valid_index()) is not None:
                raise InputError(
                    f"Column {place + 1} of {self._name} has no name, but it has "
                    f"{listing([chunk[place][row]])} in row {row}. {_WAY_OUT}"
                )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
                yield
        except UnicodeError as error:
            raise InputError(f"{self._name} is not UTF-8 text. Save it as UTF-8.") from error
        except pd.errors.EmptyDataError as error:
            raise InputError(f"{self._name} is empty.") from error
        except pd.errors.ParserWarning as error:
            raise InputError(
                f"The rows of {self._name} have more cells than its header. {_WAY_OUT}"
            ) from error
        except (pd.errors.ParserError, OSError, EOFError) as error:
            cause = str(error).rpartition("C error: ")[2].strip().rstrip(".")
            raise InputError(f"{self._name} cannot be read: {cause}. {_WAY_OUT}") from error


def _mixed(chunk: pd.DataFrame, kinds: dict[int, set[str]]) -> bool:
    """Adds to the kinds of value seen in each column, and says whether any has had several."""
    for place, seen in kinds.items():
        column = chunk[place]
        if column.notna().any():
            seen.add("number" if column.dtype.kind in "iuf" else pd.api.types.infer_dtype(column))
    return any(len(seen) > 1 for seen in kinds.values())


def _trimmed(column: pd.Series) -> pd.Series:
    return column.str.strip() if pd.api.types.infer_dtype(column) == "string" else column


def _estimate_rows(path: Path) -> float:
    if path.suffix.lower() not in SEPARATORS:  # compressed
        return 0
    with path.open("rb") as file:
        start = file.read(_SAMPLE_BYTES)
    return start.count(b"\n") * path.stat().st_size / len(start)
