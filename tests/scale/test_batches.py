"""Files and lazy frames, reduced in batches, against the same rows in memory."""

import gzip
import pickle
import sys
import tracemalloc
import warnings
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import modelavg as mv
from modelavg.design.batches import levels, source, states
from modelavg.design.build import build_design
from modelavg.design.scaling import ReducedSample

N = 600


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(source, "BATCH_VALUES", 400)
    monkeypatch.setattr(states, "_CHUNK", 64)


@pytest.fixture
def data():
    """Sorted by `a`, so that no batch is typical. The reference level of `f` comes last."""
    rng = np.random.default_rng(0)
    a, b = np.sort(rng.gamma(2, size=N)), rng.normal(size=N)
    f = np.append(rng.choice(["m", "z"], N - 5), ["early"] * 5)
    y = 10 + 0.1 * a + 0.1 * b + 0.2 * (f == "z") + rng.normal(size=N)
    return pd.DataFrame({"y": y, "a": a, "b": b, "f": f, "k": np.arange(N) // 150 + 8})


@pytest.fixture
def parquet(tmp_path):
    def write(data):
        data.to_parquet(tmp_path / "data.parquet", row_group_size=170)
        return tmp_path / "data.parquet"

    return write


@pytest.fixture
def csv(tmp_path):
    def write(data):
        text = data if isinstance(data, str) else data.to_csv(index=False)
        (tmp_path / "data.csv").write_text(text, encoding="utf-8")
        return tmp_path / "data.csv"

    return write


@pytest.fixture(params=["parquet", "folder", "csv", "gzip", "polars", "dask", "function"])
def lazily(request, tmp_path, parquet, csv):
    def folder(data):
        for start in range(0, len(data), 100):
            data[start : start + 100].to_parquet(tmp_path / f"{start:04}.parquet", index=False)
        return str(tmp_path)

    def compressed(data):
        (tmp_path / "data.csv.gz").write_bytes(gzip.compress(data.to_csv(index=False).encode()))
        return tmp_path / "data.csv.gz"

    return {
        "parquet": parquet,
        "folder": folder,
        "csv": csv,
        "gzip": compressed,
        "polars": lambda data: pl.from_pandas(data).lazy(),
        "dask": lambda data: dd.from_pandas(data, npartitions=4),
        "function": lambda data: lambda: (data[at : at + 7] for at in range(0, len(data), 7)),
    }[request.param]


def assert_same_fit(formula, lazy, data, rtol=1e-9, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        expected = mv.bma(formula, data, prior="g", **options)
        count = len(caught)
        fit = mv.bma(formula, lazy, prior="g", **options)
        messages = [str(warning.message) for warning in caught]
        design, _ = build_design(formula, lazy, rows_needed=False)
    assert isinstance(design.sample, ReducedSample)
    assert messages[count:] == messages[:count]
    pd.testing.assert_frame_equal(fit.coef, expected.coef, rtol=rtol, atol=0)
    pd.testing.assert_series_equal(fit.inclusion, expected.inclusion, rtol=rtol, atol=0)
    assert fit.diagnostics.rows_dropped == expected.diagnostics.rows_dropped
    assert fit.diagnostics.columns_dropped == expected.diagnostics.columns_dropped
    return fit, expected


def message(formula, data, **options):
    with pytest.raises(mv.InputError) as error:
        mv.bma(formula, data, **options)
    return str(error.value)


def test_every_source_gives_the_answer_in_memory(lazily, data):
    data.loc[:130, "b"] = np.nan
    data.loc[400, "f"] = None
    data = data.assign(w=1 + data.a, c=np.arange(N) % 3, o=np.cos(data.a), flag=data.a > 2)
    options = {"precision": "w", "counts": "c", "offset": "o"}
    fit, expected = assert_same_fit("y ~ . + f:a", lazily(data), data, **options)
    assert str(fit) == str(expected)
    fit = pickle.loads(pickle.dumps(fit))
    pd.testing.assert_frame_equal(fit.predict_interval(data), expected.predict_interval(data))


@pytest.mark.parametrize(
    "formula",
    [
        "scale(y) ~ center(a) + scale(b) + standardize(k) + scale(a * b, center=False)",
        "log(y) ~ poly(a, 3) + poly(b, 2, raw=True)",
        "y ~ bs(a, df=6) + bs(b, knots=[0], degree=2)",
        "y ~ bs(a, df=5, lower_bound=1, upper_bound=4, extrapolation='clip')",
        "y ~ 0 + cr(np.round(a, 1), df=4) + b",
        "y ~ 0 + cc(a, df=4)",
        "y ~ scale(exp(scale(a))) + I(center(a) * center(b))",
        "y ~ C(k, 10) * b + C(f, levels=['z', 'm', 'early']) + C(center(a) > 0)",
        "y ~ 0 + f + np.where(a > 1, b, 0) + b.clip(-1, 1) + a.map(lambda v: v % 1)",
        "y ~ pd.cut(a, [0, 1, 2, 99]) + f.str.upper() + I(f.isin(['m']) * b)",
        ["y ~ a", "y ~ a + f", "y ~ b:f"],
    ],
)
def test_transforms_learn_from_all_rows(parquet, data, formula):
    fit, expected = assert_same_fit(formula, parquet(data), data, rtol=1e-7)
    np.testing.assert_allclose(fit.predict(data), expected.predict(data), rtol=1e-9)


@pytest.mark.parametrize(
    "term",
    [
        "I(a - a.mean())",
        "I(a / np.max(a))",
        "a.rank()",
        "np.cumsum(a)",
        "center(a.clip(0, a.quantile(0.99)))",
        "scale(a, center=a.median())",
        "pd.cut(a, 3)",
        "message(a, b)",
        "I(f.astype('category').cat.codes)",
        "cr(a, df=4, constraints='center')",
        "scale(poly(a, 2))",
    ],
)
def test_what_cannot_be_computed_in_batches_is_refused(parquet, data, term):
    assert f"{term} " in (refusal := message(f"y ~ b + {term}", parquet(data)))
    assert "in batches" in refusal


def test_whole_numbers_with_a_late_gap_keep_their_labels(csv, data):
    path = csv(data.assign(k=data.k.astype("Int64").mask(data.index == 555)))
    assert_same_fit("y ~ a + C(k)", path, pd.read_csv(path))
    assert "type of 'k'" in message("y ~ a + C(k.astype(str))", path)


def test_batches_can_be_sampled(parquet, data):
    fit = mv.bma("y ~ .", parquet(data), search="mcmc")
    assert not fit.diagnostics.exact
    np.testing.assert_allclose(fit.inclusion, mv.bma("y ~ .", data).inclusion, atol=0.03)


def test_a_small_source_is_read_whole(parquet, data):
    formula, few = "y ~ . - f - k + I(a - a.mean()):b", data[:50]
    pd.testing.assert_frame_equal(mv.bma(formula, parquet(few)).coef, mv.bma(formula, few).coef)


def test_categories_keep_their_order(parquet, data):
    data["f"] = pd.Categorical(data.f, ["z", "unused", "early", "m"])
    assert_same_fit("y ~ a + f", parquet(data), data)
    for dtype in (pl.Categorical, pl.Enum(["z", "early", "m"])):
        table = pl.from_pandas(data.astype({"f": str})).cast({"f": dtype})
        assert_same_fit("y ~ a + f", table.lazy(), table)


def test_a_partitioned_folder_is_read_as_pandas_reads_it(tmp_path, data):
    data.to_parquet(tmp_path, partition_cols=["f", "k"])
    assert_same_fit("y ~ .", tmp_path, pd.read_parquet(tmp_path))


def test_a_stored_index_names_rows_and_is_no_column(parquet, data):
    data = data.set_axis([f"r{row}" for row in range(N)]).rename(columns={"a": "net pay"})
    assert_same_fit("y ~ .", parquet(data), data)
    data.loc["r555", "b"] = np.inf
    assert "row 'r555'" in message("y ~ .", parquet(data))


def test_arrays_are_matched_by_position(parquet, data):
    path, counts = parquet(data), np.arange(N) % 4
    assert_same_fit("y ~ a + b", path, data, counts=list(counts), precision=1 + data.a)
    assert "each of the 600 rows" in message("y ~ a", path, counts=np.ones(N + 1))
    assert "got shape (599,)" in message("y ~ a", path, counts=np.ones(N - 1))
    assert "index of offset" in message("y ~ a", path, offset=data.b[::-1])


@pytest.mark.parametrize(
    ("change", "formula", "options"),
    [
        ({"b": np.inf}, "y ~ .", {}),
        ({"b": np.nan}, "y ~ .", {"missing": "raise"}),
        ({"a": 0.0}, "y ~ log(a)", {}),
        ({"y": -1.0}, "log(y) ~ a", {}),
        ({"a": -1.0}, "y ~ b", {"precision": "a"}),
        ({}, "y ~ C(f, 'absent')", {}),
        ({}, "f ~ a", {"counts": "absent"}),
        ({}, "y ~ absent", {}),
        ({}, "I(0 * y) ~ a", {}),
        ({}, "I(y + 1) ~ a", {"offset": "y"}),
        ({}, "y ~ bs(a, df=2)", {}),
    ],
)
def test_errors_are_those_in_memory(csv, data, change, formula, options):
    for column, value in change.items():
        data.loc[555, column] = value
    assert message(formula, csv(data), **options) == message(formula, data, **options)


def test_errors_about_whole_columns_are_those_in_memory(parquet, data):
    for changed in (data.assign(b=np.nan), data.assign(f=[f"id{row}" for row in range(N)])):
        assert message("y ~ .", parquet(changed)) == message("y ~ .", changed)


def test_levels_without_end_are_refused(parquet, data, monkeypatch):
    monkeypatch.setattr(levels, "MOST_LEVELS", 50)
    assert "over 50 levels" in message("y ~ .", parquet(data.assign(f=data.a.map("id{}".format))))


def test_a_csv_column_has_the_type_of_all_its_rows(csv, data):
    late = np.arange(N) > 200
    data = data.assign(
        code=np.where(late, data.f.str.upper() + "x", data.k.astype(str).str.zfill(3)),
        amount=np.where(late, data.b**2, data.k).astype(object),
        answer=np.where(late, np.where(data.b > 0, "maybe", "True"), "False"),
        note=np.where(np.arange(N) > 100, np.where(data.b > 1, "u", "v"), None),
    )
    data.loc[~late, "amount"] = data.k[~late].astype(object)
    path = csv(data.drop(columns=["f", "k"]))
    fit, _ = assert_same_fit("y ~ .", path, pd.read_csv(path, low_memory=False))
    assert "code[T.009]" in fit.coef.index


@pytest.mark.parametrize("most_levels", [50, 5000])
def test_late_text_among_numbers_is_named(csv, data, monkeypatch, most_levels):
    monkeypatch.setattr(levels, "MOST_LEVELS", most_levels)
    data = data.astype({"b": object})
    data.loc[555, "b"] = "oops"
    assert message("y ~ .", csv(data)) == message("y ~ .", data)


def test_row_names_and_padding_in_a_csv_change_nothing(csv, data):
    text = "\ufeff" + data.to_csv().replace(",", " , ").replace("\n", "\r\n\r\n")
    assert_same_fit("y ~ .", csv(text), data)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("y,a\n", "no rows"),
        ("y;a\n1;2\n", "separated by ','"),
        ("y,a,a\n1,2,3\n", "More than one column"),
        ("y,a\n1,2,3\n", "more cells"),
        ("y,a,\n1,2,3\n", "Column 3 .* no name"),
        ("y,a\n" + "1,2\n" * 200 + "1,2,3\n", "line 202"),
    ],
)
def test_a_misshapen_csv_is_refused(csv, text, cause):
    with pytest.raises(mv.InputError, match=cause):
        mv.bma("y ~ .", csv(text))


def test_paths_that_cannot_be_read_are_refused(tmp_path, parquet, data, monkeypatch):
    assert "no Parquet files" in message("y ~ .", tmp_path)
    assert "no file" in message("y ~ .", tmp_path / "absent.csv")
    for name, cause in [("a.parquet", "as Parquet"), ("a.sav", "must end"), ("a.csv", "UTF-8")]:
        (tmp_path / name).write_bytes(b"y,\xe9\n")
        assert cause in message("y ~ .", tmp_path / name)
    path = parquet(data)
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert "modelavg[parquet]" in message("y ~ .", path)


def test_data_that_changes_between_passes_is_refused(data):
    frames = iter([data[:300], data[300:]])
    assert "afresh" in message("y ~ a", lambda: frames)
    sizes = iter(range(N, 0, -1))
    assert "must not change" in message("y ~ .", lambda: [data[: next(sizes)]])


@pytest.mark.parametrize(("shift", "unit"), [(1e9, 1), (0, 1e-150), (0, 1e150)])
def test_huge_means_and_extreme_units_change_nothing(parquet, data, shift, unit):
    data = data[["y", "a", "b"]] * unit + shift
    data = data.assign(same=0.1 * unit + shift, copy=data.a)
    fit, _ = assert_same_fit("y ~ .", parquet(data), data, rtol=1e-6)
    assert fit.diagnostics.columns_dropped == ("same", "copy")


def test_a_far_and_light_first_batch_costs_no_digits(parquet, data):
    data = data.assign(w=np.where(data.index < 100, 1e-24, 1))
    data.loc[:99, ["y", "a"]] += 1e10
    assert_same_fit("y ~ a + b", parquet(data), data, precision="w")


def test_longley_keeps_its_digits(parquet):
    longley = pd.read_csv(Path(__file__).parents[1] / "reference" / "data" / "longley.csv")
    repeated = longley.loc[longley.index.repeat(40)].reset_index(drop=True)
    formula = f"{longley.columns[-1]} ~ ."
    assert_same_fit(formula, parquet(repeated), repeated, rtol=1e-9, models="full")


def test_a_near_perfect_fit_keeps_its_residuals(parquet, data):
    data["y"] = data.a + data.b + 1e-5 * (data.y - 10)
    assert_same_fit("y ~ a + b", parquet(data), data, rtol=1e-7)


def test_methods_that_need_rows_read_them_all(lazily, data):
    lazy = lazily(data)
    fit, expected = (mv.stack("y ~ a + f", table, prior="flat") for table in (lazy, data))
    np.testing.assert_allclose(fit.predict(lazy), expected.predict(data))


def test_rows_that_cannot_fit_are_refused(lazily, data, monkeypatch):
    monkeypatch.setattr(source, "memory_bytes", lambda: 10_000)
    with pytest.raises(mv.InputError, match="too much for this machine"):
        mv.stack("y ~ .", lazily(data))


def test_memory_does_not_grow_with_the_rows(monkeypatch):
    monkeypatch.setattr(source, "BATCH_VALUES", 20_000)
    rng = np.random.default_rng(0)
    batch = pd.DataFrame(rng.normal(size=(5000, 3)), columns=list("yab")).assign(
        f=["u", "v"] * 2500
    )

    def peak(count):
        tracemalloc.start()
        build_design("y ~ scale(a) + b + f", lambda: [batch] * count, rows_needed=False)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(2)
    assert peak(40) < 1.2 * peak(4)
