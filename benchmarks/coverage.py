"""How often 90% and 95% prediction intervals hold a new response, in simulation.

There are 12 normal covariates, each correlated 0.5 with the next, and the list is all subsets. Each
run draws its own coefficients and rows; at n = 200, where coverage varies less, there are half as
many runs. Every method has its defaults. The exit status is 1 if a coverage is over 2 points from
nominal; a stack may overcover at n = 30, and refine has no target.
"""

import sys
from argparse import Namespace
from functools import partial

import numpy as np
import pandas as pd

import modelavg as mv
from benchmarks import studies

_COLUMNS = 12
_NEW_ROWS = 200
_LEVELS = (0.9, 0.95)
_TOLERANCE = 0.02
_TRUTHS = {
    "bma": ("sparse", "dense"),
    "stack": ("sparse", "dense", "off the list", "heavy tails"),
    "refine": ("sparse", "off the list"),
}


def _rows(truth: str, n: int, rng: np.random.Generator) -> pd.DataFrame:
    places = np.arange(_COLUMNS)
    correlation = 0.5 ** np.abs(places[:, None] - places)
    x = rng.multivariate_normal(np.zeros(_COLUMNS), correlation, n, method="cholesky")
    if truth == "dense":
        mean = x @ rng.normal(0, 0.5, _COLUMNS)
    else:
        a, b, c = x.T[rng.permutation(_COLUMNS)[:3]]
        terms = [a, b, c, a**2, b * c] if truth == "off the list" else [a, b, c]
        mean = rng.normal(size=len(terms)) @ terms
    noise = rng.standard_t(3, n) if truth == "heavy tails" else rng.normal(size=n)
    return pd.DataFrame(x).add_prefix("x").assign(y=mean + noise)


def _coverages(method: str, truth: str, n: int, rng: np.random.Generator) -> list[float]:
    rows = _rows(truth, n + _NEW_ROWS, rng)
    fit, new = getattr(mv, method)("y ~ .", rows[:n], n_jobs=1), rows[n:]
    intervals = (fit.predict_interval(new, level) for level in _LEVELS)
    return [new.y.between(limits.lower, limits.upper).mean() for limits in intervals]


def main() -> int:
    chosen = studies.options("coverage", __doc__, runs=200)
    studies.print_header("Method", "Truth", "n", *(f"Nominal {x:.0%}" for x in _LEVELS), "Target")
    missed = False
    for method, truths in _TRUTHS.items():
        for truth, n in ((truth, n) for truth in truths for n in (30, 200)):
            if chosen.only not in (name := f"{method}, {truth}, {n}"):
                continue
            own = chosen if n == 30 else Namespace(**vars(chosen) | {"runs": chosen.runs // 2})
            covered = studies.replicate(partial(_coverages, method, truth, n), name, own)
            excess = covered.mean(axis=0) - _LEVELS
            most = np.inf if (method, n) == ("stack", 30) else _TOLERANCE
            met = bool(np.all((excess >= -_TOLERANCE) & (excess <= most)))
            result = "none" if method == "refine" else "met" if met else "MISSED"
            missed |= result == "MISSED"
            cells = [studies.with_error(100 * column, ".1f") for column in covered.T]
            studies.print_row([method, truth, n, *cells, result])
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
