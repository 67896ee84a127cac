"""A weighted quantile over several sorted lists, each shifted and stretched anew for every row."""

import numpy as np

from modelavg._jit import kernel
from modelavg._types import Floats, Ints


@kernel
def pooled_quantile(
    centre: Floats, spread: Floats, scores: Floats, starts: Ints, below: Floats, needed: float
) -> Floats:
    """By row: the least of the values centre + spread * score with `needed` mass at or under it.

    `centre` and `spread` are by row and list. `below[i]` is the mass of the scores before the i-th.
    """
    n_lists, out = len(starts) - 1, np.empty(len(centre))
    low, high, cut = starts[:-1].copy(), starts[1:].copy(), starts[1:].copy()
    for row in range(len(centre)):
        for k in range(n_lists):
            low[k], high[k] = starts[k], starts[k + 1]
        out[row] = np.inf
        while True:
            widest = 0
            for k in range(n_lists):
                if high[k] - low[k] > high[widest] - low[widest]:
                    widest = k
            if high[widest] <= low[widest]:
                break
            middle = (low[widest] + high[widest]) // 2
            value, mass = centre[row, widest] + spread[row, widest] * scores[middle], 0.0
            for k in range(n_lists):
                first, last = middle + 1 if k == widest else low[k], high[k]
                while first < last:
                    at = (first + last) // 2
                    if centre[row, k] + spread[row, k] * scores[at] <= value:
                        first = at + 1
                    else:
                        last = at
                cut[k] = first
                mass += below[first] - below[starts[k]]
            for k in range(n_lists):
                if mass >= needed:
                    high[k] = middle if k == widest else cut[k]
                else:
                    low[k] = cut[k]
            if mass >= needed:
                out[row] = value
    return out
