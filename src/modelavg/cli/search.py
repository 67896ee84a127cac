"""From options to the `search` of `bma`."""

from typing import Any

import modelavg
from modelavg._errors import InputError, check_choice
from modelavg.cli.options import Searching


def parse_search(asked: Searching) -> Any:
    """An option of one search also chooses it."""
    exact = _given(tol=asked.tolerance, checkpoint=asked.checkpoint)
    sampled = _given(mc_error=asked.mc_error, chains=asked.chains, max_steps=asked.max_steps)
    if asked.search is not None:
        check_choice("--search", asked.search, ("auto", "exact", "mcmc"))
    if exact and (sampled or asked.search == "mcmc"):
        raise InputError("--tolerance and --checkpoint are for an exact search, not for MCMC.")
    if sampled and asked.search == "exact":
        raise InputError("--mc-error, --chains and --max-steps are for MCMC, not an exact search.")
    if exact:
        return modelavg.Exact(**exact)
    return modelavg.MCMC(**sampled) if sampled else asked.search


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
