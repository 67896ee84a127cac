"""One view of every kind of table: columns by name, rows by label."""

from __future__ import annotations

import copy
import difflib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from modelavg._errors import InputError, listing
from modelavg._types import Bools

Raw: TypeAlias = Any
"""A column as given: an array if its dtype is one of NumPy's real numbers, else a pandas Series."""


class Frame:
    """The user's table, or some of its rows. A column is fetched only when asked for."""

    def __init__(self, data: object, *, unread: Iterable[Any] = (), part: bool = False) -> None:
        """`unread` are columns that `data` was read without; a `part` is one of several batches."""
        keys, self._fetch, self.index = _open(data)
        keys, self._part = [*keys, *unread], part
        self._keys = {str(key): key for key in keys}
        if len(self._keys) < len(keys):
            repeated = [name for name, count in Counter(map(str, keys)).items() if count > 1]
            raise InputError(f"More than one column is named {listing(repeated)}; rename them.")
        self._fetched: dict[str, Raw] = {}
        self._positions: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.index if self._positions is None else self._positions)

    def __contains__(self, name: str) -> bool:
        return name in self._keys

    @property
    def names(self) -> list[str]:
        return list(self._keys)

    def require(self, name: str) -> None:
        if name not in self._keys:
            raise InputError(f"The data has no column {name!r}. {suggest(name, self._keys)}")

    def column(self, name: str) -> Raw:
        if name not in self._fetched:
            self.require(name)
            self._fetched[name] = self._fetch(self._keys[name])
        return self.restrict(self._fetched[name])

    def restrict(self, raw: Raw) -> Raw:
        """Cut a column of the whole table down to this frame's rows."""
        return raw if self._positions is None else raw.take(self._positions)

    def where(self, keep: Bools) -> Frame:
        if keep.all():
            return self
        return self._at(self.positions[keep])

    def split(self, count: int) -> list[Frame]:
        return [self] if count == 1 else list(map(self._at, np.array_split(self.positions, count)))

    def _at(self, positions: np.ndarray) -> Frame:
        subset = copy.copy(self)
        subset._positions = positions
        return subset

    @property
    def positions(self) -> np.ndarray:
        """Where this frame's rows stand in the whole table."""
        return np.arange(len(self)) if self._positions is None else self._positions

    def first_label(self, flagged: Bools) -> object:
        return self.index[self.positions[flagged][:1]].tolist()[0]

    def locate(self, flagged: Bools) -> str:
        """Name the first flagged row by its label, for a message."""
        return name_rows(self.first_label(flagged), int(flagged.sum()), at_least=self._part)

    def argument(self, keyword: str, given: Any, *, one_number: bool) -> tuple[Raw, str | None]:
        """The values of an argument such as `offset=`, and the column's name if it was one."""
        if one_number and isinstance(given, Real):
            return np.full(len(self), float(given)), None
        if isinstance(given, str | Integral):
            name = str(given)
            if name not in self:
                raise InputError(
                    f"{keyword}={given!r} is not a column of the data. {suggest(name, self._keys)}"
                )
            return self.column(name), name
        if np.shape(given) != (len(self),):
            raise InputError(
                f"{keyword} must be a column name or hold one value for each of the "
                f"{len(self):,} rows; got shape {np.shape(given)}."
            )
        if isinstance(given, pd.Series) and not given.index.equals(self.index):
            raise InputError(
                f"The index of {keyword} differs from the data's, so its rows could be matched in "
                "two ways. Pass `.loc[data.index]` to match by label, or `.to_numpy()` by position."
            )
        return as_raw(given), None


def name_rows(first: object, count: int, *, at_least: bool = False) -> str:
    others = f" (and {'at least ' * at_least}{count - 1:,} more)" if count > 1 else ""
    return f"row {listing([first])}{others}"


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the names nearest to a mistyped one."""
    names = list(known)
    near = [other for other in names if other.strip().casefold() == name.casefold()]
    near = near or difflib.get_close_matches(name, names)
    if near:
        return f"Did you mean {listing(near)}?"
    return f"The choices are {listing(names, 20)}." if names else "There are none."


def as_raw(values: Any) -> Raw:
    """Any one-dimensional collection as a column."""
    if hasattr(values, "to_frame") and not isinstance(values, pd.Series | pd.Index):
        frame = Frame(values.to_frame())
        return frame.column(frame.names[0])
    series = values if isinstance(values, pd.Series) else pd.Series(values, copy=False)
    dtype = series.dtype
    return series.values if isinstance(dtype, np.dtype) and dtype.kind in "biuf" else series


def _open(data: Any) -> tuple[list[Any], Callable[[Any], Raw], pd.Index]:
    """A table's column keys, a function from key to column, and its row labels."""
    if isinstance(data, Frame):  # so that many fits can predict from columns fetched once
        return data.names, data.column, data.index.take(data.positions)
    if isinstance(data, Mapping | pd.Series):
        data = _from_mapping(dict(data.items()))
    if isinstance(data, pd.DataFrame):
        return data.columns.tolist(), lambda key: as_raw(data[key]), data.index

    import narwhals as nw

    from modelavg.design.batches.sources import open_source

    if (source := open_source(data)) is not None:
        return _open(source.whole(source.keys))
    table = nw.from_native(data, pass_through=True)
    if isinstance(table, nw.LazyFrame):
        table = table.collect()
    if not isinstance(table, nw.DataFrame):
        raise InputError(
            "The data must be a data frame (pandas, polars, ...), a dict of columns, or the path "
            f"of a Parquet or CSV file; got {type(data).__name__}. Wrap an array in "
            "`pandas.DataFrame(..., columns=...)`."
        )

    def fetch(name: str) -> Raw:
        series = table.get_column(name)
        dtype = series.dtype
        if dtype.is_numeric() or dtype.is_temporal() or dtype in (nw.String, nw.Boolean):
            return as_raw(series.to_numpy())
        if isinstance(dtype, nw.Enum):
            return pd.Series(pd.Categorical(series.to_list(), categories=dtype.categories))
        return pd.Series(series.to_list(), dtype="category" if dtype == nw.Categorical else object)

    return table.columns, fetch, pd.RangeIndex(len(table))


def _from_mapping(columns: dict[Any, Any]) -> pd.DataFrame:
    if all(pd.api.types.is_scalar(value) for value in columns.values()):
        columns = {key: [value] for key, value in columns.items()}
    try:
        return pd.DataFrame(columns, copy=False)
    except (TypeError, ValueError) as error:
        shapes = listing(f"{key}: {np.shape(value)}" for key, value in columns.items())
        raise InputError(
            f"The columns must be one-dimensional and equally long; their shapes are {shapes}."
        ) from error
