"""Reading `cv` and `groups` into training and held-out rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from modelavg._errors import InputError
from modelavg._types import Floats, Ints
from modelavg.design.problem import Problem
from modelavg.design.scaling import net_response


class Split(NamedTuple):
    """Positions in the sample."""

    train: Ints | None
    """`None` for every row that is not held out."""
    test: Ints


@dataclass(frozen=True)
class Splits:
    label: str
    folds: tuple[Split, ...] | None = None
    """`None` for leave-one-out."""
    forward: bool = False
    """Time-ordered: a prior may then take nothing from the rows that a fold has not seen."""


@dataclass(frozen=True)
class Rows:
    """What splitting needs to know of the rows in use."""

    x: Any
    y: np.ndarray
    """With `x`, what a scikit-learn splitter is shown."""
    groups: Ints | None
    """A code from 0 for each row."""
    classes: Floats | None
    """Rows by classes: how many of each class a row holds. `None` leaves folds unstratified."""
    positions: Ints
    """Where each row stands in the user's data."""
    labels: pd.Index
    """One label for each row of the user's data, for messages."""
    order: Callable[[], Ints]
    """Gives the order from which rows are shuffled into folds."""


def resolve_splits(cv: Any, problem: Problem, rng: np.random.Generator) -> Splits:
    design, sample = problem.design, problem.design.sample
    y, classes = sample.y, None
    if problem.family == "binomial":
        trials = np.ones(len(y)) if sample.trials is None else sample.trials
        classes = np.column_stack([trials - y, y])
        # The class itself for single trials; otherwise, whether the row's rate is a high one.
        y = (y / trials > y.sum() / trials.sum()).astype(int)
    order = partial(canonical_order, problem)
    rows = Rows(sample.x, y, design.groups, classes, design.rows, design.row_labels, order)
    return split_rows(cv, rows, rng)


def split_rows(cv: Any, rows: Rows, rng: np.random.Generator) -> Splits:
    if isinstance(cv, str) and cv == "loo":
        if rows.groups is None:
            return Splits("leave-one-out")
        return Splits("leave-one-group-out", _partition(_require_groups(rows.groups, 2)))
    if isinstance(cv, Integral) and not isinstance(cv, bool):
        kind = "" if rows.classes is None else "stratified "
        kind += "" if rows.groups is None else "grouped "
        return Splits(f"{cv} {kind}folds", _partition(_assign_folds(int(cv), rows, rng)))
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise InputError(
            "cv must be 'loo', a number of folds, a scikit-learn splitter, or a list of "
            f"(train, test) row positions; got {cv!r}."
        )
    folds = tuple(_given_splits(cv, rows))
    if not folds:
        raise InputError("cv holds out none of the rows in use.")
    forward = _is_forward(folds, len(rows.y))
    return Splits(f"{len(folds)} {'time-ordered' if forward else 'given'} splits", folds, forward)


def training_rows(split: Split, n_rows: int) -> Ints:
    return np.delete(np.arange(n_rows), split.test) if split.train is None else split.train


def _partition(fold_of: Ints) -> tuple[Split, ...]:
    order = np.argsort(fold_of, kind="stable")
    edges = np.flatnonzero(np.diff(fold_of[order])) + 1
    return tuple(Split(None, test) for test in np.split(order, edges))


def _require_groups(groups: Ints, count: int) -> Ints:
    if (found := len(np.unique(groups))) < count:
        raise InputError(f"These folds need at least {count} groups; the rows in use have {found}.")
    return groups


def _assign_folds(count: int, rows: Rows, rng: np.random.Generator) -> Ints:
    n_rows = len(rows.y)
    if not 2 <= count <= n_rows:
        raise InputError(f"cv must be from 2 to the {n_rows} rows in use; got {count}.")
    order = rows.order()[rng.permutation(n_rows)]
    if rows.groups is not None:
        return _assign_groups(count, _require_groups(rows.groups, count), rows.classes, order)
    if rows.classes is not None:
        order = order[np.argsort(_strata(rows.classes, count)[order], kind="stable")]
    fold_of = np.empty(n_rows, dtype=int)
    fold_of[order] = np.arange(n_rows) % count
    return fold_of


def _strata(classes: Floats, count: int) -> Ints:
    """A row's class. Rows with both successes and failures go, by rate, in bands of `count`."""
    strata, mixed = classes.argmax(axis=1), np.count_nonzero(classes, axis=1) > 1
    rate = classes[mixed, -1] / classes[mixed].sum(axis=1)
    strata[mixed] = classes.shape[1] + np.searchsorted(np.sort(rate), rate) // count
    return strata


def _assign_groups(count: int, groups: Ints, classes: Floats | None, order: Ints) -> Ints:
    """Each group, the weightiest first, joins the fold that has least of what it brings."""
    _, first, shuffled = np.unique(groups[order], return_index=True, return_inverse=True)
    columns = [None] if classes is None else [None, *classes[order].T]
    tally = np.column_stack([np.bincount(shuffled, column) for column in columns]).astype(float)
    unit = 1 / np.maximum(tally.sum(axis=0), 1)
    unit[0] *= 1e-3  # beside classes, the number of rows only breaks ties
    loads, fold_of_group = np.zeros((count, len(unit))), np.empty(len(first), dtype=int)
    for group in np.lexsort((first, -(tally * unit).max(axis=1))):
        fold_of_group[group] = fold = (loads @ (tally[group] * unit**2)).argmin()
        loads[fold] += tally[group]
    fold_of = np.empty(len(order), dtype=int)
    fold_of[order] = fold_of_group[shuffled]
    return fold_of


def canonical_order(problem: Problem) -> Ints:
    """An order of the rows that depends on their values, not on their places, units or coding."""
    sample, factor, scaling = (
        problem.design.sample,
        problem.reduction.factor,
        problem.reduction.scaling,
    )
    response = ((net_response(sample) - scaling.y_centre) / scaling.y_scale).round(9)
    order = np.argsort(response, kind="stable")
    if (np.diff(response[order]) > 0).all():
        return order
    rows = scaling.augmented(sample)[:, :-1]
    fitted = rows @ np.linalg.lstsq(factor[:, :-1], factor[:, -1], rcond=1e-10)[0]
    return np.lexsort(((rows**2).sum(axis=1).round(6), fitted.round(6), response))


def _given_splits(cv: Any, rows: Rows) -> Iterable[Split]:
    n_rows = len(rows.y)
    # Positions that the user wrote down refer to the frame, of which some rows may have left.
    place = np.full(len(rows.labels), -1)
    place[rows.positions] = np.arange(n_rows)
    if hasattr(cv, "test_fold"):
        cv = cv.split()
    elif hasattr(cv, "split"):
        place, cv = np.arange(n_rows), _run_splitter(cv, rows)
    for number, pair in enumerate(cv, 1):
        if not (hasattr(pair, "__len__") and len(pair) == 2):
            raise InputError(f"Split {number} of cv is not a (train, test) pair of row positions.")
        train, test = (_positions(part, place, number) for part in pair)
        if not len(test):
            continue
        if not len(train):
            raise InputError(f"Split {number} of cv has no training rows.")
        unit = np.arange(n_rows) if rows.groups is None else rows.groups
        if (shared := np.isin(unit[test], unit[train], kind="table")).any():
            row = rows.labels[rows.positions[test[shared]]].tolist()[0]
            what = f"row {row!r}" if rows.groups is None else f"the group of row {row!r}"
            raise InputError(
                f"Split {number} of cv both trains on and holds out {what}, which would leak. "
                "Use splits that keep them apart, such as a number of folds."
            )
        whole = (np.bincount(np.append(train, test), minlength=n_rows) == 1).all()
        yield Split(None if whole else train, test)


def _run_splitter(splitter: Any, rows: Rows) -> Iterable[Any]:
    try:
        yield from splitter.split(rows.x, rows.y, rows.groups)
    except (TypeError, ValueError) as error:
        raise InputError(f"cv={splitter!r} could not split the rows: {error}") from error


def _positions(part: Any, place: Ints, number: int) -> Ints:
    rows = np.asarray(part)
    if rows.dtype == bool and rows.shape == place.shape:
        rows = np.flatnonzero(rows)
    valid = rows.ndim == 1 and (
        not len(rows) or (rows.dtype.kind in "iu" and rows.min() >= 0 and rows.max() < len(place))
    )
    if not valid:
        raise InputError(
            f"Split {number} of cv must hold row positions from 0 to {len(place) - 1}."
        )
    rows = place[rows.astype(int)]
    return rows[rows >= 0]


def _is_forward(folds: tuple[Split, ...], n_rows: int) -> bool:
    """Each split trains on earlier rows only; or, if rows are not sorted by time, on ever more."""
    if all(training_rows(split, n_rows).max() < split.test.min() for split in folds):
        return True
    trains = (training_rows(split, n_rows) for split in folds)
    return len(folds) > 1 and all(
        len(a) < len(b) and np.isin(a, b).all() for a, b in pairwise(trains)
    )
