import numpy as np
import pytest
from cases import formula_of, reference_data, reference_runs
from numpy.testing import assert_allclose

import modelavg as mv


@pytest.mark.parametrize(("case", "run"), reference_runs("[ab]_*"))
def test_bma(case, run, route):
    settings, exact, data = case["settings"], run["exact"], reference_data(case["data"])
    model_prior = run["settings"]["model_prior"]
    fit = mv.bma(
        formula_of(settings),
        data,
        prior=run["settings"]["prior"],
        model_prior=mv.Bernoulli(0.2) if model_prior == "bernoulli" else model_prior,
        always=settings["always_included"],
        precision=settings["weights"],
    )
    assert fit.diagnostics.n_models == settings["n_models"]
    assert list(fit.inclusion.index) == settings["terms"]
    assert_allclose(fit.inclusion, exact["inclusion_prob"], rtol=0, atol=1e-8)
    models = {row.terms: row for row in fit.models.itertuples()}
    for model in exact["top_models"]:
        assert models[tuple(model["terms"])].weight == pytest.approx(model["prob"], abs=1e-8)
        assert models[tuple(model["terms"])].log_bf == pytest.approx(model["log_bf"], abs=1e-7)

    sd = np.array([exact["intercept_sd"], *exact["coef_sd"]])
    assert_allclose(fit.coef["sd"], sd, rtol=1e-6)
    assert (
        np.abs((fit.coef["mean"] - [exact["intercept_mean"], *exact["coef_mean"]]) / sd).max()
        < 1e-6
    )
    new = data.head()
    assert np.abs((fit.predict(new) - exact["pred_mean"]) / exact["pred_sd_mean"]).max() < 1e-6
    assert_allclose(fit.predict_interval(new, kind="mean")["sd"], exact["pred_sd_mean"], rtol=1e-6)
    assert_allclose(fit.predict_interval(new, precision=1)["sd"], exact["pred_sd_new"], rtol=1e-6)


def check_stack(fit, exact, data, response, position):
    models = fit.models.assign(position=[position(row) for row in fit.models.itertuples()])
    assert fit.diagnostics.objective == pytest.approx(exact["objective"], rel=1e-8)
    assert fit.diagnostics.gap < 1e-8
    assert_allclose(
        models.cv_loss, np.take(exact["candidate_objective"], models.position), rtol=1e-8
    )
    if exact["weights_unique"]:
        weights = np.bincount(models.position, models.weight, len(exact["weights"]))
        assert_allclose(weights, exact["weights"], atol=1e-5)
    assert_allclose(
        fit.predict(data.head()), exact["pred_mean"], rtol=0, atol=1e-5 * data[response].std()
    )
    assert position(next(fit.best().models.itertuples())) == np.argmin(exact["candidate_objective"])


@pytest.mark.parametrize(("case", "run"), reference_runs("d_jma_*"))
def test_jackknife_and_mallows(case, run, route):
    settings, data = case["settings"], reference_data(case["data"])
    nested = run["settings"]["candidates"] == "nested"
    loss = "mallows" if run["settings"]["method"] == "mallows" else "squared"
    fit = mv.stack(
        formula_of(settings), data, prior="flat", loss=loss, models="nested" if nested else "all"
    )

    def position(row):
        return (
            len(row.terms) if nested else sum(1 << settings["columns"].index(t) for t in row.terms)
        )

    check_stack(fit, run["exact"], data, settings["response"], position)


@pytest.mark.parametrize(("case", "run"), reference_runs("d_prior_grid_*"))
def test_grids_of_priors(case, run):
    settings, data, ridge = (
        case["settings"],
        reference_data(case["data"]),
        "ridge" in run["settings"]["method"],
    )
    priors = [
        mv.Normal(value**-0.5) if ridge else mv.GPrior(value) for value in run["settings"]["grid"]
    ]
    fit = mv.stack(formula_of(settings), data, models="full", prior=priors)
    labels = [prior.label for prior in priors]
    check_stack(fit, run["exact"], data, settings["response"], lambda row: labels.index(row.prior))
