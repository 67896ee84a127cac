"""No fit sees what it is judged on, in the outer folds or in the inner ones."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import RepeatedKFold, TimeSeriesSplit

import modelavg as mv


class Spy:
    """A method that keeps what it was given."""

    def __init__(self):
        self.calls = []

    def __call__(self, formula, data, cv="loo", groups=None):
        self.calls.append((data, cv))
        return mv.stack(formula, data, cv=cv, groups=groups)


def test_a_held_out_row_moves_no_other_prediction_of_its_fold(frame, folds):
    test, moved = folds[0][1], frame.copy()
    moved.loc[test, "y"] += 50
    moved.loc[test[0], "a"] += 50
    before, after = (
        mv.compare("y ~ scale(a) * b + c", rows, cv=folds[:2]).predictions.loc[test[1:]]
        for rows in (frame, moved)
    )
    pd.testing.assert_frame_equal(before, after, check_like=True)


def test_groups_stay_together_at_both_levels(frame):
    frame["site"], spy = np.arange(60) // 4, Spy()
    methods = ["stack", "bma", ("spy", spy), ("own", mv.bma)]
    result = mv.compare("y ~ .", frame, methods, 3, groups="site")
    assert result.held_out.fold.groupby(frame.site).nunique().max() == 1
    np.testing.assert_allclose(result.predictions["spy"], result.predictions["stack"])
    np.testing.assert_allclose(result.predictions["own"], result.predictions["bma"])
    assert spy.calls[0][1] == 10


@pytest.mark.parametrize(("cv", "gap"), [("time", 0), (TimeSeriesSplit(3, gap=2), 2)])
def test_time_runs_forward_at_both_levels(frame, cv, gap):
    spy = Spy()
    result = mv.compare("y ~ .", frame, ["stack", ("spy", spy)], cv)
    np.testing.assert_allclose(result.predictions["spy"], result.predictions["stack"])
    for (_, held), (data, inner) in zip(result.held_out.groupby("fold"), spy.calls, strict=False):
        assert data.index.max() + gap < held.index.min()
        assert all(train.max() + gap < test.min() for train, test in inner)


def test_time_is_read_from_the_splits_where_rows_are_unsorted(frame):
    shuffled, spy = frame.sample(frac=1, random_state=0), Spy()
    by_time = np.argsort(shuffled.index)
    cv = [(by_time[:end], by_time[end : end + 10]) for end in (30, 40, 50)]
    mv.compare("y ~ .", shuffled, ["bma", ("spy", spy)], cv)
    for data, inner in spy.calls[:3]:
        assert all(data.index[train].max() < data.index[test].min() for train, test in inner)


def test_dates_as_groups_are_never_cut(frame):
    day, spy = np.arange(60) // 3, Spy()
    result = mv.compare("y ~ .", frame, ["bma", ("spy", spy)], "time", groups=day)
    assert result.held_out.fold.groupby(day[result.held_out.index]).nunique().max() == 1
    for _, inner in spy.calls:
        assert all(day[train].max() < day[test].min() for train, test in inner)


def test_repeats_and_copies_do_not_shrink_the_errors(frame):
    def error(rows, **keywords):
        return mv.compare("y ~ a", rows, ["full", "intercept"], **keywords).table.se["full"]

    once = error(frame, cv=4)
    assert error(frame, cv=RepeatedKFold(n_splits=4, n_repeats=4, random_state=0)) > 0.8 * once
    assert error(frame, cv=4, counts=np.full(60, 4)) == pytest.approx(once)
    assert error(pd.concat([frame] * 4), cv=4, groups=np.tile(np.arange(60), 4)) > 0.8 * once


def test_a_level_that_training_lacks_costs_only_its_row(frame):
    frame["kind"] = ["rare", *["u", "v"] * 29, "u"]
    frame.index += 100
    with pytest.warns(mv.DataWarning, match="Rows 100 are not scored"):
        result = mv.compare("y ~ .", frame, cv=5)
    assert list(result.losses.index) == list(frame.index[1:])
    assert np.isfinite(result.table[["loss", "se"]]).all(axis=None)
    assert np.isfinite(result.recommended.predict(frame)).all()


def test_a_factor_that_names_the_groups_is_refused(frame):
    frame["site"] = np.repeat(list("pqrstu"), 10)
    with pytest.raises(mv.InputError, match="only names the groups"):
        mv.compare("y ~ a + site", frame, groups="site")


def test_missing_rows_polars_odd_names_and_leave_one_out(frame):
    frame = frame.head(16).rename(columns={"a": "a b"})
    frame.loc[3, "b"] = np.nan
    expected = mv.compare("y ~ .", frame.dropna(), ["bma", "full"], "loo")
    with pytest.warns(mv.DataWarning, match="Dropped 1 row") as caught:
        result = mv.compare("y ~ .", pl.DataFrame(frame.to_dict("list")), ["bma", "full"], "loo")
    assert len(caught) == 1
    pd.testing.assert_frame_equal(result.table, expected.table)
    assert result.held_out.fold.nunique() == 15
