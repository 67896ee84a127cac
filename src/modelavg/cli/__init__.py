"""The `modelavg` command. This module sets up the process; `app` holds the verbs."""

import gc
import io
import signal
import sys

_SHOW_CURSOR = "\x1b[?25h"


def main() -> None:
    signal.signal(signal.SIGINT, _die_quietly)
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Imports make many objects and little garbage, so collecting is most often time lost.
    gc.set_threshold(500_000)

    from modelavg.cli.app import app

    try:
        app(prog_name="modelavg")
    finally:
        gc.freeze()  # spares the collections at exit


def _die_quietly(number: int, frame: object) -> None:
    """A `KeyboardInterrupt` would wait for the threads, or be swallowed by a compiler callback."""
    if sys.stderr.isatty():
        print(_SHOW_CURSOR, file=sys.stderr, flush=True)  # a progress bar hides it
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
