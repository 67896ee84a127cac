"""A design made ready for a search: its columns in working order, and its space of models."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from modelavg._errors import InputError, listing
from modelavg._types import Floats, Ints
from modelavg.design.formula import find_terms
from modelavg.design.records import Design, Sample
from modelavg.design.scaling import Moments, ReducedSample, Reduction
from modelavg.design.selection import build_space, select_terms
from modelavg.design.space import Space


@dataclass(frozen=True)
class Problem:
    """Working columns are the `n_base` that every model has, the free ones, then the response."""

    design: Design
    family: str
    reduction: Reduction
    n_rows: int
    n: float
    """Rows, with repeats and trials."""
    n_base: int
    space: Space
    always: tuple[str, ...]
    kind: str
    """"all", "nested", "full", "single", or "written" for a list of the user's own."""
    dropped_rows: int
    dropped_columns: tuple[str, ...]
    dependent_columns: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def dof(self) -> int:
        """How many more columns the distinct rows could determine."""
        return int(min(self.n, self.n_rows) + 1e-9) - self.n_base

    @property
    def free(self) -> slice:
        """The free columns' places in the arrays of the scaling, which has no intercept column."""
        return slice(self.n_base - self.design.intercept, None)

    @property
    def free_names(self) -> list[str]:
        return [self.design.columns[c] for c in self.reduction.scaling.columns[self.free]]

    def noted(self, *notes: str) -> Problem:
        return replace(self, notes=(*self.notes, *notes))

    def without_rows(self) -> Problem:
        """For a result to keep: the labels and the reduction, but none of the data."""
        sample = Sample(np.empty((0, 0)), np.empty(0))
        rows = {"rows": np.empty(0, int), "row_labels": self.design.row_labels[[]], "groups": None}
        return replace(self, design=replace(self.design, sample=sample, **rows))

    def row_names(self, rows: Ints) -> str:
        return listing(self.design.row_labels[self.design.rows[rows]].tolist())

    def require_rows(self, spare: int) -> None:
        if self.dof < spare:
            base = f" with {self.n_base} columns in every model" if self.always else ""
            usable = f"{self.n_base + self.dof} are usable."
            if self.n < self.n_rows:
                usable = (
                    f"the counts of the {self.n_rows:,} rows add up to {self.n:.3g}. A count, or "
                    "sample_weight, is the number of times that a row occurs: do not normalise it."
                )
            raise InputError(
                f"Too few rows: this fit needs at least {self.n_base + spare}{base}, and {usable}"
            )

    def leaving_dof(self, spare: int) -> Problem:
        """Cap the models' size so that `spare` residual degrees of freedom remain."""
        space, most = self.space, self.dof - spare
        rows = f"{self.n_base + self.dof} rows"
        # Copies of a row leave no freedom: wide models would fit them all perfectly.
        if spare and space.listed is None:
            distinct = _count_distinct(self.design.sample, space.n_columns + 1)
            if distinct <= space.n_columns and 0 < distinct - self.n_base - spare < most:
                most, rows = distinct - self.n_base - spare, f"{distinct} distinct rows"
        note = (
            f"Model size is capped at {most} columns beyond those in every model, so that {rows} "
            "leave residual degrees of freedom."
        )
        if space.listed is None:
            widest = np.sort(space.widths)[::-1][: space.max_terms].sum()
            if widest <= most:
                return self
            return replace(self, space=replace(space, max_columns=most)).noted(note)
        small = space.listed.columns.sum(axis=1) <= most
        if small.all():
            return self
        if not small.any():
            raise InputError(
                f"Too few rows: {rows} support at most {most} columns beyond those in every model, "
                "and each model has more. Use smaller models, or a prior such as Normal(1)."
            )
        note += f" That leaves out {(~small).sum()} of the models."
        return replace(self, space=replace(space, listed=space.listed[small])).noted(note)

    def per_term(self, values: Any) -> Floats:
        """One value for each free term, from a number, a sequence by term, or a mapping by name."""
        names, every = self.space.names, [term.name for term in self.design.terms]
        if hasattr(values, "items"):
            given = dict(values.items())
            found = (every[term] for term in find_terms(given, every))
            by_name = dict(zip(found, given.values(), strict=True))
        elif np.ndim(values) == 0:
            by_name = dict.fromkeys(names, values)
        else:
            optional = [name for name in every if name not in self.always]
            if len(values) not in (len(every), len(optional)):
                raise InputError(
                    f"The model prior has {len(values)} probabilities for the {len(every)} terms "
                    f"{listing(every)}. Give one for each, or a mapping by name."
                )
            by_name = dict(
                zip(every if len(values) == len(every) else optional, values, strict=True)
            )
        if lacking := [name for name in names if name not in by_name]:
            raise InputError(f"The model prior has no probability for {listing(lacking)}.")
        return np.array([by_name[name] for name in names], dtype=float)

    def free_block(self, matrix: Any) -> Floats:
        """The part over the free columns of a matrix that the user gave over design columns."""
        design = self.design
        if hasattr(matrix, "loc") and matrix.columns.inferred_type == "string":
            if lacking := [name for name in self.free_names if name not in matrix.columns]:
                raise InputError(f"Normal's cov has no row and column for {listing(lacking)}.")
            return np.asarray(matrix.loc[self.free_names, self.free_names], dtype=float)
        every = list(range(len(design.columns)))
        pinned = {c for term in design.terms if term.name in self.always for c in term.columns}
        optional = [column for column in every if column not in pinned]
        if len(matrix) not in (len(every), len(optional)):
            raise InputError(
                f"Normal's cov is {len(matrix)} x {len(matrix)}, but it must be over the "
                f"{len(optional)} columns {listing(design.columns[c] for c in optional)}, "
                "without the intercept."
            )
        covered = every if len(matrix) == len(every) else optional
        places = np.searchsorted(covered, self.reduction.scaling.columns[self.free])
        return np.asarray(matrix, dtype=float)[np.ix_(places, places)]


def _count_distinct(sample: Sample, most: int) -> int:
    seen: set[tuple[bytes, float]] = set()
    for row, y in zip(sample.x, sample.y, strict=True):
        seen.add((row.tobytes(), y))
        if len(seen) == most:
            break
    return len(seen)


def prepare(
    design: Design, family: str, models: Any = "all", always: Any = None, max_terms: Any = None
) -> Problem:
    sample = design.sample
    if isinstance(sample, ReducedSample):
        moments, n_read = sample.moments, sample.n_read
    else:
        moments, n_read = Moments.of(sample), len(design.row_labels)
    reduction, n_rows, n = moments.reduction(design.intercept), moments.n_rows, moments.n
    del moments  # as large as the rows, where they are few
    selection = select_terms(design, reduction, models, always)
    space = build_space(selection, design, models, max_terms)
    order = [*selection.base, *selection.free_columns]
    if order != list(range(len(design.columns))):
        reduction = reduction.select(np.array(order, dtype=int))
    if family != "gaussian":  # coefficients are on the link's scale, not the response's
        scaling = replace(reduction.scaling, y_centre=0.0, y_scale=1.0)
        reduction = replace(reduction, scaling=scaling)
    empty = (term.name for term in design.terms if not term.columns)
    return Problem(
        design=design,
        family=family,
        reduction=reduction,
        n_rows=n_rows,
        n=n,
        dropped_rows=n_read - n_rows,
        n_base=design.intercept + len(selection.base),
        space=space,
        always=tuple(design.terms[term].name for term in selection.always),
        kind="written" if selection.written is not None else models,
        dropped_columns=(*(design.columns[column] for column in selection.dropped), *empty),
        dependent_columns=tuple(selection.related),
        notes=(*design.notes, *selection.notes),
    )
