"""Reading `methods` into named ways to fit."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from modelavg._bma import bma
from modelavg._errors import InputError, listing
from modelavg.comparison import fits
from modelavg.comparison.all_round import bma_ridge
from modelavg.comparison.estimator import fit_estimator
from modelavg.comparison.splitting import inner_cv
from modelavg.comparison.training import Training
from modelavg.refinement import refine

Fit = Callable[[Training], Any]
"""Gives something with `predict(new, offset=)`."""


@dataclass(frozen=True)
class Method:
    name: str
    fit: Fit
    optional: bool = False
    """A default, which is left out with a note where it cannot be fitted."""


ALL_ROUND = "bma-ridge"
_FREE_WEIGHTS: dict[str, Fit] = {
    f"stack-{constraint}": partial(fits.stack, constraint=constraint)
    for constraint in ("none", "sum-to-one", "truncated", "nonnegative")
}
_DEFAULT: dict[str, Fit] = {
    ALL_ROUND: bma_ridge,
    "bma": fits.bma,
    "stack": fits.stack,
    "stack-log": partial(fits.stack, loss="log"),
    "ridge": fits.ridge,
    "best-bic": fits.by_bic,
    "best-cv": fits.by_cv,
    "equal": fits.equal,
    "full": fits.full,
    "intercept": fits.intercept,
}
BUILT_IN: dict[str, Fit] = {
    **_DEFAULT,
    **_FREE_WEIGHTS,
    "refine": lambda training: _call(refine, training),
}


def read_methods(given: Any, written: bool) -> list[Method]:
    """Weights off the simplex need few candidates, so they are defaults for a `written` list."""
    entries = list(_entries(given))
    if len(entries) < 2 or not any(isinstance(value, str) for _, value in entries):
        entries = [(None, "default"), *(entry for entry in entries if entry != (None, "default"))]
    chosen: dict[str, Method] = {}
    defaults: dict[str, Method] = {}
    for name, value in entries:
        if isinstance(value, str) and value == "default":
            every = {**_DEFAULT, **(_FREE_WEIGHTS if written else {})}
            defaults = {key: Method(key, fit, optional=True) for key, fit in every.items()}
            continue
        name = _name(value) if name is None else name
        if name in chosen:
            raise InputError(
                f"Two methods are named {name!r}. Give methods as a dict from name to method."
            )
        chosen[name] = Method(name, _read(value))
    return list((defaults | chosen).values())


def _entries(given: Any) -> Iterator[tuple[str | None, Any]]:
    if isinstance(given, Mapping):
        yield from ((str(name), value) for name, value in given.items())
    elif isinstance(given, Iterable) and not (isinstance(given, str) or hasattr(given, "fit")):
        for item in given:
            named = isinstance(item, tuple) and len(item) == 2 and isinstance(item[0], str)
            yield item if named else (None, item)
    elif given is not None:
        yield None, given


def _name(value: Any) -> str:
    if isinstance(value, str):
        return value
    return getattr(getattr(value, "func", value), "__name__", type(value).__name__)


def _read(value: Any) -> Fit:
    if isinstance(value, str) and value in BUILT_IN:
        return BUILT_IN[value]
    if isinstance(value, str) and "~" in value:
        return partial(_one_formula, value)
    if not isinstance(value, type):
        if hasattr(value, "fit"):
            return partial(fit_estimator, value)
        if callable(value):
            return partial(_call, value)
    raise InputError(
        f"A method must be one of {listing(['default', *BUILT_IN], 20)}, a formula, an instance of "
        f"a scikit-learn estimator, or a function such as mv.refine; got {value!r}."
    )


def _one_formula(formula: str, training: Training) -> Any:
    """By least squares or maximum likelihood."""
    return _call(partial(bma, prior="bic", models="full"), training, formula)


def _call(function: Callable[..., Any], training: Training, formula: str | None = None) -> Any:
    """`function(formula, rows, ...)`, with whatever else it has a parameter for."""
    given, frame = training.settings, training.frame
    parameters = inspect.signature(function).parameters
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    needed = training.keywords() | ({} if given.family == "gaussian" else {"family": given.family})
    offered = {
        "groups": needed.pop("groups", None),
        "cv": None if (cv := inner_cv(training)) == "loo" else cv,
        "always": given.always,
        "random_state": given.seed,
        "n_jobs": given.workers.threads,
        "progress": False,
    }
    if lacking := [keyword for keyword in needed if not (takes_any or keyword in parameters)]:
        raise InputError(f"It has no parameter {listing(lacking)}, which these data need.")
    fixed = {*getattr(function, "keywords", ()), *(["always"] if formula else [])}
    needed |= {
        keyword: value
        for keyword, value in offered.items()
        if value is not None and keyword in parameters and keyword not in fixed
    }
    if isinstance(offered["groups"], str) and "groups" not in needed:
        used = {c for v in training.encoder.variables.values() for c in v.expression.columns}
        # Otherwise a dot in the formula would take the groups for a term.
        frame = frame if offered["groups"] in used else frame.assign(**{offered["groups"]: 0.0})
    fit = function(formula or given.formula, frame, **needed)
    response = fit._problem.design.response if hasattr(fit, "_problem") else None
    if response not in (None, training.design.response):
        raise InputError(
            f"It predicts {response!r}, and the others predict {training.design.response!r}."
        )
    return fit
