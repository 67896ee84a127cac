"""Nested models share one factorisation. Written out as a list, each has its own."""

import numpy as np
import pandas as pd
import pytest

import modelavg as mv

TERMS = ["a", "b", "kind", "c", "d"]


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(30, 5)), columns=[*"abcd", "y"])
    frame["y"] += frame.a + 0.5 * frame.b + 0.4 * frame.c
    return frame.assign(kind=list("pqr") * 10, w=rng.uniform(1, 2, 30))


@pytest.mark.filterwarnings("ignore::modelavg.DataWarning")
@pytest.mark.parametrize("dependent", [False, True])
@pytest.mark.parametrize(
    ("verb", "keywords"),
    [
        (mv.bma, {"model_prior": "uniform"}),
        (mv.bma, {"model_prior": "uniform", "prior": "bic", "precision": "w"}),
        (mv.stack, {"prior": "flat"}),
        (mv.stack, {"prior": "flat", "loss": "mallows"}),
        (mv.stack, {"prior": ["g", mv.Normal(1)], "loss": "log", "cv": 5}),
    ],
)
def test_the_same_as_the_list(frame, verb, keywords, dependent):
    if dependent:
        frame["d"] = frame.a - frame.c
    formula = "y ~ " + " + ".join(TERMS)
    got = verb(formula, frame, models="nested", **keywords)
    expected = verb(formula, frame, models=[TERMS[:size] for size in range(6)], **keywords)
    pd.testing.assert_frame_equal(got.coef, expected.coef, rtol=1e-6, atol=1e-9)
    if verb is mv.bma:
        pd.testing.assert_frame_equal(got.predict_interval(frame), expected.predict_interval(frame))
