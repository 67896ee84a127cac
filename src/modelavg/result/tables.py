"""A result's tables by term and by model."""

from __future__ import annotations

from itertools import compress

import numpy as np
import pandas as pd

from modelavg._types import Floats, Ints
from modelavg.result.fitted import Fitted
from modelavg.result.records import Diagnostics, Outcome

MOST_JOINT_TERMS = 1000


def term_index(fit: Fitted) -> pd.Index:
    return pd.Index(fit.term_names, name="term")


def term_weight(fit: Fitted) -> pd.Series:
    values = fit.by_term(fit.outcome.joint.diagonal(), fit.total_weight)
    return pd.Series(values, term_index(fit), name="term_weight")


def mc_error(fit: Fitted) -> pd.Series:
    chains = fit.outcome.chains
    values = 0.0 if chains is None else fit.by_term(chains.mc_error, 0.0)
    return pd.Series(values, term_index(fit), dtype=float, name="mc_error")


def column_owners(fit: Fitted) -> Ints:
    """For each row of `coef`: its term's place among `term_names`, or -1 for the intercept."""
    design, place = fit.problem.design, {name: at for at, name in enumerate(fit.term_names)}
    owners = {c: place[t.name] for t in design.terms if t.name in place for c in t.columns}
    columns = np.sort(fit.scaling.columns).tolist()
    return np.array([-1] * design.intercept + [owners[column] for column in columns], dtype=int)


def term_columns(fit: Fitted) -> dict[str, tuple[str, ...]]:
    design, kept, names = fit.problem.design, set(fit.scaling.columns.tolist()), set(fit.term_names)
    return {
        term.name: tuple(design.columns[column] for column in term.columns if column in kept)
        for term in design.terms
        if term.name in names
    }


def fixed_terms(fit: Fitted) -> tuple[str, ...]:
    listed, count = fit.problem.space.listed, len(fit.free_terms)
    held = np.zeros(count, dtype=bool) if listed is None else listed.terms.all(axis=0)
    return tuple(compress(fit.term_names, fit.by_term(np.asarray(held), True)))


def models(fit: Fitted, most: int | None = None) -> pd.DataFrame:
    top, names = fit.outcome.top[:most], np.array(fit.term_names, dtype=object)
    held = fit.by_term(top.models.terms, True)
    return pd.DataFrame(
        {
            "terms": [tuple(names[row]) for row in held],
            "prior": [fit.prior_labels[prior] for prior in top.prior],
            "weight": top.score,
            "cv_loss" if fit.is_stack else "log_bf": fit.outcome.measure[:most],
        }
    )


def heaviest_terms(weights: Floats) -> Ints:
    return np.sort(np.argsort(-np.abs(weights), kind="stable")[:MOST_JOINT_TERMS])


def dense_joint(outcome: Outcome) -> tuple[Ints, Floats]:
    """The free terms, or the heaviest of very many, and the weight on each pair of them."""
    joint = outcome.joint
    terms = heaviest_terms(joint.diagonal())
    block = joint[terms][:, terms]
    return terms, block if isinstance(block, np.ndarray) else block.toarray()


def joint_inclusion(fit: Fitted) -> pd.DataFrame:
    terms, block = dense_joint(fit.outcome)
    always = np.setdiff1d(np.arange(len(fit.term_names)), fit.free_terms)
    places = np.append(fit.free_terms[terms], always)
    alone = np.append(block.diagonal(), np.full(len(always), fit.total_weight))
    joint = np.empty((len(places), len(places)))
    joint[: len(terms), : len(terms)] = block
    joint[len(terms) :], joint[:, len(terms) :] = alone, alone[:, None]
    order = np.argsort(places)
    index = term_index(fit)[places[order]]
    return pd.DataFrame(joint[np.ix_(order, order)], index, index.rename(None))


def size_distribution(fit: Fitted) -> pd.Series:
    weights, first = fit.outcome.by_count, len(fit.problem.always)
    weights = weights[: np.flatnonzero(weights).max(initial=0) + 1]
    index = pd.RangeIndex(first, first + len(weights), name="terms")
    return pd.Series(weights, index, name="weight" if fit.is_stack else "probability", copy=True)


def convergence(fit: Fitted) -> pd.DataFrame | None:
    if (chains := fit.outcome.chains) is None:
        return None
    chain, batch = np.indices(chains.size.shape).reshape(2, -1) + 1
    return pd.DataFrame(
        {
            "chain": chain,
            "batch": batch,
            "step": batch * chains.steps // chains.size.shape[1],
            "size": chains.size.ravel() + len(fit.problem.always),
            "score": chains.score.ravel(),
        }
    )


def chain_inclusion(fit: Fitted) -> pd.DataFrame | None:
    if (chains := fit.outcome.chains) is None:
        return None
    numbers = pd.RangeIndex(1, len(chains.inclusion) + 1, name="chain")
    return pd.DataFrame(fit.by_term(chains.inclusion, 1.0).T, term_index(fit), numbers)


def diagnostics(fit: Fitted) -> Diagnostics:
    problem, outcome = fit.problem, fit.outcome
    return Diagnostics(
        exact=outcome.chains is None and outcome.gap != np.inf,
        n_models=outcome.n_models,
        skipped_mass=outcome.skipped_mass,
        mc_error=mc_error(fit),
        objective=outcome.objective,
        gap=outcome.gap,
        rows_dropped=problem.dropped_rows,
        columns_dropped=problem.dropped_columns,
        notes=problem.notes,
    )
