"""The ``xp`` that the densities get in compiled code: a few functions of ``lanes.floats``.

The C library's ``exp`` and ``log1p`` take one number at a time. These versions are plain
arithmetic, and accurate to 1e-15 over the ranges that they state.
"""

import math
from typing import Any

from numba.extending import register_jitable

from .lanes import INTEGERS, floats, lanewise

OPTIONS: dict[str, Any] = {"error_model": "numpy", "forceinline": True}
inline = register_jitable(**OPTIONS)

# Weights below this are dropped, so that their squares are never subnormal, which is slow.
SMALLEST_EXPONENT = -300.0

# Adding this rounds a number to an integer, and leaves that integer in the low bits.
_ROUNDER = 1.5 * 2.0**52
_LN2 = math.log(2)
_LN2_HIGH = math.floor(_LN2 * 2**32) / 2**32
_LN2_LOW = 1.9082149292705877e-10
_EXP = [1 / math.factorial(n) for n in range(12, -1, -1)]
_ATANH = [2 / n for n in range(19, 0, -2)]


def _instruction(emit: Any) -> Any:
    """A function of lanes that exists only in compiled code."""
    lanewise(floats, emit, emit)
    return emit


@_instruction
def where(builder: Any, condition: Any, yes: Any, no: Any) -> Any:
    return builder.select(condition, yes, no)


@_instruction
def _times_power_of_two(builder: Any, x: Any, rounded: Any) -> Any:
    """``x 2^n``, where ``rounded`` is ``n + _ROUNDER``."""
    step = builder.shl(builder.bitcast(rounded, INTEGERS), INTEGERS(52))
    return builder.bitcast(builder.add(builder.bitcast(x, INTEGERS), step), x.type)


@_instruction
def _biased_exponent(builder: Any, x: Any, rounder: Any) -> Any:
    """``floor(log2 x) + 1023 + rounder``."""
    field = builder.lshr(builder.bitcast(x, INTEGERS), INTEGERS(52))
    return builder.bitcast(builder.add(builder.bitcast(rounder, INTEGERS), field), x.type)


def _polynomial(coefficients: list[float]) -> Any:
    @_instruction
    def horner(builder: Any, x: Any) -> Any:
        total = x.type(coefficients[0])
        for coefficient in coefficients[1:]:
            product = builder.fmul(total, x, flags=["contract"])
            total = builder.fadd(product, x.type(coefficient), flags=["contract"])
        return total

    return horner


_exp_series, _atanh_series = _polynomial(_EXP), _polynomial(_ATANH)


@inline
def maximum(first: Any, second: Any) -> Any:
    return where(first > second, first, second)


@inline
def exp(x: Any) -> Any:
    """``e^x = 2^n e^r`` for x up to 700, with ``|r| <= ln(2) / 2``."""
    rounded = x * (1 / _LN2) + _ROUNDER
    n = rounded - _ROUNDER
    series = _exp_series(x - n * _LN2_HIGH - n * _LN2_LOW)
    return where(x < SMALLEST_EXPONENT, 0.0, _times_power_of_two(series, rounded))


@inline
def log1p(x: Any) -> Any:
    """``log(2^n m) = n ln 2 + 2 atanh((m - 1) / (m + 1))`` for x > -1, to an absolute error."""
    n = _biased_exponent((1 + x) * math.sqrt(2), _ROUNDER) - (_ROUNDER + 1023)
    m = _times_power_of_two(1 + x, _ROUNDER - n)
    t = (m - 1) / (m + 1)
    return n * _LN2 + t * _atanh_series(t * t)
