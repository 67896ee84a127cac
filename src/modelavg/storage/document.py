"""A whole result as a document. docs/saving.md describes it key by key."""

from __future__ import annotations

import pandas as pd

from modelavg._parallel import Workers
from modelavg.design.allowlist import require_safe
from modelavg.design.encoder import Encoder
from modelavg.result.average import SINGLES, Average
from modelavg.result.fitted import Fitted
from modelavg.result.refits import Refits
from modelavg.storage.archive import Field, Record
from modelavg.storage.encoding import read_encoding, write_encoding
from modelavg.storage.outcome import read_outcome, write_outcome
from modelavg.storage.priors import read_prior, write_prior
from modelavg.storage.problem import read_problem, write_problem
from modelavg.storage.refits import read_refits, write_refits
from modelavg.storage.values import read_value, write_value


def write_average(average: Average) -> Record:
    fit = average._fit
    record: Record = {
        # First, so that a formula which cannot be kept is refused before any work.
        "encoding": write_encoding(fit.encoder, fit.problem.design),
        "call": fit.call,
        "average": _write_fit(fit),
    }
    if fit.problem.family != "gaussian":  # a linear model is fitted again from the cross-products
        record |= {which: _write_fit(single) for which, single in average._singles.items()}
    if fit.is_stack:
        record["refits"] = write_refits(average._refits, fit)
    if average.path is not None:
        _check_path(average.path, fit.encoder)
        record["path"] = {
            name: write_value(column.tolist()) for name, column in average.path.items()
        }
    return record


def read_average(root: Field, workers: Workers) -> Average:
    encoder, design = read_encoding(root["encoding"])
    call = {keyword: source.text() for keyword, source in root["call"].items()}

    def read_fit(field: Field) -> Fitted:
        priors, problem = tuple(map(read_prior, field["priors"])), read_problem(field, design)
        outcome = read_outcome(field, problem, len(priors), workers)
        return Fitted(problem, encoder, priors, outcome, call)

    fit = read_fit(root["average"])
    singles = {which: read_fit(root[which]) for which in SINGLES if root[which].value is not None}
    refits = read_refits(root["refits"], fit) if fit.is_stack else Refits()
    average = Average._of(fit, refits, singles)
    if root["path"].value is not None:
        path = pd.DataFrame({name: read_value(column) for name, column in root["path"].items()})
        average.path = path.set_axis(pd.RangeIndex(1, len(path) + 1, name="round"))
        _check_path(path, encoder)
    return average


def _write_fit(fit: Fitted) -> Record:
    priors = [write_prior(prior) for prior in fit.priors]
    return {"priors": priors, **write_problem(fit.problem), **write_outcome(fit.outcome)}


def _check_path(path: pd.DataFrame, encoder: Encoder) -> None:
    """`refine(resume=...)` evaluates the terms of the last round."""
    columns = {name for one in encoder.variables.values() for name in one.expression.columns}
    for text in (*path["terms"].iloc[-1], *path["heaviest"].iloc[-1]):
        require_safe(text, columns, other_names=True)
