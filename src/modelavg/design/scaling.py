"""Centred, scaled coordinates, and the one pass that reduces the rows to a triangle."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from modelavg._types import Floats, Ints
from modelavg.design.rank import column_lengths, r_factor
from modelavg.design.records import Sample

_CHUNK = 1 << 17  # numbers; this many stay in the cache
_ROUNDING = 32 * np.finfo(float).eps
_SLACK = 1e-11  # of a column's sd: room for the rounding of the factorisation itself


@dataclass(frozen=True)
class Scaling:
    """The map from design columns to working ones: [1, (x - centre) / scale]."""

    intercept: bool
    columns: Ints
    """Which design columns, in the working order."""
    centre: Floats
    scale: Floats
    y_centre: float
    y_scale: float

    def select(self, order: Ints) -> Scaling:
        return replace(
            self, columns=self.columns[order], centre=self.centre[order], scale=self.scale[order]
        )

    def rows(self, x: Floats) -> Floats:
        """Working rows from rows that hold just `columns`."""
        rows = np.ones((len(x), self.intercept + x.shape[1]), order="F")
        np.subtract(x, self.centre, out=rows[:, int(self.intercept) :])
        rows[:, int(self.intercept) :] /= self.scale
        return rows

    def augmented(self, sample: Sample) -> Floats:
        """The sample's working rows, with the working response as a last column."""
        response = (net_response(sample) - self.y_centre) / self.y_scale
        return np.column_stack([self.rows(sample.x[:, self.columns]), response])

    def weighted(self, sample: Sample) -> Floats:
        """The `augmented` rows, each times the root of its weight."""
        rows, weights = self.augmented(sample), row_weights(sample)
        return rows if weights is None else rows * np.sqrt(weights)[:, None]

    @property
    def origin(self) -> Floats:
        """The working row at which every design column is zero."""
        return self.rows(np.zeros((1, len(self.columns))))[0]

    def to_data_units(self, coefficients: Floats) -> Floats:
        """The linear part of the map back, down axis 0. The intercept then lacks `y_centre`."""
        slopes = (coefficients[int(self.intercept) :].T / self.scale).T
        head = [self.origin @ coefficients] if self.intercept else slopes[:0]
        return np.concatenate([head, slopes]) * self.y_scale


@dataclass(frozen=True)
class Reduction:
    scaling: Scaling
    factor: Floats
    """F'F is the weighted cross-product of the working rows and response."""
    noise: Floats
    """By column of `factor`: the length of the rounding error that it may carry from the data."""

    def select(self, order: Ints) -> Reduction:
        lead = int(self.scaling.intercept)
        kept = np.concatenate([np.arange(lead), order + lead, [-1]])
        factor = r_factor(self.factor[:, kept])
        return Reduction(self.scaling.select(order), factor, self.noise[kept])


def combine(means: Floats, weights: Floats, scaling: Scaling) -> Floats:
    """The weighted sum of models' working coefficients, for weights of any total."""
    mean = weights @ means
    if scaling.intercept and abs(weights.sum() - 1) > 1e-14 * np.abs(weights).sum():
        mean[0] += (weights.sum() - 1) * scaling.y_centre / scaling.y_scale
    return mean


def row_weights(sample: Sample) -> Floats | None:
    given = [w for w in (sample.precision, sample.counts, sample.trials) if w is not None]
    return np.prod(given, axis=0) if given else None


@dataclass(frozen=True)
class Moments:
    """All that a linear fit needs from some rows. Those of two sets of rows add up."""

    n_rows: int
    n: float
    """Rows, with repeats and trials."""
    mass: float
    """The sum of the rows' weights."""
    mean: Floats
    """Of the columns and the response, near enough to centre them."""
    factor: Floats
    """R of the weighted rows [1, x - mean, y - mean]."""
    plain: Floats | None
    """The same without precision, if there is any."""

    @classmethod
    def of(cls, sample: Sample) -> Moments:
        y, weights = net_response(sample), row_weights(sample)
        repeats = row_weights(replace(sample, precision=None))
        share = np.ones(len(y)) if weights is None else weights
        mass = share.sum()
        mean = np.append(share @ sample.x, share @ y) / mass
        factor = _triangle(sample, y, mean, weights)
        plain = None if sample.precision is None else _triangle(sample, y, mean, repeats)
        n = float(len(y) if repeats is None else repeats.sum())
        return cls(len(y), n, mass, mean, factor, plain)

    def __add__(self, other: Moments) -> Moments:
        mass = self.mass + other.mass
        # From the heavier mean, which the lighter one may be far from.
        light, heavy = sorted((self, other), key=lambda moments: moments.mass)
        mean = heavy.mean + (light.mean - heavy.mean) * (light.mass / mass)

        def join(first: Floats, second: Floats) -> Floats:
            both = np.concatenate([first, second])
            # A new centre changes only a triangle's first row.
            both[0, 1:] += first[0, 0] * (self.mean - mean)
            both[len(first), 1:] += second[0, 0] * (other.mean - mean)
            return r_factor(both)

        plain = None if self.plain is None or other.plain is None else join(self.plain, other.plain)
        factor = join(self.factor, other.factor)
        return Moments(self.n_rows + other.n_rows, self.n + other.n, mass, mean, factor, plain)

    def reduction(self, intercept: bool) -> Reduction:
        """Scale each column by its sd, counting repeated rows but not precision."""
        mean, factor, lead = self.mean, self.factor, int(intercept)
        sd = column_lengths(factor[1:, 1:]) / np.sqrt(self.mass)
        size = np.hypot(sd, mean)
        if self.plain is not None:
            sd = column_lengths(self.plain[1:, 1:]) / abs(self.plain[0, 0])
        scale = np.where(sd > _ROUNDING * size, sd, np.where(size > 0, size, 1.0))
        if not intercept:
            factor = r_factor(factor[:, 1:] + factor[:, :1] * mean)
            mean = np.zeros_like(mean)
        noise = (np.append(np.zeros(lead), size / scale) * _ROUNDING + _SLACK) * np.sqrt(self.mass)
        columns = np.arange(len(mean) - 1)
        scaling = Scaling(intercept, columns, mean[:-1], scale[:-1], mean[-1], scale[-1])
        return Reduction(scaling, factor / np.append(np.ones(lead), scale), noise)


@dataclass(frozen=True, kw_only=True)
class ReducedSample(Sample):
    """Stands for rows that were read in batches. Its arrays are empty."""

    moments: Moments
    n_read: int
    """The rows in use, and those that were left out."""


def reduce_rows(sample: Sample, intercept: bool) -> Reduction:
    return Moments.of(sample).reduction(intercept)


def net_response(sample: Sample) -> Floats:
    y = sample.y if sample.trials is None else sample.y / sample.trials
    return y if sample.offset is None else y - sample.offset


def weighted_sd(x: Floats, weights: Floats) -> Floats:
    """Of working columns on some of the rows; 1, as on all rows, for one that is constant there."""
    sd = np.sqrt(weights @ (x - weights @ x / weights.sum()) ** 2 / weights.sum())
    return np.where(sd > 1e-10, sd, 1.0)


def _triangle(sample: Sample, y: Floats, mean: Floats, weights: Floats | None) -> Floats:
    """R of [1, x - mean, y - mean]: from cross-products if that loses nothing, or else by QR."""
    width = len(mean) + 1
    if len(y) > 1000 + 4 * width:
        with np.errstate(all="ignore"):
            gram = sum(chunk.T @ chunk for chunk in _chunks(sample.x, y, mean, weights))
            length = np.sqrt(np.diagonal(gram))
            unit = gram / np.outer(length, length)
        if np.isfinite(unit).all() and length.min() > 1e-100 and np.linalg.eigvalsh(unit)[0] > 1e-4:
            return np.linalg.cholesky(unit).T * length
    triangle = np.zeros((0, width))
    for chunk in _chunks(sample.x, y, mean, weights):
        triangle = r_factor(np.concatenate([triangle, chunk]) if len(triangle) else chunk)
    return triangle


def _chunks(x: Floats, y: Floats, mean: Floats, weights: Floats | None) -> Iterator[Floats]:
    width = len(mean) + 1
    step = min(max(_CHUNK // width, 4 * width), len(y))
    buffer = np.empty((step, width), order="F")
    for start in range(0, len(y), step):
        rows = slice(start, start + step)
        chunk = buffer[: len(y[rows])]
        chunk[:, 0] = 1.0
        np.subtract(x[rows], mean[:-1], out=chunk[:, 1:-1])
        np.subtract(y[rows], mean[-1], out=chunk[:, -1])
        if weights is not None:
            chunk *= np.sqrt(weights[rows, None])
        yield chunk
