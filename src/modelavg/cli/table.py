"""From FILE to a frame, whose rows are numbered as a spreadsheet numbers them."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from modelavg import datasets
from modelavg._errors import InputError, listing
from modelavg.cli.cells import as_values, is_text, trimmed
from modelavg.cli.delimited import check_marks
from modelavg.cli.doubts import check_first_row, check_last_row
from modelavg.cli.formats import TYPED, format_of, read_grid, typed_grid
from modelavg.cli.grid import TITLE_HINT, Grid
from modelavg.cli.messages import tell
from modelavg.cli.options import Source
from modelavg.design.frames import suggest

# What pandas and readr call a column of row names, once they have read and saved it again.
_ROW_NAME_HEADERS = ("", "Unnamed: 0", "...1")


def read_table(
    source: Source, as_text: Collection[str] = (), *, to_predict: bool = False
) -> pd.DataFrame:
    """Labels in the columns `as_text` stay as typed. Rows `to_predict` stay even if empty."""
    check_marks(source)
    if is_bundled(source):
        grid = typed_grid(getattr(datasets, source.file)())
        origin = f"the bundled data set {source.file}"
    else:
        grid = read_grid(source, as_text, fewest_columns=1 if to_predict else 2)
        origin = "standard input" if source.file == "-" else source.file
        origin = origin if grid.sheet is None else f"sheet {grid.sheet!r} of {origin}"
    table = interpret(grid, source, as_text, to_predict)
    text = [name for name in table if is_text(table[name]) or table[name].dtype == "category"]
    tell(
        f"Read {_count(len(table), 'row')} and {_count(table.shape[1], 'column')} from {origin}"
        + (f", with text in {listing(text)}." if text else ".")
    )
    return table


def is_bundled(source: Source) -> bool:
    return source.file in datasets.__all__ and not Path(source.file).is_file()


def require(table: pd.DataFrame, flag: str, names: Collection[str]) -> None:
    for name in names:
        if name not in table:
            raise InputError(f"{flag} {name!r} is not a column. {suggest(name, table)}")


def interpret(
    grid: Grid, source: Source, as_text: Collection[str], to_predict: bool
) -> pd.DataFrame:
    cells = _rows_of_data(grid, source, to_predict)
    names = _names(grid.header, cells, source)
    if format_of(source) not in TYPED:
        check_first_row(cells[list(names)], source)
    if not source.pad_rows:
        _check_lengths(grid, cells, max(names, default=0) + 1)
    table = pd.DataFrame(
        {
            name: cells[place] if name in as_text else as_values(cells[place], source)
            for place, name in names.items()
        },
        copy=False,
    )
    if source.skip_footer is None and not to_predict:
        check_last_row(table)
    return table


def _rows_of_data(grid: Grid, source: Source, keep_empty: bool) -> pd.DataFrame:
    cells = grid.cells.iloc[source.skip_units :]
    cells = pd.DataFrame({place: trimmed(cells[place], source) for place in cells}, copy=False)
    filled = pd.Series(cells.notna().to_numpy().any(axis=1), cells.index)
    if source.skip_footer:
        footer = cells.index[filled][-source.skip_footer :]
        cells = cells[cells.index < footer[0]] if len(footer) else cells
    if not keep_empty and not filled.all():
        cells = cells[filled[cells.index]]
    elif sum(map(bool, grid.header)) > 1 and format_of(source) not in TYPED and not filled.all():
        cells = cells.loc[: filled[::-1].idxmax()]  # spreadsheets leave rows of separators below
    if cells.empty:
        raise InputError("The file has no rows of data below its header.")
    return cells


def _names(header: list[str], cells: pd.DataFrame, source: Source) -> dict[int, str]:
    """By place, the name of each column of data."""
    names = {place: name for place, name in enumerate(header) if name}
    unnamed = [place for place in cells if place not in names and cells[place].notna().any()]
    if source.row_names:
        unnamed = [place for place in unnamed if place]
    elif header[0] in _ROW_NAME_HEADERS:
        first = as_values(cells[0].dropna(), source)
        if len(first) and first.dtype.kind != "f" and first.is_unique:
            names.pop(0, None)
            unnamed = [place for place in unnamed if place]
            tell("Left out the first column, which holds row names.")
    if unnamed:
        row = cells[unnamed[0]].first_valid_index()
        delimited = format_of(source) in ("csv", "tsv")
        if delimited and unnamed == [len(header)] and cells[0].is_unique and row == cells.index[0]:
            raise InputError(
                f"Row {row} has one cell more than the header. If rows start with their names, as "
                "R's write.table saves them, pass --row-names. Otherwise name every column, and "
                f"quote any cell that holds the separator. {TITLE_HINT}"
            )
        cell = cells.at[row, unnamed[0]]
        may_be_header = f"If that row is the header, pass --skip-rows {row - 1}."
        raise InputError(
            f"Row {row} has {listing([cell])} in column {unnamed[0] + 1}, which the header does "
            f"not name. {may_be_header if isinstance(cell, str) else TITLE_HINT} "
            "Otherwise name every column"
            + (", check --sep, and quote any cell that holds the separator." if delimited else ".")
        )
    return names


def _check_lengths(grid: Grid, cells: pd.DataFrame, width: int) -> None:
    short = cells.loc[cells.index.intersection(list(grid.short_rows))].dropna(how="all").index
    if len(short):
        row, is_last = short[0], short[-1] == cells.index[-1]
        raise InputError(
            f"Row {row} has {_count(grid.short_rows[row], 'cell')}, but the header has {width}. "
            "Complete the row, or pass --pad-rows if the cells at its end are missing values"
            + (", or --skip-footer N for notes below the table." if is_last else ".")
        )


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"
