"""Plots of the heaviest candidates."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from modelavg._types import Floats
from modelavg.plots import style
from modelavg.plots.terms import MOST_ROWS, Terms, check_count, chosen, is_stack, part, weight_name

if TYPE_CHECKING:
    from modelavg.result.average import Average

NEGATIVE, MIXED, POSITIVE = -1, 0, 1
_CELLS = {
    NEGATIVE: ("negative", style.VERMILION),
    MIXED: ("columns of both signs", style.GREY),
    POSITIVE: ("positive", style.BLUE),
}
_LABEL_LENGTH = 88


def model_map(fit: Average, ax: Axes | None, terms: Terms = MOST_ROWS, models: int = 50) -> Axes:
    """A row for each term, and a column for each candidate that is as wide as its weight."""
    names, top = chosen(fit, terms).index, _heaviest(fit, models)
    signs = _signs(fit, names, top)
    edges = np.append(0, top.weight.abs().cumsum())
    rows = np.arange(len(names) + 1) - 0.5
    ax = style.axes(ax, 7.2, style.height_for(len(names)) + 0.2)
    colours = ListedColormap([colour for _, colour in _CELLS.values()])
    ax.set_facecolor("#F3F3F3")
    ax.pcolormesh(edges, rows, signs, cmap=colours, clim=(NEGATIVE, POSITIVE))
    ax.hlines(rows, 0, edges[-1], "white", linewidth=1.2)
    # Lines between narrow columns would hide them.
    wide = np.diff(edges) > edges[-1] / 150
    ax.vlines(edges[:-1][wide], rows[0], rows[-1], "white", linewidth=0.5)
    ax.set_xlim(0, edges[-1])
    style.name_ticks(ax, "y", names)
    if key := {name: Patch(color=c) for sign, (name, c) in _CELLS.items() if sign in signs}:
        style.legend_above(ax, list(key.values()), key)
    weight = "absolute weight" if (top.weight < 0).any() else weight_name(fit).lower()
    title = "The heaviest model" if len(top) == 1 else f"The {len(top):,} heaviest models"
    style.label(ax, title=title + part(len(names), len(fit.term_weight)), x=f"Cumulative {weight}")
    return ax


def weights(fit: Average, ax: Axes | None, models: int = 15) -> Axes:
    top, every = _heaviest(fit, models), fit.models
    names, weight = _describe(top, every), top.weight.tolist()
    colours = [style.BLUE if value > 0 else style.VERMILION for value in weight]
    title = "Stacking weights" if is_stack(fit) else "Most probable models"
    if is_stack(fit):
        title += part(len(top), (every.weight != 0).sum(), "with weight")
    else:
        what = "candidates" if fit.diagnostics.exact else "kept"
        title += part(len(top), fit.diagnostics.n_models, what)
    ax = style.axes(ax, 7.2, 1.1 + 0.38 * len(top))
    bars = ax.barh(np.arange(len(top)) + 0.2, weight, 0.36, color=colours)
    ax.bar_label(bars, fmt="{:.3g}", padding=3, fontsize="small", color=style.GREY)
    # A model's terms are too long for the margin, so they stand above its bar.
    for row, name in enumerate(names):
        place = {"xycoords": ax.get_yaxis_transform(), "xytext": (3, 0), "clip_on": True}
        style.write(ax, 0, row - 0.06, name, va="bottom", **place)
    ax.margins(x=0.12)
    ax.set(ylim=(len(top) - 0.4, -0.6), yticks=[])
    style.label(ax, title=title, x=weight_name(fit))
    return ax


def _heaviest(fit: Average, count: int) -> pd.DataFrame:
    """Under their places in `fit.models`. A negative weight is as heavy as its size."""
    check_count("models", count)
    table = fit.models
    table = table[table.weight != 0]
    return table.iloc[np.argsort(-table.weight.abs().to_numpy(), kind="stable")[:count]]


def _signs(fit: Average, names: pd.Index, top: pd.DataFrame) -> Floats:
    """By term and candidate; NaN where the term is absent."""
    coef, columns = fit.model_coef(int(top.index.max()) + 1).iloc[top.index], fit.term_columns
    held = [set(terms) for terms in top.terms]
    signs = np.empty((len(names), len(top)))
    for row, name in zip(signs, names, strict=True):
        own = coef[list(columns[name])].to_numpy()
        row[:] = (own > 0).any(axis=1).astype(float) - (own < 0).any(axis=1)
        row[[name not in terms for terms in held]] = np.nan
    return signs


def _describe(top: pd.DataFrame, every: pd.DataFrame) -> list[str]:
    """By whichever of their terms and their prior tell the candidates apart."""
    priors = style.plain_names(top.prior, 64)
    if every.prior.nunique() > 1 and every.terms.nunique() == 1:
        return priors
    used = list({name for terms in top.terms for name in terms})
    short = dict(zip(used, style.plain_names(used, 24), strict=True))
    leads = [f"{prior}: " * (every.prior.nunique() > 1) for prior in priors]
    return [
        lead + _sum_of([short[name] for name in terms], _LABEL_LENGTH - len(lead))
        for lead, terms in zip(leads, top.terms, strict=True)
    ]


def _sum_of(names: list[str], room: int) -> str:
    fitting = max(int((np.cumsum([len(name) + 3 for name in names]) <= room).sum()), 1)
    rest = [f"{len(names) - fitting:,} more"] if len(names) > fitting else []
    return " + ".join(names[:fitting] + rest) or "(no terms)"
