"""Thousands of samples as a few hundred terms with the same likelihood.

A sample's likelihood in A is a Gaussian of variance ``sigma_s^2``. For any smaller ``v``,
that is a Gaussian of variance ``sigma_s^2 - v`` convolved with one of variance ``v``, so::

    sum_s F_s(mu, sigma) = Int dA G(A) N(A | mu, sigma^2 + v),    G(A) = sum_s F_s(A, sigma^2 = -v)

The trapezoid rule converges exponentially on that integral. Each of its nodes is again a
term of the same form as a sample, with a positive weight, and every sample contributes.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .draws import DrawnMixture
from .mixture import Mixture, log_sum_parabolas, parabolas, scaled_exponentials

# In units of the least sigma_s of a group. The relative error is 2 exp(-pi^2 / (2 STEP^2)).
_STEP = 0.5
# Standard deviations of the integrand that the nodes cover.
_REACH = 6.0
# The ratio of the greatest sigma_s of a group to its least.
_GROUP_RATIO = 2.5
# The log of the share of the likelihood below which a sample's tail may be dropped.
_LOG_NEGLIGIBLE = -30.0
# Times the least weight in single precision, this is still a normal double.
_LOG_UNDERFLOW = -500.0


class _Group(NamedTuple):
    """Samples of similar width, and the range of A over which their integrands lie."""

    members: np.ndarray
    terms: Mixture
    least_std: float
    coefficients: np.ndarray  # of each sample's part of log G
    first: float
    last: float

    def nodes_within(self, low: float, high: float) -> tuple[np.ndarray, Mixture] | None:
        """The nodes, and their terms for G = 1. None if the samples themselves are fewer."""
        variance, step = self.least_std**2 / 2, _STEP * self.least_std
        reach = _REACH * self.least_std
        first, last = max(self.first, low - reach), min(self.last, high + reach)
        count = max(1, math.ceil((last - first) / step) + 1)
        if count >= len(self.members):
            return None
        nodes = first + step * np.arange(count)
        log_gaussian = -(nodes**2 / variance + math.log(2 * math.pi * variance)) / 2
        precision = np.full(count, 1 / variance)
        return nodes, Mixture(nodes / variance, precision, log_gaussian + math.log(step))


def compress(samples: Mixture, mu: tuple[float, float], sigma_max: float) -> Mixture:
    """A mixture that equals ``samples`` to a relative 1e-8 within the given bounds."""
    broadest = Mixture(*(column[samples.precision.argmin()] for column in samples))
    parts = []
    for group in _groups(samples, mu, sigma_max):
        terms = group.terms
        if found := group.nodes_within(*_above_floor(terms, broadest)):
            nodes, terms = found
            terms.log_weight[:] += log_sum_parabolas(group.coefficients, nodes)
        parts.append(terms)
    return _joined(parts)


def compress_draws(
    samples: Mixture,
    weights: np.ndarray,
    mu: tuple[float, float],
    sigma_max: float,
    covered: float,
) -> DrawnMixture:
    """The same for many sets of further ``weights``, (draws, samples), since G is linear in them.

    The nodes depend on no weight, so they serve every draw. They keep the likelihood for
    ``abs(mu) < covered``, and elsewhere until it has fallen by a factor of e^30.
    """
    parts, shares = [], []
    for group in _groups(samples, mu, sigma_max):
        terms, own = group.terms, weights[:, group.members].astype(float)
        std = np.maximum(terms.precision, 1e-100) ** -0.5
        mean, radius = terms.score * std**2, math.sqrt(-2 * _LOG_NEGLIGIBLE) * std
        low, high = min(-covered, (mean - radius).min()), max(covered, (mean + radius).max())
        if found := group.nodes_within(low, high):
            nodes, terms = found
            peaks, factors = scaled_exponentials(group.coefficients, nodes, _LOG_UNDERFLOW)
            terms.log_weight[:] += peaks
            own = own @ factors.T
        parts.append(terms)
        shares.append(own)
    return DrawnMixture.of(_joined(parts), np.hstack(shares))


def _groups(samples: Mixture, mu: tuple[float, float], sigma_max: float) -> Iterator[_Group]:
    # Samples wider than the prior all need the same few nodes.
    widest = max(sigma_max, (mu[1] - mu[0]) / 4)
    std = np.maximum(samples.precision, widest**-2) ** -0.5
    group_of = (np.log(widest / std) / math.log(_GROUP_RATIO) + 1 - 1e-9).astype(int)
    for group in np.flatnonzero(np.bincount(group_of)):
        members = np.flatnonzero(group_of == group)
        terms = Mixture(*(column[members] for column in samples))
        least_std = std[members].min()
        coefficients = parabolas(terms, -(least_std**2) / 2)
        limits = _within_prior(coefficients, mu, sigma_max**2 + least_std**2 / 2)
        yield _Group(members, terms, least_std, coefficients, *limits)


def _joined(parts: Sequence[Mixture]) -> Mixture:
    return Mixture(*(np.concatenate(column) for column in zip(*parts, strict=True)))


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
