"""How an event's samples divide between the two signs of the memory.

Moving the polarisation angle and the phase by pi/2 each flips the memory and leaves the
dominant mode alone. So ``mu_s / sigma_s`` has two lobes, at +d and -d, one for each sign.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaincc

from .quadrature.mixture import Mixture

_HISTOGRAM_BINS = 96
# The values tried for a lobe's variance, as fractions of the variance of mu_s / sigma_s.
_TRIAL_SHARES = np.concatenate([np.geomspace(1e-4, 0.1, 30), np.linspace(0.12, 1, 45)])


class Lobes(NamedTuple):
    """Two Gaussians of one width, at +-d, fitted to ``mu_s / sigma_s``."""

    balance: float  # the larger lobe's share less the other's
    noise: float  # the variance of that balance, from the finite number of samples
    variance: float  # of one lobe
    separation: float  # d, in widths of a lobe


def sign_balance(samples: Mixture) -> float:
    """The weight of the samples whose ``mu_s`` has the commoner sign, less that of the others."""
    return min(1.0, abs(float(samples.shares() @ np.sign(samples.score))))


def fit_lobes(samples: Mixture) -> Lobes:
    """The likeliest pair of lobes that has the samples' mean and variance.

    A sample counts in proportion to its memory SNR, as it does in the event's mean score.
    """
    snr = np.sqrt(np.maximum(samples.precision, 1e-60))
    ratio, weight = samples.score / snr, samples.shares() * snr
    weight /= weight.sum()
    mean = weight @ ratio
    variance = weight @ (ratio - mean) ** 2
    if variance <= 1e-12 * mean**2:
        return Lobes(1.0, 0.0, 0.0, math.inf if mean else 0.0)
    mass, edges = np.histogram(ratio, _HISTOGRAM_BINS, weights=weight)
    moment = np.histogram(ratio, edges, weights=weight * ratio)[0]
    mass, centres = mass[mass > 0], np.copysign(1, mean) * moment[mass > 0] / mass[mass > 0]

    within = variance * _TRIAL_SHARES[:, None]
    offset = np.sqrt(np.maximum(mean**2 + variance - within, 1e-12 * variance))
    balance = np.minimum(abs(mean) / offset, 1 - 1e-12)
    log_density = np.logaddexp(
        np.log1p(balance) - (centres - offset) ** 2 / (2 * within),
        np.log1p(-balance) - (centres + offset) ** 2 / (2 * within),
    )
    best = np.argmax((log_density - np.log(within) / 2) @ mass)
    distance, lobe_variance = float(offset[best, 0]), float(within[best, 0])
    noise = _variance_of_sum(weight * (ratio - mean), samples.score) / distance**2
    separation = distance / math.sqrt(lobe_variance)
    return Lobes(float(balance[best, 0]), noise, lobe_variance, separation)


def _variance_of_sum(deviations: np.ndarray, score: np.ndarray) -> float:
    """The copies of a row that resampling leaves are one draw, with their weights summed."""
    distinct, which = np.unique(score, return_inverse=True)
    # One value for each sign is an idealised event, whose rows only state the balance.
    draws = np.bincount(which, deviations) if len(distinct) > 2 else deviations
    return float(draws @ draws)


class SignEvidence(NamedTuple):
    """Whether a catalog's signs are uneven by more than the noise of its samples."""

    p_value: float  # the chance that even signs would look this uneven
    relative_error: float  # of the catalog's information, from that noise


def sign_evidence(weight: np.ndarray, squared: np.ndarray, noise: np.ndarray) -> SignEvidence:
    """Test whether a catalog's information, ``sum(weight * (squared - noise))``, is above zero.

    ``squared`` is each event's measured balance, squared, and ``noise`` is the balance's variance.
    With even signs ``sum(weight * squared)`` is a sum of chi-squared variables, which is taken as
    one such variable with the same mean and variance.
    """
    found, expected = float(weight @ squared), float(weight @ noise)
    if not found > expected:
        return SignEvidence(1.0, math.inf)
    if expected < 1e-12 * found:
        return SignEvidence(0.0, 0.0)
    variance = 2 * float(((weight * noise) ** 2).sum())
    p_value = gammaincc(expected**2 / variance, found * expected / variance)
    error = math.sqrt(variance + 4 * float(weight**2 @ (noise * np.maximum(squared - noise, 0))))
    return SignEvidence(float(p_value), error / (found - expected))
