"""ArviZ's `compare`, given pointwise scores so that it only has to find the weights."""

import warnings

from benchmarks.data import Floats
from benchmarks.timing import MissingPeer, Timed, clock


def compare(log_density: Floats, threads: int) -> Timed:
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            import arviz
            import xarray
    except ImportError:
        raise MissingPeer("ArviZ is not installed") from None
    scores = {}
    for model, column in enumerate(log_density.T):
        fields = {
            "elpd_loo": column.sum(),
            "se": column.std() * len(column) ** 0.5,
            "p_loo": 0.0,
            "warning": False,
            "loo_i": xarray.DataArray(column.copy()),
            "scale": "log",
        }
        scores[f"m{model}"] = arviz.ELPDData(data=list(fields.values()), index=list(fields))
    run = clock(lambda: arviz.compare(scores, method="stacking"))
    return Timed(run.seconds, run.answer["weight"][list(scores)].to_numpy())
