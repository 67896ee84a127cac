"""What an average shows, in plain words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from modelavg.plots.terms import is_stack
from modelavg.report.page import Finding

if TYPE_CHECKING:
    from modelavg.result.average import Average

# Each band takes the terms at or above its limit that an earlier one has not.
_BMA_BANDS = (
    (0.95, "Very likely in the model:"),
    (0.75, "Probably in the model:"),
    (0.25, "Undecided:"),
    (-1.0, "Probably not needed, given the others:"),
)
_STACK_BANDS = (
    (0.75, "The stack relies on:"),
    (1e-9, "It makes some use of:"),
    (-1e-9, "It does without:"),
    (-float("inf"), "It gives negative weight to:"),
)
_MOST_NAMED = 12
_CAUTIONS = {
    "columns per row": "The models are large for so few rows, so they may fit noise.",
    "log candidates per row": "There are many candidates for so few rows.",
    "condition number": "Some columns nearly repeat others, so their effects are hard to separate.",
    "largest leverage": "A few rows have unusual predictors, and can sway the fit.",
    "residual kurtosis": "A few rows lie far from their predictions. Check them for mistakes.",
}


def about_method(fit: Average) -> Finding:
    settings, count = fit.settings, fit.diagnostics.n_models
    kind = {"gaussian": "linear", "binomial": "logistic", "poisson": "Poisson"}[settings["family"]]
    if "chosen_as" in settings:
        text = f"One {kind} regression, taken from an average as its {settings['chosen_as']} model."
    elif count == 1 and fit.convergence is None:
        text = f"One {kind} regression: there were no other models to weigh it against."
    elif is_stack(fit):
        text = (
            f"A blend of {kind} regressions, drawn from {count:,} candidates, with weights chosen "
            "to predict well. A term's weight is that of the models which hold it. It is not a "
            "probability, and other rows could give quite different weights."
        )
    else:
        many = f"{count:,}" if fit.convergence is None else "sampled"
        text = (
            f"An average of {many} {kind} regressions, each weighted by how probable it is, "
            "given the data and the priors. A term's percentage is the probability that it "
            "belongs in the model."
        )
    if classes := fit._problem.design.classes:
        text += (
            f" A positive coefficient makes {settings['response']} = {classes[1]!r} more likely."
        )
    return Finding("What this is.", text)


def about_terms(fit: Average) -> Iterator[Finding]:
    weight, stacked = fit.term_weight.sort_values(ascending=False, kind="stable"), is_stack(fit)
    signs, fixed = _signs(fit), weight.index.isin(fit.fixed_terms)
    single = "chosen_as" in fit.settings
    if fixed.any():
        names = [name + f" ({signs[name]})" * bool(signs[name]) for name in weight.index[fixed]]
        yield Finding("It holds:" if single else "In every model, by design:", _some(names))
    if single:
        return
    weight = weight[~fixed]
    for limit, lead in _STACK_BANDS if stacked else _BMA_BANDS:
        band, weight = weight[weight >= limit], weight[weight < limit]
        names = []
        for name, value in band.items():
            figure = f"{value:.2f}" if stacked else _percent(value)
            details = ", ".join(filter(None, [figure, signs[name] * (limit >= 0.75)]))
            names.append(name if stacked and abs(value) < 1e-9 else f"{name} ({details})")
        if names:
            yield Finding(lead, _some(names))


def about_stand_ins(pairs: Sequence[Sequence[str]]) -> Finding:
    return Finding(
        "Terms that stand in for each other:",
        "; ".join(
            f"{first} and {second} (at least one: {_percent(float(either))})"
            for first, second, either, *_ in pairs
        )
        + ". Each pair is correlated and shares its weight, so either term alone looks less "
        "important than the two are together.",
    )


def about_search(fit: Average) -> Iterator[Finding]:
    diagnostics = fit.diagnostics
    if fit.convergence is not None:
        yield Finding(
            "The models were sampled.",
            "The largest Monte Carlo error of an inclusion probability is "
            f"{100 * diagnostics.mc_error.max():.2g} percentage points.",
        )
    elif not diagnostics.exact:
        yield Finding("The search was local.", "Candidates that it did not try might do better.")


def about_checks(checks: pd.DataFrame) -> Iterator[Finding]:
    for name, detail in checks["detail"][~checks["ok"]].items():
        yield Finding("Caution.", f"{_CAUTIONS.get(name, detail)} See “{name}” under Checks.")


def _signs(fit: Average) -> dict[str, str]:
    """By term: the sign of a lone coefficient, if it is two sds from zero where it is present."""
    coef = fit.coef_given_inclusion
    mean, margin = coef["mean"], 2 * coef.get("sd", 0)
    sign = (
        pd.Series("", coef.index).mask(mean > margin, "positive").mask(mean < -margin, "negative")
    )
    words, signs = sign.to_dict(), dict.fromkeys(fit.term_columns, "")
    for term, own in fit.term_columns.items():
        if len(own) == 1 and (word := words[own[0]]):
            signs[term] = word if own[0] == term else f"{word} for {own[0]}"  # a factor's level
    return signs


def _percent(probability: float) -> str:
    """Rounding must not turn a likely thing into a certain one."""
    if probability > 0.99 or probability < 0.01:
        return "over 99%" if probability > 0.5 else "under 1%"
    return f"{probability:.0%}"


def _some(names: Sequence[str]) -> str:
    rest = f", and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + rest + "."
