"""Standard errors, verdicts and refusals."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.svm import SVC

import modelavg as mv
from modelavg.comparison.uncertainty import between_folds, most_between_folds
from modelavg.comparison.verdict import standings


def test_a_single_split_gives_the_paired_t_test(frame, folds):
    result = mv.compare("y ~ .", frame, ["y ~ a", "y ~ b"], folds[:1])
    expected = stats.ttest_rel(result.losses["y ~ a"], result.losses["y ~ b"])
    pair = result.differences.loc["y ~ a", "y ~ b"]
    assert pair.difference / pair.se == pytest.approx(expected.statistic)
    assert pair.p_value == pytest.approx(expected.pvalue)


def test_overlap_widens_the_errors_by_at_most_root_two(frame):
    result = mv.compare("y ~ .", frame)
    lowest, others = result.losses.iloc[:, 0], result.losses.iloc[:, 1:]
    ratio = result.table.difference_se.iloc[1:] / others.sub(lowest, axis=0).sem()
    assert ratio.between(1 - 1e-9, 2**0.5 + 1e-9).all()
    assert ratio.max() > 1.1


def test_the_measured_overlap_is_the_covariance_of_the_folds():
    """The loss -2 y * (training mean) has nothing but the part that folds share."""
    rng, count = np.random.default_rng(0), 10
    totals, own, measured = [], [], []
    for y in rng.normal(size=(3000, count)):
        cross = -2 * np.outer((y.sum() - y) / (count - 1), y)
        totals.append(cross.trace())
        own.append((cross.diagonal() ** 2).sum())
        measured.append(between_folds(cross[None])[0, 0])
    assert np.var(totals) == pytest.approx(2 * np.mean(own), rel=0.15)
    assert np.mean(measured) == pytest.approx(np.mean(own), rel=0.15)


@pytest.mark.parametrize("count", [3, 4])
def test_the_bound_for_few_folds_is_reached_where_folds_share_everything(count):
    rng, size = np.random.default_rng(0), 25
    totals, bounds = [], []
    for y in rng.normal(size=(3000, count, size)):
        trained = (y.sum() - y.sum(axis=1)) / (count - 1)
        totals.append(trained @ y.sum(axis=1))
        bounds.append(most_between_folds(np.outer(trained, y)[None])[0, 0])
    assert np.mean(bounds) == pytest.approx(np.var(totals) / 2, rel=0.2)


@pytest.mark.parametrize("groups", [None, np.arange(200) // 2])
def test_few_folds_do_not_blur_a_steady_difference(groups):
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    rows, methods = {"x": x, "y": x + noise}, ["full", "intercept"]
    result = mv.compare("y ~ x", rows, methods, 3, groups=groups, intervals=False)
    gains = result.losses["intercept"] - result.losses["full"]
    gains = gains if groups is None else gains.groupby(groups).mean()
    assert 1 < result.table.difference_se["intercept"] / gains.sem() < 1.1


def test_equally_good_models_seldom_have_a_winner():
    winners = 0
    for run in range(15):
        x1, x2, noise = np.random.default_rng(run).normal(size=(3, 100))
        rows = {"x1": x1, "x2": x2, "y": x1 + x2 + noise}
        result = mv.compare("y ~ .", rows, ["y ~ x1", "y ~ x2"], 5, intervals=False)
        assert ("cannot be told apart" in result.verdict) == (result.winner is None)
        winners += result.winner is not None
    assert winners <= 2


def test_many_methods_share_the_chance_of_a_false_verdict():
    assert standings(pd.Series([1, 0.03])) == ["best", "behind"]
    assert standings(pd.Series([1, 0.03, *[0.01] * 8])) == ["tied", "tied", *["behind"] * 8]


def test_stacking_wins_between_two_wrong_models():
    x1, x2, noise = np.random.default_rng(1).normal(size=(3, 300))
    rows = {"x1": x1, "x2": x2, "y": x1 + x2 + noise}
    result = mv.compare(["y ~ x1", "y ~ x2"], rows, ["bma", "stack"])
    assert result.winner == result.recommended_method == "stack"
    assert list(result.table.standing) == ["best", "behind"]
    assert result.verdict.startswith("stack predicts best")
    assert result.table.calibration["stack"] > 1.5  # it halves both slopes


def test_the_result_prints_and_pickles(frame):
    name = "<b>\x1b[31m"
    result = mv.compare("y ~ .", frame, {name: "bma", "base": "intercept"}, 3)
    assert "\x1b" not in str(result)
    assert "<b>" not in result._repr_html_()
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_a_default_that_cannot_be_fitted_is_left_out_by_name():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(9, 9))).add_prefix("x").assign(y=rng.normal(size=9))
    result = mv.compare("y ~ .", rows, cv=3)
    assert "full" not in result.table.index
    assert any(note.startswith("full is left out. Too few rows") for note in result.notes)
    with pytest.raises(mv.InputError, match="'full' failed in a fold"):
        mv.compare("y ~ .", rows, ["full", "bma"], 3)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"methods": ["bma", "stak"]}, "must be one of"),
        ({"methods": [SVC, "bma"]}, "an instance"),
        ({"methods": ["bma", "bma"]}, "Two methods"),
        ({"methods": ["bma", "a ~ b"]}, "It predicts 'a'"),
        ({"methods": ["bma", lambda formula, data: 1 / 0]}, "ZeroDivisionError"),
        ({"methods": ["bma", lambda formula, data: 0], "counts": [2] * 60}, "no parameter"),
        ({"cv": "later"}, "'time'"),
        ({"cv": 61}, "from 2 to"),
        ({"loss": "log"}, "whole distribution"),
        ({"level": 90}, "between 0 and 1"),
        ({"formula": "scale(y) ~ a"}, "depends on the other rows"),
        ({"formula": "y ~ I(a - a.mean())"}, "depends on the other rows"),
    ],
)
def test_bad_input_is_refused(frame, keywords, message):
    with pytest.raises(mv.InputError, match=message):
        mv.compare(**{"formula": "y ~ .", "data": frame, **keywords})
