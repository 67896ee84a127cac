import numpy as np
import pytest
from brute_force import g_grid, subsets
from glm_brute_force import Glm, simulated
from numpy.testing import assert_allclose
from scipy import special, stats

import modelavg as mv
from modelavg.search import reservoir

families = pytest.mark.parametrize("family", ["binomial", "poisson"])
COLUMNS = ["x0", "x1", "x2"]
FIXED = [
    "bic",
    "aic",
    "aicc",
    "g",
    mv.GPrior(5),
    mv.Normal(0.5),
    mv.Normal(2, standardize=False, intercept_scale=1),
]
MIXTURES = ["zellner-siow", "hyper-g", "hyper-g/n", "robust"]


@families
@pytest.mark.parametrize("prior", [*FIXED, mv.StudentT(3, 0.5), *MIXTURES], ids=str)
def test_every_prior(family, prior):
    frame, models = simulated(family, 0, 80, 3), subsets(COLUMNS)
    fit = mv.bma("y ~ .", frame, family=family, prior=prior, model_prior="uniform")
    glms = [Glm.of(family, frame, model) for model in models]
    means, covs, evidence = zip(*(glm.posterior(prior) for glm in glms), strict=True)
    tolerance = 6e-3 if prior in MIXTURES else 2e-6
    found = dict(zip(fit.models.terms, fit.models.log_bf, strict=True))
    assert_allclose(
        [found[model] for model in models], np.array(evidence) - evidence[0], atol=tolerance
    )

    weight, first, second = special.softmax(evidence), np.zeros((8, 4)), np.zeros((8, 4))
    for at, model in enumerate(models):
        held = [0, *(1 + COLUMNS.index(term) for term in model)]
        first[at, held], second[at, held] = means[at], means[at] ** 2 + covs[at].diagonal()
    sd = np.sqrt(weight @ second - (weight @ first) ** 2)
    assert_allclose(fit.coef["sd"], sd, rtol=3 * tolerance)
    assert (np.abs(fit.coef["mean"] - weight @ first) < 3 * tolerance * sd).all()
    each = glms[0].mean(first[:, :1] + first[:, 1:] @ frame[COLUMNS].to_numpy().T)
    assert_allclose(fit.predict(frame), weight @ each, rtol=3 * tolerance)


@families
@pytest.mark.parametrize("prior", [mv.Normal(1), mv.StudentT(4, 1), "g", *MIXTURES], ids=str)
@pytest.mark.parametrize("size", [1, 2])
def test_laplace_evidence_is_close_to_numerical_integration(family, prior, size):
    frame = simulated(family, 1, 150, size)

    def integrated(columns):
        glm = Glm.of(family, frame, columns)
        centre, cov, _ = glm.posterior("flat")
        root, axis = np.linalg.cholesky(cov), np.arange(-7.05, 7.1, 0.6)
        beta = (
            centre
            + np.stack(np.meshgrid(*[axis] * len(centre)), -1).reshape(-1, len(centre)) @ root.T
        )
        shape, k = glm.shape(prior), len(columns)
        if isinstance(prior, mv.StudentT):
            log_prior = glm.log_student(prior, beta)
        else:
            g, weight = (
                (np.ones(1), 0) if isinstance(prior, mv.Normal) else g_grid(prior, 150, k, 1, k)
            )
            square = np.einsum("bi,ij,bj->b", beta, shape, beta)[:, None]
            log_prior = special.logsumexp(
                weight - k / 2 * np.log(2 * np.pi * g) - square / g / 2, axis=1
            )
            log_prior += np.linalg.slogdet(shape[1:, 1:])[1] / 2
        return (
            special.logsumexp(glm.log_likelihood(beta) + log_prior)
            + np.log(0.6 * root.diagonal()).sum()
        )

    fit = mv.bma("y ~ .", frame, family=family, models="full", prior=prior)
    assert fit.models.log_bf[0] == pytest.approx(
        integrated(COLUMNS[:size]) - integrated([]), abs=0.04
    )


@families
def test_a_list_of_priors_shares_one_footing(family):
    frame, cov = (
        simulated(family, 2, 60, 3),
        np.array([[1, 0.5, 0], [0.5, 2, -0.3], [0, -0.3, 0.4]]),
    )
    for priors in (["g", mv.Normal(cov=cov)], [mv.Normal(1, intercept_scale=s) for s in (0.5, 20)]):
        fit = mv.bma("y ~ .", frame, family=family, models="full", prior=priors)
        evidence = [Glm.of(family, frame, COLUMNS).posterior(prior)[2] for prior in priors]
        assert_allclose(fit.models.weight, np.sort(special.softmax(evidence))[::-1], atol=1e-6)


@families
def test_intervals_are_quantiles_of_the_mixture(family):
    frame, rng = simulated(family, 3, 60, 3), np.random.default_rng(0)
    frame = frame.assign(
        exposure=0.0 if family == "binomial" else np.log(rng.uniform(0.9, 1.1, 60)).round(0)
    )
    new = frame.head(2).assign(exposure=[0.5, 3.0])
    fit = mv.bma("y ~ .", frame, family=family, prior="g", offset="exposure")
    draws = []
    for model in fit.models.itertuples():
        glm = Glm.of(family, frame, model.terms)
        beta = rng.multivariate_normal(*glm.posterior("g")[:2], round(model.weight * 400_000))
        draws.append(
            glm.mean(
                beta[:, :1]
                + beta[:, 1:] @ new[list(model.terms)].to_numpy().T
                + new.exposure.to_numpy()
            )
        )
    means = np.concatenate(draws)
    found = fit.predict_interval(new, 0.9, "mean")
    assert_allclose(found["mean"], fit.predict(new))
    assert_allclose(found["sd"], means.std(axis=0), rtol=0.01)
    assert_allclose(
        found[["lower", "upper"]].T, np.quantile(means, [0.05, 0.95], axis=0), rtol=0.01
    )

    trials = 30 if family == "binomial" else None
    counts = stats.binom(30, means[::10]) if trials else stats.poisson(means[::10])
    found = fit.predict_interval(new, 0.9, "observation", trials=trials) * (trials or 1)
    assert_allclose(found["sd"] ** 2, counts.var().mean(0) + counts.mean().var(0), rtol=0.03)
    for limit, chance in (("lower", 0.05), ("upper", 0.95)):
        count = found[limit].round().to_numpy()
        assert (counts.cdf(count - 1).mean(0) < chance + 0.003).all()
        assert (counts.cdf(count).mean(0) > chance - 0.003).all()


def test_a_full_reservoir_still_predicts_and_repeats(monkeypatch):
    frame = simulated("binomial", 4, 60, 10, signal=[0.5])
    whole = mv.bma("y ~ .", frame, family="binomial", prior="aic")
    monkeypatch.setattr(reservoir, "_CAPACITY", 300)
    one, two = (mv.bma("y ~ .", frame, family="binomial", prior="aic", n_jobs=n) for n in (1, 2))
    assert (one.predict(frame) == two.predict(frame)).all()
    assert 0 < np.abs(one.predict(frame) - whole.predict(frame)).max() < 0.01
    assert_allclose(one.coef, whole.coef)
    assert one.coef_interval().attrs["probability_error"] > 0
