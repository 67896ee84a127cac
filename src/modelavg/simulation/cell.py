"""One truth, list of candidates and sample size, whose replications are run in blocks."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from modelavg._errors import ConvergenceError, InputError
from modelavg._types import Floats
from modelavg.design.problem import Problem
from modelavg.priors.coefficients import MixtureOfG
from modelavg.search.posterior import SHORTLIST
from modelavg.simulation.batch import Irregular, can_batch
from modelavg.simulation.batch_glm import LinkBatch
from modelavg.simulation.batch_linear import LinearBatch
from modelavg.simulation.losses import Judge, needs_test_rows
from modelavg.simulation.methods import BMA, Stack
from modelavg.simulation.plan import Engine, Fits, Plan
from modelavg.simulation.process import Block, Process
from modelavg.simulation.single import Single

_BLOCK_NUMBERS = 1 << 21
_MOST_BATCHED, _MOST_SINGLE = 256, 8
_MOST_CELLS = 1 << 26


class Key(NamedTuple):
    truth: str
    candidates: str
    n: int

    def __str__(self) -> str:
        """A lone truth or list goes by its argument's name, which says nothing."""
        return ", ".join(f"{k}={v!r}" for k, v in self._asdict().items() if v != k)


@dataclass(frozen=True)
class Settings:
    losses: tuple[str, ...]
    test_size: int
    seed: int


class Cell:
    def __init__(
        self, key: Key, process: Process, plans: Mapping[str, Plan], settings: Settings
    ) -> None:
        self.key, self.process, self.plans, self._settings = key, process, plans, settings
        tested = any(needs_test_rows(loss, process.family) for loss in settings.losses)
        self._test_size = settings.test_size * tested
        if (key.n + self._test_size) * process.numbers_per_row() > _MOST_CELLS:
            raise InputError(f"One replication with {key} is too large. Use fewer rows.")
        first = self.draw(range(1))[0].train
        self._batched: dict[str, Problem] = {}
        per_row = float(process.numbers_per_row())
        for name, plan in plans.items():
            with self._explaining(name, range(1)):
                problem = plan.problem(first)
                self._check_size(plan, problem)
                if can_batch(plan, problem):
                    self._batched[name] = problem
                    per_row = max(per_row, _numbers_per_row(plan, problem, settings.losses))
        most = _MOST_BATCHED if len(self._batched) == len(plans) else _MOST_SINGLE
        self.block_size = int(
            np.clip(_BLOCK_NUMBERS / per_row / (key.n + self._test_size), 1, most)
        )

    def draw(self, numbers: range) -> tuple[Block, pd.DataFrame]:
        return self.process.draw(self._settings.seed, self.key.n, numbers, self._test_size)

    def run(self, numbers: range) -> tuple[Floats, Floats]:
        """By replication: the losses, by method and loss; and the true terms' coefficients."""
        block, _ = self.draw(numbers)
        names, judges = self._settings.losses, dict[Engine, Judge]()
        losses = np.empty((len(numbers), len(self.plans), len(names)))
        places = {name: at for at, name in enumerate(self.plans)}
        for name, part, engine, fits in self.fits(block):
            if engine not in judges:
                judges[engine] = Judge(self.process, part, engine)
            start = part.numbers.start - numbers.start
            with self._explaining(name, part.numbers):
                found = judges[engine].losses(names, self.plans[name], fits)
            losses[start : start + len(found), places[name]] = found
        return losses, block.coefficients[:, list(self.process.terms.values())]

    def fits(self, block: Block) -> Iterator[tuple[str, Block, Engine, Fits]]:
        """Every method on every replication. Methods with the same priors share an engine."""
        groups: dict[object, list[str]] = {}
        for name, plan in self.plans.items():
            groups.setdefault((plan.priors, name in self._batched), []).append(name)
        for names in groups.values():
            yield from (self._at_once if names[0] in self._batched else self._in_turn)(names, block)

    def _at_once(self, names: list[str], block: Block) -> Iterator[tuple[str, Block, Engine, Fits]]:
        """Halves the block until whatever is irregular stands alone."""
        kind = LinearBatch if self.process.family == "gaussian" else LinkBatch
        try:
            engine = kind(self.plans[names[0]], self._batched[names[0]], block.train)
            fitted = [engine.fit(self.plans[name]) for name in names]
        except (Irregular, ConvergenceError):
            if half := len(block.numbers) // 2:
                yield from self._at_once(names, block[:half])
                yield from self._at_once(names, block[half:])
            else:
                yield from self._in_turn(names, block)
        else:
            yield from ((n, block, engine, fits) for n, fits in zip(names, fitted, strict=True))

    def _in_turn(self, names: list[str], block: Block) -> Iterator[tuple[str, Block, Engine, Fits]]:
        for at in range(len(block.numbers)):
            part, engine = block[at : at + 1], None
            for name in names:
                with self._explaining(name, part.numbers):
                    engine = engine or Single(self.plans[name], part.train)
                    fits = engine.fit(self.plans[name])
                yield name, part, engine, fits

    def _check_size(self, plan: Plan, problem: Problem) -> None:
        count, losses = problem.space.size * len(plan.priors), self._settings.losses
        listed = isinstance(plan.method, BMA) and not plan.method.best and plan.family == "gaussian"
        limits = {
            "oracle": _MOST_CELLS // problem.n_rows // 4,
            "log": SHORTLIST if listed else count,
        }
        for loss, most in limits.items():
            if loss in losses and count > most:
                raise InputError(
                    f"The {loss} loss needs each candidate's own fit, and takes at most {most:,} "
                    f"here; there are {count:,.0f}. Set max_terms, or leave that loss out."
                )

    @contextmanager
    def _explaining(self, method: str, numbers: range) -> Iterator[None]:
        """To leave out a replication that cannot be fitted would bias the risks."""
        try:
            yield
        except (InputError, ConvergenceError) as error:
            where = f"Method {method!r} fails on replication {numbers.start}, with {self.key}"
            rare = " Some data sets cannot be fitted; try a larger n or smaller coefficients."
            raise type(error)(f"{where}. {error}{rare * (numbers.start > 0)}") from error


def _numbers_per_row(plan: Plan, problem: Problem, losses: tuple[str, ...]) -> float:
    """Roughly, in a batch's largest arrays."""
    held_out = isinstance(plan.method, Stack) or "log" in losses
    nodes = 64 * (held_out and any(isinstance(prior, MixtureOfG) for prior in plan.priors))
    return problem.space.size * (2 * len(plan.priors) + problem.space.n_columns + nodes)
