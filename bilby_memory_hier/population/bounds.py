"""The flat priors on the memory hyperparameters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..core.errors import InputError

# Squares of the bounds enter the likelihood, and face-on samples reach 1e15.
_LARGEST = 1e20


@dataclass(frozen=True)
class MemoryBounds:
    """The flat priors on the memory's population.

    Parameters
    ----------
    mu, sigma : tuple of float
        The lower and upper limits of ``mu_memory`` and of ``sigma_memory``.
    """

    mu: tuple[float, float] = (-100.0, 100.0)
    sigma: tuple[float, float] = (0.0, 100.0)

    def __post_init__(self) -> None:
        for name in ("mu", "sigma"):
            limits = tuple(float(limit) for limit in getattr(self, name))
            if len(limits) != 2 or not -_LARGEST <= limits[0] < limits[1] <= _LARGEST:
                raise InputError(
                    f"The bounds of {name}_memory are {limits}. Give a lower and then a higher "
                    f"number, each within ±{_LARGEST:g}."
                )
            object.__setattr__(self, name, limits)
        if self.sigma[0] < 0:
            raise InputError(
                f"The lower bound of sigma_memory is {self.sigma[0]:g}. A width cannot be negative."
            )

    @classmethod
    def scaled(cls, posteriors: Sequence[Any], template: Any = "completed") -> "MemoryBounds":
        """Table 1's bounds: up to 1.5 times the largest ``abs(mu_s)`` of any sample.

        Samples so light that resampling would not draw them do not count.

        Parameters
        ----------
        posteriors : list of pandas.DataFrame
            The events, as for `fit_memory`.
        template : str or Template
            The template whose columns are used.

        Returns
        -------
        MemoryBounds
        """
        # The commands import this module before they read their options.
        import numpy as np

        from ..core.weights import weighted_quantile
        from .event_samples import event_samples

        largest = 0.0
        for event in event_samples(posteriors, template=template):
            # Half of the weight that one of as many equal samples would have.
            negligible = (event.shares() ** 2).sum() / 2
            size = np.abs(event.score / event.precision)
            largest = max(largest, weighted_quantile(size, 1 - negligible, event.log_weight))
        return cls(mu=(-1.5 * largest, 1.5 * largest), sigma=(0.0, 1.5 * largest))

    def doubled(self) -> "MemoryBounds":
        """These bounds with each range twice as long. ``sigma`` stays at 0 or above."""
        (low, high), (least, most) = self.mu, self.sigma
        pad = (high - low) / 2
        floor = max(0.0, least - (most - least) / 2)
        return MemoryBounds(
            mu=(max(low - pad, -_LARGEST), min(high + pad, _LARGEST)),
            sigma=(floor, min(floor + 2 * (most - least), _LARGEST)),
        )

    def as_dict(self) -> dict[str, list[float]]:
        """The ranges under their parameters' names, as a summary has them."""
        return {"mu_memory": list(self.mu), "sigma_memory": list(self.sigma)}

    @property
    def log_area(self) -> float:
        """The log of the priors' area, which is minus the log of their density."""
        return math.log((self.mu[1] - self.mu[0]) * (self.sigma[1] - self.sigma[0]))


DEFAULT_BOUNDS = MemoryBounds()
