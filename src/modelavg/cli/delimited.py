"""Splitting delimited text into a header and cells. Nothing about its form is guessed."""

import csv
import io
import itertools
import re
import sys
import warnings
from collections import Counter
from typing import TextIO

import pandas as pd

from modelavg._errors import InputError, listing
from modelavg.cli.options import Source

TITLE_HINT = "If a title stands above the header, pass --skip-rows N."
_ENCODING_HINT = "Pass its --encoding, such as cp1252 or utf-16, or save it as CSV in UTF-8."
_SEPARATORS = {",": "','", ";": "';'", "\t": "tab", "|": "'|'"}
_SPARE_COLUMNS = 4
"""Room for trailing separators in rows that are longer than the header."""


def read_cells(source: Source) -> tuple[list[str], pd.DataFrame]:
    """The header's names, and the rows below it in columns numbered from 0."""
    sep = "\t" if source.sep in ("tab", r"\t") else source.sep
    marks = {"--sep": sep, "--decimal": source.decimal, "--thousands": source.thousands}
    for flag, mark in marks.items():
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n'):
            raise InputError(f"{flag} must be one ASCII character, such as ','; got {mark!r}.")
    if source.decimal == source.thousands:
        raise InputError(f"--decimal and --thousands are both {source.decimal!r}; set each.")
    try:
        with _open(source) as text:
            header, header_row = _read_header(text, sep, source.skip_rows)
            return header, _read_rows(text, sep, len(header), header_row, source)
    except OSError as error:
        raise InputError(f"Cannot read {source.file!r}: {error.strerror}.") from error
    except UnicodeError as error:
        raise InputError(f"The file is not {source.encoding} text. {_ENCODING_HINT}") from error
    except csv.Error as error:
        raise InputError(f"The header cannot be read: {error}. Check its quotes.") from error


def _open(source: Source) -> TextIO:
    try:
        "".encode(source.encoding)
    except LookupError:
        raise InputError(f"--encoding {source.encoding!r} is unknown. Try cp1252.") from None
    if source.file == "-":
        return io.TextIOWrapper(sys.stdin.buffer, source.encoding)
    return open(source.file, encoding=source.encoding)


def _read_header(text: TextIO, sep: str, skip_rows: int) -> tuple[list[str], int]:
    """Not left to pandas, which renames repeated names and makes an index of surplus cells."""
    lines = (line.removeprefix("\ufeff") for line in itertools.islice(text, skip_rows, None))
    for row, cells in enumerate(csv.reader(lines, delimiter=sep, skipinitialspace=True), 1):
        header = [cell.strip() for cell in cells]
        if any(header):
            _check_header(header, sep, skip_rows + row)
            return header, skip_rows + row
    raise InputError(f"The file is empty{' after --skip-rows' if skip_rows else ''}.")


def _check_header(header: list[str], sep: str, row: int) -> None:
    line = sep.join(header)
    if "\0" in line:
        raise InputError(f"The file is not plain text in this encoding. {_ENCODING_HINT}")
    if len(header) == 1:
        likely = max(_SEPARATORS, key=line.count)
        way_out = f"pass --sep {_SEPARATORS[likely]}" if likely in line else "pass --sep"
        raise InputError(
            f"The header, in row {row}, has only one column: {line[:60]!r}. If its cells are not "
            f"separated by {sep!r}, {way_out}. {TITLE_HINT}"
        )
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(
            f"The header, in row {row}, names more than one column {listing(repeated)}. "
            f"Rename them. {TITLE_HINT}"
        )


def _read_rows(text: TextIO, sep: str, width: int, header_row: int, source: Source) -> pd.DataFrame:
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            cells = pd.read_csv(
                text,
                sep=sep,
                decimal=source.decimal,
                thousands=source.thousands,
                names=range(width + _SPARE_COLUMNS),
                index_col=False,
                keep_default_na=False,
                na_values=["", *(source.na or [])],
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,  # or a column's type could change from one chunk to the next
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        raise InputError(_explain(str(error), width, header_row)) from error
    return cells.set_axis(cells.index + header_row + 1)


def _explain(complaint: str, width: int, header_row: int) -> str:
    """pandas counts from below the header, and counts the spare columns too."""
    if unclosed := re.search(r"EOF inside string starting at row (\d+)", complaint):
        return f"A double quote in row {header_row + int(unclosed[1]) + 1} is never closed."
    line = re.search(r"in line (\d+)", complaint)
    return (
        f"Row {header_row + (int(line[1]) if line else 1)} has more cells than the header's "
        f"{width}. {TITLE_HINT} Otherwise check --sep, and the row's quotes."
    )
