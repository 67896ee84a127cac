"""glmnet's cross-validated logistic ridge, which selects one penalty."""

import numpy as np

from benchmarks.data import Floats, Sample
from benchmarks.peers import r
from benchmarks.timing import Timed


def logistic_ridge(sample: Sample, threads: int, *, scales: Floats, folds: int) -> Timed:
    """Gives `cv_loss` per row for each of the rising `scales`, and fresh rows' `probabilities`."""
    fold = np.empty(len(sample.y), dtype=int)
    for number, (_, test) in enumerate(sample.folds(folds), 1):
        fold[test] = number
    arguments = {"x": sample.x, "y": sample.y, "new": sample.fresh_x}
    return r.run("glmnet", "logistic_ridge", threads, scales=scales, fold=fold, **arguments)
