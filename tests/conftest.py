import os

import pytest
from numba import config

from modelavg.search import averaging, stacking

# With NUMBA_ENABLE_CUDASIM=0 the tests of device="cuda" run on a real GPU.
os.environ.setdefault("NUMBA_ENABLE_CUDASIM", "1")
config.reload_config()


@pytest.fixture(params=["tree", "list"])
def route(request, monkeypatch):
    """Send even small spaces down the tree, or even large ones through the list."""
    few = 1 if request.param == "tree" else 1 << 20
    monkeypatch.setattr(averaging, "FEW_MODELS", few)
    monkeypatch.setattr(stacking, "FEW_MODELS", few)
    return request.param
