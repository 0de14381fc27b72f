"""What a measured event says about events like it: its memory SNRs and its mixture of signs.

Sample s has the memory waveform ``rho_s (+-sqrt(c) e + sqrt(1 - c) e_s)``, where all
samples share the unit vector ``e`` and each has its own ``e_s``. With x the data along e::

    mu_s / sigma_s = +-sqrt(c) x + N(0, 1 - c)

The second part averages out of the likelihood, which leaves the signed SNRs
``a_s = +-sqrt(c) rho_s`` and ``L(A) = mean_s exp(A a_s x - A^2 a_s^2 / 2)``. The expected
information at A = 0 is ``mean(a_s)^2``, so mixed signs cancel. Fitting the two lobes of
``mu_s / sigma_s`` gives c and the balance of the signs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.importance import effective_sample_size
from ...core.quadrature.mixture import Mixture

_MAGNITUDES = 8
_HISTOGRAM_BINS = 96
# The lobes' variance, as shares of the variance of mu_s / sigma_s.
_TRIAL_SHARES = np.concatenate([np.geomspace(1e-4, 0.1, 30), np.linspace(0.12, 1, 45)])
# Lobes nearer to zero than this many of their own widths cannot be told from one.
_RESOLVED = 1.2


class SignedSnrs(NamedTuple):
    """For each event, signed memory SNRs and their probabilities, as (events, terms)."""

    snr: np.ndarray
    probability: np.ndarray


class _Lobes(NamedTuple):
    balance: float  # the commoner sign's share less the other's
    variance: float  # 1 - c
    resolved: bool


def measure_signed_snrs(events: Sequence[Mixture]) -> SignedSnrs:
    snrs, shares, lobes = [], [], []
    for event in events:
        snr, weight = np.sqrt(np.maximum(event.precision, 1e-60)), np.exp(event.log_weight)
        lobes.append(_fit_lobes(event.score / snr, snr, weight * snr / (weight @ snr)))
        magnitudes, share = _magnitudes(snr, weight)
        snrs.append(magnitudes * np.sqrt(max(0.0, 1 - lobes[-1].variance)))
        shares.append(share)
    balance = np.array([each.balance for each in lobes])
    resolved = np.array([each.resolved for each in lobes])
    # Noise with x near 0 hides an event's signs. It does so whatever their balance is,
    # so the other events are a fair sample of what it hides.
    if resolved.any():
        balance[~resolved] = np.sqrt(np.mean(balance[resolved] ** 2))
    right = (1 + balance[:, None]) / 2
    return SignedSnrs(
        np.hstack([snrs, np.negative(snrs)]), np.hstack([shares * right, shares * (1 - right)])
    )


def _fit_lobes(ratio: np.ndarray, snr: np.ndarray, weight: np.ndarray) -> _Lobes:
    """The likeliest pair of Gaussians at +-d that has the samples' mean and variance."""
    mean = weight @ ratio
    variance = weight @ (ratio - mean) ** 2
    if variance <= 1e-12 * mean**2:
        return _Lobes(1.0, 0.0, mean != 0)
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
    spread = float(within[best, 0])
    resolved = bool(offset[best, 0] > _RESOLVED * np.sqrt(spread))
    if resolved:
        # A lobe also widens where the signal itself scales with the samples' SNR.
        deviation = snr - weight @ snr
        if (snr_variance := weight @ deviation**2) > 1e-12 * (weight @ snr) ** 2:
            spread -= min(spread, (weight @ (deviation * np.abs(ratio))) ** 2 / snr_variance)
    # Finitely many samples never balance exactly, and that excess is no information.
    excess = variance / effective_sample_size(np.log(np.maximum(weight, np.finfo(float).tiny)))
    squared = max(0.0, mean**2 - excess) / offset[best, 0] ** 2
    return _Lobes(min(1.0, float(np.sqrt(squared))), spread, resolved)


def _magnitudes(snr: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean SNR and the probability of slices that hold equal shares of the summed SNR."""
    order = np.argsort(snr)
    moment = np.append(0.0, np.cumsum((weight * snr)[order]))
    cuts = np.linspace(0, moment[-1], _MAGNITUDES + 1)
    inner = np.interp(cuts[1:-1], moment, np.append(0.0, np.cumsum(weight[order])))
    share = np.maximum(np.diff(np.concatenate([[0.0], inner, [1.0]])), 1e-12)
    return np.diff(cuts) / share, share
