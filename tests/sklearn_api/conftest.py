import numpy as np
import pandas as pd
import pytest
from sklearn import config_context


@pytest.fixture
def X():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(90, 3)), columns=["a", "b", "c"])


@pytest.fixture
def y(X):
    """A line and a step, so that both a linear member and a tree earn weight."""
    noise = np.random.default_rng(1).normal(size=len(X))
    return (X["a"] + 2.5 * (X["b"] > 0) + 0.5 * noise).to_numpy()


@pytest.fixture
def labels(y):
    return np.array(["low", "mid", "high"])[np.digitize(y, [0.5, 2])]


@pytest.fixture
def counts(X):
    """With some zeros."""
    return np.random.default_rng(2).integers(0, 4, len(X)).astype(float)


@pytest.fixture
def groups(X):
    return np.array([f"site {row % 9}" for row in range(len(X))])


@pytest.fixture(params=[False, True], ids=["routing off", "routing on"])
def routing(request):
    with config_context(enable_metadata_routing=request.param):
        yield
