"""The call that made a result, as text."""

from __future__ import annotations

import ast
import dataclasses
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from modelavg.design.formula import AllColumns
from modelavg.priors.coefficients import NAMED, Prior
from modelavg.priors.models import Uniform
from modelavg.result.fitted import Fitted

_DATA = ("precision", "counts", "offset", "trials", "groups", "cv", "resume")
_MOST_NUMBERS = 400
_NOT_KEPT = "..."


def as_sources(call: Mapping[str, Any]) -> dict[str, str]:
    """Each argument that was given, as Python. Values for each row are data, and are not kept."""
    return {
        keyword: _NOT_KEPT if keyword in _DATA and _is_data(value) else _source(value)
        for keyword, value in call.items()
        if value is not None
    }


def settings(fit: Fitted) -> dict[str, str]:
    known = {"method": fit.outcome.method, "response": fit.problem.design.response}
    known |= {keyword: _unquoted(source) for keyword, source in fit.call.items()}
    known["family"] = fit.problem.family
    return known | ({"chosen_as": fit.outcome.chosen_as} if fit.outcome.chosen_as else {})


def as_call(function: str, sources: Mapping[str, str]) -> str:
    keywords = [f"{key}={source}" for key, source in sources.items() if key != "formula"]
    return f"mv.{function}({', '.join([sources.get('formula', _NOT_KEPT), 'data', *keywords])})"


def call_text(fit: Fitted) -> str:
    single = f".{fit.outcome.chosen_as}()" if fit.outcome.chosen_as else ""
    sources = {keyword: source for keyword, source in fit.call.items() if keyword != "method"}
    return as_call(settings(fit)["method"], sources) + single


def _is_data(value: object) -> bool:
    is_splitter = hasattr(value, "split") and not hasattr(value, "test_fold")
    return not (is_splitter or isinstance(value, Real))


def _unquoted(source: str) -> str:
    return str(ast.literal_eval(source)) if source[:1] in ("'", '"') else source


def _source(value: Any) -> str:
    match value:
        case AllColumns(response):
            return repr(f"`{str(response).replace('`', '``')}` ~ .")
        case Prior() if NAMED.get(value.label) == value:
            return repr(value.label)
        case Uniform():
            return repr("uniform")
        case str():
            return repr(str(value))
        case np.generic():
            return repr(value.item())
        case np.ndarray() | pd.DataFrame() if value.ndim > 1 and value.size > _MOST_NUMBERS:
            return _NOT_KEPT
        case pd.DataFrame():
            names = _source(list(value))
            return f"pd.DataFrame({_source(value.to_numpy())}, {names}, {names})"
        case Mapping() | pd.Series():
            return "{" + ", ".join(f"{_source(k)}: {_source(v)}" for k, v in value.items()) + "}"
        case Integral() | Real() | None:
            return repr(value)
    if dataclasses.is_dataclass(value):
        given = (
            f"{field.name}={source}"
            for field in dataclasses.fields(value)
            if (source := _source(getattr(value, field.name))) != _source(field.default)
        )
        return f"mv.{type(value).__name__}({', '.join(given)})"
    if callable(value):  # one of `compare`'s methods
        return getattr(value, "__name__", _NOT_KEPT)
    if isinstance(value, tuple) and len(value) == 2:  # perhaps a method with its name
        return f"({', '.join(map(_source, value))})"
    if hasattr(value, "__len__") and not hasattr(value, "fit"):
        return "[" + ", ".join(map(_source, value)) + "]"
    return repr(value)
