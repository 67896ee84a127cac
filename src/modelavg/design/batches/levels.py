"""Learning the levels of factors that are read in batches."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from modelavg._errors import InputError
from modelavg.design.batches.rowwise import refusal
from modelavg.design.frames import Frame
from modelavg.design.values import is_categorical, looks_numeric, read_labels
from modelavg.design.variables import Variable, learn

MOST_LEVELS = 5000


class Census:
    """Keeps the first row of each level. From those, a factor is learnt as it is from all rows."""

    def __init__(
        self, variable: Variable, join: Callable[[list[pd.DataFrame]], pd.DataFrame]
    ) -> None:
        self._variable, self._join = variable, join
        self._counts: Counter[Any] = Counter()
        self._firsts: list[pd.DataFrame] = []
        self._kinds: dict[str, str] = {}

    def add(self, frame: Frame, passes: Callable[[], Iterable[Frame]]) -> None:
        expression = self._variable.expression
        self._check_spelling(frame)
        raw: Any = expression.evaluate(frame, self._variable.states)
        codes, labels = read_labels(raw, self._variable.what)
        found, first, counts = np.unique(codes, return_index=True, return_counts=True)
        # A row without a label is kept too, for `learn` to name.
        met = [labels[code] if code >= 0 else None for code in found]
        order = np.argsort(first)
        new = [first[at] for at in order if met[at] not in self._counts]
        self._counts.update({met[at]: counts[at] for at in order})
        if len(self._counts) > MOST_LEVELS:
            self._refuse(raw, passes)
        # Even a batch without new levels may bring categories, whose order is the levels' order.
        rows = {name: pd.Series(frame.column(name)).array[new] for name in expression.columns}
        firsts = pd.DataFrame(rows, index=frame.index[frame.positions[new]])
        self._firsts = [self._join([*self._firsts, firsts])]

    def learnt(self) -> Variable:
        variable, repeats = self._variable, np.array(list(self._counts.values()), dtype=float)
        firsts = Frame(self._firsts[0], part=True)
        return learn(variable.expression, firsts, variable.states, repeats)[0]

    def _check_spelling(self, frame: Frame) -> None:
        """Whole numbers are floats in a batch that lacks one, and "8.0" is not the label "8"."""
        expression = self._variable.expression
        if expression.declares_factor and re.search(r"\.(astype|map)\(", expression.code or ""):
            for name in expression.columns:
                kind = frame.column(name).dtype.kind
                if self._kinds.setdefault(name, kind) != kind:
                    raise refusal(expression, f"depends on the type of {name!r}, which varies")

    def _refuse(self, raw: Any, passes: Callable[[], Iterable[Frame]]) -> None:
        expression, states = self._variable.expression, self._variable.states
        if not is_categorical(raw) and looks_numeric(raw).mean() > 0.5:
            for frame in passes():  # to the stray text that made labels of a column of numbers
                if not looks_numeric(expression.evaluate(frame, states)).all():
                    learn(expression, frame, states)
                    break
        raise InputError(
            f"{self._variable.what} has over {MOST_LEVELS:,} levels, which is the limit for data "
            "that is read in batches. Leave it out if it is an identifier, convert it if it "
            "holds numbers, or merge its levels."
        )
