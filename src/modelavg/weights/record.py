"""What every weighting rule returns."""

from dataclasses import dataclass

import numpy as np

from modelavg._types import Floats

_MOST_SHOWN = 20


@dataclass(frozen=True, eq=False, repr=False)
class Weights:
    """Model weights, with the loss they reach and how far that can be from the best.

    Attributes:
        weights: One weight for each column of the input, in its order.
        objective: The loss summed over rows; lower is better, so a log score is negated.
        gap: A bound on the distance of `objective` from its minimum: a fraction of the
            objective for squares, and per row for logs.
        names: The input's column names, if it had any.
    """

    weights: Floats
    objective: float
    gap: float
    names: tuple[str, ...] | None = None

    def __repr__(self) -> str:
        fit = f"objective={self.objective:.6g}, gap={self.gap:.2g}"
        if self.names is None:
            return f"Weights({np.array2string(self.weights, precision=4)}, {fit})"
        shown = np.argsort(-np.abs(self.weights), kind="stable")[:_MOST_SHOWN]
        width = max(len(self.names[model]) for model in shown)
        lines = [f"  {self.names[model]:<{width}} {self.weights[model]:7.4f}" for model in shown]
        if len(self.names) > len(shown):
            lines.append(f"  and {len(self.names) - len(shown):,} more")
        return "\n".join([f"Weights({fit})", *lines])
