"""What a reproduced study is, and the records that it gives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from modelavg.simulation.result import Simulation

Run = Callable[..., Simulation]
"""`simulate`, with the replications, the seed and the threads already set."""


@dataclass(frozen=True)
class Study:
    title: str
    records: Callable[[Run], pd.DataFrame]
    """One row for each `column` and `method`, with at least `risk` and `se`."""
    replications: int
    along: str | None = None
    """The field that a figure has on its horizontal axis."""
    lines: tuple[str, ...] = ("method",)
    """The fields that tell its lines apart."""
    measure: str = "Coefficient risk"
