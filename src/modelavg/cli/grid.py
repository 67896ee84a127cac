"""What every reader gives: a header and the cells below it, before any of them is interpreted."""

from collections import Counter
from dataclasses import dataclass, field

import pandas as pd

from modelavg._errors import InputError, listing

TITLE_HINT = "If a title stands above the header, pass --skip-rows N."


@dataclass(frozen=True)
class Grid:
    header: list[str]
    cells: pd.DataFrame
    """Columns are numbered from 0, and rows as the user's own program numbers them."""
    short_rows: dict[int, int] = field(default_factory=dict)
    """By row, its number of cells."""
    sheet: str | None = None

    def __post_init__(self) -> None:
        if repeated := [name for name, count in Counter(self.header).items() if name and count > 1]:
            raise InputError(
                f"The header names more than one column {listing(repeated)}. Rename them. "
                + TITLE_HINT
            )


def empty_file(skip_rows: int) -> InputError:
    return InputError(f"The file is empty{' after --skip-rows' if skip_rows else ''}.")
