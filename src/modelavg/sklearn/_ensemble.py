"""Stacking members: held-out predictions, weights from them, and the final fits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.parallel import Parallel, delayed

from modelavg._errors import InputError, warn
from modelavg._types import Floats, Ints
from modelavg.design.frames import as_raw
from modelavg.design.values import read_labels
from modelavg.holdout.splits import Rows, Split, Splits, split_rows, training_rows
from modelavg.search.stack_search import SIGNED, refuse_leaky_weights
from modelavg.sklearn._inputs import take_rows
from modelavg.sklearn._members import Member, naming_failures, predict_member
from modelavg.weights import Weights, least_squares, log_score

_DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class Data:
    """What the user passed to `fit`."""

    X: Any
    y: np.ndarray
    metadata: dict[str, np.ndarray]
    """`sample_weight` and `groups`, if given."""
    classes: np.ndarray | None

    @property
    def counts(self) -> Floats:
        return self.metadata.get("sample_weight", np.ones(len(self.y)))

    @property
    def target(self) -> Floats:
        """What a perfect member would predict: the response, or the indicator of each class."""
        return self.y if self.classes is None else (self.y[:, None] == self.classes).astype(float)

    def take(self, rows: Ints) -> Data:
        metadata = {name: values[rows] for name, values in self.metadata.items()}
        return Data(take_rows(self.X, rows), self.y[rows], metadata, self.classes)


def stack_members(
    members: Sequence[Member],
    data: Data,
    *,
    cv: Any,
    loss: str,
    constraint: str,
    n_jobs: int | None,
    rng: np.random.Generator,
) -> tuple[dict[str, float], dict[str, Any]]:
    """By name, the weights and the final fits of the members that have weight."""
    n_given, in_use = len(data.y), np.flatnonzero(data.counts)
    if len(in_use) == 1:
        raise InputError("A stack holds rows out, so it needs more than the 1 sample in use.")
    data = data if len(in_use) == n_given else data.take(in_use)
    splits = _splits(cv, data, in_use, n_given, rng)
    folds = splits.folds or [Split(None, np.array([row])) for row in range(len(in_use))]
    with Parallel(n_jobs) as parallel:
        parts = parallel(
            delayed(_hold_out)(member, data, fold, f"in fold {number} of {len(folds)}")
            for number, fold in enumerate(folds, 1)
            for member in members
        )
        columns = [np.concatenate(parts[at :: len(members)]) for at in range(len(members))]
        scored = np.concatenate([fold.test for fold in folds])
        solution = _solve(
            np.stack(columns, axis=-1), data.target[scored], data.counts[scored], loss, constraint
        )
        used = [(m, float(w)) for m, w in zip(members, solution.weights, strict=True) if w]
        fits = parallel(delayed(_fit_all_rows)(member, data) for member, _ in used)
    weights = {member.name: weight for member, weight in used}
    fitted = dict(zip(weights, fits, strict=True))
    if constraint in SIGNED and splits.folds is None:
        errors = blend(weights, fitted, data.X, data.classes) - data.target
        training, total = (np.sum(data.counts @ values**2) for values in (errors, data.target))
        # A wide margin, since a member may be random, or fit something other than the mean.
        refuse_leaky_weights(solution.objective, training, 1e-20 * total, constraint, share=0.5)
    return weights, fitted


def blend(
    weights: Mapping[str, float], fitted: Mapping[str, Any], X: Any, classes: np.ndarray | None
) -> Floats:
    """The weighted sum of the members' predictions. One without weight is not called."""
    terms = []
    for name, weight in weights.items():
        if weight:
            with naming_failures(name, "to predict"):
                terms.append(weight * predict_member(fitted[name], X, classes))
    return np.sum(terms, axis=0)


def _splits(cv: Any, data: Data, in_use: Ints, n_given: int, rng: np.random.Generator) -> Splits:
    groups = data.metadata.get("groups")
    codes = None if groups is None else read_labels(as_raw(groups), "groups")[0]
    if cv is None:
        n_units = len(in_use) if codes is None else int(codes.max()) + 1
        cv = max(2, min(_DEFAULT_FOLDS, n_units))
    rows = Rows(
        x=data.X,
        y=data.y,
        groups=codes,
        classes=None if data.classes is None else data.target,
        positions=in_use,
        labels=pd.RangeIndex(n_given),
        order=lambda: np.argsort(data.y, kind="stable"),
    )
    return split_rows(cv, rows, rng)


def _hold_out(member: Member, data: Data, fold: Split, where: str) -> Floats:
    train = data.take(training_rows(fold, len(data.y)))
    with naming_failures(member.name, where):
        fitted = member.fit(train.X, train.y, train.metadata)
        return predict_member(fitted, take_rows(data.X, fold.test), data.classes)


def _fit_all_rows(member: Member, data: Data) -> Any:
    with naming_failures(member.name, "in the final fit"):
        return member.fit(data.X, data.y, data.metadata)


def _solve(held_out: Floats, target: Floats, counts: Floats, loss: str, constraint: str) -> Weights:
    """`held_out` has the shape of `target`, and a last axis over the members."""
    if loss == "squared":
        # For classes this is the Brier score: each row gives one squared error for each class.
        cell_counts = np.repeat(counts, target[0].size)
        cells = held_out.reshape(target.size, -1)
        return least_squares(cells, target.ravel(), constraint, counts=cell_counts)
    probability = held_out[target == 1]
    possible = probability.any(axis=1)
    if not possible.all():
        warn(
            f"In {(~possible).sum():,} of {len(possible):,} held-out rows every member gave the "
            "true class no probability, as when a class is absent from the training rows. No "
            "weights could change their log loss, so they do not count towards the weights."
        )
    with np.errstate(divide="ignore"):
        return log_score(np.log(probability), counts=counts * possible)
