"""What every plot shares: colours, axes, and the showing of names.

A name from data reaches Matplotlib only through `label`, `name_ticks`, `legend` or `write`, which
keep it from being read as mathtext or TeX.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from string import digits
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend

from modelavg._errors import InputError
from modelavg.result.layout import printable

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, BLACK, YELLOW = "#CC79A7", "#56B4E9", "#000000", "#F0E442"
COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK, YELLOW)
GREY, LIGHT_GREY = "#6B6B6B", "#DDDDDD"
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
LINES = ("-", "--", "-.", ":")

_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_NAME_LENGTH = 32
_POINTS_PER_INCH = 72
_LEGEND_COLUMNS, _ABOVE = 4, "legend-above"


class _Sheet(Figure):
    """A figure that takes the size which its plot asks for."""


def blank_axes() -> Axes:
    """Axes that pyplot does not know of, so that no window opens and nothing needs closing."""
    return _Sheet(layout="constrained").add_subplot()


def axes(ax: Axes | None, width: float = 6.4, height: float = 4.0) -> Axes:
    """The user's axes as they are, or new ones on a figure of this size in inches."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(FigureClass=_Sheet, layout="constrained").add_subplot()
    if not isinstance(ax, Axes):
        raise InputError(f"ax must be one Matplotlib Axes, or None; got {type(ax).__name__}.")
    if isinstance(ax.figure, _Sheet) and not ax.has_data():
        ax.figure.set_size_inches(width, height)
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def height_for(n_rows: int) -> float:
    """Inches for a plot with this many named rows."""
    return 1.3 + 0.3 * min(n_rows, 10) + 0.16 * max(n_rows - 10, 0)


def series(index: int) -> dict[str, Any]:
    """Keywords for one line of several, which differ by more than colour."""
    colours = COLOURS[:-1]  # yellow lines vanish on white
    return {
        "color": colours[index % len(colours)],
        "marker": MARKERS[index % len(MARKERS)],
        "linestyle": LINES[index % len(LINES)],
    }


def plain(name: object, most: int = _NAME_LENGTH) -> str:
    """One printable line. A long name loses its middle, since names often differ at the end."""
    text, tail = printable(str(name)), most // 3
    return text if len(text) <= most else f"{text[: most - tail - 1]}…{text[-tail:]}"


def plain_names(names: Iterable[object], most: int = _NAME_LENGTH) -> list[str]:
    """As `plain`, but names that it would make alike also keep the part where they differ."""
    whole, groups = [printable(str(name)) for name in names], defaultdict(list)
    for name in dict.fromkeys(whole):
        groups[plain(name, most)].append(name)
    shown, tail = {}, most // 3
    for short, alike in groups.items():
        if len(alike) == 1:
            shown[alike[0]] = short
            continue
        middles = [name[most - tail - 1 : -tail] for name in alike]
        start = _shared_start(middles)
        end = _shared_start([middle[start:][::-1] for middle in middles])
        differing = plain_names((middle[start : len(middle) - end] for middle in middles), 12)
        for name, middle in zip(alike, differing, strict=True):
            shown[name] = f"{short[:-tail]}{middle}…{short[-tail:]}"
    return [shown[name] for name in whole]


def _shared_start(texts: Sequence[str]) -> int:
    """Its length. A number stays whole, though its first digits are shared."""
    alike = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    return len("".join(letters[0] for letters in alike).rstrip(digits))


def label(ax: Axes, *, title: str = "", x: str = "", y: str = "") -> None:
    """Set whichever are given. Pass names within them through `plain`."""
    if title:
        pad, key = 6.0, ax.get_legend()
        if key and key.get_gid() == _ABOVE:
            pad += 13 * np.ceil(len(key.get_texts()) / _LEGEND_COLUMNS)
        ax.set_title(title, loc="left", pad=pad, fontsize="medium", fontweight="bold", **_LITERAL)
    if x:
        ax.set_xlabel(x, **_LITERAL)
    if y:
        ax.set_ylabel(y, **_LITERAL)


def name_ticks(
    ax: Axes, axis: Literal["x", "y"], names: Iterable[object], most: int = _NAME_LENGTH
) -> None:
    """Put names at 0, 1, ... of axis "x" or "y" (the first on top), in type that fits."""
    shown = plain_names(names, most)
    box = ax.get_position().transformed(ax.figure.transFigure)
    room = (box.width if axis == "x" else box.height) * _POINTS_PER_INCH / ax.figure.dpi
    room /= max(len(shown), 1)
    size = float(np.clip(0.85 * room, 4, 10))
    length = 0.55 * size * max(map(len, shown), default=0)
    turned = axis == "x" and length > 0.75 * room
    if axis == "y":
        ax.set_yticks(range(len(shown)), shown, fontsize=size, **_LITERAL)
        ax.set_ylim(len(shown) - 0.5, -0.5)
    else:
        ax.set_xticks(range(len(shown)), shown, fontsize=size, rotation=90 * turned, **_LITERAL)
        ax.set_xlim(-0.5, len(shown) - 0.5)
    if isinstance(ax.figure, _Sheet):  # long names must not squeeze the plot
        extra = max(length / _POINTS_PER_INCH - 1, 0) * np.array([axis == "y", turned])
        ax.figure.set_size_inches(*(ax.figure.get_size_inches() + extra))
    ax.tick_params(axis=axis, length=0)


def legend(
    ax: Axes, handles: Sequence[Any], names: Iterable[object], most: int = 48, **options: Any
) -> Legend:
    # Matplotlib drops a label that starts with an underscore, so the names go in afterwards.
    options = {"frameon": False, "fontsize": "small"} | options
    box = ax.legend(handles, ["name"] * len(handles), **options)
    for text, name in zip(box.get_texts(), plain_names(names, most), strict=True):
        text.set(text=name, **_LITERAL)
    return box


def legend_above(ax: Axes, handles: Sequence[Any], names: Iterable[object]) -> None:
    """In rows between the axes and a title that `label` sets afterwards, so it hides nothing."""
    place: dict[str, Any]
    place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.2, "borderpad": 0}
    legend(ax, handles, names, ncols=_LEGEND_COLUMNS, **place).set_gid(_ABOVE)
    ax.yaxis.get_offset_text().set_horizontalalignment("right")  # such as 1e6, in the same corner


def write(ax: Axes, x: float, y: float, text: str, **options: Any) -> None:
    """Text at a point. `xytext` moves it by so many points."""
    options = {"xytext": (0, 0), "textcoords": "offset points", "fontsize": "small"} | options
    ax.annotate(printable(text), (x, y), **options, **_LITERAL)


def grid(ax: Axes, axis: Literal["x", "y", "both"]) -> None:
    ax.grid(axis=axis, color=LIGHT_GREY, linewidth=0.6)
    ax.set_axisbelow(True)
