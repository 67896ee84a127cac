"""Clarke (2003), "Comparing Bayes model averaging and stacking when model approximation error
cannot be ignored", Journal of Machine Learning Research 4, 683-712.

A model is written as in the paper: "1 22 13" is X1, X2 squared, and X1 X3.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from modelavg.priors.coefficients import Normal
from modelavg.simulation.methods import BMA, Candidates, Method, Stack
from modelavg.simulation.papers.records import Run, Study
from modelavg.simulation.result import Simulation
from modelavg.simulation.truth import Mixture, Random, Truth

METHODS: dict[str, Method] = {
    "BMA": BMA(),
    "S1": Stack(cv=5, constraint="none"),
    "S2": Stack(cv=5, constraint="sum-to-one"),
    "S3": Stack(cv=5, constraint="truncated"),
    "S4": Stack(cv=5),
    "CHOICE": BMA(best=True),
}


def prior(sigma: float = 1.0) -> Normal:
    """N(0, 1) on every coefficient, for a known noise sd."""
    return Normal(1 / sigma, sigma=sigma, standardize=False, intercept_scale=1 / sigma)


def _model(terms: str) -> str:
    def spelled(term: str) -> str:
        if not term.isdigit():
            return term
        square = len(term) == 2 and term[0] == term[1]
        return f"I(x{term[0]}**2)" if square else ":".join(f"x{digit}" for digit in term)

    return " + ".join(map(spelled, terms.split()))


def _list(models: str) -> list[str]:
    return [_model(terms) for terms in models.split(";")]


def _power(variable: int, exponent: float) -> str:
    return f"I(sign(x{variable})*abs(x{variable})**{exponent})"


TRIANGLE = _list("1 2 3; 4 5 6; 7 8 9")
CORNERS = {"A": "1 2 3", "B": "1 2 4 7", "C": "1 2 4 x10", "D": "1 2 x10 x11"}
DENSE = _list("11 2 3 4 5; 1 22 3 4 5; 1 2 33 4 5; 1 2 3 44 5; 1 2 3 4 55")
LINEAR = _model("1 2 3 4 5")
BRACKETS = _list(f"1 {_power(2, 0.5)}; 1 22; 2 {_power(1, 0.5)}; 2 11")
SECOND_ORDER = _model("11 22 33 12 23 13")
COMPLEX = {
    "M1": _list(
        "11 22 33 12 23 1 2 3; 11 22 12 23 13 1 2 3; 11 22 33 12 13 1 2 123;"
        "11 22 33 13 23 1 3 123; 11 33 12 23 13 1 2 123; 22 33 12 23 13 1 3 123"
    ),
    "M2": _list(
        "33 12 23 13 1 2; 11 12 23 13 1 123; 11 22 33 12 1 2; 11 22 33 13 1 123;"
        "22 33 12 23 1 2; 11 33 13 12 2 3"
    ),
    "M3": _list("11 22 33 1; 12 23 13 1; 22 33 12 1; 11 22 23 123; 33 12 23 1; 22 12 13 2"),
}
SENSITIVE = {
    "M1": _list("1 2 3; 11 22 33; 12; 23; 13"),
    "M2": _list("1 2 3 11; 1 2 3 22; 1 2 3 33; 1 2 3; 11 22 33 12 23 13"),
}
EXPONENTS = [(a, a, a) for a in (0.8, 0.4, 1.2, 1.6)] + [
    (1, *pair) for pair in ((0.8, 1.2), (1.2, 1.2), (0.8, 0.8), (0.4, 1.6), (1.6, 1.6), (0.4, 0.4))
]
SUBSETS = [_model(" ".join(held)) for size in (1, 2, 3, 4) for held in combinations("1234", size)]
TYPICAL = {"DGM1": "1 2 3 4", "DGM2": "1 2 3 4 12", "DGM3": "1 2 3 4 11", "DGM4": "1 2 3 4 12 11"}


def standard(run: Run, truth: Any, candidates: Any, n: int, **options: Any) -> Simulation:
    """The reading under which the tables hold: centred terms, and N(0, 1) true coefficients."""
    return run(truth, candidates, METHODS, n=n, **({"prior": prior(), "center": True} | options))


def _records(study: Simulation, column: str) -> pd.DataFrame:
    """`column` is a template over the study's keys."""
    risks = study.risks.merge(
        study.differences("BMA"), "left", list(study.risks)[:5], suffixes=("", "_bma")
    )
    own, predicted = (risks[risks.loss == loss] for loss in ("coefficient", "prediction"))
    return pd.DataFrame(
        {
            "column": [column.format(**row) for row in own.to_dict("records")],
            "method": own.method.to_numpy(),
            "risk": own.risk.to_numpy(),
            "se": own.se.to_numpy(),
            "minus_bma": own.difference.to_numpy(),
            "minus_bma_se": own.se_bma.to_numpy(),
            "prediction_risk": predicted.risk.to_numpy(),
            "prediction_se": predicted.se.to_numpy(),
        }
    )


def _table(truth: Any, candidates: Any, n: int, run: Run) -> pd.DataFrame:
    names = [
        key for key, x in (("truth", truth), ("candidates", candidates)) if isinstance(x, Mapping)
    ]
    return _records(standard(run, truth, candidates, n), "/".join(f"{{{key}}}" for key in names))


def _triangle(start: str, coefficient: float, run: Run) -> pd.DataFrame:
    truths = {name: Truth(start + _model(terms), coefficient) for name, terms in CORNERS.items()}
    return _table(truths, [start + model for model in TRIANGLE], 100, run)


def _distances(run: Run) -> pd.DataFrame:
    """The number of terms that are in only one of a truth and a model."""
    rows = [
        (name, model, len(set(_model(terms).split(" + ")) ^ set(model.split(" + "))), 0.0)
        for name, terms in CORNERS.items()
        for model in TRIANGLE
    ]
    return pd.DataFrame(rows, columns=["column", "method", "risk", "se"])


def _powers(exponents: tuple[float, ...]) -> str:
    return " + ".join(_power(at, exponent) for at, exponent in enumerate(exponents, 1))


def _deciles(terms: str, deviant: str, run: Run) -> pd.DataFrame:
    study = standard(run, _model(f"{terms} {deviant}"), SUBSETS, 50, standardize=True)
    frame = study.deciles(_model(deviant), "BMA").query("method in ('S3', 'S4')")
    own, predicted = (frame[frame.loss == loss] for loss in ("coefficient", "prediction"))
    records = own.assign(column=own.decile.astype(str), risk=own.ratio, se=own.ratio_se)
    return records[["column", "method", "risk", "se", "decile"]].assign(
        prediction_risk=predicted.ratio.to_numpy(), prediction_se=predicted.ratio_se.to_numpy()
    )


def _contamination(run: Run) -> pd.DataFrame:
    truths = {
        f"{eta:g}": Mixture([LINEAR, *DENSE[:3]], [eta, *[(1 - eta) / 3] * 3])
        for eta in (0, 0.25, 0.5, 0.75, 1)
    }
    records = _table(truths, DENSE[:3], 50, run)
    return records.assign(eta=records.column.astype(float))


def _small_coefficient(run: Run) -> pd.DataFrame:
    parts, models = [], _list("1; 2; 1 2 3")
    for tau2 in (0.0001, 0.01, 0.1, 1, 10):
        truth = Truth(models[2], [Random(), Random(), Random(tau2**0.5)], intercept=Random())
        matched = Normal(cov=np.diag([1, 1, tau2]), sigma=1, standardize=False, intercept_scale=1)
        lists = {"N(0,1)": models, "N(0,tau2)": Candidates(models, prior=matched)}
        parts.append(_records(standard(run, truth, lists, 50), f"{{candidates}}/{tau2}"))
    return pd.concat(parts).sort_values("column", kind="stable")


def _falling_noise(run: Run) -> pd.DataFrame:
    designs = {
        "table7_DGM2": (TYPICAL["DGM2"], SUBSETS, 50),
        "triangle_D": (CORNERS["D"], TRIANGLE, 100),
    }
    return pd.concat(
        _records(
            standard(
                run, Truth(_model(terms), noise=sd), models, n, prior=prior(sd if known else 1)
            ),
            f"{name}/{'sigma_known' if known else 'fit_assumes_1'}/{sd**2:g}",
        )
        for name, (terms, models, n) in designs.items()
        for known in (True, False)
        for sd in (2, 1, 0.5, 0.1)
    )


def _by_decile(title: str, terms: str, deviant: str) -> Study:
    records, measure = partial(_deciles, terms, deviant), "Coefficient risk over BMA's"
    return Study(
        f"{title}, by decile of its coefficient", records, _MANY, "decile", measure=measure
    )


def _study(title: str, truth: Any, candidates: Any, n: int, replications: int = 20_000) -> Study:
    return Study(title, partial(_table, truth, candidates, n), replications)


_MANY, _FEWER = 20_000, 5_000

STUDIES = {
    "table_1": Study(
        "Table 1, with coefficients of 0.5 and no intercept", partial(_triangle, "0 + ", 0.5), _MANY
    ),
    "table_1_as_printed": Study(
        "Table 1 as stated, with coefficients of 1", partial(_triangle, "", 1.0), _FEWER
    ),
    "table_2": Study(
        "Table 2, distances to the models", _distances, 0, measure="Terms that differ"
    ),
    "table_3": _study("Table 3, density", LINEAR, {f"M{k - 2}": DENSE[:k] for k in (3, 4, 5)}, 50),
    "table_4": _study(
        "Table 4, bracketing",
        "x1 + x2",
        {"M1": BRACKETS[:2], "M2": BRACKETS[2:], "M3": BRACKETS},
        50,
    ),
    "table_5": _study("Table 5, complexity", SECOND_ORDER, COMPLEX, 100),
    "table_6a": _study("Table 6 left, the truth on the list", _model("1 2 3"), SENSITIVE, 100),
    "table_6b": _study(
        "Table 6 right, exponents 1, 0.8, 1.2", _powers((1, 0.8, 1.2)), SENSITIVE, 50
    ),
    "section3_1_4": _study(
        "Section 3.1.4, every triple of exponents",
        {",".join(map(str, triple)): _powers(triple) for triple in [(1, 1, 1), *EXPONENTS]},
        SENSITIVE,
        50,
        _FEWER,
    ),
    "table_7": _study(
        "Table 7, all subsets", {k: _model(v) for k, v in TYPICAL.items()}, SUBSETS, 50
    ),
    "table_8": _by_decile("Table 8, a square", "1 2", "11"),
    "table_9": _by_decile("Table 9, a signed root", "1", _power(1, 0.5)),
    "table_10": _by_decile("Table 10, a product", "1 2", "12"),
    "table_11": _by_decile("Table 11, a truncation", "1", "I(x2*(x2>0))"),
    "appendix_a": Study(
        "Appendix A, the truth off the list with chance eta", _contamination, _MANY, "eta"
    ),
    "section6_tau2": Study("Section 6, by fitted prior and tau^2", _small_coefficient, _MANY),
    "section6_sigma2": Study("Section 6, by design, fit and sigma^2", _falling_noise, _FEWER),
}
