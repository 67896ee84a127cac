import numpy as np
import pandas as pd
import pytest
from cases import correlated, reference_data
from drawn import bar_lengths, legend_names, mesh, points, row_names, segments
from matplotlib.colors import to_hex

import modelavg as mv
from modelavg.plots import style


def test_inclusion_is_sorted_with_the_heaviest_on_top(fit, ax):
    assert fit.plot(ax=ax) is ax
    expected = fit.inclusion.sort_values(ascending=False)
    assert row_names(ax) == list(expected.index)
    assert bar_lengths(ax) == pytest.approx(expected.tolist())
    assert ax.yaxis_inverted()


def test_a_stack_is_not_said_to_have_probabilities(stacked, ax):
    stacked.plot("inclusion", ax, terms=["Prob", "Ed"])
    assert bar_lengths(ax) == pytest.approx(stacked.term_weight[["Prob", "Ed"]].tolist())
    assert "probab" not in ax.get_xlabel()
    assert "2 of 6 terms" in ax.get_title("left")


@pytest.mark.parametrize("method", [mv.bma, mv.stack])
def test_the_map_has_each_models_least_squares_signs(method, crime, ax):
    fit = method("y ~ .", crime)
    fit.plot("models", ax, models=20)
    top, cells = fit.models.query("weight > 0").head(20), mesh(ax)
    assert np.diff(cells.get_coordinates()[0, :, 0]).tolist() == pytest.approx(top.weight.tolist())
    for drawn, terms in zip(cells.get_array().T, top.terms, strict=True):
        slopes = np.linalg.lstsq(crime[list(terms)].assign(one=1), crime.y)[0][:-1]
        expected = pd.Series(np.sign(slopes), terms).reindex(row_names(ax))
        np.testing.assert_array_equal(drawn.filled(np.nan), expected)
    key = dict(zip(legend_names(ax), ax.get_legend().legend_handles, strict=True))
    assert to_hex(cells.to_rgba(1)) == to_hex(key["positive"].get_facecolor())
    assert to_hex(cells.to_rgba(-1)) == to_hex(key["negative"].get_facecolor())


def test_a_factor_with_both_signs_is_marked_as_such(ax):
    data = correlated(0, 60, 1).assign(f=list("abc") * 20)
    data["y"] += data.f.map({"a": 0, "b": 5, "c": -5})
    mv.bma("y ~ f + x0", data).plot("models", ax, terms=["f", "x0"], models=1)
    assert mesh(ax).get_array().ravel().tolist() == [0, 1]
    assert legend_names(ax) == ["columns of both signs", "positive"]


def test_a_logistic_map_has_the_signs_of_its_best_model(ax):
    fit = mv.bma("type ~ glu + bp + ped", reference_data("pima"), family="binomial")
    fit.plot("models", ax)
    best = np.sign(fit.best().coef["mean"][row_names(ax)])
    assert mesh(ax).get_array()[:, 0].filled(0).tolist() == best.tolist()


def test_joint_and_size_are_sums_over_the_models(fit):
    models = fit.models
    ax = fit.plot("joint", style.blank_axes())
    held = np.array([[name in terms for name in row_names(ax)] for terms in models.terms], float)
    np.testing.assert_allclose(mesh(ax).get_array(), held.T * models.weight.to_numpy() @ held)
    ax = fit.plot("size", style.blank_axes())
    drawn = {round(bar.get_center()[0]): bar.get_height() for bar in ax.containers[0]}
    assert drawn == pytest.approx(models.groupby(models.terms.map(len)).weight.sum().to_dict())
    assert ax.lines[0].get_xdata()[0] == pytest.approx(fit.inclusion.sum())


def test_a_stack_shows_the_candidates_with_weight(stacked, ax):
    stacked.plot(ax=ax)
    used = stacked.models.query("weight > 0")
    assert bar_lengths(ax) == pytest.approx(used.weight.tolist())
    assert [text.get_text() for text in ax.texts[len(used) :]] == list(map(" + ".join, used.terms))


def test_a_grid_of_priors_is_named_by_prior(crime, ax):
    fit = mv.bma("y ~ .", crime, models="full", prior=[mv.Normal(0.5), mv.Normal(2)])
    fit.plot("weights", ax)
    assert [text.get_text() for text in ax.texts[2:]] == fit.models.prior.tolist()


def test_negative_weights_are_drawn(crime):
    formulas = ["y ~ Po1", "y ~ Po2", "y ~ Ineq + Po1 + Ed"]
    fit = mv.stack(formulas, crime, constraint="sum-to-one", cv=5)
    weights = sorted(fit.models.weight, key=abs, reverse=True)
    assert min(weights) < 0
    assert bar_lengths(fit.plot("weights", style.blank_axes())) == pytest.approx(weights)
    edges = mesh(fit.plot("models", style.blank_axes())).get_coordinates()[0, :, 0]
    assert np.diff(edges).tolist() == pytest.approx(np.abs(weights).tolist())


@pytest.mark.parametrize("standardize", [True, False])
def test_coefficients_and_their_intervals(standardize, fit, crime, ax):
    fit.plot("coefficients", ax, level=0.8, standardize=standardize)
    names = row_names(ax)
    scale = crime[names].std(ddof=0).to_numpy() if standardize else np.ones(len(names))
    np.testing.assert_allclose(points(ax)[:, 0], fit.coef["mean"][names] * scale)
    limits = fit.coef_interval(0.8).loc[names] * scale[:, None]
    np.testing.assert_allclose(segments(ax)[:, :, 0], limits)
    assert "80% intervals" in ax.get_title("left")


def test_a_stack_has_intervals_only_on_request(crime):
    fit = mv.stack("y ~ Po1 + Ineq", crime)
    assert not len(segments(fit.plot("coefficients", style.blank_axes())))
    assert len(segments(fit.plot("coefficients", style.blank_axes(), level=0.9))) == 2


def test_a_density_and_its_spike_hold_all_the_probability(fit, ax):
    fit.plot("density", ax, column="Po2")
    curve, spike = ax.lines
    x, y = curve.get_data()
    assert spike.get_ydata()[1] == pytest.approx(1 - fit.inclusion["Po2"])
    assert np.trapezoid(y, x) == pytest.approx(fit.inclusion["Po2"], abs=2e-3)
    assert np.trapezoid(x * y, x) == pytest.approx(fit.coef["mean"]["Po2"], abs=5e-3)
