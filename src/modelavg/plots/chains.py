"""Plots of whether a sampled search has settled."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from modelavg._errors import InputError, check_choice
from modelavg.plots import style
from modelavg.plots.terms import MOST_ROWS, Terms, chosen, part

if TYPE_CHECKING:
    from modelavg.result.average import Average

_TRACED = {"size": "Mean number of terms", "score": "Mean log posterior weight"}


def agreement(fit: Average, ax: Axes | None, terms: Terms = MOST_ROWS) -> Axes:
    """Each chain's inclusion probabilities less their joint estimate, which shows small gaps."""
    by_chain, weight = _sampled(fit.chain_inclusion), chosen(fit, terms)
    gaps = by_chain.loc[weight.index].sub(weight, axis=0)
    ax = style.axes(ax, height=style.height_for(len(gaps)) + 0.2)
    ax.axvline(0, color=style.GREY, linewidth=0.8)
    rows = np.arange(len(gaps)).repeat(gaps.shape[1])
    marks = ax.scatter(gaps.to_numpy().ravel(), rows, 16, style.BLUE, alpha=0.5, linewidths=0)
    reach = max(1.1 * gaps.abs().max(axis=None), 0.01)
    ax.set_xlim(-reach, reach)
    style.name_ticks(ax, "y", gaps.index)
    style.grid(ax, "y")
    style.legend_above(ax, [marks], [f"each of {gaps.shape[1]} chains"])
    title = "Agreement of the chains" + part(len(gaps), len(by_chain))
    style.label(ax, title=title, x="A chain's inclusion probability, less that from all chains")
    return ax


def trace(fit: Average, ax: Axes | None, of: str = "size") -> Axes:
    check_choice("of", of, _TRACED)
    by_chain = _sampled(fit.convergence).pivot(index="step", columns="chain", values=of)
    ax = style.axes(ax, height=3.6)
    lines = ax.plot(by_chain, color=style.SKY, linewidth=0.6, alpha=0.7)
    (mean,) = ax.plot(by_chain.mean(axis=1), color=style.BLACK)
    style.grid(ax, "y")
    style.legend_above(ax, [lines[0], mean], [f"each of {len(lines)} chains", "their mean"])
    style.label(ax, title="Trace of the chains", x="Steps after the warm-up", y=_TRACED[of])
    return ax


def _sampled(table: pd.DataFrame | None) -> pd.DataFrame:
    if table is None:
        raise InputError(
            "This fit was not sampled, so it has no chains to plot. "
            "They come from bma(..., search='mcmc')."
        )
    return table
