"""What the cells of a column mean: numbers, booleans or labels. Work is done once per label."""

import re
import unicodedata
from collections.abc import Callable

import numpy as np
import pandas as pd

from modelavg.cli.options import Source

MISSING_MARKS = frozenset(("na", "n/a", "#n/a", "<na>", "nan", "null", ".", "?"))
"""In lower case. Among numbers these mean missing; among labels they may be labels."""

PADDED_CODE = r"0\d+"

_BOOLEANS = {"true": True, "false": False}


def is_text(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) == "string"


def relabelled(column: pd.Series, change: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """Apply `change` to the distinct labels, as text, and not to every cell."""
    codes, labels = pd.factorize(column)
    changed = change(pd.Series([str(label) for label in labels.tolist()], dtype=object))
    # No label has the place -1, so the code of a missing cell gives NaN.
    return changed.reindex(codes).set_axis(column.index).rename(column.name)


def tidy(label: str) -> str:
    return unicodedata.normalize("NFC", label.strip())  # an accent can be saved in two ways


def essence(label: str) -> str:
    """Without case, width, spacing, invisible characters or a full stop."""
    words = unicodedata.normalize("NFKC", label).casefold().split()
    return "".join(filter(str.isprintable, " ".join(words))).rstrip(".")


def trimmed(column: pd.Series, source: Source) -> pd.Series:
    """Without padding, and with NaN in cells that are blank or that --na names."""
    marks = source.na or []
    numbers = as_numbers(pd.Series(marks, dtype=object), source).dropna().tolist() if marks else []

    def without_marks(raw: pd.Series) -> pd.Series:
        labels = raw.map(tidy)
        absent = labels.isin(["", *marks])
        return labels.mask(absent | as_numbers(labels, source).isin(numbers) if numbers else absent)

    if is_text(column):
        return relabelled(column, without_marks)
    if marks and column.dtype.kind != "b" and (absent := column.isin([*marks, *numbers])).any():
        return column.mask(absent)
    return column


def as_values(column: pd.Series, source: Source, *, codes_too: bool = False) -> pd.Series:
    """Numbers or booleans if every cell is one or is missing; otherwise the labels as they are.

    Codes with leading zeros stay labels, unless `codes_too`.
    """

    def read(labels: pd.Series) -> pd.Series:
        lower = labels.str.lower()
        if lower.isin(MISSING_MARKS).all():
            return pd.Series(np.nan, labels.index)
        absent = lower.isin([*MISSING_MARKS, "none"])
        for values in (as_numbers(labels, source), lower.map(_BOOLEANS)):
            if values.notna().any() and (values.notna() | absent).all():
                are_codes = not codes_too and labels.str.fullmatch(PADDED_CODE).any()
                return labels.mask(absent) if are_codes else values
        return labels

    if is_text(column):
        column = relabelled(column, read)
    # A blank row makes floats of whole numbers, which would show in a factor's levels.
    if column.dtype.kind == "f" and is_whole(column) and column.notna().all():
        return column.astype(np.int64)
    return column


def as_factor(column: pd.Series, source: Source) -> pd.Series:
    """Numbers where that merges no labels, as it would 1.1 and 1.10, so that they sort as such."""
    values = as_values(column, source)
    if values.nunique() < column[values.notna()].nunique():
        values = column.where(values.notna())
    return values.astype("category")


def merged(column: pd.Series) -> pd.Series:
    """Each label in its commonest spelling."""
    commonest_last = column.value_counts(sort=False).sort_values(kind="stable").index
    spelling = {essence(label): label for label in commonest_last}
    return relabelled(column, lambda labels: labels.map(essence).map(spelling)).astype(column.dtype)


def is_whole(column: pd.Series) -> bool:
    values = column.to_numpy(dtype=float, na_value=np.nan)
    return not ((np.abs(values) >= 2**53) | (values > np.floor(values))).any()


def as_numbers(labels: pd.Series, source: Source) -> pd.Series:
    """NaN where a label does not spell a number."""
    if source.thousands:
        mark = r"\s" if source.thousands == " " else re.escape(source.thousands)
        # Only before three digits (or India's two), or 5.6 and 1.2.2020 would be read as numbers.
        grouping = rf"(?<=\d)(?<!\b0){mark}(?=(?:\d\d{mark})*\d{{3}}(?!\d))"
        labels = labels.str.replace(grouping, "", regex=True)
    spelling = {".": "?", source.decimal_mark: ".", "\N{MINUS SIGN}": "-"}
    return pd.to_numeric(labels.str.translate(str.maketrans(spelling)), errors="coerce")
