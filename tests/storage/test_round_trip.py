"""A loaded result answers as the one that was saved."""

import dataclasses
import datetime
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.sparse import issparse
from sklearn.model_selection import TimeSeriesSplit

import modelavg as mv
from modelavg._parallel import Workers

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.normal(size=(48, 3)), [f"r{i}" for i in range(48)], list("abc"))
DATA = DATA.assign(
    f=["u", "v", "w"] * 16,
    g=np.arange(48) // 4,
    w=RNG.integers(1, 4, 48),
    y=1 + DATA.a - DATA.b**2 + RNG.normal(size=48),
    z=np.where(DATA.a + RNG.logistic(size=48) > 0, "yes", "no"),
    k=RNG.poisson(np.exp(DATA.a / 2)),
)
NEW = DATA.iloc[:6].assign(a=lambda rows: rows.a.mask(rows.index == "r2") * 0.9)
COV = pd.DataFrame([[1, 0.3], [0.3, 2]], list("ba"), list("ba"))
SPLINES = "bs(a, df=4) + cr(b, df=3, constraints='center') + poly(c, 2) + scale(w):C(f, 'v')"
FEW_STEPS = mv.MCMC(mc_error=0.05)

bma, stack = partial(mv.bma, data=DATA, n_jobs=1), partial(mv.stack, data=DATA, n_jobs=1)
FITS = {
    "bma": lambda: bma("y ~ a * f + b", always="b", precision="w", offset="c"),
    "transforms": lambda: bma(f"log(y + 20) ~ {SPLINES}", prior="bic"),
    "priors": lambda: bma(
        "y ~ a + b", prior=[mv.Normal(cov=COV), mv.StudentT(4), mv.GPrior(9), mv.HyperG(4)]
    ),
    "formulas": lambda: bma(["y ~ 0 + f + a", "y ~ 0 + a:f"], prior=mv.Normal(2, sigma=1)),
    "no terms": lambda: bma("y ~ 1"),
    "sampled": lambda: bma("y ~ a + b + c + f + w", search=FEW_STEPS),
    "best": lambda: bma("y ~ a + b + f", model_prior=mv.Dilution()).best(),
    "logistic": lambda: bma("z ~ a + b + f", family="binomial", positive="no"),
    "poisson": lambda: bma("k ~ a + b", family="poisson", offset="c", counts="w"),
    "stack": lambda: stack("y ~ a + b + f", cv=4, groups="g", precision="w"),
    "local": lambda: stack("y ~ a + b + c", search="local"),
    "in time": lambda: stack("y ~ a + b", cv=TimeSeriesSplit(3), models=[["a"], ["a", "b"]]),
    "mallows": lambda: stack("y ~ a + b + c", loss="mallows", always="a").median(),
    "logistic stack": lambda: stack("z ~ a + b", family="binomial", cv=3, models="single"),
    "refine": lambda: mv.refine("y ~ a + b", DATA, max_rounds=2, n_jobs=1),
    "compare": lambda: mv.compare("y ~ a + b + f", DATA, cv=3, n_jobs=1).recommended,
    "equal": lambda: mv.compare("y ~ a + b", DATA, ["equal", "intercept"], cv=3).recommended,
}


@pytest.fixture
def again(tmp_path):
    def round_trip(fit):
        fit.save(tmp_path / "fit.mavg")
        return mv.load(tmp_path / "fit.mavg", n_jobs=1)

    return round_trip


def assert_same_fields(first, second):
    """Fails when a record gains a field that files do not keep."""
    if isinstance(first, Workers | pd.Index) or hasattr(first, "sampled"):
        return
    if issparse(first):
        assert (first != second).nnz == 0
    elif dataclasses.is_dataclass(first) and not hasattr(first, "label"):
        for field in dataclasses.fields(first):
            if (type(first).__name__, field.name) != ("Design", "notes"):
                assert_same_fields(getattr(first, field.name), getattr(second, field.name))
    else:
        np.testing.assert_equal(first, second)


def assert_same_answers(fit, loaded):
    asked = {"level": 0.8, "draws": 9}
    np.testing.assert_allclose(loaded.predict(NEW), fit.predict(NEW), rtol=1e-12)
    for kind in ("observation", "mean"):
        limits = (one.predict_interval(NEW, kind=kind, **asked) for one in (loaded, fit))
        assert_frame_equal(*limits, rtol=1e-9)
    assert_frame_equal(loaded.coef_interval(**asked), fit.coef_interval(**asked), rtol=1e-9)
    for table in ("coef", "models", "joint_inclusion", "coef_given_inclusion"):
        assert_frame_equal(getattr(loaded, table), getattr(fit, table), rtol=1e-9)
    assert (str(loaded), loaded.call) == (str(fit), fit.call)


@pytest.mark.filterwarnings("ignore::modelavg.DataWarning")
@pytest.mark.parametrize("name", FITS)
def test_every_kind_of_result(name, again):
    fit = FITS[name]()
    loaded = again(fit)
    for part in ("problem", "priors", "outcome", "call"):
        assert_same_fields(getattr(fit._fit, part), getattr(loaded._fit, part))
    if (training := fit._refits.training) is not None:
        assert loaded._refits.training.method == training.method
    assert_same_answers(fit, loaded)
    assert_frame_equal(loaded.checks(), fit.checks())
    assert_frame_equal(loaded.model_coef(), fit.model_coef())
    assert_frame_equal(loaded.observed(NEW), fit.observed(NEW))
    for single in ("best", "median"):
        assert_frame_equal(getattr(loaded, single)().coef, getattr(fit, single)().coef)
    assert_same_answers(fit, again(fit.without_data()))


def test_a_loaded_stack_can_still_be_questioned(again):
    fit = stack("y ~ a + b + c")
    loaded = again(fit)
    assert loaded.why_zero("c").reason == fit.why_zero("c").reason
    assert_frame_equal(*(one.weight_stability(0.8, draws=9) for one in (loaded, fit)))
    assert_frame_equal(*(one.best().predict_interval(NEW) for one in (loaded, fit)))


def test_a_file_without_data_has_no_row_and_says_what_it_lacks(tmp_path):
    def size(fit):
        fit.save(tmp_path / "fit")
        return (tmp_path / "fit").stat().st_size

    many = pd.DataFrame(np.random.default_rng(1).normal(size=(5000, 3)), columns=list("aby"))
    assert size(mv.bma("y ~ .", many, prior="g")) < 20_000
    assert size(mv.stack("y ~ .", many).without_data()) < 20_000
    with pytest.raises(mv.InputError, match="needs the stack's rows"):
        mv.load(tmp_path / "fit").predict_interval(NEW)


def test_refine_resumes_from_a_file(again):
    fit = FITS["refine"]()
    loaded = again(fit)
    assert_frame_equal(loaded.path, fit.path)
    resumed = (mv.refine("y ~ a + b", DATA, resume=one, max_rounds=1) for one in (loaded, fit))
    assert_frame_equal(*(one.path for one in resumed))


def test_saving_what_was_loaded_gives_the_same_bytes(tmp_path):
    FITS["transforms"]().save(tmp_path / "first")
    mv.load(tmp_path / "first").save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


@pytest.mark.parametrize(
    "levels",
    [
        [1, 2, 10**18],
        [0.5, 1.0, 2.5],
        [True, False, True],
        ["é", "1", '"{x}"'],
        [b"a", b"\xff", b"c"],
        [Decimal("0.1"), Decimal("0.2"), Decimal(3)],
        [(1, "a"), (1, "b"), (2, "a")],
        [datetime.date(2020, 1, day) for day in (1, 2, 3)],
        [datetime.time(hour) for hour in (1, 2, 3)],
        pd.date_range("2020-03-28", periods=3, tz="Europe/Paris"),
        pd.to_timedelta([1, 2, 3], unit="h"),
        pd.period_range("2020Q1", periods=3, freq="Q"),
        pd.interval_range(0.0, 1.5, 3),
        pd.IntervalIndex.from_breaks([-np.inf, 0, 1, np.inf], "left"),
    ],
    ids=lambda levels: type(levels[0]).__name__,
)
def test_levels_keep_their_type(levels, again):
    data = DATA.assign(f=pd.Categorical(pd.Series(list(levels) * 16)))
    fit = mv.bma("y ~ f", data, models="full", prior="g")
    loaded = again(fit)
    np.testing.assert_allclose(loaded.predict(data), fit.predict(data))
    assert list(loaded.coef.index) == list(fit.coef.index)


def test_the_callers_constants_are_written_out(again):
    shift, knots, order = -2, np.array([-0.5, 0.5]), ("w", "v", "u")  # noqa: F841
    fit = mv.bma("y ~ I(a * shift**2) + bs(b, knots=knots) + C(f, levels=order)", DATA, prior="g")
    np.testing.assert_allclose(again(fit).predict(DATA), fit.predict(DATA))
