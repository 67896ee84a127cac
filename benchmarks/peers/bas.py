"""BAS, enumerating every subset under a beta-binomial (1, 1) model prior."""

from benchmarks.data import Sample
from benchmarks.peers import r
from benchmarks.timing import Timed


def average(sample: Sample, threads: int, *, prior: str) -> Timed:
    """Gives `inclusion`, `slopes` and `n_models`, under "g-prior", "JZS" or "logistic-bic"."""
    return r.run("BAS", "average", threads, x=sample.x, y=sample.y, prior=prior)


def prediction(sample: Sample, threads: int) -> Timed:
    """Times `predict(se.fit = TRUE)` alone, with g = n. Gives `mean`, `sd` and 95% `limits`."""
    return r.run("BAS", "prediction", threads, x=sample.x, y=sample.y, new=sample.fresh_x)


def sampled(sample: Sample, threads: int, **settings: float) -> Timed:
    """BAS's MCMC under a g-prior. Gives `inclusion`, as frequencies."""
    return r.run("BAS", "sampled", threads, x=sample.x, y=sample.y, **settings)
