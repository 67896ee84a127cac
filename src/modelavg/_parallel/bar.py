"""The progress bar, which appears only once a job has proved slow."""

import math
import threading
import time
from collections.abc import Iterator
from datetime import timedelta
from typing import Any, TypeVar

Result = TypeVar("Result")

_SECONDS_BEFORE_BAR = 2.0


def with_bar(results: Iterator[Result], count: int, label: str) -> Iterator[Result]:
    bar = _Bar(count, label)
    # From a timer, so that the bar does not wait for a first slow task.
    timer = threading.Timer(_SECONDS_BEFORE_BAR, bar.show)
    timer.start()
    try:
        for result in results:
            bar.advance()
            yield result
    finally:
        timer.cancel()
        timer.join()
        bar.hide()


class _Bar:
    def __init__(self, count: int, label: str) -> None:
        self._count, self._label = count, label
        self._started = time.monotonic()
        self._done, self._seconds_each = 0, 0.0
        self._display: Any = None

    def advance(self) -> None:
        self._seconds_each = (time.monotonic() - self._started) / (self._done + 1)
        self._done += 1

    def show(self) -> None:
        from rich.console import Console
        from rich.live import Live

        self._display = Live(self, console=Console(stderr=True), transient=True)
        self._display.start(refresh=True)

    def hide(self) -> None:
        if self._display is not None:
            self._display.stop()

    def __rich__(self) -> Any:
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        total = max(self._count, self._done, 1)  # the count may be an estimate
        line = Table.grid(padding=(0, 1))
        bar, share = ProgressBar(total, self._done, width=30), f"{100 * self._done // total}%"
        line.add_row(Text(self._label), bar, share, self._time_left(total))
        return line

    def _time_left(self, total: int) -> str:
        """At the pace of the whole job so far: Rich's own estimate forgets after half a minute."""
        if not self._done:
            return ""
        left = self._started + total * self._seconds_each - time.monotonic()
        return f"{timedelta(seconds=max(1, math.ceil(left)))} left"
