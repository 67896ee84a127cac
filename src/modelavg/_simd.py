"""A Numba number type that holds `LANES` floats, so that a kernel reads as scalar code.

The tree kernels do a few operations on many short vectors. Left to LLVM's loop vectoriser, each
would be a loop with its own overlap checks, which costs more than the arithmetic. A `Wide` value
is an LLVM vector instead, which compiles to whatever SIMD the processor has.

`Wide` supports + - * /, `np.minimum`, `np.maximum`, `np.log` and `np.exp`, mixed with scalars, so
a formula written with those runs on NumPy arrays too.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_model,
    type_callable,
)

from modelavg._types import Floats

LANE_BITS = 4
LANES = 1 << LANE_BITS
Wide = Any
DEGREE = 6
"""Of `three_polynomials`."""

_FLOATS = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)


class _WideType(types.Type):
    def __init__(self) -> None:
        super().__init__("Wide")


_WIDE = _WideType()


@register_model(_WideType)
class _WideModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def wide_zeros(count: int) -> Floats:
    """Room for `count` wide values, aligned so that none straddles a cache line."""
    room = np.zeros(count * LANES + 8)
    start = -room.ctypes.data % 64 // 8
    return room[start : start + count * LANES].reshape(count, LANES)


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    order = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
    return builder.shuffle_vector(vector, vector, order)


def _widened(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments as vectors, with scalars repeated in every lane."""
    vectors = []
    for kind, value in zip(signature.args, values, strict=True):
        if kind != _WIDE:
            scalar = context.cast(builder, value, kind, types.float64)
            first = builder.insert_element(ir.Constant(_FLOATS, None), scalar, ir.IntType(32)(0))
            value = _shuffle(builder, first, [0] * LANES)
        vectors.append(value)
    return vectors


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_widened(context, builder, signature, values))

    return generate


def _define_binary(function: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda a, b: _WIDE if _WIDE in (a, b) else None)
    for pair in ((_WIDE, _WIDE), (_WIDE, types.Number), (types.Number, _WIDE)):
        lower_builtin(function, *pair)(_lanewise(emit))


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=("contract",))


def _extreme(order: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(order, a, b), a, b)


for _function, _emit in (
    (operator.add, _arithmetic("fadd")),
    (operator.iadd, _arithmetic("fadd")),
    (operator.sub, _arithmetic("fsub")),
    (operator.isub, _arithmetic("fsub")),
    (operator.mul, _arithmetic("fmul")),
    (operator.truediv, _arithmetic("fdiv")),
    (np.minimum, _extreme("<")),
    (np.maximum, _extreme(">")),
):
    _define_binary(_function, _emit)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    start = builder.gep(data, [builder.mul(index, index.type(LANES))], inbounds=True)
    return builder.bitcast(start, _FLOATS.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Row `index` of a C-ordered array that is `LANES` wide. Nothing is bounds-checked."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8)

    return _WIDE(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=8)

    return types.void(array, index, _WIDE), generate


@intrinsic
def add_to(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values)
        result = builder.fadd(builder.load(address, align=8), values[2], flags=("contract",))
        builder.store(result, address, align=8)

    return types.void(array, index, _WIDE), generate


@intrinsic
def wide(_: Any, value: Any) -> Any:
    """A scalar in every lane."""
    return _WIDE(value), _lanewise(lambda builder, value: value)


@intrinsic
def where_above(_: Any, value: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    def emit(builder: Any, value: Any, limit: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", value, limit), then, otherwise)

    return _WIDE(value, limit, then, otherwise), _lanewise(emit)


@intrinsic
def any_above(_: Any, value: Any, limit: Any) -> Any:
    def emit(builder: Any, value: Any, limit: Any) -> Any:
        flags = builder.bitcast(builder.fcmp_ordered(">", value, limit), ir.IntType(LANES))
        return cgutils.is_not_null(builder, flags)

    return types.boolean(value, limit), _lanewise(emit)


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def emit(builder: Any, value: Any) -> Any:
        while (half := value.type.count // 2) > 0:
            low = _shuffle(builder, value, list(range(half)))
            value = builder.fadd(low, _shuffle(builder, value, list(range(half, 2 * half))))
        return builder.extract_element(value, ir.IntType(32)(0))

    return types.float64(value), _lanewise(emit)


def _floats(value: float) -> Any:
    return ir.Constant(_FLOATS, [value] * LANES)


def _integers(value: int) -> Any:
    return ir.Constant(_INTEGERS, [value] * LANES)


def _split(builder: Any, value: Any) -> tuple[Any, Any]:
    """A positive number's binary exponent, and its mantissa in [1, 2)."""
    bits = builder.bitcast(value, _INTEGERS)
    # Written into the low bits of 2^52, an integer becomes a float without a conversion.
    lifted = builder.or_(builder.lshr(bits, _integers(52)), _integers(0x433 << 52))
    exponent = builder.fsub(builder.bitcast(lifted, _FLOATS), _floats(2.0**52 + 1023))
    mantissa = builder.or_(builder.and_(bits, _integers(2**52 - 1)), _integers(1023 << 52))
    return exponent, builder.bitcast(mantissa, _FLOATS)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """Horner's rule on the even and the odd powers apart, which halves the latency."""
    times, plus = _arithmetic("fmul"), _arithmetic("fadd")
    square = times(builder, x, x)
    halves = []
    for part in (coefficients[::2], coefficients[1::2]):
        value = _floats(part[-1])
        for coefficient in part[-2::-1]:
            value = plus(builder, times(builder, value, square), _floats(coefficient))
        halves.append(value)
    return plus(builder, times(builder, halves[1], x), halves[0])


@intrinsic
def three_polynomials(_: Any, table: Any, x: Any) -> Any:
    """At one scalar. `table` has a row for each power, highest first, and a fourth, idle column."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        quad, number = ir.VectorType(ir.DoubleType(), 4), ir.IntType(32)
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        start = builder.bitcast(data, quad.as_pointer())
        value, *rows = (
            builder.load(builder.gep(start, [number(row)]), align=8) for row in range(DEGREE + 1)
        )
        first = builder.insert_element(ir.Constant(quad, None), values[1], number(0))
        point = _shuffle(builder, first, [0] * 4)
        for row in rows:
            value = _arithmetic("fadd")(builder, _arithmetic("fmul")(builder, value, point), row)
        results = [builder.extract_element(value, number(at)) for at in range(3)]
        return context.make_tuple(builder, signature.return_type, results)

    return types.UniTuple(types.float64, 3)(table, types.float64), generate


@intrinsic
def octaves(_: Any, value: Any) -> Any:
    """log2 at the powers of two, and linear between them."""

    def emit(builder: Any, value: Any) -> Any:
        exponent, mantissa = _split(builder, value)
        return builder.fadd(exponent, builder.fsub(mantissa, _floats(1.0)))

    return _WIDE(value), _lanewise(emit)


def _log(builder: Any, value: Any) -> Any:
    """For positive finite numbers, by the series of 2 atanh((m - 1) / (m + 1)); error 1e-15."""
    times, plus = _arithmetic("fmul"), _arithmetic("fadd")
    root = _floats(math.sqrt(2))
    exponent, mantissa = _split(builder, builder.fmul(value, root))
    ratio = builder.fdiv(builder.fsub(mantissa, root), builder.fadd(mantissa, root))
    series = _polynomial(builder, times(builder, ratio, ratio), [2 / k for k in range(1, 18, 2)])
    whole = times(builder, exponent, _floats(math.log(2)))
    return plus(builder, times(builder, ratio, series), whole)


def _exp(builder: Any, value: Any) -> Any:
    """For numbers under 700, to 1e-13. Zero below -400, so that products are never subnormal."""
    times, plus = _arithmetic("fmul"), _arithmetic("fadd")
    rounder = _floats(1.5 * 2.0**52 + 1023)
    lifted = plus(builder, times(builder, value, _floats(1 / math.log(2))), rounder)
    rest = plus(
        builder, times(builder, builder.fsub(lifted, rounder), _floats(-math.log(2))), value
    )
    power = builder.bitcast(builder.shl(builder.bitcast(lifted, _INTEGERS), _integers(52)), _FLOATS)
    series = _polynomial(builder, rest, [1 / math.factorial(k) for k in range(12)])
    in_range = builder.fcmp_ordered(">", value, _floats(-400.0))
    return builder.select(in_range, builder.fmul(series, power), _floats(0.0))


for _function, _emit in ((np.log, _log), (np.exp, _exp)):
    type_callable(_function)(lambda _: lambda value: _WIDE if value == _WIDE else None)
    lower_builtin(_function, _WIDE)(_lanewise(_emit))
