"""The fit that is handed back is as complete as one from `bma` or `stack`, at any width."""

import numpy as np
import pandas as pd
import pytest

import modelavg as mv

RIVALS = ["bma-ridge", "intercept"]


def wide(n, p, slopes, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p))
    return pd.DataFrame(x).add_prefix("x").assign(y=rng.normal(x[:, : len(slopes)] @ slopes))


def last_rows(n):
    return [(np.arange(n - 10), np.arange(n - 10, n))]


@pytest.mark.parametrize("method", ["bma-ridge", "stack-log", "ridge", "best-cv", "best-bic"])
def test_its_call_repeats_it(frame, method):
    frame = frame.assign(y=frame.y + 3 * frame.a, site=np.arange(60) // 2)
    result = mv.compare("y ~ a + b + c", frame, [method, "intercept"], 3, groups="site")
    again = eval(result.recommended.call, {"mv": mv, "data": frame})
    assert result.recommended_method == method
    np.testing.assert_allclose(again.predict(frame), result.recommended.predict(frame))


def test_a_stack_has_its_own_intervals_in_the_folds_and_afterwards(frame, folds):
    frame["y"] += 3 * frame.a
    (train, test), methods = folds[0], ["stack", "equal"]
    result = mv.compare("y ~ .", frame, methods, folds[:1], intervals=True)
    limits = mv.stack("y ~ .", frame.iloc[train]).predict_interval(frame.iloc[test], 0.9)
    assert result.table.width["stack"] == pytest.approx((limits.upper - limits.lower).mean())
    assert result.table.width["equal"] > result.table.width["stack"]
    expected = mv.stack("y ~ .", frame).predict_interval(frame)
    pd.testing.assert_frame_equal(result.recommended.predict_interval(frame), expected)


def test_a_leak_is_warned_of_once(frame):
    with pytest.warns(mv.DataWarning, match="leak") as caught:
        mv.compare("y ~ .", frame.assign(copy=2 * frame.y), RIVALS, 3)
    assert len(caught) == 1


def test_few_strong_terms_are_found_among_more_columns_than_rows():
    rows = wide(50, 70, [3, -3, 3])
    result = mv.compare("y ~ .", rows, cv=last_rows(50))
    assert {"full", "best-bic"}.isdisjoint(result.table.index)
    assert result.table.loss["bma-ridge"] < result.table.loss["ridge"] / 3
    assert list(result.recommended.inclusion.loc[lambda p: p > 0.5].index) == ["x0", "x1", "x2"]


def test_many_weak_terms_among_more_columns_than_rows_get_a_ridge():
    result = mv.compare("y ~ .", wide(40, 60, [0.3] * 60), ["bma-ridge", "ridge"], last_rows(40))
    np.testing.assert_allclose(result.predictions["bma-ridge"], result.predictions["ridge"])


def test_a_sampled_fold_predicts_as_the_exact_average_does():
    rows = wide(80, 26, [1, -1, 0.5, 0.3, 0.2])
    result = mv.compare("y ~ .", rows, ["bma", "full"], last_rows(80), intervals=False)
    exact = mv.bma("y ~ .", rows.iloc[:70], search="exact").predict(rows.iloc[70:])
    np.testing.assert_allclose(result.predictions["bma"], exact, atol=0.05)
