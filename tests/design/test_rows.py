import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from modelavg._errors import DataWarning, InputError
from modelavg.design.build import build_design


def test_the_same_rows_leave_every_model_with_one_warning(data):
    data.loc[100, ["a", "f"]] = [np.nan, "only here"]
    data.loc[[101, 102], "b"] = np.nan
    data.loc[103, "g"] = None
    offset = np.r_[np.zeros(11), np.nan]
    with pytest.warns(DataWarning) as caught:
        design, _ = build_design(["y ~ center(a) + f", "y ~ b"], data, offset=offset)
    sentence = "Dropped 4 rows of 12 with missing values in 'b', 'a', 'offset'."
    assert [str(warning.message) for warning in caught] == [sentence]
    assert design.notes == (sentence,)
    assert design.row_labels[design.rows].tolist() == list(range(103, 111))
    assert design.columns == ("center(a)", "f[T.q]", "f[T.r]", "b")
    assert_allclose(design.sample.x[:, 0], np.arange(4, 12) - 7.5)


def test_missing_raise_names_column_and_row(data):
    data.loc[104, "b"] = np.nan
    with pytest.raises(InputError, match="'b' are missing, in row 104"):
        build_design("y ~ .", data, missing="raise")


def test_named_arguments_are_left_out_of_the_dot(data):
    frame = data.assign(w=0.5)
    design, _ = build_design("y ~ .", frame, precision="a", offset="b", counts="w", groups="f")
    assert design.columns == ("g[T.v]",)
    assert_array_equal(design.sample.precision, data.a)
    assert_array_equal(design.sample.offset, data.b)
    assert_array_equal(design.sample.counts, np.full(12, 0.5))
    assert_array_equal(design.groups, [1, 0, 2] * 4)


@pytest.mark.parametrize("kind", [list, np.array, pl.Series, lambda column: column])
def test_arguments_may_be_arrays(data, kind):
    design, _ = build_design("y ~ b", data, counts=kind(data.a))
    assert_array_equal(design.sample.counts, data.a)


@pytest.mark.parametrize("keyword", ["precision", "counts"])
def test_zero_deletes_a_row_unread(keyword):
    table = {"y": [np.nan, 1, 2], "a": [0, 1, np.e], "b": ["n/a", 3, 4], "w": [0, 1, 2]}
    design, _ = build_design("y ~ log(a) + b", table, missing="raise", **{keyword: "w"})
    assert_allclose(design.sample.x, [[0, 3], [1, 4]])
    assert_array_equal(design.rows, [1, 2])
    assert design.notes == (f"Deleted 1 row where {keyword} (column 'w') is zero.",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": np.r_[np.ones(11), -2]}, "precision is -2 in row 111"),
        ({"offset": np.r_[np.inf, np.ones(11)]}, "offset is inf in row 100"),
        ({"counts": np.zeros(12)}, "no rows to fit. Deleted 12 rows"),
        ({"counts": np.ones(5)}, r"each of the 12 rows; got shape \(5,\)"),
        ({"counts": "w"}, "counts='w' is not a column"),
        ({"counts": "f"}, "must hold numbers, but has 'q' in row 100"),
        ({"counts": pd.Series(1.0, index=range(111, 99, -1))}, "index of counts differs"),
        ({"missing": "keep"}, "missing must be one of"),
        ({"family": "gamma"}, "family must be one of"),
        ({"family": "poisson", "precision": "a"}, "only for family='gaussian'"),
        ({"trials": 3}, "only for family='binomial'"),
        ({"positive": 1}, "only for family='binomial'"),
        ({"family": "binomial", "trials": 3, "positive": 1}, "omit positive"),
    ],
)
def test_bad_arguments_are_explained(data, options, message):
    with pytest.raises(InputError, match=message):
        build_design("y ~ a", data, **options)
