"""The leave-one-out errors of every least-squares model one column away from a given one."""

import numpy as np

from modelavg._jit import lean_kernel
from modelavg._simd import load, total, wide
from modelavg._types import Floats

LEAST_KEPT = 1e-3  # of a row, so that one of leverage 1 is merely a poor prediction


@lean_kernel
def price_flips(directions: Floats, signs: Floats, state: Floats, out: Floats) -> None:
    """Arrays by row are in wide blocks. `state` is the response, residual, leverage and dual.

    A column adds its direction to the model's span (sign 1), or takes it away (-1). `out` gets the
    product of the errors with the dual, and their sum of squares.
    """
    response, residual, leverage, dual = state[0], state[1], state[2], state[3]
    for column in range(len(directions)):
        direction = directions[column]
        square = cross = product = own = wide(0.0)
        for b in range(len(direction)):
            x = load(direction, b)
            square += x * x
            cross += x * load(response, b)
        inverse = signs[column] / (total(square) + 1e-12)
        slope = total(cross) * inverse
        for b in range(len(direction)):
            x = load(direction, b)
            kept = np.maximum(1.0 - load(leverage, b) - inverse * x * x, LEAST_KEPT)
            error = (load(residual, b) - slope * x) / kept
            product += error * load(dual, b)
            own += error * error
        out[0, column], out[1, column] = total(product), total(own)
