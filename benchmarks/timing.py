"""The timing harness: warm medians over fresh data, on two threads and on one."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Any

from threadpoolctl import threadpool_limits

THREADS = (2, 1)


class MissingPeer(Exception):
    """The peer is not installed."""


@dataclass(frozen=True)
class Timed:
    seconds: float
    answer: Any


Contender = Callable[[Any, int], Timed]
"""Takes data and a number of threads, and times only the part that counts."""


@dataclass(frozen=True)
class Measured:
    """Median seconds by number of threads, and the answer to case 0 on two threads."""

    name: str
    seconds: dict[int, float]
    answer: Any

    @property
    def best_threads(self) -> int:
        return min(self.seconds, key=self.seconds.__getitem__)


@dataclass(frozen=True)
class Skipped:
    name: str
    reason: str


def clock(call: Callable[[], Any]) -> Timed:
    started = time.perf_counter()
    answer = call()
    return Timed(time.perf_counter() - started, answer)


def measure(
    contender: Contender,
    make: Callable[[int], Any],
    repeats: int,
    *,
    name: str = "modelavg",
    warm_up: bool = True,
    never_twice: bool = False,
) -> Measured:
    """Time `contender` on `make(0)`, `make(1)` and so on, after warming up on a later case.

    Both thread settings get the same cases, unless `never_twice`. That is for work with a table
    cached by the number of rows, which `make` must then vary with the case.
    """
    if warm_up:
        with threadpool_limits(THREADS[0]):
            contender(make(len(THREADS) * repeats), THREADS[0])
    seconds, answers = {}, []
    for turn, threads in enumerate(THREADS):
        first = turn * repeats if never_twice else 0
        with threadpool_limits(threads):
            runs = [contender(make(first + repeat), threads) for repeat in range(repeats)]
        seconds[threads] = median(run.seconds for run in runs)
        answers.append(runs[0].answer)
    return Measured(name, seconds, answers[0])


def measure_peer(
    name: str,
    contender: Contender,
    make: Callable[[int], Any],
    repeats: int,
    *,
    warm_up: bool = True,
) -> Measured | Skipped:
    """Peers in R need no `warm_up`: each of their processes does its own."""
    try:
        return measure(contender, make, repeats, name=name, warm_up=warm_up)
    except MissingPeer as reason:
        return Skipped(name, str(reason))


def environment(threads: int) -> dict[str, str]:
    """For a subprocess, which threadpoolctl cannot reach."""
    libraries = ("OMP", "OPENBLAS", "MKL", "NUMBA")
    return {**os.environ, **{f"{name}_NUM_THREADS": str(threads) for name in libraries}}
