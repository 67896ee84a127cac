"""What the simulation studies share: their options, seeded runs, and tables with errors."""

import argparse
import warnings
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from joblib import Parallel, delayed

import modelavg as mv


def options(module: str, description: str, runs: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(f"python -m benchmarks.{module}", description=description)
    parser.add_argument("only", nargs="?", default="", help="just the rows whose name has this")
    parser.add_argument("--runs", type=int, default=runs, help=f"for each row ({runs})")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1, help="processes (all cores)")
    return parser.parse_args()


def replicate(
    run: Callable[[np.random.Generator], Sequence[float]], name: str, chosen: argparse.Namespace
) -> np.ndarray:
    """Runs by results. Each run has its own seed, so the number of processes does not matter."""

    def quietly(number: int) -> Sequence[float]:
        with warnings.catch_warnings(action="ignore", category=mv.DataWarning):
            return run(np.random.default_rng([chosen.seed, number, *name.encode()]))

    return np.array(Parallel(chosen.jobs)(map(delayed(quietly), range(chosen.runs))))


def standard_error(values: np.ndarray) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values)))


def with_error(values: np.ndarray, form: str) -> str:
    return f"{values.mean():{form}} ({standard_error(values):{form.lstrip('+')}})"


def print_row(cells: Iterable[object]) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*names: str) -> None:
    print_row(names)
    print_row(["---"] * len(names))
