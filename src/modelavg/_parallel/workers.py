"""The one place where tasks are spread."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, TypeVar

from modelavg._errors import InputError
from modelavg._parallel.bar import with_bar
from modelavg._parallel.threads import in_task, in_turn, on_threads

Task = TypeVar("Task")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    """How a job may use the machine. It holds no connection, so it outlives any cluster."""

    threads: int = 1
    progress: bool = False
    local: bool = False
    """Whether to keep to this process, even where the user has chosen a joblib back end."""

    @classmethod
    def resolve(cls, n_jobs: int | None, progress: bool | None) -> "Workers":
        """Negative `n_jobs` count back from all cores, as in scikit-learn; `None` is all cores."""
        if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise InputError(
                f"n_jobs must be a whole number other than 0, or None; got {n_jobs!r}."
            )
        threads = n_jobs if n_jobs and n_jobs > 0 else max(1, _cores() + 1 + (n_jobs or -1))
        if n_jobs in (None, -1) and threads == 1 and chosen_backend():
            threads = 2  # a machine of one core can still drive a cluster
        if progress is None:
            progress = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        return cls(int(threads), progress)

    @property
    def here(self) -> "Workers":
        """For tasks that take less time than sending their inputs would."""
        return replace(self, local=True)

    def map(
        self,
        function: Callable[[Task], Result],
        tasks: Iterable[Task],
        label: str,
        count: int | None = None,
    ) -> Iterator[Result]:
        """Results in the order of the tasks, with only a few in memory at a time.

        Give `count`, the number of tasks or an estimate of it, if they come from a generator.

        With more than one thread, tasks go to the joblib back end that the user has chosen, if
        any. Its workers get a copy of `function`, so large inputs belong there and not in the
        tasks, and changes that either side makes to it afterwards are not seen by the other.
        """
        if count is None:
            tasks = list(tasks)
            count = len(tasks)
        if self.threads == 1 or count <= 1:
            results = in_turn(function, tasks)
        elif not (self.local or in_task()) and (chosen := chosen_backend()):
            from modelavg._parallel.cluster import on_backend

            backend, n_jobs = chosen
            results = on_backend(function, tasks, count, backend, n_jobs or self.threads)
        else:
            results = on_threads(function, tasks, self.threads)
        return with_bar(results, count, label) if self.progress and not in_task() else results


def chosen_backend() -> tuple[Any, int | None] | None:
    """The back end and `n_jobs` of an open `joblib.parallel_config`, unless that is threads."""
    if "joblib" not in sys.modules:
        return None

    from joblib.parallel import get_active_backend

    backend, n_jobs = get_active_backend(prefer="threads")
    if getattr(backend, "uses_threads", False) or _on_dask_worker():
        return None
    return backend, n_jobs


def _on_dask_worker() -> bool:
    """As in a grid search. A worker that waited for tasks of its own could starve the cluster."""
    utils = sys.modules.get("distributed.utils")
    return utils is not None and hasattr(utils.thread_state, "execution_state")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
