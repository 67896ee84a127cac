"""Held-out predictions of logistic and Poisson models."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from modelavg._errors import InputError, NoModeError
from modelavg._parallel import Workers
from modelavg._types import Bools, Floats, Ints
from modelavg.design.problem import Problem
from modelavg.design.space import Models
from modelavg.families.glm import BATCH
from modelavg.families.laplace import Laplace, Normals
from modelavg.families.newton import GlmBatch, GlmRows, Targets
from modelavg.holdout.folds import FoldMaker
from modelavg.holdout.rare_rows import rare_rows
from modelavg.holdout.scores import Candidates, by_shape
from modelavg.holdout.splits import Split, Splits, training_rows
from modelavg.priors.coefficients import Flat, Prior
from modelavg.priors.covariance import intercept_row

STEP_ERROR = 0.02
"""A row is refitted where one Newton step may miss its linear predictor by about this much."""
_PATH_LENGTH = 25  # leave-one-out cuts a grid of priors into paths of this many, for the threads


class _Part(NamedTuple):
    """A fold; or, without a split, all rows with each left out in turn."""

    split: Split | None
    base_beta: Floats
    span: slice
    """Of the held-out rows, one fold after another."""


class GlmHeldOut:
    least_rss = 0.0

    def __init__(
        self, problem: Problem, priors: Sequence[Prior], splits: Splits, loss: str, workers: Workers
    ) -> None:
        self.problem, self.priors, self.loss = problem, priors, loss
        self._data = data = GlmRows(problem)
        self._forward, self._shapes = splits.forward, by_shape(priors)
        # Many models are spread over the threads in chunks; a few, by fold.
        self._workers = Workers(workers.threads if problem.space.size <= 16 else 1)
        self._parts, self._held, self.unscored = self._usable_parts(splits)
        if not len(self._held):
            raise InputError(
                "No held-out row can be predicted: no split has both outcomes in its training rows."
            )
        y, weight = data.y[self._held], data.weight[self._held]
        self._place = np.arange(len(y))
        if data.link.is_logit:  # a row of several trials is scored as its successes and failures
            self._place, outcome = np.nonzero(np.column_stack([y < 1, y > 0]))
            weight = weight[self._place] * np.where(outcome, y[self._place], 1 - y[self._place])
            y = outcome.astype(float)
        self.rows, self.counts, self._y = self._held[self._place], weight, y
        self.response = y * np.sqrt(weight)
        self.cost = len(self.rows) * (4 * len(priors) + problem.space.n_columns)

    def evaluate(self, models: Models) -> Candidates:
        eta = np.zeros((len(self.priors), len(models), len(self._held)))
        valid, folded = np.ones(eta.shape[:2], dtype=bool), self._parts[0].split is not None
        for normal, members in self._shapes:
            for index, columns in models.by_size(BATCH // len(self._data.y)):
                batch = GlmBatch.build(self._data, columns, normal, modes_only=True)
                valid[np.array(members)[:, None], index] = ~batch.singular
                fitted, step = index[~batch.singular], len(members) if folded else _PATH_LENGTH
                paths = [members[at : at + step] for at in range(0, len(members), step)]
                tasks = [(part, path) for part in self._parts for path in paths]
                results = self._workers.map(partial(self._predictors, batch, columns), tasks, "")
                for (part, path), found in zip(tasks, results, strict=True):
                    if (failed := np.isnan(found).any(axis=(0, 2))).any():
                        raise NoModeError(models.columns[fitted[failed.argmax()]], held_out=True)
                    eta[np.array(path)[:, None], fitted, part.span] = found
        if len(self._place) != len(self._held):
            eta = eta[..., self._place]
        link = self._data.link
        if self.loss == "log":
            values = link.log_density(self._y, eta)
        else:
            values = (self._y - link.mean(eta)) * np.sqrt(self.counts)
        unseen = np.zeros(len(self.rows), dtype=bool)
        return Candidates.crossed(models, values, np.zeros(valid.shape), valid, unseen)

    def training_error(self, means: Floats, weights: Floats) -> float:
        data = self._data
        fitted = weights @ data.link.mean(
            means @ data.columns[:, self.rows] + data.offset[self.rows]
        )
        return float(self.counts @ (self._y - fitted) ** 2)

    def _usable_parts(self, splits: Splits) -> tuple[list[_Part], Ints, Ints]:
        """Those for which the base model has a fit: a class with one row leaves its fold none."""
        data = self._data
        empty = GlmBatch.build(data, np.zeros((1, 0), dtype=int), None)
        (whole,) = self._laplace(empty, None).fit([Flat()], empty.targets(data.base_start), False)
        if np.isnan(whole.log_evidence[0]):
            raise NoModeError(self.problem.space.model([]).columns[0])
        parts, held, lost, start = [], [np.zeros(0, dtype=int)], [np.zeros(0, dtype=int)], 0
        for split, rare in zip(splits.folds or (None,), self._rare_rows(splits), strict=True):
            laplace = self._laplace(empty, split)
            (base,) = laplace.fit([Flat()], empty.targets(data.base_start), True)
            test = np.arange(data.count) if split is None else split.test
            usable = np.full(len(test), not np.isnan(base.log_evidence[0]))
            if split is None and usable.all():
                usable = ~np.isnan(left_out(laplace, Flat(), base, np.zeros(1, dtype=int), test)[0])
            usable &= ~rare
            if usable.any():
                parts.append(
                    _Part(split, base.mean[0], slice(start, start := start + usable.sum()))
                )
            held.append(test[usable])
            lost.append(test[~usable])
        return parts, np.concatenate(held), np.unique(np.concatenate(lost))

    def _rare_rows(self, splits: Splits) -> Sequence[Bools | np.bool_]:
        if all(prior.normal for prior in self.priors):
            return [np.False_] * len(splits.folds or (None,))
        folds = FoldMaker(self.problem, splits).folds(intercept_row(None, self.problem))
        return rare_rows(self.problem, self._data.plain, folds)

    def _laplace(self, batch: GlmBatch, split: Split | None) -> Laplace:
        weight = self._data.weight
        if split is not None:
            weight = weight * np.bincount(
                training_rows(split, self._data.count), minlength=len(weight)
            )
        return Laplace(batch, weight, weight.sum() if self._forward else self.problem.n)

    def _predictors(self, batch: GlmBatch, columns: Ints, task: tuple[_Part, list[int]]) -> Floats:
        """By prior, model and held-out row; NaN where a fit has no finite mode."""
        part, priors = task[0], [self.priors[at] for at in task[1]]
        laplace, test = self._laplace(batch, part.split), self._held[part.span]
        if self._forward:
            batch = GlmBatch.build(self._data, columns, priors[0].normal, laplace.weight, True)
            laplace = self._laplace(batch, part.split)
        targets = batch.targets(part.base_beta)
        fits = laplace.fit(priors, targets, with_root=part.split is None)
        if part.split is None:
            pairs = zip(priors, fits, strict=True)
            return np.array([left_out(laplace, *pair, targets.model, test) for pair in pairs])
        means = np.stack([fit.mean + 0 * fit.log_evidence[:, None] for fit in fits], axis=1)
        eta = means @ batch.x[..., test][targets.model] + self._data.offset[test]
        return eta.transpose(1, 0, 2)


def left_out(laplace: Laplace, prior: Prior, fit: Normals, model: Ints, rows: Ints) -> Floats:
    """One Newton step from the fit on all rows (Pregibon 1981), or a refit where unsafe."""
    data, x = laplace.batch.rows, laplace.batch.x
    if np.isnan(fit.log_evidence).any():
        return fit.log_evidence[:, None] + np.zeros(len(rows))
    x = x if len(model) == len(x) else x[model]
    eta = (fit.mean[:, None] @ x)[:, 0] + data.offset
    whitened = fit.root.transpose(0, 2, 1) @ x
    spread, mean = np.einsum("mki,mki->mi", whitened, whitened), data.link.mean(eta)
    leverage = np.minimum(data.weight * data.link.variance(mean) * spread, 1 - 1e-9)
    pull = data.weight * (data.y - mean) / (1 - leverage)
    shift = pull * spread
    # The step's error is of second order in the shift, and grows with the row's influence.
    influence = np.maximum(leverage, np.abs(shift) / (8 * max(x.shape[1], 1) ** 0.5))
    unsafe = (shift**2 * np.sqrt(influence) > STEP_ERROR) | (leverage > 0.9)
    eta, (job, at) = (eta - shift)[:, rows], np.nonzero(unsafe[:, rows])
    if len(job):
        row = rows[at]
        step = (fit.root[job] @ whitened[job, :, row][..., None])[..., 0]
        damped = pull[job, row] / np.maximum(1, np.abs(shift[job, row]) / 2)
        targets = Targets(model[job], row, fit.mean[job] - step * damped[:, None])
        (refit,) = laplace.fit([prior], targets, with_root=False)
        refitted = np.einsum("jk,jk->j", refit.mean, x[job, :, row]) + data.offset[row]
        eta[job, at] = refitted + 0 * refit.log_evidence
    return eta
