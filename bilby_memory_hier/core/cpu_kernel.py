"""The Monte Carlo sums and their gradient in one compiled, vectorised pass over the samples."""

import hashlib
import inspect
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit
from numba.extending import overload, register_jitable
from numba.np.unsafe.ndarray import to_fixed_tuple

from . import amplitude, blocks, densities, scores, simd
from .amplitude import log_memory_factor
from .arrays import namespace
from .blocks import BLOCK
from .densities import LOG_ZERO, Coefficients, Features, Mass, Rest, Tilts, weight
from .scores import memory_scores, population_scores
from .simd import accumulate, inline, running_maximum

_MASS, _TILTS, _REST = (len(kind._fields) for kind in (Mass, Tilts, Rest))
N_COEFFICIENTS = _MASS + _TILTS + _REST
_NO_SCORES = (0.0,) * N_COEFFICIENTS

for _module in (densities, scores):
    for _, _function in inspect.getmembers(_module, inspect.isfunction):
        if _function.__module__ == _module.__name__:
            register_jitable(forceinline=True, **simd.OPTIONS)(_function)
register_jitable(forceinline=True, **simd.OPTIONS)(log_memory_factor)


@overload(namespace, jit_options={"forceinline": True}, strict=False)
def _scalar_namespace(*values: Any) -> Callable[..., Any]:
    return lambda *values: simd


@inline
def _sample(x: np.ndarray, b: int, j: int) -> Features:
    first = x[b, 0, j], x[b, 1, j], x[b, 2, j], x[b, 3, j], x[b, 4, j]
    return Features(*first, x[b, 5, j], x[b, 6, j], x[b, 7, j], x[b, 8, j])


@inline
def _datum(memory: np.ndarray | None, b: int, j: int) -> tuple[float, float]:
    if memory is None:
        return 0.0, 0.0
    return memory[b, 0, j], memory[b, 1, j]


@inline
def _unpack(flat: np.ndarray) -> Coefficients:
    return Coefficients(
        Mass(*to_fixed_tuple(flat, _MASS)),
        Tilts(*to_fixed_tuple(flat[_MASS:], _TILTS)),
        Rest(*to_fixed_tuple(flat[_MASS + _TILTS :], _REST)),
    )


def _compile(source_digest: str) -> Callable[..., None]:
    """Numba keys its disk cache on this file and on closures, so the digest covers the others."""

    @njit(cache=True, nogil=True, **simd.OPTIONS)
    def sum_groups(
        flat: np.ndarray,
        features: np.ndarray,
        memory: np.ndarray | None,
        first_block: np.ndarray,
        log_sums: np.ndarray,
        gradients: np.ndarray | None,
        squared: bool,
    ) -> None:
        """Fill each group's ``LogSums``, and the mean of its scores under w F or (w F)^2."""
        len(source_digest)
        c = _unpack(flat)
        mean, width = c.rest.memory_mean, c.rest.memory_width
        log_factors = np.zeros(BLOCK)
        for group in range(len(first_block) - 1):
            plain_shift = memory_shift = LOG_ZERO
            plain, with_memory, slopes = (0.0, 0.0), (0.0, 0.0), _NO_SCORES
            for b in range(first_block[group], first_block[group + 1]):
                # The exponents alone are cheap. This pass also brings the block into cache.
                plain_top, memory_top = plain_shift, memory_shift
                for j in range(BLOCK):
                    exponent = weight(simd, c, _sample(features, b, j))[1]
                    plain_top = running_maximum(plain_top, exponent)
                    if memory is not None:
                        log_factors[j] = log_memory_factor(*_datum(memory, b, j), mean, width)
                        exponent += log_factors[j]
                    memory_top = running_maximum(memory_top, exponent)
                plain = _rescaled(plain, plain_shift - plain_top)
                with_memory = _rescaled(with_memory, memory_shift - memory_top)
                if gradients is not None:
                    scale = simd.exp((memory_shift - memory_top) * (2 if squared else 1))
                    slopes = accumulate(_NO_SCORES, scale, slopes)
                plain_shift, memory_shift = plain_top, memory_top
                for j in range(BLOCK):
                    x = _sample(features, b, j)
                    mantissa, exponent = weight(simd, c, x)
                    w = mantissa * simd.exp(exponent - plain_shift)
                    plain = accumulate(plain, w, (1.0, w))
                    if memory is not None:
                        w = mantissa * simd.exp(exponent + log_factors[j] - memory_shift)
                    with_memory = accumulate(with_memory, w, (1.0, w))
                    if gradients is not None:
                        by_memory = (0.0, 0.0)
                        if memory is not None:
                            by_memory = memory_scores(*_datum(memory, b, j), mean, width)
                        terms = population_scores(simd, c, x) + by_memory
                        slopes = accumulate(slopes, simd.where(squared, w * w, w), terms)
            log_sums[0, group] = math.log(plain[0]) + plain_shift
            log_sums[1, group] = math.log(plain[1]) + 2 * plain_shift
            log_sums[2, group] = math.log(with_memory[0]) + memory_shift
            log_sums[3, group] = math.log(with_memory[1]) + 2 * memory_shift
            if gradients is not None:
                total = with_memory[1] if squared else with_memory[0]
                for index in range(N_COEFFICIENTS):
                    gradients[group, index] = slopes[index] / total

    return sum_groups


@inline
def _rescaled(moments: tuple[float, float], log_scale: float) -> tuple[float, float]:
    scale = simd.exp(log_scale)
    return moments[0] * scale, moments[1] * scale**2


def _digest(*modules: Any) -> str:
    sources = b"".join(Path(module.__file__).read_bytes() for module in modules)
    return hashlib.sha256(sources).hexdigest()


sum_groups = _compile(_digest(amplitude, blocks, densities, scores, simd))
