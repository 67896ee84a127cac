"""Reading `cv` and `groups` into training and held-out rows."""

from __future__ import annotations

import heapq
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from modelavg._errors import InputError
from modelavg._types import Ints
from modelavg.design.problem import Problem
from modelavg.design.records import Design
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


def resolve_splits(cv: Any, problem: Problem, rng: np.random.Generator) -> Splits:
    design = problem.design
    if isinstance(cv, str) and cv == "loo":
        if design.groups is None:
            return Splits("leave-one-out")
        return Splits("leave-one-group-out", _partition(_require_groups(design.groups, 2)))
    if isinstance(cv, Integral) and not isinstance(cv, bool):
        grouped = "" if design.groups is None else "grouped "
        return Splits(f"{cv} {grouped}folds", _partition(_assign_folds(int(cv), problem, rng)))
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise InputError(
            "cv must be 'loo', a number of folds, a scikit-learn splitter, or a list of "
            f"(train, test) row positions; got {cv!r}."
        )
    folds = tuple(_given_splits(cv, design))
    if not folds:
        raise InputError("cv holds out none of the rows in use.")
    forward = _is_forward(folds, len(design.rows))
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


def _assign_folds(count: int, problem: Problem, rng: np.random.Generator) -> Ints:
    groups, n_rows = problem.design.groups, len(problem.design.rows)
    if not 2 <= count <= n_rows:
        raise InputError(f"cv must be from 2 to the {n_rows} rows in use; got {count}.")
    order = _canonical_order(problem)[rng.permutation(n_rows)]
    fold_of = np.empty(n_rows, dtype=int)
    if groups is None:
        fold_of[order] = np.arange(n_rows) % count
        return fold_of
    names, first, sizes = np.unique(
        _require_groups(groups, count)[order], return_index=True, return_counts=True
    )
    loads, fold_of_group = [(0, fold) for fold in range(count)], np.empty(names[-1] + 1, dtype=int)
    for group in np.lexsort((first, -sizes)):  # the largest group goes to the emptiest fold
        load, fold_of_group[names[group]] = loads[0]
        heapq.heapreplace(loads, (load + sizes[group], loads[0][1]))
    return fold_of_group[groups]


def _canonical_order(problem: Problem) -> Ints:
    """An order of the rows that depends on their values, and not on their places, units or coding."""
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


def _given_splits(cv: Any, design: Design) -> Iterable[Split]:
    n_rows = len(design.rows)
    # Positions that the user wrote down refer to the frame, of which some rows may have left.
    place = np.full(len(design.row_labels), -1)
    place[design.rows] = np.arange(n_rows)
    if hasattr(cv, "test_fold"):
        cv = cv.split()
    elif hasattr(cv, "split"):
        place, cv = np.arange(n_rows), _run_splitter(cv, design)
    for number, pair in enumerate(cv, 1):
        if not (hasattr(pair, "__len__") and len(pair) == 2):
            raise InputError(f"Split {number} of cv is not a (train, test) pair of row positions.")
        train, test = (_positions(part, place, number) for part in pair)
        if not len(test):
            continue
        if not len(train):
            raise InputError(f"Split {number} of cv has no training rows.")
        unit = np.arange(n_rows) if design.groups is None else design.groups
        if (shared := np.isin(unit[test], unit[train], kind="table")).any():
            row = design.row_labels[design.rows[test[shared]]].tolist()[0]
            what = f"row {row!r}" if design.groups is None else f"the group of row {row!r}"
            raise InputError(
                f"Split {number} of cv both trains on and holds out {what}, which would leak. "
                "Use splits that keep them apart, such as a number of folds."
            )
        whole = (np.bincount(np.append(train, test), minlength=n_rows) == 1).all()
        yield Split(None if whole else train, test)


def _run_splitter(splitter: Any, design: Design) -> Iterable[Any]:
    try:
        yield from splitter.split(design.sample.x, design.sample.y, design.groups)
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
    """Each split trains on earlier rows only; or, in a frame not sorted by time, on more and more."""
    if all(training_rows(split, n_rows).max() < split.test.min() for split in folds):
        return True
    trains = (training_rows(split, n_rows) for split in folds)
    return len(folds) > 1 and all(
        len(a) < len(b) and np.isin(a, b).all() for a, b in pairwise(trains)
    )
