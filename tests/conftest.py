import pytest

from modelavg.search import averaging, stacking


@pytest.fixture(params=["tree", "list"])
def route(request, monkeypatch):
    """Send even small spaces down the tree, or even large ones through the list."""
    few = 1 if request.param == "tree" else 1 << 20
    monkeypatch.setattr(averaging, "FEW_MODELS", few)
    monkeypatch.setattr(stacking, "FEW_MODELS", few)
    return request.param
