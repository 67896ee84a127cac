import numpy as np
import pytest
from drawn import legend_names, row_names, segments

import modelavg as mv


@pytest.fixture(scope="module")
def result(crime):
    return mv.compare("y ~ .", crime, ["bma", "full", "intercept"], cv=5)


@pytest.mark.parametrize(
    ("kind", "value", "se"), [(None, "difference", "difference_se"), ("loss", "loss", "se")]
)
def test_each_method_has_its_loss_and_standing(kind, value, se, result, ax):
    table = result.table
    result.plot(kind, ax)
    assert row_names(ax) == list(table.index)
    limits = [table[value] - 2 * table[se], table[value] + 2 * table[se]]
    np.testing.assert_allclose(segments(ax)[:, :, 0].T, limits)
    marks = dict(zip(legend_names(ax), ax.lines, strict=False))
    assert [row_names(ax)[row] for row in marks["clearly behind"].get_ydata()] == ["intercept"]


def test_calibration_is_of_the_held_out_predictions(result, crime, ax):
    result.plot("calibration", ax, methods="bma", bins=1)
    expected = [result.predictions["bma"].mean(), crime.y.mean()]
    assert ax.lines[0].get_xydata()[0] == pytest.approx(expected)
    assert legend_names(ax) == ["bma"]


def test_coverage_is_set_against_the_level(result, ax):
    level, marks = result.plot("coverage", ax).lines
    assert level.get_xdata()[0] == 0.9
    assert marks.get_xdata().tolist() == result.table.coverage[row_names(ax)].tolist()
