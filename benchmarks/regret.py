"""The held-out loss of `compare(...).recommended`, beside four rivals.

    python -m benchmarks.regret [design | held-back] [--quick]

Regret is a method's loss over the lowest of the five on that data set, minus one. The whole
comparison runs on the training rows of every split.
"""

import argparse
import warnings
from collections.abc import Iterator
from itertools import islice

import pandas as pd
from numpy import logspace
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV, LinearRegression, RidgeCV
from sklearn.model_selection import KFold, RepeatedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import modelavg as mv
from benchmarks.regret_sets import HALVES, SETS, Real, Simulated
from benchmarks.timing import MissingPeer

_RUNS = 50
_FEW_ROWS = 150
_RIVALS = {
    "least squares": LinearRegression(),
    "RidgeCV": RidgeCV(logspace(-3, 4, 50)),
    "LassoCV": LassoCV(cv=KFold(5, shuffle=True, random_state=0), max_iter=10_000),
}


def splits(data: Real | Simulated) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    if isinstance(data, Simulated):
        return map(data.draw, range(_RUNS))
    frame = data.load()
    repeats = 3 if len(frame) < _FEW_ROWS else 1
    folds = RepeatedKFold(n_splits=10, n_repeats=repeats, random_state=0).split(frame)
    return ((frame.iloc[train], frame.iloc[test]) for train, test in folds)


def squared_errors(train: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    x, new = train.drop(columns="y"), test.drop(columns="y")
    predictions = {
        name: make_pipeline(StandardScaler(), rival).fit(x, train["y"]).predict(new)
        for name, rival in _RIVALS.items()
    }
    predictions["BMA"] = mv.bma("y ~ .", train).predict(new)
    comparison = mv.compare("y ~ .", train, intervals=False, progress=False)
    predictions["recommended"] = comparison.recommended.predict(new)
    return pd.DataFrame(predictions).sub(test["y"].to_numpy(), axis=0) ** 2


def lines(half: str, quick: bool) -> Iterator[str]:
    names, regrets = [*_RIVALS, "BMA", "recommended"], []
    yield f"| {half.capitalize()} half | {' | '.join(names)} | Lowest loss |"
    yield "|---" + "|--:" * (len(names) + 1) + "|"
    for data in SETS[half]:
        try:
            pairs = islice(splits(data), 1 if quick else None)
        except MissingPeer as reason:
            yield f"| {data.name}: skipped, as {reason} |"
            continue
        loss = pd.concat([squared_errors(*pair) for pair in pairs]).mean()
        regrets.append(loss / loss.min() - 1)
        label = data.name + " (simulated)" * isinstance(data, Simulated)
        yield f"{_row(label, regrets[-1])} {loss.min():.4g} |"
    mean = pd.DataFrame(regrets).mean()
    yield _row("**Mean**", mean) + " |"
    rival = mean.drop("recommended").idxmin()
    ratio = mean["recommended"] / mean[rival]
    yield f"\nMean regret over that of the best rival, {rival}: {ratio:.2f} (target: 0.5).\n"


def _row(label: str, regret: pd.Series) -> str:
    return f"| {label} | {' | '.join(f'{value:.3f}' for value in regret)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("half", nargs="?", choices=HALVES, help="both by default")
    parser.add_argument("--quick", action="store_true", help="one split of each data set")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    for half in [arguments.half] if arguments.half else HALVES:
        for line in lines(half, arguments.quick):
            print(line, flush=True)
