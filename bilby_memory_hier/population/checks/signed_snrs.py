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

from ...core.quadrature.mixture import Mixture
from ...core.signs import Lobes, SignEvidence, fit_lobes, sign_evidence

_MAGNITUDES = 8
# Lobes nearer to zero than this many of their own widths cannot be told from one.
_RESOLVED = 1.2


class SignedSnrs(NamedTuple):
    """For each event, signed memory SNRs and their probabilities, as (events, terms)."""

    snr: np.ndarray
    probability: np.ndarray


def measure_signed_snrs(events: Sequence[Mixture]) -> tuple[SignedSnrs, SignEvidence]:
    """The events' signed SNRs, and whether their signs are uneven by more than noise."""
    snrs, shares, lobes = [], [], []
    for event in events:
        snr, weight = np.sqrt(np.maximum(event.precision, 1e-60)), event.shares()
        lobes.append(fit_lobes(event))
        magnitudes, share = _magnitudes(snr, weight)
        snrs.append(magnitudes * np.sqrt(_common_share(event.score / snr, snr, weight, lobes[-1])))
        shares.append(share)
    measured, noise, _, separation = np.array(lobes).T
    # An event's information is this, times its balance squared.
    most = (np.array(snrs) * shares).sum(axis=1) ** 2
    # Noise with x near 0 hides an event's signs. It does so whatever their balance is,
    # so the other events are a fair sample of what it hides, and speak for it.
    told = separation > _RESOLVED if (separation > _RESOLVED).any() else np.full(len(most), True)
    weight = most[told] + most[~told].sum() / told.sum()
    # Finitely many samples never balance exactly, and that excess is no information.
    excess = (measured**2 - noise)[told]
    kept = np.maximum(excess, 0)
    kept *= max(0.0, weight @ excess) / (weight @ kept + 1e-300)
    squared = np.full(len(most), kept.mean())
    squared[told] = kept
    right = (1 + np.sqrt(squared)[:, None]) / 2
    signed = SignedSnrs(
        np.hstack([snrs, np.negative(snrs)]), np.hstack([shares * right, shares * (1 - right)])
    )
    return signed, sign_evidence(weight, measured[told] ** 2, noise[told])


def _common_share(ratio: np.ndarray, snr: np.ndarray, weight: np.ndarray, lobes: Lobes) -> float:
    """The share of the memory that all samples have in common, from a lobe's width in mu/sigma."""
    variance, weight = lobes.variance, weight * snr / (weight @ snr)
    deviation = snr - weight @ snr
    snr_variance = weight @ deviation**2
    # A lobe also widens where the signal itself scales with the samples' SNR.
    if lobes.separation > _RESOLVED and snr_variance > 1e-12 * (weight @ snr) ** 2:
        variance -= (weight @ (deviation * np.abs(ratio))) ** 2 / snr_variance
    return min(1.0, max(0.0, 1 - variance))


def _magnitudes(snr: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean SNR and the probability of slices that hold equal shares of the summed SNR."""
    order = np.argsort(snr)
    moment = np.append(0.0, np.cumsum((weight * snr)[order]))
    cuts = np.linspace(0, moment[-1], _MAGNITUDES + 1)
    inner = np.interp(cuts[1:-1], moment, np.append(0.0, np.cumsum(weight[order])))
    share = np.maximum(np.diff(np.concatenate([[0.0], inner, [1.0]])), 1e-12)
    return np.diff(cuts) / share, share
