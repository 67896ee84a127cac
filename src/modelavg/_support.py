"""Which combinations of method, prior, loss and constraint have a meaning, and the size limits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from modelavg._errors import InputError
from modelavg.priors.coefficients import (
    Criterion,
    Flat,
    LocalEmpiricalBayes,
    MixtureOfG,
    Normal,
    Prior,
)

SIGNED = ("none", "sum-to-one", "truncated")
"""The constraints whose weights may be negative, at least on the way."""


@dataclass(frozen=True)
class Request:
    method: str
    family: str
    priors: Sequence[Prior]
    loss: str = ""
    constraint: str = "simplex"
    resampled: bool = False
    """Whether `cv` or `groups` was given."""

    def has(self, *kinds: type) -> bool:
        return any(isinstance(prior, kinds) for prior in self.priors)


def _footing(prior: Prior) -> object:
    """Evidences compare only where the same parameters have improper priors."""
    if isinstance(prior, Criterion | LocalEmpiricalBayes):
        return prior
    normal = prior if isinstance(prior, Normal) else Normal()
    return normal.sigma is None, normal.intercept_scale is None


UNSUPPORTED: tuple[tuple[Callable[[Request], bool], str], ...] = (
    (
        lambda r: r.family != "gaussian",
        "Only family='gaussian' can be fitted.",
    ),
    (
        lambda r: r.method == "bma" and r.has(Flat),
        "bma cannot use prior='flat': an improper prior on the slopes gives no evidence to compare. "
        "For least-squares fits use prior='bic'.",
    ),
    (
        lambda r: r.method == "bma" and len(set(map(_footing, r.priors))) > 1,
        "bma cannot mix these priors, because their evidences are on different footings. 'bic', "
        "'aic', 'aicc' and 'eb-local' each stand alone, and either all priors or none must fix "
        "sigma or give the intercept a scale. Fit them apart, or stack them.",
    ),
    (
        lambda r: r.method == "stack" and r.has(Criterion),
        "stack cannot use 'bic', 'aic' or 'aicc': they set model weights, which a stack learns from "
        "held-out rows. For least-squares fits use prior='flat'.",
    ),
    (
        lambda r: r.loss == "log" and r.constraint != "simplex",
        "loss='log' needs constraint='simplex': only non-negative weights that sum to one make a "
        "mixture of densities a density.",
    ),
    (
        lambda r: r.loss == "mallows" and r.constraint != "simplex",
        "loss='mallows' needs constraint='simplex', on which Mallows averaging is defined.",
    ),
    (
        lambda r: r.loss == "mallows" and r.resampled,
        "loss='mallows' holds out no rows, so it takes neither cv nor groups.",
    ),
    (
        lambda r: r.loss == "mallows" and r.has(MixtureOfG, LocalEmpiricalBayes),
        "loss='mallows' needs fits that are linear in the response, and a prior that learns g does "
        "not give them. Use prior='flat', 'g' or Normal, or loss='squared'.",
    ),
)


def check_supported(request: Request) -> None:
    for applies, reason in UNSUPPORTED:
        if applies(request):
            raise InputError(reason)


def check_size(n_models: float, seconds: float, most_seconds: float, way_out: str) -> None:
    """`seconds` is an estimate from the problem's size, never from the clock."""
    if seconds <= most_seconds:
        return
    units = ((3.156e7, "years"), (86400, "days"), (3600, "hours"), (60, "minutes"))
    length, name = next((unit for unit in units if seconds >= 2 * unit[0]), units[-1])
    count = "over 1e+200" if n_models >= 1e200 else f"about {n_models:.2g}"
    raise InputError(
        f"There are {count} models, which would take some {seconds / length:.2g} {name} on one "
        f"core. {way_out}"
    )
