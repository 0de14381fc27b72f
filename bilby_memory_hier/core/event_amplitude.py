"""What one event alone says about its memory amplitude A."""

import math
from typing import TypedDict

import numpy as np
from scipy.special import log_ndtr

from .amplitude import log_memory_factor
from .importance import ReweightingHealth, effective_sample_size
from .quadrature.mixture import Mixture
from .quadrature.posterior import Interval, interval
from .signs import fit_lobes, sign_balance

# If the two lobes of mu_s / sigma_s are this many of their widths from zero, counting the signs of
# mu_s gives the true balance to 5%.
_LOBES_APART = 2.0
# A term wider than this many times the bounds is flat to 1e-8, and is narrowed to that width.
_WIDEST = 1e4


class EventAmplitude(TypedDict):
    amplitude: Interval
    probability_positive: float
    sign_balance: float
    signs_told: bool


def event_amplitude(
    samples: Mixture, bounds: tuple[float, float], compressed: Mixture | None = None
) -> EventAmplitude:
    """One event's posterior on A, under a flat prior, and its balance of signs.

    ::

        p(A) ~ sum_s exp(log_weight_s + A score_s - A**2 precision_s / 2)

    Parameters
    ----------
    samples
        One term for each sample, with finite scores. The weights need not be normalised.
    bounds
        The lower and upper limits of the prior on A.
    compressed
        Fewer terms with the same likelihood within the bounds, if they are at hand.

    Returns
    -------
    dict
        ``amplitude`` has the ``median``, ``lower`` (16%) and ``upper`` (84%) points, and
        ``probability_positive`` is P(A > 0). ``sign_balance`` is the weight of the samples whose
        ``mu_s`` has the commoner sign, less that of the others: 1 if all agree, 0 if they split
        evenly. ``signs_told`` is False where the noise has put ``mu_s / sigma_s`` so near zero
        that the two signs overlap. The balance is then only a lower limit.
    """
    posterior = AmplitudePosterior(samples if compressed is None else compressed, bounds)
    return {
        "amplitude": interval(posterior.quantile),
        "probability_positive": 1 - posterior.cdf(0.0),
        "sign_balance": sign_balance(samples),
        "signs_told": fit_lobes(samples).separation > _LOBES_APART,
    }


class AmplitudePosterior:
    """A sum of Gaussians in A, cut at the bounds and integrated in closed form."""

    def __init__(self, terms: Mixture, bounds: tuple[float, float]) -> None:
        self._low, self._high = bounds
        self._snr = np.sqrt(np.maximum(terms.precision, (_WIDEST * max(map(abs, bounds))) ** -2))
        self._ratio = terms.score / self._snr
        # Each term is integrated from the tail in which the bounds lie, where nothing cancels.
        self._side = np.where(self._snr * (self._low + self._high) / 2 > self._ratio, -1.0, 1.0)
        self._log_area = terms.log_weight + self._ratio**2 / 2 - np.log(self._snr)
        low, high = self._log_tails(self._low), self._log_tails(self._high)
        self._log_area -= np.maximum(low, high).max()
        self._start = np.exp(self._log_tails(self._low))
        self._total = self._mass_below(self._high)

    def _log_tails(self, value: float) -> np.ndarray:
        return self._log_area + log_ndtr(self._side * (self._snr * value - self._ratio))

    def _mass_below(self, value: float) -> float:
        return float(self._side @ (np.exp(self._log_tails(value)) - self._start))

    def cdf(self, value: float) -> float:
        value = min(max(value, self._low), self._high)
        return min(1.0, max(0.0, self._mass_below(value) / self._total))

    def quantile(self, probability: float) -> float:
        from scipy.optimize import brentq

        # In asinh(A / scale) the search is short even where the bounds dwarf the posterior.
        scale = min(1 / self._snr.max(), self._high - self._low)
        low, high = (math.asinh(bound / scale) for bound in (self._low, self._high))
        root = brentq(lambda x: self.cdf(scale * math.sinh(x)) - probability, low, high, xtol=1e-10)
        return scale * math.sinh(root)


def reaches_no_memory(samples: Mixture) -> bool:
    """Whether enough samples count at A = 0 for a Bayes factor against no memory.

    A loud event that sampled A has few there, and its Bayes factor would be far too high. Weights
    that are as uneven at A = 1 are not held against it, since they act on both sums.
    """
    at_zero = ReweightingHealth(samples.log_weight)
    if at_zero.trustworthy:
        return True
    at_one = samples.log_weight + log_memory_factor(samples.score, samples.precision, 1, 0)
    return at_zero.effective_samples > effective_sample_size(at_one) / 2
