"""A table that can be read from its first row any number of times."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from modelavg._errors import InputError

Result = TypeVar("Result")
Keys = Sequence[Any]
"""Some of a table's columns, as it names them."""

BATCH_VALUES = 1 << 21
_BYTES_FOR_VALUE = 32  # the pieces, the joined table, the design and a working copy


class Retyped(Exception):
    """Earlier batches were read with the wrong types. From now on they will have the right ones."""


@dataclass(frozen=True)
class Source:
    keys: Keys
    read: Callable[[Keys, int], Iterator[pd.DataFrame]]
    """Gives these columns, about so many rows at a time. The frames' index names the rows."""
    n_rows: float = 0
    """Roughly, or 0 if it is not known."""
    sorts_categories: bool = False
    """Whether a categorical column's levels are in sorted order, not in that of their arrival."""

    @property
    def header(self) -> pd.DataFrame:
        return pd.DataFrame(columns=self.keys)

    def batches(self, keys: Keys) -> Iterator[pd.DataFrame]:
        """Of a moderate size, whatever the size of the source's own pieces."""
        size = batch_rows(len(keys))
        held: list[pd.DataFrame] = []
        count = 0
        for piece in self.read(keys, size):
            for start in range(0, len(piece), size):
                # A view would keep a large piece in memory beside the next.
                held.append(piece.iloc[start : start + size].copy() if len(piece) > size else piece)
                if (count := count + len(held[-1])) >= size // 2:
                    yield self.join(held)
                    held, count = [], 0
            del piece
        if held:
            yield self.join(held)

    def whole(self, keys: Keys) -> pd.DataFrame:
        most = memory_bytes() / _BYTES_FOR_VALUE / len(keys)
        table = None if self.n_rows > most else with_final_types(lambda: self._up_to(most, keys))
        if table is None:
            raise InputError(
                f"The data has over {int(most):,} rows of {len(keys):,} columns, which is too much "
                f"for this machine's {memory_bytes() / 1e9:.3g} GB of memory. Only a Gaussian bma "
                "is fitted in batches. Use that, or pass fewer rows or columns."
            )
        return table

    def whole_if_small(self, keys: Keys) -> pd.DataFrame | None:
        most = batch_rows(len(keys))
        return None if self.n_rows > 2 * most else with_final_types(lambda: self._up_to(most, keys))

    def join(self, frames: list[pd.DataFrame]) -> pd.DataFrame:
        """As `pandas.concat`, but categorical columns stay so where their categories differ."""
        if len(frames) == 1:
            return frames[0]
        joined = pd.concat(frames)
        for key in frames[0].select_dtypes("category"):
            if all(frame[key].dtype == "category" for frame in frames):
                levels = pd.unique(
                    pd.concat([frame[key].cat.categories.to_series() for frame in frames])
                )
                if joined[key].dtype != "category":
                    levels = sorted(levels) if self.sorts_categories else levels
                    joined[key] = pd.Categorical(joined[key], levels)
        return joined

    def _up_to(self, most: float, keys: Keys) -> pd.DataFrame | None:
        """All the rows, or `None` if there are more than `most`."""
        held, count = [], 0
        with closing(self.batches(keys)) as batches:  # type: ignore[type-var]
            for batch in batches:
                held.append(batch)
                if (count := count + len(batch)) > most:
                    return None
        return self.join(held) if held else pd.DataFrame(columns=keys, dtype=float)


def with_final_types(read: Callable[[], Result]) -> Result:
    try:
        return read()
    except Retyped:
        return read()


def batch_rows(width: int) -> int:
    """With fewer rows than columns, adding a batch in would cost more than reducing it."""
    return max(BATCH_VALUES // width, 2 * width)


def numbered(frames: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """With their rows numbered on from 0, as in one frame."""
    start = 0
    for frame in frames:
        yield frame.set_axis(pd.RangeIndex(start, start + len(frame)))
        start += len(frame)


def memory_bytes() -> float:
    """The machine's, or its container's."""
    limits = [math.inf]
    with suppress(AttributeError, ValueError):  # on Windows
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError, ValueError):  # outside a container, or where it says "max"
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)
