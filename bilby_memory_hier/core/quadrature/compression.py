"""Thousands of samples as a few hundred terms with the same likelihood.

A sample's likelihood in A is a Gaussian of variance ``sigma_s^2``. For any smaller ``v``,
that is a Gaussian of variance ``sigma_s^2 - v`` convolved with one of variance ``v``, so::

    sum_s F_s(mu, sigma) = Int dA G(A) N(A | mu, sigma^2 + v),    G(A) = sum_s F_s(A, sigma^2 = -v)

The trapezoid rule converges exponentially on that integral. Each of its nodes is again a
term of the same form as a sample, with a positive weight, and every sample contributes.
"""

import math

import numpy as np

from .mixture import Mixture, log_sum_parabolas, parabolas

# In units of the least sigma_s of a group. The relative error is 2 exp(-pi^2 / (2 STEP^2)).
_STEP = 0.5
# Standard deviations of the integrand that the nodes cover.
_REACH = 6.0
# The ratio of the greatest sigma_s of a group to its least.
_GROUP_RATIO = 2.5
# The log of the share of the likelihood below which a sample's tail may be dropped.
_LOG_NEGLIGIBLE = -30.0


def compress(samples: Mixture, mu: tuple[float, float], sigma_max: float) -> Mixture:
    """A mixture that equals ``samples`` to a relative 1e-8 within the given bounds."""
    # Samples wider than the prior all need the same few nodes.
    widest = max(sigma_max, (mu[1] - mu[0]) / 4)
    std = np.maximum(samples.precision, widest**-2) ** -0.5
    group_of = (np.log(widest / std) / math.log(_GROUP_RATIO) + 1 - 1e-9).astype(int)
    broadest = Mixture(*(column[samples.precision.argmin()] for column in samples))
    groups = []
    for group in np.flatnonzero(np.bincount(group_of)):
        members = np.flatnonzero(group_of == group)
        terms = Mixture(*(column[members] for column in samples))
        least_std = std[members].min()
        variance, step = least_std**2 / 2, _STEP * least_std
        coefficients = parabolas(terms, -variance)
        first, last = _within_prior(coefficients, mu, sigma_max**2 + variance)
        low, high = _above_floor(terms, broadest)
        first, last = max(first, low - _REACH * least_std), min(last, high + _REACH * least_std)
        count = max(1, math.ceil((last - first) / step) + 1)
        if count < len(members):
            nodes = first + step * np.arange(count)
            log_gaussian = -(nodes**2 / variance + math.log(2 * math.pi * variance)) / 2
            log_weight = log_sum_parabolas(coefficients, nodes) + log_gaussian + math.log(step)
            terms = Mixture(nodes / variance, np.full(count, 1 / variance), log_weight)
        groups.append(terms)
    return Mixture(*(np.concatenate(column) for column in zip(*groups, strict=True)))


def _within_prior(
    coefficients: np.ndarray, mu: tuple[float, float], variance: float
) -> tuple[float, float]:
    """The range of the integrands: each is a Gaussian, peaked between mu and its sample's mean."""
    precision = 1 / variance - 2 * coefficients[2]
    low, high = ((coefficients[1] + bound / variance) / precision for bound in mu)
    reach = _REACH / np.sqrt(precision)
    return (np.minimum(low, mu[0]) - reach).min(), (np.maximum(high, mu[1]) + reach).max()


def _above_floor(terms: Mixture, floor: Mixture) -> tuple[float, float]:
    """The range of A outside which all terms are negligible beside one broader sample."""
    curvature = terms.precision - floor.precision
    if not (curvature > 1e-6 * terms.precision).all():
        return -math.inf, math.inf
    centre = (terms.score - floor.score) / curvature
    height = terms.log_weight - floor.log_weight + curvature * centre**2 / 2 - _LOG_NEGLIGIBLE
    radius = np.sqrt(2 * np.maximum(height, 0) / curvature)
    mean = terms.score / terms.precision
    return np.minimum(centre - radius, mean).min(), np.maximum(centre + radius, mean).max()
