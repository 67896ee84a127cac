"""Priors as they are typed in a shell: a name, then its numbers after colons."""

from collections.abc import Collection, Mapping
from typing import Any

import modelavg
from modelavg._errors import InputError, listing
from modelavg.priors.coefficients import NAMED

# From each form to the public class that takes its numbers, in order.
_PRIORS = {
    "g:G": "GPrior",
    "hyper-g:A": "HyperG",
    "normal": "Normal",
    "normal:SCALE": "Normal",
    "student-t:DF:SCALE": "StudentT",
}
_MODEL_PRIORS = {
    "beta-binomial:A:B": "BetaBinomial",
    "bernoulli:P": "Bernoulli",
    "dilution": "Dilution",
    "dilution:POWER": "Dilution",
}


def parse_prior(text: str) -> Any:
    return _parse("--prior", text, NAMED, _PRIORS)


def parse_model_prior(text: str) -> Any:
    return _parse("--model-prior", text, ("uniform", "beta-binomial"), _MODEL_PRIORS)


def _parse(flag: str, text: str, names: Collection[str], forms: Mapping[str, str]) -> Any:
    name, *arguments = text.strip().lower().split(":")
    if name in names and not arguments:
        return name
    for form, class_name in forms.items():
        if (form.partition(":")[0], form.count(":")) == (name, len(arguments)):
            try:
                numbers = [float(argument) for argument in arguments]
            except ValueError:
                raise InputError(f"{flag} {form} takes numbers; got {text!r}.") from None
            return getattr(modelavg, class_name)(*numbers)
    raise InputError(f"{flag} must be one of {listing([*names, *forms], 30)}; got {text!r}.")
