import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from modelavg._errors import InputError
from modelavg.design.build import build_design
from modelavg.design.frames import Frame

RICH = "y ~ b*f + poly(a, 2) + bs(a, df=4) + I(center(a) * scale(b)) + C(g) + log(a)"


def test_a_pickled_encoder_replays_the_fit(data):
    design, encoder = build_design(RICH, data)
    encoder = pickle.loads(pickle.dumps(encoder))
    new = data.iloc[[7, 2], :0:-1]
    rows = encoder.encode(new)
    assert_allclose(rows.x, design.sample.x[[7, 2]])
    assert rows.x.flags.f_contiguous
    assert rows.index.tolist() == [107, 102]
    assert (rows.offset, rows.size) == (None, None)
    for one in (data.loc[107], data.loc[107].to_dict(), pl.DataFrame(new[:1].to_dict("list"))):
        assert_allclose(encoder.encode(one).x, design.sample.x[[7]])
    assert encoder.encode(data[:0]).x.shape == (0, len(design.columns))


def test_the_encoder_keeps_no_rows(data):
    many = pd.concat([data] * 500)
    _, encoder = build_design(RICH, many, offset=np.arange(6000.0))
    assert len(pickle.dumps(encoder)) < 4000


def test_the_callers_functions_and_constants_are_kept_and_noted(data):
    def shifted(column):
        return column + 1

    scale, knots = math.pi, [4.0]
    design, encoder = build_design(
        "y ~ shifted(a) + I(a / scale) + a.map(math.log) + bs(a, knots=knots)", data
    )
    knots.append(scale)
    x = pickle.loads(pickle.dumps(encoder)).encode({"a": 2}).x
    assert_allclose(x[0, :3], [3, 2 / math.pi, math.log(2)])
    assert_allclose(x, design.sample.x[[1]])
    assert len(design.notes) == 2
    assert design.notes[0].startswith("In I(a / scale), scale is not a column")


def test_some_columns_need_only_their_own_data(data):
    _, encoder = build_design("y ~ b + f + log(a)", data)
    new = {"a": [1, np.e], "f": ["r", "p"]}
    assert_allclose(encoder.encode(new, columns=[3, 2]).x, [[0, 1], [1, 0]])
    assert encoder.encode(new, columns=[]).x.shape == (2, 0)
    with pytest.raises(InputError, match="no column 'b'"):
        encoder.encode(new)


def test_a_missing_value_gives_a_row_of_nan(data):
    _, encoder = build_design("y ~ b + I(a > 3) + f", data)
    new = {"b": [1, None, 1, 1], "a": [5, 5, None, 5], "f": ["q", "q", "q", None]}
    assert_array_equal(encoder.encode(new).x, [[1, 1, 1, 0]] + [[np.nan] * 4] * 3)
    assert_array_equal(encoder.linear(new, np.array([0.0, 0, 2, 3])), [2, np.nan, np.nan, np.nan])
    assert np.isnan(encoder.encode({"b": None, "a": None, "f": None}).x).all()


def test_linear_is_the_matrix_product(data):
    _, encoder = build_design("y ~ b*f + log(a)", data)
    new = data.sample(40_000, replace=True, random_state=0)
    columns, coef = [5, 0, 3], np.array([1.0, -2.0, 0.5])
    expected = encoder.encode(new, columns=columns).x @ coef
    assert_allclose(encoder.linear(new, coef, columns), expected, atol=1e-14)


def test_numeric_levels_match_by_value():
    design, encoder = build_design("y ~ C(n)", {"y": [1, 2, 3], "n": [2, 10, 4]})
    assert design.columns == ("C(n)[T.4]", "C(n)[T.10]")
    assert_array_equal(encoder.encode({"n": [10.0, np.nan]}).x, [[0, 1], [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"f": ["p", "z"]}, "'f' has the level 'z' in row 101, which the fit never saw"),
        ({"g": ["u", "z"]}, r"C\(g\) has the level 'z' in row 101"),
        ({"f": [0, 1]}, "'f' has the level 0 in row 100.*its type"),
        ({"b": [1, "two"]}, "'b' must hold numbers, but has 'two' in row 101"),
        ({"b": [1, np.inf]}, "'b' is inf in row 101"),
        ({"a": [1, np.inf]}, "'a' is inf in row 101"),
        ({"a": [1, -1]}, r"log\(a\) is nan in row 101"),
    ],
)
def test_bad_new_rows_are_explained(data, change, message):
    _, encoder = build_design("y ~ b + f + C(g) + log(a)", data)
    new = data[:2].assign(**change)
    with pytest.raises(InputError, match=message):
        encoder.encode(new)
    with pytest.raises(InputError, match=message):
        encoder.linear(new, np.zeros(5))


def test_a_term_that_depends_on_other_rows_is_not_replayed(data):
    design, encoder = build_design("y ~ I(a - a.mean())", data)
    assert_allclose(design.sample.x[:, 0], data.a - 6.5)
    with pytest.raises(InputError, match="depends on the other rows"):
        encoder.encode(data[:3])


def test_offsets_for_new_rows(data):
    _, by_name = build_design("y ~ b", data, offset="a")
    assert_array_equal(by_name.encode(data[:2]).offset, [1, 2])
    assert_array_equal(by_name.encode(data[:2], offset=0).offset, [0, 0])
    with pytest.raises(InputError, match="column 'a', which is absent"):
        by_name.encode({"b": 1})
    _, by_array = build_design("y ~ b", data, offset=data.a)
    assert_array_equal(by_array.encode(data[:2], offset=[5, None]).offset, [5, np.nan])
    with pytest.raises(InputError, match="from an array"):
        by_array.encode(data)
    with pytest.raises(InputError, match="has no offset"):
        build_design("y ~ b", data)[1].encode(data, offset="a")


def test_precision_for_new_rows(data):
    _, encoder = build_design("y ~ b", data, precision="a")

    def precision(new, **options):
        return encoder.encode(new, need_size=True, **options).size

    assert encoder.encode(data).size is None
    assert precision({"b": 1}) is None
    assert_array_equal(precision(data[:2]), [1, 2])
    assert_array_equal(precision(data[:2], precision=[3, 4]), [3, 4])
    with pytest.raises(InputError, match="precision is 0 in row 101"):
        precision(data[:2], precision=[1, 0])


def test_the_response_is_replayed_with_what_it_learnt(data):
    design, encoder = build_design("scale(y) ~ a", data)
    np.testing.assert_allclose(encoder.response.replay(Frame(data[:3]))[0], design.sample.y[:3])

    _, encoder = build_design("g ~ a", data, family="binomial", positive="u")
    new = Frame({"g": ["v", None, "u"]})
    np.testing.assert_array_equal(encoder.response.replay(new)[0], [0, np.nan, 1])


def test_a_backtick_in_a_name_is_written_twice(data):
    design, _ = build_design("y ~ `a``s` + log(`a``s`)", data.rename(columns={"a": "a`s"}))
    np.testing.assert_allclose(design.sample.x, np.column_stack([data.a, np.log(data.a)]))
