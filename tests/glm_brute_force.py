"""Logistic and Poisson fits by plain Newton steps, sharing no code with the library."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from brute_force import g_grid
from scipy import optimize, special

import modelavg as mv


def simulated(family, seed, n, p, signal=(1.0, -0.7, 0.4)):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + 0.5 * rng.normal(size=(n, 1))
    eta = x[:, : len(signal)] @ np.array(signal[:p])
    y = (
        rng.random(n) < special.expit(eta - 0.3)
        if family == "binomial"
        else rng.poisson(np.exp(eta / 3 + 0.5))
    )
    x = x * rng.uniform(0.5, 3, p) + rng.normal(size=p)
    return pd.DataFrame(x, columns=[f"x{j}" for j in range(p)]).assign(y=y.astype(int))


@dataclass
class Glm:
    """A model with an intercept. `shaping` holds the rows from which the prior takes X."""

    family: str
    x: np.ndarray
    y: np.ndarray
    shaping: np.ndarray

    @classmethod
    def of(cls, family, frame, columns, train=slice(None), forward=False):
        x = frame[list(columns)].to_numpy(float)
        return cls(family, x[train], frame.y.to_numpy(float)[train], x[train] if forward else x)

    def mean(self, eta):
        return special.expit(eta) if self.family == "binomial" else np.exp(eta)

    def log_likelihood(self, beta):
        eta = beta[..., :1] + beta[..., 1:] @ self.x.T
        cumulant = np.logaddexp(0, eta) if self.family == "binomial" else np.exp(eta)
        return (self.y * eta - cumulant).sum(axis=-1)

    def derivatives(self, beta):
        z = np.column_stack([np.ones(len(self.y)), self.x])
        mean = self.mean(z @ beta)
        variance = mean * (1 - mean) if self.family == "binomial" else mean
        return z.T @ (self.y - mean), z.T * variance @ z

    def shape(self, prior):
        """The slopes' precision at unit scale, padded for the intercept."""
        centred = self.shaping - self.shaping.mean(axis=0)
        precision = centred.T @ centred / (4 if self.family == "binomial" else 1)
        if isinstance(prior, mv.Normal | mv.StudentT):
            sd = self.shaping.std(axis=0) if prior.standardize else np.ones(self.x.shape[1])
            cov = getattr(prior, "cov", None)
            precision = np.outer(sd, sd) * (np.eye(len(sd)) if cov is None else np.linalg.inv(cov))
        return np.pad(precision, (1, 0))

    def mode(self, precision):
        """With its covariance, and Laplace's log evidence."""
        beta = np.zeros(len(precision))
        for _ in range(60):
            score, information = self.derivatives(beta)
            step = np.linalg.solve(information + precision, score - precision @ beta)
            beta += step
            if np.abs(step).max() < 1e-11:
                break
        proper = np.ix_(*[precision.diagonal() > 0] * 2)
        volume = (
            np.linalg.slogdet(precision[proper])[1] - np.linalg.slogdet(information + precision)[1]
        )
        evidence = self.log_likelihood(beta) - beta @ precision @ beta / 2 + volume / 2
        return beta, np.linalg.inv(information + precision), evidence

    def log_student(self, prior, beta):
        shape, k = self.shape(prior), self.x.shape[1]
        square, width = np.einsum("...i,ij,...j", beta, shape, beta), prior.df * prior.scale**2
        constant = special.gammaln((prior.df + k) / 2) - special.gammaln(prior.df / 2)
        constant += np.linalg.slogdet(shape[1:, 1:])[1] / 2 - k / 2 * np.log(np.pi * width)
        return constant - (prior.df + k) / 2 * np.log1p(square / width)

    def student_modes(self, prior, starts):
        """By a general optimiser from many starts: the modes, highest first, and their heights."""
        shape, rng, found = self.shape(prior), np.random.default_rng(0), []

        def loss(beta):
            pull = (prior.df + len(beta) - 1) / (prior.df * prior.scale**2 + beta @ shape @ beta)
            height = self.log_likelihood(beta) + self.log_student(prior, beta)
            return -height, pull * shape @ beta - self.derivatives(beta)[0]

        for size in np.geomspace(1e-4, 2, starts):
            start = size * self.mode(1e-3 * shape)[0] * rng.uniform(0.5, 1.5, len(shape))
            best = optimize.minimize(loss, start, jac=True, method="BFGS", options={"gtol": 1e-9})
            found.append((best.fun, best.x))
        found.sort(key=lambda pair: pair[0])
        return [beta for _, beta in found], [-value for value, _ in found], loss

    def posterior(self, prior):
        """Mean, covariance and log evidence."""
        n, k, shape = len(self.shaping), self.x.shape[1], self.shape(prior)
        if prior in ("flat", "bic", "aic", "aicc"):
            beta, cov, _ = self.mode(0 * shape)
            charge = {"bic": np.log(n) / 2, "aicc": n / (n - k - 2)}.get(prior, 1)
            return beta, cov, self.log_likelihood(beta) - charge * (k + 1)
        if isinstance(prior, mv.StudentT) and k:
            (beta, *_), (height, *_), loss = self.student_modes(prior, 3)
            hessian = (
                np.array([loss(beta + d)[1] - loss(beta - d)[1] for d in 1e-6 * np.eye(k + 1)])
                / 2e-6
            )
            return (
                beta,
                np.linalg.inv(hessian),
                height + k / 2 * np.log(2 * np.pi) - np.linalg.slogdet(hessian)[1] / 2,
            )
        if isinstance(prior, mv.Normal | mv.StudentT):
            precision = shape / (prior.scale or 1) ** 2
            precision[0, 0] = (prior.intercept_scale or np.inf) ** -2
            return self.mode(precision)
        g, log_weight = g_grid(prior, n, k, 1, k)
        near = (g > 1e-6) & (g < 1e12) & (log_weight > -60)
        beta, cov, evidence = map(
            np.array, zip(*(self.mode(shape / one) for one in g[near][::2]), strict=True)
        )
        evidence += log_weight[near][::2] + np.log(min(near.sum(), 2))
        weight = special.softmax(evidence)
        spread = beta - weight @ beta
        return (
            weight @ beta,
            np.tensordot(weight, cov, 1) + spread.T * weight @ spread,
            special.logsumexp(evidence),
        )

    def predict(self, prior, x):
        beta = self.posterior(prior)[0]
        return self.mean(beta[0] + x @ beta[1:])
