"""Plots of a comparison of methods."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from modelavg._errors import InputError
from modelavg.plots import style
from modelavg.plots.fitted import binned, diagonal, predicted_label
from modelavg.plots.kinds import Kinds, dispatch
from modelavg.plots.terms import named

if TYPE_CHECKING:
    from modelavg.comparison.result import Comparison

_STANDINGS = {
    "best": ("best", style.BLUE, "D"),
    "tied": ("tied for best", style.BLUE, "o"),
    "behind": ("clearly behind", style.VERMILION, "s"),
}


def draw(
    comparison: Comparison, kind: str | None = None, ax: Axes | None = None, **options: Any
) -> Axes:
    """Draw one of `KINDS`, by default `"differences"`."""
    return dispatch(KINDS, comparison, "differences" if kind is None else kind, ax, options)


def differences(comparison: Comparison, ax: Axes | None) -> Axes:
    """Paired by row, so these errors, and not those of the losses, say which method is ahead."""
    table = comparison.table
    ax = _by_standing(ax, table, table["difference"], table["difference_se"])
    ax.axvline(0, color=style.GREY, linewidth=0.8)
    style.label(
        ax,
        title=f"Held-out loss beyond that of {style.plain(table.index[0], 24)}",
        x=f"Difference in {comparison.settings['Loss']}, ± 2 SE",
    )
    return ax


def loss(comparison: Comparison, ax: Axes | None) -> Axes:
    table = comparison.table
    ax = _by_standing(ax, table, table["loss"], table["se"])
    style.label(ax, title="Held-out loss", x=f"{comparison.settings['Loss'].capitalize()}, ± 2 SE")
    return ax


def calibration(
    comparison: Comparison,
    ax: Axes | None,
    methods: str | Iterable[str] | None = None,
    bins: int | None = None,
) -> Axes:
    """By default, of the three methods with the lowest loss."""
    every = comparison.table.index
    names = every[:3] if methods is None else named("methods", methods, every)
    y, weight = (comparison.held_out[column].to_numpy() for column in ("y", "weight"))
    curves = [binned(comparison.predictions[name].to_numpy(), y, weight, bins) for name in names]
    ax = style.axes(ax, 5.4, 4.6)
    lines = [ax.plot(c["x"], c["y"], **style.series(at))[0] for at, c in enumerate(curves)]
    diagonal(ax)
    style.legend(ax, lines, names, loc="best")
    x = predicted_label(comparison.family, comparison.response)
    style.label(ax, title="Calibration on held-out rows", x=x, y="Observed mean")
    return ax


def coverage(comparison: Comparison, ax: Axes | None) -> Axes:
    table = comparison.table.dropna(subset="coverage")
    if table.empty:
        raise InputError(
            "No method in this comparison has prediction intervals. Pass intervals=True to compare."
        )
    ax, rows = style.axes(ax, height=style.height_for(len(table))), np.arange(len(table))
    line = ax.axvline(comparison.level, color=style.GREY, linestyle="--", linewidth=0.8)
    ax.plot(table["coverage"], rows, "o", color=style.BLUE, clip_on=False)
    for row, width in enumerate(table["width"]):
        place = {"xycoords": ax.get_yaxis_transform(), "xytext": (8, 0), "va": "center"}
        style.write(ax, 1, row, f"width {width:.3g}", **place)
    ax.set_xlim(max(min(table["coverage"].min(), comparison.level) - 0.1, 0), 1)
    style.name_ticks(ax, "y", table.index)
    style.grid(ax, "y")
    style.legend_above(ax, [line], [f"nominal {100 * comparison.level:.4g}%"])
    style.label(ax, title="Prediction intervals", x="Share of held-out rows covered")
    return ax


def _by_standing(ax: Axes | None, table: pd.DataFrame, value: pd.Series, se: pd.Series) -> Axes:
    ax, key = style.axes(ax, height=style.height_for(len(table)) + 0.2), {}
    for standing, (name, colour, marker) in _STANDINGS.items():
        if len(rows := np.flatnonzero(table["standing"] == standing)):
            middle, half = value.iloc[rows], 2 * se.iloc[rows]
            ax.hlines(rows, middle - half, middle + half, colour)
            (key[name],) = ax.plot(middle, rows, marker, color=colour, zorder=3)
    style.name_ticks(ax, "y", table.index)
    style.grid(ax, "y")
    style.legend_above(ax, list(key.values()), key)
    return ax


KINDS: Kinds = {
    "differences": differences,
    "loss": loss,
    "calibration": calibration,
    "coverage": coverage,
}
