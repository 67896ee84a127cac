"""A scikit-learn estimator as a method: it sees the design columns that the other methods see."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from modelavg._errors import InputError
from modelavg._types import Floats
from modelavg.comparison.training import Training
from modelavg.design.encoder import Encoder
from modelavg.design.records import Sample
from modelavg.design.scaling import row_weights


@dataclass(frozen=True)
class FittedEstimator:
    """Predicts from a frame, as an `Average` does."""

    estimator: Any
    encoder: Encoder
    columns: tuple[str, ...]
    family: str

    def predict(self, new: Any, *, offset: Any = None) -> Floats:
        """The mean response for each row of `new`, or NaN where it has a missing value."""
        rows = self.encoder.encode(new, offset=offset)
        mean, complete = np.full(len(rows.x), np.nan), ~np.isnan(rows.x).any(axis=1)
        if complete.any():
            x = pd.DataFrame(rows.x[complete], columns=self.columns)
            if self.family == "binomial":
                mean[complete] = self.estimator.predict_proba(x)[:, 1]
            else:
                mean[complete] = np.ravel(self.estimator.predict(x))
        if rows.offset is None:
            return mean
        return mean + rows.offset if self.family == "gaussian" else mean * np.exp(rows.offset)


def fit_estimator(template: Any, training: Training) -> FittedEstimator:
    from sklearn import clone

    design, given = training.design, training.settings
    needed = "predict_proba" if given.family == "binomial" else "predict"
    if not hasattr(template, needed):
        raise InputError(f"For family={given.family!r} an estimator must have {needed}.")
    estimator = clone(template)
    # Left to the global generator, it would give another answer on every run.
    for key, value in estimator.get_params().items():
        if value is None and key.rpartition("__")[2] == "random_state":
            estimator.set_params(**{key: given.seed % 2**32})
    x, y, weights = _as_plain_rows(design.sample, given.family)
    keywords = {} if weights is None else {_weight_keyword(estimator): weights}
    estimator.fit(pd.DataFrame(x, columns=design.columns), y, **keywords)
    return FittedEstimator(estimator, training.encoder, design.columns, given.family)


def _as_plain_rows(sample: Sample, family: str) -> tuple[Floats, Any, Floats | None]:
    """With offsets and trials folded into the response and the rows' weights."""
    x, y, weights, offset = sample.x, sample.y, row_weights(sample), sample.offset
    if family == "gaussian":
        return x, y if offset is None else y - offset, weights
    if family == "poisson":
        if offset is None:
            return x, y, weights
        return x, y / np.exp(offset), np.exp(offset) * (1.0 if weights is None else weights)
    if offset is not None:
        raise InputError("A classifier cannot take an offset. Make it a term of the formula.")
    if weights is None or sample.trials is None:
        return x, y.astype(int), weights
    shares = np.column_stack([sample.trials - y, y]) / sample.trials[:, None]
    row, outcome = np.nonzero(shares)
    return x[row], outcome, weights[row] * shares[row, outcome]


def _weight_keyword(estimator: Any) -> str:
    """A pipeline hands the weights to its last step."""
    from sklearn import get_config
    from sklearn.pipeline import Pipeline

    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_keyword(last)}"
    return "sample_weight"
