"""Seeing a table's columns as matrices, without a copy."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import groupby, pairwise

from numpy.lib.stride_tricks import as_strided

from modelavg._types import Floats


def as_matrices(columns: Mapping[int, Floats]) -> Iterator[tuple[list[int], Floats]]:
    """The keys of each run of columns that were cut from one array, with a view of that run.

    pandas keeps such columns in one block, by row or by column, and BLAS reads either in one pass.
    """
    address = {key: column.ctypes.data for key, column in columns.items()}

    def step(pair: tuple[int, int]) -> int | None:
        first, second = (columns[key] for key in pair)
        alike = first.base is not None and first.base is second.base
        distance = address[pair[1]] - address[pair[0]]
        return distance if alike and first.strides == second.strides else None

    taken = None
    for distance, pairs in groupby(pairwise(sorted(columns, key=address.__getitem__)), step):
        run = list(pairs)
        keys = [key for key in (run[0][0], *(second for _, second in run)) if key != taken]
        if distance and len(keys) > 2:
            first, taken = columns[keys[0]], keys[-1]
            shape, strides = (len(first), len(keys)), (*first.strides, distance)
            yield keys, as_strided(first, shape, strides, writeable=False)
