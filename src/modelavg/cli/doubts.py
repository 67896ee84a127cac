"""Refusing what could be read in two ways, with a message that says how to choose."""

import shlex

import numpy as np
import pandas as pd

from modelavg._errors import InputError
from modelavg.cli.cells import MISSING_MARKS, PADDED_CODE, as_numbers, essence, is_text
from modelavg.cli.options import Source

# Digits, perhaps grouped, within a sign, a currency, a percent sign or brackets.
_DIGITS = r"\d[\d.,'\N{RIGHT SINGLE QUOTATION MARK}\s]*"
_DRESSED_NUMBER = rf"(?:[A-Z]{{3}} |[A-Z]{{1,2}}\$)?\W{{0,3}}{_DIGITS}\W{{0,3}}"
_NUMBER_AND_UNIT = rf"^\W{{0,2}}{_DIGITS}(\W?[^\W\d]\D{{0,11}})$"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?[a-z.]{0,2}"
_DATE = "(?i)" + "|".join(
    (
        r"\d{1,4}([-/.])(?:\d\d?|[a-z]{3})\1\d{1,4}(?:[ T].*)?",
        rf"(?:[a-z]+, )?(?:{_DAY}[- ]?)?{_MONTH}[- ]?(?:{_DAY},? )?\d{{1,4}}",
        r"(?:19|20)\d\d[-/](?:0\d|1[0-2])|\d\d?/(?:19|20)\d\d",
        r"(?:19|20)\d\d[- ]?[qmw]\d\d?|q[1-4][-/ ]?(?:19|20)\d\d",
        r"\d\d?:\d\d(?::[\d.]+)?(?: ?[ap]m)?",
    )
)
_SUMMARY_LABEL = r"(?i)(?:grand )?(?:totals?|sum|mean|average):?"
_TOP_ROWS = 50


def check_column(column: pd.Series, source: Source, is_factor: bool) -> None:
    """`is_factor` says that the user asked for labels, however they look."""
    if column.isna().all():
        raise InputError(
            f"Column {column.name!r} is empty. {_option('drop', column)} leaves it out."
        )
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
        if not is_factor:
            _check_wholly_labelled(column)
            _check_spelling(column.dropna().drop_duplicates().map(str))
        is_factor = True
    if not is_text(column):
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


def check_numbers(column: pd.Series, source: Source, way_out: str = "") -> None:
    """For a column that can only be meant as numbers."""
    if is_text(column):
        labels = column.dropna().drop_duplicates()
        _refuse_as_numbers(labels[~labels.str.lower().isin(MISSING_MARKS)], source, way_out)


def check_first_row(cells: pd.DataFrame, source: Source) -> None:
    """Text atop every column of numbers is the true header, or a row of units."""
    top = cells.head(_TOP_ROWS)
    if not all(is_text(top[place]) or top[place].isna().iloc[0] for place in top):
        return
    text = [top[place] for place in top if is_text(top[place]) and top[place].notna().iloc[0]]
    numeric = [as_numbers(column.astype(object), source).notna() for column in text]
    marked = [column.iloc[0].lower() in MISSING_MARKS for column in text]
    over_numbers = sum(each.mean() > 0.5 and not m for each, m in zip(numeric, marked, strict=True))
    if over_numbers >= 2 and not any(each.iloc[0] for each in numeric):
        row = cells.index[0]
        raise InputError(
            f"Row {row} has text above columns of numbers. Pass --skip-rows {row - 1} if it is the "
            f"header, or --skip-units {source.skip_units + 1} if it holds units or notes."
        )


def check_last_row(cells: pd.DataFrame) -> None:
    """A row of totals would be fitted as one more observation, and outweigh the rest."""
    columns = [cells[place] for place in cells]
    labelled = any(_ends_in_summary_label(column) for column in columns if is_text(column))
    sums = sum(
        _ends_in_sum(column.to_numpy(float)) for column in columns if column.dtype.kind in "iuf"
    )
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
            f"{_first(labels[dates])}, which looks like a date or time. Convert the column to "
            f"numbers.{_way_out(labels)}"
        )
    numbers = as_numbers(labels, source).notna()
    if numbers.all() and (codes := labels.str.fullmatch(PADDED_CODE)).any():
        raise InputError(
            f"{_first(labels[codes])}, which may be a code or a number. Pass "
            f"{_option('numeric', labels)} if it is a quantity.{_way_out(labels)}"
        )
    units = labels.str.extract(_NUMBER_AND_UNIT)[0]
    # 5 kg and 7 kg share a unit, but 1st and 2nd do not.
    measured = units.notna() & units.duplicated(keep=False) & (units.nunique() <= 2)
    if are_most(numbers | measured | labels.str.fullmatch(_DRESSED_NUMBER)):
        _refuse_as_numbers(labels, source, _way_out(labels))


def _refuse_as_numbers(labels: pd.Series, source: Source, way_out: str) -> None:
    stray = labels[as_numbers(labels, source).isna()]
    if stray.empty:
        return
    dressed = stray.str.fullmatch(_DRESSED_NUMBER) | stray.str.match(_NUMBER_AND_UNIT)
    if dressed.any():
        raise InputError(
            f"{_first(stray[dressed])}, which is not a plain number. Pass --decimal or "
            f"--thousands for the marks between its digits, and remove any symbol or unit.{way_out}"
        )
    raise InputError(
        f"{_first(stray)}, among numbers. Correct it, or pass --na {stray.iloc[0]!r} if it means "
        f"missing, or --skip-footer N if it is a note below the table.{way_out}"
    )


def _check_spelling(labels: pd.Series) -> None:
    plain = labels.map(essence)
    if (again := plain.duplicated()).any():
        earlier = labels[plain == plain[again].iloc[0]]
        raise InputError(
            f"{_first(labels[again])}, but {earlier.iloc[0]!r} in row {earlier.index[0]}. If they "
            f"are one label, pass --merge-labels.{_way_out(labels)}"
        )


def _check_wholly_labelled(column: pd.Series) -> None:
    """Stata users label a few values of a quantity, such as 99 for "refused"."""
    values = column.dropna().drop_duplicates()
    named = values[[isinstance(value, str) for value in values]]
    if 0 < len(named) < len(values):
        raise InputError(
            f"{_first(named)}, among numbers without labels. If it means missing, pass "
            f"--na {named.iloc[0]!r} {_option('numeric', column)}.{_way_out(column)}"
        )


def _first(labels: pd.Series) -> str:
    return f"Column {labels.name!r} has {labels.iloc[0]!r} in row {labels.index[0]}"


def _way_out(column: pd.Series) -> str:
    return (
        f" Otherwise {_option('factor', column)} takes its labels as they are, and "
        f"{_option('drop', column)} leaves it out."
    )


def _option(flag: str, column: pd.Series) -> str:
    return f"--{flag} {shlex.quote(column.name)}"
