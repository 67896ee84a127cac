"""The Student-t posterior is not concave. We return its highest mode."""

import numpy as np
import pytest
from brute_force import leave_one_out
from cases import correlated
from glm_brute_force import Glm, simulated
from numpy.testing import assert_allclose
from scipy import optimize, special

import modelavg as mv

SCALES = np.geomspace(1e-3, 1, 10)


@pytest.mark.filterwarnings("ignore:Overdispersion")
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_the_highest_mode_beats_a_multi_start_search(family):
    frame, winners = simulated(family, 0, 120, 5, signal=(1.6, -1.2, 0.9)), set()
    glm = Glm.of(family, frame, frame.columns[:-1])
    for scale in np.geomspace(1e-6, 1, 9):
        prior = mv.StudentT(1, scale)
        modes, heights, _ = glm.student_modes(prior, 10)
        found = mv.bma("y ~ .", frame, family=family, models="full", prior=prior).coef["mean"]
        assert_allclose(found, modes[0], atol=2e-5)
        if heights[0] - heights[-1] > 1e-3:
            winners.add(np.abs(modes[0][1:]).sum() > np.abs(modes[-1][1:]).sum())
    assert winners == {False, True}, "the cases must include wins for the near and the far mode"


def gaussian_modes(x, y, prior, sd):
    """Over the intercept-free u = beta / sigma and log sigma, from many starts."""
    centre, k = x.mean(axis=0), x.shape[1]
    z, net = (x - centre) / sd, y - y.mean()

    def loss(point):
        u, sigma = point[:-1], prior.sigma or np.exp(point[-1])
        error, width = net / sigma - z @ u, prior.df * prior.scale**2 + u @ u
        value = (
            (len(y) - 1) * np.log(sigma) + error @ error / 2 + (prior.df + k) / 2 * np.log(width)
        )
        by_sigma = 0 if prior.sigma else len(y) - 1 - error @ net / sigma
        return value, np.append((prior.df + k) * u / width - z.T @ error, by_sigma)

    starts = [np.append(size * np.linalg.lstsq(z, net)[0], 0) for size in np.geomspace(1e-5, 3, 8)]
    found = sorted(
        (optimize.minimize(loss, s, jac=True, tol=1e-10) for s in starts), key=lambda r: r.fun
    )
    slopes = [r.x[:-1] * (prior.sigma or np.exp(r.x[-1])) / sd for r in found]
    return np.append(y.mean() - centre @ slopes[0], slopes[0]), found[-1].fun - found[0].fun


@pytest.mark.parametrize("sigma", [None, 1.0])
@pytest.mark.parametrize("p", [5, 60])
def test_gaussian_modes(sigma, p):
    frame, gaps = correlated(0, 50, p, signal=(1.2, -1, 0.8)), []
    x, y = frame.iloc[:, :-1].to_numpy(), frame.y.to_numpy()
    for scale in SCALES:
        prior = mv.StudentT(1, scale, sigma=sigma)
        mode, gap = gaussian_modes(x, y, prior, x.std(axis=0))
        gaps.append(gap)
        for method in (mv.bma, mv.stack):
            assert_allclose(
                method("y ~ .", frame, models="full", prior=prior).coef["mean"], mode, atol=1e-5
            )
    assert p > 5 or max(gaps) > 1, "the cases must include several modes"


@pytest.mark.parametrize("sigma", [None, 1.0])
def test_gaussian_leave_one_out_finds_each_folds_own_mode(sigma):
    frame, prior = correlated(1, 20, 3, signal=(1.5, -1)), mv.StudentT(1, 0.1, sigma=sigma)
    x, y = frame.iloc[:, :-1].to_numpy(), frame.y.to_numpy()
    errors = [
        y[i] - gaussian_modes(x[train], y[train], prior, x.std(axis=0))[0] @ np.append(1, x[i])
        for train, (i,) in leave_one_out(20)
    ]
    for cv in ("loo", leave_one_out(20)):
        fit = mv.stack("y ~ .", frame, models="full", prior=prior, cv=cv)
        assert fit.diagnostics.objective == pytest.approx(np.sum(np.square(errors)), rel=1e-5)


@pytest.mark.parametrize("sigma", [None, 1.0])
def test_gaussian_evidence_is_close_to_the_exact_mixture_of_normals(sigma):
    frame, variances = correlated(2, 100, 3), np.geomspace(1e-3, 1e4, 120)
    fit = mv.bma("y ~ .", frame, models="full", prior=mv.StudentT(4, 1, sigma=sigma))
    normals = mv.bma(
        "y ~ .", frame, models="full", prior=[mv.Normal(v**0.5, sigma=sigma) for v in variances]
    )
    log_bf = normals.models.set_index("prior").log_bf[
        [mv.Normal(v**0.5, sigma=sigma).label for v in variances]
    ]
    mixing = special.log_softmax(-2 * np.log(variances) - 2 / variances)
    assert fit.models.log_bf[0] == pytest.approx(special.logsumexp(log_bf + mixing), abs=0.03)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("method", [mv.bma, mv.stack])
def test_many_degrees_of_freedom_give_the_normal_prior(family, method):
    frame = correlated(3, 60, 4) if family == "gaussian" else simulated(family, 3, 60, 4)
    student, normal = (
        method("y ~ .", frame, family=family, prior=p)
        for p in (mv.StudentT(1e8, 0.4), mv.Normal(0.4))
    )
    assert_allclose(student.coef, normal.coef, atol=1e-5)
