"""A binomial response's folds share out its classes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import StratifiedKFold

from modelavg.design.build import build_design
from modelavg.design.problem import prepare
from modelavg.holdout.splits import resolve_splits


def held_out(data, cv, seed=0, **options):
    design, _ = build_design("y ~ a + b", data, family="binomial", **options)
    splits = resolve_splits(cv, prepare(design, "binomial"), np.random.default_rng(seed))
    return [data.iloc[fold.test] for fold in splits.folds]


@pytest.fixture
def rare(X):
    """Ten events: two in each of five of the fifteen groups."""
    return X.assign(y=(X.index < 30) & (X.index % 3 == 0), site=X.index // 6)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("cv", "options"), [(5, {}), (5, {"groups": "site"}), (StratifiedKFold(5), {})]
)
def test_each_fold_has_its_share(rare, cv, options, seed):
    folds = held_out(rare, cv, seed, **options)
    assert [(len(fold), fold["y"].sum()) for fold in folds] == [(18, 2)] * 5
    if options:
        assert sum(fold["site"].nunique() for fold in folds) == 15


def test_trials_are_stratified_by_their_rate(X):
    data = X.assign(y=np.arange(1, 91))
    folds = held_out(data, 5, trials=100)
    for fold in folds:
        assert_array_equal(np.sort((fold["y"] - 1) // 5), np.arange(18))
    assert not folds[0].equals(held_out(data, 5, seed=1, trials=100)[0])
    high = [(fold["y"] > 45).sum() for fold in held_out(data, StratifiedKFold(5), trials=100)]
    assert high == [9] * 5


@pytest.mark.parametrize("options", [{}, {"groups": "site"}])
def test_row_order_does_not_matter(rare, options):
    shuffled = rare.sample(frac=1, random_state=0)
    ours, theirs = ([set(f.index) for f in held_out(d, 4, **options)] for d in (rare, shuffled))
    assert ours == theirs
