"""Why a stack leaves a candidate out: what a little weight on it would do to the held-out loss."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from modelavg._errors import InputError, NoModeError, listing
from modelavg._parallel import serial_blas
from modelavg._types import Floats, Ints
from modelavg.design.formula import find_term
from modelavg.design.space import Models
from modelavg.holdout.scores import Candidates, HeldOut
from modelavg.priors.coefficients import Prior, resolve_priors
from modelavg.result.fitted import Fitted
from modelavg.result.layout import printable
from modelavg.result.outcomes import losses_in_data_units
from modelavg.result.resampling import Training
from modelavg.search.stacking import own_losses


@dataclass(frozen=True, repr=False)
class ZeroWeight:
    """One candidate's standing in a stack. It prints as its `reason`."""

    terms: tuple[str, ...]
    prior: str
    weight: float
    cv_loss: float
    """Its own held-out loss, to set beside `diagnostics.objective`."""
    slope: float
    """How fast the stack's loss changes as weight moves to it. Above zero, that does harm."""
    reason: str

    def __repr__(self) -> str:
        return textwrap.fill(printable(self.reason), 88)


def why_zero(
    fit: Fitted, training: Training, terms: str | Iterable[str], prior: str | Prior | None
) -> ZeroWeight:
    model, priors = _model(fit, terms), _priors(fit, prior)
    names = tuple(np.array(fit.term_names, dtype=object)[fit.by_term(model.terms[0], True)])
    with serial_blas():
        held_out = training.method.held_out(training.problem, training.splits, fit.outcome.workers)
        try:
            asked = held_out.evaluate(model)
            reason = "Its columns are linearly dependent, so it has no fit."
        except NoModeError:
            asked, reason = None, "It has no finite fit once some rows are held out."
        if asked is None or not np.isin(asked.prior, priors).any():
            return ZeroWeight(names, fit.prior_labels[priors[0]], 0.0, math.nan, math.nan, reason)
        stack = _Stack(fit, held_out, training.method.constraint)
    slopes = np.where(np.isin(asked.prior, priors), stack.slopes(asked), np.inf)
    top = fit.outcome.top
    alike = (top.models.columns == model.columns).all(axis=1)
    weights = np.bincount(top.prior, top.score * alike, len(fit.priors))[asked.prior]
    at = np.lexsort((slopes, -np.abs(weights) * np.isfinite(slopes)))[0]
    loss = losses_in_data_units(own_losses(asked, held_out), held_out, fit.scaling)[at]
    slope = slopes[at] * (1 if held_out.loss == "log" else fit.scaling.y_scale**2)
    if weights[at]:
        reason = f"It does have weight: {weights[at]:.3g}."
    else:
        reason = (
            f"Its held-out loss is {loss:.4g}, and the stack's is {fit.outcome.objective:.4g}. "
        )
        reason += stack.explain(asked, at, slopes[at], alike.any() or _is_candidate(fit, model))
    label = fit.prior_labels[asked.prior[at]]
    return ZeroWeight(names, label, float(weights[at]), float(loss), float(slope), reason)


class _Stack:
    """The held-out errors, or log densities, of the weighted candidates together."""

    def __init__(self, fit: Fitted, held_out: HeldOut, constraint: str) -> None:
        used = fit.outcome.top[fit.outcome.top.score != 0]
        weights, values, penalty = used.score, np.empty((len(used.score), len(held_out.rows))), 0.0
        for at in range(len(weights)):
            one = held_out.evaluate(used.models[at : at + 1])
            (row,) = np.flatnonzero(one.prior == used.prior[at])
            values[at], penalty = one.values[row], penalty + weights[at] * one.penalty[row]
        self._held_out, self._constraint, self._penalty = held_out, constraint, penalty
        if held_out.loss == "log":
            self._values = np.logaddexp.reduce(values + np.log(weights)[:, None], axis=0)
        else:
            self._values = weights @ values
            if constraint in ("none", "nonnegative"):
                self._values += (1 - weights.sum()) * held_out.response

    def slopes(self, asked: Candidates) -> Floats:
        own, held_out = self._values, self._held_out
        if held_out.loss == "log":
            return -np.expm1(np.minimum(asked.values - own, 600)) @ held_out.counts
        if self._constraint in ("none", "nonnegative"):  # no other weight has to make room
            return 2 * (asked.values - held_out.response) @ own
        return 2 * (asked.values - own) @ own + asked.penalty - self._penalty

    def explain(self, asked: Candidates, at: int, slope: float, is_candidate: bool) -> str:
        own, values, held_out = self._values, asked.values[at], self._held_out
        size = held_out.counts.sum() if held_out.loss == "log" else own @ own
        if not is_candidate:
            effect = "lowered" if slope < -1e-7 * size else "not lowered"
            return f"It is not among the candidates. Weight on it would have {effect} that loss."
        if self._constraint == "truncated":
            return "Its weight was negative before the truncation to zero."
        if slope < -1e-7 * size:
            return "Weight on it would lower that loss, but the search did not reach it."
        if slope <= 1e-7 * size:
            return "The candidates with weight already make its predictions, so it adds nothing."
        if held_out.loss == "log":
            return (
                f"It gives held-out rows on average {1 - slope / size:.3f} times the density that "
                "the stack gives them, and only a ratio above 1 would earn weight."
            )
        if held_out.loss == "mallows":
            return "Weight on it would cost more in the penalty than it saves in error."
        if self._constraint == "nonnegative":
            return "Its predictions run against what the stack leaves unexplained."
        ratio = np.linalg.norm(values) / np.linalg.norm(own)
        return (
            f"Its errors are {ratio:.3f} times as large as the stack's, and their correlation is "
            f"{values @ own / (ratio * size):.3f}. It would earn weight only if the product of "
            "the two were below 1: by being more accurate, or wrong in other rows."
        )


def _model(fit: Fitted, terms: str | Iterable[str]) -> Models:
    names, space = fit.term_names, fit.problem.space
    wanted = [terms] if isinstance(terms, str) or not isinstance(terms, Iterable) else terms
    model = space.models(np.isin(fit.free_terms, [find_term(t, names) for t in wanted])[None])
    if space.listed is not None:  # a list of formulas may code the terms in its own way
        same = (space.listed.terms == model.terms).all(axis=1)
        return space.listed[same][:1] if same.any() else model
    return model


def _priors(fit: Fitted, prior: str | Prior | None) -> Ints:
    """Places in the fit's list."""
    if prior is None:
        return np.arange(len(fit.priors))
    labelled = isinstance(prior, str) and prior in fit.prior_labels
    known: Sequence[object] = fit.prior_labels if labelled else fit.priors
    wanted = prior if labelled else resolve_priors(prior, fit.priors[0])[0]
    if wanted not in known:
        raise InputError(f"prior must be one of the stack's, {listing(fit.prior_labels)}.")
    return np.flatnonzero([each == wanted for each in known])


def _is_candidate(fit: Fitted, model: Models) -> bool:
    space = fit.problem.space
    if space.listed is not None:
        return bool((space.listed.columns == model.columns).all(axis=1).any())
    return bool(space.allows(model.terms)[0])
