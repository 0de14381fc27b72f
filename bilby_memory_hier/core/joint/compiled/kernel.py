"""The Monte Carlo sums and their gradient in one compiled, vectorised pass over the samples."""

import contextlib
import hashlib
import inspect
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit
from numba.extending import overload, register_jitable
from numba.np.unsafe import ndarray as unsafe

from ... import amplitude
from ...amplitude import log_memory_factor
from ...arrays import namespace
from .. import blocks, densities, gradients
from ..blocks import BLOCK
from ..densities import Coefficients, Features, Mass, Rest, Tilts, weight
from ..gradients import Gradient, memory_gradient, population_gradient
from . import lanes, simd
from .lanes import WIDTH, accumulate, as_tuple, full, load, total, zeros
from .simd import inline

to_fixed_tuple: Any = unsafe.to_fixed_tuple

_MASS, _TILTS, _REST = (len(kind._fields) for kind in (Mass, Tilts, Rest))
_ALL = tuple(range(_MASS + _TILTS + _REST))
# A weight this many e-folds above the reference can still be squared and summed.
_HEADROOM = 150.0

for _module in (densities, gradients):
    for _, _function in inspect.getmembers(_module, inspect.isfunction):
        if _function.__module__ == _module.__name__:
            inline(_function)
inline(log_memory_factor)


@overload(namespace, jit_options={"forceinline": True}, strict=False)
def _scalar_namespace(*values: Any) -> Callable[..., Any]:
    return lambda *values: simd


@inline
def _sample(x: np.ndarray, i: int) -> Features:
    first = load(x, 0, i), load(x, 1, i), load(x, 2, i), load(x, 3, i), load(x, 4, i)
    return Features(*first, load(x, 5, i), load(x, 6, i), load(x, 7, i), load(x, 8, i))


@inline
def _log_factor(c: Rest, memory: np.ndarray | None, i: int) -> Any:
    if memory is None:
        return full(0.0)
    score, precision, excess = load(memory, 0, i), load(memory, 1, i), load(memory, 2, i)
    return log_memory_factor(score, precision, c.memory_mean, c.memory_width) + excess


@inline
def _memory_gradient(c: Rest, memory: np.ndarray | None, i: int) -> Gradient:
    if memory is None:
        return full(0.0), full(0.0)
    return memory_gradient(load(memory, 0, i), load(memory, 1, i), c.memory_mean, c.memory_width)


@register_jitable
def _largest(values: Any) -> float:
    return max(as_tuple(values))


@inline
def _unpack(flat: np.ndarray) -> Coefficients:
    return Coefficients(
        Mass(*to_fixed_tuple(flat, _MASS)),
        Tilts(*to_fixed_tuple(flat[_MASS:], _TILTS)),
        Rest(*to_fixed_tuple(flat[_MASS + _TILTS :], _REST)),
    )


def _compile(source_digest: str) -> list[Callable[..., None]]:
    """Compile the kernels, with a disk cache that expires when any of their source changes.

    Numba keys its cache only on this file and on a function's closure. So each kernel mentions
    ``source_digest``, which covers the other files.
    """

    @njit(nogil=True, error_model="numpy")
    def sum_groups(
        flat: np.ndarray,
        features: np.ndarray,
        memory: np.ndarray | None,
        chances: np.ndarray,
        first_block: np.ndarray,
        log_sums: np.ndarray,
        means: np.ndarray | None,
        squared: bool,
    ) -> None:
        """Fill each group's ``LogSums``, and the mean of its gradients under w F or (w F)^2.

        ``chances`` is empty unless the samples are a random subset.
        """
        len(source_digest)
        c = _unpack(flat)
        for group in range(len(first_block) - 1):
            start, stop = first_block[group] * BLOCK, first_block[group + 1] * BLOCK
            # To avoid overflow, sum relative to the largest of the first few weights. If a later
            # one is far larger, sum again relative to that.
            plain_top = weight(simd, c, _sample(features, start))[1]
            memory_top = plain_top + _log_factor(c.rest, memory, start)
            for _ in range(2):
                plain_shift, memory_shift = _largest(plain_top), _largest(memory_top)
                plain = with_memory = full(0.0), full(0.0)
                slopes = zeros(_ALL)
                for i in range(start, stop, WIDTH):
                    x = _sample(features, i)
                    mantissa, exponent = weight(simd, c, x)
                    plain_top = simd.maximum(plain_top, exponent)
                    w = mantissa * simd.exp(exponent - plain_shift)
                    chance = load(chances, 0, i) if len(chances) else full(1.0)
                    plain = accumulate(plain, w, (1.0, w * chance))
                    if memory is not None:
                        exponent = exponent + _log_factor(c.rest, memory, i)
                        w = mantissa * simd.exp(exponent - memory_shift)
                    memory_top = simd.maximum(memory_top, exponent)
                    with_memory = accumulate(with_memory, w, (1.0, w * chance))
                    if means is not None:
                        terms = population_gradient(simd, c, x) + _memory_gradient(
                            c.rest, memory, i
                        )
                        slopes = accumulate(slopes, w * w * chance if squared else w, terms)
                rise = simd.maximum(plain_top - plain_shift, memory_top - memory_shift)
                if _largest(rise) < _HEADROOM:
                    break
            for k in range(2):
                log_sums[k, group] = math.log(total(plain[k])) + (k + 1) * plain_shift
                log_sums[k + 2, group] = math.log(total(with_memory[k])) + (k + 1) * memory_shift
            if means is not None:
                scale = 1 / total(with_memory[1] if squared else with_memory[0])
                for index in range(len(_ALL)):
                    means[group, index] = total(slopes[index]) * scale

    @njit(nogil=True, error_model="numpy")
    def fill_log_weights(flat: np.ndarray, features: np.ndarray, logs: np.ndarray) -> None:
        len(source_digest)
        c = _unpack(flat)
        for i in range(0, len(logs), WIDTH):
            mantissa, exponent = weight(simd, c, _sample(features, i))
            for lane, value in enumerate(as_tuple(simd.log1p(mantissa - 1) + exponent)):
                logs[i + lane] = value

    # With nowhere to write, as in a read-only container, it is compiled in every run.
    with contextlib.suppress(RuntimeError):
        sum_groups.enable_caching()
        fill_log_weights.enable_caching()
    return [sum_groups, fill_log_weights]


def _digest(*modules: Any) -> str:
    sources = b"".join(Path(module.__file__).read_bytes() for module in modules)
    return hashlib.sha256(sources).hexdigest()


sum_groups, fill_log_weights = _compile(
    _digest(amplitude, blocks, densities, gradients, lanes, simd)
)
