"""The phase by which a delay multiplies a spectrum."""

import math

import numpy as np


def time_shift(delay: float, lowest: float, spacing: float, count: int) -> np.ndarray:
    """``exp(-2 pi i f delay)`` at ``count`` evenly spaced frequencies, from the ``lowest``.

    It is an outer product, which takes 2 sqrt(count) exponentials and not ``count``.
    """
    side = math.isqrt(count) + 1
    steps = (-2j * math.pi * delay * spacing) * np.arange(side)
    coarse = np.exp(side * steps - 2j * math.pi * delay * lowest)
    return np.multiply.outer(coarse, np.exp(steps)).ravel()[:count]
