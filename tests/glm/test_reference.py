import numpy as np
import pytest
from cases import formula_of, reference_data, reference_runs
from numpy.testing import assert_allclose

import modelavg as mv


@pytest.mark.filterwarnings("ignore:Overdispersion")
@pytest.mark.parametrize(("case", "run"), reference_runs("c_*"))
def test_bic_averages(case, run):
    settings, exact, data = case["settings"], run["exact"], reference_data(case["data"])
    model_prior = run["settings"]["model_prior"]
    model_prior = mv.Bernoulli(0.2) if model_prior == "bernoulli" else model_prior
    fit = mv.bma(
        formula_of(settings), data, family=settings["family"], prior="bic", model_prior=model_prior
    )
    assert fit.diagnostics.n_models == settings["n_models"]
    assert_allclose(fit.inclusion, exact["inclusion_prob"], rtol=0, atol=1e-6)
    models = {row.terms: row for row in fit.models.itertuples()}
    for model in exact["top_models"]:
        assert models[tuple(model["terms"])].weight == pytest.approx(model["prob"], abs=1e-6)
        assert models[tuple(model["terms"])].log_bf == pytest.approx(model["log_bf"], abs=1e-6)
    sd = np.array([exact["intercept_sd"], *exact["coef_sd"]])
    assert_allclose(fit.coef["sd"], sd, rtol=1e-4)
    assert (
        np.abs(fit.coef["mean"] - [exact["intercept_mean"], *exact["coef_mean"]]) < 1e-5 * sd
    ).all()
    assert_allclose(fit.predict(data.head()), exact["pred_mean"], rtol=1e-5)
    link = fit.predict_interval(data.head(), kind="link")
    assert_allclose(link["sd"], exact["pred_link_sd"], rtol=1e-4)
    assert (np.abs(link["mean"] - exact["pred_link"]) < 1e-5 * link["sd"]).all()
