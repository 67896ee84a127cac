"""The kinds of plot of an average."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes

from modelavg._errors import check_choice
from modelavg.plots import style

if TYPE_CHECKING:
    from modelavg.result.average import Average


def draw(fit: Average, kind: str | None = None, ax: Axes | None = None, **options: Any) -> Axes:
    check_choice("kind", kind or "inclusion", ("inclusion",))
    weight = fit.term_weight.sort_values(ascending=False)
    ax = style.axes(ax, height=style.height_for(len(weight)))
    ax.barh(range(len(weight)), weight, color=style.BLUE)
    style.name_ticks(ax, "y", weight.index)
    return ax
