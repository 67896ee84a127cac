"""`geometry`, and the list of models that it returns."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from modelavg._errors import InputError, check_choice
from modelavg._types import Floats
from modelavg.design.space import count_subsets
from modelavg.design.values import read_numbers, reject
from modelavg.model_geometry.bracketing import Bracketing, best_fits, bracketing
from modelavg.model_geometry.distances import flatten, function_distances, term_distances
from modelavg.model_geometry.reading import Model, Reader, fitted_models
from modelavg.model_geometry.representatives import Representatives, choose
from modelavg.result.average import Average
from modelavg.result.layout import Section, Summary, Table

MOST_MODELS = 4096
_METRICS = {
    "terms": "terms that only one of two models holds",
    "function": "expected squared difference of two models' functions",
}
_SHOWN = 8

Written = str | Iterable[str]
"""A model: a formula, with or without its response, or a collection of term names."""


def geometry(
    models: Iterable[Written] | Average,
    data: Any = None,
    *,
    metric: str = "terms",
    weights: Any = None,
) -> Geometry:
    """Measure a list of models: how far apart they are, what they surround, which stand for all.

    Parameters
    ----------
    models
        Formulas or lists of term names; or a fit, for its `models` with their weights.
    data
        A frame of the covariates. Only `metric="function"`, `brackets` and `.` need it.
    metric
        `"terms"` counts the terms that only one of two models holds. `"function"` is the expected
        squared difference of their regression functions, which allows for correlated terms.
    weights
        One for each model; by default a fit's own, or equal ones.

    Examples
    --------
    >>> import modelavg as mv
    >>> triangle = mv.geometry(["x1 + x2 + x3", "x4 + x5 + x6", "x7 + x8 + x9"])
    >>> triangle.distance_to("x1 + x2 + x4 + x7").tolist()
    [3, 5, 5]
    """
    check_choice("metric", metric, _METRICS)
    reader = Reader(data)
    if isinstance(models, Average):
        listed, own = fitted_models(models)
    elif isinstance(models, str) or not isinstance(models, Iterable) or not (given := [*models]):
        raise InputError(
            "models must be a list of formulas, a list of lists of term names, or a fit; "
            f"got {models!r}."
        )
    elif len(given) > MOST_MODELS:
        raise InputError(f"geometry takes up to {MOST_MODELS:,} models; got {len(given):,}.")
    else:
        listed, own = [reader.model(model) for model in given], np.full(len(given), 1 / len(given))
    if len({model.intercept for model in listed}) > 1:
        raise InputError("Either every model of the list has an intercept, or none does.")
    return Geometry(reader, listed, own if weights is None else _checked(weights, len(own)), metric)


def _checked(weights: Any, count: int) -> Floats:
    try:
        values = np.array(weights, dtype=float)
    except (TypeError, ValueError):
        values = np.zeros(0)
    if values.shape != (count,) or not np.isfinite(values).all() or not values.any():
        raise InputError(f"weights must be {count} numbers, one for each model, and not all zero.")
    return values


class Geometry:
    """A list of models, with the distances between them. Get one from `geometry`."""

    def __init__(self, reader: Reader, models: list[Model], weights: Floats, metric: str) -> None:
        self._reader, self._models, self.metric = reader, models, metric
        self._labels = _numbered([model.label for model in models])
        self.weights = pd.Series(weights, self._labels, name="weight")
        # Off the simplex a stack leans on a negative weight as much as on a positive one.
        self._mass = np.abs(weights) / np.abs(weights).sum()
        self._between = self._measure(models, len(models))

    @property
    def distances(self) -> pd.DataFrame:
        """Between every two models."""
        return pd.DataFrame(self._between, self._labels, self._labels, copy=True)

    @property
    def diameter(self) -> float:
        """The largest distance between two models."""
        return float(self._between.max())

    def distance_to(self, model: Written) -> pd.Series:
        """From each model of the list to another, which need not be on it."""
        distances = self._measure([self._reader.model(model), *self._models], 1)
        return pd.Series(distances[0, 1:], self._labels, name="distance")

    def density(self, at: Written | None = None, radius: float = 2, among: Written = ()) -> float:
        """The list's models within `radius` of a model, over the number that could be there.

        That number counts the subsets of the terms in play which differ from it by up to `radius`
        terms. `among` adds terms to those in play, so that lists can be compared. The default
        model is the list's most central, by weight.
        """
        if not (isinstance(radius, Real) and 0 <= radius < math.inf):
            raise InputError(f"radius must be a number, 0 or more; got {radius!r}.")
        central = self._models[int(np.argmin(self._between @ self._mass))]
        models = [central if at is None else self._reader.model(at), *self._models]
        terms = [frozenset(map(frozenset, model.terms)) for model in models]
        near = self._measure(models, 1)[0, 1:] <= radius + 1e-9
        inside = {held for held, is_near in zip(terms[1:], near, strict=True) if is_near}
        in_play = set(map(frozenset, self._reader.model(among).terms)).union(*terms)
        return len(inside) / count_subsets(len(in_play), int(radius))

    def brackets(self, function: Any, *, fitted: bool | None = None) -> Bracketing:
        """Whether the models bound a function above and below, on the rows of the data.

        `function` is a formula, which stands for the sum of its terms; or a value for each row; or
        a callable that makes those from the data. With `fitted`, each model is its least-squares
        fit to the function; without, the sum of its terms. The default is to fit, unless the
        function too is a sum of terms.
        """
        written = [self._reader.model(function)] if isinstance(function, str) else []
        design = self._reader.design([*self._models, *written], self._models[0].intercept)
        assert design.written is not None
        x, held = design.sample.x, [model.columns for model in design.written]
        values = x[:, held.pop()].sum(axis=1) if written else self._values(function, design.rows)
        if not written if fitted is None else fitted:
            curves = best_fits(x, held, values, design.intercept)
        else:
            curves = np.column_stack([x[:, columns].sum(axis=1) for columns in held])
        return bracketing(values, curves, self._labels)

    def representatives(self, k: int) -> Representatives:
        """The k models of the list with the least distortion: the weighted mean distance from a
        model to the nearest of them."""
        count = len(self._models)
        if isinstance(k, bool) or not isinstance(k, Integral) or not 1 <= k <= count:
            raise InputError(f"k must be from 1 to the {count} models of the list; got {k!r}.")
        found, exact = choose(self._between.astype(float), self._mass, int(k))
        chosen = np.sort(found)
        cell, lost = self._between[chosen].argmin(axis=0), self._between[chosen].min(axis=0)
        cell[chosen] = range(k)
        table = {
            "terms": [self._models[place].names for place in chosen],
            "weight": np.bincount(cell, self.weights.to_numpy()),
            "members": np.bincount(cell),
        }
        models = pd.DataFrame(table, self._labels[chosen])
        return Representatives(
            models=models.sort_values("weight", ascending=False, kind="stable"),
            nearest=pd.Series(self._labels[chosen][cell], self._labels, name="representative"),
            distortion=float(lost @ self._mass),
            worst=float(lost.max()),
            rate=math.log2(k),
            exact=exact,
        )

    def map(self, mark: Mapping[str, Written] | None = None) -> pd.DataFrame:
        """A place, `x` and `y`, for each model and each marked one; and the former's `weight`.

        Squared lengths on the map are distances, as far as a plane allows: `attrs["shown"]` has
        the share of the spread that lies along each axis.
        """
        if mark is not None and not isinstance(mark, Mapping):
            raise InputError(
                f"mark must map names to models, as in {{'truth': 'a + b'}}; got {mark!r}."
            )
        marked = {str(name): self._reader.model(model) for name, model in (mark or {}).items()}
        models = [*self._models, *marked.values()]
        between = self._measure(models, len(models)) if marked else self._between
        points, shown = flatten(between, np.pad(self._mass, (0, len(marked))))
        table = pd.DataFrame(points, pd.Index([*self._labels, *marked], name="model"), ["x", "y"])
        table["weight"] = np.append(self.weights, np.full(len(marked), np.nan))
        table.attrs["shown"] = tuple(shown.tolist())
        return table

    def plot(self, mark: Mapping[str, Written] | None = None, *, ax: Any = None) -> Any:
        """Draw the `map`, with areas in proportion to the weights. Returns the Matplotlib axes."""
        from modelavg.plots.geometry import model_map

        return model_map(self.map(mark), ax)

    def summary(self) -> Summary:
        central = self.representatives(1)
        facts = [
            ("Models", f"{len(self._models):,}, with a total weight of {self.weights.sum():.3g}"),
            ("Distance", _METRICS[self.metric]),
            ("Diameter", f"{self.diameter:.3g}"),
            ("Centre", central.models.index[0]),
            ("Spread", f"{central.distortion:.3g}, the weighted mean distance from the centre"),
        ]
        top = np.argsort(-self._mass, kind="stable")[:_SHOWN]
        numbers = [str(number) for number in range(1, len(top) + 1)]
        rows = [
            [number, self._labels[at], f"{self.weights.iloc[at]:.3f}"]
            + [f"{distance:.3g}" for distance in self._between[at, top]]
            for number, at in zip(numbers, top, strict=True)
        ]
        table = Table(["", "model", "weight", *numbers], rows, 2)
        sections = [Section("", (), Table(None, facts, 2)), Section("Heaviest models", (), table)]
        return Summary("Geometry of a list of models", sections)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _measure(self, models: Sequence[Model], n_from: int) -> Floats:
        if self.metric == "terms":
            return term_distances(models, n_from)
        return function_distances(self._reader.design(models, self._models[0].intercept), n_from)

    def _values(self, function: Any, rows: np.ndarray) -> Floats:
        frame = self._reader.frame
        given = function(self._reader.data) if callable(function) else function
        used = frame.where(np.isin(np.arange(len(frame)), rows))
        raw, _ = frame.argument("function", given, one_number=True)
        values = read_numbers(used.restrict(raw), "function", used)
        reject(~np.isfinite(values), values, "function", used, "It must be finite on every row.")
        return values


def _numbered(labels: Sequence[str]) -> pd.Index:
    """A model that is listed again gets a number, so that a label names one row."""
    seen = Counter[str]()
    unique = []
    for label in labels:
        seen[label] += 1
        unique.append(label if seen[label] == 1 else f"{label} #{seen[label]}")
    return pd.Index(unique, name="model")
