"""The routines for many small problems give what their one-at-a-time forms do."""

import numpy as np
import pytest

from modelavg.holdout.decompose import decompose
from modelavg.weights.many import solve_each
from modelavg.weights.squares import CONSTRAINTS, solve_squares


@pytest.mark.parametrize("shape", [(1, 1), (7, 2), (13, 8), (12, 12), (3, 5)])
@pytest.mark.parametrize("kind", ["plain", "graded", "dependent", "huge", "tiny"])
def test_decompositions_match_lapack(shape, kind):
    matrices = np.random.default_rng(0).normal(size=(131, *shape))
    matrices *= {"graded": np.logspace(0, -9, shape[1]), "huge": 1e120, "tiny": 1e-120}.get(kind, 1)
    if kind == "dependent":
        matrices[..., -1] = matrices[..., 0]
    left, values, right = decompose(matrices)
    rounding = 1e-13 * np.abs(matrices).max()
    assert np.abs(np.sort(values)[:, ::-1] - np.linalg.svdvals(matrices)).max() < rounding
    assert np.abs(left * values[:, None] @ right - matrices).max() < rounding
    assert np.abs(right @ right.mT - np.eye(min(shape))).max() < 1e-13


@pytest.mark.parametrize("constraint", CONSTRAINTS)
@pytest.mark.parametrize("count", [1, 5])
def test_weights_match_the_single_solver(constraint, count):
    rng = np.random.default_rng(count)
    y = rng.normal(size=(6, 30))
    errors = 0.5 * y[:, None] + rng.normal(size=(6, count, 30))
    if count > 2 and constraint not in ("simplex", "nonnegative"):
        errors[0, 2] = (errors[0, 0] + errors[0, 1]) / 2
    expected = [
        solve_squares((o - e).T, o, constraint).weights for e, o in zip(errors, y, strict=True)
    ]
    np.testing.assert_allclose(solve_each(errors, y, constraint), expected, atol=1e-10)
