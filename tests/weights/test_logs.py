"""Log-score and pseudo-BMA weights against optimality conditions and closed forms."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from modelavg._errors import ConvergenceError
from modelavg.weights import log_score, logs, pseudo, pseudo_bma

plain_pseudo_bma = partial(pseudo_bma, bootstrap=False)


def densities(seed, n_rows=30, n_models=5, spread=0.5):
    rng = np.random.default_rng(seed)
    return -0.5 * (rng.normal(size=(n_rows, 1)) + spread * rng.normal(size=(n_rows, n_models))) ** 2


def assert_optimal(log_density, fit, counts):
    log_mixture = special.logsumexp(log_density, b=fit.weights, axis=1)
    slopes = counts @ np.exp(log_density - log_mixture[:, None]) / counts.sum()
    assert fit.weights.min() >= 0
    assert fit.weights.sum() == pytest.approx(1, abs=1e-14)
    assert slopes.max() < 1 + 1e-10
    assert fit.gap < 1e-10
    assert fit.objective == pytest.approx(-counts @ log_mixture)


@pytest.mark.parametrize("size", [(1, 4), (6, 1), (14, 3000), (100, 400), (2000, 20)])
@pytest.mark.parametrize("spread", [1e-7, 0.05, 1.0, 50.0])
@pytest.mark.parametrize("impossible", [0.0, 0.7])
def test_log_score_is_optimal_from_any_start(size, spread, impossible):
    rng = np.random.default_rng(1)
    log_density = densities(1, *size, spread)
    holes = rng.random(size) < impossible
    holes[np.arange(size[0]), rng.integers(size[1], size=size[0])] = False
    log_density[holes] = -np.inf
    counts = 10 ** rng.uniform(-2, 2, size[0])
    fit = log_score(log_density, counts=counts)
    assert_optimal(log_density, fit, counts)
    for start in (np.eye(1, size[1])[0], rng.dirichlet(np.ones(size[1])), fit.weights):
        assert_optimal(log_density, logs.solve_log_score(log_density, counts, start), counts)


def test_models_with_disjoint_support_get_their_share_of_rows():
    fit = log_score(np.where(np.eye(3), -800.0, -np.inf), counts=[1, 9, 990])
    assert_allclose(fit.weights, [0.001, 0.009, 0.99])


def test_running_out_of_steps_is_an_error(monkeypatch):
    monkeypatch.setattr(logs, "_MAX_NEWTON_STEPS", 1)
    with pytest.raises(ConvergenceError):
        log_score(densities(2))


@pytest.mark.parametrize("rule", [log_score, pseudo_bma, plain_pseudo_bma])
class TestEveryRule:
    def test_shifts_and_order_do_not_matter(self, rule):
        log_density, rng = densities(3), np.random.default_rng(3)
        rows, models, shifts = rng.permutation(30), rng.permutation(5), rng.normal(-800, 99, 30)
        fit, moved = rule(log_density), rule(log_density[rows][:, models] + shifts[:, None])
        assert_allclose(moved.weights, fit.weights[models], atol=1e-9)
        assert moved.objective == pytest.approx(fit.objective - shifts.sum(), abs=1e-8)

    def test_copies_share_equally(self, rule):
        log_density, models = densities(4), np.array([0, 1, 1, 2, 3, 3, 3, 4, 0])
        rounding = 1e-14 * np.random.default_rng(4).normal(size=(30, 9))
        shared = (rule(log_density).weights / np.bincount(models))[models]
        assert_allclose(rule(log_density[:, models] + rounding).weights, shared, atol=1e-9)

    def test_counts_are_repeated_rows(self, rule):
        log_density, counts = densities(5), np.arange(30) % 3
        fit, repeated = rule(log_density, counts=counts), rule(log_density.repeat(counts, axis=0))
        assert_allclose(fit.weights, repeated.weights, atol=1e-9)
        assert fit.objective == pytest.approx(repeated.objective)

    def test_gap_bounds_the_distance_from_the_best_score(self, rule):
        log_density = densities(6, spread=30.0)
        fit = rule(log_density)
        assert 0 <= (fit.objective - log_score(log_density).objective) / 30 <= fit.gap < np.inf


def test_bootstrap_matches_its_integral():
    # With two rows, the first one's share of a draw is Beta(3, 2).
    expected = stats.beta(3, 2).expect(lambda share: special.expit(5 * (share - 2 * (1 - share))))
    fit = pseudo_bma([[0, -1], [-2, 0]], counts=[3, 2], n_draws=200_000)
    assert fit.weights[0] == pytest.approx(expected, abs=0.004)


def test_bootstrap_depends_on_the_seed_but_not_on_batching(monkeypatch):
    log_density = densities(7)
    weights = pseudo_bma(log_density).weights
    assert_array_equal(pseudo_bma(log_density).weights, weights)
    assert not np.allclose(pseudo_bma(log_density, random_state=1).weights, weights)
    monkeypatch.setattr(pseudo, "_BATCH_CELLS", 100)
    assert_allclose(pseudo_bma(log_density).weights, weights)


@pytest.mark.parametrize("bootstrap", [False, True])
def test_pseudo_bma_gives_nothing_to_a_model_that_rules_out_a_row(bootstrap):
    assert_array_equal(pseudo_bma([[0, -5], [-np.inf, -5]], bootstrap).weights, [0, 1])
