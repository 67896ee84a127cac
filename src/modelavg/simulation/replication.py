"""One replication, drawn again to be looked at."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from modelavg._parallel import serial_blas
from modelavg._types import Ints
from modelavg.simulation.cell import Cell
from modelavg.simulation.plan import Fits, Plan, dealing_order


@dataclass(frozen=True, eq=False)
class Replication:
    """One replication's data and fits.

    Attributes
    ----------
    data
        The covariates that were drawn, and `y`.
    columns
        The candidates' columns as they were fitted, after `center` and `standardize`; and `y`.
    truth
        The true coefficients, by term.
    coef
        The estimates, by column and method.
    weights
        By method: its candidates' `terms`, `prior` and `weight`, heaviest first.
    """

    data: pd.DataFrame
    columns: pd.DataFrame
    truth: pd.Series
    coef: pd.DataFrame
    weights: dict[str, pd.DataFrame]
    _order: Ints

    def folds(self, count: int) -> list[tuple[Ints, Ints]]:
        """The (train, test) rows of `Stack(cv=count)`, to pass to `stack` as its `cv`."""
        tests = (np.sort(self._order[at::count]) for at in range(count))
        return [(np.delete(np.arange(len(self._order)), test), test) for test in tests]


def redraw(cell: Cell, number: int) -> Replication:
    with serial_blas():
        block, covariates = cell.draw(range(number, number + 1))
        fitted = {name: fits for name, _, _, fits in cell.fits(block)}
    plan, terms, y = next(iter(cell.plans.values())), cell.process.terms, block.train.y[0]
    names = list(plan.design.columns)
    coef = pd.DataFrame({m: fitted[m].coefficients[0] for m in cell.plans}, ["Intercept", *names])
    return Replication(
        data=covariates.assign(y=y),
        columns=pd.DataFrame(plan.sample(block.train).x, columns=names).assign(y=y),
        truth=pd.Series(block.coefficients[0, list(terms.values())], list(terms)),
        coef=coef if plan.design.intercept else coef[1:],
        weights={name: _weights(fitted[name], each) for name, each in cell.plans.items()},
        _order=dealing_order(y, plan.family),
    )


def _weights(fits: Fits, plan: Plan) -> pd.DataFrame:
    problem = fits.problem
    terms = [(*problem.always, *compress(problem.space.names, row)) for row in fits.models.terms]
    priors = [plan.priors[at].label for at in fits.prior]
    frame = pd.DataFrame({"terms": terms, "prior": priors, "weight": fits.weights[0]})
    return frame.sort_values("weight", ascending=False, kind="stable", ignore_index=True)
