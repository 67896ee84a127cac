"""Plots of the averaged coefficients."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from modelavg._errors import InputError
from modelavg.plots import style
from modelavg.plots.terms import MOST_ROWS, Terms, chosen, is_stack, part

if TYPE_CHECKING:
    from modelavg.result.average import Average

_LINKS = {"binomial": "log odds", "poisson": "log rate"}


def intervals(
    fit: Average,
    ax: Axes | None,
    terms: Terms = MOST_ROWS,
    level: float | None = None,
    standardize: bool = True,
) -> Axes:
    """A stack's intervals take hundreds of refits, so it has none unless `level` is given."""
    weight, owned, coef = chosen(fit, terms), fit.term_columns, fit.coef
    pairs = [(column, share) for name, share in weight.items() for column in owned[name]]
    if isinstance(terms, int):  # one factor can have hundreds of columns
        pairs = pairs[: max(terms, MOST_ROWS)]
    columns, shares = map(list, zip(*pairs, strict=True))
    scale = fit.column_sd[columns] if standardize else 1.0
    if level is None and not is_stack(fit):
        level = 0.95
    limits = None if level is None else fit.coef_interval(level).loc[columns].mul(scale, axis=0)

    ax, rows = style.axes(ax, height=style.height_for(len(columns))), np.arange(len(columns))
    colours = np.where(np.array(shares) > 0.5, style.BLUE, style.SKY)
    ax.axvline(0, color=style.GREY, linewidth=0.8)
    title = "Coefficients"
    if limits is not None:
        ax.hlines(rows, limits.lower, limits.upper, colours.tolist(), linewidth=2)
        title += f", with {100 * (level or 0):.6g}% intervals"
    ax.scatter(coef["mean"][columns] * scale, rows, 26, colours, edgecolors="black", zorder=3)
    style.name_ticks(ax, "y", columns)
    style.grid(ax, "y")
    title += part(len(columns), sum(map(len, owned.values())), "columns")
    per = "standard deviation" if standardize else "unit"
    style.label(ax, title=title, x=f"Change in {_scale_name(fit)} per {per}")
    return ax


def density(fit: Average, ax: Axes | None, column: str | None = None) -> Axes:
    """The curve has the area that the spike at zero leaves."""
    if column is None:
        column = fit.term_columns[chosen(fit, 1).index[0]][0]
    if is_stack(fit):
        raise InputError("A stack has no posterior density. Plot 'coefficients', or use bma.")
    grid, height, spike = fit.coef_density(column)
    ax = style.axes(ax, height=3.4)
    (curve,) = ax.plot(grid, height, color=style.BLUE)
    ax.fill_between(grid, height, color=style.BLUE, alpha=0.2, linewidth=0)
    key = {f"in the model: {1 - spike:.1%}": curve}
    if spike > 5e-4:
        # The spike is a probability and not a density, so it has an axis of its own.
        right = ax.get_xaxis_transform()
        (key[f"exactly zero: {spike:.1%}"],) = ax.plot(
            [0, 0], [0, spike], color=style.VERMILION, linewidth=3, transform=right
        )
    ax.set_ylim(0, 1.05 * height.max(initial=0) or 1)
    if spike > 5e-4:
        top = ax.get_ylim()[1]
        to_and_from = partial(np.multiply, 1 / top), partial(np.multiply, top)
        scale = ax.secondary_yaxis("right", to_and_from)
        scale.set_ylabel("Probability of zero", color=style.VERMILION)
    style.legend_above(ax, list(key.values()), key)
    style.label(ax, title=style.plain(column), x="Coefficient", y="Posterior density")
    return ax


def _scale_name(fit: Average) -> str:
    return _LINKS.get(fit.settings["family"]) or style.plain(fit.settings["response"], 24)
