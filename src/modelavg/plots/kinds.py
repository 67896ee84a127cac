"""The kinds of plot of an average, and the one way in to them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes

from modelavg._errors import InputError, check_choice, listing
from modelavg.plots import chains, coefficients, fitted, models, terms

if TYPE_CHECKING:
    from modelavg.result.average import Average

Kinds = Mapping[str, Callable[..., Axes]]

KINDS: Kinds = {
    "inclusion": terms.inclusion,
    "models": models.model_map,
    "coefficients": coefficients.intervals,
    "density": coefficients.density,
    "size": terms.size,
    "joint": terms.joint,
    "weights": models.weights,
    "residuals": fitted.residuals,
    "calibration": fitted.calibration,
    "convergence": chains.agreement,
    "trace": chains.trace,
}


def draw(fit: Average, kind: str | None = None, ax: Axes | None = None, **options: Any) -> Axes:
    """Draw one of `KINDS`: by default `"inclusion"`, or a stack's `"weights"`."""
    if kind is None:
        kind = "weights" if terms.is_stack(fit) else "inclusion"
    return dispatch(KINDS, fit, kind, ax, options)


def dispatch(
    kinds: Kinds, result: object, kind: str, ax: Axes | None, options: Mapping[str, Any]
) -> Axes:
    check_choice("kind", kind, kinds)
    known = list(inspect.signature(kinds[kind]).parameters)[2:]
    if unknown := [name for name in options if name not in known]:
        raise InputError(
            f"The {kind!r} plot has no option {listing(unknown)}. "
            f"It takes {listing(known) or 'none'}."
        )
    return kinds[kind](result, ax, **options)
