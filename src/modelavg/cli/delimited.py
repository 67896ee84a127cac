"""Splitting delimited text into a header and cells. Nothing about its form is guessed."""

import csv
import io
import itertools
import re
import warnings
from collections.abc import Collection, Iterator
from typing import TextIO

import pandas as pd

from modelavg._errors import InputError
from modelavg.cli.cells import PADDED_CODE, tidy
from modelavg.cli.grid import TITLE_HINT, Grid, empty_file
from modelavg.cli.options import Source

_ENCODING_HINT = (
    "Pass its --encoding, such as cp1252 or utf-16, or its --format if it is not delimited text."
)
_SEPARATORS = {",": "','", ";": "';'", "\t": "tab", "|": "'|'"}
_SPARE_COLUMNS, _MOST_SPARE = 4, 100
"""Room for trailing separators past the header: the least, and the most if the top has them."""
_TOP_CELLS = 100_000
"""So many are looked at as text, for what is lost once they are numbers."""
_GROUPED_BY_POINTS = re.compile(r"\s*-?(?:0|[1-9]\d{0,2}(\.\d{3})?)?\s*")


def separator(source: Source, format: str) -> str:
    sep = source.sep if source.sep is not None else "tab" if format == "tsv" else ","
    return "\t" if sep in ("tab", r"\t") else sep


def check_marks(source: Source) -> None:
    sep = separator(source, "csv")
    marks = {"--sep": sep, "--decimal": source.decimal, "--thousands": source.thousands}
    for flag, mark in marks.items():
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n'):
            raise InputError(f"{flag} must be one ASCII character, such as ','; got {mark!r}.")
    if source.decimal_mark == source.thousands:
        raise InputError(f"--decimal and --thousands are both {source.thousands!r}; set each.")
    try:
        "".encode(source.encoding)
    except LookupError:
        raise InputError(f"--encoding {source.encoding!r} is unknown. Try cp1252.") from None


def read_delimited(
    data: bytes, source: Source, format: str, as_text: Collection[str], fewest_columns: int
) -> Grid:
    sep = separator(source, format)

    def below_header() -> tuple[TextIO, list[str], int]:
        text = io.TextIOWrapper(io.BytesIO(data), source.encoding)
        return text, *_read_header(text, sep, source.skip_rows)

    try:
        text, header, header_row = below_header()
        _check_header(header, sep, header_row, fewest_columns)
        header = ["", *header] if source.row_names else header
        labelled = {place for place, name in enumerate(header) if name in as_text}
        top = _top_columns(_split(below_header()[0], sep), len(header))
        room, top = max(len(top), len(header) + _SPARE_COLUMNS), top[: len(header)]
        if sep == ";" and source.decimal is None:
            _check_points(header, top, labelled)
        labelled |= _places_of_codes(top)
        cells = _read_rows(text, sep, len(header), room, header_row, labelled, source)
        width = max(place for place, name in enumerate(header, 1) if name)
        # pandas pads a short row in silence, so cells are counted if any row could be one.
        if cells[width - 1].notna().all():
            return Grid(header, cells)
        lengths = (_length(row, width) for row in _split(below_header()[0], sep))
        rows = dict(zip(cells.index, lengths, strict=False))
    except UnicodeError as error:
        raise InputError(f"The file is not {source.encoding} text. {_ENCODING_HINT}") from error
    except csv.Error as error:
        raise InputError(f"The file cannot be split: {error}. Check its quotes.") from error
    # Under a header of one column, a blank line above the last row is a missing value.
    last = max((row for row, length in rows.items() if length), default=0) if width == 1 else 0
    blank = [row for row, length in rows.items() if not length and row > last]
    short = {row: length for row, length in rows.items() if 0 < length < width}
    return Grid(header, cells.drop(blank), short)


def _split(lines: Iterator[str], sep: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=sep, skipinitialspace=True)


def _length(cells: list[str], width: int) -> int:
    """0 for a blank line. Under a header of one column, `""` is a missing value."""
    is_blank = len(cells) == 1 and (cells[0].isspace() or (width > 1 and not cells[0]))
    return 0 if is_blank else len(cells)


def _read_header(text: TextIO, sep: str, skip_rows: int) -> tuple[list[str], int]:
    """Not left to pandas, which renames repeated names and makes an index of surplus cells."""
    lines = (line.removeprefix("\ufeff") for line in itertools.islice(text, skip_rows, None))
    for row, cells in enumerate(_split(lines, sep), 1):
        if any(header := [tidy(cell) for cell in cells]):
            return header, skip_rows + row
    raise empty_file(skip_rows)


def _check_header(header: list[str], sep: str, row: int, fewest_columns: int) -> None:
    line = sep.join(header)
    if "\0" in line:
        raise InputError(f"The file is not plain text in this encoding. {_ENCODING_HINT}")
    if re.fullmatch("sep=.", line):
        mark = _SEPARATORS.get(line[-1], repr(line[-1]))
        raise InputError(f"Row {row} is a note for Excel. Pass --skip-rows {row} --sep {mark}.")
    likely = max(_SEPARATORS, key=line.count)
    if len(header) < fewest_columns or (len(header) == 1 and likely in line):
        way_out = f"pass --sep {_SEPARATORS[likely]}" if likely in line else "pass --sep"
        raise InputError(
            f"The header, in row {row}, has only one column: {line[:60]!r}. If its cells are not "
            f"separated by {sep!r}, {way_out}. {TITLE_HINT}"
        )


def _top_columns(rows: Iterator[list[str]], width: int) -> list[tuple[str, ...]]:
    top = itertools.islice(rows, _TOP_CELLS // width + 1)
    return list(itertools.zip_longest(*(row[: width + _MOST_SPARE] for row in top), fillvalue=""))


def _check_points(header: list[str], top: list[tuple[str, ...]], labelled: set[int]) -> None:
    """Where semicolons separate cells, points most often group digits."""
    for place, column in enumerate(top):
        found = [_GROUPED_BY_POINTS.fullmatch(cell) for cell in column]
        grouped = [match[0].strip() for match in found if match and match[1]]
        if grouped and all(found) and place not in labelled:
            raise InputError(
                f"Column {header[place]!r} has {grouped[0]!r}, whose point may group digits. Pass "
                "--thousands . --decimal , if it does, or --decimal . if it marks decimals."
            )


def _places_of_codes(top: list[tuple[str, ...]]) -> set[int]:
    """Columns with leading zeros, which pandas would drop."""
    is_code = re.compile(rf"{PADDED_CODE}\s*").fullmatch
    return {place for place, column in enumerate(top) if any(map(is_code, column))}


def _read_rows(
    text: TextIO,
    sep: str,
    width: int,
    room: int,
    header_row: int,
    labelled: set[int],
    source: Source,
) -> pd.DataFrame:
    try:
        with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
            cells = pd.read_csv(
                text,
                sep=sep,
                decimal=source.decimal_mark,
                names=range(room),
                dtype=dict.fromkeys(labelled, object),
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
