"""Plots of which terms the models hold, and the choice of terms that other plots show."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from modelavg._errors import InputError, listing
from modelavg.plots import style

if TYPE_CHECKING:
    from modelavg.result.average import Average

MOST_ROWS = 60
Terms = int | str | Iterable[str]
"""How many of the heaviest terms, or which terms by name."""

_MOST_NUMBERED = 15


def is_stack(fit: Average) -> bool:
    return fit.settings["method"] == "stack"


def weight_name(fit: Average) -> str:
    return "Weight" if is_stack(fit) else "Posterior probability"


def check_count(argument: str, value: object) -> None:
    if isinstance(value, bool) or not (isinstance(value, Integral) and int(value) > 0):
        raise InputError(f"{argument} must be a whole number above 0; got {value!r}.")


def chosen(fit: Average, terms: Terms) -> pd.Series:
    """The weights of the terms to show: heaviest first, or in the order named."""
    weight = fit.term_weight
    if weight.empty:
        raise InputError("The fit has no terms to plot. Add some to the formula.")
    if not isinstance(terms, Iterable):
        check_count("terms", terms)
        # Rounding keeps the formula's order among terms that are all but certain.
        return weight.iloc[np.argsort(-weight.to_numpy().round(9), kind="stable")[:terms]]
    return weight[named("terms", terms, weight.index)]


def named(argument: str, given: str | Iterable[str], known: pd.Index) -> list[str]:
    names = [given] if isinstance(given, str) else list(dict.fromkeys(given))
    unknown = [name for name in names if name not in known]
    if unknown or not names:
        raise InputError(
            f"{argument} must be among {listing(known)}; got {listing(unknown) or 'none'}."
        )
    return names


def part(shown: int, total: int, what: str = "terms") -> str:
    """For a title, so that a plot never passes for the whole when it is not."""
    return f" ({shown:,} of {total:,} {what})" if shown < total else ""


def inclusion(fit: Average, ax: Axes | None, terms: Terms = MOST_ROWS) -> Axes:
    weight = chosen(fit, terms)
    rows, error = np.arange(len(weight)), 2 * fit.diagnostics.mc_error[weight.index]
    ax = style.axes(ax, height=style.height_for(len(weight)))
    ax.barh(rows, weight, 0.7, color=np.where(weight > 0.5, style.BLUE, style.SKY))
    x = "Weight on the models that hold the term" if is_stack(fit) else weight_name(fit)
    if error.any():
        ax.hlines(rows, (weight - error).clip(0), (weight + error).clip(upper=1), style.BLACK)
        x += ", ± 2 Monte Carlo errors"
    ax.axvline(0.5, color=style.GREY, linestyle="--", linewidth=0.8)
    ax.set_xlim(min(0, 1.03 * weight.min()), max(1, weight.max()))
    style.name_ticks(ax, "y", weight.index)
    style.grid(ax, "x")
    style.label(ax, title="Inclusion of terms" + part(len(weight), len(fit.term_weight)), x=x)
    return ax


def joint(fit: Average, ax: Axes | None, terms: Terms = MOST_ROWS) -> Axes:
    names, table = chosen(fit, terms).index, fit.joint_inclusion
    if lacking := [name for name in names if name not in table.index]:
        raise InputError(
            f"Joint inclusion is kept for the {len(table):,} heaviest terms, and not for "
            f"{listing(lacking)}. Choose other terms."
        )
    both = table.loc[names, names].to_numpy()
    side = min(style.height_for(len(names)) + 1, 11)
    ax = style.axes(ax, side + 1, side)
    edges = np.arange(len(names) + 1) - 0.5
    limits = min(0, both.min()), max(1, both.max())
    mesh = ax.pcolormesh(edges, edges, both, cmap="Blues", clim=limits)
    if len(names) <= _MOST_NUMBERED:
        font = {"ha": "center", "va": "center", "fontsize": 7 if len(names) > 5 else 9}
        for (row, column), value in np.ndenumerate(both):
            ink = "white" if value > np.dot(limits, (0.4, 0.6)) else style.BLACK
            style.write(ax, column, row, f"{value:.2f}", color=ink, **font)
    ax.figure.colorbar(mesh, ax=ax, aspect=30, label=f"{weight_name(fit)} of both")
    style.name_ticks(ax, "x", names)
    style.name_ticks(ax, "y", names)
    ax.spines[:].set_visible(False)
    style.label(ax, title="Joint inclusion" + part(len(names), len(fit.term_weight)))
    return ax


def size(fit: Average, ax: Axes | None) -> Axes:
    weight = fit.size_distribution
    mean = weight @ weight.index / weight.sum()
    if len(weight) > MOST_ROWS // 2:  # leave out the tails, whose bars could not be seen
        seen = weight.index[weight.abs() > 1e-4 * weight.abs().max()]
        weight = weight.loc[seen.min() - 1 : seen.max() + 1]
    ax = style.axes(ax, height=3.4)
    ax.bar(weight.index, weight, 0.8, color=style.BLUE)
    line = ax.axvline(mean, color=style.VERMILION, linestyle="--")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    style.legend_above(ax, [line], [f"mean {mean:.1f}"])
    style.grid(ax, "y")
    style.label(ax, title="Model size", x="Number of terms", y=weight_name(fit))
    return ax
