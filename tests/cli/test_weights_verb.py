import numpy as np
import pandas as pd
import pytest

import modelavg as mv

PREDICTIONS = "high,y,low\n2,1,-2\n3,2,-1\n4,3,0\n"


def test_predictions(command, fitted):
    got = fitted("weights", "-", "--target", "y", text=PREDICTIONS)
    assert got["weights"] == pytest.approx({"high": 0.75, "low": 0.25})
    assert (got["objective"], got["gap"]) == pytest.approx((0, 0))
    assert "high   0.7500" in command("weights", "-", "--target", "y", text=PREDICTIONS).stdout


@pytest.mark.parametrize(
    ("options", "rule"),
    [
        ("--method log-score", lambda frame: mv.weights.log_score(frame)),
        (
            "--method pseudo-bma --seed 3",
            lambda frame: mv.weights.pseudo_bma(frame, random_state=3),
        ),
        ("--method pseudo-bma --no-bootstrap", lambda frame: mv.weights.pseudo_bma(frame, False)),
        ("--method log-score --drop c", lambda frame: mv.weights.log_score(frame[["a", "b"]])),
        (
            "--target c --constraint none",
            lambda frame: mv.weights.least_squares(frame[["a", "b"]], frame.c, "none"),
        ),
    ],
)
def test_options_reach_the_rule(fitted, options, rule):
    frame = pd.DataFrame(-np.random.default_rng(0).exponential(size=(30, 3)), columns=list("abc"))
    counts = np.tile([1, 2], 15)
    if "pseudo" not in options:
        text, options = frame.assign(n=counts).to_csv(), options + " --counts n"
        frame = frame.loc[frame.index.repeat(counts)]
    else:
        text = frame.to_csv()
    got, expected = fitted("weights", "-", *options.split(), text=text), rule(frame)
    assert got["weights"] == pytest.approx(dict(zip(expected.names, expected.weights, strict=True)))
    assert got["objective"] == pytest.approx(expected.objective)


@pytest.mark.parametrize(
    ("options", "text", "message"),
    [
        ("", PREDICTIONS, "--target COLUMN. For log densities"),
        ("--target y --method log-score", PREDICTIONS, "--target is only for"),
        ("--target Y", PREDICTIONS, "Did you mean 'y'?"),
        ("--target y", PREDICTIONS.replace("-1", ""), "'low' has no value in row 3"),
        ("--target y", PREDICTIONS.replace("-1", "x"), "'x' in row 3"),
        ("--target y", PREDICTIONS.replace("-1", "-inf"), "'low' is -inf in row 3"),
        ("--target y", PREDICTIONS.replace("high", "id"), "'id' looks like an identifier"),
    ],
)
def test_refusals(refusal, options, text, message):
    assert message in refusal("weights", "-", *options.split(), text=text)


def test_a_first_row_of_numbers_is_not_a_header(refusal, fitted):
    options, rows = ("weights", "-", "--method", "log-score"), "-1.5,-0.7\n-0.2,-2.5\n-1.1,-0.9\n"
    assert "Add a row above it" in refusal(*options, text=rows)
    assert list(fitted(*options, text="0,1\n" + rows)["weights"]) == ["0", "1"]
