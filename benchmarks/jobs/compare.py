"""A whole comparison of ten methods in ten folds, against one fit by BAS."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import modelavg as mv
from benchmarks import data
from benchmarks.peers import bas
from benchmarks.rows import Faster, Row, difference
from benchmarks.timing import Timed, clock, measure, measure_peer


def _compare(sample: data.Sample, threads: int) -> Timed:
    return clock(lambda: mv.compare("y ~ .", sample.frame, n_jobs=threads, progress=False))


def uscrime(quick: bool) -> Iterator[Row]:
    p = 8 if quick else 15
    make = partial(data.uscrime, p=p)
    mine = measure(_compare, make, 3)
    peer = measure_peer(
        "BAS, one JZS fit", partial(bas.average, prior="JZS"), make, 3, warm_up=False
    )
    result, frame = mine.answer, make(0).frame
    held = np.asarray(result.held_out["fold"] == 0)
    alone = mv.bma("y ~ .", frame[~held]).predict(frame[held])
    checks = [
        difference("methods", len(result.table), 10, 0),
        difference("a fold's BMA", result.predictions["bma"][held], alone, 1e-8),
    ]
    yield Row(f"`compare`, UScrime, p {p}", mine, peer, Faster(1), checks)


JOBS = {"compare": uscrime}
