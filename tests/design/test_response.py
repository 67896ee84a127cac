import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from modelavg._errors import InputError
from modelavg.design.build import build_design

BINOMIAL = {"family": "binomial"}
POISSON = {"family": "poisson"}


def build(y, **options):
    return build_design("y ~ 1", {"y": y}, **options)[0]


@pytest.mark.parametrize(
    ("y", "positive", "classes"),
    [
        ([1, 0, 1], None, (0, 1)),
        ([True, False, True], None, (False, True)),
        (["yes", "no", "yes"], None, ("no", "yes")),
        (["no", "yes", "no"], "no", ("yes", "no")),
        ([0, 1, 0], 0, (1, 0)),
        ([2.0, -1.0, 2.0], None, (-1, 2)),
        (pd.Categorical(["a", "z", "a"], categories=["z", "unused", "a"]), None, ("z", "a")),
    ],
)
def test_two_labels_of_any_kind(y, positive, classes):
    design = build(y, positive=positive, **BINOMIAL)
    assert_array_equal(design.sample.y, [1, 0, 1])
    assert design.classes == classes


def test_successes_out_of_trials():
    design = build([0, 9, 2], trials=[3, 0, 2], **BINOMIAL)
    assert_array_equal([design.sample.y, design.sample.trials], [[0, 2], [3, 2]])
    assert design.classes is None
    assert_array_equal(build([0, 2], trials=5, **BINOMIAL).sample.trials, [5, 5])


def test_counts_and_a_large_mean_pass_unchanged():
    assert_array_equal(build([0, 3], **POISSON).sample.y, [0, 3])
    assert_array_equal(build([1e9, 1e9 + 1], offset=[1e9, 1e9]).sample.y, [1e9, 1e9 + 1])


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([2, 2], {}, "'y' is constant"),
        ([2], {}, "too few rows"),
        (np.arange(5) + 0.1, {"offset": np.arange(5)}, "less the offset is constant"),
        (["a", "b"], {}, "has 'a' in row 0.*family='binomial'"),
        ([1, np.inf], BINOMIAL, "inf in row 1"),
        ([1, 1], BINOMIAL, "only one class"),
        ([0, 1, 2], BINOMIAL, "3 values.*`trials=`"),
        (["a", "b"], BINOMIAL | {"positive": "c"}, "one of 'a', 'b'; got 'c'"),
        ([0, 4], BINOMIAL | {"trials": 3}, "4 in row 1.*exceed"),
        ([0, 0.5], BINOMIAL | {"trials": 3}, "0.5 in row 1.*whole"),
        ([0, 1], BINOMIAL | {"trials": 2.5}, "trials is 2.5"),
        ([3, 3], BINOMIAL | {"trials": 3}, "some failures"),
        ([1, -1], POISSON, "-1 in row 1"),
        ([1, 1.5], POISSON, "1.5 in row 1"),
        ([0, 0], POISSON, "zero in every row"),
    ],
)
def test_bad_responses_are_explained(y, options, message):
    with pytest.raises(InputError, match=message):
        build(y, **options)
