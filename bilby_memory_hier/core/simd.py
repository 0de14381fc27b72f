"""A namespace of scalar functions for Numba that LLVM can vectorise.

The C library's ``exp`` and ``log1p`` are opaque calls, which keep a loop at one sample an
instruction. These are plain arithmetic, and right to 4e-16 over the ranges they state.
"""

import math
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

# "contract" fuses multiplies and adds. Reordering would undo the rounding that exp relies on.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}
inline = njit(forceinline=True, **OPTIONS)

# Weights below this are dropped, so that their squares are never subnormal, which is slow.
SMALLEST_EXPONENT = -300.0

_ROUNDER = 1.5 * 2.0**52
_LN2_HIGH = math.floor(math.log(2) * 2**32) / 2**32
_LN2_LOW = 1.9082149292705877e-10
_EXP_EVEN = tuple(1 / math.factorial(n) for n in range(12, -1, -2))
_EXP_ODD = tuple(1 / math.factorial(n) for n in range(11, 0, -2))
_ATANH = tuple(2 / n for n in range(19, 0, -2))
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD


@intrinsic
def _bits(context: Any, value: Any) -> Any:
    return types.int64(types.float64), lambda c, b, s, args: b.bitcast(args[0], ir.IntType(64))


@intrinsic
def _from_bits(context: Any, value: Any) -> Any:
    return types.float64(types.int64), lambda c, b, s, args: b.bitcast(args[0], ir.DoubleType())


@intrinsic
def where(context: Any, condition: Any, yes: Any, no: Any) -> Any:
    signature = types.float64(types.boolean, types.float64, types.float64)
    return signature, lambda c, builder, s, args: builder.select(*args)


@intrinsic
def _polynomial(context: Any, coefficients: Any, x: Any) -> Any:
    def horner(c: Any, builder: Any, s: Any, args: Any) -> Any:
        total = builder.extract_value(args[0], 0)
        for index in range(1, len(coefficients)):
            product = builder.fmul(total, args[1], flags=["contract"])
            total = builder.fadd(product, builder.extract_value(args[0], index), flags=["contract"])
        return total

    return types.float64(coefficients, types.float64), horner


@intrinsic
def accumulate(context: Any, totals: Any, factor: Any, terms: Any) -> Any:
    """``totals + factor * terms`` for tuples, as sums that LLVM may split between lanes."""

    def add(c: Any, builder: Any, s: Any, args: Any) -> Any:
        result = args[0]
        for index in range(len(totals)):
            term = builder.fmul(args[1], builder.extract_value(args[2], index), flags=["fast"])
            total = builder.fadd(builder.extract_value(args[0], index), term, flags=["fast"])
            result = builder.insert_value(result, total, index)
        return result

    return totals(totals, types.float64, totals), add


@intrinsic
def running_maximum(context: Any, largest: Any, value: Any) -> Any:
    """A maximum over finite values that LLVM may split between lanes."""

    def larger(c: Any, builder: Any, s: Any, args: Any) -> Any:
        is_larger = builder.fcmp_ordered(">", args[1], args[0], flags=["fast"])
        return builder.select(is_larger, args[1], args[0], flags=["fast"])

    return types.float64(types.float64, types.float64), larger


@inline
def maximum(first: float, second: float) -> float:
    return where(first > second, first, second)


@inline
def exp(x: float) -> float:
    """``e^x = 2^n e^r`` for x up to 700, with ``|r| <= ln(2) / 2``."""
    shifted = x * (1 / math.log(2)) + _ROUNDER
    n = shifted - _ROUNDER
    r = x - n * _LN2_HIGH - n * _LN2_LOW
    series = _polynomial(_EXP_EVEN, r * r) + r * _polynomial(_EXP_ODD, r * r)
    return where(x < SMALLEST_EXPONENT, 0.0, _from_bits(_bits(series) + (_bits(shifted) << 52)))


@inline
def log1p(x: float) -> float:
    """``log(1 + x) = n ln 2 + 2 atanh((m - 1) / (m + 1))`` for x >= 0, to an absolute error."""
    bits = _bits(1 + x)
    n = (bits - _ROOT_HALF_BITS) >> 52
    m = _from_bits(bits - (n << 52))
    t = (m - 1) / (m + 1)
    return (_from_bits(_bits(_ROUNDER) + n) - _ROUNDER) * math.log(2) + t * _polynomial(
        _ATANH, t * t
    )
