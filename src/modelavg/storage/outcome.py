"""What a search found: weights, coefficients, and how far they can be trusted."""

from __future__ import annotations

from modelavg._parallel import Workers
from modelavg.design.problem import Problem
from modelavg.design.space import Space
from modelavg.families.ensemble import Ensemble
from modelavg.families.estimate import Estimate
from modelavg.families.links import LINKS
from modelavg.priors.models import ModelOdds
from modelavg.result.average import SINGLES
from modelavg.result.records import Outcome
from modelavg.search.chains import Chains
from modelavg.search.posterior import Ranking
from modelavg.storage.archive import Field, Record, matrix_record
from modelavg.storage.mixture import read_mixture, write_mixture
from modelavg.storage.problem import read_models, write_models


def write_outcome(outcome: Outcome) -> Record:
    ensemble, chains = outcome.ensemble, outcome.chains
    return {
        "method": outcome.method,
        "chosen_as": outcome.chosen_as,
        "settings": outcome.settings,
        "candidates": outcome.n_models,
        "mean": outcome.mean,
        "pair_weight": matrix_record(outcome.joint),
        "size_weight": outcome.by_count,
        "heaviest": _write_ranking(outcome.top) | {"measure": outcome.measure},
        "best": _write_ranking(outcome.best),
        "members": ensemble
        and {"coefficients": matrix_record(ensemble.coefficients), "weights": ensemble.weights},
        "posterior": _write_posterior(outcome),
        "objective": outcome.objective,
        "gap": outcome.gap,
        "skipped_mass": outcome.skipped_mass,
        "chains": chains
        and {
            "inclusion": chains.inclusion,
            "mc_error": chains.mc_error,
            "size": chains.size,
            "score": chains.score,
            "steps": chains.steps,
        },
    }


def read_outcome(field: Field, problem: Problem, n_priors: int, workers: Workers) -> Outcome:
    space, method = problem.space, field["method"].text("bma", "stack")
    n_terms, width = len(space.names), problem.n_base + space.n_columns
    mean, top = field["mean"].floats(width), _read_ranking(field["heaviest"], space, n_priors)
    ensemble = estimate = mixture = odds = None
    if (link := LINKS.get(problem.family)) is not None:
        weights = field["members"]["weights"].floats(None)
        coefficients = field["members"]["coefficients"].matrix(len(weights), width)
        ensemble = Ensemble(link, coefficients, weights)
    if method == "bma":
        posterior, n_base = field["posterior"], problem.n_base
        root = posterior["covariance_root"].matrix(None, width)
        estimate = Estimate(mean, root, posterior["noise_variance"].number())
        mixture = read_mixture(posterior["mixture"], width, n_base, 0 if link else n_base)
        prior = posterior["model_prior"]
        by_size, by_term = prior["by_size"].floats(n_terms + 1), prior["by_term"].floats(n_terms)
        odds = ModelOdds(by_size, by_term, prior["dilution"].number())
    return Outcome(
        method=method,
        settings={key: value.text() for key, value in field["settings"].items()},
        mean=mean,
        joint=field["pair_weight"].matrix(n_terms, n_terms),
        by_count=field["size_weight"].floats(None),
        top=top,
        measure=field["heaviest"]["measure"].floats(len(top.score)),
        best=_read_ranking(field["best"], space, n_priors),
        n_models=field["candidates"].count(),
        workers=workers,
        ensemble=ensemble,
        estimate=estimate,
        averaging=mixture,
        odds=odds,
        chosen_as=field["chosen_as"].optional(Field.text, *SINGLES),
        objective=field["objective"].optional(Field.number),
        gap=field["gap"].optional(Field.number),
        skipped_mass=field["skipped_mass"].number(),
        chains=field["chains"].optional(_read_chains, n_terms),
    )


def _write_posterior(outcome: Outcome) -> Record | None:
    estimate, odds = outcome.estimate, outcome.odds
    if estimate is None or odds is None or outcome.averaging is None:
        return None
    return {
        "covariance_root": matrix_record(estimate.root),
        "noise_variance": estimate.noise_variance,
        "mixture": write_mixture(outcome.averaging.sampled),
        "model_prior": {
            "by_size": odds.by_count,
            "by_term": odds.by_term,
            "dilution": odds.dilution,
        },
    }


def _write_ranking(ranking: Ranking) -> Record:
    return write_models(ranking.models) | {"score": ranking.score, "prior": ranking.prior}


def _read_ranking(field: Field, space: Space, n_priors: int) -> Ranking:
    models = read_models(field, len(space.names), space.n_columns)
    field.require(len(models), "hold a model")
    count = len(models)
    return Ranking(models, field["score"].floats(count), field["prior"].places(n_priors, count))


def _read_chains(field: Field, n_terms: int) -> Chains:
    size = field["size"].floats(None, None)
    return Chains(
        inclusion=field["inclusion"].floats(len(size), n_terms),
        mc_error=field["mc_error"].floats(n_terms),
        size=size,
        score=field["score"].floats(*size.shape),
        steps=field["steps"].count(),
    )
