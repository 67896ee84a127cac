"""One long enumeration on two Dask workers and on one."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import joblib

import modelavg as mv
from benchmarks import data, ours
from benchmarks.rows import Check, Faster, Row, difference
from benchmarks.timing import Measured, Timed

_ROWS = 200


def two_workers(quick: bool) -> Iterator[Row]:
    pilot_p, least_seconds = (20, 0.1) if quick else (29, 60.0)
    with _cluster(1):
        p = pilot_p
        # Each term doubles the time, and the second pilot is long enough to show the pace.
        for seconds in (least_seconds / 15, 1.05 * least_seconds):
            p += max(0, math.ceil(math.log2(seconds / _enumerate(p).seconds)))
        one = _enumerate(p)
    with _cluster(2):
        two = _enumerate(p)
    mine = Measured("modelavg", {2: two.seconds, 1: one.seconds}, two.answer)
    peer = Measured("one Dask worker", {1: one.seconds}, one.answer)
    checks = [
        difference("inclusion", two.answer.by_term, one.answer.by_term, 0),
        difference("means and sds", two.answer.coef, one.answer.coef, 0),
    ]
    long_enough = Check("shortfall from the least time, s", max(0, least_seconds - one.seconds), 0)
    work = f"`bma`, n {_ROWS}, p {p}, pure noise, two Dask workers of one thread"
    yield Row(work, mine, peer, Faster(1.7), checks, [long_enough], rates=True)


@contextmanager
def _cluster(workers: int) -> Iterator[None]:
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        _enumerate(22)  # so that the workers load the kernels
        yield


def _enumerate(p: int) -> Timed:
    noise = data.regression(0, _ROWS, p, active=0)
    return ours.bma(noise, 2, prior="g", search=mv.Exact(tol=0))


JOBS = {"cluster": two_workers}
