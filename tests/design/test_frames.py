import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from modelavg._errors import DataWarning, InputError
from modelavg.design.build import build_design

Y = [1.0, 4.0, 2.0, 8.0, 5.0]
LETTERS = ["q", "p", None, "q", "p"]


def with_third_row_missing(column, formula="y ~ x"):
    table = pl.DataFrame if isinstance(column, pl.Series) else pd.DataFrame
    with pytest.warns(DataWarning, match="Dropped 1 row of 5 with missing values in 'x'"):
        design, _ = build_design(formula, table({"y": Y, "x": column}))
    assert_array_equal(design.rows, [0, 1, 3, 4])
    return design


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ I(x * 1)"])
@pytest.mark.parametrize(
    "column",
    [
        pd.array([1, 0, None, 1, 0], dtype="Int64"),
        pd.array([1, 0, None, 1, 0], dtype="Float32"),
        pd.array([True, False, None, True, False], dtype="boolean"),
        pd.Series([True, False, None, True, False], dtype=object),
        pd.Series([Decimal(1), 0.0, pd.NA, np.int8(1), 0], dtype=object),
        pd.arrays.SparseArray([1, 0, np.nan, 1, 0]),
        pl.Series([1, 0, None, 1, 0]),
        pl.Series([1.0, 0.0, float("nan"), 1.0, 0.0]),
        pl.Series([True, False, None, True, False]),
        pl.Series([Decimal(1), Decimal(0), None, Decimal(1), Decimal(0)]),
    ],
)
def test_numbers_of_any_dtype(column, formula):
    design = with_third_row_missing(column, formula)
    assert design.columns == (formula[4:],)
    assert_array_equal(design.sample.x.T, [[1, 0, 1, 0]])


@pytest.mark.parametrize(
    ("column", "level"),
    [
        (pd.Series(LETTERS, dtype=object), "q"),
        (pd.array(LETTERS, dtype="string"), "q"),
        (pd.Categorical(LETTERS, categories=["unused", "q", "p"]), "p"),
        (pl.Series(LETTERS), "q"),
        (pl.Series(LETTERS, dtype=pl.Categorical), "q"),
        (pl.Series(LETTERS, dtype=pl.Enum(["unused", "q", "p"])), "p"),
    ],
)
def test_factors_of_any_dtype(column, level):
    design = with_third_row_missing(column)
    assert design.columns == (f"x[T.{level}]",)
    assert_array_equal(design.sample.x[:, 0], [letter == level for letter in "qpqp"])


def test_every_kind_of_table_gives_one_design(data):
    expected, _ = build_design("y ~ . + log(a):f", data)
    columns = data.to_dict("list")
    repeated_index = data.set_axis([0] * 12)
    for table in (columns, pl.DataFrame(columns), pl.LazyFrame(columns), repeated_index):
        design, _ = build_design("y ~ . + log(a):f", table)
        assert design.columns == expected.columns
        assert_allclose(design.sample.x, expected.sample.x)


def test_the_users_data_is_neither_changed_nor_shared():
    def double_in_place(column):
        column[:] = 2 * column
        return column

    columns = {"y": np.array(Y), "a": np.arange(5.0), "w": np.ones(5)}
    design, _ = build_design("y ~ double_in_place(a) + a", columns, counts="w")
    assert_array_equal(design.sample.x.T, [[0, 2, 4, 6, 8], [0, 1, 2, 3, 4]])
    assert_array_equal(columns["a"], np.arange(5))
    assert not np.shares_memory(design.sample.y, columns["y"])
    assert not np.shares_memory(design.sample.counts, columns["w"])


def test_a_factor_with_one_level_has_no_columns(data):
    design, _ = build_design("y ~ f + a", data.assign(f="p"))
    assert [(term.name, term.columns) for term in design.terms] == [("f", ()), ("a", (0,))]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pd.date_range("2020", periods=12), "datetime64 values"),
        (pd.to_timedelta(range(12)), "timedelta64 values"),
        ([datetime.date(2020, 1, day) for day in range(1, 13)], "date values"),
        ([*map(str, range(11)), "n/a"], "mostly numbers.*'n/a' in row 111"),
        ([*range(11), "n/a"], "mostly numbers.*'n/a' in row 111"),
        ([f"{i}.5" for i in range(12)], "mostly numbers.*'0.5' in row 100"),
        ([f"id{i}" for i in range(12)], "12 levels in 12 rows"),
    ],
)
def test_no_giant_factor_is_made_unasked(data, column, message):
    frame = data[["y", "a"]].assign(z=column)
    with pytest.raises(InputError, match=rf"'z'.*{message}.*C\(z\).*`\. - z`"):
        build_design("y ~ .", frame)
    assert build_design("y ~ . - z", frame)[0].columns == ("a",)
    assert len(build_design("y ~ C(z)", frame)[0].columns) == 11


def test_a_few_codes_as_text_are_a_factor(data):
    design, _ = build_design("y ~ z", data.assign(z=["4", "6", "8"] * 4))
    assert design.columns == ("z[T.6]", "z[T.8]")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame([[1, 2, 3]], columns=["y", "a", "a"]), "More than one column is named 'a'"),
        (pd.DataFrame([[1, 2, 3]], columns=["y", 1, "1"]), "More than one column is named '1'"),
        ({"y": [1, 2], "a": [1, 2, 3]}, "equally long"),
        (np.eye(3), "got ndarray"),
        ({"y": [], "a": []}, "no rows"),
        ({"y": Y, "a": [None] * 5}, "Every value of 'a' is missing"),
        ({"y": [1, None], "a": [None, 1]}, "No rows are left"),
        ({"y": Y, "a": [1, 2, np.inf, 4, 5]}, "'a' is inf in row 2"),
        ({"y": Y, "a": [1j] * 5}, "complex values"),
        ({"y": Y, "a": [[1]] * 5}, "cannot serve as labels"),
        (pl.DataFrame({"y": Y, "a": [datetime.date(2020, 1, 1)] * 5}), "neither numbers nor text"),
    ],
)
def test_bad_tables_are_explained(table, message):
    with pytest.raises(InputError, match=message):
        build_design("y ~ .", table)


def test_a_product_that_overflows_is_named():
    with pytest.raises(InputError, match="a:b is inf in row 1"):
        build_design("y ~ a:b", {"y": [1, 2], "a": [1, 1e200], "b": [1, 1e200]})
