"""BMS, enumerating every subset with g = n and a beta-binomial (1, 1) model prior."""

from benchmarks.data import Sample
from benchmarks.peers import r
from benchmarks.timing import Timed


def average(sample: Sample, threads: int) -> Timed:
    """Gives `inclusion`, `slopes` and their `sds`."""
    return r.run("BMS", "average", threads, x=sample.x, y=sample.y)
