"""Running a simulation study."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, TypeVar

import numpy as np

from modelavg._common import RandomState, resolve_seed
from modelavg._errors import InputError, check_choice
from modelavg._parallel import Workers, serial_blas
from modelavg._types import Floats
from modelavg.design.records import Sample
from modelavg.design.response import FAMILIES
from modelavg.priors.coefficients import PriorArgument
from modelavg.simulation.cell import Cell, Key, Settings
from modelavg.simulation.checks import as_list, check_count, check_flag
from modelavg.simulation.losses import LOSSES
from modelavg.simulation.methods import DEFAULT, Candidates, Method, resolve_methods
from modelavg.simulation.plan import Plan, with_sample
from modelavg.simulation.population import Population
from modelavg.simulation.process import Process
from modelavg.simulation.result import Simulation
from modelavg.simulation.truth import Covariates, Mixture, Truth

Declared = TypeVar("Declared")
AnyTruth = str | Truth | Mixture
AnyCandidates = str | Sequence[str] | Candidates

_MOST_KEPT = 1 << 28


def simulate(
    truth: AnyTruth | Mapping[Any, AnyTruth],
    candidates: AnyCandidates | Mapping[Any, AnyCandidates],
    methods: str | Method | Sequence[str | Method] | Mapping[str, str | Method] = DEFAULT,
    *,
    n: int | Sequence[int],
    replications: int = 1000,
    family: str = "gaussian",
    prior: PriorArgument = None,
    covariates: int | Sequence[str] | Covariates | None = None,
    center: bool = False,
    standardize: bool = False,
    losses: str | Sequence[str] = ("coefficient", "prediction"),
    test_size: int = 500,
    n_jobs: int | None = None,
    random_state: RandomState = 0,
    progress: bool | None = None,
) -> Simulation:
    """Measure the risks of averaging methods on data drawn from a known truth.

    Every truth is crossed with every list of candidates and every sample size.

    Parameters
    ----------
    truth
        A `Truth`, a `Mixture`, or a formula whose coefficients are drawn from N(0, 1); or a mapping
        from names to several.
    candidates
        A list of formulas, one formula for all its subsets, or `Candidates`; or a mapping from
        names to several.
    methods
        `"bma"`, `"stack"`, `"best-posterior"`, `"best-cv"`, `BMA(...)` or `Stack(...)`, in a list
        or by name. All see the same data.
    n, replications
        One sample size or several; and the number of data sets of each.
    family
        `"gaussian"`, `"binomial"` or `"poisson"`, for the truth and the fits.
    prior
        As for `bma` and `stack`, wherever the candidates and the method name none.
    covariates
        `Covariates`, or their number or names. By default independent standard normals, from `x1`
        to the highest that a formula names.
    center, standardize
        Whether every column, true or fitted, loses its population mean, and whether it is divided
        by its population sd.
    losses
        Any of `"coefficient"`, the summed squared errors of the coefficients; `"prediction"`, the
        squared error in the mean of a new row; `"squared"`, that in its response; `"log"`, the
        negative log density of its response; and `"oracle"`, the squared error in the training
        rows' means, over that of the best weights on the simplex.
    test_size
        The new rows of each replication, for losses that have no closed form.
    n_jobs, random_state, progress
        As for `bma`. One seed gives one answer at any `n_jobs`.

    Examples
    --------
    >>> import modelavg as mv
    >>> study = mv.simulate("y ~ x1 + x2", ["y ~ x1", "y ~ x2"], n=50, replications=200)
    >>> study.table("prediction").idxmin(axis=1).item()
    'stack'
    """
    check_choice("family", family, FAMILIES)
    check_count("replications", replications, 2)
    check_count("test_size", test_size)
    check_flag("center", center)
    check_flag("standardize", standardize)
    sizes = _distinct("n", n, lambda size: check_count("n", size, 2))
    names = _distinct("losses", losses, lambda loss: check_choice("Each loss", loss, LOSSES))
    settings = Settings(tuple(names), test_size, resolve_seed(random_state))
    workers, fitted = Workers.resolve(n_jobs, progress), resolve_methods(methods)
    truths = _by_name("truth", truth, lambda t: t if isinstance(t, Mixture) else Mixture([t]))
    lists = _by_name("candidates", candidates, lambda listed: _with_prior(listed, prior))
    if len(truths) * len(lists) * len(sizes) * len(fitted) * replications > _MOST_KEPT / len(names):
        raise InputError(
            f"The losses of {replications:,} replications would take over 2 GB. Run fewer at a "
            "time, with different seeds."
        )
    if not isinstance(covariates, Covariates | None):
        covariates = Covariates(covariates)
    formulas = [getattr(each, "formula", "") for mixed in truths.values() for each in mixed.truths]
    with serial_blas():
        population = Population(covariates, formulas, [each.formula for each in lists.values()])
        encoded = {name: population.encode(each.formula) for name, each in lists.items()}
        cells = []
        for (truth_name, mixed), (name, listed) in product(truths.items(), lists.items()):
            process = Process(mixed, encoded[name], population, family, (center, standardize))
            design = with_sample(encoded[name][0], Sample(np.empty((0, 0)), np.empty(0)))
            for size in map(int, sizes):
                plans = {m: Plan.of(fitted[m], listed, design, family, size) for m in fitted}
                cells.append(Cell(Key(truth_name, name, size), process, plans, settings))
        return Simulation(cells, list(_run(cells, replications, workers)), settings.losses)


def _run(cells: list[Cell], count: int, workers: Workers) -> Iterator[tuple[Floats, Floats]]:
    """Blocks depend on the design alone, so no number depends on the threads."""
    starts = [range(0, count, cell.block_size) for cell in cells]
    tasks = [
        (cell, range(start, min(start + cell.block_size, count)))
        for cell, own in zip(cells, starts, strict=True)
        for start in own
    ]
    parts = list(workers.map(_run_block, tasks, "Replications"))
    for own in starts:
        losses, coefficients = zip(*parts[: len(own)], strict=True)
        del parts[: len(own)]
        yield np.concatenate(losses), np.concatenate(coefficients)


def _run_block(task: tuple[Cell, range]) -> tuple[Floats, Floats]:
    return task[0].run(task[1])


def _distinct(argument: str, given: Any, check: Callable[[Any], None]) -> list[Any]:
    if not (values := as_list(given)):
        raise InputError(f"{argument} is empty; give at least one.")
    for value in values:
        check(value)
    return list(dict.fromkeys(values))


def _by_name(argument: str, given: Any, read: Callable[[Any], Declared]) -> dict[Any, Declared]:
    if not isinstance(given, Mapping):
        return {argument: read(given)}
    if not given:
        raise InputError(f"{argument} is empty; give at least one.")
    return {name: read(each) for name, each in given.items()}


def _with_prior(listed: Any, prior: PriorArgument) -> Candidates:
    listed = listed if isinstance(listed, Candidates) else Candidates(listed)
    return replace(listed, prior=prior) if listed.prior is None else listed
