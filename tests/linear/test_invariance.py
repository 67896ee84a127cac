import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from cases import correlated
from numpy.testing import assert_allclose

import modelavg as mv

FORMULA = "y ~ . + x0:x1 + f:x2"
METHODS = {
    "bma": mv.bma,
    "bic": lambda *a, **k: mv.bma(*a, prior="bic", model_prior=mv.Dilution(), **k),
    "stack": mv.stack,
    "folds": lambda *a, **k: mv.stack(*a, cv=5, loss="log", **k),
}


@pytest.fixture(params=METHODS)
def method(request):
    return METHODS[request.param]


@pytest.fixture
def frame():
    return correlated(0, 60, 8).round(1).assign(f=np.random.default_rng(1).choice(list("abc"), 60))


def same(fit, other, frame, moved, scale=1.0, shift=0.0, tolerance=1e-7):
    assert_allclose(other.term_weight[fit.term_weight.index], fit.term_weight, atol=10 * tolerance)
    assert_allclose((other.predict(moved) - shift) / scale, fit.predict(frame), atol=tolerance)
    if "sd" in fit.coef:
        found, wanted = other.predict_interval(moved.head(3)), fit.predict_interval(frame.head(3))
        assert_allclose(found["sd"] / scale, wanted["sd"], rtol=10 * tolerance)
        assert_allclose((found["upper"] - shift) / scale, wanted["upper"], atol=0.01)


def test_units(method, frame):
    moved = frame.assign(
        x0=frame.x0 * 1e9, x1=frame.x1 * 1e-9, x3=frame.x3 * 1e150, y=frame.y * 1e-9
    )
    same(method(FORMULA, frame), method(FORMULA, moved), frame, moved, scale=1e-9)


def test_shifts(method, frame):
    moved = frame.assign(x3=frame.x3 + 1e9, x4=frame.x4 - 1e9, y=frame.y + 1e9)
    same(method(FORMULA, frame), method(FORMULA, moved), frame, moved, shift=1e9, tolerance=1e-5)


def test_shifts_inside_interactions(method, frame):
    moved = frame.assign(x0=frame.x0 + 1e7, x2=frame.x2 + 1e7)
    same(method(FORMULA, frame), method(FORMULA, moved), frame, moved, tolerance=1e-5)


def test_order_of_rows_and_columns(method, frame):
    moved = frame.sample(frac=1, random_state=0)[frame.columns[::-1]]
    same(method(FORMULA, frame), method(FORMULA, moved), frame, frame)


def test_reference_level(method, frame):
    moved = frame.assign(f=frame.f.replace("a", "z"))
    same(method(FORMULA, frame), method(FORMULA, moved), frame, moved)


def test_polars(method, frame):
    moved = pl.DataFrame(frame.to_dict("list"))
    same(method(FORMULA, frame), method(FORMULA, moved), frame, moved)


def test_constants_and_copies_change_nothing(method, frame):
    moved = frame.assign(one=0.1, twin=3 - 2 * frame.x1, g=frame.f.replace("a", "z"), lone="k")
    fit, other = method(FORMULA, frame), method(FORMULA, moved)
    same(fit, other, frame, moved)
    assert {"one", "twin", "lone"} < set(other.diagnostics.columns_dropped)
    assert "'twin' is a copy of 'x1'" in " ".join(other.diagnostics.notes)
    assert_allclose(other.coef, fit.coef, atol=1e-7)


def test_an_offset_is_taken_from_the_response(method, frame):
    moved = frame.assign(y=frame.y + np.arange(60), known=np.arange(60))
    fit, other = method(FORMULA, frame), method(FORMULA, moved, offset="known")
    assert_allclose(other.predict(moved), fit.predict(frame) + np.arange(60), atol=1e-7)


def test_a_zero_count_deletes_the_row(method, frame):
    fit, other = method(FORMULA, frame[5:]), method(FORMULA, frame, counts=1.0 * (frame.index >= 5))
    same(fit, other, frame, frame)
    assert other.diagnostics.rows_dropped == 5


@pytest.mark.parametrize("prior", ["zellner-siow", "bic", mv.Normal(1)], ids=str)
def test_counts_are_repeated_rows(prior, frame):
    counts = 1 + np.arange(60) % 3
    repeated = frame.loc[frame.index.repeat(counts)]
    same(
        mv.bma(FORMULA, repeated, prior=prior),
        mv.bma(FORMULA, frame, prior=prior, counts=counts),
        frame,
        frame,
    )


@pytest.mark.parametrize("method", [mv.bma, mv.stack])
def test_order_and_repeats_in_a_list(method, frame):
    formulas = ["y ~ x0", "y ~ x0 + x1", "y ~ x1 + x2 + f", "y ~ x0 + x2"]
    fit, other = method(formulas, frame), method([*formulas[::-1], "y ~ x1 + x0"], frame)
    same(fit, other, frame, frame)
    twice = other.models[other.models.terms.map(set) == {"x0", "x1"}].weight
    assert twice.tolist() == pytest.approx(
        [fit.models.weight[fit.models.terms == ("x0", "x1")].item() / 2] * 2
    )


@pytest.mark.parametrize("method", [mv.bma, mv.stack])
def test_threads_change_no_bit(method):
    frame = correlated(2, 80, 19 if method is mv.bma else 16, noise=3)
    one, three = method("y ~ .", frame, n_jobs=1), method("y ~ .", frame, n_jobs=3)
    assert one.diagnostics.n_models == 2 ** (frame.shape[1] - 1)
    pd.testing.assert_frame_equal(one.coef, three.coef, check_exact=True)
    pd.testing.assert_frame_equal(one.models, three.models, check_exact=True)


def test_a_result_pickles_without_the_rows(method):
    frame = correlated(3, 20_000, 9)
    fit = method("y ~ .", frame)
    saved = pickle.dumps(fit.without_data())
    assert len(saved) < frame.y.nbytes / 2
    same(fit, pickle.loads(saved), frame, frame)
