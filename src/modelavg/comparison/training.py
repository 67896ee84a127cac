"""The rows that a method is fitted to, encoded as if there were no others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from modelavg._errors import InputError
from modelavg._parallel import Workers
from modelavg._types import Bools, Ints
from modelavg.design.build import build_design
from modelavg.design.encoder import Encoder
from modelavg.design.frames import Frame
from modelavg.design.problem import Problem, prepare
from modelavg.design.records import Design
from modelavg.design.variables import Variable
from modelavg.priors.coefficients import Prior
from modelavg.priors.models import ModelPrior


@dataclass(frozen=True)
class Settings:
    """What the user asked of every method."""

    formula: str | Sequence[str]
    family: str
    models: Any
    always: Any
    max_terms: int | None
    priors: tuple[Prior, ...] | None
    model_prior: ModelPrior | None
    workers: Workers
    seed: int


@dataclass(frozen=True)
class Timeline:
    """For time-ordered splits."""

    rank: Ints
    """Each row's place in time."""
    gap: int
    """Rows left between those trained on and those held out."""


@dataclass
class Training:
    settings: Settings
    frame: pd.DataFrame
    """One row for each row of the design's sample."""
    design: Design
    encoder: Encoder
    timeline: Timeline | None = None
    is_fold: bool = False
    """A fit to all rows is handed to the user, so it gets full effort and its warnings."""
    shared: dict[object, Any] = field(default_factory=dict)
    """Fits that more than one method needs."""

    @classmethod
    def of(cls, settings: Settings, data: Any, **keywords: Any) -> Training:
        design, encoder = build_design(settings.formula, data, family=settings.family, **keywords)
        table = Frame(data)
        columns = {name: getattr(raw := table.column(name), "array", raw) for name in table.names}
        frame = pd.DataFrame(columns, table.index, copy=False).take(design.rows)
        return cls(settings, frame, design, encoder)

    @cached_property
    def problem(self) -> Problem:
        given = self.settings
        return prepare(self.design, given.family, given.models, given.always, given.max_terms)

    def keywords(self, rows: Ints | slice = slice(None)) -> dict[str, Any]:
        """The arguments with a value for each row, by column name where the user gave one."""
        values = {**vars(self.design.sample), "groups": self.design.groups}
        keywords = {
            keyword: values[keyword][rows] if column is None else column
            for keyword, column in self.encoder.arguments.items()
        }
        return keywords | ({"positive": self.design.positive} if self.design.classes else {})

    def call(self, **changed: Any) -> dict[str, Any]:
        """The arguments of `bma` or `stack` that repeat a fit to all rows."""
        if self.is_fold:
            return {}
        given = self.settings
        shared = ("formula", "family", "models", "always", "max_terms")
        call = {keyword: getattr(given, keyword) for keyword in shared}
        if "models" in changed and not isinstance(given.formula, str):
            call["formula"] = None  # the union of a list's terms was never written down
        return call | self.keywords() | changed | {"random_state": given.seed}

    def subset(self, rows: Ints) -> Training:
        """Levels, knots, centres and scales are all learnt afresh from these rows."""
        frame, given, time = self.frame.take(rows), self.settings, self.timeline
        design, encoder = build_design(
            given.formula, frame, family=given.family, **self.keywords(rows)
        )
        timeline = time and Timeline(time.rank[rows], time.gap)
        return Training(given, frame, design, encoder, timeline, is_fold=True)

    def can_encode(self, new: pd.DataFrame) -> Bools:
        """Which rows a fit could predict: not those with a level that it never saw."""
        known, frame = np.ones(len(new), dtype=bool), Frame(new)
        for variable in self.encoder.variables.values():
            try:
                variable.replay(frame)
            except InputError:
                if not variable.rowwise:
                    raise
                columns = [pd.factorize(frame.column(c))[0] for c in variable.expression.columns]
                _, first, which = np.unique(columns, True, True, axis=1)
                known &= _accepted(variable, new.take(first))[which]
        return known


def _accepted(variable: Variable, rows: pd.DataFrame) -> Bools:
    try:
        variable.replay(Frame(rows))
    except InputError:
        if len(rows) == 1:
            return np.zeros(1, dtype=bool)
        halves = rows.iloc[: len(rows) // 2], rows.iloc[len(rows) // 2 :]
        return np.concatenate([_accepted(variable, half) for half in halves])
    return np.ones(len(rows), dtype=bool)
