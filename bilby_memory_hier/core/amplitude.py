"""The likelihood of one sample as a function of the memory amplitude A.

With ``score = <h_mem|r>`` and ``precision = <h_mem|h_mem>``, the log likelihood
ratio to no memory is the parabola ``A score - A**2 precision / 2``.
"""

import math
from typing import NamedTuple

import numpy as np

from .arrays import Array, namespace
from .weights import weighted_quantile

MEAN = "memory_amplitude_mean"
STD = "memory_amplitude_std"
LOG_WEIGHT = "memory_log_weight"
COLUMNS = (MEAN, STD, LOG_WEIGHT)

MAX_FAILED_FRACTION = 0.01

# A face-on binary can have no memory at all. The floor keeps its columns finite.
_LEAST_PRECISION = 1e-30


class Overlaps(NamedTuple):
    """A template's inner products, for the signal ``h + o + A m`` and the data d.

    h is the run's waveform, m the template's shape, and o its known term, which may be zero.
    """

    shape_shape: Array  # <m|m>
    shape_data: Array  # <m|d>
    shape_signal: Array  # <m|h + o>
    known_data: Array  # <o|d>
    known_signal: Array  # <o|h + o / 2>


def amplitude_parabola(each: Overlaps, gain: np.ndarray) -> tuple[np.ndarray, ...]:
    """``score``, ``precision``, and the log likelihood that the known term adds at A = 0.

    The overlaps' last axis runs over detectors, and ``gain`` multiplies the signal in each.
    """
    return (
        (gain * each.shape_data - gain**2 * each.shape_signal).sum(axis=-1),
        (gain**2 * each.shape_shape).sum(axis=-1),
        (gain * each.known_data - gain**2 * each.known_signal).sum(axis=-1),
    )


def amplitude_columns(
    score: np.ndarray, precision: np.ndarray, constant: np.ndarray | float = 0.0
) -> dict[str, np.ndarray]:
    """mu, sigma and log w (Eqs. 13, 14 and 16), with ``constant`` added to log w."""
    precision = np.maximum(precision, _LEAST_PRECISION)
    mean, std = score / precision, precision**-0.5
    return {MEAN: mean, STD: std, LOG_WEIGHT: plain_log_weight(mean, std) + constant}


def plain_log_weight(mean: Array, std: Array) -> Array:
    """Eq. 16: ``log w = mu^2 / (2 sigma^2) - log(2 pi / sigma^2) / 2``."""
    return (mean / std) ** 2 / 2 + namespace(std).log(std) - math.log(2 * math.pi) / 2


def score_and_precision(mean: Array, std: Array) -> tuple[Array, Array]:
    """``mu / sigma**2`` and ``1 / sigma**2``. A failed (NaN) row gives zeros."""
    xp = namespace(mean, std)
    failed = xp.isnan(mean) | xp.isnan(std)
    precision = xp.where(failed, 0.0, 1 / std**2)
    return xp.where(failed, 0.0, mean) * precision, precision


def log_memory_factor(score: Array, precision: Array, mean: Array, width: Array) -> Array:
    """log F: the log likelihood ratio to no memory, for A drawn from N(mean, width).

    ``F = (1 + s^2 rho^2)^(-1/2) exp[(2 m z - m^2 rho^2 + s^2 z^2) / (2 (1 + s^2 rho^2))]``
    """
    xp = namespace(score, precision, mean, width)
    spread = width**2 * precision
    exponent = 2 * mean * score - mean**2 * precision + width**2 * score**2
    return (exponent / (1 + spread) - xp.log1p(spread)) / 2


def memory_snr(precision: np.ndarray, log_weight: np.ndarray | None = None) -> float:
    """An event's memory SNR: the median of 1 / sigma over its samples, with their weights W."""
    return weighted_quantile(np.sqrt(precision), 0.5, log_weight)
