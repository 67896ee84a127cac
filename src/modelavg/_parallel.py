"""Running independent tasks on threads, in an order that does not depend on their timing."""

import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

from modelavg._errors import InputError

Task = TypeVar("Task")
Result = TypeVar("Result")

_SECONDS_BEFORE_BAR = 2.0


@dataclass(frozen=True)
class Workers:
    """How a job may use the machine."""

    threads: int = 1
    progress: bool = False

    @classmethod
    def resolve(cls, n_jobs: int | None, progress: bool | None) -> "Workers":
        """Negative `n_jobs` count back from all cores, as in scikit-learn; `None` is all cores."""
        if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise InputError(
                f"n_jobs must be a whole number other than 0, or None; got {n_jobs!r}."
            )
        threads = n_jobs if n_jobs and n_jobs > 0 else max(1, _cores() + 1 + (n_jobs or -1))
        if progress is None:
            progress = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        return cls(int(threads), progress)

    def map(
        self,
        function: Callable[[Task], Result],
        tasks: Iterable[Task],
        label: str,
        count: int | None = None,
    ) -> Iterator[Result]:
        """Results in the order of the tasks, with only a few in memory at a time.

        Give `count`, the number of tasks or an estimate of it, if they come from a generator.
        """
        if count is None:
            tasks = list(tasks)
            count = len(tasks)
        alone = self.threads == 1 or count == 1
        results = map(function, tasks) if alone else self._threaded(function, tasks)
        return _with_bar(results, count, label) if self.progress else results

    def _threaded(
        self, function: Callable[[Task], Result], tasks: Iterable[Task]
    ) -> Iterator[Result]:
        # Not joblib: its threads poll every 10 ms, which is longer than most of these jobs.
        pool = ThreadPoolExecutor(self.threads)
        pending: deque[Future[Result]] = deque()
        try:
            for task in tasks:
                pending.append(pool.submit(function, task))
                if len(pending) > 4 * self.threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread: its idle threads spin, and would take the cores from ours."""
    with _blas().limit(limits=1):
        yield


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _with_bar(results: Iterator[Result], count: int, label: str) -> Iterator[Result]:
    started, bar = time.monotonic(), None
    with ExitStack() as stack:
        for done, result in enumerate(results, 1):
            if bar is None and done < count and time.monotonic() - started > _SECONDS_BEFORE_BAR:
                from rich.console import Console
                from rich.progress import Progress

                bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
                bar.add_task(label, total=count)
            if bar is not None:
                bar.update(bar.task_ids[0], completed=done)
            yield result
