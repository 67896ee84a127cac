"""Fits on which cross-products alone would fail, against 50-digit arithmetic or plain QR."""

import brute_force as brute
import mpmath
import numpy as np
import pandas as pd
import pytest
from cases import correlated
from numpy.testing import assert_allclose

import modelavg as mv
from modelavg.search import averaging


def precise_bic(frame):
    """Inclusion probabilities, means and sds of the slopes, under a uniform model prior."""
    with mpmath.workdps(50):
        z = mpmath.matrix(np.column_stack([np.ones(len(frame)), frame]).tolist())
        gram, n, p = z.T * z, len(frame), frame.shape[1] - 1
        sums = mpmath.zeros(4, p)
        for model in brute.subsets(range(p)):
            held = [0, *(j + 1 for j in model)]
            inverse = mpmath.matrix([[gram[i, j] for j in held] for i in held]) ** -1
            moment = mpmath.matrix([gram[i, p + 1] for i in held])
            fit = inverse * moment
            rss = gram[p + 1, p + 1] - (moment.T * fit)[0]
            weight = rss ** (-n / 2) * n ** (-len(held) / 2)
            sums[0, 0] += weight
            for at, j in enumerate(model, 1):
                second = fit[at] ** 2 + inverse[at, at] * rss / (n - len(held))
                for row, value in enumerate((1, fit[at], second), 1):
                    sums[row, j] += weight * value
        sums /= sums[0, 0]
        rows = [
            (sums[1, j], sums[2, j], mpmath.sqrt(sums[3, j] - sums[2, j] ** 2)) for j in range(p)
        ]
        return np.array(rows, dtype=float).T


def check_precise(frame, tolerance):
    fit = mv.bma("y ~ .", frame, prior="bic", model_prior="uniform")
    inclusion, mean, sd = precise_bic(frame)
    assert fit.diagnostics.n_models == 2 ** len(mean)
    assert_allclose(fit.inclusion, inclusion, atol=tolerance)
    assert_allclose(fit.coef["sd"][1:], sd, rtol=10 * tolerance)
    assert (np.abs(fit.coef["mean"][1:] - mean) < 100 * tolerance * sd).all()


@pytest.mark.filterwarnings("ignore:Perfect fit")
@pytest.mark.parametrize("noise", [1e-3, 1e-5, 1e-8])
def test_a_near_perfect_fit_keeps_its_rss(noise, route):
    check_precise(correlated(0, 40, 7, signal=(5, 0.01, 1), noise=noise), 1e-6)


def test_powers_of_the_year(route):
    frame = correlated(1, 40, 3)
    years = np.linspace(1990, 2020, 40)
    powers = pd.DataFrame({f"t{k}": years**k for k in range(1, 5)})
    check_precise(powers.join(frame.assign(y=frame.y + ((years - 2005) / 8) ** 3)), 1e-6)


def test_near_copies(route):
    frame, rng = correlated(2, 40, 5), np.random.default_rng(0)
    wobble = rng.normal(size=(2, 40))
    frame.insert(0, "a", frame.x0 + 1e-7 * wobble[0])
    frame.insert(0, "b", frame.x1 - frame.x2 + 1e-5 * wobble[1])
    check_precise(frame.assign(y=frame.y + wobble[0]), 1e-7)


@pytest.mark.filterwarnings("ignore:Perfect fit")
@pytest.mark.parametrize(
    "prior", ["zellner-siow", "hyper-g", "robust", "eb-local", mv.HyperG(30)], ids=str
)
@pytest.mark.parametrize(
    ("n", "noise"), [(12, 1), (40, 1e-7), (300, 0.01), (100_000, 30), (100_000, 0.05)]
)
def test_tables_equal_direct_integration(prior, n, noise, monkeypatch):
    frame = correlated(3, n, 9, noise=noise)
    tabulated = mv.bma("y ~ .", frame, prior=prior)
    monkeypatch.setattr(averaging, "FEW_MODELS", 1 << 20)
    direct = mv.bma("y ~ .", frame, prior=prior)
    assert_allclose(tabulated.inclusion, direct.inclusion, atol=1e-7)
    assert_allclose(tabulated.coef["sd"], direct.coef["sd"], rtol=1e-6)


@pytest.mark.parametrize(
    ("n", "size", "noise"), [(10, 1, 1), (50, 30, 1), (50, 3, 1e-4), (5000, 60, 50)]
)
def test_hyper_g_evidence_equals_its_closed_form(n, size, noise):
    frame = correlated(4, n, size, noise=noise)
    x = np.column_stack([np.ones(n), frame.iloc[:, :-1]])
    unexplained = np.linalg.lstsq(x, frame.y)[1][0] / frame.y.var() / (n - 1)
    with mpmath.workdps(30):
        series = mpmath.hyp2f1((n - 1) / 2, 1, (size + 3) / 2, 1 - mpmath.mpf(unexplained))
        exact = float(mpmath.log(series / (size + 1)))
    assert mv.bma("y ~ .", frame, models="full", prior="hyper-g").models.log_bf[0] == pytest.approx(
        exact, abs=1e-8
    )


@pytest.mark.parametrize(
    "settings", [{"max_terms": 2}, {"max_terms": 3, "prior": mv.Normal(1)}], ids=str
)
def test_many_terms_under_a_cap(settings, monkeypatch):
    frame = correlated(5, 50, 70 if settings["max_terms"] == 2 else 30)
    walked = mv.bma("y ~ .", frame, **settings)
    monkeypatch.setattr(averaging, "FEW_MODELS", 1 << 20)
    listed = mv.bma("y ~ .", frame, **settings)
    assert walked.diagnostics.n_models == listed.diagnostics.n_models
    assert_allclose(walked.coef, listed.coef, atol=1e-9)
    assert walked.models.terms.tolist() == listed.models.terms.tolist()


@pytest.mark.parametrize("most", [4, 9, 20])
def test_a_walk_in_many_branches_visits_each_model_once(most, monkeypatch):
    rng = np.random.default_rng(most)
    frame = correlated(6, 16, 9).assign(f=rng.permutation(np.arange(16) % 3).astype(str))
    formula = "y ~ . + x0:x1 + x0:x2 + x1:f"
    from modelavg.search import block_walk, tree

    monkeypatch.setattr(block_walk, "divide", lambda root, sizes, *_: tree.divide(root, sizes, 37))
    walked = mv.bma(formula, frame, max_terms=most, prior="g")
    monkeypatch.setattr(averaging, "FEW_MODELS", 1 << 20)
    listed = mv.bma(formula, frame, max_terms=most, prior="g")
    assert walked.diagnostics.n_models == listed.diagnostics.n_models
    assert_allclose(walked.coef, listed.coef, atol=1e-8)
    assert str(walked) == str(listed)


@pytest.mark.parametrize(("n", "prior"), [(100_000, "g"), (100, mv.GPrior(1e8))], ids=str)
def test_a_nearly_constant_shrinkage_leaves_the_sds_alone(n, prior, monkeypatch):
    for seed in range(6):
        frame = correlated(seed, n, 9)
        monkeypatch.setattr(averaging, "FEW_MODELS", 1)
        walked = mv.bma("y ~ .", frame, prior=prior)
        monkeypatch.setattr(averaging, "FEW_MODELS", 1 << 20)
        assert_allclose(walked.coef, mv.bma("y ~ .", frame, prior=prior).coef, rtol=1e-7)


def test_quantiles_are_found_across_the_gaps_of_a_mixture():
    for seed in range(300):
        fit = mv.bma("y ~ .", correlated(seed, 200, 4, signal=(3, 0.25), noise=1), prior="g")
        limits = fit.coef_interval()
        assert (limits.lower <= limits.upper).all()


@pytest.mark.parametrize(
    "settings", [{"prior": mv.Normal(1e6), "cv": 2}, {"constraint": "nonnegative"}], ids=str
)
def test_column_generation_at_the_extremes(settings, monkeypatch):
    frame = correlated(7, 14, 8).eval("y = y + 1e6")
    generated = mv.stack("y ~ .", frame, max_terms=8, **settings)
    monkeypatch.setattr("modelavg.search.stacking.FEW_MODELS", 1 << 20)
    whole = mv.stack("y ~ .", frame, max_terms=8, **settings)
    assert generated.diagnostics.objective == pytest.approx(whole.diagnostics.objective, rel=1e-7)
