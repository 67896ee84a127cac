"""Running a peer's R script, with JSON in and out. R times the call itself."""

import json
import shutil
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks.timing import MissingPeer, Timed, environment

_HERE = Path(__file__).parent
_PACKAGES = ("BAS", "BMS", "loo", "glmnet", "jsonlite")


def run(package: str, function: str, threads: int, **arguments: Any) -> Timed:
    """Call a function of the package's script. The answer has an attribute for each result."""
    for needed in ("R", "jsonlite", package):
        if needed not in _installed():
            raise MissingPeer(f"{needed} is not installed")
    with TemporaryDirectory() as folder:
        source, sink = Path(folder, "in.json"), Path(folder, "out.json")
        source.write_text(json.dumps(arguments, default=lambda array: array.tolist()))
        script = _HERE / f"{package.lower()}.R"
        done = subprocess.run(
            ["Rscript", _HERE / "harness.R", script, function, source, sink],
            env=environment(threads),
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(f"{package} failed: {done.stderr}")
        results = json.loads(sink.read_text())
    answer = {name: np.asarray(value, dtype=float)[()] for name, value in results.items()}
    return Timed(float(answer.pop("seconds")), SimpleNamespace(**answer))


def versions() -> str:
    found = _installed()
    if not found:
        return "R absent"
    return f"R {found['R']}: " + ", ".join(f"{p} {found.get(p, 'absent')}" for p in _PACKAGES)


@cache
def _installed() -> dict[str, str]:
    if shutil.which("Rscript") is None:
        return {}
    code = (
        'cat("R", format(getRversion()), fill = TRUE); for (p in commandArgs(TRUE)) '
        "if (nzchar(system.file(package = p))) cat(p, format(packageVersion(p)), fill = TRUE)"
    )
    lines = subprocess.check_output(["Rscript", "-e", code, *_PACKAGES], text=True).splitlines()
    return dict(line.split() for line in lines)
