"""Many rows are multiplied where they lie, so their layout must not matter."""

import numpy as np
import pandas as pd
import pytest

import modelavg as mv

NAMES = [*"abcd", "y", *"efgh"]
ROWS = np.random.default_rng(0).normal(size=(40_000, 9))
FIT = mv.bma("y ~ . + a:b", pd.DataFrame(ROWS[:50], columns=NAMES), prior="g", always="f")


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "view",
    [lambda x: x, lambda x: x[::-1], lambda x: x[:, ::-1], lambda x: x.astype(np.float32)],
    ids=["whole", "upside down", "mirrored", "single precision"],
)
def test_every_layout_gives_the_product(order, view):
    x = view(np.array(ROWS, order=order))
    x[5, 2], x[6, 4] = np.nan, np.nan
    new, coef = pd.DataFrame(x, columns=NAMES, copy=False), FIT.coef["mean"]
    exact = new.astype(float)
    design = exact.assign(**{"Intercept": 1.0, "a:b": exact.a * exact.b})[coef.index]
    found = FIT.predict(new)
    np.testing.assert_allclose(found, design.to_numpy() @ coef.to_numpy(), atol=1e-13)
    assert np.flatnonzero(np.isnan(found)).tolist() == [5]
    x[7, 1] = np.inf
    with pytest.raises(mv.InputError, match="'b' is inf in row 7"):
        FIT.predict(pd.DataFrame(x, columns=NAMES, copy=False))
