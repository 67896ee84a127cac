"""Stacks by local search, against the exact ones."""

import numpy as np
import pytest
from cases import correlated
from numpy.testing import assert_allclose

import modelavg as mv
from modelavg.design.build import build_design
from modelavg.design.problem import prepare
from modelavg.search.neighbours import Neighbours


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cv": 5},
        {"loss": "log"},
        {"loss": "mallows"},
        {"prior": [mv.Normal(0.1), mv.Normal(1)]},
        {"max_terms": 4, "always": "x7"},
        {"precision": np.linspace(0.5, 2, 120)},
        {"family": "binomial", "loss": "log"},
    ],
)
def test_it_comes_near_the_optimum_and_claims_nothing(options):
    frame = correlated(1, 120, 10, signal=1 / np.arange(1, 11))
    if "family" in options:
        frame["y"] = frame.y > 2
    exact, local = (mv.stack("y ~ .", frame, search=s, **options) for s in ("exact", "local"))
    assert 1 - 1e-9 < local.diagnostics.objective / exact.diagnostics.objective < 1.005
    assert exact.diagnostics.exact
    assert not local.diagnostics.exact
    assert local.diagnostics.gap == np.inf
    assert "not certified" in str(local)


def test_factors_heredity_and_the_cap_hold():
    frame = correlated(2, 150, 5).assign(f=list("abc") * 50)
    frame["y"] += frame.x0 * (frame.f == "a")
    options = {"formula": "y ~ .**2", "data": frame, "max_terms": 6}
    exact, local = (mv.stack(search=search, **options) for search in ("exact", "local"))
    assert local.diagnostics.objective < 1.01 * exact.diagnostics.objective
    for terms in local.models.terms:
        assert len(terms) <= 6
        assert all(margin in terms for term in terms for margin in term.split(":"))


def test_auto_finds_the_strong_terms_among_hundreds():
    frame = correlated(3, 200, 300, signal=(1, -1, 1, -1))
    fit = mv.stack("y ~ .", frame)
    assert not fit.diagnostics.exact
    assert (fit.term_weight[:4] > 0.9).all()
    assert_allclose(
        mv.stack("y ~ .", frame[::-1], n_jobs=1).coef["mean"], fit.coef["mean"], atol=1e-6
    )


def test_the_guide_prices_each_flip_as_a_refit_would():
    frame, rng = correlated(4, 30, 6), np.random.default_rng(0)
    problem = prepare(build_design("y ~ .", frame)[0], "gaussian", "all", None, None)
    guide, terms, dual = Neighbours(problem), np.arange(6) % 2 == 0, rng.normal(size=32)
    x, y = frame.drop(columns="y").to_numpy(), frame.y.to_numpy()

    def errors(terms):
        design = np.column_stack([np.ones(30), x[:, terms]])
        refits = (np.linalg.lstsq(np.delete(design, i, 0), np.delete(y, i))[0] for i in range(30))
        return (y - np.sum(design * list(refits), axis=1)) / np.linalg.norm(y - y.mean())

    expected = [
        (errors(terms) - errors(terms ^ flip)) @ dual[:30] for flip in np.eye(6, dtype=bool)
    ]
    assert_allclose(guide._gains(terms, dual), expected, atol=1e-6)


def test_terms_that_only_work_together():
    gap = np.random.default_rng(0).normal(size=80)
    frame = correlated(7, 80, 12, signal=(0.0,))
    frame = frame.assign(x1=frame.x0 + 0.01 * gap, y=frame.y + 2 * gap)
    fit = mv.stack("y ~ .", frame, prior="flat", max_terms=5, search="local")
    assert fit.term_weight[["x0", "x1"]].min() > 0.9
