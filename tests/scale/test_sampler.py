"""The sampler against enumeration."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from cases import REFERENCE, correlated, reference_data
from glm_brute_force import simulated
from numpy.testing import assert_allclose

import modelavg as mv
from modelavg.families import estimate
from modelavg.search import plan, posterior
from modelavg.search.sampling import guide, rounds

COV = np.cov(np.random.default_rng(0).normal(size=(8, 16)))


@pytest.fixture(autouse=True)
def short_chains(monkeypatch):
    monkeypatch.setattr(rounds, "_LEAST_WORK", 1e6)


def agree(formula, frame, error=0.01, **options):
    exact = mv.bma(formula, frame, search="exact", **options)
    fit = mv.bma(formula, frame, search=mv.MCMC(error), **options)
    reported = fit.diagnostics.mc_error
    assert not fit.diagnostics.exact
    assert reported.max() <= error
    assert ((fit.inclusion - exact.inclusion).abs() <= 4.5 * reported + 5e-4).all()
    # A rare term's coefficient rests on few draws.
    common = np.append(True, exact.coef["mean"].abs()[1:] > 0.2 * exact.coef["sd"][1:])
    assert (((fit.coef - exact.coef).abs().max(axis=1) / exact.coef["sd"])[common] < 0.3).all()
    spread = exact.predict_interval(frame.head(4), kind="mean")
    found = fit.predict_interval(frame.head(4), kind="mean")
    assert ((found - spread).abs().max(axis=1) < 0.4 * spread["sd"]).all()
    assert fit.models.log_bf[0] == pytest.approx(exact.models.log_bf[0], abs=1e-6)
    assert fit.models.weight[0] == pytest.approx(exact.models.weight[0], rel=0.15)
    return fit


@pytest.mark.parametrize(
    "prior",
    [
        *("g", "zellner-siow", "robust", "eb-local", "aicc", mv.Normal(0.4), mv.Normal(cov=COV)),
        mv.Normal(1, sigma=1, standardize=False, intercept_scale=1),
        ["g", mv.Normal(1)],
    ],
    ids=str,
)
def test_priors(prior):
    agree("y ~ .", correlated(1, 30, 8), 0.02, prior=prior)


def test_student_t():
    agree("y ~ .", correlated(1, 30, 5), 0.04, prior=mv.StudentT(3, 0.5))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"prior": mv.Normal(0.7), "max_terms": 4, "always": "x3"},
        {"model_prior": mv.Dilution(), "precision": np.linspace(0.5, 2, 60)},
        {"model_prior": mv.Bernoulli(np.linspace(0.2, 0.9, 9)), "prior": "hyper-g"},
    ],
)
def test_factors_heredity_and_caps(options):
    rng = np.random.default_rng(2)
    frame = correlated(2, 60, 4).assign(f=rng.choice([*"abc"], 60), h=rng.choice([*"abcd"], 60))
    frame["y"] += 0.5 * (frame.f == "b") * frame.x0 + 0.8 * (frame.h == "c")
    fit = agree("y ~ . + x0:f + x0:x1 + x1:x2", frame, 0.004, **options)
    assert all({"x0", "f"} <= set(terms) for terms in fit.models.terms if "x0:f" in terms)
    assert fit.models.terms.map(len).max() <= options.get("max_terms", 9)


@pytest.mark.filterwarnings("ignore:Overdispersion")
@pytest.mark.parametrize(
    ("family", "prior"),
    [("binomial", None), ("binomial", "bic"), ("poisson", mv.Normal(0.5)), ("poisson", None)],
)
def test_other_families(family, prior):
    fit = agree("y ~ .", simulated(family, 3, 90, 7), 0.02, family=family, prior=prior)
    assert len(pickle.loads(pickle.dumps(fit)).coef_interval()) == 8


def test_separation():
    frame = correlated(4, 60, 6)
    frame["y"] = frame.x0 > frame.x0.median()
    with pytest.warns(mv.DataWarning, match="Separation"):
        agree("y ~ .", frame, 0.02, family="binomial")


def test_near_copies_swap():
    frame = correlated(5, 2000, 6, signal=(3.0,))
    frame["twin"] = frame.x0 + 1e-4 * np.random.default_rng(0).normal(size=2000)
    assert 0.2 < agree("y ~ .", frame, 0.005).inclusion["twin"] < 0.8


def test_dependent_columns():
    frame = correlated(6, 40, 5)
    fit = agree("y ~ .", frame.assign(both=frame.x0 - frame.x1), 0.02)
    assert not any({"x0", "x1", "both"} <= set(terms) for terms in fit.models.terms)


def test_terms_that_only_work_together():
    rng = np.random.default_rng(7)
    frame = correlated(7, 300, 10, signal=(0.0,))
    gap = rng.normal(size=300)
    frame = frame.assign(x1=frame.x0 + 0.01 * gap, y=frame.y + gap)
    assert agree("y ~ .", frame).inclusion[["x0", "x1"]].min() > 0.999


def test_a_pair_too_close_for_the_guide():
    gap = np.random.default_rng(0).normal(size=100)
    frame = correlated(7, 100, 6, signal=(0.0,))
    frame = frame.assign(x1=frame.x0 + 1e-6 * gap, y=frame.y + gap)
    assert agree("y ~ .", frame, 0.03).inclusion[["x0", "x1"]].min() > 0.999


def test_many_terms_that_only_work_together():
    x = np.random.default_rng(0).normal(size=(200, 80))
    x[:, :6] -= 0.99 * x[:, :6].mean(axis=1, keepdims=True)
    frame = pd.DataFrame(x[:, :-1]).add_prefix("x").assign(y=x[:, -1] + 40 * x[:, :6].sum(axis=1))
    assert mv.bma("y ~ .", frame, prior="g").inclusion.iloc[:6].min() > 0.999


def test_chains_jump_between_separated_modes():
    x = np.random.default_rng(1).normal(size=(100, 10))
    x[:, 3] = x[:, :3].sum(axis=1) - x[:, 4:6].sum(axis=1) + 2e-4 * x[:, 8]
    frame = pd.DataFrame(x[:, :8]).add_prefix("x").assign(y=x[:, :3].sum(axis=1) + 0.01 * x[:, 9])
    assert 0.1 < agree("y ~ .", frame, 0.02).inclusion["x3"] < 0.9


def test_a_first_prior_that_favours_other_models():
    agree("y ~ .", correlated(1, 40, 7), 0.04, prior=[mv.GPrior(1e12), mv.GPrior(1)])


def test_wide_data_without_dense_matrices(monkeypatch):
    frame = correlated(8, 25, 40, noise=0.5)
    dense = mv.bma("y ~ .", frame, max_terms=3, search=mv.MCMC(0.005))
    monkeypatch.setattr(guide, "_GRAM_NUMBERS", 200)
    monkeypatch.setattr(estimate, "WIDEST_DENSE", 10)
    monkeypatch.setattr(posterior, "WIDEST_DENSE", 10)
    fit = agree("y ~ .", frame, 0.005, max_terms=3)
    assert not isinstance(fit._outcome.joint, np.ndarray)
    assert_allclose(fit.inclusion, dense.inclusion, atol=0.03)
    assert "x0" in str(fit)
    assert fit.coef_interval().loc["x0", "upper"] > 0


def test_the_reported_error_is_the_true_one():
    covered = []
    for seed in range(10):
        frame = correlated(seed, 40, 20)
        exact = mv.bma("y ~ .", frame, prior="g")
        fit = mv.bma("y ~ .", frame, prior="g", search="mcmc", random_state=seed)
        covered += [*((fit.inclusion - exact.inclusion).abs() <= 2 * fit.diagnostics.mc_error)]
    assert 0.88 < np.mean(covered) < 0.995


def test_growth_data():
    reference = json.loads((REFERENCE / "f_mcmc_fls.json").read_text())
    fit = mv.bma("y ~ .", reference_data("fls"), prior="benchmark", model_prior="uniform")
    assert not fit.diagnostics.exact
    exact = pd.Series(json.loads((REFERENCE / "fls_exact.json").read_text())["inclusion"])
    assert ((exact - reference["inclusion_prob"]).abs() < 4 * np.array(reference["mc_se"])).all()
    assert ((fit.inclusion - exact).abs() < 4 * fit.diagnostics.mc_error).all()
    for model, found in zip(reference["top_models"][:3], fit.models.itertuples(), strict=False):
        assert list(found.terms) == model["terms"]
        assert found.log_bf == pytest.approx(model["log_bf"], abs=1e-7)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_one_seed_one_answer(family):
    frame = correlated(9, 60, 9).assign(y=lambda rows: rows.y > 2)
    one, three, other = (
        mv.bma("y ~ .", frame, family=family, search=mv.MCMC(0.05), n_jobs=n, random_state=seed)
        for n, seed in ((1, 0), (3, 0), (1, 1))
    )
    pd.testing.assert_frame_equal(one.coef, three.coef, check_exact=True)
    assert (one.inclusion == three.inclusion).all()
    assert (one.inclusion != other.inclusion).any()


def test_chains_that_disagree_warn():
    with pytest.warns(mv.DataWarning, match="chains disagree on 'x"):
        fit = mv.bma("y ~ .", correlated(1, 30, 12), search=mv.MCMC(1e-4, max_steps=1000))
    assert fit.diagnostics.mc_error.max() > 1e-4


def test_auto_decides_by_size(monkeypatch):
    frame = correlated(1, 30, 10)
    assert mv.bma("y ~ .", frame).diagnostics.exact
    monkeypatch.setattr(plan, "AUTO_SECONDS", 0.0)
    assert not mv.bma("y ~ .", frame).diagnostics.exact
    assert mv.bma("y ~ .", frame, models="nested", search="mcmc").diagnostics.exact


@pytest.mark.parametrize(
    "make",
    [
        lambda: mv.MCMC(0),
        lambda: mv.MCMC(chains=1),
        lambda: mv.MCMC(max_steps="many"),
        lambda: mv.Exact(tol=1),
        lambda: mv.Exact(tol=float("nan")),
        lambda: mv.Exact(checkpoint=3),
        lambda: mv.bma("y ~ .", correlated(0, 20, 3), search="gibbs"),
    ],
)
def test_bad_options(make):
    with pytest.raises(mv.InputError, match="must be"):
        make()
