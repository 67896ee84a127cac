"""The data are as declared, and each loss is what its definition gives."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, special, stats

import modelavg as mv
from modelavg.simulation import BMA, Candidates, Covariates, Decay, Mixture, Random, Stack, Truth

SHRUNK_TO_NOTHING = BMA(prior=mv.Normal(1e-9, intercept_scale=1e-9))


def one_sample(truth, candidates=("y ~ x1",), **options):
    return mv.simulate(
        truth, candidates, "bma", **{"n": 20_000, "replications": 2} | options
    ).replication()


def agrees(row, expected):
    return abs(row.risk - expected) < 4 * row.se


def test_least_squares_has_its_textbook_risks():
    n, p, noise, correlation = 30, 3, 2.0, 0.6
    covariates = Covariates(p, autocorrelation=correlation)
    formula, losses = "y ~ 0 + x1 + x2 + x3", ["coefficient", "prediction", "squared"]
    study = mv.simulate(
        Truth(formula, noise=noise),
        [formula],
        "stack",
        n=n,
        replications=4000,
        covariates=covariates,
        losses=losses,
    )
    matrix = correlation ** np.abs(np.subtract.outer(range(p), range(p)))
    unit = noise**2 / (n - p - 1)
    expected = [unit * np.trace(np.linalg.inv(matrix)), unit * p, unit * p + noise**2]
    assert all(map(agrees, study.risks.itertuples(), expected))


@pytest.mark.parametrize(
    ("scaling", "expected"),
    [
        ({}, 3 + 0.5 + 2 / np.sqrt(2 * np.pi)),
        ({"center": True}, 2 + 0.5 - 0.5 / np.pi),
        ({"center": True, "standardize": True}, 2),
    ],
)
def test_prediction_risk_uses_population_moments(scaling, expected):
    truth = Truth("y ~ 0 + I(x1**2) + I(x2 * (x2 > 0))", 1)
    study = mv.simulate(truth, ["y ~ x1"], SHRUNK_TO_NOTHING, n=10, replications=2, **scaling)
    assert study.risks.risk.tolist() == pytest.approx([2, expected], rel=1e-4)


@pytest.mark.parametrize(
    ("term", "expected"),
    [("I(x2**4)", 105), ("exp(x3)", np.e**2), ("x2:x4", 1 + 2 * 0.5**4), ("I(x3**2) + x1", 4)],
)
def test_population_moments_reach_into_the_tails(term, expected):
    options = {"n": 10, "replications": 2, "covariates": Covariates(4, autocorrelation=0.5)}
    study = mv.simulate(Truth(f"0 + {term}", 1), ["y ~ x1"], SHRUNK_TO_NOTHING, **options)
    assert study.table("prediction").iloc[0, 0] == pytest.approx(expected, rel=1e-3)


def test_a_spline_covers_the_farthest_draws():
    found = one_sample("y ~ x1", ["y ~ bs(x1, df=4)"], n=200_000)
    assert found.data.x1.abs().max() > 4.3
    assert found.columns.notna().all(axis=None)


def test_terms_are_matched_by_value_and_unlisted_ones_count():
    truth = Truth("y ~ x2:x1 + I(x3 * x3) + x4", {"x4": 3, "x1:x2": 1, "I(x3*x3)": -2}, intercept=5)
    study = mv.simulate(truth, ["y ~ I(x1 * x2) + I(x3**2)"], "bma", n=50, replications=2)
    estimate = study.replication().coef.bma
    assert study.losses.value[0] == pytest.approx(((estimate - [5, 1, -2]) ** 2).sum() + 9)


def test_covariates_and_noise_are_as_declared():
    truth = Truth("y ~ age + dose:age", [2, -1], intercept=3, noise=0.5)
    data = one_sample(truth, ["y ~ age"], covariates=Covariates(["age", "dose"], -0.4)).data
    assert data.age.corr(data.dose) == pytest.approx(-0.4, abs=0.02)
    error = data.y - 3 - 2 * data.age + data.age * data.dose
    assert [error.mean(), error.std()] == pytest.approx([0, 0.5], abs=0.015)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_other_families_follow_their_link(family):
    found = one_sample(Truth("y ~ x1", [0.8], intercept=-0.5), family=family)
    assert found.coef.bma.tolist() == pytest.approx([-0.5, 0.8], abs=0.06)
    assert (found.data.y.max() == 1) == (family == "binomial")


@pytest.mark.parametrize("correlation", [0, 0.2])
def test_decay_reaches_its_r2_whether_covariates_are_pooled_or_drawn(correlation):
    truth, covariates = Truth("y ~ .", Decay(0.6, alpha=0), noise=2), Covariates(60, correlation)
    found = one_sample(truth, ["y ~ x1 + x2"], covariates=covariates)
    assert found.data.shape[1] == (61 if correlation else 3)
    assert found.data.y.var() == pytest.approx(4 / (1 - 0.6), rel=0.04)
    assert found.truth.x2 / found.truth.x1 == pytest.approx(2**-0.5)


def test_pooled_covariates_count_in_both_risks():
    truth = Truth("y ~ 0 + .", Random(0.5))
    study = mv.simulate(truth, ["y ~ x1"], SHRUNK_TO_NOTHING, n=10, replications=300, covariates=80)
    assert all(agrees(row, 80 * 0.25) for row in study.risks.itertuples())


def test_a_mixture_draws_whole_data_sets_from_one_truth():
    mixture = Mixture([Truth("y ~ 0 + x1", 1), Truth("y ~ 0 + x2", 3)], [0.8, 0.2])
    study = mv.simulate(
        mixture, ["y ~ x1"], SHRUNK_TO_NOTHING, n=10, replications=300, losses="coefficient"
    )
    shares = study.losses.value.round(6).value_counts(normalize=True)
    assert shares.to_dict() == pytest.approx({1: 0.8, 9: 0.2}, abs=0.05)


def test_the_gaussian_log_score_is_that_of_the_predictive_mixture():
    prior = mv.Normal(1, sigma=1, standardize=False)
    truth, models = Truth("y ~ 0 + x1", 0.4), ["y ~ 0 + x1", "y ~ 0 + x2"]
    study = mv.simulate(
        truth, models, "bma", n=12, replications=2, prior=prior, losses="log", test_size=100_000
    )
    found = study.replication()
    x, rng = found.data[["x1", "x2"]], np.random.default_rng(1)
    precision, new = (x**2).sum().to_numpy() + 1, rng.normal(size=(100_000, 2))
    slopes, y = (
        found.data.y @ x.to_numpy() / precision,
        0.4 * new[:, :1] + rng.normal(size=(100_000, 1)),
    )
    weights = found.weights["bma"].sort_values("terms").weight.to_numpy()
    density = stats.norm.pdf(y, new * slopes, np.sqrt(1 + new**2 / precision)) @ weights
    assert study.losses.value[0] == pytest.approx(-np.log(density).mean(), abs=0.015)


def test_logistic_losses_are_expectations_over_new_rows():
    options = {
        "family": "binomial",
        "losses": ["prediction", "squared", "log"],
        "test_size": 100_000,
    }
    study = mv.simulate(Truth("y ~ x1", [1.5]), ["y ~ x1"], "bma", n=25, replications=2, **options)
    intercept, slope = study.replication().coef.bma

    def losses(x):
        p, fit = special.expit([1.5 * x, intercept + slope * x])
        log = -p * np.log(fit) - (1 - p) * np.log1p(-fit)
        return stats.norm.pdf(x) * np.array([(fit - p) ** 2, (fit - p) ** 2 + p * (1 - p), log])

    found = study.losses.query("replication == 0").value
    assert found.tolist() == pytest.approx(integrate.quad_vec(losses, -7, 7)[0], rel=0.015)


def test_the_oracle_ratio_is_against_the_best_weights_on_the_simplex():
    models = ["y ~ x1", "y ~ x2"]
    study = mv.simulate(
        Truth("y ~ x1 + x2", 1), models, "stack", n=20, replications=2, losses="oracle"
    )
    found = study.replication()
    data, mean = found.data, 1 + found.data.x1 + found.data.x2
    one, other = (np.polyval(np.polyfit(data[x], data.y, 1), data[x]) for x in ("x1", "x2"))
    best = optimize.minimize_scalar(
        lambda w: ((w * one + (1 - w) * other - mean) ** 2).sum(), bounds=(0, 1)
    )
    own = (
        (pd.DataFrame({"Intercept": 1, **data[["x1", "x2"]]}) @ found.coef["stack"] - mean) ** 2
    ).sum()
    assert study.losses.value[0] == pytest.approx(own / best.fun)


def test_signed_weights_have_no_log_score():
    methods = {"free": Stack(cv=3, constraint="none"), "simplex": Stack(cv=3)}
    study = mv.simulate("y ~ x1", ["y ~ x1", "y ~ x2"], methods, n=20, replications=3, losses="log")
    assert study.risks.risk.isna().tolist() == [True, False]


def test_a_term_of_several_columns_enters_whole():
    listed = Candidates("y ~ poly(x1, 3) + x2", max_terms=1)
    found = one_sample(Truth("y ~ I(x1**2)", 1), listed, n=200)
    assert found.weights["bma"].terms[0] == ("poly(x1, 3)",)
    assert len(found.weights["bma"]) == 3
