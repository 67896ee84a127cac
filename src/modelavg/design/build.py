"""From a formula and a frame to a design, and the encoder that repeats it for new rows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from modelavg._errors import InputError, check_choice, warn
from modelavg.design.coding import lay_out
from modelavg.design.encoder import Encoder
from modelavg.design.expressions import Expression
from modelavg.design.formula import AllColumns, parse
from modelavg.design.frames import Frame
from modelavg.design.records import Design, Sample
from modelavg.design.response import FAMILIES, check_varies, read_response
from modelavg.design.rows import delete_zeros, drop_missing, read_arguments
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
    """Check the input and encode it. The design shares no values with `data`."""
    check_choice("missing", missing, ("drop", "raise"))
    _check_family(family, precision=precision, trials=trials, positive=positive)
    frame = Frame(data)
    arguments = read_arguments(
        frame, precision=precision, counts=counts, offset=offset, trials=trials, groups=groups
    )
    named = {keyword: argument.column for keyword, argument in arguments.items()}
    formulas = parse(formula, frame, reserved=[name for name in named.values() if name is not None])
    expressions = [formulas.response, *formulas.expressions.values()]

    rows, notes = delete_zeros(frame, arguments)
    used = (column for expression in expressions for column in expression.columns)
    rows, dropped = drop_missing(rows, used, arguments, missing)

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

    if dropped:
        warn(dropped)
        notes.append(dropped)
    design = Design(
        sample=sample,
        response=formulas.response.name,
        intercept=formulas.intercept,
        columns=layout.columns,
        terms=layout.terms,
        written=layout.written,
        rows=rows.positions,
        row_labels=frame.index,
        groups=read_labels(rows.restrict(grouping.raw), "groups")[0] if grouping else None,
        positive=classes[1] if classes else None,
        classes=classes,
        notes=(*notes, *_borrowed_notes(expressions)),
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
