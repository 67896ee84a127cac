"""The `modelavg` command. This module sets up the process; `app` holds the verbs."""

import gc
import io
import os
import signal
import sys
import threading

_INTERRUPTED = 130
_SECONDS_TO_TIDY_UP = 5.0
_SHOW_CURSOR = "\x1b[?25h"

_interrupted = threading.Event()


def main() -> None:
    signal.signal(signal.SIGINT, _interrupt)
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports make many objects and little garbage, so collecting is most often time lost.
    gc.set_threshold(500_000)
    try:
        from modelavg.cli.app import app

        app(prog_name="modelavg")
    finally:
        if _interrupted.is_set():
            _leave()
        gc.freeze()  # spares the collections at exit


def _interrupt(*_: object) -> None:
    """Unwind, so that no draft file stays, but do not count on it.

    A `KeyboardInterrupt` can wait for threads, or be swallowed by a compiler callback.
    """
    _interrupted.set()
    signal.signal(signal.SIGINT, _leave)
    sys.unraisablehook = _leave
    threading.Timer(_SECONDS_TO_TIDY_UP, _leave).start()
    raise KeyboardInterrupt


def _leave(*_: object) -> None:
    if sys.stderr.isatty():
        print(_SHOW_CURSOR, file=sys.stderr, flush=True)  # a progress bar hides it
    os._exit(_INTERRUPTED)
