"""Tasks in other processes, on the joblib back end that the user has chosen."""

from __future__ import annotations

import itertools
import pickle
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from threading import Event
from typing import Any, NamedTuple

import joblib

from modelavg._parallel.blas import serial_blas
from modelavg._parallel.parcels import Parcel, pack
from modelavg._parallel.threads import TASKS_AHEAD, enclosing_maps, lagging

_BUNDLE_SECONDS = 0.25  # a round trip takes some milliseconds
_BUNDLE_BYTES = 1 << 22
_BUNDLES_IN_ROUND = 16


def on_backend(
    function: Callable[[Any], Any], tasks: Iterable[Any], count: int, backend: Any, n_jobs: int
) -> Iterator[Any]:
    slots = backend.effective_n_jobs(n_jobs)
    bundles = _Bundles(tasks, most=count // (2 * TASKS_AHEAD * slots))
    run = _on_dask if hasattr(backend, "client") else _in_rounds
    with closing(run(Parcel(function), bundles, backend, slots)) as replies:
        for reply in replies:
            results = pickle.loads(reply.results)
            bundles.adapt(len(results), reply)
            yield from results


class _Reply(NamedTuple):
    results: bytes
    seconds: float
    traffic: int
    """Bytes, both ways."""


class _Bundles:
    """Packs short tasks together. That changes no result, so the clock may decide it."""

    def __init__(self, tasks: Iterable[Any], most: int) -> None:
        self._tasks, self._most, self._size = iter(tasks), most, 1

    def __iter__(self) -> Iterator[bytes]:
        while bundle := list(itertools.islice(self._tasks, self._size)):
            yield pack(bundle)

    def adapt(self, size: int, reply: _Reply) -> None:
        growth = 1 / max(reply.seconds / _BUNDLE_SECONDS, reply.traffic / _BUNDLE_BYTES, 0.25)
        self._size = max(1, min(int(size * growth), self._most))


def _run(function: Parcel, bundle: bytes) -> _Reply:
    """On a worker."""
    call, tasks = function.contents, pickle.loads(bundle)
    started, outside = time.perf_counter(), enclosing_maps.set((Event(),))
    try:
        with serial_blas():
            results = pack([call(task) for task in tasks])
    finally:
        enclosing_maps.reset(outside)
    return _Reply(results, time.perf_counter() - started, len(bundle) + len(results))


def _on_dask(function: Parcel, bundles: Iterable[bytes], backend: Any, slots: int) -> Any:
    """Straight to the back end's client.

    `joblib.Parallel` would scatter the function, and scattered data dies with its worker. As the
    result of a task it is sent once to each worker, and the scheduler can make it again.
    """
    import dask

    client, options = backend.client, {"pure": False, **backend.submit_kwargs}
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
        shared = client.submit(Parcel.itself, function, **options)
    # Dask keeps tasks near their inputs, so each worker is asked for by name until it has a copy.
    threads = {} if "workers" in options else client.nthreads()
    first = (
        {"workers": [address], "allow_other_workers": True}
        for turn in range(TASKS_AHEAD * max(threads.values(), default=0))
        for address, count in threads.items()
        if turn < TASKS_AHEAD * count
    )
    futures = (client.submit(_run, shared, b, **options | next(first, {})) for b in bundles)
    pending: deque[Any] = deque()
    awaited: list[Any] = []
    try:
        for future in lagging(futures, TASKS_AHEAD * slots, pending):
            awaited = [future]
            yield future.result()
    finally:
        for future in (*pending, *awaited, shared):
            future.release()


def _in_rounds(function: Parcel, bundles: Iterable[bytes], backend: Any, slots: int) -> Any:
    """`joblib.Parallel` runs ahead of its reader without limit, so it gets a few at a time."""
    return_as = "generator" if backend.supports_return_generator else "list"
    calls = (joblib.delayed(_run)(function, bundle) for bundle in bundles)
    with joblib.Parallel(slots, backend, batch_size=1, return_as=return_as) as parallel:
        while some := list(itertools.islice(calls, _BUNDLES_IN_ROUND * slots)):
            replies = parallel(some)
            try:
                for reply in replies:  # noqa: UP028 (`yield from` would close it)
                    yield reply
            except GeneratorExit:
                if return_as == "generator":  # if it were closed, it would warn of unread results
                    with suppress(CancelledError):
                        replies.throw(CancelledError())
                raise
