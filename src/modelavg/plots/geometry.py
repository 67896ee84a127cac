"""The map of a list of models."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from modelavg.plots import style

_NAMED = 6
_LONGEST_NAME = 95
_LARGEST = 700.0  # the area of the heaviest model, in square points
_SAME_PLACE = 0.02  # of the map's width
_BACKING = {"boxstyle": "round,pad=0.1", "facecolor": "white", "alpha": 0.8, "linewidth": 0}


def model_map(places: pd.DataFrame, ax: Axes | None) -> Axes:
    """From `Geometry.map`. Rows without a weight are marked models, which are not on the list."""
    ax = style.axes(ax, 6.4, 6.0)
    listed, marked = places[places.weight.notna()], places[places.weight.isna()]
    listed = listed.iloc[np.argsort(-listed.weight.abs().to_numpy(), kind="stable")]
    areas = _LARGEST * listed.weight.abs() / listed.weight.abs().max()
    colours = np.where(listed.weight < 0, style.VERMILION, style.BLUE)
    ax.scatter(listed.x, listed.y, areas, colours, alpha=0.35, linewidths=0)
    ax.scatter(listed.x, listed.y, 3, style.GREY, linewidths=0)
    ax.scatter(marked.x, marked.y, 60, style.BLACK, marker="x")

    named = listed[:_NAMED]
    tags = [*map(str, range(1, len(named) + 1)), *style.plain_names(marked.index)]
    _tag(ax, pd.concat([named, marked])[["x", "y"]].to_numpy(), tags, np.ptp(places.x))
    keys = [Line2D([], [], ls="")] * len(named)
    names = [f"{at}   {w:.3f}   {name}" for at, (name, w) in enumerate(named.weight.items(), 1)]
    below = {"loc": "upper left", "bbox_to_anchor": (0, -0.12), "handlelength": 0}
    style.legend(ax, keys, names, most=_LONGEST_NAME, fontsize="x-small", **below)

    across, up = (f"{share:.0%} of the spread" for share in places.attrs["shown"])
    title = "Map of the models, with area for weight"
    style.label(ax, title=title, x=f"First axis: {across}", y=f"Second axis: {up}")
    ax.margins(0.15)
    ax.set_aspect("equal", adjustable="datalim")
    return ax


def _tag(ax: Axes, points: np.ndarray, tags: list[str], width: float) -> None:
    """Models that differ only off the plane share a place, and so one tag."""
    apart = np.linalg.norm(points[:, None] - points, axis=2)
    first = (apart <= _SAME_PLACE * width).argmax(axis=1)
    for place in np.unique(first):
        text = ", ".join(np.compress(first == place, tags))
        style.write(ax, points[place, 0], points[place, 1], text, xytext=(5, 4), bbox=_BACKING)
