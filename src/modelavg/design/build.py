"""From a formula and a frame to a design, and the encoder that repeats it for new rows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np
import pandas as pd

from modelavg._errors import InputError, check_choice, warn
from modelavg.design.batches.sources import open_source
from modelavg.design.coding import Layout, lay_out
from modelavg.design.encoder import Encoder
from modelavg.design.expressions import Expression
from modelavg.design.formula import AllColumns, Formulas, parse
from modelavg.design.frames import Frame
from modelavg.design.records import Design, Sample
from modelavg.design.response import FAMILIES, check_varies, read_response
from modelavg.design.rows import Sieve, read_arguments
from modelavg.design.values import read_labels
from modelavg.design.variables import Variable, learn, probed


def build_design(
    formula: str | AllColumns | Sequence[str],
    data: object,
    *,
    family: str = "gaussian",
    precision: object = None,
    counts: object = None,
    offset: object = None,
    trials: object = None,
    positive: object = None,
    groups: object = None,
    missing: str = "drop",
    rows_needed: bool = True,
) -> tuple[Design, Encoder]:
    """Check the input and encode it. The design shares no values with `data`.

    Unless `rows_needed`, a large file or lazy frame is reduced in batches, and its design holds a
    `ReducedSample`. That is for the Gaussian family alone.
    """
    check_choice("missing", missing, ("drop", "raise"))
    _check_family(family, precision=precision, trials=trials, positive=positive)
    given = {"precision": precision, "counts": counts, "offset": offset}
    given |= {"trials": trials, "groups": groups}
    source = open_source(data)
    if source is None:
        return _from_frame(formula, Frame(data), given, family, positive, missing)

    header = Frame(source.header)
    named = {k: v for k, v in given.items() if isinstance(v, str | Integral) and k != "trials"}
    named |= {"trials": trials} if isinstance(trials, str) else {}
    reserved = [str(argument.column) for argument in read_arguments(header, **named).values()]
    formulas = parse(formula, header, reserved)
    used = {*reserved, *formulas.columns}
    keys = [key for key in source.keys if str(key) in used]
    table = source.whole(keys) if rows_needed else source.whole_if_small(keys)
    if table is None:
        from modelavg.design.batches.reduce import reduce_source

        return _labelled(formulas, reduce_source(source, keys, formulas, given, missing))
    frame = Frame(table, unread=(key for key in source.keys if str(key) not in used))
    return _from_frame(formula, frame, given, family, positive, missing)


def _from_frame(
    formula: str | AllColumns | Sequence[str],
    frame: Frame,
    given: dict[str, object],
    family: str,
    positive: object,
    missing: str,
) -> tuple[Design, Encoder]:
    arguments = read_arguments(frame, **given)
    named = {keyword: argument.column for keyword, argument in arguments.items()}
    formulas = parse(formula, frame, reserved=[name for name in named.values() if name is not None])
    sieve = Sieve(formulas.columns, missing)
    rows = sieve.keep(frame, arguments)
    sieve.finish()

    grouping = arguments.pop("groups", None)
    numbers = {keyword: argument.numbers(rows) for keyword, argument in arguments.items()}
    response = Variable(formulas.response)
    y, classes = read_response(
        response, rows, family, trials=numbers.get("trials"), positive=positive
    )
    if family == "gaussian":
        check_varies(response, y, numbers.get("offset"))
    response = probed(replace(response, levels=classes), [y], rows)
    variables, values = {}, {}
    for number, expression in formulas.expressions.items():
        variables[number], values[number] = learn(expression, rows)
    layout = lay_out(formulas, variables)
    encoder = Encoder(variables, layout.recipes, named, response)
    sample = Sample(encoder.matrix(rows, values, layout.recipes), y, **numbers)
    groups = read_labels(rows.restrict(grouping.raw), "groups")[0] if grouping else None

    design, _ = _labelled(formulas, (sample, layout, encoder, sieve))
    return replace(design, rows=rows.positions, row_labels=frame.index, groups=groups), encoder


def _labelled(
    formulas: Formulas, encoded: tuple[Sample, Layout, Encoder, Sieve]
) -> tuple[Design, Encoder]:
    """A design that lacks only the places and groups of its rows."""
    sample, layout, encoder, sieve = encoded
    notes, dropped = sieve.finish()
    if dropped:
        warn(dropped)
        notes.append(dropped)
    classes = encoder.response.levels
    design = Design(
        sample=sample,
        response=formulas.response.name,
        intercept=formulas.intercept,
        columns=layout.columns,
        terms=layout.terms,
        written=layout.written,
        rows=np.empty(0, int),
        row_labels=pd.RangeIndex(0),
        groups=None,
        positive=classes[1] if classes else None,
        classes=classes,
        notes=(*notes, *_borrowed_notes(formulas.leaves)),
    )
    return design, encoder


def _check_family(family: str, *, precision: object, trials: object, positive: object) -> None:
    check_choice("family", family, FAMILIES)
    if precision is not None and family != "gaussian":
        raise InputError(
            f"precision is only for family='gaussian', not {family!r}; counts repeats rows."
        )
    for keyword, value in (("trials", trials), ("positive", positive)):
        if value is not None and family != "binomial":
            raise InputError(f"{keyword} is only for family='binomial', not {family!r}.")
    if trials is not None and positive is not None:
        raise InputError("With trials the response counts successes, so omit positive.")


def _borrowed_notes(expressions: Iterable[Expression]) -> list[str]:
    """A constant may have been meant as a column, so none is borrowed silently."""
    return [
        f"In {expression.name}, {name} is not a column: it was taken from the calling code."
        for expression in expressions
        for name in expression.borrowed.constants()
    ]
