"""Least squares in the singular directions of whitened columns, which a ridge shrinks apart."""

from __future__ import annotations

from dataclasses import dataclass

from modelavg._types import Floats


@dataclass(frozen=True)
class Ridge:
    """By model. Directions that the rows do not span have a zero in `values` and `along`."""

    values: Floats
    along: Floats
    """The response's share in each direction."""
    rss: Floats
    """Of least squares."""

    @staticmethod
    def of(
        left: Floats, values: Floats, response: Floats, least: Floats | float | None = None
    ) -> Ridge:
        """From singular vectors and values, of which those under `least` are rounding error.

        The models share one response, or each has its own.
        """
        if least is None:
            least = 1e-13 * values.max(initial=0, axis=1)[:, None]
        along = (response[..., None, :] @ left)[:, 0] * (values > least)
        rss = ((response - (left @ along[..., None])[..., 0]) ** 2).sum(axis=1)
        return Ridge(values * (values > least), along, rss)

    def slopes(self, strength: Floats) -> Floats:
        """For one strength a model."""
        return self.values * self.along / (self.values**2 + strength[:, None])

    def sums(self, strength: Floats) -> tuple[Floats, Floats]:
        """The slopes' squared length, and the penalised RSS."""
        loss = strength[:, None] / (self.values**2 + strength[:, None])
        return (self.slopes(strength) ** 2).sum(axis=1), self.rss + (self.along**2 * loss).sum(
            axis=1
        )
