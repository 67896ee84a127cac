"""What goes to standard output."""

import json
import math
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from modelavg.cli.options import Output
from modelavg.result.average import Average


def show(average: Average, output: Output) -> None:
    text = json.dumps(_members(average), allow_nan=False) if output.json else average.summary()
    print(text, flush=True)


def _members(average: Average) -> Any:
    by_term = "inclusion" if hasattr(average, "inclusion") else "term_weight"
    diagnostics = average.diagnostics
    return _plain(
        {
            by_term: getattr(average, by_term),
            "coef": average.coef.to_dict("index"),
            "models": average.models.to_dict("records"),
            "diagnostics": {f.name: getattr(diagnostics, f.name) for f in fields(diagnostics)},
        }
    )


def _plain(value: Any) -> Any:
    """In JSON's own types, which have no NaN or infinity."""
    if isinstance(value, str):
        return value
    if isinstance(value, Mapping | pd.Series):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value
