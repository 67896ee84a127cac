"""The peak memory of a whole process that runs one `bma`."""

import subprocess
import sys
from pathlib import Path

from benchmarks import data, ours
from benchmarks.timing import environment


def peak_megabytes(n: int, p: int, active: int = 0, correlation: float = 0.0) -> float:
    command = [sys.executable, "-m", __name__, *map(str, (n, p, active, correlation))]
    root = Path(__file__).parents[1]
    return float(subprocess.check_output(command, cwd=root, env=environment(2))) / 1e6


def peak_bytes() -> int:
    # On Linux, getrusage would report the parent's peak where that is the higher.
    status = Path("/proc/self/status")
    if status.exists():
        return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # bytes, on macOS


if __name__ == "__main__":
    n, p, active = map(int, sys.argv[1:4])
    ours.bma(data.sparse_truth(0, n, p, active, float(sys.argv[4])), 2, prior="g")
    print(peak_bytes())
