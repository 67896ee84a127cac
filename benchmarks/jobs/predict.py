"""Predicting many rows from a linear fit."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from benchmarks import data, ours
from benchmarks.rows import Row, Within, against, difference
from benchmarks.timing import Timed, clock, measure, measure_peer

_LAYOUTS = {
    "one block by column": lambda x, names: pd.DataFrame(np.asfortranarray(x), None, names),
    "one block by row": lambda x, names: pd.DataFrame(x, None, names, copy=False),
    "separate columns": lambda x, names: pd.DataFrame(
        {name: column.copy() for name, column in zip(names, x.T, strict=True)}, copy=False
    ),
}


def million_rows(quick: bool) -> Iterator[Row]:
    n, p = (50_000, 10) if quick else (1_000_000, 20)
    fitted = ours.bma(data.regression(0, 200, p, active=5), 1).answer
    coef = fitted.coef["mean"]
    intercept, slopes = coef.iloc[0], coef.to_numpy()[1:]
    rows = np.random.default_rng(0).standard_normal((n, p))

    def predict(new: pd.DataFrame, threads: int) -> Timed:
        return clock(lambda: fitted.fit.predict(new))

    def product(x: data.Floats, threads: int) -> Timed:
        return clock(lambda: x @ slopes)

    def judge(mine: data.Floats, theirs: data.Floats) -> list:
        return [difference("predictions", mine, theirs + intercept, 1e-12)]

    for label, lay_out in _LAYOUTS.items():
        new = lay_out(rows, coef.index[1:])
        mine = measure(predict, partial(_same, new), 9)
        peer = measure_peer("`x @ b` in NumPy", product, partial(_same, new.to_numpy()), 9)
        work = f"`predict`, {n:,} rows, p {p}, {label}"
        yield Row(work, mine, peer, Within(5), against(mine, peer, judge))


def _same(rows: object, case: int) -> object:
    """Nothing is remembered between calls, so all cases can share their rows."""
    return rows


JOBS = {"predict-rows": million_rows}
