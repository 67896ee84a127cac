"""The processor, thread counts and versions behind a table."""

import os
import platform
from importlib import metadata
from pathlib import Path

import scipy.linalg  # noqa: F401  (loads its BLAS, so that threadpoolctl can see and limit it)
from threadpoolctl import threadpool_info

from benchmarks.peers import r

_PACKAGES = ("modelavg", "numpy", "scipy", "numba", "pandas", "formulaic", "scikit-learn", "arviz")


def processor_line() -> str:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return f"- Processor: {_processor()}, {cores} logical cores available, {platform.system()}"


def python_line() -> str:
    return f"- Python {platform.python_version()}: {', '.join(map(_version, _PACKAGES))}"


def describe() -> str:
    blas = {
        f"{pool['internal_api']} {pool['version']}"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    return "\n".join(
        [
            processor_line(),
            "- Threads: two and one, for jobs and for BLAS. Ratios set modelavg on two against the "
            "peer's better setting.",
            python_line(),
            f"- BLAS in Python: {', '.join(sorted(blas)) or 'unknown'}",
            f"- {r.versions()}",
        ]
    )


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else ():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def _version(package: str) -> str:
    try:
        return f"{package} {metadata.version(package)}"
    except metadata.PackageNotFoundError:
        return f"{package} absent"
