"""What a formula from a file may contain, so that evaluating it runs nothing but arithmetic."""

from __future__ import annotations

import ast
import keyword
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from modelavg._errors import InputError
from modelavg.design.expressions import Expression, placeholder, read_code
from modelavg.design.formula import _tokenize
from modelavg.design.transforms import NUMPY_NAMES, TRANSFORM_NAMES

_ONLY_WITH_PREFIX = ("arcsin", "arcsinh", "arctan", "cbrt", "clip", "power", "round", "square")
_PLAIN_FUNCTIONS = TRANSFORM_NAMES - {"np", "contr"}
_FUNCTIONS = frozenset(
    (*_PLAIN_FUNCTIONS, "contr.treatment", *(f"np.{f}" for f in (*NUMPY_NAMES, *_ONLY_WITH_PREFIX)))
)
_NUMBERS = frozenset(("np.e", "np.inf", "np.pi"))
_OPERATORS = (
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow, ast.UAdd, ast.USub),
    *(ast.BitAnd, ast.BitOr, ast.BitXor, ast.Invert),
    *(ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE),
)
_LARGEST_EXPONENT = 400


def require_safe(
    formula: str, columns: Collection[str] | None = None, *, other_names: bool = False
) -> None:
    """Refuse a formula with anything but columns, numbers, arithmetic and the listed functions.

    Given the data's `columns`, any other name is refused. Without them, or with `other_names`,
    every plain name is taken for a column, and another with a dot needs backticks inside a call.
    """
    known, any_name = frozenset(columns or ()), other_names or columns is None

    def is_column(name: str) -> bool:
        return name in known or (any_name and _is_plain_name(name))

    for token in _tokenize(formula):
        if len(token) > 1 and token.endswith((")", "}")):
            try:
                _require_listed(*read_code(token, is_column), token)
            except (RecursionError, MemoryError):
                raise _refusal("code nested so deeply", token) from None


def standalone_code(expression: Expression) -> str:
    """Its code with the caller's constants written out, which must then be safe."""
    tree = _Constants(expression.borrowed).visit(ast.parse(expression.code or "", mode="eval"))
    try:
        _require_listed(tree, expression.columns, expression.name)
    except InputError as error:
        raise InputError(
            f"This fit cannot be saved. {error} Make that term a column of the data, and fit again."
        ) from None
    return ast.unparse(tree)


def read_expression(name: str, columns: tuple[str, ...], code: str) -> Expression:
    """From the result of `standalone_code`, which may have been changed since."""
    tree = ast.parse(code, mode="eval")
    _require_listed(tree, columns, name)
    names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    return Expression(name, columns, ast.unparse(tree), tuple(sorted(names & TRANSFORM_NAMES)))


class _Constants(ast.NodeTransformer):
    def __init__(self, borrowed: Mapping[str, Any]) -> None:
        self._borrowed = borrowed

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return _literal(self._borrowed.get(node.id, node)) or node


def _literal(value: Any) -> ast.expr | None:
    match value:
        case np.ndarray() | np.generic() if value.dtype.kind in "biufU":
            return _literal(value.tolist())
        case list() | tuple() | range():
            parts = [part for part in map(_literal, value) if part]
            return ast.List(parts, ast.Load()) if len(parts) == len(value) else None
        case int() | float() if value < 0:  # as a constant, it would lose its brackets in `k**2`
            return ast.UnaryOp(ast.USub(), ast.Constant(-value))
        case None | str() | int() | float():
            return ast.Constant(value)
    return None


def _require_listed(tree: ast.Expression, columns: Collection[str], term: str) -> None:
    names = {placeholder(position): name for position, name in enumerate(columns)}
    if (node := _first_unsafe(tree.body, names, literals=False)) is not None:
        text = ast.unparse(node)
        for masked, name in names.items():
            text = text.replace(masked, name)
        raise _refusal(repr(text), term)


def _refusal(part: str, term: str) -> InputError:
    return InputError(
        f"A formula from a file may not contain {part}, as {term} does. It may hold columns (in "
        "backticks, if their names are unusual), numbers, arithmetic, comparisons and these "
        f"functions: {', '.join(sorted(_PLAIN_FUNCTIONS))}."
    )


def _is_plain_name(name: str) -> bool:
    """Without the data, a name with a dot could be an attribute, so only the others are columns."""
    return name.isidentifier() and not keyword.iskeyword(name) and name != "contr"


def _first_unsafe(node: ast.expr, columns: Collection[str], *, literals: bool) -> ast.expr | None:
    """Text and lists may stand only as `literals`: times a large number, they would fill memory."""
    match node:
        case ast.Name(name) if name in columns:
            return None
        case ast.Attribute() if ast.unparse(node) in _NUMBERS:
            return None
        case ast.Constant(int() | float() | None):
            return None
        case ast.Constant(str()) if literals:
            return None
        case ast.List(parts) | ast.Tuple(parts) if literals:
            pass
        case ast.UnaryOp(operator, operand) if isinstance(operator, _OPERATORS):
            parts, literals = [operand], False
        case ast.BinOp(left, operator, right) if isinstance(operator, _OPERATORS):
            if isinstance(operator, ast.Pow) and not _is_quick_power(left, right):
                return node
            parts, literals = [left, right], False
        case ast.Compare(left, [operator], [right]) if isinstance(operator, _OPERATORS):
            parts, literals = [left, right], True
        case ast.Call(function, arguments, options):
            if ast.unparse(function) not in _FUNCTIONS:
                return function
            if any(option.arg is None or option.arg.startswith("_") for option in options):
                return node
            if ast.unparse(function) == "I" and len(arguments) == 1 and not options:
                return _first_unsafe(arguments[0], columns, literals=literals)
            parts, literals = [*arguments, *(option.value for option in options)], True
        case _:
            return node
    return next(filter(None, (_first_unsafe(p, columns, literals=literals) for p in parts)), None)


def _is_quick_power(base: ast.expr, exponent: ast.expr) -> bool:
    """Python's whole numbers have no limit, so `9**9**9` would not end."""
    if _is_bounded(base) or _is_bounded(exponent):
        return True
    if isinstance(exponent, ast.UnaryOp) and isinstance(exponent.op, ast.USub):
        exponent = exponent.operand
    return (
        not any(isinstance(node, ast.Pow) for node in ast.walk(base))
        and isinstance(exponent, ast.Constant)
        and isinstance(exponent.value, int)
        and exponent.value <= _LARGEST_EXPONENT
    )


def _is_bounded(node: ast.expr) -> bool:
    """Whether a value comes from a column, a float or a quotient, and so has a fixed size."""
    match node:
        case ast.Name() | ast.Attribute() | ast.Constant(float()) | ast.BinOp(op=ast.Div()):
            return True
        case ast.UnaryOp(operand=operand) | ast.Call(args=[operand]):
            return _is_bounded(operand)
        case ast.BinOp(left, _, right):
            return _is_bounded(left) or _is_bounded(right)
        case ast.Call(args=arguments):
            return any(map(_is_bounded, arguments))
    return False
