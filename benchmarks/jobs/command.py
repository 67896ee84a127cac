"""The command line from start to exit, beside the imports that it cannot avoid."""

import json
import os
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import modelavg as mv
from benchmarks.rows import Row, Within, difference
from benchmarks.timing import Timed, clock, environment, measure

_COMMAND = [str(Path(sysconfig.get_path("scripts"), "modelavg")), "bma", "uscrime", "--target", "y"]
_IMPORTS = [sys.executable, "-c", "import numba, pandas, formulaic"]


def uscrime(quick: bool) -> Iterator[Row]:
    repeats = 1 if quick else 5
    with TemporaryDirectory() as folder:
        filled = mkdtemp(dir=folder)

        def run(command: list[str], threads: int, kernels: str = filled) -> Timed:
            # Byte-code is compiled once, into a folder that is sure to be writable.
            caches = {"NUMBA_CACHE_DIR": kernels, "PYTHONPYCACHEPREFIX": folder}
            env = environment(threads) | caches | {"PYTHONDONTWRITEBYTECODE": ""}
            with _on_cores(threads):
                return clock(lambda: _output(command, env))

        def from_nothing(command: list[str], threads: int) -> Timed:
            return run(command, threads, mkdtemp(dir=folder))

        printed = json.loads(run([*_COMMAND, "--json"], 2).answer)["inclusion"]
        second = measure(run, lambda _: _COMMAND, repeats)
        first = measure(from_nothing, lambda _: _COMMAND, 1, warm_up=False)
        peer = measure(run, lambda _: _IMPORTS, repeats, name="importing numba, pandas, formulaic")

    expected = mv.bma("y ~ .", mv.datasets.uscrime()).inclusion
    found = [printed[term] for term in expected.index]
    checks = [difference("inclusion from the library's", found, expected, 1e-9)]
    yield Row("`modelavg bma uscrime`, second run", second, peer, Within(2), checks)
    yield Row("`modelavg bma uscrime`, first run, compiling", first, peer, Within(15), checks)


def _output(command: list[str], env: dict[str, str]) -> str:
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{Path(command[0]).name} failed: {done.stderr}")
    return done.stdout


@contextmanager
def _on_cores(count: int) -> Iterator[None]:
    """The command uses every core that it inherits. Only Linux lets us limit them."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


JOBS = {"command": uscrime}
