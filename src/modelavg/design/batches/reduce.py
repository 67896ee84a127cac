"""The passes over a source that learn its encoding, and the last one, which reduces its rows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from modelavg._errors import InputError
from modelavg._parallel import serial_blas
from modelavg._types import Floats
from modelavg.design.batches.levels import Census
from modelavg.design.batches.rowwise import require_rowwise
from modelavg.design.batches.source import (
    Keys,
    Source,
    batch_rows,
    memory_bytes,
    with_final_types,
)
from modelavg.design.batches.states import learn_states
from modelavg.design.coding import Layout, lay_out
from modelavg.design.encoder import Encoder
from modelavg.design.formula import Formulas
from modelavg.design.frames import Frame
from modelavg.design.records import Sample
from modelavg.design.response import check_varies, read_response
from modelavg.design.rows import Argument, Sieve, read_arguments
from modelavg.design.scaling import Moments, ReducedSample
from modelavg.design.variables import Variable, is_factor, learn

_BYTES_FOR_PAIR = 100  # of columns: a batch, the triangles and the factorisation's copies


def reduce_source(
    source: Source, keys: Keys, formulas: Formulas, given: Mapping[str, Any], missing: str
) -> tuple[Sample, Layout, Encoder, Sieve]:
    for expression in formulas.leaves:
        require_rowwise(expression)

    def attempt() -> tuple[Sample, Layout, Encoder, Sieve]:
        passes = _Passes(source, keys, formulas, given, missing)
        response = Variable(formulas.response)
        variables = _learn(formulas, response, passes)
        layout = lay_out(formulas, variables)
        encoder = Encoder(variables, layout.recipes, passes.named, response)
        return _reduce(encoder, passes), layout, encoder, passes.sieve

    with serial_blas():
        return with_final_types(attempt)


class _Passes:
    """Gives the rows in use, batch by batch, as often as it is asked."""

    def __init__(
        self, source: Source, keys: Keys, formulas: Formulas, given: Mapping[str, Any], missing: str
    ) -> None:
        self.source, self._keys = source, keys
        self._columns, self._missing = formulas.columns, missing
        self._given = {keyword: value for keyword, value in given.items() if value is not None}
        self.named = {
            keyword: str(value) if isinstance(value, str | Integral) else None
            for keyword, value in self._given.items()
        }
        self._arrays = {
            keyword: value if isinstance(value, pd.Series) else np.atleast_1d(value)
            for keyword, value in self._given.items()
            if self.named[keyword] is None
        }
        self.sieve = Sieve((), missing)
        """That of the latest whole pass."""

    def frames(self) -> Iterator[Frame]:
        return (rows for rows, _ in self)

    def __iter__(self) -> Iterator[tuple[Frame, dict[str, Argument]]]:
        sieve = Sieve(self._columns, self._missing)
        for batch in self.source.batches(self._keys):
            frame, span = Frame(batch, part=True), slice(sieve.n_seen, sieve.n_seen + len(batch))
            self._check_lengths(span.stop, so_far=True)
            parts = {k: getattr(array, "iloc", array)[span] for k, array in self._arrays.items()}
            arguments = read_arguments(frame, **self._given | parts)
            if len(rows := sieve.keep(frame, arguments)):
                yield rows, arguments
        self._check_lengths(sieve.n_seen, so_far=False)
        if self.sieve.n_seen not in (0, sieve.n_seen):
            raise InputError(
                f"The data had {self.sieve.n_seen:,} rows when it was first read, and then "
                f"{sieve.n_seen:,}. It must not change during the fit."
            )
        sieve.finish()
        self.sieve = sieve

    def _check_lengths(self, n_rows: int, *, so_far: bool) -> None:
        for keyword, array in self._arrays.items():
            if array.ndim > 1 or len(array) < n_rows or (len(array) > n_rows and not so_far):
                raise InputError(
                    f"{keyword} must be a column name or hold one value for each of the "
                    f"{n_rows:,}{' or more' * so_far} rows; got shape {array.shape}."
                )


def _learn(formulas: Formulas, response: Variable, passes: _Passes) -> dict[int, Variable]:
    variables = {at: Variable(expression) for at, expression in formulas.expressions.items()}
    learn_states([response, *variables.values()], passes.frames)
    first, factors = next(passes.frames()), {}
    for at, variable in variables.items():
        if is_factor(variable.expression.evaluate(first, variable.states)):
            factors[at] = Census(variable, passes.source.join)
        else:
            variables[at] = learn(variable.expression, first, variable.states)[0]
    for frame in passes.frames() if factors else ():
        for census in factors.values():
            census.add(frame, passes.frames)
    return variables | {at: census.learnt() for at, census in factors.items()}


def _reduce(encoder: Encoder, passes: _Passes) -> ReducedSample:
    width = len(encoder.recipes) + 2
    if _BYTES_FOR_PAIR * width**2 > memory_bytes():
        raise InputError(
            f"The formula gives {width - 2:,} columns, and this machine's memory cannot hold "
            "their cross-products. Use fewer terms, or factors with fewer levels."
        )
    total: Moments | None = None
    extremes = np.empty((0, 2))
    for sample in _samples(encoder, passes, batch_rows(width)):
        total = Moments.of(sample) if total is None else total + Moments.of(sample)
        offset = np.zeros(len(sample.y)) if sample.offset is None else sample.offset
        extremes = _extremes(np.concatenate([extremes, np.column_stack([sample.y, offset])]))
    assert total is not None
    check_varies(
        encoder.response, extremes[:, 0], extremes[:, 1] if "offset" in passes.named else None
    )
    return ReducedSample(
        np.empty((0, width - 2)), np.empty(0), moments=total, n_read=passes.sieve.n_seen
    )


def _samples(encoder: Encoder, passes: _Passes, size: int) -> Iterator[Sample]:
    """Of about `size` rows: factors can make the design far wider than the data."""
    for batch, arguments in passes:
        for rows in batch.split(math.ceil(len(batch) / (2 * size))):
            numbers = {keyword: argument.numbers(rows) for keyword, argument in arguments.items()}
            y, _ = read_response(encoder.response, rows, "gaussian")
            values = {at: variable.replay(rows) for at, variable in encoder.variables.items()}
            yield Sample(encoder.matrix(rows, values, encoder.recipes), y, **numbers)


def _extremes(pairs: Floats) -> Floats:
    """The rows of (response, offset) that decide whether the response varies."""
    net = pairs[:, 0] - pairs[:, 1]
    return pairs[np.unique([len(net) - 1, 0, net.argmin(), net.argmax(), abs(pairs).argmax() // 2])]
