"""Designs with far more columns than rows."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import modelavg as mv
from modelavg.design import aliasing
from modelavg.design.build import build_design
from modelavg.design.problem import prepare


def wide_frame(n, p):
    rng = np.random.default_rng(0)
    columns = {f"x{j}": rng.normal(size=n) for j in range(p)}
    return pd.DataFrame({"y": rng.normal(size=n), **columns})


@pytest.mark.parametrize("always", [None, ["x7", "f"]])
def test_the_reduction_holds_the_cross_products_without_constants_and_copies(always):
    data = wide_frame(20, 100).assign(f=list("abcd") * 5, g=list("dcba") * 5, one=1.0)
    data = data.assign(twice=2 * data.x50 + 1e6)
    design, _ = build_design("y ~ .", data)
    problem = prepare(design, "gaussian", always=always)

    rows = problem.reduction.scaling.augmented(design.sample)
    factor = problem.reduction.factor
    assert factor.shape == (20, 105)
    assert not np.tril(factor, -1).any()
    np.testing.assert_allclose(factor.T @ factor, rows.T @ rows, atol=1e-11)
    assert set(problem.dropped_columns) == {"one", "twice", "g[T.b]", "g[T.c]", "g[T.d]"}


def test_memory_is_linear_in_the_columns():
    data = wide_frame(10, 3000)
    tracemalloc.start()
    design, encoder = build_design("y ~ .", data)
    prepare(design, "gaussian", always="x1")
    encoder.encode(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000**2  # a square matrix would need this much even for flags


def test_each_of_many_copies_is_compared_once(monkeypatch):
    rare = {f"s{j}": np.arange(30) == j % 3 for j in range(300)}
    design, _ = build_design("y ~ .", (wide_frame(30, 300) + 1e9).join(pd.DataFrame(rare)))
    calls, project = [], aliasing.project
    monkeypatch.setattr(aliasing, "project", lambda *args: calls.append(1) or project(*args))
    assert prepare(design, "gaussian").space.names[300:] == ("s0", "s1", "s2")
    assert len(calls) < 330


def test_copies_of_rows_cap_a_model_as_counts_do():
    data = wide_frame(7, 10)
    repeated = mv.bma("y ~ .", data.loc[data.index.repeat(3)])
    counted = mv.bma("y ~ .", data, counts=np.full(7, 3))
    assert "7 distinct rows" in " ".join(str(repeated).split())
    pd.testing.assert_frame_equal(repeated.coef, counted.coef)
