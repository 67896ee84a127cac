"""What a summary says. `layout` decides how it looks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from modelavg.design.problem import Problem
from modelavg.families.linear import regress_out_base
from modelavg.result import tables
from modelavg.result.coefficients import coef_table
from modelavg.result.fitted import Fitted
from modelavg.result.layout import Section, Summary, Table
from modelavg.result.records import Outcome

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


def summarise(fit: Fitted) -> Summary:
    problem, outcome, priors = fit.problem, fit.outcome, fit.prior_labels
    sections = [
        Section("", table=_settings(problem, outcome, priors)),
        _terms(fit),
    ]
    if outcome.n_models > 1:
        sections.append(_heaviest(fit))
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
        kept = "" if outcome.chains is None and outcome.gap != np.inf else " kept"
        settings["Candidates"] = f"{outcome.n_models:,}{kept}: {models} ({_search(outcome)})"
    if problem.always:
        settings["Always in"] = ", ".join(problem.always)
    settings |= {"Prior": ", ".join(shown), **outcome.settings}
    return Table(None, list(settings.items()), 2)


def _search(outcome: Outcome) -> str:
    if (chains := outcome.chains) is not None:
        return (
            f"sampled, by {len(chains.inclusion)} chains of {chains.steps:,} steps; "
            f"largest mc_error {chains.mc_error.max(initial=0):.2g}"
        )
    if outcome.gap is not None:
        certified = np.isfinite(outcome.gap)
        return (
            f"exact, to a gap of {outcome.gap:.1g}" if certified else "local search, not certified"
        )
    if outcome.skipped_mass > 0:
        return f"exact; skipped_mass at most {outcome.skipped_mass:.2g}"
    return "exact"


def _terms(fit: Fitted) -> Section:
    coef, owners = coef_table(fit), tables.column_owners(fit)
    by_term = {"weight" if fit.is_stack else "inclusion": (tables.term_weight(fit), ".3f")}
    weights = np.where(owners < 0, np.inf, np.append(tables.term_weight(fit), 0)[owners])
    if fit.outcome.chains is not None:
        by_term["mc_error"] = (tables.mc_error(fit), ".4f")
    shown = np.sort(np.argsort(-weights, kind="stable")[:_COLUMNS_SHOWN])
    rows = [
        (
            str(name),
            *("" if term < 0 else format(of.iloc[term], form) for of, form in by_term.values()),
            *(f"{value:.4g}" for value in values),
        )
        for name, term, values in zip(
            coef.index[shown], owners[shown], coef.to_numpy()[shown], strict=True
        )
    ]
    hidden = len(coef) - len(shown)
    text = [f"The {hidden:,} columns with the least weight are not shown."] if hidden else []
    return Section("Terms", text, Table(("", *by_term, *coef.columns), rows, 1))


def _heaviest(fit: Fitted) -> Section:
    problem, outcome, with_prior = fit.problem, fit.outcome, len(fit.priors) > 1
    weights, models = outcome.top.score, tables.models(fit, _MODELS_SHOWN)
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
    (terms, joint), space = tables.dense_joint(outcome), problem.space
    alone = joint.diagonal()
    spread = np.sqrt(np.maximum(alone * (1 - alone), 0.01))
    dependence = np.triu((joint - np.outer(alone, alone)) / np.outer(spread, spread), 1)
    either = alone + alone[:, None] - joint
    first, second = np.nonzero((dependence < -0.25) & (either > 0.5))
    if not len(first):
        return
    residual, shown = regress_out_base(problem).residual, 0
    for at in np.argsort(dependence[first, second]):
        a, b = first[at], second[at]
        left, right = (np.linalg.qr(residual[:, space.columns[term]])[0] for term in terms[[a, b]])
        correlation = np.linalg.norm(left.T @ right, 2)
        # A stack has few models, so their terms often avoid each other by chance.
        if correlation > (0.7 if outcome.method == "stack" else 0.3) and shown < _PAIRS_SHOWN:
            shown += 1
            numbers = (either[a, b], joint[a, b], correlation)
            yield (
                *(space.names[term] for term in terms[[a, b]]),
                *(f"{number:.3f}" for number in numbers),
            )
