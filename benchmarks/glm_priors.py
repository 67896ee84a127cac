"""Held-out log loss of logistic and Poisson `bma` under each prior, on real data.

The sets are read from statsmodels and from R's MASS, AER, carData and robustbase as installed,
which credit their sources.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

import modelavg as mv
from benchmarks.regret_sets import Real
from benchmarks.studies import options, print_header, print_row, replicate, standard_error

PRIORS = {
    "g": "g",
    "g = n/4": lambda n: mv.GPrior(n / 4),
    "zellner-siow": "zellner-siow",
    "hyper-g": "hyper-g",
    "hyper-g/n": "hyper-g/n",
    "robust": "robust",
    "Normal(1)": mv.Normal(1),
}
SETS = {
    "binomial": (
        Real("MASS", "Pima.te", "type == 'Yes'", "type"),
        Real("MASS", "birthwt", "low", "bwt race"),
        Real("MASS", "biopsy", "`class` == 'malignant'", "class ID"),
        Real("MASS", "Melanoma", "status == 1", "status time"),
        Real("AER", "SwissLabor", "participation == 'yes'", "participation"),
        Real("carData", "Mroz", "lfp == 'yes'", "lfp"),
        Real("robustbase", "foodstamp", "participation"),
        Real("statsmodels", "anes96", "vote", "popul"),
    ),
    "poisson": (
        Real("MASS", "birthwt", "ftv", "bwt low race"),
        Real("MASS", "quine", "Days"),
        Real("AER", "PhDPublications", "articles"),
        Real("AER", "DoctorVisits", "visits", "freepoor freerepat nchronic"),
        Real("AER", "GSS7402", "kids", "agefirstbirth"),
        Real("robustbase", "possumDiv", "Diversity", "aspect"),
        Real("robustbase", "CrohnD", "nrAdvE", "ID"),
        Real("statsmodels", "randhie", "mdvis", "lpi"),
    ),
}
_SIZES = (50, 300)
_MOST_HELD_OUT = 500


def losses(family: str, data: pd.DataFrame, n: int, rng: np.random.Generator) -> list[float]:
    """For each prior, the mean log loss of the averaged probability or rate."""
    rows = data.iloc[rng.permutation(len(data))]
    train, test = rows[:n], rows[n : n + _MOST_HELD_OUT]
    density = (stats.bernoulli if family == "binomial" else stats.poisson).logpmf
    return [-density(test.y, fit.predict(test)).mean() for fit in _fits(family, train)]


def inclusion_of_noise(family: str, rng: np.random.Generator) -> list[float]:
    """For each prior, the mean inclusion probability of columns that have no effect."""
    n = max(_SIZES)
    y = rng.binomial(1, 0.5, n) if family == "binomial" else rng.poisson(2, n)
    data = pd.DataFrame(rng.normal(size=(n, 8))).add_prefix("x").assign(y=y)
    return [fit.inclusion.mean() for fit in _fits(family, data)]


def _fits(family: str, data: pd.DataFrame) -> list[mv.Average]:
    priors = (prior(len(data)) if callable(prior) else prior for prior in PRIORS.values())
    return [mv.bma("y ~ .", data, family=family, prior=prior, n_jobs=1) for prior in priors]


def main() -> None:
    chosen = options("glm_priors", __doc__, runs=12)
    print_header("data", "rows", "columns", "median loss under g", *list(PRIORS)[1:])
    for family, sets in SETS.items():
        changes = []
        for source in (s for s in sets if chosen.only in f"{family} {s.name}"):
            data = source.load()
            for n in (min(size, 2 * len(data) // 3) for size in _SIZES):
                runs = replicate(partial(losses, family, data, n), f"{source.name} {n}", chosen)
                # In logs, since one wild extrapolation of a rate would swamp a plain mean.
                base = np.median(runs[:, 0])
                changes.append(100 * np.log(runs[:, 1:] / runs[:, :1]))
                cells = (f"{change:+.1f}" for change in changes[-1].mean(axis=0))
                print_row([source.name, n, data.shape[1] - 1, f"{base:.3f}", *cells])
        if changes:
            by_run, by_case = np.mean(changes, axis=0).T, np.mean(changes, axis=1).T
            means = (f"{run.mean():+.1f} ({standard_error(run):.1f})" for run in by_run)
            print_row([f"{family}: mean", "", "", "", *means])
            print_row([f"{family}: median", "", "", "", *(f"{np.median(c):+.1f}" for c in by_case)])
            print_row([f"{family}: worst", "", "", "", *(f"{c.max():+.1f}" for c in by_case)])
    print()
    print_header("inclusion of noise", *PRIORS)
    for family in (family for family in SETS if chosen.only in f"{family} noise"):
        runs = replicate(partial(inclusion_of_noise, family), f"{family} noise", chosen)
        print_row([family, *(f"{value:.2f}" for value in runs.mean(axis=0))])


if __name__ == "__main__":
    main()
