"""Telling from its code that an expression gives each row the same value in any batch.

Trying it on some rows would not do: a rule for outliers, say, may show in only one of them.
"""

from __future__ import annotations

import ast
import functools
from typing import Any

import numpy as np
import pandas as pd

from modelavg._errors import InputError
from modelavg.design.expressions import Expression, placeholder
from modelavg.design.transforms import transform

_ON_ALL_ARGUMENTS = (np.where, np.clip, np.round, abs, round, transform("I"))
_ON_FIRST_ARGUMENT = (np.isin, np.digitize, np.interp, np.nan_to_num, transform("C"))
_METHODS_ON_ALL = frozenset(("abs", "between", "clip", "pow", "round"))
_METHODS_ON_FIRST = frozenset(("astype", "isin", "map", "replace"))
_TEXT_METHODS = frozenset(
    ("contains", "endswith", "len", "lower", "replace", "slice", "startswith", "strip", "upper")
)


def require_rowwise(expression: Expression) -> None:
    if expression.code is None:
        return
    reader = _Reader(expression)
    if not reader.is_rowwise(ast.parse(expression.code, mode="eval").body):
        raise refusal(expression, "may depend on the other rows")


def refusal(expression: Expression, reason: str) -> InputError:
    return InputError(
        f"{expression.name} {reason}, so it cannot be computed for data that is read in batches. "
        "Use arithmetic, NumPy's elementwise functions, center, scale, poly or bs, or "
        "`x.map(f)` for a function of your own. Or add it to the data as a column, or pass a "
        "frame that is in memory."
    )


class _Reader:
    def __init__(self, expression: Expression) -> None:
        self._columns = {placeholder(place) for place in range(len(expression.columns))}
        self._transforms = {name: transform(name) for name in expression.transforms}
        self._names = self._transforms | expression.borrowed

    def is_rowwise(self, node: ast.expr) -> bool:
        match node:
            case _ if self._is_constant(node):
                return True
            case ast.Name():
                return True
            case ast.UnaryOp(operand=operand):
                return self.is_rowwise(operand)
            case ast.BinOp(left, operator, right) if not isinstance(operator, ast.MatMult):
                return self.is_rowwise(left) and self.is_rowwise(right)
            case ast.Compare(left, [operator], [right]):
                elementwise = not isinstance(operator, ast.In | ast.NotIn | ast.Is | ast.IsNot)
                return elementwise and self.is_rowwise(left) and self.is_rowwise(right)
            case ast.Attribute(ast.Attribute(dates, "dt")):
                return self.is_rowwise(dates)
            case ast.Subscript(ast.Attribute(text, "str"), part):
                return self.is_rowwise(text) and self._is_constant(part)
            case ast.Call(function, arguments, options):
                return self._is_rowwise_call(function, [*arguments, *(o.value for o in options)])
        return False

    def _is_rowwise_call(self, function: ast.expr, arguments: list[ast.expr]) -> bool:
        match function:
            case _ if self._is_constant(function):
                called = self._resolve(function)
                on_all = isinstance(called, np.ufunc) and called.signature is None
                on_all |= any(called is known for known in _ON_ALL_ARGUMENTS)
                on_first = any(
                    called is known for known in (*_ON_FIRST_ARGUMENT, *self._transforms.values())
                )
                # A number of bins would be spread over the range of the batch.
                on_first |= called is pd.cut and any(
                    isinstance(a, ast.List) for a in arguments[1:2]
                )
            case ast.Attribute(ast.Attribute(text, "str"), method):
                on_all, on_first, arguments = False, method in _TEXT_METHODS, [text, *arguments]
            case ast.Attribute(column, method):
                on_all, on_first = method in _METHODS_ON_ALL, method in _METHODS_ON_FIRST
                arguments = [column, *arguments]
            case _:
                return False
        if on_all:
            return all(map(self.is_rowwise, arguments))
        others_constant = all(map(self._is_constant, arguments[1:]))
        return on_first and others_constant and self.is_rowwise(arguments[0])

    def _is_constant(self, node: ast.expr) -> bool:
        return not any(isinstance(n, ast.Name) and n.id in self._columns for n in ast.walk(node))

    def _resolve(self, node: ast.expr) -> Any:
        """The object of a name such as `np.log`, or `None`."""
        first, *rest = ast.unparse(node).split(".")
        return functools.reduce(
            lambda o, name: getattr(o, name, None), rest, self._names.get(first)
        )
