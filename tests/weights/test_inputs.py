"""What the public functions accept, what they refuse, and how the result reads."""

import doctest
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from modelavg._errors import InputError
from modelavg.weights import least_squares, log_score, pseudo_bma, rules

COLUMNS = {"low": [-2, -1, 0], "high": [2, 3, 4]}
MATRIX = np.column_stack(list(COLUMNS.values()))
Y = [1, 2, 3]


@pytest.mark.parametrize(
    ("predictions", "y"),
    [
        (pd.DataFrame(COLUMNS), pd.Series(Y)),
        (pd.DataFrame(COLUMNS, dtype="Float64"), pd.DataFrame({"y": Y}, dtype=object)),
        (pl.DataFrame(COLUMNS), pl.Series(Y)),
    ],
)
def test_frames_keep_their_names(predictions, y):
    fit = least_squares(predictions, y)
    assert fit.names == ("low", "high")
    assert_allclose(fit.weights, [0.25, 0.75])
    assert repr(fit).splitlines()[1:] == ["  high  0.7500", "  low   0.2500"]


def test_an_array_has_no_names():
    fit = least_squares(MATRIX, Y)
    assert fit.names is None
    assert repr(fit).startswith("Weights([0.25 0.75], objective=")


def test_a_long_result_is_cut_short():
    assert repr(log_score(pd.DataFrame(np.eye(30)))).endswith("and 10 more")


def test_a_row_with_count_zero_is_not_checked():
    fit = least_squares([*MATRIX, [np.nan, np.inf]], [*Y, np.nan], counts=[1, 1, 1, 0])
    assert_allclose(fit.weights, [0.25, 0.75])


@pytest.mark.parametrize(
    ("predictions", "y", "options", "message"),
    [
        ([[1, 2], [np.nan, 3]], [1, 2], {}, "got nan in row 1, column 0"),
        ([[1, -np.inf], [2, 3]], [1, 2], {}, "got -inf in row 0, column 1"),
        (pl.DataFrame({"a": [1, None]}), [1, 2], {}, "row 1, column 'a'"),
        (pd.DataFrame({"a": [1, None], "b": 1}, dtype="Int64"), [1, 2], {}, "row 1, column 'a'"),
        (pd.DataFrame({"a": [1], "id": ["x"]}), [1], {}, "got x in row 0, column 'id'"),
        (MATRIX * 1j, Y, {}, "real numbers"),
        ([[1, 2], [3]], [1, 2], {}, "equal length"),
        (Y, Y, {}, r"got shape \(3,\)"),
        (np.empty((0, 2)), [], {}, "at least one"),
        (np.empty((3, 0)), Y, {}, "at least one"),
        (MATRIX, [1, 2], {}, "y must have one value for each of the 3 rows"),
        (MATRIX, [1, np.inf, 2], {}, "y must be finite; got inf in row 1"),
        (MATRIX, Y, {"counts": [1, 1, -1]}, "not negative; got -1.0 in row 2"),
        (MATRIX, Y, {"counts": [1, 1]}, "counts must have one value"),
        (MATRIX, Y, {"counts": [0, 0, 0]}, "all zero"),
        (MATRIX, Y, {"constraint": "convex"}, "must be one of 'simplex'"),
    ],
)
def test_bad_predictions_are_named(predictions, y, options, message):
    with pytest.raises(InputError, match=message):
        least_squares(predictions, y, **options)


@pytest.mark.parametrize("constraint", ["none", "sum-to-one", "truncated"])
def test_signed_weights_need_spare_rows(constraint):
    with pytest.raises(InputError, match="2 rows and 2 candidates"):
        least_squares(MATRIX, Y, constraint, counts=[5, 5, 0])


@pytest.mark.parametrize("rule", [log_score, pseudo_bma])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([0, np.nan], "got nan in row 1, column 1"),
        ([np.inf, 0], "got inf in row 1, column 0"),
        ([-np.inf, -np.inf], "finite value in every row; got -inf in row 1"),
    ],
)
def test_bad_log_densities_are_named(rule, row, message):
    with pytest.raises(InputError, match=message):
        rule([[0, 0], row])


@pytest.mark.parametrize("options", [{"n_draws": 0}, {"n_draws": 2.5}, {"random_state": "a"}])
def test_bad_bootstrap_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        pseudo_bma(MATRIX, **options)


def test_pseudo_bma_needs_a_model_that_allows_every_row():
    with pytest.raises(InputError, match="Use log_score"):
        pseudo_bma([[0, -np.inf], [-np.inf, 0]])


def test_docstring_examples_run():
    results = doctest.testmod(rules)
    assert results.attempted
    assert not results.failed


def test_solving_imports_no_heavy_library():
    script = (
        "import sys; from modelavg.weights import least_squares; least_squares([[1, 2]], [0]); "
        "assert not {'pandas', 'sklearn', 'scipy.optimize', 'scipy.stats'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_masked_cells_and_unsquarable_scales_are_refused():
    with pytest.raises(InputError, match=r"masked.*row 1, column 0"):
        log_score(np.ma.masked_equal([[-1.0, -2.0], [-9.0, -1.0]], -9))
    for scale in (1e-200, 1e200):
        with pytest.raises(InputError, match="Rescale"):
            least_squares(scale * np.eye(3, 2), scale * np.ones(3))
