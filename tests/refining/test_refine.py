from collections import Counter

import numpy as np
import pandas as pd
import pytest

import modelavg as mv
from modelavg.refinement.library import Library
from modelavg.refinement.regression import Regression
from modelavg.refinement.screening import Neighbourhood, screen


def curved(rows):
    return rows.a + rows.b**2 + rows.a * rows.c


def draw(n, mean=curved, seed=0, noise=0.5):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    rows["g"] = rng.choice(list("uvw"), n)
    return rows.assign(y=mean(rows) + noise * rng.normal(size=n))


ROWS, NEW = draw(150), draw(500, seed=1)


def risk(fit, mean=curved):
    return np.mean((fit.predict(NEW) - mean(NEW)) ** 2)


@pytest.fixture(scope="module")
def fit():
    return mv.refine("y ~ .", ROWS)


@pytest.mark.parametrize(
    ("mean", "mark"),
    [
        (lambda r: r.a + r.b**2, "**2"),
        (lambda r: r.a**3, "**3"),
        (lambda r: r.a + r.b * r.c, ") * (c"),
        (lambda r: r.a * r.b * r.c + r.a * r.b, ") * (c"),
        (lambda r: 3 * np.sign(r.a) * np.sqrt(abs(r.a)), "sign(a"),
        (lambda r: 3 * np.maximum(r.b, 0), "maximum(b"),
        (lambda r: 2 * r.a * (r.g == "v"), "a:g"),
    ],
)
def test_each_shape_is_found(mean, mark):
    rows = draw(300, mean)
    fit = mv.refine("y ~ .", rows)
    assert any(mark in term for term in fit.inclusion.index[fit.inclusion > 0.9])
    assert risk(fit, mean) < risk(mv.bma("y ~ .", rows), mean) / 5


def test_a_starting_list_is_left_for_the_truth_between_its_models():
    rows = draw(100, lambda r: r.a + r.c)
    fit = mv.refine(["y ~ a + b", "y ~ c + d"], rows)
    assert fit.models.terms[0] == ("a", "c")


def test_noise_is_not_elaborated():
    fits = [mv.refine("y ~ .", draw(100, lambda r: r.a, seed)) for seed in range(10)]
    assert sum(fit.models.terms[0] == ("a",) for fit in fits) >= 8


def wide(n, p, slopes):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")
    return rows.assign(y=rows.to_numpy()[:, : len(slopes)] @ slopes + rng.normal(size=n))


def test_a_wide_search_does_not_stay_on_the_full_model():
    fit = mv.refine("y ~ .", wide(400, 40, [1.0] * 8))
    assert list(fit.inclusion.index[fit.inclusion > 0.9]) == [f"x{j}" for j in range(8)]
    assert fit.inclusion.sum() < 12


def test_more_columns_than_rows():
    fit = mv.refine("y ~ .", wide(30, 40, [3.0, -3.0]))
    assert fit.models.terms[0] == ("x0", "x1")


def test_many_small_effects_are_kept_as_bma_keeps_them():
    rows = wide(40, 12, [0.35] * 12)
    kept = mv.refine("y ~ .", rows).inclusion.filter(regex=r"^x\d+$").sum()
    assert kept == pytest.approx(mv.bma("y ~ .", rows).inclusion.sum(), abs=1.5)


def test_the_path_accounts_for_every_term(fit):
    path = fit.path
    assert list(path.method) == ["stack"] * (len(path) - 1) + ["bma"]
    terms = set("abcdg")
    for step in path.itertuples():
        terms = terms - set(step.dropped) | set(step.added)
        assert terms == set(step.terms) >= set(step.heaviest)
    assert path.heaviest.iloc[-1] == fit.models.terms[0]
    assert mv.bma("y ~ a", ROWS).path is None


def test_the_summary_owns_up_to_the_search(fit):
    assert "chosen from the data" in " ".join(str(fit).split())
    cut_short = mv.refine("y ~ .", ROWS, max_rounds=1)
    assert len(cut_short.path) == 2
    assert "still improving" in cut_short.diagnostics.notes[-1]


def test_the_call_repeats_the_search(tmp_path):
    fit = mv.refine("y ~ .", ROWS, always="d", max_rounds=2, cv=4, random_state=3)
    fit.save(tmp_path / "fit.mavg")
    loaded = mv.load(tmp_path / "fit.mavg")
    assert (loaded.settings["method"], loaded.settings["formula"]) == ("refine", "y ~ .")
    assert loaded.best().call == f"{fit.call}.best()"
    again = eval(loaded.call, {"mv": mv, "data": ROWS})
    pd.testing.assert_frame_equal(again.path, fit.path)
    np.testing.assert_allclose(again.predict(NEW), fit.predict(NEW))
    assert "resume=...," in mv.refine("y ~ .", ROWS, resume=fit, max_rounds=1).call


def test_the_runners_up_raise_no_alarm(fit):
    assert fit.checks(ROWS).ok.all()


def test_rows_without_a_group_leave_only_the_stacks():
    groups = np.where(ROWS.index < 10, np.nan, ROWS.index // 5)
    assert list(mv.refine("y ~ a + b", ROWS, groups=groups, max_rounds=1).path.rows) == [140, 150]


def test_missing_rows_are_named_once():
    with pytest.warns(mv.DataWarning, match="'a'") as caught:
        mv.refine("y ~ a + b", ROWS.assign(a=ROWS.a.mask(ROWS.index < 3)), max_rounds=1)
    assert len(caught) == 1


def test_resuming_extends_the_path_and_finds_what_more_rows_show():
    def mean(r):
        return curved(r) + 0.1 * r.d**2

    rows = draw(2000, mean)
    first = mv.refine("y ~ .", rows[:60])
    later = mv.refine("y ~ .", rows, resume=first)
    pd.testing.assert_frame_equal(later.path[: len(first.path)], first.path)
    assert set(later.path.rows[len(first.path) :]) == {2000}
    found = [any(t.startswith("I((d") for t in one.models.terms[0]) for one in (first, later)]
    assert found == [False, True]
    assert risk(later, mean) < 0.005


def test_a_saved_result_predicts_and_resumes_alike(tmp_path):
    def named(rows):
        return rows.rename(columns={"a": "my a", "b": "class"})

    rows, new = named(draw(300, lambda r: curved(r) + 3 * np.maximum(r.d, 0))), named(NEW)
    fit = mv.refine("y ~ .", rows[:200])
    fit.save(tmp_path / "fit")
    loaded = mv.load(tmp_path / "fit")
    pd.testing.assert_frame_equal(loaded.path, fit.path)
    pd.testing.assert_frame_equal(loaded.predict_interval(new), fit.predict_interval(new))
    assert str(loaded) == str(fit)
    resumed = [mv.refine("y ~ .", rows, resume=one).predict(new) for one in (fit, loaded)]
    np.testing.assert_array_equal(*resumed)


def test_an_earlier_path_brings_no_code():
    earlier = mv.refine("y ~ a", ROWS)
    earlier.path["terms"] = [("I(a + len(dir()))",)] * len(earlier.path)
    with pytest.raises(mv.InputError, match=r"len|dir"):
        mv.refine("y ~ a", ROWS, resume=earlier)


@pytest.mark.parametrize(
    "change",
    [
        lambda r: r.assign(a=r.a * 1e9, b=r.b * 1e-9, c=r.c + 1e6),
        lambda r: r.iloc[:, ::-1],
        lambda r: r.assign(constant=1.0),
        lambda r: r.assign(copy=2 * r.a),
        lambda r: r.assign(g=r.g.replace("u", "z")),
        lambda r: r.rename(columns={"a": "my a", "b": "b`x", "c": "class", "d": 1}),
        lambda r: r.rename(columns={"a": "I", "b": "sign", "c": "maximum"}),
    ],
    ids=["units", "order", "constant", "copy", "reference", "names", "names of functions"],
)
def test_predictions_do_not_depend_on_the_coding(fit, change):
    changed = mv.refine("y ~ .", change(ROWS)[::-1])
    np.testing.assert_allclose(changed.predict(change(NEW)), fit.predict(NEW), atol=1e-5)


def test_a_file_is_read_like_a_frame(fit, tmp_path):
    ROWS.to_csv(path := tmp_path / "rows.csv", index=False)
    np.testing.assert_allclose(mv.refine("y ~ .", path).predict(NEW), fit.predict(NEW))


def test_counts_are_repeated_rows():
    counts = np.arange(len(ROWS)) % 3
    counted = mv.refine("y ~ .", ROWS, counts=counts)
    repeated = mv.refine("y ~ .", ROWS.loc[ROWS.index.repeat(counts)])
    np.testing.assert_allclose(counted.predict(NEW), repeated.predict(NEW))


def test_always_and_no_intercept_hold_throughout():
    fit = mv.refine("y ~ 0 + a + b + c + d", ROWS, always="d")
    assert all("d" in model for model in fit.path.heaviest)
    assert fit.predict(pd.DataFrame(0.0, [0], list("abcd"))) == [0]
    assert risk(fit) < 0.05


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_other_families(family):
    def mean(r):
        rate = np.exp(1 + 0.5 * r.a - r.b**2)
        return rate if family == "poisson" else rate / (1 + rate)

    rng, rows = np.random.default_rng(0), draw(400)
    rows["y"] = rng.poisson(mean(rows)) if family == "poisson" else rng.binomial(1, mean(rows))
    refined, plain = (f("y ~ a + b + c", rows, family=family) for f in (mv.refine, mv.bma))
    assert risk(refined, mean) < risk(plain, mean) / 5


def test_compare_repeats_the_search_without_the_held_out_rows():
    train, test = np.arange(100), np.arange(100, 150)
    folds = [(train, test), (np.arange(50, 150), np.arange(50))]
    altered = ROWS.assign(y=ROWS.y.where(ROWS.index < 100, 5 * ROWS.d**2))
    seen = [mv.compare("y ~ .", rows, ["refine", "bma"], folds) for rows in (ROWS, altered)]
    np.testing.assert_allclose(*(one.predictions["refine"].loc[test] for one in seen))


def test_screening_agrees_with_fitting_each_neighbour():
    library = Library(
        "y ~ .",
        ROWS,
        dict.fromkeys(("precision", "counts", "offset", "trials", "groups")),
        None,
        [],
    )
    regression, n = Regression(library.design), len(ROWS)
    candidates = library.candidates(library.given)
    model = {*library.given[:2], library.given[4], next(t for t in candidates if t.kind == "root")}
    near = Neighbourhood(regression, library.ordered(model), library.prior)
    screen([near], candidates)

    def score(terms):
        x = np.column_stack([np.ones(n), *(term.columns for term in terms)])
        unexplained = np.linalg.lstsq(x, ROWS.y)[1][0] / (n * ROWS.y.var(ddof=0))
        evidence = -(n - x.shape[1]) * np.log(unexplained) - (x.shape[1] - 1) * np.log(n)
        return evidence / 2 + library.prior.log_mass(Counter(term.kind for term in terms))

    moves = [(model | {term}, value) for term, value in near.added.items()]
    moves += [(model - {term}, value) for term, value in near.dropped.items()]
    moves += [(model - {out} | {term}, value) for (out, term), value in near.swapped.items()]
    moves = [(terms, value) for terms, value in moves if np.isfinite(value)]
    assert len(moves) > 60
    np.testing.assert_allclose([v for _, v in moves], [score(terms) for terms, _ in moves])


def test_each_term_is_what_its_formula_says():
    rows = dict.fromkeys(("precision", "counts", "offset", "trials", "groups"))
    library = Library("y ~ a + b + c", ROWS, rows, None, [])
    terms = library.candidates(library.candidates(library.given))
    assert {term.kind for term in terms} >= {"square", "cube", "product", "triple", "root", "hinge"}
    names = {**vars(np), "I": lambda x: x, **ROWS}
    for term in terms:
        np.testing.assert_allclose(term.columns[:, 0], eval(term.text, names), atol=1e-12)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_rounds": 0}, "max_rounds"),
        ({"family": "gamma"}, "family"),
        ({"prior": "flat"}, "flat"),
        ({"always": "e"}, "'e'"),
        ({"resume": "fit.json"}, "earlier result of refine"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(mv.InputError, match=message):
        mv.refine("y ~ .", ROWS, **options)


def test_resuming_needs_the_same_variables(fit):
    with pytest.raises(mv.InputError, match="uses 'c', which the formula does not"):
        mv.refine("y ~ a + b", ROWS, resume=fit)
