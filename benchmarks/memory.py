"""The peak memory of a whole process that averages every subset of pure noise."""

import subprocess
import sys
from pathlib import Path

from benchmarks import data, ours
from benchmarks.timing import environment


def peak_megabytes(n: int, p: int) -> float:
    command = [sys.executable, "-m", __name__, str(n), str(p)]
    root = Path(__file__).parents[1]
    return float(subprocess.check_output(command, cwd=root, env=environment(2))) / 1e6


def _peak_bytes() -> int:
    # On Linux, getrusage would report the parent's peak where that is the higher.
    status = Path("/proc/self/status")
    if status.exists():
        return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # bytes, on macOS


if __name__ == "__main__":
    ours.bma(data.regression(0, int(sys.argv[1]), int(sys.argv[2]), active=0), 2, prior="g")
    print(_peak_bytes())
