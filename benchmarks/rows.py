"""What a job reports: times, a target, and checks of the answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from benchmarks.timing import Measured, Skipped


@dataclass(frozen=True)
class Check:
    """A number that must not pass its limit. NaN fails."""

    label: str
    value: float
    limit: float

    @property
    def passed(self) -> bool:
        return bool(self.value <= self.limit)


def difference(label: str, ours: ArrayLike, theirs: ArrayLike, limit: float) -> Check:
    """The largest absolute difference, by position."""
    return Check(f"Δ {label}", float(np.abs(np.asarray(ours) - np.asarray(theirs)).max()), limit)


@dataclass(frozen=True)
class Faster:
    """The peer's time over ours must reach `factor`."""

    factor: float


@dataclass(frozen=True)
class Within:
    """Our time over the peer's must not pass `factor`."""

    factor: float


@dataclass(frozen=True)
class Row:
    """`conditions` are further parts of the target. With `rates`, speed is models per second."""

    work: str
    ours: Measured
    peer: Measured | Skipped
    target: Faster | Within | None
    checks: Sequence[Check]
    conditions: Sequence[Check] = ()
    rates: bool = False

    @property
    def speedup(self) -> float | None:
        """Ours on two threads, against the peer at its better setting."""
        if isinstance(self.peer, Skipped):
            return None
        work = self.ours.answer.n_models / self.peer.answer.n_models if self.rates else 1.0
        return work * self.peer.seconds[self.peer.best_threads] / self.ours.seconds[2]

    @property
    def wrong(self) -> bool:
        return not all(check.passed for check in self.checks)

    @property
    def missed(self) -> bool:
        if not all(condition.passed for condition in self.conditions):
            return True
        if self.target is None or self.speedup is None:
            return False
        factor = self.target.factor
        return self.speedup < (factor if isinstance(self.target, Faster) else 1 / factor)

    def without_target(self) -> Self:
        return replace(self, target=None)


def against(
    ours: Measured, peer: Measured | Skipped, judge: Callable[[Any, Any], list[Check]]
) -> list[Check]:
    """Compare the two answers, if there are two."""
    return [] if isinstance(peer, Skipped) else judge(ours.answer, peer.answer)
