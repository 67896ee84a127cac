"""From the folds' predictions to the frames of a comparison."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from modelavg._types import Floats
from modelavg.comparison.held_out import FoldResult, Trial
from modelavg.comparison.uncertainty import (
    LEAST_FOLDS,
    Scores,
    between_folds,
    independent_units,
    most_between_folds,
)
from modelavg.comparison.verdict import standings


class Tables(NamedTuple):
    table: pd.DataFrame
    differences: pd.DataFrame
    held_out: pd.DataFrame
    predictions: pd.DataFrame
    losses: pd.DataFrame


def tabulate(trial: Trial, folds: Sequence[FoldResult], names: list[str]) -> Tables:
    whole, scorer = trial.whole, trial.scorer
    rows = np.concatenate([fold.rows for fold in folds])
    base = np.concatenate([fold.base for fold in folds])
    means = [np.concatenate([fold.by_method[name].mean for fold in folds]) for name in names]
    limits = (np.concatenate([fold.by_method[name].limits for fold in folds]) for name in names)
    losses, weight = np.array([scorer.losses(rows, mean) for mean in means]), scorer.weight[rows]
    units = independent_units(
        rows, whole.design.groups, whole.timeline.rank if whole.timeline else None
    )
    scores = Scores.of(losses, weight, units, _overlap(trial, folds, names) / weight.sum() ** 2)
    coverage, width = np.transpose([scorer.coverage(rows, own) for own in limits])
    first = scores.loss.argmin()
    columns = {
        "loss": scores.loss,
        "se": scores.se,
        "difference": scores.difference[:, first],
        "difference_se": scores.difference_se[:, first],
        "p_value": scores.p_value[:, first],
        "calibration": [scorer.calibration(rows, mean, base) for mean in means],
        "coverage": coverage,
        "width": width,
    }
    table = pd.DataFrame(columns, pd.Index(names, name="method")).sort_values("loss", kind="stable")
    table.insert(5, "standing", standings(table.p_value))
    pairs = {"difference": scores.difference, "se": scores.difference_se, "p_value": scores.p_value}
    differences = pd.DataFrame(
        {key: values.ravel() for key, values in pairs.items()},
        pd.MultiIndex.from_product([names, names], names=["method", "other"]),
    )
    labels = whole.frame.index[rows]
    number = np.repeat([fold.number for fold in folds], [len(fold.rows) for fold in folds])
    order = np.argsort(rows, kind="stable")
    return Tables(
        table,
        differences[~np.eye(len(names), dtype=bool).ravel()].sort_index(),
        pd.DataFrame({"fold": number, "y": scorer.y[rows], "weight": weight}, labels).take(order),
        *(
            pd.DataFrame(np.transpose(by), labels, names).take(order)[table.index]
            for by in (means, losses)
        ),
    )


def _overlap(trial: Trial, folds: Sequence[FoldResult], names: list[str]) -> Floats:
    """Going forward in time, no two folds train each other."""
    if trial.whole.timeline or len(folds) == 1:
        return np.zeros((len(names), len(names)))
    if not trial.measures_overlap:
        return np.full((len(names), len(names)), np.nan)
    cross = np.array([[fold.by_method[name].cross for fold in folds] for name in names])
    if len(trial.folds) < LEAST_FOLDS:
        return most_between_folds(cross)
    return between_folds(cross[..., [fold.number for fold in folds]])
