"""What stands in for `_simd` and NumPy on the GPU, where a thread holds one lane of a `Wide`.

A thread is handed its own column of each wide array, so to the shared code there is one lane.
"""

import math

import numpy as np

from modelavg._simd import DEGREE
from modelavg._types import Floats

LANES = 1
inf, uint32, uint64 = np.inf, np.uint32, np.uint64


def load(array: Floats, index: int) -> float:
    # An unsigned index spares the test for a negative one.
    return array[np.uint32(index), 0]


def store(array: Floats, index: int, value: float) -> None:
    array[np.uint32(index), 0] = value


def add_to(array: Floats, index: int, value: float) -> None:
    array[np.uint32(index), 0] += value


def wide(value: float) -> float:
    return value


total = wide


def where_above(value: float, limit: float, then: float, otherwise: float) -> float:
    return then if value > limit else otherwise


def any_above(value: float, limit: float) -> bool:
    return value > limit


def minimum(a: float, b: float) -> float:
    return a if a < b else b


def maximum(a: float, b: float) -> float:
    return a if a > b else b


def three_polynomials(table: Floats, x: float) -> tuple[float, float, float]:
    a = b = c = 0.0
    for row in range(DEGREE + 1):
        a, b, c = a * x + table[row, 0], b * x + table[row, 1], c * x + table[row, 2]
    return a, b, c


def octaves(value: float) -> float:
    mantissa, exponent = math.frexp(value)
    return exponent + 2.0 * mantissa - 2.0


def log(value: float) -> float:
    return math.log(value) if value > 0.0 else -math.inf


def exp(value: float) -> float:
    return math.exp(value) if value > -400.0 else 0.0
