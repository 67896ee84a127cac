"""A feature to time, the sizes to time it at, and its data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars

from benchmarks.data import regression

_QUICK_ROWS = 120
_WRITERS = {
    "csv": lambda frame, path: polars.from_pandas(frame).write_csv(path, float_precision=6),
    "xlsx": partial(pd.DataFrame.to_excel, index=False),
    "parquet": pd.DataFrame.to_parquet,
    "dta": partial(pd.DataFrame.to_stata, write_index=False),
}


@dataclass(frozen=True)
class Size:
    rows: int = 0
    terms: int = 0
    candidates: int = 0
    """Priors, listed models or estimators."""
    new_rows: int = 0
    replications: int = 0

    def __str__(self) -> str:
        parts = (f"{n:,} {axis.replace('_', ' ')}" for axis, n in vars(self).items() if n)
        return ", ".join(parts)

    @property
    def cells(self) -> int:
        return (self.rows + self.new_rows) * max(self.terms, self.candidates)

    def quick(self) -> "Size":
        most = {"rows": max(_QUICK_ROWS, self.rows // 20), "new_rows": _QUICK_ROWS, "candidates": 4}
        most["replications"] = 10
        return replace(self, **{axis: min(getattr(self, axis), n) for axis, n in most.items()})


class Growth(NamedTuple):
    label: str
    grow: Callable[[Size], Size]
    needed: float
    """The factor by which the arithmetic of the job grows, at most."""
    steps: int = 2


def tenfold(axis: str, needed: float = 10, steps: int = 2) -> Growth:
    def grow(size: Size) -> Size:
        return replace(size, **{axis: 10 * getattr(size, axis)})

    return Growth(f"{axis.replace('_', ' ')} x10", grow, needed, steps)


ROWS, CANDIDATES, NEW_ROWS = tenfold("rows"), tenfold("candidates"), tenfold("new_rows")
REPLICATIONS = tenfold("replications")
TERMS = tenfold("terms", steps=1)
TERM_PAIRS = tenfold("terms", needed=100, steps=1)
"""A fit needs the cross-products of its columns."""
CANDIDATE_PAIRS = tenfold("candidates", needed=100, steps=1)
SUBSETS = Growth("candidates x16 (4 more terms)", lambda s: replace(s, terms=s.terms + 4), 16)


@dataclass(frozen=True)
class Case:
    """Fresh data for one timing, so that no cache has seen it, and a folder for its files."""

    number: int
    size: Size
    folder: Path

    def frame(self, family: str = "gaussian") -> pd.DataFrame:
        rows, terms = self.size.rows, self.size.terms
        binary = family == "binomial"
        frame = regression(self.number, rows, terms, active=min(terms, 5), binary=binary).frame
        if family == "poisson":
            frame["y"] = np.random.default_rng(self.number).poisson(np.exp(frame["y"] / 3))
        return frame

    def arrays(self, family: str = "gaussian") -> tuple[np.ndarray, np.ndarray]:
        frame = self.frame(family)
        return frame.drop(columns="y").to_numpy(), frame["y"].to_numpy()

    def written(self, extension: str, frame: pd.DataFrame | None = None) -> Path:
        """The path of `data.<extension>`, which holds the case's own frame by default."""
        path = self.folder / f"data.{extension}"
        _WRITERS[extension](self.frame() if frame is None else frame, path)
        return path

    def new(self) -> pd.DataFrame:
        shape = (self.size.new_rows, self.size.terms)
        values = np.random.default_rng(self.number).standard_normal(shape)
        return pd.DataFrame(values).add_prefix("x")


class Feature(NamedTuple):
    name: str
    prepare: Callable[[Case], Callable[[], Any]]
    """Does what is not timed, and returns what is."""
    usual: Size
    growths: tuple[Growth, ...]
