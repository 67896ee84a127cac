"""Features of the Python interface."""

from functools import partial
from io import BytesIO

import numpy as np
from matplotlib.figure import Figure

import modelavg as mv
from benchmarks.data import log_densities, prior_scales
from benchmarks.sweep.feature import (
    CANDIDATE_PAIRS,
    CANDIDATES,
    NEW_ROWS,
    REPLICATIONS,
    ROWS,
    SUBSETS,
    TERM_PAIRS,
    TERMS,
    Case,
    Feature,
    Size,
)

_USUAL, _SMALL = Size(2000, 14), Size(500, 8)
_WIDE, _GRID = Size(3000, 30), Size(3000, 30, candidates=20)


def _call(verb, family="gaussian", **keywords):
    def prepare(case: Case):
        return partial(getattr(mv, verb), "y ~ .", case.frame(family), family=family, **keywords)

    return prepare


def _prior_grid(verb, family="gaussian", **keywords):
    def prepare(case: Case):
        priors = [mv.Normal(scale) for scale in prior_scales(case.size.candidates)]
        return _call(verb, family, models="full", prior=priors, **keywords)(case)

    return prepare


def _random_formulas(case: Case) -> list[str]:
    rng = np.random.default_rng(case.number)
    chosen = (rng.choice(case.size.terms, 5, replace=False) for _ in range(case.size.candidates))
    return ["y ~ " + " + ".join(f"x{j}" for j in terms) for terms in chosen]


def _formulas(verb):
    return lambda case: partial(getattr(mv, verb), _random_formulas(case), case.frame())


def _geometry(case: Case):
    formulas, frame = _random_formulas(case), case.frame()

    def measure():
        found = mv.geometry(formulas, frame, metric="function")
        return found.summary(), found.representatives(3), found.map()

    return measure


def _simulate(family):
    def prepare(case: Case):
        subsets = "y ~ " + " + ".join(f"x{j + 1}" for j in range(case.size.terms))
        sizes = {"n": case.size.rows, "replications": case.size.replications}
        return partial(mv.simulate, "y ~ x1 + x2", subsets, family=family, **sizes)

    return prepare


def _from_file(extension):
    def prepare(case: Case):
        return partial(mv.bma, "y ~ .", case.written(extension))

    return prepare


def _factors(case: Case):
    frame = case.frame()
    frame["group"] = np.array(list("abcdefgh"))[np.arange(len(frame)) % 8]
    return partial(mv.bma, "y ~ group * x0 + poly(x1, 3) + I(x2**2) + .", frame)


def _of_fit(use, verb="bma", family="gaussian", **keywords):
    """`use` takes a new fit, new rows and a path."""

    def prepare(case: Case):
        fit = _call(verb, family, **keywords)(case)()
        return partial(use, fit, case.new(), case.folder / "output")

    return prepare


def _predict(fit, new, path):
    return fit.predict(new)


def _interval(fit, new, path):
    return fit.predict_interval(new)


def _tables(fit, new, path):
    return fit.joint_inclusion, fit.variance_split, fit.model_coef(), fit.best(), fit.median()


def _save_and_load(fit, new, path):
    fit.save(path)
    return mv.load(path)


def _plots(fit, new, path):
    for kind in ("inclusion", "models", "coefficients", "size", "joint"):
        figure = Figure()
        fit.plot(kind, figure.add_subplot())
        figure.savefig(BytesIO(), format="png")


def _checks(case: Case):
    frame = case.frame()
    return partial(mv.bma("y ~ .", frame, models="nested").checks, frame)


def _weights(rule):
    def prepare(case: Case):
        matrix = log_densities(case.number, case.size.rows, case.size.candidates)
        observed = [matrix[:, ::2].mean(axis=1) + np.sin(matrix[:, 0])] * (rule == "least_squares")
        return partial(getattr(mv.weights, rule), matrix, *observed)

    return prepare


_PREDICTED, _FEW = Size(500, 10, new_rows=100_000), Size(500, 10, new_rows=200)

FEATURES = [
    Feature("bma", _call("bma"), Size(20_000, 18), (ROWS, SUBSETS)),
    Feature("bma, Normal prior", _call("bma", prior=mv.Normal(1)), _USUAL, (ROWS, SUBSETS)),
    Feature("bma, dilution", _call("bma", model_prior=mv.Dilution()), _USUAL, (SUBSETS,)),
    Feature("bma, nested", _call("bma", models="nested"), _WIDE, (ROWS, TERM_PAIRS)),
    Feature("bma, two terms", _call("bma", max_terms=2), _WIDE, (TERM_PAIRS,)),
    Feature("bma, prior grid", _prior_grid("bma"), _GRID, (TERM_PAIRS, CANDIDATES)),
    Feature("bma, formulas", _formulas("bma"), Size(2000, 20, 100), (ROWS, CANDIDATES)),
    Feature("bma, factors", _factors, Size(20_000, 6), (ROWS,)),
    Feature("bma, Parquet in batches", _from_file("parquet"), Size(200_000, 14), (ROWS,)),
    Feature("bma, CSV in batches", _from_file("csv"), Size(30_000, 14), (ROWS,)),
    Feature("bma, exact", _call("bma", search="exact"), Size(1000, 24), (SUBSETS,)),
    Feature("bma, Student-t prior", _call("bma", prior=mv.StudentT(3, 1)), _SMALL, (ROWS, SUBSETS)),
    Feature("bma, MCMC", _call("bma", search="mcmc"), Size(1000, 30), (ROWS, TERM_PAIRS)),
    Feature("bma, binomial", _call("bma", "binomial"), _SMALL, (ROWS, SUBSETS)),
    Feature("bma, Poisson", _call("bma", "poisson"), _SMALL, (ROWS, SUBSETS)),
    Feature(
        "bma, binomial MCMC", _call("bma", "binomial", search="mcmc"), Size(200, 8), (ROWS, SUBSETS)
    ),
    Feature("stack", _call("stack"), Size(500, 12), (ROWS, SUBSETS)),
    Feature(
        "stack, local search", _call("stack", search="local"), Size(500, 20), (ROWS, TERM_PAIRS)
    ),
    Feature("stack, log loss", _call("stack", loss="log"), _SMALL, (ROWS, SUBSETS)),
    Feature("stack, Mallows", _call("stack", loss="mallows"), _SMALL, (ROWS, SUBSETS)),
    Feature("stack, 10 folds", _call("stack", cv=10), _SMALL, (ROWS, SUBSETS)),
    Feature("stack, nested", _call("stack", models="nested"), _WIDE, (ROWS, TERM_PAIRS)),
    Feature("stack, prior grid", _prior_grid("stack"), _GRID, (ROWS, TERM_PAIRS, CANDIDATES)),
    Feature("stack, formulas", _formulas("stack"), Size(2000, 20, 100), (ROWS, CANDIDATES)),
    Feature("stack, binomial", _call("stack", "binomial"), Size(300, 5), (ROWS, SUBSETS)),
    Feature(
        "stack, binomial grid",
        _prior_grid("stack", "binomial", cv=10),
        Size(2000, 10, 10),
        (ROWS, TERM_PAIRS, CANDIDATES),
    ),
    Feature("compare", _call("compare"), Size(200, 6), (ROWS, SUBSETS)),
    Feature("compare, binomial", _call("compare", "binomial"), Size(200, 4), (ROWS,)),
    Feature("refine", _call("refine"), Size(200, 3), (ROWS, TERM_PAIRS)),
    Feature("geometry", _geometry, Size(500, 20, 50), (ROWS, CANDIDATE_PAIRS)),
    Feature(
        "simulate",
        _simulate("gaussian"),
        Size(100, 3, replications=1000),
        (ROWS, SUBSETS, REPLICATIONS),
    ),
    Feature(
        "simulate, binomial",
        _simulate("binomial"),
        Size(100, 3, replications=20),
        (ROWS, REPLICATIONS),
    ),
    *(
        Feature(f"weights.{rule}", _weights(rule), Size(5000, 0, 20), (ROWS, CANDIDATES))
        for rule in ("least_squares", "log_score", "pseudo_bma")
    ),
    Feature("predict", _of_fit(_predict, models="nested"), _PREDICTED, (NEW_ROWS, TERMS)),
    Feature(
        "predict, binomial",
        _of_fit(_predict, family="binomial"),
        Size(500, 6, new_rows=10_000),
        (NEW_ROWS, SUBSETS),
    ),
    Feature("predict_interval", _of_fit(_interval), _FEW, (NEW_ROWS, SUBSETS)),
    Feature(
        "predict_interval, binomial",
        _of_fit(_interval, family="binomial"),
        Size(500, 6, new_rows=200),
        (NEW_ROWS,),
    ),
    Feature(
        "predict_interval, stack",
        _of_fit(_interval, "stack"),
        Size(500, 8, new_rows=1000),
        (ROWS, NEW_ROWS),
    ),
    Feature("coef_interval", _of_fit(lambda fit, *_: fit.coef_interval()), _USUAL, (ROWS, SUBSETS)),
    Feature(
        "coef_interval, stack",
        _of_fit(lambda fit, *_: fit.coef_interval(), "stack"),
        Size(200, 5),
        (ROWS,),
    ),
    Feature("other tables, best, median", _of_fit(_tables), _USUAL, (ROWS, SUBSETS)),
    Feature(
        "inclusion_by_prior",
        _of_fit(lambda fit, *_: fit.inclusion_by_prior()),
        _USUAL,
        (ROWS, SUBSETS),
    ),
    Feature("why_zero", _of_fit(lambda fit, *_: fit.why_zero(["x0"]), "stack"), _SMALL, (ROWS,)),
    Feature(
        "weight_stability",
        _of_fit(lambda fit, *_: fit.weight_stability(), "stack"),
        Size(200, 5),
        (SUBSETS,),
    ),
    Feature("checks", _checks, _WIDE, (ROWS, TERM_PAIRS)),
    Feature("summary", _of_fit(lambda fit, *_: fit.summary(), models="nested"), _WIDE, (TERMS,)),
    Feature("plot, five kinds", _of_fit(_plots, models="nested"), Size(500, 8), (TERM_PAIRS,)),
    Feature(
        "report",
        _of_fit(lambda fit, _, path: fit.report(path), models="nested"),
        Size(500, 8),
        (TERM_PAIRS,),
    ),
    Feature("save and load", _of_fit(_save_and_load), _USUAL, (ROWS, SUBSETS)),
]
