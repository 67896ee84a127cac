"""Tasks in this process."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextvars import ContextVar
from threading import Event
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

TASKS_AHEAD = 4
"""For each thread: enough to keep it busy while an earlier, slower task is awaited."""

enclosing_maps: ContextVar[tuple[Event, ...]] = ContextVar("enclosing_maps", default=())
"""Within a task: for each map that it is part of, whether that has been given up."""


def in_task() -> bool:
    return bool(enclosing_maps.get())


def in_turn(function: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
    return map(function, _while_wanted(tasks))


def on_threads(
    function: Callable[[Task], Result], tasks: Iterable[Task], threads: int
) -> Iterator[Result]:
    # Not joblib: its threads poll every 10 ms, which is longer than most of these jobs.
    given_up = Event()
    enclosing = (*enclosing_maps.get(), given_up)
    pool = ThreadPoolExecutor(threads, initializer=enclosing_maps.set, initargs=(enclosing,))
    futures = (pool.submit(function, task) for task in _while_wanted(tasks))
    interrupted = False
    try:
        for future in lagging(futures, TASKS_AHEAD * threads, deque()):
            yield future.result()
    except (KeyboardInterrupt, GeneratorExit):
        interrupted = True
        raise
    finally:
        # A thread cannot be stopped. Its task ends by itself, or at the next step of its own maps.
        given_up.set()
        pool.shutdown(wait=not interrupted, cancel_futures=True)


def lagging(futures: Iterator[Future], ahead: int, pending: deque[Future]) -> Iterator[Future]:
    """Each future, once `ahead` later ones have been started. Those wait in `pending`."""
    for future in futures:
        pending.append(future)
        if len(pending) > ahead:
            yield pending.popleft()
    while pending:
        yield pending.popleft()


def _while_wanted(tasks: Iterable[Task]) -> Iterator[Task]:
    for task in tasks:
        if any(given_up.is_set() for given_up in enclosing_maps.get()):
            raise CancelledError
        yield task
