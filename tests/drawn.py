"""Reading back what a plot has drawn."""

import io
import re
from html import unescape

import matplotlib
import numpy as np
from matplotlib.collections import LineCollection, PathCollection, QuadMesh


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def legend_names(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def bar_lengths(ax):
    return [bar.get_width() for bar in ax.containers[0]]


def _of(ax, kind):
    return [shapes for shapes in ax.collections if isinstance(shapes, kind)]


def points(ax):
    return np.asarray(_of(ax, PathCollection)[0].get_offsets())


def segments(ax):
    """By segment, end and (x, y)."""
    return np.array([end for lines in _of(ax, LineCollection) for end in lines.get_segments()])


def mesh(ax):
    return _of(ax, QuadMesh)[0]


def svg_texts(svg):
    """Mathtext is drawn a glyph at a time, so it would not be among these."""
    return [unescape(text) for text in re.findall(r"<text[^>]*>([^<]*)</text>", svg)]


def rendered_texts(ax):
    buffer = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(buffer, format="svg")
    return svg_texts(buffer.getvalue())
