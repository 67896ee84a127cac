"""Values whose type is the user's choice or a transform's: levels, labels, knots and the like."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from modelavg._errors import InputError
from modelavg.storage.archive import Field

_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "bytes": bytes.fromhex,
    "decimal": Decimal,
    "timestamp": pd.Timestamp,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "duration": pd.Timedelta,
}


def write_value(value: Any) -> Any:
    match value:
        case datetime.datetime() | np.datetime64():
            return {"timestamp": pd.Timestamp(value).isoformat()}
        case datetime.timedelta() | np.timedelta64():
            return {"duration": pd.Timedelta(value).isoformat()}
        case datetime.date():
            return {"date": value.isoformat()}
        case datetime.time():
            return {"time": value.isoformat()}
        case bytes():
            return {"bytes": value.hex()}
        case Decimal():
            return {"decimal": str(value)}
        case pd.Period():
            return {"period": [value.ordinal, value.freqstr]}
        case pd.Interval():
            return {"interval": write_value([value.left, value.right, value.closed])}
        case tuple():
            return {"tuple": write_value(list(value))}
        case list():
            return [write_value(item) for item in value]
        case Mapping():
            return {"mapping": [write_value(list(pair)) for pair in value.items()]}
        case np.ndarray() if value.dtype.kind in "biuf":
            return value
        case None | str() | int() | float() | np.number() | np.bool_():
            return value
    raise InputError(
        f"A file cannot hold {value!r}, of type {type(value).__name__}. Convert such levels to "
        "text or numbers, and fit again."
    )


def read_value(field: Field) -> Any:
    if isinstance(field.value, list):
        return [read_value(item) for item in field]
    if not isinstance(field.value, dict):
        return field.value
    ((kind, content),) = field.items()
    match kind:
        case "array":
            return field.array()
        case "float":
            return field.number()
        case "period":
            ordinal, frequency = read_value(content)
            return pd.Period(ordinal=ordinal, freq=frequency)
        case "interval":
            return pd.Interval(*read_value(content))
        case "tuple":
            return tuple(read_value(content))
        case "mapping":
            return dict(read_value(content))
    field.require(kind in _FROM_TEXT, "be a known kind of value")
    return _FROM_TEXT[kind](content.text())
