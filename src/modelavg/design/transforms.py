"""The functions that every formula may call."""

from __future__ import annotations

from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from modelavg._errors import listing
from modelavg.design.frames import as_raw
from modelavg.design.values import read_labels


def _factor(values: Any, reference: Any = None, *, levels: Iterable[Any] | None = None) -> Any:
    """`C(x)`. The order of the categories is all that the coding needs from it."""
    codes, found = read_labels(as_raw(values), "its argument")
    order = found if levels is None else list(levels)
    if levels is not None and (unlisted := [level for level in found if level not in order]):
        raise ValueError(f"`levels` lacks {listing(unlisted)}")
    if reference is not None:
        order = [reference, *(level for level in order if level != reference)]
    factor = pd.Series(pd.Categorical.from_codes(codes, found).set_categories(order))
    # New rows need not hold the reference level, so it is checked only when the coding is learnt.
    factor.attrs["reference"] = reference
    return factor


def _treatment(reference: Any = None, *, base: Any = None) -> Any:
    """patsy and formulaic wrap the reference level, each under its own keyword."""
    return base if reference is None else reference


NUMPY_NAMES = (
    *("abs", "ceil", "cos", "exp", "expm1", "floor", "log", "log10", "log1p", "log2"),
    *("maximum", "minimum", "sign", "sin", "sqrt", "tan", "tanh", "where"),
)
_PLAIN: dict[str, Any] = {
    "C": _factor,
    "factor": _factor,
    "I": lambda values: values,
    "Treatment": _treatment,
    "contr": SimpleNamespace(treatment=_treatment),
    "np": np,
    **{name: getattr(np, name) for name in NUMPY_NAMES},
}
_STATEFUL = ("bs", "cc", "center", "cr", "cs", "poly", "scale", "standardize")

TRANSFORM_NAMES = frozenset((*_PLAIN, *_STATEFUL))


def transform(name: str) -> Any:
    if name in _PLAIN:
        return _PLAIN[name]

    from formulaic.transforms import TRANSFORMS  # type: ignore[import-untyped]

    return TRANSFORMS[name]


def is_stateful(function: object) -> bool:
    """Whether a function follows formulaic's protocol of keeping what it learns in `_state`."""
    return getattr(function, "__is_stateful_transform__", False) is True


def split_basis(result: Any) -> dict[str, Any] | None:
    """The labelled columns of a result such as `poly(x, 2)`; `None` if it is a single column."""
    metadata = getattr(result, "__formulaic_metadata__", None)
    result = getattr(result, "__wrapped__", result)
    if isinstance(result, dict | pd.DataFrame):
        return {str(label): column for label, column in result.items()}
    if np.ndim(result) != 2:
        return None
    columns = np.asarray(result).T
    labels = getattr(metadata, "column_names", None) or range(len(columns))
    return dict(zip(map(str, labels), columns, strict=True))
