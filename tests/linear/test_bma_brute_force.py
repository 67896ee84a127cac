import brute_force as brute
import numpy as np
import pytest
from cases import correlated, weights_by_terms
from numpy.testing import assert_allclose
from scipy.special import betaln

import modelavg as mv

COLUMNS = [f"x{j}" for j in range(6)]
COV = np.cov(np.random.default_rng(0).normal(size=(6, 12)))
CLARKE = mv.Normal(1, sigma=1, standardize=False, intercept_scale=1)
PRIORS = [
    *("zellner-siow", "g", "benchmark", "hyper-g", "hyper-g/n", "robust", "eb-local"),
    *("bic", "aic", "aicc"),
    *(mv.GPrior(2.5), mv.HyperG(2.2), mv.HyperG(9), mv.Normal(0.4), CLARKE),
    *(mv.Normal(2, intercept_scale=3), mv.Normal(0.5, sigma=1.3), mv.Normal(cov=COV)),
    *(mv.Normal(cov=COV, standardize=False), mv.Normal(cov=np.diag(np.arange(1.0, 7)))),
    ["g", "hyper-g", mv.Normal(1), mv.Normal(2, standardize=False)],
    [CLARKE, mv.Normal(2, sigma=1.2, intercept_scale=5)],
]


def compare(fit, data, models, priors, log_prior, names=None):
    """`models` are tuples of column numbers; `names` gives each one's terms."""
    priors = priors if isinstance(priors, list) else [priors]
    truth = brute.Average(data, [list(m) for m in models], priors, log_prior)
    names = names or [tuple(COLUMNS[j] for j in model) for model in models]
    found = weights_by_terms(fit)
    if len(models) * len(priors) <= 1000:
        assert_allclose([found[name] for name in names], truth.model_weight, atol=1e-9)
    for term, chance in fit.inclusion.items():
        assert chance == pytest.approx(
            truth.model_weight @ [term in name for name in names], abs=1e-9
        )
    mean, sd = np.array([truth.moments(row) for row in np.eye(len(fit.coef))]).T
    assert (np.abs(fit.coef["mean"] - mean) <= 1e-7 * sd).all()
    assert_allclose(fit.coef["sd"], sd, rtol=1e-7)
    return truth


@pytest.mark.parametrize("prior", PRIORS, ids=str)
def test_every_prior(prior, route):
    frame = correlated(1, 25, 6)
    fit = mv.bma("y ~ .", frame, prior=prior)
    models = brute.subsets(range(6))
    log_prior = [betaln(1 + len(m), 7 - len(m)) for m in models]
    truth = compare(fit, brute.Data.of(frame, COLUMNS), models, prior, log_prior)

    row = np.append(1, frame[COLUMNS].iloc[3])
    for kind, noise in (("mean", 0), ("observation", 1)):
        found = fit.predict_interval(frame[3:4], 0.9, kind).iloc[0]
        assert_allclose(found[["mean", "sd"]], truth.moments(row, noise), rtol=1e-7)
        limits = [truth.quantile(row, chance, noise) for chance in (0.05, 0.95)]
        assert_allclose(found[["lower", "upper"]], limits, rtol=0, atol=1e-3 * found["sd"])
    limits = np.array([[truth.quantile(row, q) for q in (0.025, 0.975)] for row in np.eye(7)])
    assert (np.abs(fit.coef_interval() - limits).max(axis=1) < 3e-3 * fit.coef["sd"]).all()


@pytest.mark.parametrize("seed", range(24))
def test_random_settings(seed, route):
    rng = np.random.default_rng(seed)
    frame = correlated(seed, rng.integers(14, 60), 8, noise=rng.choice([0.1, 1, 5]))
    frame["w"] = rng.uniform(0.3, 3, len(frame))
    prior = PRIORS[rng.choice([0, 1, 3, 5, 6, 7, 13, 16])]
    intercept, always, most = bool(seed % 3), ["x6", "x7"][: rng.integers(3)], rng.integers(1, 7)
    chances = rng.uniform(0.1, 0.9, 6)
    fit = mv.bma(
        f"y ~ {int(intercept)} + {' + '.join(always + COLUMNS)}",
        frame,
        prior=prior,
        model_prior=mv.Bernoulli(dict(zip(COLUMNS, chances, strict=True))),
        always=always,
        max_terms=most + len(always),
        precision="w",
    )
    models = brute.subsets(range(6), most)
    log_prior = [np.log(chances / (1 - chances))[list(m)].sum() for m in models]
    names = [(*always, *(COLUMNS[j] for j in model)) for model in models]
    compare(
        fit, brute.Data.of(frame, COLUMNS, always, intercept, "w"), models, prior, log_prior, names
    )


@pytest.mark.parametrize("most", [1, 2, 3, 4, 9])
@pytest.mark.parametrize("prior", ["hyper-g", mv.Normal(0.7)], ids=str)
def test_factors_under_heredity(prior, most, route):
    rng = np.random.default_rng(5)
    frame = correlated(5, 70, 3).assign(
        f=rng.choice(list("abc"), 70), g=rng.choice(list("pqrs"), 70)
    )
    f = [(frame.f == level).astype(float) for level in "bc"]
    g = [(frame.g == level).astype(float) for level in "qrs"]
    x0, x1, x2 = frame.x0, frame.x1, frame.x2
    terms = {"x0": [x0], "f": f, "x1": [x1], "g": g, "x2": [x2], "x0:f": [x0 * d for d in f]}
    terms |= {"x0:x1": [x0 * x1], "f:x1": [d * x1 for d in f], "x0:f:x1": [x0 * d * x1 for d in f]}
    margins = {t: [m for m in terms if set(m.split(":")) < set(t.split(":"))] for t in terms}
    fit = mv.bma(
        "y ~ " + " + ".join(terms),
        frame,
        prior=prior,
        model_prior=mv.BetaBinomial(2, 3),
        max_terms=most,
    )
    owner = np.array([name for name, columns in terms.items() for _ in columns])
    x = np.column_stack([column for columns in terms.values() for column in columns])
    names = brute.subsets(list(terms), most, margins)
    assert fit.diagnostics.n_models == len(names)
    models = [np.flatnonzero(np.isin(owner, name)) for name in names]
    data = brute.Data(np.ones((70, 1)), x, frame.y.to_numpy(), np.ones(70))
    compare(fit, data, models, prior, [betaln(2 + len(m), 12 - len(m)) for m in names], names)


@pytest.mark.parametrize("prior", ["g", mv.Normal(1)], ids=str)
def test_dilution(prior, route):
    frame = correlated(2, 30, 6)
    fit = mv.bma("y ~ .", frame, prior=prior, model_prior=mv.Dilution(0.7))
    models, r = brute.subsets(range(6)), frame[COLUMNS].corr().to_numpy()
    log_prior = [0.7 * np.linalg.slogdet(r[np.ix_(m, m)])[1] for m in models]
    compare(fit, brute.Data.of(frame, COLUMNS), models, prior, log_prior)


@pytest.mark.parametrize(
    ("models", "expected"),
    [
        ("nested", [tuple(range(size)) for size in range(7)]),
        ("single", [(j,) for j in range(6)]),
        ("full", [tuple(range(6))]),
        ([["x0", "x1"], [], ["x2", "x3", "x4", "x5"]], [(0, 1), (), (2, 3, 4, 5)]),
    ],
)
def test_forms_of_models(models, expected):
    frame = correlated(3, 30, 6, noise=3)
    fit = mv.bma("y ~ .", frame, models=models, model_prior="uniform")
    compare(fit, brute.Data.of(frame, COLUMNS), expected, "zellner-siow", np.zeros(len(expected)))


def test_a_list_of_formulas_is_taken_as_written_with_a_uniform_prior():
    frame = correlated(4, 30, 2).eval("product = x0 * x1").eval("square = x1 ** 2")
    fit = mv.bma(["y ~ x0 + x1", "y ~ x0:x1", "y ~ x0 + I(x1**2)"], frame, prior=CLARKE)
    names = [("x0", "x1"), ("x0:x1",), ("x0", "I(x1**2)")]
    data = brute.Data.of(frame, ["x0", "x1", "product", "square"])
    compare(fit, data, [(0, 1), (2,), (0, 3)], CLARKE, np.zeros(3), names)


def test_sampled_intervals_are_close_to_the_whole_mixture_and_repeat():
    frame, columns = correlated(6, 40, 13, noise=2), [f"x{j}" for j in range(13)]
    fit = mv.bma("y ~ .", frame, prior="g", model_prior="uniform")
    models = [list(m) for m in brute.subsets(range(13))]
    truth = brute.Average(brute.Data.of(frame, columns), models, ["g"], np.zeros(len(models)))
    found = fit.coef_interval()
    assert 0 < found.attrs["probability_error"] < 0.004
    for at in (0, 1, 3, 9):
        limits = [truth.quantile(np.eye(14)[at], chance) for chance in (0.025, 0.975)]
        assert_allclose(found.iloc[at], limits, atol=0.02 * fit.coef["sd"].iloc[at])
    again = mv.bma("y ~ .", frame, prior="g", model_prior="uniform", n_jobs=1)
    assert found.equals(again.coef_interval())
    top = np.sort(truth.weight)[::-1][:1000]
    assert_allclose(fit.models.weight, top, rtol=1e-9)


def test_best_and_median_are_single_model_posteriors():
    frame = correlated(7, 30, 6)
    fit = mv.bma("y ~ .", frame, prior="hyper-g")
    median = tuple(fit.inclusion.index[fit.inclusion > 0.5])
    for single, terms in ((fit.best(), fit.models.terms[0]), (fit.median(), median)):
        assert single.models.terms.tolist() == [terms]
        truth = brute.Average(
            brute.Data.of(frame, COLUMNS), [[COLUMNS.index(t) for t in terms]], ["hyper-g"], [0]
        )
        row = np.append(1, frame[COLUMNS].iloc[0])
        found = single.predict_interval(frame[list(terms)].head(1), kind="mean").iloc[0]
        assert_allclose(
            found,
            [*truth.moments(row), truth.quantile(row, 0.025), truth.quantile(row, 0.975)],
            rtol=1e-4,
        )
