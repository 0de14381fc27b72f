"""Table 1's priors as the unit cube that the samplers explore, less anything held fixed."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.errors import InputError
from ...core.joint.engines import Problem
from ...core.joint.normalisation import HYPERPARAMETERS, MEMORY_NAMES
from ..bounds import MemoryBounds
from ..priors import uniform_ranges, with_shares

# These axes are linear in asinh(value / scale). The likelihood changes fastest at small widths,
# and the memory's bounds can be 1e15 times wider than its posterior.
_SCALES = {"sigpp_1": 1.0, "sigpp_2": 2.0, "sigma_spin": 0.2}


def memory_scale(problem: Problem) -> float:
    """Twice the least error that the catalog could have on ``mu_memory``, and at least 1.

    A scale far below the posterior's width would split it into two peaks, one of each sign.
    """
    events = problem.events
    assert events.memory is not None
    precisions = [
        events.memory[1, events.layout.slots(i)].mean() for i in range(len(events.inside))
    ]
    return max(1.0, 2 / math.sqrt(sum(precisions) + 1e-40))


class Hyperspace:
    def __init__(
        self, bounds: MemoryBounds, fixed: Mapping[str, float], memory_scale: float = 1.0
    ) -> None:
        ranges = uniform_ranges(bounds)
        allowed = [name for name in HYPERPARAMETERS if name in ranges]
        unknown = [name for name in fixed if name not in allowed]
        if unknown:
            raise InputError(f"Cannot fix {', '.join(unknown)}. Choose from {', '.join(allowed)}.")
        self.bounds, self.fixed = bounds, {name: float(value) for name, value in fixed.items()}
        self.names = [name for name in ranges if name not in fixed]
        scales = _SCALES | dict.fromkeys(MEMORY_NAMES, memory_scale)
        self._warped = np.isin(self.names, list(scales))
        self._scale = np.array([scales.get(name, 1.0) for name in self.names])
        limits = np.array([ranges[name] for name in self.names]).T / self._scale
        self._low, high = np.where(self._warped, np.arcsinh(limits), limits)
        self._length = high - self._low
        self._log_scale = math.fsum(np.log(self._length / (limits[1] - limits[0])))

    def at(self, xp: Any, unit: Array) -> tuple[dict[str, Array], Array]:
        """The hyperparameters and the log prior density, at points whose last axis is ``names``."""
        point = self._low + self._length * unit
        angle = xp.where(self._warped, point, 0.0)
        values = (self._scale * xp.where(self._warped, xp.sinh(angle), point)).T
        log_prior = xp.log(xp.cosh(angle)).sum(axis=-1) + self._log_scale
        return with_shares(dict(zip(self.names, values, strict=True))) | self.fixed, log_prior

    def table(self, unit: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(self.at(np, unit)[0])[list(HYPERPARAMETERS)]
