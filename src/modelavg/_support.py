"""Which combinations of method, prior, loss and constraint have a meaning."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from modelavg._errors import InputError
from modelavg.priors.coefficients import (
    Criterion,
    Flat,
    LocalEmpiricalBayes,
    Normal,
    Prior,
)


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
    normal = prior.normal or Normal()
    return normal.sigma is None, normal.intercept_scale is None


UNSUPPORTED: tuple[tuple[Callable[[Request], bool], str], ...] = (
    (
        lambda r: r.family != "gaussian" and any(getattr(p, "sigma", None) for p in r.priors),
        "A prior's sigma is the noise sd, which only family='gaussian' has. Leave it out.",
    ),
    (
        lambda r: r.family != "gaussian" and r.has(LocalEmpiricalBayes),
        "prior='eb-local' is for family='gaussian': elsewhere the g that maximises the evidence "
        "can be infinite. Use a mixture such as 'hyper-g/n', which also learns g.",
    ),
    (
        lambda r: r.family != "gaussian" and r.loss == "mallows",
        "loss='mallows' is for family='gaussian': its penalty holds for linear fits with a common "
        "noise variance. Use loss='squared' or 'log'.",
    ),
    (
        lambda r: r.method == "bma" and r.has(Flat),
        "bma cannot use prior='flat': an improper prior on the slopes gives no evidence to "
        "compare. For least-squares fits use prior='bic'.",
    ),
    (
        lambda r: r.method == "bma" and len(set(map(_footing, r.priors))) > 1,
        "bma cannot mix these priors, because their evidences are on different footings. 'bic', "
        "'aic', 'aicc' and 'eb-local' each stand alone, and either all priors or none must fix "
        "sigma or give the intercept a scale. Fit them apart, or stack them.",
    ),
    (
        lambda r: r.method == "stack" and r.has(Criterion),
        "stack cannot use 'bic', 'aic' or 'aicc': they set model weights, which a stack learns "
        "from held-out rows. For least-squares fits use prior='flat'.",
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
        lambda r: r.loss == "mallows" and any(prior.adapts for prior in r.priors),
        "loss='mallows' needs fits that are linear in the response, and a prior that learns "
        "its scale does not give them. Use prior='flat', 'g' or Normal, or loss='squared'.",
    ),
)


def check_supported(request: Request) -> None:
    for applies, reason in UNSUPPORTED:
        if applies(request):
            raise InputError(reason)
