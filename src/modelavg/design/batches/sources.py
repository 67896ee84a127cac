"""The kinds of data that can be read in batches."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from modelavg._errors import InputError, listing
from modelavg.design.batches.delimited import SEPARATORS, open_delimited
from modelavg.design.batches.parquet import open_parquet
from modelavg.design.batches.source import Keys, Source, numbered
from modelavg.design.frames import Frame

_PARQUET = (".parquet", ".parq", ".pq")


def open_source(data: Any) -> Source | None:
    """`None` for anything else, such as a frame in memory."""
    if isinstance(data, str | os.PathLike):
        return _open_path(Path(data).expanduser())
    library = type(data).__module__.partition(".")[0]
    if library == "polars" and hasattr(data, "collect_batches"):
        return _open_polars(data)
    if library in ("dask", "dask_expr") and hasattr(data, "columns"):
        return _open_dask(data)
    if callable(data):
        return _open_function(data)
    return None


def _open_path(path: Path) -> Source:
    if not os.path.exists(path):
        raise InputError(f"The data must be a frame, or a path; there is no file {str(path)!r}.")
    suffixes = [suffix.lower() for suffix in path.suffixes]
    if path.is_dir() or (suffixes and suffixes[-1] in _PARQUET):
        return open_parquet(path)
    if separators := [SEPARATORS[suffix] for suffix in suffixes[-2:] if suffix in SEPARATORS]:
        return open_delimited(path, separators[-1])
    raise InputError(
        f"The name of {str(path)!r} must end in one of {listing([*_PARQUET, *SEPARATORS])}. "
        "Read any other file into a frame first."
    )


def _open_polars(lazy: Any) -> Source:
    names = lazy.collect_schema().names()

    def convert(batch: Any) -> pd.DataFrame:
        frame = Frame(batch)
        return pd.DataFrame({name: frame.column(name) for name in frame.names}, copy=False)

    def read(keys: Keys, size: int) -> Iterator[pd.DataFrame]:
        import polars as pl

        # By position, since polars would take a name such as "^a$" for a pattern.
        places = {name: place for place, name in enumerate(names)}
        chosen = lazy.select(pl.nth([places[key] for key in keys]))
        return numbered(map(convert, chosen.collect_batches(chunk_size=size)))

    return Source(names, read, sorts_categories=True)


def _open_dask(lazy: Any) -> Source:
    def read(keys: Keys, size: int) -> Iterator[pd.DataFrame]:
        return (partition.compute() for partition in lazy[list(keys)].to_delayed())

    return Source(list(lazy.columns), read)


def _open_function(function: Callable[[], Iterable[pd.DataFrame]]) -> Source:
    def frames() -> Iterator[pd.DataFrame]:
        for frame in function():
            if not isinstance(frame, pd.DataFrame):
                raise InputError(
                    "A function that stands for the data must give pandas frames one after "
                    f"another; it gave {type(frame).__name__}."
                )
            yield frame

    def read(keys: Keys, size: int) -> Iterator[pd.DataFrame]:
        for frame in frames():
            if lacking := [key for key in keys if key not in frame.columns]:
                raise InputError(f"One of the data's frames has no column {listing(lacking)}.")
            yield frame[list(keys)]

    with closing(frames()) as peek:  # type: ignore[type-var]
        first = next(peek, None)
    # An iterator that is handed out twice would have lost its first frame by now.
    if first is None or ((again := function()) is function() and iter(again) is again):
        raise InputError(
            "A function that stands for the data must give all of its frames afresh at each call."
        )
    return Source(first.columns.tolist(), read)
