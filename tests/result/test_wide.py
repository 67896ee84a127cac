"""Past 2,000 columns a result's matrices are sparse, which must not show."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.sparse import issparse

import modelavg as mv

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.normal(size=(40, 2001))).add_prefix("x")
DATA = DATA.assign(y=3 * DATA.x7 + 3 * DATA.x2000 + RNG.normal(size=40))


def test_a_wide_stacks_pairs_are_those_of_its_models(tmp_path):
    fit = mv.stack("y ~ .", DATA, max_terms=3, search="local")
    assert issparse(fit._outcome.joint)
    assert "local search, not certified" in str(fit)
    fit.save(tmp_path / "fit")
    joint = mv.load(tmp_path / "fit").joint_inclusion
    held = np.array([joint.index.isin(terms) for terms in fit.models.terms])
    np.testing.assert_allclose(joint, (held.T * fit.models.weight.to_numpy()) @ held, atol=1e-12)
    assert joint.loc["x7", "x2000"] > 0.5


@pytest.mark.filterwarnings("ignore::modelavg.DataWarning")
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_wide_sampled_average_survives_a_file(family, tmp_path):
    data = DATA if family == "gaussian" else DATA.assign(y=DATA.y > 0)
    search = mv.MCMC(mc_error=0.2)
    fit = mv.bma("y ~ .", data, family=family, prior="g", max_terms=2, search=search)
    assert issparse(fit._outcome.estimate.root)
    assert f"largest mc_error {fit.diagnostics.mc_error.max():.2g}" in str(fit)
    fit.save(tmp_path / "fit")
    loaded = mv.load(tmp_path / "fit")
    assert_frame_equal(loaded.predict_interval(data[:3]), fit.predict_interval(data[:3]))
    for table in ("coef", "variance_split", "joint_inclusion"):
        assert_frame_equal(getattr(loaded, table), getattr(fit, table))
    np.testing.assert_allclose(loaded.model_coef(1).iloc[0].sum(), fit.best().coef["mean"].sum())
