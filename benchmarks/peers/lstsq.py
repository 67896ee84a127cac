"""One least-squares fit of the full model by NumPy."""

import numpy as np

from benchmarks.data import Sample
from benchmarks.timing import Timed, clock


def full_model(sample: Sample, threads: int) -> Timed:
    x = np.column_stack([np.ones(len(sample.y)), sample.x])
    return clock(lambda: np.linalg.lstsq(x, sample.y)[0])
