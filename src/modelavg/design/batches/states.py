"""Learning what `scale`, `poly` and the like take from a column that is read in batches.

One pass writes each transform's argument to a temporary file, and its state is computed from that.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from modelavg._errors import InputError
from modelavg._types import Floats
from modelavg.design.batches.rowwise import refusal
from modelavg.design.frames import Frame, as_raw
from modelavg.design.scope import Borrowed
from modelavg.design.transforms import is_stateful, transform
from modelavg.design.values import read_numbers
from modelavg.design.variables import Variable, reject_undefined

_CHUNK = 1 << 16


def learn_states(variables: Sequence[Variable], passes: Callable[[], Iterable[Frame]]) -> None:
    """Fill the variables' `states`. A pass serves the next transform of each."""
    learners = [_Learner(variable) for variable in variables if variable.expression.transforms]
    if not (learners := [learner for learner in learners if learner.is_stateful]):
        return
    first = next(iter(passes()))
    while calls := {learner: call for learner in learners if (call := learner.next_call(first))}:
        with ExitStack() as stack:
            files = {learner: stack.enter_context(TemporaryFile()) for learner in calls}
            for frame in passes():
                for learner, file in files.items():
                    file.write(learner.argument(frame).tobytes())
            for learner, file in files.items():
                file.flush()
                learner.settle(calls[learner], np.memmap(file, float, "r+"))


@dataclass
class _Call(BaseException):
    """Of a transform that has yet to learn. It ends the evaluation of its expression."""

    name: str
    argument: Any
    options: dict[str, Any]
    state: dict


class _Learner:
    def __init__(self, variable: Variable) -> None:
        self._variable, self._settled = variable, set[int]()
        expression = variable.expression
        names = [name for name in expression.transforms if is_stateful(transform(name))]
        self.is_stateful = bool(names)
        spies = {name: self._spy(name) for name in names}
        self._watched = replace(expression, borrowed=Borrowed(expression.borrowed | spies))

    def next_call(self, frame: Frame) -> _Call | None:
        try:
            self._watched.evaluate(frame, self._variable.states)
        except _Call as call:
            return call.with_traceback(None)
        return None

    def argument(self, frame: Frame) -> Floats:
        call, what = self.next_call(frame), self._variable.what
        assert call is not None
        if np.shape(call.argument) != (len(frame),):
            raise refusal(self._variable.expression, f"applies {call.name} to several columns")
        values = read_numbers(as_raw(call.argument), f"The argument of {what}", frame)
        reject_undefined(values, f"The argument of {what}", frame)
        return values

    def settle(self, call: _Call, values: Floats) -> None:
        expression = self._variable.expression
        if isinstance(call.options.get("constraints"), str):
            raise refusal(expression, "takes its constraints from all rows")
        learn = {"poly": _polynomial, "center": _scale, "scale": _scale, "standardize": _scale}
        try:
            with np.errstate(all="ignore"):
                call.state.update(
                    learn.get(call.name, partial(_spline, call.name))(values, call.options)
                )
        except (TypeError, ValueError) as error:
            cause = str(error).rstrip(".")
            raise InputError(f"{expression.name} cannot be evaluated: {cause}.") from error
        self._settled.add(id(call.state))

    def _spy(self, name: str) -> Any:
        function = transform(name)

        def spy(argument: Any, *args: Any, _state: dict, **options: Any) -> Any:
            if id(_state) in self._settled:
                return function(argument, *args, _state=_state, **options)
            bound = inspect.signature(function).bind(argument, *args, **options)
            bound.apply_defaults()
            _, *named = (item for item in bound.arguments.items() if item[0] != "_state")
            raise _Call(name, argument, dict(named), _state)

        spy.__is_stateful_transform__ = True  # type: ignore[attr-defined]
        return spy


def _chunks(values: Floats) -> Iterator[Floats]:
    return (np.asarray(values[at : at + _CHUNK]) for at in range(0, len(values), _CHUNK))


def _scale(values: Floats, options: dict[str, Any]) -> dict[str, Any]:
    """What is not learnt from the data, the transform adds when it is next called."""
    state, centre = {}, options.get("center", True)
    if centre is True:
        state["center"] = centre = np.asarray(values).mean()
    if options.get("scale", options.get("rescale")) is True:
        squares = np.sum([np.sum((chunk - centre) ** 2) for chunk in _chunks(values)])
        state["scale"] = np.sqrt(squares / (len(values) - options["ddof"]))
    return state


def _polynomial(values: Floats, options: dict[str, Any]) -> dict[str, Any]:
    """The coefficients of the three-term recurrence of orthogonal polynomials, degree by degree."""
    if options["raw"]:
        return {}
    alpha: dict[int, float] = {}
    norms2: dict[int, float] = {}

    def sums(x: Floats) -> tuple[float, float]:
        before, latest = np.zeros_like(x), np.ones_like(x)
        for k in alpha:
            beta = norms2[k] / norms2[k - 1] if k else 0.0
            before, latest = latest, (x - alpha[k]) * latest - beta * before
        return np.sum(latest**2), np.sum(x * latest**2)

    for degree in range(options["degree"] + 1):
        norms2[degree], moment = (np.sum(s) for s in zip(*map(sums, _chunks(values)), strict=True))
        if degree < options["degree"]:
            alpha[degree] = moment / norms2[degree]
    return {"alpha": alpha, "norms2": norms2}


def _spline(name: str, values: Floats, options: dict[str, Any]) -> dict[str, Any]:
    """The state for an even grid over the same range, with its knots moved to the quantiles."""
    values.sort()
    state: dict[str, Any] = {}
    grid = np.linspace(float(values[0]), float(values[-1]), 1000)
    transform(name)(grid, _state=state, **options)
    if not options["df"] or options["knots"] is not None:
        return state
    if name != "bs" or options["extrapolation"] != "extend":
        low = np.searchsorted(values, state["lower_bound"])
        values = values[low : np.searchsorted(values, state["upper_bound"], side="right")]
    if name != "bs":
        values = _distinct(values)
    ends = options["degree"] + 1 if name == "bs" else 1
    places = np.linspace(0, len(values) - 1, len(state["knots"]) - 2 * ends + 2)[1:-1]
    state["knots"][ends:-ends] = [
        float(np.interp(place % 1, [0, 1], values[[math.floor(place), math.ceil(place)]]))
        for place in places
    ]
    return state


def _distinct(ordered: Floats) -> Floats:
    """In place."""
    count, last = 0, np.nan
    for chunk in _chunks(ordered):
        new, last = chunk[np.diff(chunk, prepend=last) != 0], chunk[-1]
        ordered[count : count + len(new)] = new
        count += len(new)
    return ordered[:count]
