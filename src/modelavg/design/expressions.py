"""The leaves of a formula: a column, or Python code over columns such as `log(x)`."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from modelavg._errors import InputError
from modelavg.design.frames import Frame, Raw, as_raw
from modelavg.design.scope import Borrowed, borrow
from modelavg.design.transforms import TRANSFORM_NAMES, is_stateful, split_basis, transform
from modelavg.design.values import is_categorical, reject_infinite, try_numbers

QUOTED = r"""`(?:[^`]|``)*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_REFERENCE = re.compile(rf"{QUOTED}|(?<![\w.])(?P<word>[^\W\d][\w.]*)(?=\s*(?P<next>\(|=(?!=))?)")
_R_IDIOMS = {
    "offset": "pass the values, or their column's name, as the `offset=` keyword",
    "cbind": "make the successes the response, and pass their total as the `trials=` keyword",
}


@dataclass(frozen=True)
class Expression:
    """Equal for all spellings of the same thing."""

    name: str = field(compare=False)
    columns: tuple[str, ...]
    code: str | None = None
    """`None` for a bare column. Columns appear as placeholders, so no name is ever run as code."""
    transforms: tuple[str, ...] = field(default=(), compare=False)
    borrowed: Borrowed = field(default_factory=Borrowed, compare=False)

    @property
    def declares_factor(self) -> bool:
        return self.code is not None and self.code.startswith(("C(", "factor("))

    def evaluate(self, frame: Frame, states: dict[int, dict]) -> Raw | dict[str, Raw]:
        """One column, or several by label. Code needs rows without missing values.

        Stateful transforms fill `states` on the first evaluation and replay it afterwards.
        """
        if self.code is None:
            return frame.column(self.columns[0])
        namespace = self._functions(states)
        for position, column in enumerate(self.columns):
            namespace[placeholder(position)] = self._operand(column, frame)
        try:
            with np.errstate(all="ignore"):
                result = eval(self.code, namespace)
        except Exception as error:
            raise InputError(self._explain(error, frame)) from error
        basis = split_basis(result)
        if basis is None:
            return self._column(result, frame)
        return {label: self._column(column, frame) for label, column in basis.items()}

    def _functions(self, states: dict[int, dict]) -> dict[str, Any]:
        calls = itertools.count()

        def with_state(function: Any) -> Any:
            return lambda *args, **options: function(
                *args, _state=states.setdefault(next(calls), {}), **options
            )

        known = {name: transform(name) for name in self.transforms} | self.borrowed
        return {name: with_state(f) if is_stateful(f) else f for name, f in known.items()}

    def _operand(self, column: str, frame: Frame) -> pd.Series:
        raw = frame.column(column)
        numbers = None if is_categorical(raw) else try_numbers(raw)
        if numbers is not None:
            reject_infinite(numbers, f"Column {column!r}", frame)
            if pd.api.types.infer_dtype(raw) == "boolean":
                raw = numbers.astype(bool)
            elif not self.declares_factor:
                raw = numbers  # Integers would overflow silently in `x**5`.
        # A copy, since the code may write to its arguments.
        return pd.Series(raw, copy=True).reset_index(drop=True)

    def _column(self, result: Any, frame: Frame) -> Raw:
        if np.shape(result) != (len(frame),):
            raise InputError(
                f"{self.name} must give one value for each of the {len(frame):,} rows; "
                f"got shape {np.shape(result)}."
            )
        return as_raw(result)

    def _explain(self, error: Exception, frame: Frame) -> str:
        text = [name for name in self.columns if try_numbers(frame.column(name)) is None]
        hint = f" Column {text[0]!r} does not hold numbers." if text else ""
        if "^" in self.name:
            hint += " Inside a function, a power is written `**`, not `^`."
        return f"{self.name} cannot be evaluated: {str(error).rstrip('.')}.{hint}"


def column_expression(name: str, frame: Frame) -> Expression:
    frame.require(name)
    return Expression(name, (name,))


def code_expression(text: str, frame: Frame) -> Expression:
    """Bind the names in `f(...)` or `{...}` to columns, transforms or the caller's objects."""
    tree, columns = read_code(text, frame.__contains__)
    for column in columns:
        frame.require(column)
    nodes = list(ast.walk(tree))
    called = {n.func.id for n in nodes if isinstance(n, ast.Call) and isinstance(n.func, ast.Name)}
    for idiom in called & _R_IDIOMS.keys():
        raise InputError(f"{text} is not supported in a formula: {_R_IDIOMS[idiom]}.")
    names = [node for node in nodes if isinstance(node, ast.Name)]
    bound = {placeholder(position) for position in range(len(columns))}
    bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound |= {node.id for node in names if isinstance(node.ctx, ast.Store)}
    free = {node.id for node in names} - bound
    # `scale` is the transform in `scale(x)`, but the caller's number in `I(x / scale)`.
    transforms = free & TRANSFORM_NAMES & (called | {"np", "contr"})
    borrowed = Borrowed(
        (name, borrow(name, text, frame, called=name in called))
        for name in sorted(free - transforms)
    )
    if not columns:
        raise InputError(
            f"{text} uses no column of the data. Check its names against the data's, and put "
            "unusual ones in backticks."
        )
    return Expression(text, columns, ast.unparse(tree), tuple(sorted(transforms)), borrowed)


def read_code(
    text: str, is_column: Callable[[str], bool]
) -> tuple[ast.Expression, tuple[str, ...]]:
    """The code with placeholders for columns, and those: any in backticks, and known names."""
    source, columns = _mask_columns(text[1:-1] if text.startswith("{") else text, is_column)
    try:
        return ast.parse(f"({source})", mode="eval"), columns
    except SyntaxError as error:
        raise InputError(
            f"{text} is not valid Python ({error.msg}). Put unusual column names in backticks."
        ) from error


def placeholder(position: int) -> str:
    return f"_column_{position}_"


def _mask_columns(source: str, is_column: Callable[[str], bool]) -> tuple[str, tuple[str, ...]]:
    """Replace each reference to a column, such as `M.F` or the `x` of `x.abs()`."""
    positions: dict[str, int] = {}

    def mask(column: str) -> str:
        return placeholder(positions.setdefault(column, len(positions)))

    def replace(match: re.Match[str]) -> str:
        word = match["word"]
        if word is None:
            quoted = match[0].startswith("`")
            return " " + mask(match[0][1:-1].replace("``", "`")) if quoted else match[0]
        # What is called, or is a keyword's name, is not a column; nor is the `np` of `np.log`.
        column = word.rpartition(".")[0] if match["next"] else word
        while column and not is_column(column):
            column = column.rpartition(".")[0]
        if not column or (column == "np" and word != "np"):
            return word
        return mask(column) + word[len(column) :]

    return _REFERENCE.sub(replace, source), tuple(positions)
