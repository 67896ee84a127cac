"""Least-squares weights against brute force, optimality conditions and SciPy."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import null_space
from scipy.optimize import nnls

from modelavg._errors import ConvergenceError
from modelavg.weights import least_squares
from modelavg.weights.squares import CONSTRAINTS, solve_simplex

SUMMING_TO_ONE = ["simplex", "sum-to-one", "truncated"]
SHAPES = ["plain", "integers", "low rank", "collinear", "ridge path"]


def problem(seed, n_rows=40, n_models=6):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=n_rows)
    shared = 0.8 * y + 0.5 * rng.normal(size=n_rows)
    return shared[:, None] + rng.normal(size=(n_rows, n_models)) * rng.random(n_models), y


def awkward_matrix(rng, shape, n_rows, n_models):
    noise = rng.normal(size=(n_rows, n_models))
    if shape == "integers":
        return noise.round()
    if shape == "low rank":
        return rng.normal(size=(n_rows, 2)) @ rng.normal(size=(2, n_models))
    if shape == "collinear":
        return rng.normal(size=(n_rows, 1)) + 1e-6 * noise
    if shape == "ridge path":
        shrinkage = 1 / (1 + np.outer(np.logspace(-2, 2, 8), np.logspace(-4, 4, n_models)))
        return rng.normal(size=(n_rows, 1)) + rng.normal(size=(n_rows, 8)) @ shrinkage
    return noise


def brute_force(residuals, penalty):
    """The lowest objective among the stationary points of all faces of the simplex."""
    n_models, lowest = residuals.shape[1], np.inf
    for size in range(1, n_models + 1):
        for face in map(list, combinations(range(n_models), size)):
            part, ones = residuals[:, face], np.ones((size, 1))
            system = np.block([[2 * part.T @ part, ones], [ones.T, 0]])
            weights = np.linalg.lstsq(system, np.append(-penalty[face], 1))[0][:-1].clip(0)
            if weights.any():
                weights /= weights.sum()
                lowest = min(lowest, np.sum((part @ weights) ** 2) + penalty[face] @ weights)
    return lowest


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("penalised", [False, True])
def test_simplex_matches_brute_force(shape, penalised):
    rng = np.random.default_rng(1)
    for n_rows in [1, 2, 3, 5, 20] * 3:
        residuals = awkward_matrix(rng, shape, n_rows, 6)
        penalty = rng.integers(4, size=6) * 0.3 * penalised
        lowest = brute_force(residuals, penalty)
        for start in (None, rng.dirichlet(np.ones(6))):
            fit = solve_simplex(residuals, penalty if penalised else None, start)
            assert fit.weights.min() >= 0
            assert fit.weights.sum() == pytest.approx(1, abs=1e-14)
            assert fit.objective == pytest.approx(lowest, abs=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("size", [(14, 3000), (200, 700), (500, 100), (9000, 8)])
@pytest.mark.parametrize("order", "CF")
def test_large_simplex_problems_meet_the_optimality_conditions(shape, size, order):
    rng = np.random.default_rng(2)
    residuals = np.asarray(awkward_matrix(rng, shape, *size), order=order)
    residuals.flags.writeable = False
    penalty = 1 + rng.random(size[1])
    fit = solve_simplex(residuals, penalty)
    residual = residuals @ fit.weights
    gradient = 2 * residual @ residuals + penalty
    assert fit.objective == pytest.approx(residual @ residual + penalty @ fit.weights, rel=1e-12)
    assert fit.weights @ gradient - gradient.min() < 1e-11 * fit.objective
    assert fit.gap < 1e-11


@pytest.mark.parametrize("shape", ["plain", "integers", "ridge path"])
@pytest.mark.parametrize("size", [(5, 40), (30, 8), (30, 300), (5000, 4)])
def test_nonnegative_matches_scipy(shape, size):
    rng = np.random.default_rng(3)
    predictions, y = awkward_matrix(rng, shape, *size), rng.normal(size=size[0])
    fit = least_squares(predictions, y, "nonnegative")
    assert fit.weights.min() >= 0
    assert fit.objective == pytest.approx(nnls(predictions, y, maxiter=10_000)[1] ** 2, abs=1e-8)
    assert fit.gap < 1e-8


def test_nonnegative_does_not_fit_rounding_error():
    rng = np.random.default_rng(4)
    for noise in [1e-3, 1.0, 100.0] * 30:
        signals = rng.normal(size=(20, 2))
        y = signals.sum(axis=1) + noise * rng.normal(size=20)
        fit = least_squares(signals @ rng.normal(size=(2, 40)), y, "nonnegative")
        assert fit.objective == pytest.approx(np.linalg.lstsq(signals, y)[1][0])


@pytest.mark.parametrize("y", [[0, 0], [-1, -1]])
def test_nonnegative_is_zero_when_no_model_helps(y):
    assert not least_squares([[1, 2], [3, 1]], y, "nonnegative").weights.any()


def test_dependent_candidates_get_the_shortest_weights():
    predictions, y = problem(5)
    predictions = np.column_stack([predictions, predictions[:, :2] @ [0.3, 0.7]])
    free = np.linalg.pinv(predictions, rcond=1e-10) @ y
    assert_allclose(least_squares(predictions, y, "none").weights, free, atol=1e-10)
    plane, centre = null_space(np.ones((1, 7))), np.full(7, 1 / 7)
    move = np.linalg.pinv(predictions @ plane, rcond=1e-10) @ (y - predictions @ centre)
    fit = least_squares(predictions, y, "sum-to-one")
    assert_allclose(fit.weights, centre + plane @ move, atol=1e-10)


@pytest.mark.parametrize("constraint", ["none", "sum-to-one"])
def test_a_small_difference_between_candidates_is_resolved(constraint):
    base, difference = np.random.default_rng(6).normal(size=(2, 30))
    predictions = np.column_stack([base, base + 1e-8 * difference])
    fit = least_squares(predictions, base + difference, constraint)
    assert_allclose(fit.weights, [-1e8, 1e8], rtol=1e-6)


def test_truncated_gap_is_the_distance_from_the_simplex_optimum():
    predictions, y = problem(7)
    truncated, best = least_squares(predictions, y, "truncated"), least_squares(predictions, y)
    assert truncated.gap > 1e-4
    assert truncated.gap == pytest.approx(1 - best.objective / truncated.objective)


@pytest.mark.parametrize("constraint", CONSTRAINTS)
class TestEveryConstraint:
    @pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
    def test_units_and_order_do_not_matter(self, constraint, unit):
        predictions, y = problem(8)
        rng = np.random.default_rng(8)
        rows, models = rng.permutation(40), rng.permutation(6)
        fit = least_squares(predictions, y, constraint)
        moved = least_squares(unit * predictions[rows][:, models], unit * y[rows], constraint)
        assert_allclose(moved.weights, fit.weights[models], atol=1e-11)
        assert moved.objective == pytest.approx(unit**2 * fit.objective, rel=1e-11, abs=0)

    def test_copies_share_equally(self, constraint):
        predictions, y = problem(9, n_rows=8)
        models = np.repeat(np.arange(6), [3, 1, 2, 2, 1, 4])
        rounding = 1 + 1e-14 * np.random.default_rng(9).normal(size=(8, len(models)))
        single = least_squares(predictions, y, constraint)
        fit = least_squares(predictions[:, models] * rounding, y, constraint)
        assert_allclose(fit.weights, (single.weights / np.bincount(models))[models], atol=1e-9)

    def test_counts_are_repeated_rows(self, constraint):
        predictions, y = problem(10)
        counts = np.arange(40) % 4 * 100  # enough repeats for the rows to be reduced in blocks
        fit = least_squares(predictions, y, constraint, counts=counts)
        repeated = least_squares(predictions.repeat(counts, axis=0), y.repeat(counts), constraint)
        assert_allclose(fit.weights, repeated.weights, atol=1e-11)
        assert fit.objective == pytest.approx(repeated.objective)

    def test_a_perfect_candidate_takes_everything(self, constraint):
        predictions, y = problem(11)
        fit = least_squares(np.column_stack([predictions, y]), y, constraint)
        assert_allclose(fit.weights, np.eye(7)[6], atol=1e-12)
        assert fit.gap == 0

    @pytest.mark.parametrize("sign", [-1, 1])
    def test_a_wild_candidate_does_no_harm(self, constraint, sign):
        predictions, y = problem(12)
        wild = sign * 1e8 * np.random.default_rng(0).normal(size=40)
        fit = least_squares(np.column_stack([wild, predictions]), y, constraint)
        assert abs(fit.weights[0]) < 1e-8
        if constraint != "truncated":
            assert fit.objective <= least_squares(predictions, y, constraint).objective + 1e-12
            assert fit.gap < 1e-11


@pytest.mark.parametrize("constraint", SUMMING_TO_ONE)
def test_a_shift_does_not_matter(constraint):
    # Multiples of 1/1024 survive the shift exactly.
    predictions, y = (np.round(values * 1024) / 1024 for values in problem(13))
    counts = 1 + np.arange(40) % 3
    fit = least_squares(predictions, y, constraint, counts=counts)
    shifted = least_squares(predictions + 1e9, y + 1e9, constraint, counts=counts)
    assert_allclose(shifted.weights, fit.weights, atol=1e-12)


@pytest.mark.parametrize("constraint", ["none", "nonnegative"])
def test_tiny_predictions_are_not_taken_for_copies(constraint):
    predictions, y = problem(14)
    tiny = least_squares(1e-12 * predictions, y, constraint)
    assert_allclose(1e-12 * tiny.weights, least_squares(predictions, y, constraint).weights)


def test_copies_with_different_penalties_are_different_candidates():
    fit = solve_simplex(np.ones((3, 4)), np.array([2.0, 1.0, 3.0, 1.0]))
    assert_allclose(fit.weights, [0, 0.5, 0, 0.5])


def test_a_blend_that_fits_perfectly_has_no_gap():
    fit = solve_simplex(np.random.default_rng(15).normal(size=(5, 200)))
    assert fit.objective < 1e-25
    assert fit.gap == 0


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_overflow_is_an_error_rather_than_an_answer():
    predictions, y = problem(16)
    with pytest.raises(ConvergenceError):
        least_squares(1e200 * predictions, y)
