"""The keywords by which `sample_weight` and `groups` reach the parts of a member that use them."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from inspect import Parameter, signature
from typing import Any

from sklearn import get_config
from sklearn.ensemble import (
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from modelavg._errors import InputError


@dataclass(frozen=True)
class Route:
    keywords: dict[str, str]
    """From each keyword of the member's `fit` to the metadata that it takes."""
    by_request: bool
    """Whether the keywords are meant for metadata routing, or for `fit` with routing off."""


def find_route(estimator: Any, metadata: Collection[str]) -> Route:
    """Follow the member's own requests if they cover the weights, and otherwise its signatures."""
    weighted = "sample_weight" in metadata
    # Whichever way is taken, this refuses a member whose predictor would go unweighted.
    keywords = {key: name for name in metadata for key in _keywords(estimator, name, True)}
    if get_config()["enable_metadata_routing"]:
        requested = _requested(estimator, metadata)
        if requested is not None and ("sample_weight" in requested or not weighted):
            return Route({name: name for name in requested}, by_request=True)
    return Route(keywords, by_request=False)


def _requested(estimator: Any, metadata: Collection[str]) -> set[str] | None:
    try:
        return get_routing_for_object(estimator).consumes("fit", metadata)
    except NotImplementedError:  # AdaBoost, for one, has no routing
        return None


def _keywords(estimator: Any, name: str, predicts: bool) -> list[str]:
    """A part that `predicts` must take the weights; a transformer may do without."""
    if isinstance(estimator, Pipeline):
        return [
            f"{step}__{keyword}"
            for step, part in estimator.steps
            if hasattr(part, "fit")
            for keyword in _keywords(part, name, predicts and step == estimator.steps[-1][0])
        ]
    if has_fit_parameter(estimator, name):
        return [name]
    if (inner := _wrapped(estimator)) is not None:
        keywords = _keywords(inner, name, predicts)
        if name == "groups" and hasattr(estimator, "cv"):
            # A search keeps this keyword for its splitter, which warns if it has no use for it.
            wanted = get_routing_for_object(estimator.cv).consumes("split", [name])
            return [*(keyword for keyword in keywords if keyword != name), *wanted]
        return keywords
    if name == "sample_weight" and _is_committee(estimator):
        return [name]
    if predicts and name == "sample_weight":
        raise InputError(
            f"{type(estimator).__name__} cannot take sample_weight. Leave it out of the stack, or "
            "fit without sample_weight."
        )
    return []


def _is_committee(estimator: Any) -> bool:
    """These take the weights among `**fit_params`, and fail if one of their members does not."""
    return isinstance(
        estimator, VotingRegressor | VotingClassifier | StackingRegressor | StackingClassifier
    )


def _wrapped(estimator: Any) -> Any:
    """The estimator to which a wrapper, such as a grid search, hands the keywords of its `fit`."""
    parameters = signature(estimator.fit).parameters.values()
    if not any(parameter.kind is Parameter.VAR_KEYWORD for parameter in parameters):
        return None
    return getattr(estimator, "estimator", getattr(estimator, "regressor", None))
