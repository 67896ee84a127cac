"""Skipping subtrees, and resuming from a checkpoint."""

import numpy as np
import pandas as pd
import pytest
from cases import correlated
from numpy.testing import assert_allclose

import modelavg as mv
from modelavg._parallel import Workers
from modelavg.search import block_walk, tree

PRIORS = ["g", "zellner-siow", "robust", "eb-local", "bic", "aicc", mv.Normal(1), ["g", "hyper-g"]]
MODEL_PRIORS = [
    "uniform",
    "beta-binomial",
    mv.Dilution(),
    mv.Bernoulli(0.8),
    mv.BetaBinomial(1, 20),
]


def within_bound(formula, frame, tol, **options):
    whole = mv.bma(formula, frame, search=mv.Exact(tol=0), **options)
    fit = mv.bma(formula, frame, search=mv.Exact(tol=tol), **options)
    bound = fit.diagnostics.skipped_mass
    assert whole.diagnostics.skipped_mass == 0
    assert fit.diagnostics.exact
    assert 1 - whole.models.weight[0] / fit.models.weight[0] - 1e-9 <= bound <= tol
    assert (fit.inclusion - whole.inclusion).abs().max() <= bound + 1e-9
    return fit, whole


@pytest.mark.parametrize("seed", range(40))
def test_the_bound_holds(seed, monkeypatch):
    monkeypatch.setattr(block_walk, "divide", lambda root, sizes, *_: tree.divide(root, sizes, 9))
    rng = np.random.default_rng(seed)
    n = rng.choice([22, 40, 300])
    frame = correlated(seed, n, 13, signal=(2.0, -1.5, 1.0, 0.4), noise=rng.choice([0.3, 1]))
    frame["f"] = rng.permutation(np.arange(n) % 3).astype(str)
    prior, model_prior = PRIORS[seed % 8], MODEL_PRIORS[seed % 5]
    if isinstance(prior, mv.Normal) and isinstance(model_prior, mv.Dilution):
        model_prior = "uniform"
    fit, whole = within_bound(
        "y ~ ." + " + x0:x1 + x2:f" * (seed % 3 == 0),
        frame,
        rng.choice([0.5, 1e-2, 1e-6]),
        prior=prior,
        model_prior=model_prior,
        max_terms=rng.choice([7, 20]),
    )
    assert n < 300 or fit.diagnostics.n_models < whole.diagnostics.n_models


@pytest.mark.filterwarnings("ignore:Perfect fit")
@pytest.mark.parametrize("noise", [1e-3, 1e-7, 0])
def test_near_perfect_fits_and_dependent_columns(noise):
    frame = correlated(1, 50, 10, noise=noise)
    within_bound("y ~ .", frame.assign(both=frame.x0 + frame.x5), 1e-4, prior="g")


def test_intervals_of_a_pruned_search():
    fit, whole = within_bound("y ~ .", correlated(2, 200, 16), 1e-6)
    assert_allclose(fit.coef, whole.coef, atol=1e-5)
    assert_allclose(fit.coef_interval(), whole.coef_interval(), atol=0.01)


def test_forty_five_terms_by_default_tolerance():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1000, 45))
    frame = (
        pd.DataFrame(x).add_prefix("x").assign(y=x[:, 20:].sum(axis=1) / 2 + rng.normal(size=1000))
    )
    one, three = (mv.bma("y ~ .", frame, prior="g", search="exact", n_jobs=n) for n in (1, 3))
    assert 0 <= one.diagnostics.skipped_mass < 1e-10
    assert one.diagnostics.n_models == three.diagnostics.n_models < 2**22
    pd.testing.assert_frame_equal(one.coef, three.coef, check_exact=True)
    # With the sure terms in every model, the rest can be enumerated without skipping.
    sure = mv.Bernoulli([0.5] * 20 + [1 - 1e-12] * 25)
    sampled = mv.bma("y ~ .", frame, prior="g", model_prior=sure, search=mv.MCMC(0.001))
    exact = mv.bma("y ~ .", frame, prior="g", model_prior="uniform", search="exact")
    assert_allclose(exact.inclusion, sampled.inclusion, atol=0.005)


@pytest.mark.parametrize("p", [55, 70])
def test_a_hopeless_job_is_refused(p):
    with pytest.raises(mv.InputError, match=r"would take some .* search='mcmc'"):
        mv.bma("y ~ .", correlated(0, 100, p), search="exact")


def interrupted_after(monkeypatch, count):
    """Also returns a list that gains an entry for each task done."""
    plain, done = Workers.map, []

    def counting(self, function, tasks, label, *rest):
        for result in plain(self, function, tasks, label, *rest):
            if label == "Models":
                if len(done) == count:
                    done.append(None)
                    raise KeyboardInterrupt
                done.append(None)
            yield result

    monkeypatch.setattr(Workers, "map", counting)
    return done


@pytest.mark.parametrize(("family", "p"), [("gaussian", 20), ("binomial", 10)])
def test_resuming_gives_the_unbroken_answer(family, p, tmp_path, monkeypatch):
    frame, path = correlated(3, 80, p).assign(y=lambda rows: rows.y > 2), tmp_path / "run"
    options = {"family": family, "prior": ["g", mv.Normal(1)]}
    done = interrupted_after(monkeypatch, None)
    whole, n_tasks = mv.bma("y ~ .", frame, **options), len(done)
    monkeypatch.undo()
    done = interrupted_after(monkeypatch, n_tasks - 3)
    with pytest.raises(KeyboardInterrupt):
        mv.bma("y ~ .", frame, search=mv.Exact(checkpoint=path), **options)
    fit = mv.bma("y ~ .", frame, search=mv.Exact(checkpoint=path), **options)
    assert len(done) <= n_tasks + 1
    pd.testing.assert_frame_equal(fit.coef, whole.coef, rtol=1e-13)
    pd.testing.assert_frame_equal(fit.models, whole.models)
    pd.testing.assert_frame_equal(fit.coef_interval(), whole.coef_interval(), rtol=1e-12)


def test_another_file_is_never_overwritten(tmp_path):
    frame, path = correlated(3, 80, 10), tmp_path / "run"
    search = mv.Exact(checkpoint=path)
    mv.bma("y ~ .", frame, search=search)
    saved = path.read_bytes()
    for changed, options in ((frame.assign(x4=-frame.x4), {}), (frame, {"prior": "g"})):
        with pytest.raises(mv.InputError, match="other data, settings"):
            mv.bma("y ~ .", changed, search=search, **options)
    assert path.read_bytes() == saved
    for content in (b"", b"y,x\n1,2\n", saved[:-40]):
        path.write_bytes(content)
        with pytest.raises(mv.InputError, match="not a checkpoint"):
            mv.bma("y ~ .", frame, search=search)
        assert path.read_bytes() == content
    with pytest.raises(mv.InputError, match="folder does not exist"):
        mv.bma("y ~ .", frame, search=mv.Exact(checkpoint=tmp_path / "no" / "run"))


def test_a_wide_list_resumes_and_matches_the_closed_form(tmp_path):
    frame, search = correlated(0, 30, 2100), mv.Exact(checkpoint=tmp_path / "wide.npz")
    first, resumed = (
        mv.bma("y ~ .", frame, models="single", prior="g", search=search) for _ in range(2)
    )
    unexplained = 1 - frame.drop(columns="y").corrwith(frame.y) ** 2
    evidence = (1 + 30 * unexplained) ** -14.5
    assert_allclose(first.inclusion, evidence / evidence.sum(), rtol=1e-8)
    assert resumed.coef.equals(first.coef)
