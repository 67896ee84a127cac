"""The labelled arrays that a formula and a frame become."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from modelavg._types import Floats, Ints

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Term:
    """Columns that enter or leave a model together."""

    name: str
    columns: tuple[int, ...]
    margins: tuple[int, ...] = ()
    """The terms whose factors are a strict subset of this one's."""


@dataclass(frozen=True)
class WrittenModel:
    """One formula of a list. It names its columns, since its other terms decide a term's coding."""

    terms: tuple[int, ...]
    columns: tuple[int, ...]


@dataclass(frozen=True)
class Sample:
    """Finite float64 arrays over the rows in use. `None` stands for all ones, or no offset."""

    x: Floats
    """Rows by columns, column-major, in the data's units, without an intercept column."""
    y: Floats
    precision: Floats | None = None
    counts: Floats | None = None
    offset: Floats | None = None
    trials: Floats | None = None
    """Binomial only; `y` then holds the numbers of successes."""


@dataclass(frozen=True)
class Design:
    """A sample with its labels, and the record of what was left out on the way."""

    sample: Sample
    response: str
    intercept: bool
    columns: tuple[str, ...]
    terms: tuple[Term, ...]
    written: tuple[WrittenModel, ...] | None
    """The models, if a list of formulas was given."""
    rows: Ints
    """Where each row of the sample stands in the user's frame."""
    row_labels: pd.Index
    """One label for each row of the user's frame, for messages."""
    groups: Ints | None
    """A code from 0 for each row of the sample."""
    positive: object
    """The label that counts as 1, for a binomial response given as labels; otherwise `None`."""
    classes: tuple[object, ...] | None
    """Those labels: the one that counts as 0, then the one that counts as 1."""
    notes: tuple[str, ...]
    """Sentences for the summary."""
