"""Nodes and weights for integrating over g."""

import math
from functools import lru_cache

import numpy as np

from modelavg._types import Floats
from modelavg.priors.coefficients import MixtureOfG

_NEGLIGIBLE = 27.0  # e^-27 is 2e-12


@lru_cache(maxsize=512)
def g_nodes(
    prior: MixtureOfG, n: float, size: int, n_base: int, octaves: int, whole: bool = False
) -> tuple[Floats, Floats]:
    """Values of g and their log prior weights, for a model of `size` shrunk columns.

    The rule is trapezoidal in log g, which converges geometrically for these smooth integrands,
    and serves likelihoods that peak at any g up to 2^`octaves`. Unless `whole`, it leaves out nodes
    that cannot matter to a linear model.
    """
    shift, scale = prior.shift_and_scale(n, max(size + n_base, 1))
    # Past its peak the integrand falls like g^-rate, and it is no narrower than rate^-1/2.
    rate = max(size, 1) / 2 + prior.tail
    step = min(0.3, 0.62 / math.sqrt(rate + 0.5))
    bend = -math.log(2 * rate) - 3
    top = max(octaves * math.log(2), math.log(scale)) + 2 + _NEGLIGIBLE / rate
    grid = np.arange(bend - 3.4, top + step, step)
    # Below the bend the integrand is nearly proportional to g, so the nodes can spread out fast.
    stretch = np.exp(bend - grid)
    log_excess = grid - stretch
    log_weight = prior.log_density(log_excess - math.log(scale)) + np.log(step * (1 + stretch))
    g = shift + np.exp(log_excess)
    # The rest of the integrand only grows with g, so nodes far below this peak never matter.
    occam = log_weight - size / 2 * np.log1p(g)
    first = np.argmax(log_weight > -300 if whole else occam > occam.max() - _NEGLIGIBLE - 3)
    return g[first:], log_weight[first:]
