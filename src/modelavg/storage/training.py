"""A stack's encoded rows, and how to fit it to them again."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from modelavg._stack import LOSSES, StackMethod
from modelavg.design.problem import Problem
from modelavg.design.records import Sample
from modelavg.holdout.splits import Split, Splits
from modelavg.result.resampling import Training
from modelavg.search.stack_search import SEARCHES
from modelavg.storage.archive import Field, Record
from modelavg.storage.priors import read_prior, write_prior
from modelavg.storage.values import read_value, write_value
from modelavg.weights.squares import CONSTRAINTS

_BY_ROW = ("precision", "counts", "offset", "trials")


def write_training(training: Training) -> Record:
    design, method, splits = training.problem.design, training.method, training.splits
    assert isinstance(method, StackMethod)
    equal = type(method) is not StackMethod
    assert type(method) is _kind(equal), "the format has no key for this method"
    labels = design.row_labels[design.rows]
    return {
        "x": design.sample.x,
        "y": design.sample.y,
        **{name: getattr(design.sample, name) for name in _BY_ROW},
        "groups": design.groups,
        "labels": labels.to_numpy(np.int64)
        if labels.inferred_type == "integer" and not labels.hasnans
        else [str(label) for label in labels],
        "models": write_value(method.models),
        "always": write_value(method.always),
        "max_terms": method.max_terms,
        "default_list": method.default_list,
        "priors": [write_prior(prior) for prior in method.priors],
        "equal_weights": equal,
        "loss": method.loss,
        "constraint": method.constraint,
        "search": method.search,
        "cv": training.cv,
        "seed": training.seed,
        "splits": splits
        and {
            "label": splits.label,
            "forward": splits.forward,
            "folds": splits.folds
            and [{"train": fold.train, "test": fold.test} for fold in splits.folds],
        },
    }


def read_training(field: Field, problem: Problem) -> Training:
    n, labels, cv = problem.n_rows, field["labels"], field["cv"]
    sample = Sample(
        np.asfortranarray(field["x"].floats(n, len(problem.design.columns))),
        field["y"].floats(n),
        **{name: field[name].optional(Field.floats, n) for name in _BY_ROW},
    )
    index = pd.Index(labels.texts() if isinstance(labels.value, list) else labels.integers(n))
    labels.require(len(index) == n, "name each row")
    groups = field["groups"].optional(Field.places, n, n)
    design = replace(
        problem.design, sample=sample, rows=np.arange(n), row_labels=index, groups=groups
    )
    method = _kind(field["equal_weights"].optional(Field.flag))(
        family=problem.family,
        models=read_value(field["models"]),
        always=read_value(field["always"]),
        max_terms=field["max_terms"].optional(Field.count),
        priors=tuple(map(read_prior, field["priors"])),
        default_list=field["default_list"].flag(),
        loss=field["loss"].text(*LOSSES),
        constraint=field["constraint"].text(*CONSTRAINTS),
        search=field["search"].text(*SEARCHES),
    )
    return Training(
        problem=replace(problem, design=design),
        method=method,
        splits=field["splits"].optional(_read_splits, n),
        cv=cv.text() if isinstance(cv.value, str) else cv.optional(Field.count),
        seed=field["seed"].count(),
    )


def _kind(equal_weights: bool | None) -> type[StackMethod]:
    if not equal_weights:
        return StackMethod
    from modelavg.comparison.equal import EqualWeights  # slow to import, and seldom needed

    return EqualWeights


def _read_splits(field: Field, n: int) -> Splits:
    def read_folds(folds: Field) -> tuple[Split, ...]:
        return tuple(
            Split(fold["train"].optional(Field.places, n, None), fold["test"].places(n, None))
            for fold in folds
        )

    return Splits(
        field["label"].text(), field["folds"].optional(read_folds), field["forward"].flag()
    )
