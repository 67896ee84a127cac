"""What the cells of a column mean: numbers, booleans or labels. Work is done once per label."""

import numpy as np
import pandas as pd

from modelavg.cli.options import Source

MISSING_MARKS = frozenset(("na", "n/a", "#n/a", "<na>", "nan", "null", ".", "?"))
"""In lower case. Among numbers these mean missing; among labels they may be labels."""

_BOOLEANS = {"true": True, "false": False}


def is_text(column: pd.Series) -> bool:
    return column.dtype.kind not in "biuf"


def trimmed(column: pd.Series, source: Source) -> pd.Series:
    """Without padding, and with NaN in cells that are blank or that --na names."""
    if not is_text(column):
        return column
    codes, labels = _factorize(column)
    labels = labels.str.strip().str.normalize("NFC")  # an accent can be saved in two ways
    return _expand(labels.mask(labels.isin(["", *(source.na or [])])), codes, column.index)


def as_values(column: pd.Series, source: Source) -> pd.Series:
    """Numbers or booleans if every cell is one or is missing; otherwise the labels as they are."""
    if is_text(column):
        codes, labels = _factorize(column)
        lower = labels.str.lower()
        absent = lower.isin([*MISSING_MARKS, "none"])
        for values in (as_numbers(labels, source), lower.map(_BOOLEANS)):
            if values.notna().any() and (values.notna() | absent).all():
                column = _expand(values, codes, column.index)
                break
    # A blank row makes floats of whole numbers, which would show in a factor's levels.
    if column.dtype.kind == "f" and ((column.abs() < 2**53) & (column.round() == column)).all():
        return column.astype(np.int64)
    return column


def as_numbers(labels: pd.Series, source: Source) -> pd.Series:
    """NaN where a label does not spell a number."""
    spelling: dict[str, str | None] = {".": "?", source.decimal: ".", "\N{MINUS SIGN}": "-"}
    if source.thousands == " ":
        spelling |= dict.fromkeys("\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}")
    if source.thousands:
        spelling[source.thousands] = None
    return pd.to_numeric(labels.str.translate(str.maketrans(spelling)), errors="coerce")


def _factorize(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    codes, labels = pd.factorize(column)
    return codes, pd.Series([str(label) for label in labels.tolist()], dtype=object)


def _expand(values: pd.Series, codes: np.ndarray, index: pd.Index) -> pd.Series:
    """No value has the place -1, so the code of a missing cell gives NaN."""
    return values.reindex(codes).set_axis(index)
