"""Quantiles of a weighted sum of Gaussians, without drawing from it."""

import math

import numpy as np
from scipy.special import ndtr


class GaussianSum:
    """``p(x) = sum_k weight_k N(x | mean_k, width_k)``. The weights are equal unless given."""

    def __init__(self, mean: np.ndarray, width: np.ndarray, weight: np.ndarray | None = None):
        self._mean, self._inverse_width = mean, 1 / np.maximum(width, 1e-100)
        self._weight = np.full(len(mean), 1 / len(mean)) if weight is None else weight

    def _distance(self, value: float) -> np.ndarray:
        return np.clip((value - self._mean) * self._inverse_width, -9.0, 9.0)

    def cdf(self, value: float) -> float:
        return float(self._weight @ ndtr(self._distance(value)))

    def quantile(self, probability: float, guess: float = 0.0) -> float:
        """Newton's method, with bisection wherever a step leaves the bracket."""
        reach = 9 / self._inverse_width.min()
        low, high = self._mean.min() - reach, self._mean.max() + reach
        heights = self._weight * self._inverse_width / math.sqrt(2 * math.pi)
        value = min(max(guess, low), high)
        for _ in range(200):
            distance = self._distance(value)
            shortfall = probability - self._weight @ ndtr(distance)
            low, high = (value, high) if shortfall > 0 else (low, value)
            step = shortfall / (heights @ np.exp(distance**2 / -2))
            if abs(shortfall) < 1e-4 and low <= value + step <= high:
                return float(value + step)
            value = value + step if low < value + step < high else (low + high) / 2
        return float(value)
