"""Seeds, the result's frames and plots, and what is refused."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest

import modelavg as mv
from modelavg.plots.style import blank_axes
from modelavg.simulation import BMA, Candidates, Covariates, Decay, Mixture, Random, Stack, Truth

LIST = ["y ~ x1", "y ~ x2"]
ODD = r"$\bad{<b>$"


@pytest.fixture(scope="module")
def study():
    truths = {ODD: "y ~ x1 + x2", "fixed": Truth("y ~ x1 + x2", 1)}
    return mv.simulate(truths, LIST, ["bma", "stack", Stack(cv=4)], n=[20, 40], replications=100)


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({}, 600),
        ({"family": "poisson"}, 20),
        ({"candidates": Candidates("y ~ x1 + x2", always="x1")}, 20),
    ],
)
def test_one_seed_gives_one_answer(options, count):
    def losses(**more):
        given = {"truth": "y ~ x1 + x2", "candidates": LIST, "n": 30, "replications": count}
        return mv.simulate(**given | options | more).losses

    alone = losses(n_jobs=1)
    pd.testing.assert_frame_equal(alone, losses(n_jobs=3), check_exact=True)
    assert not np.allclose(alone.value, losses(random_state=1).value)
    assert losses(replications=5).value.tolist() == pytest.approx(
        alone.value[alone.replication < 5].tolist()
    )


def test_the_frames_follow_from_the_losses(study):
    keys = ["truth", "candidates", "n", "method", "loss"]
    grouped = study.losses.groupby(keys, sort=False).value
    assert study.risks.risk.tolist() == pytest.approx(grouped.mean().tolist())
    assert study.risks.se.tolist() == pytest.approx(grouped.sem().tolist())
    own, base = (
        grouped.get_group(("fixed", "candidates", 40, m, "prediction")).to_numpy()
        for m in ("bma", "stack")
    )
    row = (
        study.differences("stack")
        .set_index(keys)
        .loc["fixed", "candidates", 40, "bma", "prediction"]
    )
    assert [row.difference, row.se] == pytest.approx(
        [(own - base).mean(), pd.Series(own - base).sem()]
    )
    jackknife = (own.sum() - own) / (base.sum() - base)
    assert row.ratio == pytest.approx(own.mean() / base.mean())
    assert row.ratio_se == pytest.approx(jackknife.std() * 99**0.5, rel=0.02)
    assert list(study.table()) == ["bma", "stack", "stack(cv=4)"]


def test_deciles_split_by_the_size_of_a_true_coefficient(study):
    deciles = study.deciles("x2").query("n == 20 and method == 'bma' and loss == 'coefficient'")
    sizes = np.array([abs(study.replication(at, truth=ODD, n=20).truth.x2) for at in range(100)])
    smallest = np.argsort(sizes)[:10]
    assert deciles.truth.tolist() == [ODD] * 10
    assert deciles["size"].iloc[0] == pytest.approx(sizes[smallest].mean())
    assert deciles.risk.iloc[0] == pytest.approx(study.losses.value[smallest].mean())


@pytest.mark.parametrize(
    ("kind", "lines"), [("risks", 6), ("differences", 4), ("ratios", 4), ("deciles", 4)]
)
def test_plots_draw_each_line_and_keep_names_as_text(study, kind, lines):
    ax = study.plot(kind, blank_axes(), term="x1", loss="prediction")
    ax.figure.savefig(io.BytesIO(), format="png", dpi=30)
    assert len(ax.containers) == lines


def test_cells_without_a_numeric_key_are_plotted_side_by_side():
    found = mv.simulate({"a": "y ~ x1", "b": "y ~ x2"}, LIST, n=20, replications=5)
    ax = found.plot(ax=blank_axes())
    assert [label.get_text() for label in ax.get_xticklabels()] == ["a", "b"]
    assert ax.containers[1].lines[0].get_ydata().tolist() == pytest.approx(
        found.table()["stack"].tolist()
    )


def test_a_study_prints_and_pickles(study):
    assert ODD in repr(pickle.loads(pickle.dumps(study)))
    assert "<b>" not in study._repr_html_()


def test_formulas_may_call_the_users_functions_on_any_thread():
    def hinge(values):
        return np.maximum(values, 0)

    listed = Candidates("y ~ hinge(x1) + x2", always="x2")
    found = mv.simulate(Truth("y ~ hinge(x1)", 2), listed, "bma", n=400, replications=20, n_jobs=2)
    assert found.risks.risk.max() < 0.05


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"truth": "z ~ x1"}, "named y"),
        ({"truth": "y ~ age"}, "no column 'age'"),
        ({"truth": "y ~ .", "candidates": "y ~ ."}, "Give covariates"),
        ({"truth": "y ~ poly(x1, 2)"}, "must be one column"),
        ({"truth": "y ~ log(x1)"}, r"log\(x1\)"),
        ({"truth": "y ~ log(x1 + 5)"}, "must take any number"),
        ({"truth": Truth("y ~ x1 + x2", [1])}, "1 coefficients for its 2 terms"),
        ({"truth": Truth("y ~ 0 + x1", intercept=1)}, "has no intercept"),
        ({"truth": Truth("y ~ 1", Decay(0.5))}, "at least one term"),
        ({"truth": Truth("y ~ x1", noise=2), "family": "binomial"}, "noise is only"),
        ({"truth": Truth("y ~ x1", 40), "family": "poisson"}, "smaller coefficients"),
        ({"truth": Truth("y ~ x1", [0], intercept=-30), "family": "binomial"}, "0.*same in every"),
        ({"covariates": Covariates(3, -0.9)}, "not positive definite"),
        ({"covariates": Covariates(2, [[1, 0.2], [0.3, 1]])}, "symmetric 2 x 2"),
        ({"methods": ["lasso"]}, "methods must hold"),
        ({"methods": ["bma", BMA()]}, "name of its own"),
        ({"methods": BMA(prior="flat")}, "cannot use prior='flat'"),
        ({"methods": Stack(cv=30)}, "at most the 20 rows"),
        ({"methods": Stack(constraint="none"), "candidates": "y ~ x1 + x2"}, "would leak"),
        ({"n": [20, 2.5]}, "n must be a whole number"),
        ({"n": 3}, "Too few rows"),
        ({"n": 10**9}, "too large"),
        ({"replications": 10**10}, "fewer at a time"),
        ({"losses": "mse"}, "Each loss must be one of"),
        ({"losses": "log", "candidates": "y ~ .", "covariates": 12}, "each candidate's own fit"),
    ],
)
def test_a_faulty_study_is_refused(change, message):
    study = {"truth": "y ~ x1", "candidates": LIST, "n": 20, "replications": 2}
    with pytest.raises(mv.InputError, match=message):
        mv.simulate(**study | change)


@pytest.mark.parametrize(
    "declare",
    [
        lambda: Random(-1),
        lambda: Decay(1),
        lambda: Truth("y ~ x1", ["big"]),
        lambda: Truth("y ~ x1", noise=0),
        lambda: Mixture(LIST, [0.5, 0.6]),
        lambda: Covariates(["a", "y"]),
        lambda: Covariates(["a b"]),
        lambda: Stack(cv=1),
    ],
)
def test_a_faulty_declaration_is_refused(declare):
    with pytest.raises(mv.InputError):
        declare()


def test_faulty_questions_are_refused(study):
    for ask, message in (
        (lambda: study.differences("lasso"), "baseline must be one of"),
        (lambda: study.deciles("x9"), "No truth has a term 'x9'"),
        (lambda: study.replication(0, n=20), "2 cells match"),
        (lambda: study.plot("deciles"), "needs term="),
    ):
        with pytest.raises(mv.InputError, match=message):
            ask()
