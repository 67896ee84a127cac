"""What a formula from a file may contain, so that evaluating it runs nothing but arithmetic."""

from __future__ import annotations

import ast
import keyword
from collections.abc import Collection

from modelavg._errors import InputError
from modelavg.design.expressions import placeholder, read_code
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


def require_safe(formula: str, columns: Collection[str] | None = None) -> None:
    """Refuse a formula with anything but columns, numbers, arithmetic and the listed functions.

    Given the data's `columns`, any other name is refused. Without them every plain name is taken
    for a column, and one with a dot needs backticks inside a call.
    """
    is_column = _is_plain_name if columns is None else frozenset(columns).__contains__
    for token in _tokenize(formula):
        if len(token) > 1 and token.endswith((")", "}")):
            try:
                tree, used = read_code(token, is_column)
                part = unsafe_part(tree, used)
            except (RecursionError, MemoryError):
                part = "code nested so deeply"
            if part is not None:
                raise InputError(
                    f"A formula from a file may not contain {part}, as {token} does. It may hold "
                    "columns (in backticks, if their names are unusual), numbers, arithmetic, "
                    f"comparisons and these functions: {', '.join(sorted(_PLAIN_FUNCTIONS))}."
                )


def unsafe_part(tree: ast.Expression, columns: Collection[str]) -> str | None:
    """The first piece of the code that is not allowed, with its columns' names put back."""
    names = {placeholder(position): name for position, name in enumerate(columns)}
    node = _first_unsafe(tree.body, names, literals=False)
    if node is None:
        return None
    text = ast.unparse(node)
    for masked, name in names.items():
        text = text.replace(masked, name)
    return repr(text)


def _is_plain_name(name: str) -> bool:
    """Without the data, a name with a dot could be an attribute, so only the others are columns."""
    return name.isidentifier() and not keyword.iskeyword(name)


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
