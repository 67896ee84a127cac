"""From the folds' predictions to the frames of a comparison."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from modelavg._types import Floats
from modelavg.comparison.held_out import FoldResult
from modelavg.comparison.scores import Scores, calibration_slopes, independent_units, row_losses
from modelavg.comparison.training import Training
from modelavg.comparison.verdict import standings
from modelavg.families.links import LINKS


class Tables(NamedTuple):
    table: pd.DataFrame
    differences: pd.DataFrame
    held_out: pd.DataFrame
    predictions: pd.DataFrame
    losses: pd.DataFrame


def tabulate(whole: Training, folds: Sequence[FoldResult], names: list[str], loss: str) -> Tables:
    design, family, time = whole.design, whole.settings.family, whole.timeline
    rows = np.concatenate([fold.rows for fold in folds])
    precision, counts, trials = (
        np.ones(len(rows)) if values is None else values[rows]
        for values in (design.sample.precision, design.sample.counts, design.sample.trials)
    )
    y, weight = design.sample.y[rows] / trials, counts * trials
    predictions = np.column_stack(
        [np.concatenate([fold.predictions[name] for fold in folds]) for name in names]
    )
    losses = precision[:, None] * row_losses(family, loss, y[:, None], predictions)
    units = independent_units(rows, design.groups, time.rank if time else None)
    scores = Scores.of(losses, weight, units, 1.0 if time else 2.0)

    base, first = np.concatenate([fold.base for fold in folds]), scores.loss.argmin()
    information = precision / (LINKS[family].variance(base) + 1e-300 if family in LINKS else 1.0)
    coverage, width = np.transpose([_intervals(folds, name, y, counts) for name in names])
    columns = {
        "loss": scores.loss,
        "se": scores.se,
        "difference": scores.difference[:, first],
        "difference_se": scores.difference_se[:, first],
        "p_value": scores.p_value[:, first],
        "calibration": calibration_slopes(y, predictions, base, weight * information),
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
    number = np.repeat(np.arange(len(folds)), [len(fold.rows) for fold in folds])
    order = np.argsort(rows, kind="stable")
    return Tables(
        table,
        differences[~np.eye(len(names), dtype=bool).ravel()].sort_index(),
        pd.DataFrame({"fold": number, "y": y, "weight": weight}, labels).take(order),
        *(pd.DataFrame(by, labels, names).take(order)[table.index] for by in (predictions, losses)),
    )


def _intervals(
    folds: Sequence[FoldResult], name: str, y: Floats, counts: Floats
) -> tuple[float, float]:
    """Their coverage and mean width."""
    if not all(name in fold.limits for fold in folds):
        return np.nan, np.nan
    lower, upper = np.concatenate([fold.limits[name] for fold in folds]).T
    known = ~np.isnan(lower)
    share = counts[known] / counts[known].sum()
    return share @ ((lower <= y) & (y <= upper))[known], share @ (upper - lower)[known]
