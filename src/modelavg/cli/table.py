"""From FILE to a frame, whose rows are numbered as a spreadsheet numbers them."""

from pathlib import Path

import pandas as pd

from modelavg import datasets
from modelavg._errors import InputError, listing
from modelavg.cli.cells import as_values, trimmed
from modelavg.cli.delimited import TITLE_HINT, read_cells
from modelavg.cli.doubts import check_last_row
from modelavg.cli.messages import tell
from modelavg.cli.options import Source

# What pandas and readr call a column of row names, once they have read and saved it again.
_ROW_NAME_HEADERS = ("", "Unnamed: 0", "...1")


def read_table(source: Source) -> pd.DataFrame:
    if source.file in datasets.__all__ and not Path(source.file).is_file():
        table, origin = getattr(datasets, source.file)(), f"the bundled data set {source.file}"
    else:
        table, origin = _read_file(source), "standard input" if source.file == "-" else source.file
    text = [name for name in table if pd.api.types.infer_dtype(table[name]) == "string"]
    tell(
        f"Read {len(table):,} rows and {table.shape[1]:,} columns from {origin}"
        + (f", with text in {listing(text)}." if text else ".")
    )
    return table


def _read_file(source: Source) -> pd.DataFrame:
    header, cells = read_cells(source)
    cells = pd.DataFrame({place: trimmed(cells[place], source) for place in cells})
    cells = cells.dropna(how="all").iloc[: -(source.skip_footer or 0) or None]
    if cells.empty:
        raise InputError("The file has no rows of data below its header.")
    cells = pd.DataFrame({place: as_values(cells[place], source) for place in cells})
    names = {place: name for place, name in enumerate(header) if name}
    unnamed = [place for place in cells if place not in names and cells[place].notna().any()]
    has_row_names = header[0] in _ROW_NAME_HEADERS and cells[0].notna().any()
    if has_row_names and cells[0].dtype.kind != "f" and cells[0].is_unique:
        names.pop(0, None)
        unnamed = [place for place in unnamed if place]
        tell("Left out the first column, which holds row names.")
    if unnamed:
        row = cells[unnamed[0]].first_valid_index()
        raise InputError(
            f"Row {row} has {listing([cells.at[row, unnamed[0]]])} in column {unnamed[0] + 1}, "
            f"which the header does not name. {TITLE_HINT} Otherwise name every column, and put "
            f"a cell that contains {source.sep!r} in double quotes."
        )
    if source.skip_footer is None:
        check_last_row(cells)
    return cells[list(names)].set_axis(list(names.values()), axis="columns")
