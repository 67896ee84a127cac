"""Priors on the coefficients, each as a name and its parameters."""

from __future__ import annotations

import pandas as pd

from modelavg._errors import InputError
from modelavg.priors.coefficients import NAMED, GPrior, HyperG, Normal, Prior, StudentT
from modelavg.storage.archive import Field, Record
from modelavg.storage.values import read_value, write_value

_OPTIONS = ("sigma", "standardize", "intercept_scale")
_KINDS: dict[str, tuple[type[Prior], tuple[str, ...]]] = {
    "GPrior": (GPrior, ("g",)),
    "HyperG": (HyperG, ("a",)),
    "Normal": (Normal, ("scale", "cov", *_OPTIONS)),
    "StudentT": (StudentT, ("df", "scale", *_OPTIONS)),
}


def write_prior(prior: Prior) -> Record:
    if NAMED.get(prior.label) == prior:
        return {"name": prior.label}
    for name, (kind, parameters) in _KINDS.items():
        if type(prior) is kind:
            record = {"name": name} | {key: getattr(prior, key) for key in parameters}
            if isinstance(cov := record.get("cov"), pd.DataFrame):
                record |= {"cov": cov.to_numpy(float), "cov_names": write_value(list(cov))}
            return record
    raise InputError(f"A file holds only modelavg's own priors, and {prior.label} is not one.")


def read_prior(field: Field) -> Prior:
    name = field["name"].text(*NAMED, *_KINDS)
    if name in NAMED:
        return NAMED[name]
    kind, parameters = _KINDS[name]
    given = {key: read_value(field[key]) for key in parameters}
    if (names := read_value(field["cov_names"])) is not None:
        given["cov"] = pd.DataFrame(given["cov"], names, names)
    return kind(**given)
