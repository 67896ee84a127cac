"""The public weighting rules: check the input, solve, and attach the column names."""

from dataclasses import replace
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from modelavg._errors import InputError, check_choice
from modelavg.weights.inputs import read_log_density, read_predictions
from modelavg.weights.logs import solve_log_score
from modelavg.weights.pseudo import solve_pseudo_bma
from modelavg.weights.record import Weights
from modelavg.weights.squares import CONSTRAINTS, solve_squares


def least_squares(
    predictions: ArrayLike,
    y: ArrayLike,
    constraint: str = "simplex",
    *,
    counts: ArrayLike | None = None,
) -> Weights:
    """Stack predictions: minimise sum_i counts_i (y_i - sum_m w_m predictions_im)^2.

    See Wolpert (1992), "Stacked generalization", and Breiman (1996), "Stacked regressions".

    Args:
        predictions: Held-out predictions, a row per observation and a column per model.
        y: The observed values, matched to the rows by position.
        constraint: `"simplex"` (not negative, sum 1), `"nonnegative"`, `"sum-to-one"`, `"none"`,
            or `"truncated"` (the sum-to-one weights, clipped at 0 and rescaled). The last three
            need more rows than distinct models, and take the shortest solution if many fit.
        counts: How many times each row occurs. Zero deletes the row.

    Example:
        >>> from modelavg.weights import least_squares
        >>> least_squares([[2, -2], [3, -1], [4, 0]], [1, 2, 3]).weights.round(3)
        array([0.75, 0.25])
    """
    check_choice("constraint", constraint, CONSTRAINTS)
    values, names, response, repeats = read_predictions(predictions, y, counts)
    size = float(np.abs(response).max() or max(values.max(), -values.min()))
    if size and not 1e-100 < size < 1e100:
        raise InputError(
            f"Values near {size:.0e} cannot be squared. Rescale y and the predictions."
        )
    return replace(solve_squares(values, response, constraint, repeats), names=names)


def log_score(log_density: ArrayLike, *, counts: ArrayLike | None = None) -> Weights:
    """Stack distributions: maximise sum_i counts_i log sum_m w_m exp(log_density_im).

    The weights lie on the simplex, and `objective` is the negated score. See Yao, Vehtari,
    Simpson and Gelman (2018), "Using stacking to average Bayesian predictive distributions".

    Args:
        log_density: Held-out log predictive densities, a row per observation and a column per
            model. A cell may be -inf, but not a whole row.
        counts: How many times each row occurs. Zero deletes the row.

    Example:
        >>> from modelavg.weights import log_score
        >>> log_score([[-1, -50], [-1, -50], [-1, -50], [-50, -1]]).weights.round(3)
        array([0.75, 0.25])
    """
    values, names, repeats = read_log_density(log_density, counts)
    return replace(solve_log_score(values, repeats), names=names)


def pseudo_bma(
    log_density: ArrayLike,
    bootstrap: bool = True,
    *,
    counts: ArrayLike | None = None,
    n_draws: int = 1000,
    random_state: int | np.random.Generator | None = 0,
) -> Weights:
    """Weight each model by its own score: w_m proportional to exp(sum_i counts_i log_density_im).

    `objective` is the negated log score of the mixture, and `gap` bounds how much `log_score`
    could gain on it per row. See Yao, Vehtari, Simpson and Gelman (2018), section 3.4.

    Args:
        log_density: As for `log_score`. A model with a -inf gets no weight.
        bootstrap: Average the weights over Bayesian bootstrap draws of the rows (pseudo-BMA+),
            which allows for the noise in the scores.
        counts: How many times each row occurs. Zero deletes the row.
        n_draws: The number of draws. A weight's Monte Carlo error is below 0.5 / sqrt(n_draws).
        random_state: A seed or a NumPy generator for the draws.

    Example:
        >>> from modelavg.weights import pseudo_bma
        >>> pseudo_bma([[-1, -2], [-1, -1]], bootstrap=False).weights.round(3)
        array([0.731, 0.269])
    """
    if not isinstance(n_draws, Integral) or n_draws < 1:
        raise InputError(f"n_draws must be a positive integer; got {n_draws!r}.")
    try:
        generator = np.random.default_rng(random_state) if bootstrap else None
    except (TypeError, ValueError) as error:
        raise InputError(
            f"random_state must be a non-negative integer or a Generator; got {random_state!r}."
        ) from error
    values, names, repeats = read_log_density(log_density, counts)
    return replace(solve_pseudo_bma(values, repeats, n_draws, generator), names=names)
