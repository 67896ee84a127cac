"""Refusing what could be read in two ways, with a message that says how to choose."""

import unicodedata

import numpy as np
import pandas as pd

from modelavg._errors import InputError
from modelavg.cli.cells import MISSING_MARKS, as_numbers, is_text
from modelavg.cli.options import Source

# Digits, perhaps grouped, within a sign, a currency, a percent sign or brackets.
_DRESSED_NUMBER = r"\W{0,3}\d[\d.,'\N{RIGHT SINGLE QUOTATION MARK}\s]*\W{0,3}"
_DATE = r"\d{1,4}([-/.])(?:\d\d?|[A-Za-z]{3})\1\d{1,4}(?:[ T].*)?"
_SUMMARY_LABEL = r"(?i)(?:grand )?(?:totals?|sum|mean|average):?"


def check_column(column: pd.Series, source: Source, is_factor: bool) -> None:
    """`is_factor` says that the user asked for labels, however they look."""
    if pd.api.types.infer_dtype(column) != "string":
        return
    # Each label, by the row in which it first occurs.
    labels = column.dropna().drop_duplicates()
    if not is_factor:
        _check_not_numbers(column, labels, source)
        _check_spelling(labels)
    marks = labels[labels.str.lower().isin(MISSING_MARKS)]
    if len(marks) and "" not in (source.na or []):
        raise InputError(
            f"{_first(marks)}, which may be a label or a missing value. Pass "
            f"--na {marks.iloc[0]!r} if it is missing, or --na '' if it is a label."
        )


def check_last_row(cells: pd.DataFrame) -> None:
    """A row of totals would be fitted as one more observation, and outweigh the rest."""
    by_kind = [(cells[place], is_text(cells[place])) for place in cells]
    labelled = any(_ends_in_summary_label(column) for column, text in by_kind if text)
    sums = sum(_ends_in_sum(column.to_numpy(dtype=float)) for column, text in by_kind if not text)
    if labelled or sums >= 2:
        raise InputError(
            f"Row {cells.index[-1]} looks like a total or summary of the rows above it. Pass "
            "--skip-footer 1 to leave it out, or --skip-footer 0 if it is data."
        )


def _ends_in_summary_label(column: pd.Series) -> bool:
    last = column.iloc[-1:]
    return bool(
        last.astype(str).str.fullmatch(_SUMMARY_LABEL).any() and column.isin(last).sum() == 1
    )


def _ends_in_sum(values: np.ndarray) -> bool:
    above, last = values[:-1][np.isfinite(values[:-1])], values[-1]
    # Among small codes, a row can equal the sum of the others by chance, but not exceed them all.
    stands_out = len(above) > 2 and abs(last) > np.abs(above).max()
    return bool(stands_out and np.isclose(last, above.sum(), rtol=1e-3, atol=0))


def _check_not_numbers(column: pd.Series, labels: pd.Series, source: Source) -> None:
    labels = labels[~labels.str.lower().isin(MISSING_MARKS)]

    def are_most(flagged: pd.Series) -> bool:
        return bool(column.isin(labels[flagged]).sum() > column.isin(labels).sum() / 2)

    if are_most(dates := labels.str.fullmatch(_DATE)):
        raise InputError(
            f"{_first(labels[dates])}, which looks like a date. Convert the column to numbers. "
            + _way_out(labels)
        )
    numbers, dressed = as_numbers(labels, source).notna(), labels.str.fullmatch(_DRESSED_NUMBER)
    if not are_most(numbers | dressed):
        return
    if (dressed & ~numbers).any():
        raise InputError(
            f"{_first(labels[dressed & ~numbers])}, which is not a plain number. Pass --decimal or "
            "--thousands for the marks between its digits, and remove any other symbols. "
            + _way_out(labels)
        )
    stray = labels[~numbers]
    raise InputError(
        f"{_first(stray)}, among numbers. Correct it, or pass --na {stray.iloc[0]!r} if it means "
        f"missing, or --skip-footer N if it is a note below the table. {_way_out(labels)}"
    )


def _check_spelling(labels: pd.Series) -> None:
    plain = labels.map(_essence)
    if (again := plain.duplicated()).any():
        earlier = labels[plain == plain[again].iloc[0]]
        raise InputError(
            f"{_first(labels[again])}, but {earlier.iloc[0]!r} in row {earlier.index[0]}. If they "
            f"are one label, spell them alike. {_way_out(labels)}"
        )


def _essence(label: str) -> str:
    """Without case, width, spacing, invisible characters or a full stop."""
    words = unicodedata.normalize("NFKC", label).casefold().split()
    return "".join(filter(str.isprintable, " ".join(words))).rstrip(".")


def _first(labels: pd.Series) -> str:
    return f"Column {labels.name!r} has {labels.iloc[0]!r} in row {labels.index[0]}"


def _way_out(labels: pd.Series) -> str:
    written = labels.name if labels.name.isidentifier() else f"`{labels.name}`"
    return (
        f"In a --formula, C({written}) takes its labels as they are, and `. - {written}` omits it."
    )
