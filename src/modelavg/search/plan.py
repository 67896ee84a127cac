"""Choosing between enumeration and sampling, from the problem's size and never from the clock."""

from __future__ import annotations

from collections.abc import Sequence

from modelavg._parallel import Workers
from modelavg.families.fitter import Fitter
from modelavg.search.averaging import Averaging, exact_search
from modelavg.search.cuda.support import check_gpu, check_job
from modelavg.search.limits import check_size
from modelavg.search.model_mass import ModelMass
from modelavg.search.options import MCMC, Exact
from modelavg.search.sampling.drawn import ChainAveraging

AUTO_SECONDS = 30.0
"""Estimated, on one core: "auto" samples where enumeration would take longer."""
_MOST_SECONDS = {"cpu": 86400.0, "cuda": 365 * 86400.0}
"""Also on one core, whatever the device."""
_MOST_PRUNED = 2.0**64
_SAMPLER = MCMC()


def average(
    fitters: Sequence[Fitter],
    mass: ModelMass,
    search: Exact | MCMC | None,
    workers: Workers,
    seed: int,
    auto_seconds: float | None = None,
    sampler: MCMC = _SAMPLER,
    quantum: float | None = None,
) -> Averaging:
    """Without a `search`, `sampler` takes over past `auto_seconds`. A list of models is always
    enumerated, since a chain would have to score them all too."""
    space = mass.space
    searches = [exact_search(fitter, mass) for fitter in fitters]
    seconds = space.size * sum(each.seconds_per_model for each in searches)
    sampled = isinstance(search, MCMC) or (
        search is None and seconds > (auto_seconds or AUTO_SECONDS)
    )
    if sampled and space.listed is None and space.size > 1:
        return ChainAveraging(fitters, mass, workers, seed, search or sampler)
    search = search if isinstance(search, Exact) else Exact()
    if search.device == "cuda":
        check_job(fitters, mass)
        check_gpu()
    if seconds > _MOST_SECONDS[search.device] and space.size <= _MOST_PRUNED:
        seconds = sum(
            each.expected_models(search.tol) * each.seconds_per_model for each in searches
        )
    way_out = "Use search='mcmc', or set max_terms." if space.listed is None else "Give fewer."
    check_size(space.size, seconds, _MOST_SECONDS[search.device], way_out)
    return Averaging(fitters, mass, workers, seed, search, quantum)
