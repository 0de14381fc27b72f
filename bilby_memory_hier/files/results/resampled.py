"""Detect SNR columns that bilby's ``reweight`` has left out of date.

It resamples to a new prior or likelihood, and replaces ``log_likelihood``. It keeps the record of
the old likelihood and, unless it is given a conversion function, the old SNRs.
"""

import numpy as np

from .analysis import Analysis
from .weights import RESAMPLED_KEY

# The median error in the log likelihood that still counts as the same likelihood.
_TOLERANCE = 0.05
_FEWEST_TO_FIT = 12


def likelihood_may_differ(analysis: Analysis) -> bool:
    """Whether bilby's ``reweight`` may have moved the samples to a likelihood of its own."""
    if not analysis.meta(RESAMPLED_KEY):
        return False
    stored = analysis.posterior().usable("log_likelihood")
    sampled = analysis.sampled_log_likelihoods()
    return stored is None or not np.isin(stored, sampled).all()


def snrs_are_stale(analysis: Analysis) -> bool:
    """Whether ``reweight`` left log likelihoods that do not follow from the stored SNRs.

    A likelihood that was marginalised over time never does, and so counts as stale.
    """
    # bilby_pipe's own reweighting step makes the SNRs again.
    if analysis.meta("reweighting_configuration") or not likelihood_may_differ(analysis):
        return False
    posterior = analysis.posterior()
    stored = posterior.usable("log_likelihood")
    snrs = [pair for pair in map(posterior.snrs, posterior.detectors) if pair is not None]
    if stored is None or not snrs:
        return bool(snrs)
    power = sum(optimal**2 for optimal, _ in snrs)
    overlap = sum(optimal * matched for optimal, matched in snrs)
    distance = posterior.usable("luminosity_distance")
    with np.errstate(all="ignore"):
        # To leading order, marginalising over phase takes the modulus, and costs half its log.
        for match, cost in ((np.real(overlap), 0), (np.abs(overlap), np.log(np.abs(overlap)) / 2)):
            if _is_smooth(stored + cost - (match - power / 2)):
                return False
            if distance is not None and len(stored) >= _FEWEST_TO_FIT:
                # Marginalising over distance leaves the peak, its width, and the prior there.
                snr, best_distance = match / np.sqrt(power), distance * power / match
                if _is_smooth(stored + cost - snr**2 / 2 + np.log(snr), np.log(best_distance)):
                    return False
    return True


def _is_smooth(values: np.ndarray, against: np.ndarray | None = None) -> bool:
    """Whether the values are a constant, or a parabola in ``against``."""
    known = np.isfinite(values if against is None else values + against)
    if known.sum() <= len(values) / 2:
        return False
    values = values[known]
    if against is not None:
        basis = np.vander(against[known] - against[known].mean(), 3)
        values = values - basis @ np.linalg.lstsq(basis, values, rcond=None)[0]
    return bool(np.median(np.abs(values - np.median(values))) < _TOLERANCE)
