"""The outer folds, which judge the methods, and the inner ones, which weigh a stack."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from modelavg._errors import InputError
from modelavg._types import Ints
from modelavg.comparison.training import Timeline, Training
from modelavg.holdout.splits import Split, Splits, resolve_splits, training_rows

_FOLDS = 10
_STEPS_IN_TIME = 5


def outer_splits(cv: Any, whole: Training) -> tuple[Splits, Timeline | None]:
    design, rng = whole.design, np.random.default_rng(whole.settings.seed)
    n_rows = len(design.rows)
    if isinstance(cv, str) and cv == "time":
        timeline = Timeline(np.arange(n_rows), 0)
        return _forward(timeline, design.groups, _FOLDS), timeline
    if isinstance(cv, str) and cv != "loo":
        raise InputError(
            "cv must be a number of folds, 'loo', 'time', a scikit-learn splitter, or a list of "
            f"(train, test) row positions; got {cv!r}."
        )
    splits = resolve_splits(_default_folds(whole) if cv is None else cv, whole.problem, rng)
    if splits.folds is None:
        return replace(splits, folds=tuple(Split(None, row) for row in np.c_[:n_rows])), None
    return splits, _timeline(splits.folds, n_rows) if splits.forward else None


def inner_cv(training: Training) -> Any:
    """As a stack's `cv`. It keeps groups together and time in order, as the outer folds do."""
    design = training.design
    if training.timeline is None:
        return "loo" if design.groups is None else _default_folds(training)
    folds = _forward(training.timeline, design.groups, _STEPS_IN_TIME).folds or ()
    return [(training_rows(split, len(design.rows)), split.test) for split in folds]


def _default_folds(training: Training) -> int:
    groups = training.design.groups
    return max(2, min(_FOLDS, len(training.frame if groups is None else np.unique(groups))))


def _forward(timeline: Timeline, groups: Ints | None, steps: int) -> Splits:
    """The later half of the rows, in blocks that are each predicted from all that came before."""
    order = np.argsort(timeline.rank, kind="stable")
    unit = np.arange(len(order)) if groups is None else groups[order]
    # A group is held out where it starts, and is trained on only as far as time has come.
    _, first, which = np.unique(unit, return_index=True, return_inverse=True)
    later = np.sort(first)[(len(first) + 1) // 2 :]
    folds = []
    for starts in np.array_split(later, max(1, min(steps, len(later)))):
        if len(starts) and (end := starts[0] - timeline.gap) > 0:
            test = order[np.isin(first[which], starts)]
            folds.append(Split(np.sort(order[:end]), np.sort(test)))
    if not folds:
        raise InputError("Too few rows or groups to predict later ones from earlier ones.")
    return Splits(f"{len(folds)} time-ordered splits", tuple(folds), forward=True)


def _timeline(folds: tuple[Split, ...], n_rows: int) -> Timeline:
    trains = [training_rows(split, n_rows) for split in folds]
    gap = min(
        split.test.min() - train.max() - 1 for split, train in zip(folds, trains, strict=True)
    )
    if gap >= 0:
        return Timeline(np.arange(n_rows), int(gap))
    # The rows are not sorted by time, so the order in which the splits take them up must tell it.
    taken = (np.append(train, split.test) for split, train in zip(folds, trains, strict=True))
    listed = np.concatenate([*taken, np.arange(n_rows)])
    return Timeline(np.unique(listed, return_index=True)[1].argsort().argsort(), 0)
