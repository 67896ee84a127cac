import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def data():
    """Twelve rows labelled 100 to 111, so that a label cannot pass for a position."""
    rng = np.random.default_rng(0)
    columns = {
        "y": rng.normal(size=12),
        "b": rng.normal(size=12),
        "a": np.arange(1.0, 13.0),
        "f": list("qprqprqprqpr"),
        "g": list("uuvvuuvvuuvv"),
    }
    return pd.DataFrame(columns, index=range(100, 112))
