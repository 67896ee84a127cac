"""What goes to standard output, or to the files that options name."""

import json
import math
import re
import sys
from collections.abc import Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from modelavg._files import write_atomically
from modelavg.cli.messages import tell
from modelavg.result.layout import Section, Summary, Table, printable

if TYPE_CHECKING:
    from modelavg.comparison import Comparison
    from modelavg.result.average import Average
    from modelavg.weights import Weights

_FORMULA_START = re.compile(r"\s*[=+@-]|\t")
_PLAIN_NUMBER = re.compile(r"[-+](?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


def show_average(average: "Average", as_json: bool) -> None:
    _print(_json(_members(average)) if as_json else average.summary())


def show_comparison(comparison: "Comparison", as_json: bool) -> None:
    if not as_json:
        _print(comparison.summary())
        return
    members = {
        "table": comparison.table.to_dict("index"),
        "differences": comparison.differences.reset_index().to_dict("records"),
        "verdict": comparison.verdict,
        "winner": comparison.winner,
        "recommended_method": comparison.recommended_method,
        "recommended": _members(comparison.recommended),
        "settings": comparison.settings,
        "notes": comparison.notes,
    }
    show_json(members)


def show_weights(found: "Weights", as_json: bool) -> None:
    by_model = pd.Series(found.weights, found.names)
    if as_json:
        show_json({"weights": by_model, "objective": found.objective, "gap": found.gap})
        return
    heaviest_first = by_model.sort_values(key=abs, ascending=False, kind="stable")
    rows = [(name, f"{weight:.4f}") for name, weight in heaviest_first.items()]
    note = (
        f"Objective {found.objective:.6g}, with a gap of {found.gap:.2g}. The weights were fitted "
        "to these rows, so it understates the loss on new ones."
    )
    sections = [Section("", table=Table(("model", "weight"), rows, 1)), Section("", [note])]
    _print(Summary(f"Weights of {len(rows):,} models", sections))


def show_table(table: pd.DataFrame, as_json: bool, path: str | None) -> None:
    """As UTF-8 whatever the locale, since this is data."""
    text = _json(table.to_dict("list")) + "\n" if as_json else _csv(table)
    if path is not None:
        write_atomically(path, text)
        tell(f"Wrote {path}.")
    elif sys.stdout.isatty():
        _print("\n".join(map(printable, text.splitlines())))
    else:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()


def show_json(value: Any) -> None:
    _print(_json(value))


def _print(text: str) -> None:
    print(text, flush=True)


def _members(average: "Average") -> dict[str, Any]:
    by_term = "inclusion" if hasattr(average, "inclusion") else "term_weight"
    diagnostics = average.diagnostics
    return {
        by_term: getattr(average, by_term),
        "coef": average.coef.to_dict("index"),
        "models": average.models.to_dict("records"),
        "diagnostics": {f.name: getattr(diagnostics, f.name) for f in fields(diagnostics)},
    }


def _csv(table: pd.DataFrame) -> str:
    cells = {
        _inert(name): column if column.dtype.kind in "biuf" else column.astype(object).map(_inert)
        for name, column in table.items()
    }
    return pd.DataFrame(cells).to_csv(index=False, lineterminator="\n")


def _inert(cell: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe leads."""
    if not isinstance(cell, str):
        return cell
    # The CSV writer leaves a bare carriage return unquoted, and it would start a new row.
    cell = cell.replace("\r\n", "\n").replace("\r", "\n")
    return f"'{cell}" if _FORMULA_START.match(cell) and not _PLAIN_NUMBER.fullmatch(cell) else cell


def _json(value: Any) -> str:
    return json.dumps(_plain(value), allow_nan=False)


def _plain(value: Any) -> Any:
    """In JSON's own types, which have no NaN or infinity."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str | int):
        return value
    if isinstance(value, Mapping | pd.Series):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if pd.isna(value) is True else str(value)
