"""What noise alone gives, from time slides.

A sample's score at the lag t is the overlap of its residual r with its memory m, delayed by t::

    z_s(t) = <m_s delayed by t | r_s>

Away from the merger that is noise, of variance ``rho_s**2 = <m_s|m_s>`` if the PSD is right. An
event's statistic is the weighted mean of ``z_s``, which at zero lag is the slope of its log
likelihood at A = 0. A catalog's is the sum over its events.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

# The chance that noise which matches its PSD fails one test: of a variance, or for a glitch.
FALSE_ALARM_PROBABILITY = 1e-4
# Thousands of events resolve a smaller error than this, which would not move their fit.
_SMALLEST_FLAGGED = 0.01
# Below this variance the residuals are a zero-noise injection's, and are no background.
_NOISELESS = 0.1

CATALOG_SLIDES = 100_000


class Slides(NamedTuple):
    """One event's time slides, for one template.

    Attributes
    ----------
    step, lags, scores
        The statistic is ``scores`` at the times ``step * lags``, in seconds.
    zero_lag
        The statistic of the same samples, unslid.
    samples, effective_samples, sample_spread
        Their number, their effective number, and the standard deviation of their ``z_s(0)``.
    variance
        The mean of ``z_s(t)**2`` over lags and samples, divided by that of ``rho_s**2``.
    trials
        The number of independent lags that would measure the variance as well.
    loudest, loudest_time
        The root of that ratio at the one lag where it is largest, and that lag in seconds.
    """

    step: float
    lags: np.ndarray
    scores: np.ndarray
    zero_lag: float
    samples: int
    effective_samples: float
    sample_spread: float
    variance: float
    trials: float
    loudest: float
    loudest_time: float

    @property
    def has_glitch(self) -> bool:
        """Whether one lag is louder than Gaussian noise allows, which the variance may not show."""
        # An average over samples has a shorter tail than one sample's chi-squared.
        return bool(self.loudest**2 > chdtri(1, FALSE_ALARM_PROBABILITY / len(self.lags)))

    @property
    def is_flagged(self) -> bool:
        """Whether the noise is not what the PSD says, by its variance or by a glitch."""
        return noise_differs(self.variance, self.trials) or self.has_glitch


def variance_limits(trials: float) -> tuple[float, float]:
    """The range of variances that is not flagged, given that trials * variance is chi-squared."""
    tail = FALSE_ALARM_PROBABILITY / 2
    low, high = (float(chdtri(trials, above)) / trials for above in (1 - tail, tail))
    return min(low, 1 - _SMALLEST_FLAGGED), max(high, 1 + _SMALLEST_FLAGGED)


def is_noiseless(variance: float) -> bool:
    """Whether the slides show next to no noise, as for an injection in zero noise."""
    return variance < _NOISELESS


def noise_differs(variance: float, trials: float) -> bool:
    """Whether there is noise, and its variance is not what the PSD says."""
    low, high = variance_limits(trials)
    return not (is_noiseless(variance) or low <= variance <= high)


class CatalogSlides(NamedTuple):
    """A catalog's statistic at zero lag, and in slides that draw a lag for each event.

    ``alone`` never draws zero lag. ``with_zero_lag`` takes it as one more trial of each event.
    """

    zero_lag: float
    alone: np.ndarray
    with_zero_lag: np.ndarray
    p_value: float


def combine_slides(events: Sequence[Slides], seed: int) -> CatalogSlides:
    """The chance that noise alone gives a statistic as high as the catalog's.

    With no memory, zero lag is one more of an event's trials. Drawing it with the rest keeps the
    p-value within what the slides can show: one loud event cannot go below about 1 / trials.
    """
    rng = np.random.default_rng(seed)
    alone, with_zero_lag = np.zeros((2, CATALOG_SLIDES))
    all_at_zero = 1.0
    for event in sorted(events, key=lambda each: (each.zero_lag, each.scores.tobytes())):
        # Measured from zero lag, so that a slide which draws it for every event ties exactly.
        excess = event.scores - event.zero_lag
        drawn = excess[rng.integers(len(excess), size=CATALOG_SLIDES)]
        alone += drawn
        chance = 1 / (event.trials + 1)
        drawn[rng.choice(CATALOG_SLIDES, rng.binomial(CATALOG_SLIDES, chance), replace=False)] = 0
        with_zero_lag += drawn
        all_at_zero *= chance
    zero_lag = math.fsum(event.zero_lag for event in events)
    p_value = (1 + int(np.count_nonzero(with_zero_lag >= 0))) / (1 + CATALOG_SLIDES)
    return CatalogSlides(
        zero_lag, alone + zero_lag, with_zero_lag + zero_lag, max(p_value, all_at_zero)
    )
