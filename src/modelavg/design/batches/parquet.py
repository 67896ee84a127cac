"""Parquet files and folders of them, read as `pandas.read_parquet` reads them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from modelavg._errors import InputError
from modelavg.design.batches.source import Keys, Source, numbered

_BUFFER_BYTES = 1 << 16  # for each column; without a buffer, a whole row group is read at once


def open_parquet(path: Path) -> Source:
    try:
        import pyarrow.parquet as pq
    except ImportError as error:
        raise InputError(
            "Reading Parquet needs pyarrow. Install it with `pip install modelavg[parquet]`."
        ) from error

    with _reading(path):
        dataset = pq.ParquetDataset(path)
        if not dataset.fragments:
            raise InputError(f"The folder {str(path)!r} holds no Parquet files.")
        keys = dataset.schema.empty_table().to_pandas().columns.tolist()
        n_rows = sum(fragment.count_rows() for fragment in dataset.fragments)
    index = (dataset.schema.pandas_metadata or {}).get("index_columns", [])
    labels = [name for name in index if isinstance(name, str)]

    def read(wanted: Keys, size: int) -> Iterator[pd.DataFrame]:
        frames = (
            frame
            for fragment in dataset.fragments
            for frame in _read_file(fragment, dataset.partitioning, wanted, labels, size)
        )
        return frames if labels else numbered(frames)

    return Source(keys, read, n_rows)


def _read_file(
    fragment: Any, partitioning: Any, keys: Keys, labels: list[str], size: int
) -> Iterator[pd.DataFrame]:
    """Not through pyarrow's scanner, which reads ahead of a slow reader until memory is full."""
    import pyarrow.dataset as ds
    import pyarrow.parquet as pq

    from_folders = ds.get_partition_keys(fragment.partition_expression)
    with (
        _reading(fragment.path),
        pq.ParquetFile(fragment.path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file,
    ):
        stored = set(file.schema_arrow.names)
        names = [name for name in (*map(str, keys), *labels) if name in stored]
        for batch in file.iter_batches(size, columns=names):
            frame = batch.to_pandas(split_blocks=True).rename(columns=str)
            for name in from_folders.keys() & set(keys):
                levels = partitioning.dictionaries[partitioning.schema.names.index(name)]
                column = pd.Series(from_folders[name], frame.index)
                frame[name] = column.astype(pd.CategoricalDtype(levels.to_pylist()))
            # A column that this file lacks is missing in its rows.
            yield frame.reindex(columns=list(map(str, keys))).set_axis(keys, axis="columns")


@contextmanager
def _reading(path: Path | str) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{str(path)!r} cannot be read as Parquet: {error}") from error
