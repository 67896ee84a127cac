"""The response, read and checked as its family requires."""

from __future__ import annotations

from typing import Any

import numpy as np

from modelavg._errors import InputError, listing
from modelavg._types import Floats
from modelavg.design.frames import Frame, Raw
from modelavg.design.values import read_labels, read_numbers, reject, reject_infinite, try_numbers
from modelavg.design.variables import Variable, reject_undefined

FAMILIES = ("gaussian", "binomial", "poisson")


def read_response(
    response: Variable,
    frame: Frame,
    family: str,
    *,
    trials: Floats | None = None,
    positive: object = None,
) -> tuple[Floats, tuple[object, ...] | None]:
    """The response as numbers, and its two classes if it is binary."""
    expression, what = response.expression, _what(response)
    raw = expression.evaluate(frame, response.states)
    if isinstance(raw, dict):
        raise InputError(f"{what} gives {len(raw)} columns; it must give one.")
    if (numbers := try_numbers(raw)) is not None:
        (reject_infinite if expression.code is None else reject_undefined)(numbers, what, frame)
    if family == "binomial" and trials is None:
        return _binary(raw, what, frame, positive)

    way_out = "; two labels need family='binomial', without trials"
    y = read_numbers(raw, what, frame, way_out).copy()
    if family == "gaussian":
        return y, None
    rule = f"A {family} response must count events: whole numbers, none negative."
    reject((y < 0) | (y != np.floor(y)), y, what, frame, rule)
    if not y.any():
        raise InputError(f"{what} is zero in every row in use; the fit needs some events.")
    if trials is not None:
        reject(trials != np.floor(trials), trials, "trials", frame, "It must be a whole number.")
        reject(y > trials, y, what, frame, "Successes cannot exceed that row's trials.")
        if (y == trials).all():
            raise InputError(f"{what} equals trials in every row; the fit needs some failures.")
    return y, None


def _what(response: Variable) -> str:
    return f"The response {response.expression.name!r}"


def check_varies(response: Variable, y: Floats, offset: Floats | None) -> None:
    what = _what(response)
    if len(y) == 1:
        raise InputError("Only 1 row is in use, which is too few rows to fit.")
    if offset is None:
        constant = y.min() == y.max()
    else:
        rounding = 4 * np.finfo(float).eps * max(np.abs(y).max(), np.abs(offset).max())
        constant = np.ptp(y - offset) <= rounding
        what += " less the offset"
    if constant:
        raise InputError(f"{what} is constant over the rows in use: there is nothing to explain.")


def _binary(raw: Raw, what: str, frame: Frame, positive: Any) -> tuple[Floats, tuple[object, ...]]:
    codes, labels = read_labels(raw, what)
    if (codes < 0).any():
        raise InputError(f"{what} has no label in {frame.locate(codes < 0)}. Remove such rows.")
    if len(labels) == 1:
        raise InputError(f"{what} has only one class, {labels[0]!r}; a binomial fit needs two.")
    if len(labels) > 2:
        raise InputError(
            f"{what} has {len(labels):,} values ({listing(labels)}), but a binomial response has "
            "two. Recode it, or pass `trials=` if it counts successes."
        )
    if positive is not None and positive not in labels:
        raise InputError(f"positive must be one of {listing(labels)}; got {positive!r}.")
    one = 1 if positive is None else labels.index(positive)
    return (codes == one).astype(np.float64), (labels[1 - one], labels[one])
