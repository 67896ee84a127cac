"""How often `compare` names a winner, when there is one and when there is none.

python -m benchmarks.verdicts [--quick]
"""

import argparse
from collections.abc import Callable, Iterator

import numpy as np

import modelavg as mv
from modelavg.comparison import Comparison
from modelavg.simulation.papers.clarke import COMPLEX

_ROWS = 100

Design = Callable[[np.random.Generator], Comparison]


def equally_good(rng: np.random.Generator) -> Comparison:
    x1, x2, noise = rng.standard_normal((3, _ROWS))
    rows = {"x1": x1, "x2": x2, "y": x1 + x2 + noise}
    return mv.compare("y ~ .", rows, ["y ~ x1", "y ~ x2"], intervals=False)


def nested_and_equally_good(rng: np.random.Generator) -> Comparison:
    """The slope gains just what it costs to estimate. Here the folds overlap most."""
    x, noise = rng.standard_normal((2, _ROWS))
    rows = {"x": x, "y": x / np.sqrt(0.9 * _ROWS - 3) + noise}
    return mv.compare("y ~ x", rows, ["full", "intercept"], intervals=False)


def off_the_list(rng: np.random.Generator, drawn: bool) -> Comparison:
    """Table 5 of Clarke (2003): the truth has every square and product, and no model does."""
    x1, x2, x3 = rng.standard_normal((3, _ROWS))
    slopes = rng.standard_normal(6) if drawn else np.ones(6)
    y = rng.normal(slopes @ [x1**2, x2**2, x3**2, x1 * x2, x2 * x3, x1 * x3])
    rows, formulas = {"x1": x1, "x2": x2, "x3": x3, "y": y}, [f"y ~ {m}" for m in COMPLEX["M3"]]
    return mv.compare(formulas, rows, ["stack", "bma"], intervals=False)


_DESIGNS: dict[str, tuple[Design, int, str]] = {
    "`y ~ x1`, `y ~ x2`: equally good": (equally_good, 1000, "y ~ x1"),
    "`y ~ x`, `y ~ 1`: equally good": (nested_and_equally_good, 1000, "full"),
    "S4, BMA on M3; slopes of 1": (lambda rng: off_the_list(rng, False), 200, "stack"),
    "S4, BMA on M3; slopes from N(0, 1)": (lambda rng: off_the_list(rng, True), 200, "stack"),
}


def lines(quick: bool) -> Iterator[str]:
    yield "| Two methods | Runs | First has the lower loss | First is named | Second is named |"
    yield "|---|--:|--:|--:|--:|"
    for label, (design, runs, first) in _DESIGNS.items():
        results = [design(np.random.default_rng(run)) for run in range(10 if quick else runs)]
        lower = np.array([result.table.index[0] == first for result in results])
        named = np.array([result.winner is not None for result in results])
        shares = (f"{flags.mean():.1%}" for flags in (lower, named & lower, named & ~lower))
        yield f"| {label} | {len(results):,} | {' | '.join(shares)} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a few runs, to check that it works")
    for line in lines(parser.parse_args().quick):
        print(line, flush=True)
