"""Declarations of what a study fits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from modelavg._errors import InputError, check_choice, listing
from modelavg._stack import LOSSES
from modelavg.priors.coefficients import PriorArgument
from modelavg.priors.models import ModelPrior
from modelavg.simulation.checks import as_list, check_count, check_flag, full_formula
from modelavg.weights.squares import CONSTRAINTS


@dataclass(frozen=True)
class Candidates:
    """The models and priors to average over. The arguments are those of `bma` and `stack`."""

    formula: str | Sequence[str]
    _: KW_ONLY
    models: str | Sequence[Sequence[str]] = "all"
    prior: PriorArgument = None
    always: str | Sequence[str] | None = None
    max_terms: int | None = None

    def __post_init__(self) -> None:
        formulas = [full_formula(formula) for formula in as_list(self.formula)]
        object.__setattr__(
            self, "formula", formulas[0] if isinstance(self.formula, str) else formulas
        )


@dataclass(frozen=True, kw_only=True)
class BMA:
    """What `bma` does; with `best`, its most probable model. `prior` replaces the candidates'."""

    prior: PriorArgument = None
    model_prior: str | ModelPrior | None = None
    best: bool = False

    def __post_init__(self) -> None:
        check_flag("best", self.best)


@dataclass(frozen=True, kw_only=True)
class Stack:
    """What `stack` does; with `best`, its candidate of least held-out loss.

    `cv` is `"loo"` or a number of folds, and `prior` replaces the candidates'.
    """

    prior: PriorArgument = None
    loss: str = "squared"
    constraint: str = "simplex"
    cv: str | int = "loo"
    best: bool = False

    def __post_init__(self) -> None:
        check_choice("loss", self.loss, LOSSES)
        check_choice("constraint", self.constraint, CONSTRAINTS)
        check_flag("best", self.best)
        if self.cv != "loo":
            check_count("cv, unless it is 'loo',", self.cv, 2)


Method = BMA | Stack

DEFAULT = ("bma", "stack")
NAMED: dict[str, Method] = {
    "bma": BMA(),
    "stack": Stack(),
    "best-posterior": BMA(best=True),
    "best-cv": Stack(best=True),
}


def resolve_methods(methods: Any) -> dict[str, Method]:
    """A method in a list goes by the settings in which it differs from the default."""
    given = list(methods.values()) if isinstance(methods, Mapping) else as_list(methods)
    found: list[Any] = [NAMED.get(each) if isinstance(each, str) else each for each in given]
    if not found or not all(isinstance(method, Method) for method in found):
        raise InputError(
            f"methods must hold {listing(NAMED)}, BMA(...) or Stack(...), in a list or by name; "
            f"got {methods!r}."
        )
    names = list(map(str, methods) if isinstance(methods, Mapping) else map(_label, given))
    if len(set(names)) < len(names):
        raise InputError(f"Each method needs a name of its own; got {listing(names)}.")
    return dict(zip(names, found, strict=True))


def _label(method: str | Method) -> str:
    if isinstance(method, str):
        return method
    default = vars(type(method)())
    changed = [f"{key}={value}" for key, value in vars(method).items() if value != default[key]]
    return type(method).__name__.lower() + (f"({', '.join(changed)})" if changed else "")
