"""Importance sampling: whether samples drawn without memory can stand for a posterior with it."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .arrays import Array

# Below this the Monte Carlo error of a log Bayes factor is over about 0.1.
MIN_EFFECTIVE_SAMPLES = 50
MAX_PARETO_K = 0.7
_FEWEST_FOR_A_TAIL = 25


def _relative_weights(log_weights: np.ndarray) -> np.ndarray:
    return np.exp(np.asarray(log_weights, dtype=float) - np.max(log_weights))


def log_mean_weight(log_weights: np.ndarray) -> float:
    """``log mean(w)``, the log Bayes factor that the weights estimate."""
    return float(np.max(log_weights) + np.log(np.mean(_relative_weights(log_weights))))


def log_effective_samples(log_sum: Array, log_sum_of_squares: Array) -> Array:
    """The log of Kish's effective sample size, ``sum(w)**2 / sum(w**2)``, on any array library."""
    return 2 * log_sum - log_sum_of_squares


def effective_count(weights: np.ndarray) -> float:
    """Kish's effective sample size. Equal weights give exactly their number, and zeros give 0."""
    if not (largest := weights.max()):
        return 0.0
    weights = weights / largest
    return float(weights.sum() ** 2 / (weights @ weights))


def effective_sample_size(log_weights: np.ndarray) -> float:
    """The same, from log weights."""
    return effective_count(_relative_weights(log_weights))


def pareto_k(log_weights: np.ndarray) -> float:
    """The shape of a generalised Pareto fit to the largest weights (arXiv:1507.02646).

    NaN where there is no tail to fit: too few samples, ties, or all the weight in a few.
    """
    from arviz_stats.base import array_stats  # a second to import

    weights = np.sort(_relative_weights(log_weights))
    count = len(weights)
    if count < _FEWEST_FOR_A_TAIL:
        return math.nan
    tail = int(min(count / 5, 3 * math.sqrt(count)))
    quartile, spread = weights[-tail + tail // 4] - weights[-tail - 1], 1 - weights[-tail]
    if quartile < 1e-30 or spread < 1e-12:
        return math.nan
    with np.errstate(all="ignore"):
        shape = array_stats.pareto_khat(weights[np.newaxis], r_eff=1.0, tail="right")
    return float(shape)


@dataclass(frozen=True)
class ReweightingHealth:
    """Whether importance weights can be trusted.

    They can if their effective sample size is at least half of the samples, or else at least 50
    with a Pareto k of at most 0.7. k ignores the weights' scale, so on its own it would reject
    weights that hardly differ from 1.
    """

    log_weights: np.ndarray = field(repr=False)

    @cached_property
    def effective_samples(self) -> float:
        return effective_sample_size(self.log_weights)

    @cached_property
    def pareto_k(self) -> float:
        return pareto_k(self.log_weights)

    @property
    def trustworthy(self) -> bool:
        return self.effective_samples >= len(self.log_weights) / 2 or (
            self.effective_samples >= MIN_EFFECTIVE_SAMPLES and not self.pareto_k > MAX_PARETO_K
        )
