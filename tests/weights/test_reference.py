"""The public functions against stored exact solutions."""

import json
from pathlib import Path

import pandas as pd
import pytest

from modelavg.weights import least_squares, log_score, pseudo_bma

REFERENCE = Path(__file__).parents[1] / "reference"


def load(case_id, method):
    case = json.loads((REFERENCE / f"{case_id}.json").read_text())
    (exact,) = (run["exact"] for run in case["runs"] if run["settings"]["method"] == method)
    return pd.read_csv(REFERENCE / case["data"]), exact, case["tolerance"]


@pytest.mark.parametrize(
    ("constraint", "method"),
    [
        ("none", "unconstrained"),
        ("sum-to-one", "sum_to_one"),
        ("truncated", "truncated_sum_to_one"),
        ("simplex", "simplex"),
        ("nonnegative", "nnls"),
    ],
)
def test_least_squares(constraint, method):
    data, exact, tolerance = load("d_weightings_uscrime", method)
    fit = least_squares(data.drop(columns="y"), data["y"], constraint)
    assert fit.weights == pytest.approx(exact["weights"], **tolerance["weights"])
    assert fit.objective == pytest.approx(exact["objective"], **tolerance["objective"])
    assert constraint == "truncated" or fit.gap < 1e-12


@pytest.mark.parametrize("case", ["four", "near_duplicates", "minus800"])
@pytest.mark.parametrize("method", ["stacking", "pseudo_bma"])
def test_log_densities(case, method):
    data, exact, tolerance = load(f"e_logscore_{case}", method)
    fit = log_score(data) if method == "stacking" else pseudo_bma(data, bootstrap=False)
    assert fit.weights == pytest.approx(exact["weights"], abs=tolerance[f"{method}.weights"]["abs"])
    # The objective is stored to 13 digits, with the sign of a score.
    assert -fit.objective == pytest.approx(exact["objective"], **tolerance["objective"])
