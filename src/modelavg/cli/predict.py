"""Predicting rows of a file, which are read as the fit's own rows were."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from modelavg._errors import InputError, warn
from modelavg.cli.cells import MISSING_MARKS, as_values, essence, is_text, relabelled, tidy
from modelavg.cli.doubts import check_numbers
from modelavg.cli.options import Predicting, Source
from modelavg.cli.table import read_table, require
from modelavg.design.variables import Variable
from modelavg.result.average import Average


def predictions(fit: Average, source: Source, asked: Predicting) -> pd.DataFrame:
    """One row for each row of the file: the columns to keep, and then the results."""
    variables, keep = list(fit._encoder.variables.values()), asked.keep or []
    labelled = {
        tidy(name) for each in variables if _reads_labels(each) for name in each.expression.columns
    }
    table = read_table(source, {*labelled, *keep}, to_predict=True)
    require(table, "--keep", keep)

    given = {"offset": asked.offset}
    if wants_interval := asked.interval or asked.level is not None or asked.kind is not None:
        given |= {"precision": asked.precision, "trials": asked.trials}
    elif asked.precision or asked.trials:
        raise InputError("--precision and --trials bear only on intervals. Add --interval.")
    keywords: dict[str, Any] = {
        key: _column_or_number(text, table) for key, text in given.items() if text
    }
    numeric = [*fit._encoder.arguments.values(), *keywords.values()]
    new = _as_in_fit(table, variables, [name for name in numeric if isinstance(name, str)], source)
    if wants_interval:
        level = {} if asked.level is None else {"level": asked.level}
        results = fit.predict_interval(new, kind=asked.kind, **level, **keywords)
    else:
        results = pd.DataFrame({"mean": fit.predict(new, **keywords)}, table.index)

    for name in set(keep) & set(results):
        raise InputError(f"--keep {name!r} is also the name of a result. Rename the column.")
    if (absent := results["mean"].isna()).any():
        warn(
            f"No prediction for {absent.sum():,} of {len(table):,} rows, which have missing "
            f"values. The first is row {absent.idxmax()}."
        )
    return pd.concat([table[list(dict.fromkeys(keep))], results], axis="columns")


def _reads_labels(variable: Variable) -> bool:
    """A factor, or code with text in it, such as `I(branch == '01')`."""
    return _is_factor(variable) or "'" in (variable.expression.code or "")


def _is_factor(variable: Variable) -> bool:
    """Whether its levels are one column's own labels."""
    expression = variable.expression
    is_plain = expression.code is None or expression.declares_factor
    return variable.levels is not None and is_plain and len(expression.columns) == 1


def _as_in_fit(
    table: pd.DataFrame, variables: list[Variable], numeric: Iterable[str], source: Source
) -> pd.DataFrame:
    uses: dict[str, list[Variable]] = {name: [] for name in numeric}
    for variable in variables:
        for name in variable.expression.columns:
            uses.setdefault(name, []).append(variable)
    new = table.copy(deep=False)
    for name, users in uses.items():
        # A fit made in Python may have padded names. An absent one is the library's to report.
        if tidy(name) in table:
            new[name] = _column(table[tidy(name)], users, source)
    return new


def _column(column: pd.Series, users: list[Variable], source: Source) -> pd.Series:
    for variable in filter(_is_factor, users):
        return _as_levels(column, variable.levels or (), source)
    codes = " ".join(variable.expression.code or "" for variable in users)
    if "'" in codes and any(
        repr(label) in codes for label in column.dropna().unique() if isinstance(label, str)
    ):
        return column
    column = as_values(column, source, codes_too=True)
    if not codes.strip():
        check_numbers(column, source)
    return column


def _as_levels(column: pd.Series, levels: tuple[Any, ...], source: Source) -> pd.Series:
    """A label that matches no level stays, for the library to report."""
    fold = essence if source.merge_labels else tidy
    by_text = {fold(str(level)): level for level in levels} | {
        str(level): level for level in levels
    }
    by_value = {level: level for level in levels if not isinstance(level, str)}

    def match(label: str) -> Any:
        for spelling in (label, fold(label)):
            if spelling in by_text:
                return by_text[spelling]
        if label.lower() in MISSING_MARKS:
            return None
        (value,) = as_values(pd.Series([label]), source, codes_too=True).tolist()
        if value in by_value:
            return by_value[value]
        if alike := [level for level in levels if essence(str(level)) == essence(label)]:
            raise InputError(
                f"Column {column.name!r} has {label!r} in row {(column == label).idxmax()}, where "
                f"the fit had {alike[0]!r}. If they are one label, pass --merge-labels."
            )
        return label

    if not is_text(column) and column.dtype.kind == "f":
        column = column.convert_dtypes()  # or a missing value would make "1.0" of "1"
    return relabelled(column, lambda labels: pd.Series(list(map(match, labels)), dtype=object))


def _column_or_number(text: str, table: pd.DataFrame) -> str | float:
    number = pd.to_numeric(text, errors="coerce")
    return text if text in table or pd.isna(number) else float(number)
