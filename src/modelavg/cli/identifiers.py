"""Telling a column of numbers that names rows from one that measures them."""

import re
import shlex

import pandas as pd

from modelavg._errors import InputError
from modelavg.cli.cells import is_whole

_ID = (
    r"(?:.* )?(?:id|identifier|zip|(?:zip|post|postal) ?code)|id .*"
    r"|(?:user|subj|subject|patient|case|record|row|person|[ps])id"
)
_ID_IF_DISTINCT = (
    r"(?:.* )?(?:no|nr|num|number|key|code|serial)|index|idx|row|rownames|obs|observation|case"
    r"|record|subject|patient|participant|respondent|customer|sample|seqn|account|invoice|phone"
)
_MAY_COUNT_UP = (
    r"(?:.* )?(?:year|yr|quarter|month|week|day|hour|time|period|trend|age|dose)s?(?: .*)?"
)
_ALGEBRA = r"[a-hj-mo-z]\d*|X\d+"
_SAVED_ROW_NAMES = r"X|Unnamed: 0|\.\.\.1"
"""What R, pandas and readr call an unnamed first column. After a subset, its numbers have gaps."""
_FEWEST_ROWS = 8


def looks_like_identifier(column: pd.Series) -> bool:
    """Whole numbers that are named as an identifier is, or that count the rows and are no time."""
    if column.dtype.kind not in "iuf" or (column.dtype.kind == "f" and not is_whole(column)):
        return False
    name = str(column.name)
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
    if re.fullmatch(_ID, words):
        return column.nunique() > 2
    if len(column) < _FEWEST_ROWS or re.fullmatch(_MAY_COUNT_UP, words):
        return False
    if re.fullmatch(_ID_IF_DISTINCT, words):
        return column.is_unique
    if re.fullmatch(_SAVED_ROW_NAMES, name) and column.diff().min() == 1:
        return True
    if re.fullmatch(_ALGEBRA, name):
        return False
    return bool(column.max() == column.min() + (len(column) - 1) and column.is_unique)


def refuse_identifier(name: str) -> None:
    typed = shlex.quote(name)
    raise InputError(
        f"Column {name!r} looks like an identifier or a row number, which would be fitted as a "
        f"quantity. Pass --drop {typed} to leave it out, --factor {typed} if it names groups, or "
        f"--numeric {typed} if it is a quantity."
    )
