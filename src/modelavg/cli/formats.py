"""One reader for each format. The extension or --format chooses it, never the content."""

import importlib.util
import io
import sys
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from modelavg._errors import InputError, check_choice, listing
from modelavg.cli.cells import tidy
from modelavg.cli.delimited import read_delimited
from modelavg.cli.grid import Grid, empty_file
from modelavg.cli.messages import tell
from modelavg.cli.options import Source

TYPED = ("parquet", "stata")
"""Programs write these, so they have no stray rows."""

_BY_EXTENSION = {
    ".csv": "csv",
    **dict.fromkeys((".tsv", ".tab"), "tsv"),
    **dict.fromkeys((".xlsx", ".xlsm"), "excel"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    ".dta": "stata",
}
_UNREAD = (".xls", ".xlsb", ".ods", ".sav", ".sas7bdat", ".rds", ".rdata", ".json", ".gz", ".zip")
_ONLY_FOR = {
    "sep": ("csv", "tsv"),
    "row_names": ("csv", "tsv"),
    "sheet": ("excel",),
    "skip_rows": ("csv", "tsv", "excel"),
}


def format_of(source: Source) -> str:
    extension = Path(source.file).suffix.lower()
    if source.format is None and extension in _UNREAD:
        raise InputError(
            f"{extension} files are not read. Save the table as CSV, .xlsx, Parquet or Stata, or "
            "pass --format if it is one of those."
        )
    name = source.format or _BY_EXTENSION.get(extension, "csv")
    check_choice("--format", name, dict.fromkeys(_BY_EXTENSION.values()))
    for option, formats in _ONLY_FOR.items():
        if getattr(source, option) and name not in formats:
            raise InputError(
                f"--{option.replace('_', '-')} does not apply to a file read as {name}. Omit it, "
                "or pass the file's --format."
            )
    if name == "parquet" and importlib.util.find_spec("pyarrow") is None:
        raise InputError("Parquet needs pyarrow, the extra `parquet`. Run `pip install pyarrow`.")
    return name


def check_not_misnamed(path: str) -> None:
    """Other programs go by the extension, and would not open CSV under that of another format."""
    extension = Path(path).suffix.lower()
    if extension in _UNREAD or _BY_EXTENSION.get(extension, "csv") != "csv":
        raise InputError(f"--out writes CSV, not {extension}. End its path in .csv.")


def read_grid(source: Source, as_text: Collection[str], fewest_columns: int) -> Grid:
    """Where the format has no types, the columns in `as_text` are not read as numbers."""
    name = format_of(source)
    try:
        data = sys.stdin.buffer.read() if source.file == "-" else Path(source.file).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {source.file!r}: {error.strerror}.") from error
    if not data:
        raise empty_file(0)
    if name in ("csv", "tsv"):
        return read_delimited(data, source, name, as_text, fewest_columns)
    with explaining_damage(name):
        if name == "excel":
            return _read_excel(io.BytesIO(data), source, fewest_columns)
        return typed_grid(
            (pd.read_parquet if name == "parquet" else pd.read_stata)(io.BytesIO(data))
        )


def typed_grid(frame: pd.DataFrame) -> Grid:
    # pandas saves its index in Parquet. One with a name is data.
    frame = frame.reset_index([name for name in frame.index.names if name is not None])
    cells = frame.set_axis(range(frame.shape[1]), axis="columns").set_axis(range(1, len(frame) + 1))
    return Grid([tidy(str(name)) for name in frame], cells)


@contextmanager
def explaining_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # a damaged file can fail anywhere in its library
        cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        raise InputError(
            f"The file cannot be read as {name} ({cause}). Save it again, or pass its --format."
        ) from error


def _read_excel(file: io.BytesIO, source: Source, fewest_columns: int) -> Grid:
    # openpyxl warns of styles and extensions that it would not write back.
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),
        pd.ExcelFile(file, engine="openpyxl") as workbook,
    ):
        shown = [each.title for each in workbook.book.worksheets if each.sheet_state == "visible"]
        sheet = _choose_sheet(source.sheet, shown, workbook.sheet_names)
        values = pd.read_excel(workbook, sheet, header=None, dtype=object, na_filter=False)

    def as_typed(value: object) -> str:
        """A column may mix numbers and text, so all become what a user would type."""
        if isinstance(value, float):
            return "" if pd.isna(value) else repr(value).replace(".", source.decimal_mark)
        return str(value)

    text = values.iloc[source.skip_rows :].map(as_typed)
    text.index += 1
    for row, cells in text.iterrows():
        if any(header := [tidy(cell) for cell in cells]) and len(header) >= fewest_columns:
            return Grid(header, text.loc[row + 1 :], sheet=sheet)
    raise InputError(f"Sheet {sheet!r} holds no table. Check --sheet and --skip-rows.")


def _choose_sheet(asked: str | None, shown: list[str], every: list[str]) -> str:
    if asked is None:
        if len(shown) > 1:
            tell(f"Reading the first of the sheets {listing(shown)}; --sheet chooses another.")
        return shown[0]
    if asked in every:
        return asked
    if asked.isdecimal() and 1 <= int(asked) <= len(shown):
        return shown[int(asked) - 1]
    raise InputError(f"--sheet {asked!r} is not among the sheets: {listing(shown, 20)}.")
