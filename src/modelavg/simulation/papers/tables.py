"""A reproduced study as Markdown tables."""

from __future__ import annotations

import numpy as np
import pandas as pd

from modelavg.simulation.papers.records import Study
from modelavg.simulation.result import with_error


def as_markdown(study: Study, records: pd.DataFrame) -> str:
    """Columns are aligned, so that it reads as plain text too."""
    count, printed = records.replications.iloc[0], records.published.notna()
    cells = pd.Series(map(with_error, records.risk, records.se), records.index)
    cells += [
        f" [{value:g}]" if has else ""
        for value, has in zip(records.published, printed, strict=True)
    ]
    caption = (
        study.measure + " (standard error)" * bool(count) + " [published]" * bool(printed.any())
    )
    parts = [
        f"### {study.title}",
        caption + f", {count:,} replications:" if count else caption + ":",
    ]
    parts.append(_table(study, records, cells))
    if "minus_bma" in records:
        paired = records.dropna(subset="minus_bma")
        cells = pd.Series(map(with_error, paired.minus_bma, paired.minus_bma_se), paired.index)
        parts += ["Less BMA's, on the same data:", _table(study, paired, cells)]
    # Where the terms are orthonormal, the two risks are one.
    if "prediction_risk" in records and np.allclose(records.risk, records.prediction_risk, 1e-4):
        parts.append("Prediction risk is the same.")
    elif "prediction_risk" in records:
        cells = pd.Series(
            map(with_error, records.prediction_risk, records.prediction_se), records.index
        )
        caption = study.measure.replace("Coefficient", "Prediction")
        parts += [f"{caption}:" if caption != study.measure else "Prediction risk of the stack:"]
        parts.append(_table(study, records, cells))
    return "\n\n".join(parts) + "\n"


def _table(study: Study, records: pd.DataFrame, cells: pd.Series) -> str:
    swept = study.along in ("R2", "n")
    down, across = (list(study.lines), str(study.along)) if swept else (["column"], "method")
    heads = down if swept else [study.along or ""]
    rows = [[*heads, *(f"{across}={v}" if swept else v for v in records[across].unique())]]
    for key, part in cells.groupby([records[field] for field in down], sort=False):
        rows.append([*map(str, key), *part])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
