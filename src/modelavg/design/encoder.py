"""The fitted encoding, which turns the training rows and new rows alike into design columns."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from modelavg._errors import InputError
from modelavg._types import Floats, Ints
from modelavg.design.coding import Part, Recipe, column_name
from modelavg.design.frames import Frame
from modelavg.design.values import read_numbers, reject, reject_infinite
from modelavg.design.variables import Values, Variable
from modelavg.design.views import as_matrices

_CACHED_ROWS = 1 << 15


@dataclass(frozen=True)
class NewRows:
    """One row for each row of the user's frame, NaN where it has a missing value."""

    x: Floats
    offset: Floats | None
    size: Floats | None
    """Of each new observation: its precision, or its trials."""
    index: pd.Index


@dataclass(frozen=True)
class Encoder:
    """Holds levels and the state of transforms, and none of the training rows."""

    variables: Mapping[int, Variable]
    recipes: tuple[Recipe, ...]
    arguments: Mapping[str, str | None]
    """The fit's `offset`, `precision` and so on: a column's name, or `None` for an array."""
    response: Variable
    """Its `replay` gives the response for new rows; for two labels, 0 or 1."""

    def encode(
        self,
        new: object,
        *,
        columns: Sequence[int] | Ints | None = None,
        precision: object = None,
        offset: object = None,
        trials: object = None,
        need_size: bool = False,
    ) -> NewRows:
        """The given design columns for new rows, which need only the data that those use."""
        frame = Frame(new)
        recipes = self._select(columns)
        return NewRows(
            self.matrix(frame, self._replay(frame, recipes), recipes),
            self._offset(frame, offset),
            self._size(frame, precision, trials) if need_size else None,
            frame.index,
        )

    def linear(
        self, new: object, coef: Floats, columns: Sequence[int] | Ints | None = None
    ) -> Floats:
        """`encode(new, columns=columns).x @ coef`, without copying plain columns. No offset."""
        frame = Frame(new)
        recipes = self._select(columns)
        values = self._replay(frame, recipes)
        total, left = np.zeros(len(frame)), dict(enumerate(recipes))
        with np.errstate(all="ignore"):
            if len(frame) > _CACHED_ROWS:
                plain = {
                    at: values[part.variable][part.which]
                    for at, (part, *others) in left.items()
                    if not others and self.variables[part.variable].levels is None
                }
                for places, matrix in as_matrices(plain):
                    total += matrix @ coef[places]
                    for at in places:
                        del left[at]
            for start in range(0, len(frame), _CACHED_ROWS):
                rows = slice(start, start + _CACHED_ROWS)
                for at, recipe in left.items():
                    total[rows] += coef[at] * self._column(recipe, values, rows)
        # An infinite input cannot give a finite sum, so only these rows need the checks.
        if (suspect := ~np.isfinite(total)).any():
            subset = {key: [column[suspect] for column in value] for key, value in values.items()}
            self.matrix(frame.where(suspect), subset, recipes)
        return total

    def matrix(
        self, frame: Frame, values: Mapping[int, Values], recipes: Sequence[Recipe]
    ) -> Floats:
        """Multiply the variables' values out into a column-major matrix."""
        x = np.empty((len(frame), len(recipes)), order="F")
        with np.errstate(all="ignore"):
            for column, recipe in zip(x.T, recipes, strict=True):
                column[:] = self._column(recipe, values, slice(None))
        if np.isfinite(x).all():
            return x
        missing = np.zeros(len(frame), dtype=bool)
        for variable, columns in values.items():
            for column in columns:
                reject_infinite(column, self.variables[variable].what, frame)
                missing |= np.isnan(column)
        for column, recipe in zip(x.T, recipes, strict=True):
            overflow = ~(np.isfinite(column) | missing)
            reject(overflow, column, column_name(recipe), frame, "Rescale its columns.")
        x[missing] = np.nan
        return x

    def _select(self, columns: Sequence[int] | Ints | None) -> Sequence[Recipe]:
        return self.recipes if columns is None else [self.recipes[j] for j in columns]

    def _replay(self, frame: Frame, recipes: Sequence[Recipe]) -> dict[int, Values]:
        needed = dict.fromkeys(part.variable for recipe in recipes for part in recipe)
        return {variable: self.variables[variable].replay(frame) for variable in needed}

    def _column(self, recipe: Recipe, values: Mapping[int, Values], rows: slice) -> Floats:
        def read(part: Part) -> Floats:
            if self.variables[part.variable].levels is None:
                return values[part.variable][part.which][rows]
            codes = values[part.variable][0][rows]
            return np.where(np.isnan(codes), np.nan, codes == part.which)

        return functools.reduce(np.multiply, map(read, recipe))

    def _offset(self, frame: Frame, given: object) -> Floats | None:
        if "offset" not in self.arguments:
            if given is not None:
                raise InputError("The fit has no offset, so new rows take none. Omit `offset=`.")
            return None
        if given is None:
            given = self.arguments["offset"]
            if given is None or given not in frame:
                source = "an array" if given is None else f"column {given!r}, which is absent"
                raise InputError(
                    f"The fit took its offset from {source}. Pass `offset=` for the new rows."
                )
        return _read_argument("offset", given, frame)

    def _size(self, frame: Frame, precision: object, trials: object) -> Floats | None:
        counted = trials is not None or "trials" in self.arguments
        keyword, given = ("trials", trials) if counted else ("precision", precision)
        if given is None:
            given = self.arguments.get(keyword)
            if given is None or given not in frame:
                return None
        size = _read_argument(keyword, given, frame)
        reject(size <= 0, size, keyword, frame, "For new rows it must be positive.")
        if counted:
            reject(size % 1 > 0, size, keyword, frame, "It must be a whole number.")
        return size


def _read_argument(keyword: str, given: object, frame: Frame) -> Floats:
    raw, _ = frame.argument(keyword, given, one_number=True)
    values = read_numbers(raw, keyword, frame).copy()
    reject_infinite(values, keyword, frame)
    return values
