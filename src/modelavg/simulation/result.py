"""What `simulate` returns: each replication's losses, and their means with standard errors."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from modelavg._errors import InputError, check_choice, listing
from modelavg._types import Floats
from modelavg.design.formula import find_term
from modelavg.result.layout import Section, Summary, Table
from modelavg.simulation.cell import Cell, Key
from modelavg.simulation.checks import check_count
from modelavg.simulation.replication import Replication, redraw

_KEYS = list(Key._fields)


class Simulation:
    """The results of a study. Get one from `simulate`.

    Its frames are tidy, and start with the columns `truth`, `candidates`, `n`, `method` and `loss`.
    Every `se` is a Monte Carlo standard error.
    """

    def __init__(
        self, cells: Sequence[Cell], found: Sequence[tuple[Floats, Floats]], losses: Sequence[str]
    ) -> None:
        self._cells, self._found = list(cells), list(found)
        self._methods, self._losses = list(cells[0].plans), list(losses)
        self.replications = len(found[0][0])

    @property
    def risks(self) -> pd.DataFrame:
        """Each method's mean loss `risk`, its `se`, and the `sd` over replications."""
        return self._tidy(_risk)

    @property
    def losses(self) -> pd.DataFrame:
        """The `value` of each loss in each `replication`."""
        frame = self._tidy(lambda losses: {})
        frame = frame.loc[frame.index.repeat(self.replications)].reset_index(drop=True)
        values = np.concatenate([losses.transpose(1, 2, 0).ravel() for losses, _ in self._found])
        return frame.assign(replication=np.arange(len(frame)) % self.replications, value=values)

    def table(self, loss: str | None = None) -> pd.DataFrame:
        """The risks under one loss, by default the first, with a column for each method."""
        at = self._place("loss", loss, self._losses)
        index = pd.MultiIndex.from_tuples([cell.key for cell in self._cells], names=_KEYS)
        risks = [losses[..., at].mean(axis=0) for losses, _ in self._found]
        return pd.DataFrame(risks, index, pd.Index(self._methods, name="method"))

    def differences(self, baseline: str | None = None) -> pd.DataFrame:
        """Each other method against `baseline`, by default the first, on the same data sets.

        `difference` is its risk less the baseline's, and `ratio` its risk over the baseline's.
        Their `se` and `ratio_se` allow for the pairing.
        """
        at = self._place("baseline", baseline, self._methods)
        frame = self._tidy(lambda losses: _paired(losses, at))
        frame.insert(len(_KEYS) + 2, "baseline", self._methods[at])
        return frame[frame.method != frame.baseline].reset_index(drop=True)

    def deciles(self, term: str, baseline: str | None = None) -> pd.DataFrame:
        """Risks within each `decile`, from 1 to 10, of the size of a true term's coefficient.

        `size` is the coefficient's mean absolute value, and `ratio` is as in `differences`. Truths
        in which that coefficient does not vary are left out.
        """
        at, parts = self._place("baseline", baseline, self._methods), []
        if self.replications < 20:
            raise InputError(f"Deciles need 20 replications or more; got {self.replications}.")
        for cell, (losses, coefficients) in zip(self._cells, self._found, strict=True):
            size = np.zeros(1)
            with suppress(InputError):
                size = np.abs(coefficients[:, find_term(term, list(cell.process.terms))])
            groups = np.array_split(np.argsort(size, kind="stable"), 10) if np.ptp(size) else []
            for decile, rows in enumerate(groups, 1):
                paired = _paired(losses[rows], at)
                columns = {"decile": decile, "size": size[rows].mean(), **_risk(losses[rows])}
                columns |= {"ratio": paired["ratio"], "ratio_se": paired["ratio_se"]}
                parts.append(self._frame(cell.key, columns))
        if not parts:
            terms = dict.fromkeys(name for cell in self._cells for name in cell.process.terms)
            raise InputError(
                f"No truth has a term {term!r} with a Random coefficient; the terms are "
                f"{listing(terms)}."
            )
        return pd.concat(parts, ignore_index=True)

    def replication(self, number: int = 0, **cell: Any) -> Replication:
        """One replication's data and fits. `truth`, `candidates` and `n` say from which cell."""
        check_count("number", number, 0)
        if number >= self.replications:
            raise InputError(f"Replications run from 0 to {self.replications - 1}; got {number}.")
        found = [c for c in self._cells if cell.items() <= c.key._asdict().items()]
        if len(found) != 1:
            raise InputError(
                f"{len(found)} cells match {cell}. Name one by truth=, candidates= and n=, such as "
                f"{self._cells[0].key}."
            )
        return redraw(found[0], int(number))

    def plot(
        self,
        kind: str = "risks",
        ax: Any = None,
        *,
        loss: str | None = None,
        baseline: str | None = None,
        term: str | None = None,
    ) -> Any:
        """Plot `"risks"`, `"differences"`, `"ratios"`, or the `"deciles"` of a `term`.

        Bars are two standard errors either way. Returns the Matplotlib axes.
        """
        from modelavg.plots.studies import draw_study

        check_choice("kind", kind, ("risks", "differences", "ratios", "deciles"))
        loss = self._losses[self._place("loss", loss, self._losses)]
        if kind == "deciles":
            if term is None:
                raise InputError("A plot of deciles needs term=, a term with a Random coefficient.")
            frame = self.deciles(term, baseline)
            frame["baseline"] = baseline or self._methods[0]
            frame = frame[frame.method != frame.baseline]
        else:
            frame = self.risks if kind == "risks" else self.differences(baseline)
        if frame.empty:
            raise InputError(f"A plot of {kind} needs two methods or more.")
        return draw_study(frame[frame.loss == loss], kind, ax)

    def summary(self, baseline: str | None = None, term: str | None = None) -> Summary:
        """The risks under each loss, the differences from `baseline`, and a `term`'s deciles."""
        keys = [key for key in _KEYS if any(getattr(c.key, key) != key for c in self._cells)]
        baseline = baseline or self._methods[0]
        parts = [
            ("Risk: {loss}", self.risks, "risk", keys),
            ("Less that of {baseline}", self.differences(baseline), "difference", keys),
        ]
        if term is not None:
            parts.append(("By decile of {term}", self.deciles(term), "risk", [*keys, "decile"]))
        sections = []
        for loss, (title, frame, value, down) in product(self._losses, parts):
            if len(own := frame[frame.loss == loss]):
                title = title.format(loss=loss, baseline=baseline, term=term)
                sections.append(Section(title, table=_by_method(own, value, down)))
        title = f"Simulation of {self.replications:,} replications, with standard errors"
        return Summary(title, sections)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _tidy(self, measure: Callable[[Floats], dict[str, Any]]) -> pd.DataFrame:
        pairs = zip(self._cells, self._found, strict=True)
        parts = [self._frame(cell.key, measure(losses)) for cell, (losses, _) in pairs]
        return pd.concat(parts, ignore_index=True)

    def _frame(self, key: Key, columns: dict[str, Any]) -> pd.DataFrame:
        """From numbers, and arrays by method and loss."""
        rows = [(*key, method, loss) for method in self._methods for loss in self._losses]
        flat = {name: v.ravel() if np.ndim(v) else v for name, v in columns.items()}
        return pd.DataFrame(rows, columns=[*_KEYS, "method", "loss"]).assign(**flat)

    @staticmethod
    def _place(argument: str, name: str | None, names: list[str]) -> int:
        check_choice(argument, name := names[0] if name is None else name, names)
        return names.index(name)


def with_error(value: float, se: float) -> str:
    """To the second digit of the standard error, as in `0.362 (0.015)`."""
    if not (math.isfinite(value) and math.isfinite(se) and se > 1e-9 * abs(value)):
        return "" if math.isnan(value) else f"{value:.6g}"
    digits = max(0, 1 - math.floor(math.log10(se)))
    return f"{value:.{digits}f} ({se:.{digits}f})" if digits < 10 else f"{value:.4g} ({se:.2g})"


def _by_method(frame: pd.DataFrame, value: str, down: list[str]) -> Table:
    """The frame's methods vary fastest."""
    methods = frame.method.unique()
    shown = np.reshape(list(map(with_error, frame[value], frame.se)), (-1, len(methods)))
    labels = frame[down].iloc[:: len(methods)].astype(str).to_numpy()
    return Table((*down, *methods), list(map(tuple, np.hstack([labels, shown]))), len(down))


def _risk(losses: Floats) -> dict[str, Any]:
    with np.errstate(invalid="ignore"):
        sd = losses.std(axis=0, ddof=1)
    return {"risk": losses.mean(axis=0), "se": sd / math.sqrt(len(losses)), "sd": sd}


def _paired(losses: Floats, baseline: int) -> dict[str, Any]:
    """The ratio's standard error is by the delta method."""
    base = losses[:, [baseline]]
    with np.errstate(invalid="ignore", divide="ignore"):
        difference, level = _risk(losses - base), base.mean(axis=0)
        ratio = losses.mean(axis=0) / level
        ratio_se = _risk(losses - ratio * base)["se"] / np.abs(level)
    return {
        "difference": difference["risk"],
        "se": difference["se"],
        "ratio": ratio,
        "ratio_se": ratio_se,
    }
