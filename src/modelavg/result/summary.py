"""What a summary says. `layout` decides how it looks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from modelavg.design.problem import Problem
from modelavg.families.linear import regress_out_base
from modelavg.result.layout import Section, Summary, Table
from modelavg.result.records import Outcome

if TYPE_CHECKING:
    from modelavg.result.average import Average

_TITLES = {
    "bma": "Bayesian model average",
    "stack": "Stack",
    "best": "Best single model",
    "median": "Median model",
}
_KINDS = {
    "all": "subsets of {} terms",
    "nested": "nested models of {} terms",
    "full": "the full model of {} terms",
    "single": "each of {} terms alone",
    "written": "a list over {} terms",
}
_MODELS_SHOWN = _PAIRS_SHOWN = 5
_COLUMNS_SHOWN = 60


def summarise(fit: Average, problem: Problem, outcome: Outcome, priors: Sequence[str]) -> Summary:
    sections = [
        Section("", table=_settings(problem, outcome, priors)),
        _terms(fit, problem, outcome),
    ]
    if outcome.n_models > 1:
        sections.append(_heaviest(fit, problem, outcome, len(priors) > 1))
    if pairs := list(_stand_ins(problem, outcome)):
        header = ("", "", "at least one", "both", "correlation")
        sections.append(
            Section("Terms that stand in for each other", table=Table(header, pairs, 2))
        )
    if problem.notes:
        sections.append(Section("Notes", text=problem.notes))
    return Summary(
        f"{_TITLES[outcome.chosen_as or outcome.method]} for {problem.design.response}", sections
    )


def _settings(problem: Problem, outcome: Outcome, priors: Sequence[str]) -> Table:
    rows = f"{problem.n_rows:,}"
    rows += f", counting as {problem.n:,.10g}" if problem.n != problem.n_rows else ""
    rows += f" ({problem.dropped_rows:,} dropped)" if problem.dropped_rows else ""
    classes = problem.design.classes
    positive = f", for the probability of {classes[1]!r}" if classes else ""
    shown = priors if len(priors) <= 4 else [*priors[:2], "...", priors[-1]]
    settings = {
        "Family": problem.family
        + positive
        + ("" if problem.design.intercept else ", no intercept"),
        "Rows": rows,
    }
    if not outcome.chosen_as:
        space = problem.space
        models = _KINDS[problem.kind].format(len(space.names))
        if space.listed is None and space.max_terms < len(space.names):
            models += f", at most {space.max_terms} at a time"
        models += f", under {len(priors)} priors" if len(priors) > 1 else ""
        how = "exact" if outcome.gap is None else f"optimality gap {outcome.gap:.1g}"
        settings["Candidates"] = f"{outcome.n_models:,}: {models} ({how})"
    if problem.always:
        settings["Always in"] = ", ".join(problem.always)
    settings |= {"Prior": ", ".join(shown), **outcome.settings}
    return Table(None, list(settings.items()), 2)


def _terms(fit: Average, problem: Problem, outcome: Outcome) -> Section:
    coef, weight, design = fit.coef, fit.term_weight, problem.design
    owners = {c: term.name for term in design.terms if term.name in weight for c in term.columns}
    columns = np.sort(problem.reduction.scaling.columns)
    weights = [None] * design.intercept + [weight[owners[column]] for column in columns]
    rows = [
        (str(name), "" if share is None else f"{share:.3f}", *(f"{v:.4g}" for v in values))
        for name, share, values in zip(coef.index, weights, coef.to_numpy(), strict=True)
    ]
    text = []
    if len(rows) > _COLUMNS_SHOWN:
        order = np.argsort(
            [-np.inf if share is None else -share for share in weights], kind="stable"
        )
        text = [f"The {len(rows) - _COLUMNS_SHOWN:,} columns with the least weight are not shown."]
        rows = [rows[at] for at in np.sort(order[:_COLUMNS_SHOWN])]
    header = ("", "weight" if outcome.method == "stack" else "inclusion", *coef.columns)
    return Section("Terms", text, Table(header, rows, 1))


def _heaviest(fit: Average, problem: Problem, outcome: Outcome, with_prior: bool) -> Section:
    weights, models = outcome.top.score, fit.models.head(_MODELS_SHOWN)
    if outcome.method == "stack":
        models = models[models.weight != 0]
        text = f"{np.count_nonzero(weights):,} of the {outcome.n_models:,} candidates have weight."
        if abs(weights.sum() - 1) > 1e-9:
            text += f" The weights sum to {weights.sum():.4g}."
    else:
        half = int(np.searchsorted(weights.cumsum(), 0.5)) + 1
        text = f"The best model holds {weights[0]:.1%} of the probability"
        if 1 < half <= len(weights):
            text += f", and it takes {half:,} to hold half"
        elif half > 1:
            text += f", and the best {len(weights):,} hold {weights.sum():.1%}"
        size = outcome.by_count @ np.arange(len(outcome.by_count)) + len(problem.always)
        text += f". The mean size is {size:.1f} terms."
    empty = "(intercept only)" if problem.design.intercept else "(no terms)"
    rows = [
        (f"{weight:.3f}", *[prior][:with_prior], _shortened(terms) or empty)
        for terms, prior, weight in zip(models.terms, models.prior, models.weight, strict=True)
    ]
    return Section(
        "Heaviest models", [text], Table(("weight", *["prior"][:with_prior], "terms"), rows, 3)
    )


def _shortened(terms: Sequence[str]) -> str:
    return " + ".join(terms[:15]) + (f" + {len(terms) - 15} more" if len(terms) > 15 else "")


def _stand_ins(problem: Problem, outcome: Outcome) -> Iterator[tuple[str, ...]]:
    """Correlated terms of which one is usually in, but seldom both."""
    if (
        outcome.n_models == 1
        or (outcome.top.score < 0).any()
        or abs(outcome.by_count.sum() - 1) > 1e-6
    ):
        return
    joint, space = outcome.joint, problem.space
    alone = joint.diagonal()
    spread = np.sqrt(np.maximum(alone * (1 - alone), 0.01))
    dependence = np.triu((joint - np.outer(alone, alone)) / np.outer(spread, spread), 1)
    either = alone + alone[:, None] - joint
    first, second = np.nonzero((dependence < -0.25) & (either > 0.5))
    residual, shown = regress_out_base(problem).residual, 0
    for at in np.argsort(dependence[first, second]):
        a, b = first[at], second[at]
        left, right = (np.linalg.qr(residual[:, space.columns[term]])[0] for term in (a, b))
        correlation = np.linalg.norm(left.T @ right, 2)
        # A stack has few models, so their terms often avoid each other by chance.
        if correlation > (0.7 if outcome.method == "stack" else 0.3) and shown < _PAIRS_SHOWN:
            shown += 1
            numbers = (either[a, b], joint[a, b], correlation)
            yield (space.names[a], space.names[b], *(f"{number:.3f}" for number in numbers))
