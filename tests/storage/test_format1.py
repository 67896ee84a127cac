"""Files of format 1, with what they answered when they were written. Never write them again."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import modelavg as mv

KEPT = Path(__file__).parent / "format1"
EXPECTED = json.loads((KEPT / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_kept_file_gives_its_old_answers(name):
    fit, new = mv.load(KEPT / f"{name}.mavg"), pd.read_csv(KEPT / "new.csv")
    found = {
        "predict": fit.predict(new),
        "observation": fit.predict_interval(new, 0.8, "observation"),
        "mean": fit.predict_interval(new, 0.8, "mean", draws=9),
        "coef": fit.coef,
        "coef_interval": fit.coef_interval(0.8, draws=9),
        "term_weight": fit.term_weight,
        "best": fit.best().predict(new),
    }
    for key, expected in EXPECTED[name].items():
        np.testing.assert_allclose(found[key], expected, rtol=1e-7, atol=1e-10, err_msg=key)
    assert fit.term_weight.index[0] in str(fit)


def test_a_kept_stack_can_be_refitted():
    fit = mv.load(KEPT / "stack.mavg")
    kept, fresh = (fit.weight_stability(0.5, "term", draws=draws) for draws in (9, 10))
    np.testing.assert_allclose(fresh["mean"], kept["mean"], atol=0.3)
