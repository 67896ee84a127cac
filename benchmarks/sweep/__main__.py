"""Time each public feature at a usual size and at ten times that, and print a Markdown table.

A row is flagged if its time grows by over twice the factor that the job needs. The exit status
is 1 if a feature fails or a row is flagged.
"""

import argparse
import itertools
import math
import os
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import modelavg as mv
from benchmarks import machine
from benchmarks.sweep import command, estimators, library
from benchmarks.sweep.feature import Case, Feature, Size

_FEATURES = [*library.FEATURES, *estimators.FEATURES, *command.FEATURES]
_HEADER = ("Feature", "Usual size", "Seconds", "Grown by", "Seconds", "Growth", "Needed", "Flag")
_SLACK = 2
"""Data that outgrow a cache cost more for each cell."""
_MOST_REPEATS, _SECONDS_FOR_REPEATS = 3, 0.5
_QUICK_JOB, _MOST_CELLS = 0.15, 40_000_000

Clock = Callable[[], float]

_case_numbers = itertools.count()


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="only features whose name starts with one of these"
    )
    parser.add_argument(
        "--quick", action="store_true", help="small sizes, with no flags for growth"
    )
    parser.add_argument("--cpu", action="store_true", help="processor time, for a busy machine")
    arguments = parser.parse_args()
    for start in arguments.names:
        if not any(feature.name.startswith(start) for feature in _FEATURES):
            parser.error(
                f"no feature starts with {start!r}: {'; '.join(f.name for f in _FEATURES)}"
            )

    warnings.simplefilter("ignore", mv.DataWarning)
    clock = _processor_time if arguments.cpu else time.perf_counter
    print(machine.processor_line(), machine.python_line(), sep="\n", end="\n\n")
    print(_line(_HEADER), _line(("---",) * len(_HEADER)), sep="\n")
    flagged = False
    for feature in _FEATURES:
        if feature.name.startswith(tuple(arguments.names) or ""):
            for row in _rows(feature, clock, arguments.quick):
                flagged |= bool(row[-1])
                print(_line(row), flush=True)
    return int(flagged)


def _rows(feature: Feature, clock: Clock, quick: bool) -> Iterator[tuple[str, ...]]:
    size = feature.usual.quick() if quick else feature.usual
    try:
        _once(feature, size.quick(), clock)  # compiles and imports
        usual = _seconds(feature, size, clock)
        lead = (feature.name, str(size), f"{usual:.3g}")
        for growth in feature.growths[: 1 if quick else None]:
            larger, before = size, usual
            for label in (growth.label, "and again")[: growth.steps]:
                larger = growth.grow(larger)
                after = _seconds(feature, larger, clock)
                limit = math.inf if quick else _SLACK * growth.needed * before
                if after > limit:  # the first use of so much memory can cost more than the job
                    after = min(after, _seconds(feature, larger, clock))
                factors = f"{after / before:.1f}", f"{growth.needed:g}"
                yield (
                    *lead,
                    label,
                    f"{after:.3g}",
                    *factors,
                    "grows too fast" if after > limit else "",
                )
                lead, before = ("", "", ""), after
                # Fixed costs hide the growth of a quick job, so that takes a second step.
                if quick or after > _QUICK_JOB or growth.grow(larger).cells > _MOST_CELLS:
                    break
    except Exception as error:  # one broken feature should not lose the others' results
        traceback.print_exc()
        yield (feature.name, str(size), *[""] * 5, f"failed: {type(error).__name__}")


def _seconds(feature: Feature, size: Size, clock: Clock) -> float:
    """The least of a few timings, or one if it is slow."""
    started, timings = clock(), [_once(feature, size, clock)]
    while len(timings) < _MOST_REPEATS and clock() - started < _SECONDS_FOR_REPEATS:
        timings.append(_once(feature, size, clock))
    return min(timings)


def _once(feature: Feature, size: Size, clock: Clock) -> float:
    with TemporaryDirectory() as folder:
        call = feature.prepare(Case(next(_case_numbers), size, Path(folder)))
        started = clock()
        call()
        return clock() - started


def _processor_time() -> float:
    spent = os.times()
    return time.process_time() + spent.children_user + spent.children_system


def _line(cells: tuple[str, ...]) -> str:
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    sys.exit(main())
