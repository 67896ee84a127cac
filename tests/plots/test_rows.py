import numpy as np
import pandas as pd
import polars as pl
import pytest
from cases import correlated, reference_data
from drawn import points, segments
from scipy import stats

import modelavg as mv
from modelavg.plots import style


def test_residuals_use_the_response_as_transformed_and_skip_incomplete_rows(ax):
    data = mv.datasets.uscrime(log=False).astype(float)
    fit = mv.stack("log(y) ~ Po1 + Ineq", data)
    data.loc[0, "Po1"] = data.loc[1, "y"] = np.nan
    fit.plot("residuals", ax, data=pl.DataFrame(data.to_dict("list")))
    predicted = fit.predict(data[2:])
    np.testing.assert_allclose(points(ax).T, [predicted, np.log(data.y[2:]) - predicted])


def test_poisson_residuals_are_pearsons_and_take_an_offset(ax):
    data, offset = correlated(0, 80, 2), np.linspace(0, 1, 80)
    data["y"] = np.random.default_rng(0).poisson(np.exp(1 + offset + 0.1 * data.x0))
    fit = mv.bma("y ~ .", data, family="poisson", offset=offset)
    fit.plot("residuals", ax, data=data, offset=offset)
    mean = fit.predict(data, offset=offset)
    np.testing.assert_allclose(points(ax)[:, 1], (data.y - mean) / np.sqrt(mean))


def test_many_residuals_are_counted_in_cells(ax):
    data = correlated(0, 6000, 2)
    mv.bma("y ~ .", data).plot("residuals", ax, data=data)
    assert ax.collections[0].get_array().sum() == 6000


def test_binomial_calibration_has_wilsons_intervals(ax):
    data = pd.DataFrame({"dose": range(5), "dead": [0, 4, 9, 17, 20], "n": [20, 22, 20, 21, 20]})
    fit = mv.bma("dead ~ dose", data, family="binomial", trials="n")
    fit.plot("calibration", ax, data=data)
    np.testing.assert_allclose(
        ax.lines[0].get_data(), [fit.predict(data), data.dead / data.n], atol=1e-12
    )
    tests = map(stats.binomtest, data.dead, data.n)
    wilson = [test.proportion_ci(method="wilson") for test in tests]
    np.testing.assert_allclose(segments(ax)[:, :, 1], wilson, atol=1e-6)


def test_calibration_follows_the_positive_label(ax):
    data = reference_data("pima").assign(type=lambda d: d.type.map({0: "no", 1: "yes"}))
    fit = mv.bma("type ~ glu + bp + ped", data, family="binomial", positive="no")
    fit.plot("calibration", ax, data=data, bins=1)
    assert ax.lines[0].get_ydata()[0] == pytest.approx((data.type == "no").mean())


def test_gaussian_calibration_has_students_interval(fit, crime, ax):
    fit.plot("calibration", ax, data=crime, bins=1)
    predicted = fit.predict(crime)
    limits = stats.ttest_1samp(crime.y - predicted, 0).confidence_interval()
    np.testing.assert_allclose(segments(ax)[0, :, 1], np.add(limits, predicted.mean()))


def test_counts_calibrate_as_repeated_rows(crime):
    counts = np.arange(len(crime)) % 3
    repeated = crime.loc[crime.index.repeat(counts)]
    one = mv.bma("y ~ .", crime.assign(k=counts), counts="k")
    first = one.plot("calibration", style.blank_axes(), data=crime.assign(k=counts))
    second = mv.bma("y ~ .", repeated).plot("calibration", style.blank_axes(), data=repeated)
    np.testing.assert_allclose(segments(first), segments(second))
