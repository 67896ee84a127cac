"""The highest posterior mode under a Student-t prior.

Every stationary point is the mode under a `Normal` prior whose strength is the one that the point
itself implies. So the search is along that one path, in any family and any dimension.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from modelavg._errors import ConvergenceError
from modelavg._types import Floats
from modelavg.design.rank import upper_root
from modelavg.priors.coefficients import StudentT

Path = Callable[[Floats], tuple[Floats, Floats]]
"""From strengths to the slopes' squared length at the mode, and its penalised log likelihood."""

_SCAN_STEP, _MOST_SCANNED = 0.35, 48
_TOLERANCE = 1e-9


def strength_at_mode(prior: StudentT, size: int, path: Path, weakest: Floats) -> Floats:
    """For many problems at once. Below `weakest`, each one's slopes have stopped growing."""

    def excess(log_strength: Floats) -> Floats:
        """Positive where the posterior rises with the strength."""
        return np.log(prior.strength(path(np.exp(log_strength))[0], size)) - log_strength

    # The implied strength rises with the actual one, so iterating from each end skips no mode.
    high = np.full(weakest.shape, np.log(prior.strength(np.zeros(1), size)))
    high += excess(high)
    low = np.minimum(np.log(weakest), high)
    for _ in range(30):
        if not ((rise := excess(low)) < -_TOLERANCE).any():
            break
        low += np.where(rise < -_TOLERANCE, rise - 4, 0)
    low = np.minimum(low + rise, high)
    count = int(np.clip(np.nanmax(high - low, initial=0) / _SCAN_STEP + 2, 2, _MOST_SCANNED))
    grid = np.linspace(low, high, count)
    values = np.array([excess(points) for points in grid])
    rising = values > 0
    rising[0], rising[-1] = True, False
    peaks = np.cumsum(rising[:-1] & ~rising[1:], axis=0)
    best, best_height = np.exp(high), np.full(high.shape, -np.inf)
    for number in range(1, peaks.max(initial=0) + 1):
        cell = np.argmax(peaks >= np.minimum(number, peaks[-1]), axis=0)[None]
        ends = (np.take_along_axis(a, cell + side, 0)[0] for a in (grid, values) for side in (0, 1))
        strength = np.exp(_root(excess, *ends))
        square, objective = path(strength)
        height = objective + strength * square / 2 + prior.log_density(square, size)
        best, best_height = np.where(height > best_height, [strength, height], [best, best_height])
    return best


def _root(
    function: Callable[[Floats], Floats], a: Floats, b: Floats, at_a: Floats, at_b: Floats
) -> Floats:
    """Regula falsi with Anderson and Bjorck's correction, on arrays of brackets."""
    for _ in range(100):
        open_ = (np.abs(at_b) > _TOLERANCE) & (np.abs(b - a) > _TOLERANCE)
        if not open_.any():
            return b
        share = np.clip(at_b / np.where(open_ & (at_b != at_a), at_b - at_a, np.inf), 0, 1)
        new = b + share * (a - b)
        at_new = function(new)
        crossed = at_new * at_b < 0
        damping = 1 - at_new / np.where(open_, at_b, np.inf)
        a, at_a = np.where(crossed, [b, at_b], [a, at_a * np.where(damping > 0, damping, 0.5)])
        b, at_b = new, at_new
    raise ConvergenceError("The posterior mode under StudentT could not be found.")


def laplace_correction(
    prior: StudentT, size: int, strength: Floats, slopes: Floats, root: Floats
) -> tuple[Floats, Floats]:
    """From the Normal prior at the mode's strength to the Student-t itself.

    Returns what to add to the log evidence, and the new roots of the covariance: the t density is
    flatter than the Normal along `slopes`, which are zero for coefficients with a flat prior.
    """
    square, bend = (slopes**2).sum(axis=1), 2 * strength**2 / (prior.df + size)
    along = (slopes[:, None] @ root)[:, 0]
    # Where two modes are about to merge the curvature vanishes, and Laplace's method with it.
    kept = np.maximum(1 - bend * (along**2).sum(axis=1), 0.05)
    extra = root @ along[..., None] * np.sqrt(bend / kept)[:, None, None]
    normal = (size * np.log(strength) - strength * square) / 2
    gain = prior.log_density(square, size) - normal - np.log(kept) / 2
    return gain, upper_root(np.concatenate([root, extra], axis=2))


def linear_strength(
    prior: StudentT,
    size: int,
    sums: Callable[[Floats], tuple[Floats, Floats]],
    shape: tuple[int, ...],
    dof: Floats | float,
    known_variance: float,
    least_rss: float,
) -> Floats:
    """From `sums`, which gives a ridge's squared length and penalised RSS at any strength.

    The prior is on beta / sigma. An unknown sigma^2 is at its own mode: that RSS over `dof`.
    """

    def path(strength: Floats) -> tuple[Floats, Floats]:
        square, rss = sums(strength)
        if known_variance:
            return square / known_variance, -rss / known_variance / 2
        rss = np.maximum(rss, least_rss)
        return square * dof / rss, -dof / 2 * np.log(rss)

    weakest = 1e-9 * min(1.0, float(prior.strength(np.zeros(()), size)))
    return strength_at_mode(prior, size, path, np.full(shape, weakest))
