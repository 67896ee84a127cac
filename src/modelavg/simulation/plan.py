"""A method made ready for one list of candidates, and what fitting it gives."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import pandas as pd

from modelavg._common import within_rows
from modelavg._errors import InputError
from modelavg._support import Request, check_supported
from modelavg._types import Floats, Ints
from modelavg.design.problem import Problem, prepare
from modelavg.design.records import Design, Sample
from modelavg.design.space import Models
from modelavg.priors.coefficients import Criterion, Flat, Prior, default_prior, resolve_priors
from modelavg.priors.models import ModelOdds, resolve_model_prior
from modelavg.simulation.methods import BMA, Candidates, Method, Stack
from modelavg.simulation.process import Rows


@dataclass(frozen=True)
class Plan:
    method: Method
    candidates: Candidates
    design: Design
    """The candidates' terms and columns, without rows."""
    family: str
    priors: tuple[Prior, ...]
    default_list: bool
    """Whether neither a prior nor a cap was given, so that a stack may limit its own list."""

    @staticmethod
    def of(method: Method, candidates: Candidates, design: Design, family: str, n: int) -> Plan:
        given = candidates.prior if method.prior is None else method.prior
        verb = "bma" if isinstance(method, BMA) else "stack"
        priors = resolve_priors(given, default_prior(verb, family))
        request = Request(verb, family, priors)
        if isinstance(method, Stack):
            folded = method.cv != "loo"
            request = Request(verb, family, priors, method.loss, method.constraint, folded)
            if folded and int(method.cv) > n:
                raise InputError(f"cv must be at most the {n} rows; got {method.cv}.")
        check_supported(request)
        return Plan(
            method,
            candidates,
            design,
            family,
            priors,
            given is None and candidates.max_terms is None,
        )

    @property
    def width(self) -> int:
        """Of the coefficients, which always have a place for an intercept."""
        return 1 + len(self.design.columns)

    @property
    def predictive_priors(self) -> list[Prior]:
        return [Flat() if isinstance(prior, Criterion) else prior for prior in self.priors]

    @property
    def mixes_densities(self) -> bool:
        method = self.method
        return (
            isinstance(method, BMA) or method.best or method.constraint in ("simplex", "truncated")
        )

    def sample(self, *parts: Rows) -> Sample:
        """The rows of the first replication of each part."""
        x = np.hstack([rows.x[0, 1 : self.width] for rows in parts])
        return Sample(x.T, np.concatenate([rows.y[0] for rows in parts]))

    def problem(self, rows: Rows) -> Problem:
        """For the first replication."""
        design, listed = with_sample(self.design, self.sample(rows)), self.candidates
        problem = prepare(design, self.family, listed.models, listed.always, listed.max_terms)
        return within_rows(problem, self.priors, 3 if isinstance(self.method, BMA) else 2)

    def odds(self, problem: Problem) -> ModelOdds:
        default = "uniform" if problem.kind == "written" else "beta-binomial"
        model_prior = resolve_model_prior(getattr(self.method, "model_prior", None) or default)
        return model_prior.odds(len(problem.space.names), problem.per_term)


def with_sample(design: Design, sample: Sample) -> Design:
    n = len(sample.y)
    return replace(design, sample=sample, rows=np.arange(n), row_labels=pd.RangeIndex(n))


def dealing_order(y: Floats, family: str) -> Ints:
    """Rows are dealt to folds in turn. They are random already; classes are dealt one by one."""
    return np.argsort(y if family == "binomial" else np.zeros_like(y), axis=-1, kind="stable")


@dataclass(frozen=True)
class Fits:
    """One method's results. Arrays of numbers are by replication."""

    coefficients: Floats
    problem: Problem
    models: Models
    prior: Ints
    weights: Floats
    """On the candidates that `models` and `prior` list: all of them, or the heaviest."""
    ensemble: tuple[Floats, Floats]
    """The weights and coefficients of the models whose predictions are averaged."""


class Engine(Protocol):
    """Fits one list of priors to some replications."""

    def fit(self, plan: Plan) -> Fits: ...

    def candidate_means(self) -> Floats:
        """By replication, candidate and coefficient."""

    def log_densities(self, fits: Fits, test: Rows) -> Floats:
        """Of linear models: by replication, listed candidate and test row."""
