"""The page of a comparison of methods."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from modelavg._files import check_writable
from modelavg.plots.comparison import draw
from modelavg.report.average import repeating
from modelavg.report.page import Chapter, Finding, Picture, picture, write_page

if TYPE_CHECKING:
    from modelavg.comparison.result import Comparison

_CAPTIONS = {
    "differences": "Every method predicted the same rows, so their losses are compared in pairs. "
    "The colours allow for there being several comparisons, so a method whose bar just misses "
    "zero may still be tied.",
    "calibration": "The three methods with the lowest loss, with rows grouped by their prediction. "
    "A line flatter than the diagonal is overconfident.",
    "coverage": "Good intervals cover about their nominal share of rows, and are narrow.",
}


def write_comparison(comparison: Comparison, path: str | os.PathLike[str]) -> None:
    """Write the verdict, table, plots and settings of `comparison`."""
    check_writable(path)

    def plot(kind: str) -> Picture:
        return picture(draw, comparison, kind, _CAPTIONS[kind])

    summary = comparison.summary()
    sections = {section.heading: section._replace(heading="") for section in summary.sections}
    found = [
        Finding(
            "What this is.",
            f"{len(comparison.table)} methods were each fitted afresh to part of the rows, and "
            "scored on the rows that they had not seen. A lower loss is better.",
        ),
        Finding("Verdict.", " ".join(sections["Verdict"].text)),
        *(Finding("Note.", note) for note in comparison.notes),
    ]
    has_intervals = comparison.table["coverage"].notna().any()
    chapters = [
        Chapter("Findings", found),
        Chapter("Held-out loss", [plot("differences"), sections["Held-out loss"]]),
        Chapter(
            "Calibration", [plot("calibration"), *([plot("coverage")] if has_intervals else [])]
        ),
        Chapter("Settings", [sections[""], *repeating(comparison.call)]),
    ]
    write_page(path, summary.title, chapters)
