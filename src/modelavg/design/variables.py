"""What each leaf of a formula is (numbers, a basis or a factor), learnt once and then replayed."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from modelavg._errors import InputError, listing
from modelavg._types import Bools, Floats
from modelavg.design.expressions import Expression
from modelavg.design.frames import Frame, Raw
from modelavg.design.values import (
    is_categorical,
    is_missing,
    is_number,
    looks_numeric,
    read_labels,
    read_numbers,
    reject,
    try_numbers,
)

Values = list[Floats]
"""A variable's columns, NaN where missing. A factor has one, which holds its level codes."""

_IDENTIFIER_SHARE = 0.8
_MOST_NUMERIC_CODES = 20
_PROBE_ROWS = 50


@dataclass(frozen=True)
class Variable:
    expression: Expression
    states: dict[int, dict] = field(default_factory=dict)
    levels: tuple[Any, ...] | None = None
    """A factor's levels, the reference first."""
    fields: tuple[str, ...] | None = None
    """The labels of a basis such as `poly(x, 2)`."""
    rowwise: bool = True
    """False if a row's value depends on the other rows, as in `I(x - x.mean())`."""

    @property
    def what(self) -> str:
        name = self.expression.name
        return f"Column {name!r}" if self.expression.code is None else name

    def replay(self, frame: Frame) -> Values:
        """The values for new rows."""
        if self.expression.code is None:
            return self._read(self.expression.evaluate(frame, self.states), frame)
        if not self.rowwise:
            raise InputError(
                f"{self.what} depends on the other rows of the data, so it cannot be computed for "
                "new rows. Refit with center(...) or scale(...), or with a column made beforehand."
            )
        # Code can hide a missing value, as `x > 0` does, so it sees only complete rows.
        complete = ~np.any([is_missing(frame.column(c)) for c in self.expression.columns], axis=0)
        values = np.full((len(self.fields or [None]), len(frame)), np.nan)
        if complete.any():
            rows = frame.where(complete)
            values[:, complete] = self._read(self.expression.evaluate(rows, self.states), rows)
        return list(values)

    def _read(self, result: Raw | dict[str, Raw], frame: Frame) -> Values:
        columns = result.values() if isinstance(result, dict) else [result]
        if self.levels is None:
            values = [read_numbers(raw, self.what, frame) for raw in columns]
        else:
            values = [self._codes(result, self.levels, frame)]
        if self.expression.code is not None:
            for column in values:
                reject_undefined(column, self.what, frame)
        return values

    def _codes(self, raw: Raw, levels: tuple[Any, ...], frame: Frame) -> Floats:
        codes, labels = read_labels(raw, self.what)
        known = {level: code for code, level in enumerate(levels)}
        for code, label in enumerate(labels):
            if label not in known:
                retyped = is_number(label) != is_number(levels[0])
                raise InputError(
                    f"{self.what} has the level {label!r} in {frame.locate(codes == code)}, which "
                    f"the fit never saw; its levels were {listing(levels)}. "
                    + ("Give the column its type in the fit." if retyped else "Recode those rows.")
                )
        return np.array([*(known[label] for label in labels), np.nan])[codes]


def reject_undefined(values: Floats, what: str, frame: Frame) -> None:
    rule = "Remove such rows, or use a transform that is defined for them."
    reject(~np.isfinite(values), values, what, frame, rule)


def learn(
    expression: Expression,
    frame: Frame,
    states: dict[int, dict] | None = None,
    repeats: Floats | None = None,
) -> tuple[Variable, Values]:
    """Decide from the rows in use how a leaf is coded, and give its values for those rows.

    With `states` already learnt, `frame` may hold only rows that stand for `repeats` rows each.
    """
    variable = Variable(expression, states or {})
    result = expression.evaluate(frame, variable.states)
    if isinstance(result, dict):
        variable = replace(variable, fields=tuple(result))
    elif (numbers := _as_numbers(result)) is None:
        variable = replace(variable, levels=_learn_levels(variable, result, frame, repeats))
    else:
        result = numbers
    values = variable._read(result, frame)
    return probed(variable, values, frame), values


def is_factor(result: Raw | dict[str, Raw]) -> bool:
    """Of what an expression evaluates to."""
    return not isinstance(result, dict) and _as_numbers(result) is None


def _as_numbers(raw: Raw) -> Floats | None:
    return None if is_categorical(raw) else try_numbers(raw)


def probed(variable: Variable, values: Values, frame: Frame) -> Variable:
    """With `rowwise` set from its `values` for these rows."""
    if variable.expression.code is None or _is_rowwise(variable, values, frame):
        return variable
    return replace(variable, rowwise=False)


def _is_rowwise(variable: Variable, values: Values, frame: Frame) -> bool:
    """Whether some rows get the same values on their own as they did among all."""
    probe: Bools = np.zeros(len(frame), dtype=bool)
    probe[1 : 2 * _PROBE_ROWS : 2] = True
    try:
        alone = variable.replay(frame.where(probe))
    except InputError:
        return False
    among_all = np.array([column[probe] for column in values])
    return np.allclose(alone, among_all, rtol=1e-6, atol=1e-9 * np.abs(among_all).max(initial=0))


def _learn_levels(
    variable: Variable, raw: Raw, frame: Frame, repeats: Floats | None
) -> tuple[Any, ...]:
    name = variable.expression.name
    codes, levels = read_labels(raw, variable.what)
    if variable.expression.declares_factor:
        reference = raw.attrs.get("reference")
        if reference is not None and reference not in levels:
            raise InputError(
                f"The reference level {reference!r} of {name} is not in the rows in use. "
                f"Choose among {listing(levels)}."
            )
        return tuple(levels)

    written = name if variable.expression.code or name.isidentifier() else f"`{name}`"
    way_out = f"write C({written}) to make it a factor, or leave it out with `. - {written}`"
    if not is_categorical(raw):
        if not all(isinstance(level, str | bytes) or is_number(level) for level in levels):
            kind = pd.api.types.infer_dtype(raw)
            raise InputError(
                f"{variable.what} holds {kind} values, which are neither numbers nor text. "
                f"Convert it to numbers, {way_out}."
            )
        if _is_mistyped_number(levels, codes, repeats):
            read_numbers(raw, f"{variable.what} is mostly numbers, so it", frame, f"; or {way_out}")
    n_rows = len(frame) if repeats is None else int(repeats.sum())
    if len(levels) > max(2, _IDENTIFIER_SHARE * n_rows):
        raise InputError(
            f"{variable.what} has {len(levels):,} levels in {n_rows:,} rows, like an "
            f"identifier. Either {way_out}."
        )
    return tuple(levels)


def _is_mistyped_number(levels: list[Any], codes: np.ndarray, repeats: Floats | None) -> bool:
    # A few whole numbers as text are what `astype(str)` makes of a code, on purpose.
    are_codes = all(isinstance(level, str) and level.isdigit() for level in levels)
    if are_codes and len(levels) <= _MOST_NUMERIC_CODES:
        return False
    return bool(np.average(looks_numeric(levels)[codes], weights=repeats) > 0.5)
