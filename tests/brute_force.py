"""Linear averages from the textbook formulas, model by model, sharing no code with the library."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import optimize, special

import modelavg as mv

LOG_G = np.arange(-25, 55, 0.25)


@dataclass
class Data:
    base: np.ndarray
    x: np.ndarray
    y: np.ndarray
    w: np.ndarray

    @classmethod
    def of(cls, frame, columns, always=(), intercept=True, precision=None):
        base = np.column_stack([np.ones((len(frame), int(intercept))), frame[list(always)]])
        w = np.ones(len(frame)) if precision is None else frame[precision].to_numpy(float)
        return cls(base, frame[list(columns)].to_numpy(float), frame.y.to_numpy(float), w)

    def __getitem__(self, rows):
        return Data(self.base[rows], self.x[rows], self.y[rows], self.w[rows])

    def centred(self, values):
        root = np.sqrt(self.w)[:, None]
        return (
            root * values - root * self.base @ np.linalg.lstsq(root * self.base, root * values)[0]
        )


def subsets(terms, most=None, margins=None):
    most = len(terms) if most is None else most
    every = (s for size in range(most + 1) for s in combinations(terms, size))
    return [s for s in every if all(set((margins or {}).get(t, ())) <= set(s) for t in s)]


def g_grid(prior, n, k, n_base, p):
    """Values of g with their log prior weights."""
    fixed = {"g": n, "benchmark": max(n, p * p)}
    if isinstance(prior, mv.GPrior) or prior in fixed:
        return np.array([float(getattr(prior, "g", None) or fixed[prior])]), np.zeros(1)
    if k == 0:
        return np.ones(1), np.zeros(1)
    g, step = np.exp(LOG_G), np.log(LOG_G[1] - LOG_G[0])
    if prior == "robust":
        least = (n + 1) / max(k + n_base, 1)
        return g + least - 1, np.log(0.5 * np.sqrt(least) * (g + least) ** -1.5 * g) + step
    if prior == "zellner-siow":
        return g, np.log(n / 2 / np.pi / g) / 2 - n / 2 / g + step
    a, scale = getattr(prior, "a", 3), n if prior == "hyper-g/n" else 1
    return g, np.log((a - 2) / 2 / scale) - a / 2 * np.log1p(g / scale) + LOG_G + step


@dataclass
class Posterior:
    """A mixture over g of multivariate t distributions, for the base columns, then the model's."""

    log_evidence: float
    weight: np.ndarray
    mean: np.ndarray
    unit_cov: np.ndarray
    noise_scale: np.ndarray
    dof: float
    classical: bool

    def project(self, row, noise=0.0):
        """Location, scale and variance of row @ coefficients + error, for each g."""
        square = self.noise_scale * (row @ self.unit_cov @ row + noise)
        to_variance = 1 if self.classical or np.isinf(self.dof) else self.dof / (self.dof - 2)
        return self.mean @ row, np.sqrt(square), square * to_variance


def posterior(train, columns, prior, shaping=None):
    """`shaping` holds the rows from which the prior takes what it needs of X."""
    shaping = shaping or train
    n, n_base, k = len(train.y), train.base.shape[1], len(columns)
    z = np.column_stack([train.base, train.x[:, columns]])
    gram, moment = z.T @ (train.w[:, None] * z), z.T @ (train.w * train.y)

    def rss_of(m):
        root = np.sqrt(train.w)
        return train.w @ (train.y - m @ np.linalg.lstsq(m * root[:, None], train.y * root)[0]) ** 2

    dof, shape, proper = n - n_base, np.zeros_like(gram), list(range(n_base, n_base + k))
    if prior in ("flat", "bic", "aic", "aicc"):
        size, rss = n_base + k + 1, rss_of(z)
        charge = {"bic": size * np.log(n), "aicc": 2 * size * n / max(n - size - 1, 1e-300)}
        evidence = -n / 2 * np.log(rss) - charge.get(prior, 2 * size) / 2
        cov = np.linalg.inv(gram)[None]
        scale = np.array([rss / max(dof - k, 1e-300)])
        return Posterior(evidence, np.ones(1), cov @ moment, cov, scale, dof - k, True)
    if isinstance(prior, mv.Normal):
        sd = shaping.x.std(axis=0)[columns] if prior.standardize else np.ones(k)
        cov = np.eye(train.x.shape[1]) * prior.scale**2 if prior.cov is None else prior.cov
        shape[n_base:, n_base:] = np.linalg.inv(cov[np.ix_(columns, columns)]) * np.outer(sd, sd)
        if prior.intercept_scale:
            shape[0, 0], dof, proper = prior.intercept_scale**-2, dof + 1, [0, *proper]
        g, log_weight = np.ones(1), np.zeros(1)
    else:
        centred = shaping.centred(shaping.x[:, columns])
        shape[n_base:, n_base:] = centred.T @ centred
        if prior == "eb-local":
            f = (rss_of(train.base) / rss_of(z) - 1) * (dof - k) / max(k, 1)
            g, log_weight = np.array([max(f - 1, 1e-14)]), np.zeros(1)
        else:
            g, log_weight = g_grid(prior, len(shaping.y), k, n_base, train.x.shape[1])
    precision = gram + shape / g[:, None, None]
    cov = np.linalg.inv(precision)
    mean = cov @ moment
    rss = (train.y - mean @ z.T) ** 2 @ train.w + np.einsum("gi,ij,gj->g", mean, shape, mean) / g
    log_weight = log_weight - np.linalg.slogdet(precision)[1] / 2 - len(proper) / 2 * np.log(g)
    log_weight += np.linalg.slogdet(shape[np.ix_(proper, proper)])[1] / 2
    if sigma := getattr(prior, "sigma", None):
        log_weight += -dof * np.log(sigma) - rss / sigma**2 / 2
        scale, dof = np.full(len(g), sigma**2), np.inf
    else:
        log_weight, scale = log_weight - dof / 2 * np.log(rss), rss / dof
    total = np.logaddexp.reduce(log_weight)
    kept = log_weight > total - 35
    return Posterior(
        total, np.exp(log_weight - total)[kept], mean[kept], cov[kept], scale[kept], dof, False
    )


class Average:
    """`models` are lists of column numbers, each with a log prior weight."""

    def __init__(self, data, models, priors, log_prior):
        self.parts = [(m, posterior(data, m, prior)) for prior in priors for m in models]
        score = np.array([part.log_evidence for _, part in self.parts]) + np.tile(
            log_prior, len(priors)
        )
        self.weight = special.softmax(score)
        self.model_weight = self.weight.reshape(len(priors), -1).sum(axis=0)
        self.n_base = data.base.shape[1]

    def _components(self, row, noise):
        found = [
            (
                w * part.weight,
                *part.project(np.append(row[: self.n_base], row[self.n_base :][m]), noise),
                np.full(len(part.weight), part.dof),
            )
            for w, (m, part) in zip(self.weight, self.parts, strict=True)
        ]
        return map(np.concatenate, zip(*found, strict=True))

    def moments(self, row, noise=0.0):
        weight, location, _, variance, _ = self._components(row, noise)
        mean = weight @ location
        return mean, np.sqrt(weight @ (variance + (location - mean) ** 2))

    def quantile(self, row, chance, noise=0.0):
        weight, location, scale, _, dof = self._components(row, noise)
        mean, sd = self.moments(row, noise)
        weight, location, scale, dof = (a[weight > 1e-9] for a in (weight, location, scale, dof))
        excess = lambda q: weight @ special.stdtr(dof, (q - location) / (scale + 1e-100)) - chance  # noqa: E731
        return optimize.brentq(excess, mean - 7 * sd, mean + 7 * sd, xtol=1e-6 * sd)


def log_density(y, dof, location, scale):
    square = ((y - location) / scale) ** 2
    if np.isinf(dof):
        return -(square + np.log(2 * np.pi * scale**2)) / 2
    return (
        -special.betaln(0.5, dof / 2)
        - np.log(dof * scale**2) / 2
        - (dof + 1) / 2 * np.log1p(square / dof)
    )


def held_out(data, models, priors, splits, forward=False):
    """Predictions and log densities by literal refits: held-out rows by priors x models."""
    predictions, densities = [], []
    for train, test in splits:
        fits = [
            (m, posterior(data[train], m, prior, None if forward else data))
            for prior in priors
            for m in models
        ]
        for i in test:
            parts = [
                (fit, *fit.project(np.append(data.base[i], data.x[i, m]), 1 / data.w[i]))
                for m, fit in fits
            ]
            predictions.append([fit.weight @ location for fit, location, _, _ in parts])
            densities.append(
                [
                    np.logaddexp.reduce(
                        log_density(data.y[i], fit.dof, location, scale) + np.log(fit.weight)
                    )
                    for fit, location, scale, _ in parts
                ]
            )
    return np.array(predictions), np.array(densities)


def leave_one_out(n):
    return [(np.delete(np.arange(n), i), [i]) for i in range(n)]
