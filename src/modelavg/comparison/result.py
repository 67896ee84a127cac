"""What `compare` returns."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from modelavg.result.layout import Section, Summary, Table

_FORMATS = {
    "standing": "",
    "loss": ".4g",
    "se": ".3g",
    "difference": ".4g",
    "difference_se": ".3g",
    "calibration": ".2f",
    "coverage": ".2f",
}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Methods judged on the same held-out rows. Get one from `compare`."""

    table: pd.DataFrame
    """By method, lowest loss first: the mean held-out `loss` and its `se`; the `difference` from
    the first method, with `difference_se` and `p_value`; `standing` ("best", "tied" or "behind");
    the `calibration` slope; and the `coverage` and mean `width` of prediction intervals."""
    differences: pd.DataFrame
    """By (`method`, `other`): the `difference` in loss, its `se` and the two-sided `p_value`."""
    verdict: str
    recommended: Any
    """A model fitted to all rows: an `Average`, unless an estimator of the user's own has won."""
    recommended_method: str
    held_out: pd.DataFrame
    """A row for each time that a row was scored, under its label: `fold`, the response `y` (a
    binomial one as the share of successes), and its `weight` in the mean loss."""
    predictions: pd.DataFrame
    """For the rows of `held_out`, by method."""
    losses: pd.DataFrame
    """For the rows of `held_out`, by method."""
    response: str
    family: str
    level: float
    """Of the prediction intervals."""
    settings: Mapping[str, str]
    notes: tuple[str, ...]
    call: str
    """Python that repeats the comparison on `data`. An array of values by row shows as `...`."""

    @property
    def winner(self) -> str | None:
        """The method that is clearly ahead of every other, if there is one."""
        return self.table.index[0] if self.table.standing.iloc[0] == "best" else None

    def summary(self) -> Summary:
        """The report that `print` shows: a string, which a notebook displays as HTML."""
        shown = self.table[list(_FORMATS)].dropna(axis=1, how="all")
        rows = [
            (name, *(_cell(value, _FORMATS[column]) for column, value in row.items()))
            for name, row in shown.iterrows()
        ]
        header = ["", "", *(column.removeprefix("difference_") for column in shown.columns[1:])]
        key = ["Differences are from the first method. A calibration below 1 is overconfidence."]
        if "coverage" in shown:
            key.append(f"Coverage is that of {self.level:.4g} prediction intervals.")
        advice = f"Recommended: {self.recommended_method}, fitted to all rows."
        sections = [
            Section("", table=Table(None, list(self.settings.items()), 2)),
            Section("Held-out loss", [" ".join(key)], Table(header, rows, 2)),
            Section("Verdict", [self.verdict, advice]),
            *([Section("Notes", self.notes)] if self.notes else []),
        ]
        return Summary(f"Comparison of methods for {self.response}", sections)

    def plot(self, kind: str | None = None, ax: Any = None, **options: Any) -> Any:
        """Draw `"differences"`, `"loss"`, `"calibration"` or `"coverage"`, and return the axes."""
        from modelavg.plots.comparison import draw

        return draw(self, kind, ax, **options)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page."""
        from modelavg.report import write_comparison

        write_comparison(self, path)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def _cell(value: Any, spec: str) -> str:
    return "" if spec and np.isnan(value) else format(value, spec)
