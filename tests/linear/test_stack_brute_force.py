import brute_force as brute
import numpy as np
import pytest
from cases import correlated
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold, LeaveOneGroupOut, ShuffleSplit, TimeSeriesSplit

import modelavg as mv

N, COLUMNS = 20, ["x0", "x1", "x2", "x3"]
COV = np.cov(np.random.default_rng(0).normal(size=(4, 9)))
CLARKE = mv.Normal(1, sigma=1, standardize=False, intercept_scale=1)
PRIORS = [
    *("flat", "g", "zellner-siow", "robust", "eb-local"),
    *(mv.Normal(0.5), mv.Normal(cov=COV), CLARKE),
    ["flat", mv.GPrior(2), mv.Normal(0.2), mv.Normal(2, intercept_scale=1)],
]
SPLITTERS = {
    "loo": None,
    "folds": KFold(3, shuffle=True, random_state=0),
    "forward": TimeSeriesSplit(2, test_size=5),
    "overlapping": ShuffleSplit(2, test_size=4, train_size=13, random_state=0),
}


def listed(prior):
    return prior if isinstance(prior, list) else [prior]


def check(fit, data, models, priors, truth, losses, frame):
    """The objective, the best candidate's loss, and the all-rows fits under the true weights."""
    assert fit.diagnostics.objective == pytest.approx(truth.objective, rel=1e-8)
    assert fit.diagnostics.gap < 1e-8
    assert fit.models.cv_loss.min() == pytest.approx(losses.min(), rel=1e-8)
    fits = [(m, brute.posterior(data, m, prior)) for prior in priors for m in models]
    means = [np.column_stack([data.base, data.x[:, m]]) @ (f.weight @ f.mean) for m, f in fits]
    assert_allclose(fit.predict(frame), truth.weights @ means, atol=1e-5)


@pytest.mark.parametrize("cv", SPLITTERS)
@pytest.mark.parametrize("prior", PRIORS, ids=str)
def test_squared_and_log_loss_equal_literal_refits(prior, cv, monkeypatch):
    frame = correlated(1, N, 5).assign(w=np.random.default_rng(0).uniform(0.5, 2, N))
    data, splitter = brute.Data.of(frame, COLUMNS, ["x4"], precision="w"), SPLITTERS[cv]
    splits = list(splitter.split(frame)) if splitter else brute.leave_one_out(N)
    models = [list(m) for m in brute.subsets(range(4))]
    predictions, densities = brute.held_out(data, models, listed(prior), splits, cv == "forward")
    rows = np.concatenate([test for _, test in splits])
    squared = mv.weights.least_squares(predictions, data.y[rows], counts=data.w[rows])
    errors = data.w[rows] @ (predictions - data.y[rows, None]) ** 2
    for few in (1, 1000):
        monkeypatch.setattr("modelavg.search.stacking.FEW_MODELS", few)
        settings = {"prior": prior, "cv": splitter or "loo", "always": "x4", "precision": "w"}
        check(
            mv.stack("y ~ .", frame, **settings),
            data,
            models,
            listed(prior),
            squared,
            errors,
            frame,
        )
        fit = mv.stack("y ~ .", frame, loss="log", **settings)
        check(
            fit,
            data,
            models,
            listed(prior),
            mv.weights.log_score(densities),
            -densities.sum(0),
            frame,
        )


@pytest.mark.parametrize(
    "constraint", ["simplex", "none", "sum-to-one", "truncated", "nonnegative"]
)
@pytest.mark.parametrize("cv", ["loo", "folds"])
def test_constraints(constraint, cv):
    frame, models = correlated(2, 30, 4), [[0], [1, 2], [0, 1, 3]]
    data, splitter = brute.Data.of(frame, COLUMNS), SPLITTERS[cv]
    splits = list(splitter.split(frame)) if splitter else brute.leave_one_out(30)
    predictions, _ = brute.held_out(data, models, ["flat"], splits)
    y = data.y[np.concatenate([test for _, test in splits])]
    formulas = ["y ~ x0", "y ~ x1 + x2", "y ~ x0 + x1 + x3"]
    fit = mv.stack(formulas, frame, constraint=constraint, cv=splitter or "loo")
    truth = mv.weights.least_squares(predictions, y, constraint)
    assert fit.diagnostics.objective == pytest.approx(truth.objective, rel=1e-9)
    assert_allclose(np.sort(fit.models.weight), np.sort(truth.weights), atol=1e-8)
    means = [
        np.column_stack([data.base, data.x[:, m]]) @ brute.posterior(data, m, "flat").mean[0]
        for m in models
    ]
    assert_allclose(fit.predict(frame), truth.weights @ means, atol=1e-8)


def test_nonnegative_weights_over_all_subsets(route):
    frame, models = correlated(3, N, 4), [list(m) for m in brute.subsets(range(4))]
    data = brute.Data.of(frame, COLUMNS)
    predictions, _ = brute.held_out(data, models, ["flat"], brute.leave_one_out(N))
    truth = mv.weights.least_squares(predictions, data.y, "nonnegative")
    fit = mv.stack("y ~ .", frame, prior="flat", constraint="nonnegative")
    check(fit, data, models, ["flat"], truth, ((predictions - data.y[:, None]) ** 2).sum(0), frame)


@pytest.mark.parametrize("prior", ["flat", mv.GPrior(4), mv.Normal(0.3)], ids=str)
def test_mallows_charges_the_trace_of_the_hat_matrix(prior, route):
    frame = correlated(4, N, 4).assign(w=np.linspace(0.5, 2, N))
    data, residuals, sizes = brute.Data.of(frame, COLUMNS, precision="w"), [], []
    for model in brute.subsets(range(4)):
        fit, z = (
            brute.posterior(data, list(model), prior),
            np.column_stack([data.base, data.x[:, model]]),
        )
        residuals.append(np.sqrt(data.w) * (data.y - z @ fit.mean[0]))
        sizes.append(np.trace(z @ fit.unit_cov[0] @ z.T * data.w))
    residuals = np.array(residuals)
    charge = 2 * brute.posterior(data, [0, 1, 2, 3], "flat").noise_scale[0] * np.array(sizes)
    fit = mv.stack("y ~ .", frame, prior=prior, loss="mallows", precision="w")
    names = brute.subsets(COLUMNS)
    weights = np.bincount([names.index(t) for t in fit.models.terms], fit.models.weight, 16)
    residual = weights @ residuals
    assert fit.diagnostics.objective == pytest.approx(
        residual @ residual + charge @ weights, rel=1e-10
    )
    slopes = 2 * residuals @ residual + charge
    assert slopes.min() == pytest.approx(slopes @ weights, rel=1e-9)


@pytest.mark.parametrize("loss", ["squared", "log"])
@pytest.mark.parametrize("prior", ["flat", mv.Normal(0.5), "hyper-g"], ids=str)
def test_counts_are_repeated_rows_held_out_together(prior, loss, route):
    frame = correlated(5, N, 4).assign(c=np.arange(N) % 4)
    repeated = frame.loc[frame.index.repeat(frame.c)].drop(columns="c")
    fit = mv.stack("y ~ .", frame, prior=prior, loss=loss, counts="c")
    for cv in ("loo", LeaveOneGroupOut()):
        same = mv.stack(
            "y ~ .", repeated, prior=prior, loss=loss, cv=cv, groups=repeated.index.to_numpy()
        )
        assert fit.diagnostics.objective == pytest.approx(same.diagnostics.objective, rel=1e-9)
        assert_allclose(fit.coef, same.coef, atol=1e-6)


@pytest.mark.parametrize("loss", ["squared", "log"])
@pytest.mark.parametrize("cv", ["loo", "folds", "forward"])
def test_ridge_with_more_columns_than_rows(cv, loss):
    frame, splitter = correlated(6, N, 30), SPLITTERS[cv]
    priors, data = [mv.Normal(s) for s in (0.05, 0.3, 20)], brute.Data.of(frame, frame.columns[:-1])
    splits = list(splitter.split(frame)) if splitter else brute.leave_one_out(N)
    predictions, densities = brute.held_out(
        data, [list(range(30))], priors, splits, cv == "forward"
    )
    y = data.y[np.concatenate([test for _, test in splits])]
    losses = -densities.sum(0) if loss == "log" else ((predictions - y[:, None]) ** 2).sum(0)
    fit = mv.stack("y ~ .", frame, models="full", prior=priors, loss=loss, cv=splitter or "loo")
    assert_allclose(
        fit.models.set_index("prior").cv_loss[[p.label for p in priors]], losses, rtol=1e-7
    )


@pytest.mark.parametrize("seed", range(12))
def test_column_generation_equals_solving_on_every_model(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    frame = correlated(seed, 45, 8, noise=2).assign(
        f=rng.choice(list("abc"), 45), rare=np.arange(45) == 3
    )
    settings = {
        "prior": ["flat", "g", mv.Normal(0.5)][seed % 3],
        "loss": ["squared", "log"][seed % 2],
        "cv": ["loo", 4][seed // 2 % 2],
        "max_terms": [2, 4, 12][seed // 4],
    }
    generated = mv.stack("y ~ . + f:x0 + x0:x1", frame, **settings)
    monkeypatch.setattr("modelavg.search.stacking.FEW_MODELS", 1 << 20)
    whole = mv.stack("y ~ . + f:x0 + x0:x1", frame, **settings)
    assert generated.diagnostics.objective == pytest.approx(whole.diagnostics.objective, rel=1e-9)
    assert generated.diagnostics.n_models == whole.diagnostics.n_models
    assert generated.best().models.terms[0] == whole.best().models.terms[0]


def test_the_default_does_not_overfit_pure_noise():
    rng, excess = np.random.default_rng(0), []
    for _ in range(150):
        x, y = rng.normal(size=(14, 16)), rng.normal(size=14)
        fit = mv.stack("y ~ .", {**{f"x{j}": x[:, j] for j in range(16)}, "y": y})
        excess.append([np.sum(fit.coef["mean"] ** 2), y.mean() ** 2])
    stack, mean = 1 + np.mean(excess, axis=0)
    assert stack < 1.5 * mean
