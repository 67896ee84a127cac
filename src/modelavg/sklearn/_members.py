"""One member of a stack: checked, fitted and called, and named whenever it fails."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import clone, config_context

from modelavg._errors import InputError, listing
from modelavg._types import Floats
from modelavg.sklearn._routing import Route, find_route

DROP = "drop"
"""Stands for a member that is left out, as in scikit-learn's own ensembles."""


class MemberError(InputError, TypeError):
    """A member of a stack failed. The member's own error is the cause.

    It is both a `ValueError` and a `TypeError`, as either may be what the member raised.
    """


@dataclass(frozen=True)
class Member:
    name: str
    template: Any
    route: Route

    def fit(self, X: Any, y: np.ndarray, metadata: Mapping[str, np.ndarray]) -> Any:
        keywords = {keyword: metadata[name] for keyword, name in self.route.keywords.items()}
        estimator = clone(self.template)
        with config_context(enable_metadata_routing=self.route.by_request):
            estimator.fit(X, y, **keywords)
        return estimator


@contextmanager
def naming_failures(name: str, where: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise MemberError(
            f"Member {name!r} failed {where}. {type(error).__name__}: {error}"
        ) from error


def is_dropped(estimator: object) -> bool:
    return isinstance(estimator, str) and estimator == DROP


def named_pairs(estimators: Any) -> list[tuple[str, Any]]:
    """The (name, estimator) pairs, or none if it is anything else: only `fit` may complain."""
    well_formed = isinstance(estimators, list | tuple) and all(
        isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)
        for pair in estimators
    )
    return list(estimators) if well_formed else []


def read_members(
    estimators: Any,
    method: str,
    reserved: Collection[str],
    metadata: Collection[str],
    rng: np.random.Generator,
) -> list[Member]:
    """Those not dropped. Each must have `method`, and a name that `set_params` can address."""
    pairs = named_pairs(estimators)
    if all(is_dropped(estimator) for _, estimator in pairs):
        raise InputError(
            "estimators must be a list of (name, estimator) pairs, at least one of them not "
            f"'drop'; got {estimators!r}."
        )
    uses = Counter(name for name, _ in pairs)
    if unfit := [name for name in uses if uses[name] > 1 or "__" in name or name in reserved]:
        raise InputError(
            f"Rename {listing(unfit)} in estimators: a name must be unique, must not contain '__', "
            "and must not be one of the stack's own parameters."
        )
    members = []
    for (name, estimator), seed in zip(pairs, rng.integers(2**31, size=len(pairs)), strict=True):
        if is_dropped(estimator):
            continue
        if not (hasattr(estimator, "fit") and hasattr(estimator, method)):
            way_out = " CalibratedClassifierCV gives any classifier probabilities."
            raise InputError(
                f"Member {name!r} must have fit and {method}; got {estimator!r}."
                + (way_out if method == "predict_proba" else "")
            )
        with naming_failures(name, "before any fit"):
            template = _seeded(estimator, int(seed))
            members.append(Member(name, template, find_route(template, metadata)))
    return members


def predict_member(estimator: Any, X: Any, classes: np.ndarray | None) -> Floats:
    """Means; or probabilities of `classes`, with zero for a class that the member never saw."""
    if classes is None:
        predictions = np.asarray(estimator.predict(X), dtype=float)
        predictions = predictions.reshape(len(predictions))
    else:
        columns = pd.Index(classes).get_indexer(estimator.classes_)
        if (columns < 0).any():
            raise InputError(f"Its classes {listing(estimator.classes_)} are not all in y.")
        known = np.asarray(estimator.predict_proba(X))
        predictions = np.zeros((len(known), len(classes)))
        predictions[:, columns] = known
    if not (finite := np.isfinite(predictions)).all():
        raise InputError(f"It predicted {predictions[~finite][0]}, which cannot be averaged.")
    return predictions


def _seeded(estimator: Any, seed: int) -> Any:
    """A member left to the global generator would differ between reruns, and between workers."""
    estimator = clone(estimator)
    unseeded = {
        key: seed
        for key, value in estimator.get_params().items()
        if value is None and key.rpartition("__")[2] == "random_state"
    }
    return estimator.set_params(**unseeded) if unseeded else estimator
