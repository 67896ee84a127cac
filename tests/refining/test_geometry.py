from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import modelavg as mv
from modelavg.model_geometry import representatives

TRIANGLE = ["x1 + x2 + x3", "x4 + x5 + x6", "x7 + x8 + x9"]
SUBSETS = [held for size in range(5) for held in combinations("abcd", size)]


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    a, b, c, d, noise = rng.normal(size=(5, 60))
    return pd.DataFrame({"a": a, "b": 0.8 * a + 0.6 * b, "c": c, "d": d, "y": a + c + noise})


@pytest.mark.parametrize(
    ("truth", "expected"),
    [
        ("x1 + x2 + x3", [0, 6, 6]),
        ("x1 + x2 + x4 + x7", [3, 5, 5]),
        ("x1 + x2 + x4 + x10", [3, 5, 7]),
        ("x1 + x2 + x10 + x11", [3, 7, 7]),
    ],
)
def test_distances_from_the_truths_of_clarkes_triangle(truth, expected):
    triangle = mv.geometry(TRIANGLE)
    assert triangle.distance_to(truth).tolist() == expected
    assert triangle.diameter == 6


def test_spelling_does_not_make_terms_differ():
    spelt = mv.geometry(
        ["y ~ a*b + I(c**2)", "I(c ** 2) + b:a + b + a", ["a", "b", "a:b", "I(c**2)"]]
    )
    assert spelt.diameter == 0


def test_density_grows_along_clarkes_lists():
    names = [f"x{j}" for j in range(1, 6)]
    models = [[f"I({x}**2)" if x == squared else x for x in names] for squared in names]
    lists = [mv.geometry(models[:k]) for k in (3, 4, 5)]
    assert [one.diameter for one in lists] == [4, 4, 4]
    # 1 + 10 + 45 subsets of the ten terms are within two of the truth.
    assert [one.density(names, among=set().union(*models)) for one in lists] == [
        3 / 56,
        4 / 56,
        5 / 56,
    ]
    assert lists[0].density(names) == 3 / (1 + 8 + 28)
    assert lists[0].density(names, radius=1) == 0
    assert mv.geometry(SUBSETS).density() == 1


def test_function_distance_is_the_expected_squared_difference_of_fits(rows):
    models = [["a"], ["b"], ["a", "c"], ["b", "c", "d"], []]
    functions = np.random.default_rng(1).normal(size=(len(rows), 20_000))
    designs = [np.column_stack([np.ones(len(rows)), rows[model]]) for model in models]
    fits = [x @ np.linalg.lstsq(x, functions)[0] for x in designs]
    expected = [[np.mean(np.sum((f - g) ** 2, axis=0)) for f in fits] for g in fits]
    found = mv.geometry(models, rows, metric="function").distances
    np.testing.assert_allclose(found, expected, rtol=0.03)
    assert found.loc["a", "b"] == pytest.approx(2 * (1 - rows.a.corr(rows.b) ** 2))


def test_function_distance_counts_uncorrelated_terms_in_any_units():
    levels = pd.MultiIndex.from_product([[-1.0, 1.0]] * 4, names=list("abcd")).to_frame(index=False)
    levels = levels.assign(a=levels.a * 1e-9, b=levels.b + 1e9)
    found = mv.geometry(SUBSETS, levels, metric="function").distances
    np.testing.assert_allclose(found, mv.geometry(SUBSETS).distances, atol=1e-6)


def test_a_root_and_a_square_bracket_a_line_where_it_is_positive():
    grid = pd.DataFrame({"x": np.linspace(0.1, 3, 30)})
    both = mv.geometry(["sqrt(x)", "I(x**2)"], grid).brackets("x")
    assert both
    assert both.average_error < both.nearest_error
    one_side = mv.geometry(["I(x**2)", "I(x**3)"], grid).brackets("x")
    assert not one_side
    assert one_side.share <= 1 / 30


def test_bracketing_by_fits(rows):
    found = mv.geometry(["a", "c"], rows).brackets(lambda frame: frame.a + frame.c)
    target = (rows.a + rows.c).to_numpy()
    first, second = (np.polyval(np.polyfit(rows[x], target, 1), rows[x]) - target for x in "ac")
    share = second @ (second - first) / np.sum((second - first) ** 2)
    assert found.share == np.mean(first * second <= 0)
    assert found.weights.tolist() == pytest.approx([share, 1 - share])
    mixed = share * first + (1 - share) * second
    assert found.average_error == pytest.approx(np.mean(mixed**2) / target.var())
    assert mv.geometry(["a + c", "d"], rows).brackets(target).nearest_error == 0


@pytest.mark.parametrize("k", [1, 2, 3])
def test_representatives_have_the_least_distortion(k):
    weights = np.random.default_rng(k).dirichlet(np.ones(len(SUBSETS)))

    def distortion(chosen):
        return weights @ [min(len(set(m) ^ set(c)) for c in chosen) for m in SUBSETS]

    found = mv.geometry(SUBSETS, weights=weights).representatives(k)
    assert found.exact
    assert found.distortion == pytest.approx(min(map(distortion, combinations(SUBSETS, k))))
    assert found.distortion == pytest.approx(distortion(found.models.terms))
    assert found.models.weight.sum() == pytest.approx(1)


def test_no_exchange_improves_an_inexact_choice(monkeypatch):
    monkeypatch.setattr(representatives, "_MOST_WORK", 1)
    listed = mv.geometry(SUBSETS, weights=np.random.default_rng(0).dirichlet(np.ones(16)))
    found, distances = listed.representatives(4), listed.distances
    assert not found.exact
    for kept in combinations(found.models.index, 3):
        for other in distances:
            assert distances.loc[[*kept, other]].min() @ listed.weights > found.distortion - 1e-12


def test_a_fit_brings_its_models_and_weights(rows):
    named = rows.rename(columns={"a": "my a"})
    fit = mv.bma("y ~ `my a` * c + I(d**2)", named, prior=["g", "hyper-g"])
    listed = mv.geometry(fit, named)
    assert listed.weights.sum() == pytest.approx(1)
    assert len(listed.weights) == len(fit.models) / 2
    assert listed.distance_to([]) @ listed.weights == pytest.approx(fit.inclusion.sum())
    assert listed.distance_to(fit.models.terms[0]).iloc[0] == 0
    assert "my a + c" in str(listed)


def test_the_map_of_a_flat_list_keeps_its_distances():
    listed = mv.geometry(["1", "a", "b"], weights=[0.2, 0.3, 0.5])
    places = listed.map({"both": "a + b"})
    points = places[["x", "y"]].to_numpy()
    squared = np.sum((points[:, None] - points) ** 2, axis=2)
    np.testing.assert_allclose(squared, [[0, 1, 1, 2], [1, 0, 2, 1], [1, 2, 0, 1], [2, 1, 1, 0]])
    assert sum(places.attrs["shown"]) == pytest.approx(1)


@pytest.mark.parametrize("weights", [[1.0], [0.6, 0.3, 0.1]])
def test_the_plot_shows_weight_as_area_and_names_as_text(weights):
    models = [["$a^$"], ["b"], ["c"]][: len(weights)]
    ax = mv.geometry(models, weights=weights).plot({"$\\truth$": "b"}, ax=Figure().add_subplot())
    ax.figure.draw_without_rendering()
    areas = ax.collections[0].get_sizes()
    np.testing.assert_allclose(areas / areas.sum(), weights)
    assert "$a^$" in ax.get_legend().get_texts()[0].get_text()


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda _: mv.geometry("a + b"), "list of formulas"),
        (lambda _: mv.geometry([]), "list of formulas"),
        (lambda _: mv.geometry(["a"] * 5000), "up to 4,096"),
        (lambda _: mv.geometry(["a", "0 + b"]), "intercept"),
        (lambda _: mv.geometry(["y ~ ."]), "pass data"),
        (lambda _: mv.geometry(["a"], metric="function"), "pass data"),
        (lambda _: mv.geometry(["a"], weights=[1, 2]), "weights must be 1"),
        (lambda _: mv.geometry(["a"]).representatives(2), "k must be"),
        (lambda _: mv.geometry(["a"]).density(radius=-1), "radius"),
        (lambda rows: mv.geometry(["e"], rows), "'e'"),
        (lambda rows: mv.geometry(["a + b"], rows[:3], metric="function"), "more rows"),
        (lambda rows: mv.geometry(["a"], rows).brackets([1, 2]), "function"),
    ],
)
def test_bad_input(rows, action, message):
    with pytest.raises(mv.InputError, match=message):
        action(rows)
