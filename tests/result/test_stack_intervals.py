import pickle

import numpy as np
import pandas as pd
import pytest
from cases import correlated
from glm_brute_force import simulated
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.model_selection import KFold, LeaveOneOut, ShuffleSplit, TimeSeriesSplit

import modelavg as mv
from modelavg.result.cv_plus_kernel import pooled_quantile

NEW = correlated(99, 4, 4)


def ranked(values, level):
    """The limit of Barber et al. (2021), equation 11, along axis 1."""
    return np.sort(values, axis=1)[:, int(np.ceil(level * (values.shape[1] + 1) - 1e-9)) - 1]


@pytest.mark.parametrize("which", [lambda fit: fit, mv.Average.best, mv.Average.median])
@pytest.mark.parametrize(
    "options", [{}, {"constraint": "nonnegative"}, {"precision": "w", "offset": "o"}]
)
def test_cv_plus_equals_refitting_by_hand(which, options):
    extra = {"w": lambda d: np.exp(d.x0 / 4), "o": lambda d: d.x1**2 / 5}
    data, new = correlated(1, 40, 4).assign(**extra), NEW.assign(**extra)
    formula, fold = "y ~ x0 + x1 + x2 + x3", np.arange(40) % 4

    def fitted(rows):
        own = fold[rows]
        cv = [(np.flatnonzero(own != k), np.flatnonzero(own == k)) for k in np.unique(own)]
        return which(mv.stack(formula, data[rows], cv=cv, **options))

    centres, errors = [], []
    for k in range(4):
        part, held = fitted(fold != k), data[fold == k]
        centres += [part.predict(new)] * len(held)
        errors += list(
            abs(held.y - part.predict(held)) * (held.w**0.5 if "offset" in options else 1)
        )
    reach = np.outer(new.w**-0.5 if "offset" in options else np.ones(4), errors)
    fit = fitted(fold >= 0)
    table = fit.predict_interval(new, 0.9)
    assert_allclose(table.upper, ranked(np.transpose(centres) + reach, 0.9))
    assert_allclose(table.lower, -ranked(reach - np.transpose(centres), 0.9))
    assert_allclose(table["mean"], fit.predict(new))
    assert_allclose(table.sd, np.sqrt((reach**2).mean(axis=1)))


def test_time_order_uses_only_forward_errors_around_the_final_fit():
    data, cv = correlated(2, 60, 4), TimeSeriesSplit(3)
    fit = mv.stack("y ~ .", data, models="full", cv=cv)
    errors = [
        abs(
            data.y[test]
            - mv.stack("y ~ .", data.iloc[train], models="full").predict(data.iloc[test])
        )
        for train, test in cv.split(data)
    ]
    table = fit.predict_interval(NEW, 0.9)
    assert_allclose(table.upper - fit.predict(NEW), ranked(np.concatenate(errors)[None], 0.9)[0])
    assert_allclose(table.upper + table.lower, 2 * table["mean"])


@pytest.mark.parametrize("seed", range(5))
def test_the_kernel_finds_the_weighted_quantile_among_ties(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, 30, 6)
    scores = np.concatenate([np.sort(rng.integers(0, 9, n)) for n in lengths]).astype(float)
    mass, (centre, spread) = rng.uniform(1, 3, len(scores)), rng.integers(1, 4, (2, 50, 6)) * 1.0
    values = centre.repeat(lengths, axis=1) + spread.repeat(lengths, axis=1) * scores
    starts, below = np.append(0, lengths.cumsum()), np.append(0, mass.cumsum())
    for chance in (0.01, 0.5, 0.93, 0.9999):
        expected = [np.quantile(row, chance, weights=mass, method="inverted_cdf") for row in values]
        assert_allclose(
            pooled_quantile(centre, spread, scores, starts, below, chance * mass.sum()), expected
        )


def test_copies_of_a_row_are_held_out_together():
    data = correlated(3, 40, 4).assign(times=lambda d: 1 + d.index % 3, id=lambda d: d.index)
    formula, pairs = (
        "y ~ x0 + x1 + x2",
        lambda d: [(d.id % 5 != k, d.id % 5 == k) for k in range(5)],
    )
    copies = data.loc[data.index.repeat(data.times)]
    counted = mv.stack(formula, data, counts="times", cv=pairs(data), prior="flat")
    grouped = mv.stack(formula, copies, groups="id", cv=pairs(copies), prior="flat")
    assert_allclose(
        counted.predict_interval(NEW, 0.8), grouped.predict_interval(NEW, 0.8), rtol=0.03
    )


def test_groups_keep_a_memorising_model_from_narrowing_the_interval():
    rng = np.random.default_rng(0)
    people = pd.DataFrame(rng.normal(size=(24, 13))).add_prefix("x").rename(columns={"x0": "y"})
    data = people.loc[people.index.repeat(8)].assign(id=lambda d: d.index)
    data["y"] += rng.normal(0, 0.05, len(data))
    leaky = mv.stack("y ~ . - id", data, models="nested").predict_interval(people, 0.8)
    honest = mv.stack("y ~ .", data, models="nested", groups="id").predict_interval(people, 0.8)
    assert honest.sd.iloc[0] > 0.9 * people.y.std() > 1.1 * leaky.sd.iloc[0]


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_counts_are_covered_by_whole_limits(family):
    data = simulated(family, 4, 2200, 3)
    if family == "binomial":
        data["y"] = np.random.default_rng(0).binomial(12, 1 / (1 + np.exp(-data.x0 / 2)))
    size, given = (12, {"trials": 12}) if family == "binomial" else (1, {})
    fit = mv.stack("y ~ .", data[:200], family=family, **given)
    limits = fit.predict_interval(data[200:], 0.9, **given)[["lower", "upper"]] * size
    assert_allclose(limits, limits.round())
    assert limits.lower.min() >= 0
    assert 0.86 < data.y[200:].between(limits.lower - 1e-9, limits.upper + 1e-9).mean() < 0.95


@pytest.mark.parametrize(
    "options",
    [
        {"cv": 5},
        {"cv": KFold(2)},
        {"cv": LeaveOneOut()},
        {"cv": ShuffleSplit(8, test_size=0.3, random_state=0)},
        {"cv": [(range(30), range(30, 50))]},
        {"loss": "mallows"},
        {"loss": "log", "prior": ["g", mv.Normal(1)], "always": "x0"},
    ],
)
def test_every_way_of_splitting_gives_an_interval_of_about_the_noise(options):
    table = mv.stack("y ~ .", correlated(5, 50, 4), **options).predict_interval(NEW, 0.9)
    assert table.sd.between(0.7, 1.6).all()
    assert ((table.lower < table["mean"]) & (table["mean"] < table.upper)).all()


def test_intervals_do_not_depend_on_row_order_units_or_threads():
    data = correlated(6, 40, 4)
    one = mv.stack("y ~ .", data, n_jobs=1)
    moved = lambda d: d.assign(x0=d.x0 * 1e6 + 1e9)  # noqa: E731
    other = mv.stack("y ~ .", moved(data).sample(frac=1, random_state=1), n_jobs=3)
    for kind in ("observation", "mean"):
        expected = one.predict_interval(NEW, 0.9, kind, draws=20)
        assert_frame_equal(other.predict_interval(moved(NEW), 0.9, kind, draws=20), expected)


def test_a_rare_level_and_a_missing_value():
    data = correlated(7, 40, 4).assign(f=["a"] + ["b", "c", "d"] * 13)
    fit = mv.stack("y ~ x0 + f", data, always="f")
    table = fit.predict_interval(data[:3].assign(x0=[0, np.nan, 1]))
    assert table.notna().all(axis=1).tolist() == [True, False, True]
    assert np.isfinite(fit.coef_interval(0.9, draws=20)).all(axis=None)
    assert fit.predict_interval(data[:0]).shape == (0, 4)


def test_too_few_rows_or_groups_for_the_level():
    data = correlated(8, 40, 4).assign(g=lambda d: d.index % 4)
    with pytest.raises(mv.InputError, match=r"at least 19 .* level=0\.92 or less"):
        mv.stack("y ~ x0", data[:12]).predict_interval(NEW)
    with pytest.warns(mv.DataWarning, match="independent"):
        mv.stack("y ~ x0", data.assign(y=data.y + 9 * data.g**2), groups="g").predict_interval(NEW)


def test_the_bootstrap_of_one_model_has_the_sandwich_spread():
    data = correlated(9, 300, 2)
    x = np.column_stack([np.ones(300), data.x0, data.x1])
    spread = np.linalg.pinv(x) * (data.y - x @ np.linalg.lstsq(x, data.y)[0]).to_numpy()
    fit = mv.stack("y ~ .", data, models="full")
    limits = fit.coef_interval(0.8)
    assert_allclose(limits.upper - limits.lower, 2.563 * np.linalg.norm(spread, axis=1), rtol=0.2)
    with pytest.raises(mv.InputError, match="draws=4,000"):
        fit.coef_interval(0.999)


def test_weight_stability_tells_a_settled_choice_from_an_open_one():
    data = correlated(10, 150, 3, signal=(3,))
    data["twin"] = data.x0 + np.random.default_rng(0).normal(0, 0.01, 150)
    fit = mv.stack("y ~ .", data, models=[["x0"], ["twin"], ["x1"]])
    table = fit.weight_stability(0.9, draws=40).set_index("terms")
    assert table["mean"].sum() == pytest.approx(1)
    assert table.upper[("x1",)] < 0.1 < table["mean"][("twin",)] < 0.9
    by_term = fit.weight_stability(0.9, "term", draws=40)
    assert by_term["mean"]["twin"] == pytest.approx(table["mean"][("twin",)])


def test_without_data_keeps_only_what_was_worked_out():
    data = correlated(11, 40, 4)
    fit = mv.stack("y ~ .", data)
    with pytest.raises(mv.InputError, match="needs the stack's rows"):
        fit.without_data().predict_interval(NEW)
    expected = pickle.loads(pickle.dumps(fit)).predict_interval(NEW)
    data.iloc[:] = 0.0
    assert_frame_equal(fit.predict_interval(NEW), expected)
    assert_frame_equal(fit.without_data().predict_interval(NEW), expected)


def test_the_bootstrap_shows_the_noise_in_a_level_of_one_row():
    frame = correlated(5, 60, 1).assign(f=["rare"] + ["a", "b"] * 29 + ["a"])
    fit = mv.stack("y ~ x0 + f", frame, models="full")
    lower, upper = fit.coef_interval().loc["f[T.rare]"]
    classical = mv.bma("y ~ x0 + f", frame, models="full", prior="bic").coef["sd"]["f[T.rare]"]
    assert upper - lower == pytest.approx(2 * 1.96 * classical, rel=0.2)
