"""loo's `stacking_weights`."""

from benchmarks.data import Floats
from benchmarks.peers import r
from benchmarks.timing import Timed


def stacking_weights(log_density: Floats, threads: int) -> Timed:
    run = r.run("loo", "stacking", threads, log_density=log_density)
    return Timed(run.seconds, run.answer.weights)
