"""From formula text to terms. The only adapter to formulaic's parser.

A formula is cut at its outermost `+` and `-`. A piece that is a single column or call needs no
parser. formulaic expands the others, with placeholders for their leaves, so that it never sees
(or respells, or misreads) a column's name.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from modelavg._errors import InputError, listing
from modelavg.design.expressions import QUOTED, Expression, code_expression, column_expression
from modelavg.design.frames import Frame, suggest

Product = tuple[int, ...]
"""A term, as the positions of its variables in `Formulas.expressions`."""

_TOKEN = re.compile(rf"{QUOTED}|[\w.]+|\*\*|%in%|\S")
_NUMBER = re.compile(r"\d+\.?\d*|\.\d+")
_WORD = re.compile(r"[\w.]+")
_OPERATORS = frozenset(("+", "-", "*", "/", ":", "**", "^", "%in%", "(", ")"))
_DEPTH = {"(": 1, "{": 1, ")": -1, "}": -1}


@dataclass(frozen=True)
class AllColumns:
    """Stands for `response ~ .`, for a column name that need not be fit to write in a formula."""

    response: object


@dataclass(frozen=True)
class Formulas:
    """One formula or several, over shared variables."""

    response: Expression
    intercept: bool
    expressions: dict[int, Expression]
    models: list[list[Product]]
    is_list: bool

    @property
    def leaves(self) -> list[Expression]:
        return [self.response, *self.expressions.values()]

    @property
    def columns(self) -> list[str]:
        """Those of the data that the formulas use."""
        return list(dict.fromkeys(column for leaf in self.leaves for column in leaf.columns))


def parse(
    formula: str | AllColumns | Sequence[str], frame: Frame, reserved: Collection[str]
) -> Formulas:
    """Read formulas against a frame; `.` leaves out the `reserved` columns."""
    is_list = not isinstance(formula, str | AllColumns)
    texts = list(formula) if isinstance(formula, Sequence) and is_list else [formula]
    if not texts or not all(isinstance(text, str | AllColumns) for text in texts):
        raise InputError(
            "The formula must be text such as 'y ~ a + b', or a non-empty list of such texts; "
            f"got {type(formula).__name__}."
        )
    reader = _Reader(frame, reserved)
    responses, intercepts, models = zip(*map(reader.read, texts), strict=True)
    for text, response, intercept in zip(texts, responses, intercepts, strict=True):
        if (response, intercept) != (responses[0], intercepts[0]):
            rule = "the same response" if response != responses[0] else "an intercept, or none"
            raise InputError(f"All formulas must have {rule}; {texts[0]!r} and {text!r} differ.")
    used = {variable for model in models for product in model for variable in product}
    expressions = {i: expression for expression, i in reader.variables.items() if i in used}
    for expression in expressions.values():
        # `I(after - before) ~ before` is sound: no term there can rebuild the response.
        if all(column in expression.columns for column in responses[0].columns):
            raise InputError(
                f"The response {responses[0].name!r} is also on the right-hand side, in "
                f"{expression.name!r}. Remove that term."
            )
    return Formulas(responses[0], intercepts[0], expressions, list(models), is_list)


class _Reader:
    """Reads formulas, and gives each variable one number and each term one spelling."""

    def __init__(self, frame: Frame, reserved: Collection[str]) -> None:
        self.variables: dict[Expression, int] = {}
        self._frame = frame
        self._reserved = reserved
        self._leaves: dict[str, Expression] = {}
        self._spellings: dict[frozenset[int], Product] = {}

    def read(self, formula: object) -> tuple[Expression, bool, list[Product]]:
        if isinstance(formula, AllColumns):
            response = column_expression(str(formula.response), self._frame)
            return response, *self._terms(["."], response)
        try:
            tokens = list(_tokenize(str(formula)))
            if tokens.count("~") != 1 or "~" in (tokens[0], tokens[-1]):
                raise InputError("It must have the form 'response ~ terms', with one '~'.")
            tilde = tokens.index("~")
            if tilde > 1:
                raise InputError(
                    "The response must be one column or one call. Put a name with spaces or "
                    "symbols in backticks, and arithmetic in I(...)."
                )
            response = self._leaf(tokens[0])
            return response, *self._terms(tokens[2:], response)
        except InputError as error:
            raise InputError(f"In the formula {formula!r}: {error}") from error.__cause__

    def _terms(self, tokens: list[str], response: Expression) -> tuple[bool, list[Product]]:
        intercept = True
        terms: dict[Product, None] = {}
        for added, piece in _summands(tokens):
            if piece in (["0"], ["1"]):
                intercept = added == (piece == ["1"])
                continue
            for written in self._products(piece, response):
                product = self._spellings.setdefault(frozenset(written), written)
                if added:
                    terms[product] = None
                else:
                    terms.pop(product, None)
        return intercept, list(terms)

    def _products(self, piece: list[str], response: Expression) -> list[Product]:
        dot: list[int] = []
        if "." in piece:
            excluded = {*self._reserved, *response.columns}
            names = [name for name in self._frame.names if name not in excluded]
            dot = [self._number(column_expression(name, self._frame)) for name in names]
        if piece == ["."]:
            return [(variable,) for variable in dot]
        masked = [self._mask(*pair) for pair in zip(["+", *piece], piece, strict=False)]
        if len(piece) == 1 and masked[0].startswith("v"):
            return [(int(masked[0][1:]),)]
        products = _expand(" ".join(masked), tuple(dot))
        if products is None:
            raise InputError(
                f"{' '.join(piece)!r} is not a valid term. Join terms with + - * : /, raise them "
                "to whole powers only, and put a name with spaces or symbols in backticks."
            )
        return list(products)

    def _mask(self, previous: str, token: str) -> str:
        if token in _OPERATORS or token == ".":
            return token
        if not _NUMBER.fullmatch(token):
            return f"v{self._number(self._leaf(token))}"
        if previous not in ("**", "^"):
            raise InputError(
                f"The number {token} is not a term. Put arithmetic in I(...), a column's name in "
                "backticks, and `0 +` or `- 1` outside any parentheses."
            )
        return token

    def _number(self, expression: Expression) -> int:
        return self.variables.setdefault(expression, len(self.variables))

    def _leaf(self, token: str) -> Expression:
        if token not in self._leaves:
            if _WORD.fullmatch(token):
                leaf = column_expression(token, self._frame)
            elif len(token) > 1 and token.startswith("`"):
                leaf = column_expression(token[1:-1].replace("``", "`"), self._frame)
            elif len(token) > 1 and token.endswith((")", "}")):
                leaf = code_expression(token, self._frame)
            elif token == "|":
                raise InputError("Formulas of several parts, joined by '|', are not supported.")
            else:
                raise InputError(
                    f"{token!r} has no meaning here. Put a name with spaces or symbols between "
                    "two backticks, and Python code in I(...)."
                )
            self._leaves[token] = leaf
        return self._leaves[token]


def _tokenize(text: str) -> Iterator[str]:
    """Operators, names and numbers; a call or `{...}` is one token, as typed."""
    matches = list(_TOKEN.finditer(text))
    tokens = [match[0] for match in matches]
    first = depth = 0
    for position, token in enumerate(tokens):
        if depth or token == "{" or position > first:
            depth += _DEPTH.get(token, 0)
        elif tokens[position + 1 : position + 2] == ["("] and _WORD.fullmatch(token):
            continue
        if not depth:
            yield text[matches[first].start() : matches[position].end()]
            first = position + 1
    if depth:
        raise InputError(f"The bracket in {text[matches[first].start() :]!r} is never closed.")


def _summands(tokens: list[str]) -> Iterator[tuple[bool, list[str]]]:
    """The pieces between the outermost signs, each with whether it is added or taken away."""
    added, depth = True, 0
    piece: list[str] = []
    for token in tokens:
        depth += _DEPTH.get(token, 0)
        if depth or token not in ("+", "-"):
            piece.append(token)
            continue
        if piece:
            yield added, piece
            added, piece = True, []
        added ^= token == "-"
    if not piece:
        raise InputError(f"A term must follow the last {tokens[-1]!r}.")
    yield added, piece


@functools.lru_cache(maxsize=1024)
def _expand(masked: str, dot: tuple[int, ...]) -> tuple[Product, ...] | None:
    """The terms of a piece such as `( v0 + v1 ) ** 2`, lowest degree first; `None` if invalid."""
    from formulaic.errors import FormulaicError  # type: ignore[import-untyped]
    from formulaic.parser import DefaultFormulaParser  # type: ignore[import-untyped]

    context = {
        "__formulaic_variables_available__": [f"v{variable}" for variable in dot],
        "__formulaic_variables_used_lhs__": [],
    }
    try:
        terms = DefaultFormulaParser(include_intercept=False).get_terms(masked, context=context)
    # The built-in errors escape from formulaic on empty operands and on a power of zero.
    except (FormulaicError, StopIteration, TypeError):
        return None
    products = [tuple(int(factor.expr[1:]) for factor in term.factors) for term in terms.root]
    return tuple(sorted(products, key=len))


def find_terms(names: Iterable[object], term_names: Sequence[str]) -> list[int]:
    """As `find_term`, without a search for those that are spelt exactly."""
    place = {name: at for at, name in enumerate(term_names)}
    return [
        place[name] if isinstance(name, str) and name in place else find_term(name, term_names)
        for name in names
    ]


def find_term(name: object, term_names: Sequence[str]) -> int:
    """The position of the term that the user means, whatever its spacing, backticks or order."""
    text = str(name)
    for spelling in (text, text.strip().removeprefix("`").removesuffix("`")):
        if spelling in term_names:
            return term_names.index(spelling)
    wanted = _canonical(text)
    matches = [i for i, term in enumerate(term_names) if _canonical(term) == wanted]
    if len(matches) > 1:
        candidates = listing(term_names[i] for i in matches)
        raise InputError(f"{text!r} could be any of the terms {candidates}. Spell it as one.")
    if not matches:
        raise InputError(f"{text!r} is not a term of the formula. {suggest(text, term_names)}")
    return matches[0]


def _canonical(term: str) -> list[str]:
    bare = term.replace("`", "").replace('"', "'").strip()
    return sorted(re.sub(r"\s*([^\w\s])\s*", r"\1", bare).split(":"))
