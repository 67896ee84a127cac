"""Plots of an average's predictions against the rows of a table."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import stdtrit

from modelavg._errors import InputError
from modelavg._types import Floats
from modelavg.plots import style
from modelavg.plots.terms import check_count

if TYPE_CHECKING:
    from modelavg.result.average import Average

_MOST_POINTS = 5000
_RANGES = {"gaussian": (None, None), "binomial": (0, 1), "poisson": (0, None)}
_PREDICTED = {"binomial": "probability", "poisson": "count"}


def residuals(
    fit: Average,
    ax: Axes | None,
    data: Any = None,
    bins: int | None = None,
    offset: Any = None,
    precision: Any = None,
    counts: Any = None,
    trials: Any = None,
) -> Axes:
    """Pearson's, outside the Gaussian family; within it, times the root of any precision."""
    rows = _rows(fit, data, offset=offset, precision=precision, counts=counts, trials=trials)
    family, mean = fit.settings["family"], rows["predicted"].to_numpy()
    variance = {"gaussian": 1.0, "poisson": mean, "binomial": mean * (1 - mean)}[family]
    variance = np.maximum(variance, np.finfo(float).eps) / (rows["precision"] * rows["trials"])
    residual = ((rows["y"] - mean) / np.sqrt(variance)).to_numpy()
    means = binned(mean, residual, rows["counts"].to_numpy(), bins)

    ax = style.axes(ax)
    ax.axhline(0, color=style.GREY, linewidth=0.8)
    if len(rows) <= _MOST_POINTS:
        alpha = 0.8 if len(rows) <= 500 else 0.35
        ax.scatter(mean, residual, 16, style.BLUE, alpha=alpha, linewidths=0)
    else:
        cells = ax.hexbin(mean, residual, gridsize=50, bins="log", cmap="viridis", linewidths=0)
        ax.figure.colorbar(cells, ax=ax, aspect=30, label="Rows")
    line = ax.plot(means.x, means.y, color=style.VERMILION, marker="o", markersize=4)
    style.legend_above(ax, line, ["mean in groups of rows"])
    y = "Pearson residual" if family != "gaussian" else "Residual"
    y += " times √precision" if (rows["precision"] != 1).any() else ""
    style.label(ax, title="Residuals", x=predicted_label(family, fit.settings["response"]), y=y)
    return ax


def calibration(
    fit: Average,
    ax: Axes | None,
    data: Any = None,
    bins: int | None = None,
    offset: Any = None,
    precision: Any = None,
    counts: Any = None,
    trials: Any = None,
) -> Axes:
    rows = _rows(fit, data, offset=offset, precision=precision, counts=counts, trials=trials)
    family, predicted = fit.settings["family"], rows["predicted"].to_numpy()
    # About the predictions, so that their spread within a group does not widen its interval.
    means = binned(
        predicted,
        rows["y"].to_numpy() - predicted,
        (rows["counts"] * rows["trials"]).to_numpy(),
        bins,
        rows["precision"].to_numpy(),
    )
    means["y"] = (means["x"] + means["y"]).clip(*_RANGES[family])
    lower, upper = _limits(means, family)
    ax = style.axes(ax, 5.4, 4.6)
    ax.vlines(means.x, lower, upper, style.BLUE)
    ax.plot(means.x, means.y, "o", color=style.BLUE)
    diagonal(ax)
    observed = "share" if family == "binomial" else "mean"
    style.label(
        ax,
        title="Calibration",
        x=predicted_label(family, fit.settings["response"]),
        y=f"Observed {observed}, 95% CI",
    )
    return ax


def diagonal(ax: Axes) -> None:
    """Where predictions would equal what is observed. Both axes get the same range."""
    ends = (*ax.get_xlim(), *ax.get_ylim())
    limits = min(ends), max(ends)
    ax.plot(limits, limits, color=style.GREY, linestyle="--", linewidth=0.8, zorder=1)
    ax.set(xlim=limits, ylim=limits)
    style.grid(ax, "both")


def binned(
    x: Floats, y: Floats, counts: Floats, bins: int | None, precision: Floats | float = 1.0
) -> pd.DataFrame:
    """Weighted means in about equal groups by `x`, whose ties stay together.

    Also each group's `weight`, its `n` observations, and the `squares` about its mean.
    """
    weight = counts * precision
    if bins is None:
        bins = int(np.clip(0.75 * np.sqrt(counts.sum()), 2, 10))
    check_count("bins", bins)
    if len(edges := np.unique(x)) > bins:
        edges = np.quantile(x, np.arange(1, bins) / bins, weights=counts, method="inverted_cdf")
    _, group = np.unique(np.searchsorted(edges, x), return_inverse=True)
    total = np.bincount(group, weight)
    mean = np.bincount(group, weight * y) / total
    return pd.DataFrame(
        {
            "x": np.bincount(group, weight * x) / total,
            "y": mean,
            "weight": total,
            "n": np.bincount(group, counts),
            "squares": np.bincount(group, weight * (y - mean[group]) ** 2),
        }
    )


def _limits(means: pd.DataFrame, family: str) -> tuple[Floats, Floats]:
    """At 95%. Counts get score intervals, which keep some width where a group has no events."""
    mean, weight, z = means["y"].to_numpy(), means["weight"].to_numpy(), 1.959964
    if family == "gaussian":
        dof = (means["n"] - 1).where(means["n"] > 1).to_numpy()
        half = stdtrit(dof, 0.975) * np.sqrt(means["squares"].to_numpy() / dof / weight)
        return mean - half, mean + half
    bounded, pull = family == "binomial", z**2 / weight
    half = np.sqrt(pull * mean * (1 - bounded * mean) + pull**2 / 4)
    lower, upper = ((mean + pull / 2 + side) / (1 + bounded * pull) for side in (-half, half))
    return lower, upper


def _rows(fit: Average, data: Any, **by_row: Any) -> pd.DataFrame:
    """The complete rows: `predicted`, `y` per trial, `precision`, `trials` and `counts`."""
    if data is None:
        raise InputError(
            "This plot needs rows with their response. Pass data=: the table that was fitted or, "
            "for an honest picture, new rows."
        )
    seen, sizes = fit.observed(data, **by_row), ["precision", "trials", "counts"]
    rows = pd.DataFrame(
        {
            "predicted": fit.predict(data, offset=by_row["offset"]),
            "y": (seen["y"] / seen["trials"]).to_numpy(),
            **{name: seen[name].to_numpy() for name in sizes},
        }
    ).dropna()
    rows = rows[(rows[sizes] > 0).all(axis=1)]
    if rows.empty:
        raise InputError("data has no complete row to plot. Pass rows without missing values.")
    return rows


def predicted_label(family: str, response: str) -> str:
    return f"Predicted {_PREDICTED.get(family) or style.plain(response)}"
