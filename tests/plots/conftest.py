import pytest

import modelavg as mv
from modelavg.plots import style


@pytest.fixture
def ax():
    return style.blank_axes()


@pytest.fixture(scope="package")
def crime():
    return mv.datasets.uscrime()[["y", "So", "Ed", "Po1", "Po2", "Ineq", "Prob"]]


@pytest.fixture(scope="package")
def fit(crime):
    return mv.bma("y ~ .", crime)


@pytest.fixture(scope="package")
def stacked(crime):
    return mv.stack("y ~ .", crime)
