"""The covariates' distribution, and a study's formulas read against it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from modelavg._errors import InputError
from modelavg._types import Floats
from modelavg.design.build import build_design
from modelavg.design.encoder import Encoder
from modelavg.design.formula import Formulas, parse
from modelavg.design.frames import Frame
from modelavg.design.records import Design, Sample
from modelavg.simulation.quadrature import quadrature, typical_rows
from modelavg.simulation.truth import Covariates

_FEWEST_POOLED = 32
_MOST_DRAWN = 1000
_FARTHEST = 7.5  # one normal draw in 10^13 goes beyond


@dataclass(frozen=True)
class Normals:
    """The covariates that a replication draws."""

    names: tuple[str, ...]
    root: Floats | None

    def frame(self, standard: Floats) -> pd.DataFrame:
        """From independent standard normals, by row and covariate."""
        values = standard if self.root is None else standard @ self.root
        return pd.DataFrame(values, columns=list(self.names), copy=False)


class Population:
    """Finds population moments by quadrature, on a fixed set of points.

    Many independent covariates that enter only a truth, and only linearly, add up to one normal
    variable. They are `pooled` into it and never drawn, which changes no distribution.
    """

    def __init__(
        self,
        covariates: Covariates | None,
        truths: Sequence[str],
        lists: Sequence[str | Sequence[str]],
    ) -> None:
        covariates = covariates or _numbered_in(repr([truths, lists]))
        names, root = covariates.names, covariates.root()
        self._header = Frame(pd.DataFrame(np.zeros((1, len(names) + 1)), columns=[*names, "y"]))
        self._parsed = {formula: self._parse(formula) for formula in set(truths)}
        fitted = [self._parse(formula) for formula in lists]
        bent = set().union(*map(_nonlinear_columns, (*self._parsed.values(), *fitted)))
        used = {c for each in fitted for leaf in each.expressions.values() for c in leaf.columns}
        spare = set(names) - used - bent
        self.pooled = spare if root is None and len(spare) >= _FEWEST_POOLED else set()
        drawn = tuple(name for name in names if name not in self.pooled) or names[:1]
        self.pooled -= set(drawn)
        if len(drawn) > _MOST_DRAWN:
            raise InputError(
                f"A study draws at most {_MOST_DRAWN:,} covariates, and this one needs "
                f"{len(drawn):,}. Independent ones that enter only the truth, linearly, are free."
            )
        self.normals = Normals(drawn, root)
        self._typical = typical_rows(len(drawn), bool(bent), root)
        points, self.weights = quadrature(np.isin(drawn, list(bent)), root)
        self._points = pd.DataFrame(points, columns=list(drawn))

    def terms(self, truth: str) -> tuple[bool, list[str]]:
        """Whether a true formula has an intercept, and its terms."""
        parsed = self._parsed[truth]
        names = [":".join(parsed.expressions[at].name for at in term) for term in parsed.models[0]]
        return parsed.intercept, names

    def encode(self, formula: str | Sequence[str]) -> tuple[Design, Encoder]:
        """The design's rows are the quadrature points."""
        rows = self._typical
        if "bs(" in str(formula):  # it refuses values outside the range that it has seen
            rows = np.vstack([rows, np.outer([-_FARTHEST, _FARTHEST], np.ones(rows.shape[1]))])
        data = pd.DataFrame(rows, columns=self._points.columns).assign(y=np.arange(len(rows)))
        try:
            design, encoder = build_design(formula, data, missing="raise")
            sample = Sample(encoder.encode(self._points).x, np.zeros(len(self._points)))
        except InputError as error:
            rule = "A study's covariates are normal, so its terms must take any number."
            raise InputError(f"{error} {rule}") from error.__cause__
        return replace(design, sample=sample, notes=()), encoder

    def _parse(self, formula: str | Sequence[str]) -> Formulas:
        try:
            return parse(formula, self._header, reserved=())
        except InputError as error:
            raise InputError(f"{error} A study's data are its covariates.") from error.__cause__


def _numbered_in(text: str) -> Covariates:
    numbers = [int(number) for number in re.findall(r"\bx([1-9]\d{0,8})\b", text)]
    if not numbers:
        raise InputError(
            "No formula names a covariate such as x1. Give covariates, as a number or a list of "
            "names."
        )
    return Covariates(max(numbers))


def _nonlinear_columns(formulas: Formulas) -> set[str]:
    leaves = formulas.expressions
    return {
        column
        for model in formulas.models
        for term in model
        for at in term
        if len(term) > 1 or leaves[at].code is not None
        for column in leaves[at].columns
    }
