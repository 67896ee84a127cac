import brute_force as brute
import numpy as np
import pytest
from cases import correlated
from glm_brute_force import simulated
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.integrate import cumulative_trapezoid

import modelavg as mv

DATA = correlated(0, 40, 5, signal=(1, 0.4, 0.2))
FREE = ["x1", "x2", "x3", "x4"]
MODELS = [list(model) for model in brute.subsets(range(4))]


@pytest.fixture(scope="module", params=["zellner-siow", "bic", mv.Normal(1)], ids=str)
def pair(request):
    """A fit, and by model: the true weights, and the coefficients' means and variances."""
    prior, data = request.param, brute.Data.of(DATA, FREE, always=["x0"])
    truth = brute.Average(data, MODELS, [prior], np.zeros(16))
    alone = [brute.Average(data, [model], [prior], np.zeros(1)) for model in MODELS]
    mean, sd = np.array([[one.moments(row) for row in np.eye(6)] for one in alone]).transpose(
        2, 0, 1
    )
    fit = mv.bma("y ~ .", DATA, prior=prior, always="x0", model_prior="uniform")
    return fit, truth.weight, mean, sd**2


def test_the_variance_splits_as_the_models_say(pair):
    fit, weight, mean, variance = pair
    split = fit.variance_split
    assert_allclose(split.within, weight @ variance, rtol=1e-5)
    assert_allclose(split.between, weight @ (mean - weight @ mean) ** 2, rtol=1e-4)
    assert_allclose(split.total, fit.coef.sd**2)
    assert_allclose(split.between_share, split.between / split.total)


def test_tables_over_models(pair):
    fit, weight, mean, variance = pair
    held = (variance > 0).astype(float)
    assert_allclose(fit.joint_inclusion, (held.T * weight @ held)[1:, 1:], rtol=1e-5)
    assert list(fit.size_distribution.index) == [1, 2, 3, 4, 5]
    assert_allclose(fit.size_distribution, np.bincount(list(map(len, MODELS)), weight), rtol=1e-5)
    given, share = fit.coef_given_inclusion, weight[:, None] * held / (weight @ held)
    assert_allclose(given["mean"], (share * mean).sum(axis=0), rtol=1e-5)
    square = (share * (variance + mean**2)).sum(axis=0)
    assert_allclose(given.sd**2, square - given["mean"] ** 2, rtol=1e-4)
    assert_allclose(fit.model_coef(5), mean[np.argsort(-weight)[:5]], rtol=1e-5, atol=1e-12)
    assert fit.fixed_terms == ("x0",)
    assert fit.convergence is None


@pytest.mark.parametrize("column", ["Intercept", "x0", "x1", "x4"])
def test_a_density_agrees_with_the_moments_and_the_interval(pair, column):
    fit = pair[0]
    grid, density, spike = fit.coef_density(column)
    assert spike == pytest.approx(1 - fit.inclusion.get(column, 1))
    assert np.trapezoid(density, grid) == pytest.approx(1 - spike, rel=0.003)
    mean, sd = fit.coef.loc[column]
    assert np.trapezoid(grid * density, grid) == pytest.approx(
        mean, abs=0.01 * sd + 0.003 * abs(mean)
    )
    upper = fit.coef_interval(0.98).upper[column]
    below = np.interp(upper, grid, cumulative_trapezoid(density, grid, initial=0))
    assert upper == 0 or below + spike * (upper > 0) == pytest.approx(0.99, abs=0.002)


def test_a_large_mean_does_not_blur_the_tables():
    fit, moved = mv.bma("y ~ .", DATA), mv.bma("y ~ .", DATA + 1e8)
    for table in ("variance_split", "coef_given_inclusion"):
        assert_frame_equal(getattr(moved, table)[1:], getattr(fit, table)[1:], rtol=1e-5)


@pytest.mark.parametrize("method", [mv.bma, mv.stack])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
def test_the_models_coefficients_average_to_the_fits(method, family):
    data = DATA if family == "gaussian" else simulated(family, 1, 80, 4)
    fit = method("y ~ .", data, family=family, prior=[mv.Normal(0.5), mv.Normal(2)])
    own, weight = fit.model_coef(64), fit.models.weight
    assert_allclose(weight @ own.fillna(0), fit.coef["mean"], atol=1e-7)
    assert list(own.columns[own.iloc[0] != 0][1:]) == list(fit.models.terms[0])
    assert_allclose(np.diag(fit.joint_inclusion), fit.term_weight)


def test_terms_own_their_columns():
    data = DATA.assign(f=list("abcd") * 10)
    fit = mv.stack(["y ~ x0 + f", "y ~ x0 + x1"], data)
    assert fit.term_columns == {"x0": ("x0",), "f": ("f[T.b]", "f[T.c]", "f[T.d]"), "x1": ("x1",)}
    assert fit.fixed_terms == ("x0",)
    assert fit.column_sd["x1"] == pytest.approx(data.x1.std(ddof=0))
    assert not hasattr(fit, "variance_split")
    with pytest.raises(mv.InputError, match="Did you mean 'x0'"):
        fit.coef_density("X0")


def test_the_call_repeats_the_fit():
    data = DATA.assign(w=np.exp(DATA.x4 / 5)).rename(columns={"x1": "it's"})
    priors = ["g", mv.Normal(1 / 3, sigma=2.0), mv.GPrior(np.float64(5))]
    fit = mv.stack("y ~ x0 + `it's`", data, prior=iter(priors), cv=4, precision="w", random_state=3)
    assert_frame_equal(eval(fit.call, {"mv": mv, "data": data}).models, fit.models)
    assert fit.settings["formula"] == "y ~ x0 + `it's`"
    assert (fit.settings["method"], fit.settings["cv"]) == ("stack", "4")
    assert fit.best().call == fit.call + ".best()"
    assert mv.stack("y ~ x0", data, counts=data.w.to_numpy()).settings["counts"] == "..."


def test_inclusion_by_prior_matches_separate_fits(tmp_path):
    common = {"always": "x0", "max_terms": 3}
    fit = mv.bma("y ~ .", DATA, prior="g", model_prior=mv.Dilution(), **common)
    table = fit.inclusion_by_prior(["bic", mv.Normal(1), "g"], mv.Bernoulli(0.2))
    assert table.shape == (5, 6)
    for label, model_prior in [("dilution(0.5, uniform)", mv.Dilution()), ("Bernoulli(0.2)", 0)]:
        for name, prior in [("g", "g"), ("bic", "bic"), ("Normal(1)", mv.Normal(1))]:
            chosen = {"prior": prior, "model_prior": model_prior or mv.Bernoulli(0.2)}
            alone = mv.bma("y ~ .", DATA, **chosen, **common)
            np.testing.assert_allclose(table[label, name], alone.inclusion, atol=1e-10)
    fit.save(tmp_path / "fit")
    usual = mv.load(tmp_path / "fit").inclusion_by_prior()
    assert list(usual) == ["g", "zellner-siow", "hyper-g", "bic"]
    np.testing.assert_allclose(usual["bic"], table.iloc[:, 1])
    with pytest.raises(mv.InputError, match="flat"):
        fit.inclusion_by_prior("flat")


def test_inclusion_by_prior_needs_a_logistic_fits_rows():
    data = DATA.assign(y=np.arange(len(DATA)) % 2)
    fit = mv.bma("y ~ x0 + x1", data, family="binomial")
    expected = mv.bma("y ~ x0 + x1", data, family="binomial", prior="bic").inclusion
    np.testing.assert_allclose(fit.inclusion_by_prior("bic", data=data)["bic"], expected)
    with pytest.raises(mv.InputError, match="data="):
        fit.inclusion_by_prior()
    with pytest.raises(mv.InputError, match="rows that were fitted"):
        fit.inclusion_by_prior(data=data.assign(y=1 - data.y))
