"""A summary as plain text and as HTML. Every cell is text, whatever it holds."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any, NamedTuple

_WIDTH = 88


class Table(NamedTuple):
    header: Sequence[str] | None
    rows: Sequence[Sequence[str]]
    n_labels: int
    """This many columns align left, and the rest right."""


class Section(NamedTuple):
    heading: str
    text: Sequence[str] = ()
    table: Table | None = None


class Summary(str):
    """A string that a notebook displays as HTML."""

    title: str  # type: ignore[assignment]
    sections: Sequence[Section]

    def __new__(cls, title: str, sections: Sequence[Section]) -> Summary:
        blocks = [printable(title), *("\n".join(_lines(section)) for section in sections)]
        summary = super().__new__(cls, "\n\n".join(blocks))
        summary.title, summary.sections = title, sections
        return summary

    def __reduce__(self) -> tuple[Any, ...]:
        return Summary, (self.title, self.sections)

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        title, sections = self.title, self.sections
        body = "".join(part for section in sections for part in _elements(section))
        # These classes keep a notebook from reading dollar signs in names as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore"><h3>{escape(title)}</h3>{body}</div>'


def printable(text: str) -> str:
    """Names from data must not steer the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _lines(section: Section) -> Iterator[str]:
    if section.heading:
        yield section.heading
    for paragraph in section.text:
        yield textwrap.fill(
            printable(paragraph), _WIDTH, initial_indent="  ", subsequent_indent="  "
        )
    if table := section.table:
        rows = [
            [*map(printable, row)]
            for row in ([table.header] if table.header else []) + [*table.rows]
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            cells = (
                cell.ljust(width) if at < table.n_labels else cell.rjust(width)
                for at, (cell, width) in enumerate(zip(row, widths, strict=True))
            )
            yield ("  " + "  ".join(cells)).rstrip()


def _elements(section: Section) -> Iterator[str]:
    if section.heading:
        yield f"<h4>{escape(section.heading)}</h4>"
    yield from (f"<p>{escape(paragraph)}</p>" for paragraph in section.text)
    if table := section.table:
        yield "<table>"
        for tag, row in [("th", table.header or ()), *(("td", row) for row in table.rows)]:
            cells = (
                f'<{tag} style="text-align:{"left" if at < table.n_labels else "right"}">'
                f"{escape(cell)}</{tag}>"
                for at, cell in enumerate(row)
            )
            yield f"<tr>{''.join(cells)}</tr>" if row else ""
        yield "</table>"
