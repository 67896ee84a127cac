"""Plots of simulation studies, from their tidy frames."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from modelavg.plots import style

_KEYS = ("truth", "candidates", "n")
_MOST_INSIDE = 5  # a longer legend would hide the lines
# By kind: the value, its standard error, where methods are level, and the axis' label.
_MEASURES = {
    "risks": ("risk", "se", None, "Risk"),
    "differences": ("difference", "se", 0.0, "Risk less that of {}"),
    "ratios": ("ratio", "ratio_se", 1.0, "Risk over that of {}"),
    "deciles": ("ratio", "ratio_se", 1.0, "Risk over that of {}"),
}


def draw_study(frame: pd.DataFrame, kind: str, ax: Axes | None) -> Axes:
    """Along the deciles, or a key that is a varying number; otherwise a group for each cell."""
    value, error, level, title = _MEASURES[kind]
    varying = [key for key in _KEYS if frame[key].nunique() > 1]
    numeric = [key for key in varying if pd.api.types.is_numeric_dtype(frame[key])]
    along = "decile" if kind == "deciles" else next(iter(numeric), None)
    if along:
        others = [key for key in varying if key != along]
        ax = _draw_curves(frame, along, value, error, ["method", *others], level, ax)
    else:
        ax = _draw_groups(frame, varying, value, error, level, ax)
    baseline = "" if level is None else style.plain(frame["baseline"].iloc[0])
    style.label(ax, title=f"Loss: {frame['loss'].iloc[0]}", y=title.format(baseline))
    return ax


def _draw_curves(
    frame: pd.DataFrame,
    along: str,
    value: str,
    error: str,
    by: Sequence[str],
    level: float | None,
    ax: Axes | None,
) -> Axes:
    """A line for each combination of the columns `by`, with bars of two standard errors.

    The first of `by` sets the colour. Any `published` values are hollow marks.
    """
    lines = frame.groupby(list(by), sort=False)
    crowded = len(lines) > _MOST_INSIDE
    ax, handles, names = _axes(ax, level, 8.0 if crowded else 6.4), [], []
    colours = frame.groupby(by[0], sort=False).ngroup()
    shapes = frame.groupby(list(by[1:] or by), sort=False).ngroup()
    for key, rows in lines:
        rows, first = rows.sort_values(along), rows.index[0]
        options = style.series(shapes[first]) | {"color": style.series(colours[first])["color"]}
        if "published" in rows:
            hollow: dict[str, Any] = options | {"linestyle": "none", "markerfacecolor": "none"}
            ax.plot(rows[along], rows["published"], **hollow)
        options |= {"markersize": 4, "linewidth": 1.2}
        handles.append(ax.errorbar(rows[along], rows[value], 2 * rows[error], **options))
        names.append(_name(by, key))
    if along == "n":
        sizes = sorted(set(frame[along]))
        ax.set_xscale("log")
        ax.set_xticks(sizes, [f"{size:.0f}" for size in sizes])
        ax.minorticks_off()
    elif along == "decile":
        ax.set_xticks(range(1, 11))
    style.label(ax, x=along)
    beside: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if crowded else {}
    style.legend(ax, handles, names, handlelength=3, **beside)
    return ax


def _draw_groups(
    frame: pd.DataFrame,
    keys: list[str],
    value: str,
    error: str,
    level: float | None,
    ax: Axes | None,
) -> Axes:
    ax, handles = _axes(ax, level), []
    methods = frame.groupby("method", sort=False)
    for at, (_, rows) in enumerate(methods):
        places = np.arange(len(rows)) + 0.7 * ((at + 0.5) / len(methods) - 0.5)
        options: dict[str, Any] = style.series(at) | {"linestyle": "none"}
        handles.append(ax.errorbar(places, rows[value], 2 * rows[error], **options))
    style.name_ticks(ax, "x", [_name(keys, key) for key in rows[keys].to_numpy()])
    style.legend(ax, handles, frame["method"].unique())
    return ax


def _axes(ax: Axes | None, level: float | None, width: float = 6.4) -> Axes:
    ax = style.axes(ax, width)
    style.grid(ax, "y")
    if level is not None:
        ax.axhline(level, color=style.GREY, linewidth=0.8)
    return ax


def _name(columns: Sequence[str], values: Sequence[object]) -> str:
    pairs = zip(columns, values, strict=True)
    return ", ".join(v if isinstance(v, str) else f"{column}={v}" for column, v in pairs)


def draw_reproduction(
    records: pd.DataFrame, along: str, by: Sequence[str], title: str, measure: str, ax: Axes | None
) -> Axes:
    level = 1.0 if " over " in measure else None
    ax = _draw_curves(records, along, "risk", "se", by, level, ax)
    style.label(ax, title=title, y=measure)
    if records["published"].notna().any():
        style.label(ax, x=f"{along} (hollow marks are the published values)")
    return ax
