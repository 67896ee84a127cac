"""Fitting a stack again, from the start, on folds or reweightings of the rows that it kept."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from modelavg._errors import InputError
from modelavg._parallel import Workers
from modelavg._types import Floats, Ints
from modelavg.design.problem import Problem
from modelavg.design.records import Design, Sample
from modelavg.design.scaling import Scaling
from modelavg.families.ensemble import Ensemble
from modelavg.holdout.scores import HeldOut
from modelavg.holdout.splits import Split, Splits, canonical_order, resolve_splits, training_rows
from modelavg.priors.coefficients import Prior
from modelavg.result.outcomes import single_outcome
from modelavg.result.records import Outcome

OUTER_FOLDS = 10

Variant = str | None
"""The stack itself, or its "best" or "median" model."""


class Method(Protocol):
    """Everything that a stack does once its rows are encoded."""

    @property
    def priors(self) -> tuple[Prior, ...]: ...

    @property
    def constraint(self) -> str: ...

    def prepare(self, design: Design) -> Problem: ...

    def held_out(self, problem: Problem, splits: Splits | None, workers: Workers) -> HeldOut: ...

    def solve(
        self, problem: Problem, splits: Splits | None, workers: Workers
    ) -> tuple[Problem, Outcome]: ...


@dataclass(frozen=True)
class Predictor:
    """A fitted stack, in the working units of the fit on all rows."""

    mean: Floats
    ensemble: Ensemble | None

    def predict(self, rows: Floats, offset: Floats, scaling: Scaling, link: bool = False) -> Floats:
        if self.ensemble is None or link:
            return rows @ self.mean * scaling.y_scale + scaling.y_centre + offset
        return self.ensemble.mean(rows, offset, Workers())


@dataclass(frozen=True)
class Refit:
    problem: Problem
    priors: tuple[Prior, ...]
    outcome: Outcome

    def predictor(self, scaling: Scaling) -> Predictor:
        own, ensemble = self.problem.reduction.scaling, self.outcome.ensemble
        if ensemble is not None:
            ensemble = replace(ensemble, coefficients=_moved(ensemble.coefficients, own, scaling))
        return Predictor(_moved(self.outcome.mean[None], own, scaling)[0], ensemble)


@dataclass(frozen=True)
class Training:
    """A stack's rows, with how it was fitted to them."""

    problem: Problem
    method: Method
    splits: Splits | None
    cv: str | int | None
    """`None` where the user gave the splits."""
    seed: int

    @property
    def forward(self) -> bool:
        return self.splits is not None and self.splits.forward

    def outer_splits(self) -> Sequence[Split]:
        """The user's own splits know what must be kept apart, so they serve here too."""
        if self.cv is not None or self.splits is None or self.splits.folds is None:
            return self._split(OUTER_FOLDS, self.problem, 0).folds or ()
        folds = self.splits.folds
        if len(folds) <= OUTER_FOLDS or any(split.train is not None for split in folds):
            return folds
        tests = ([split.test for split in folds[k::OUTER_FOLDS]] for k in range(OUTER_FOLDS))
        return [Split(None, np.unique(np.concatenate(test))) for test in tests]

    def refit_without(self, split: Split, variants: Sequence[Variant]) -> list[Refit]:
        train = training_rows(split, self.problem.n_rows)
        problem = self.method.prepare(_subset(self.problem.design, train))
        if self.splits is None:
            splits = None
        elif self.cv is not None:
            splits = self._split(self.cv, problem, 1)
        else:
            splits = self._restricted(self.splits, train) or self._split("loo", problem, 1)
        return self._refit(problem, splits, variants)

    def refit_with(self, factors: Floats, variants: Sequence[Variant]) -> list[Refit]:
        """With each row counted `factors` times as often, and the same count in all."""
        design = self.problem.design
        counts = np.ones(len(factors)) if design.sample.counts is None else design.sample.counts
        sample = replace(design.sample, counts=counts * factors * counts.sum() / (counts @ factors))
        return self._refit(
            self.method.prepare(replace(design, sample=sample)), self.splits, variants
        )

    def bootstrap_units(self) -> Ints:
        """A code for each row. Rows that depend on each other share one."""
        n_rows, groups = self.problem.n_rows, self.problem.design.groups
        rank = np.empty(n_rows, dtype=int)
        if self.forward and groups is None:
            entry = np.zeros(n_rows)
            for number, split in reversed(list(enumerate(self.outer_splits(), 1))):
                entry[split.test] = number
            rank[np.argsort(entry, kind="stable")] = np.arange(n_rows)
            return rank // round(n_rows ** (1 / 3))
        order = canonical_order(self.problem)
        rank[order] = np.arange(n_rows)
        if groups is None:
            return rank
        first = np.full(groups.max() + 1, n_rows)
        np.minimum.at(first, groups, rank)
        return np.unique(first[groups], return_inverse=True)[1]

    def _split(self, cv: str | int, problem: Problem, stream: int) -> Splits:
        groups = problem.design.groups
        units = problem.n_rows if groups is None else len(np.unique(groups))
        cv = cv if isinstance(cv, str) else max(2, min(cv, units))
        return resolve_splits(cv, problem, np.random.default_rng([self.seed, stream]))

    def _restricted(self, splits: Splits, train: Ints) -> Splits | None:
        place = np.full(self.problem.n_rows, -1)
        place[train] = np.arange(len(train))
        folds = tuple(_within(splits.folds or (), place))
        if not folds and splits.forward:  # the earliest split holds out the end of its own rows
            cut = len(train) - max(1, len(train) // 4)
            folds = (Split(np.arange(cut), np.arange(cut, len(train))),)
        return replace(splits, folds=folds) if folds else None

    def _refit(
        self, problem: Problem, splits: Splits | None, variants: Sequence[Variant]
    ) -> list[Refit]:
        problem, outcome = self.method.solve(problem, splits, Workers())
        priors, refits = self.method.priors, []
        for variant in variants:
            if variant is None:
                refits.append(Refit(problem, priors, outcome))
            else:
                alone, prior, single = single_outcome(problem, priors, outcome, variant)
                refits.append(Refit(alone, (prior,), single))
        return refits


def _within(folds: Sequence[Split], place: Ints) -> Iterator[Split]:
    for split in folds:
        train, test = place[training_rows(split, len(place))], place[split.test]
        if (train >= 0).any() and (test >= 0).any():
            yield Split(None if split.train is None else train[train >= 0], test[test >= 0])


def _subset(design: Design, rows: Ints) -> Design:
    by_row = {name: None if v is None else v[rows] for name, v in vars(design.sample).items()}
    sample = Sample(**{**by_row, "x": np.asfortranarray(by_row["x"])})  # type: ignore[arg-type]
    groups = None if design.groups is None else design.groups[rows]
    return replace(design, sample=sample, rows=design.rows[rows], groups=groups)


def _moved(coefficients: Floats, source: Scaling, target: Scaling) -> Floats:
    """The same functions of the design columns, by row, in another scaling's working units."""
    if not np.isin(source.columns, target.columns).all():
        raise InputError("Its dependent columns are not those of the fit on all rows.")
    order, lead = np.argsort(target.columns), int(target.intercept)
    places = order[np.searchsorted(target.columns[order], source.columns)]
    slopes = coefficients[:, lead:] * (source.y_scale / target.y_scale)
    moved = np.zeros((len(coefficients), lead + len(target.columns)))
    moved[:, lead + places] = slopes * (target.scale[places] / source.scale)
    if lead:
        level = coefficients[:, 0] * source.y_scale + (source.y_centre - target.y_centre)
        shift = (target.centre[places] - source.centre) / source.scale
        moved[:, 0] = level / target.y_scale + slopes @ shift
    return moved
