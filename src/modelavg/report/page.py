"""The parts of a page, and their rendering. Every string is shown as text."""

from __future__ import annotations

import base64
import io
import os
import warnings
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

import jinja2
import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh

from modelavg import __version__
from modelavg._files import write_atomically
from modelavg.plots import style
from modelavg.result.layout import Section, printable

_LIBRARIES = ("numpy", "scipy", "numba", "pandas", "formulaic")
# Text stays text, so that the browser finds a font for any script. The salt makes a page repeat.
_SVG = {"svg.fonttype": "none", "svg.hashsalt": "modelavg"}
_MOST_SHAPES = 1000


class Picture(NamedTuple):
    title: str
    caption: str
    svg: str
    """In base 64. As an image, and not as part of the page, it can neither run nor restyle."""


class Code(NamedTuple):
    lines: Sequence[str]


class Finding(NamedTuple):
    lead: str
    text: str


class Chapter(NamedTuple):
    heading: str
    blocks: Sequence[Finding | Section | Picture | Code]


def picture(
    draw: Callable[..., Axes], result: object, kind: str, caption: str, **options: Any
) -> Picture:
    buffer = io.BytesIO()
    with matplotlib.style.context(["default", _SVG]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        ax = draw(result, kind, style.blank_axes(), **options)
        for shapes in ax.collections:
            many = isinstance(shapes, QuadMesh) or len(shapes.get_offsets()) > _MOST_SHAPES  # type: ignore[arg-type]
            shapes.set_rasterized(many)
        ax.figure.savefig(buffer, format="svg", dpi=200, metadata={"Date": None})  # type: ignore[union-attr]
    return Picture(ax.get_title("left"), caption, base64.b64encode(buffer.getvalue()).decode())


def write_page(path: str | os.PathLike[str], title: str, chapters: Sequence[Chapter]) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"text": printable, "kind": lambda block: type(block).__name__}
    page = environment.get_template("page.html").render(
        title=title,
        chapters=[chapter for chapter in chapters if chapter.blocks],
        version=__version__,
        libraries=", ".join(f"{name} {version(name)}" for name in _LIBRARIES),
    )
    write_atomically(path, page)
