"""Model averaging for regression: exact Bayesian model averaging, and stacking.

Names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from modelavg._errors import ConvergenceError, DataWarning, InputError

if TYPE_CHECKING:
    from modelavg import datasets, weights
    from modelavg._bma import bma
    from modelavg._stack import stack
    from modelavg.comparison import compare
    from modelavg.model_geometry import geometry
    from modelavg.priors.coefficients import GPrior, HyperG, Normal, StudentT
    from modelavg.priors.models import Bernoulli, BetaBinomial, Dilution
    from modelavg.refinement import refine
    from modelavg.result.average import Average
    from modelavg.result.records import Diagnostics
    from modelavg.search.options import MCMC, Exact
    from modelavg.simulation import simulate
    from modelavg.storage import load

__version__ = "0.1.0"

__all__ = [
    "MCMC",
    "Average",
    "Bernoulli",
    "BetaBinomial",
    "ConvergenceError",
    "DataWarning",
    "Diagnostics",
    "Dilution",
    "Exact",
    "GPrior",
    "HyperG",
    "InputError",
    "Normal",
    "StudentT",
    "bma",
    "compare",
    "datasets",
    "geometry",
    "load",
    "refine",
    "simulate",
    "stack",
    "weights",
]

_SUBPACKAGES = ("datasets", "simulation", "sklearn", "weights")
_HOMES = {
    "_bma": ("bma",),
    "_stack": ("stack",),
    "comparison": ("compare",),
    "model_geometry": ("geometry",),
    "refinement": ("refine",),
    "simulation": ("simulate",),
    "storage": ("load",),
    "priors.coefficients": ("GPrior", "HyperG", "Normal", "StudentT"),
    "priors.models": ("Bernoulli", "BetaBinomial", "Dilution"),
    "result.average": ("Average",),
    "result.records": ("Diagnostics",),
    "search.options": ("Exact", "MCMC"),
}


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"modelavg.{name}")
    for module, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"modelavg.{module}"), name))
    raise AttributeError(f"module 'modelavg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
