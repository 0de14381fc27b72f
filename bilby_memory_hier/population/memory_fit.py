"""The memory-only fit: the posterior of (mu_memory, sigma_memory), integrated on a grid.

With each event's astrophysical prior left as it was, Eqs. 23 and 24 become::

    log L(mu, sigma) = sum_events log mean_samples F(mu, sigma)
"""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..core.quadrature.compression import compress
from ..core.quadrature.grid import LikelihoodGrid
from ..core.quadrature.mixture import Mixture
from ..core.quadrature.posterior import PARAMETERS
from ..files.fit_summary import GridSummary
from .bounds import DEFAULT_BOUNDS, MemoryBounds
from .event_samples import event_samples

_DRAWS = 10_000


class MemoryFit:
    """The posterior of ``mu_memory``, ``sigma_memory`` and a new event's ``amplitude``."""

    def __init__(self, events: Sequence[Mixture], bounds: MemoryBounds, seed: int = 0) -> None:
        self.events, self.bounds, self.seed = events, bounds, seed
        self.mixtures = [compress(event, bounds.mu, bounds.sigma[1]) for event in events]
        self.grid = LikelihoodGrid(self.mixtures, bounds.mu, bounds.sigma)
        self.posterior = self.grid.posterior()

    def cdf(self, name: str, value: float) -> float:
        """The posterior probability that the named quantity is below ``value``."""
        return self.posterior.cdf(name, value)

    def quantile(self, name: str, probability: float) -> float:
        return self.posterior.quantile(name, probability)

    @property
    def log_bayes_factor(self) -> float:
        """Of this population model, with these bounds, to no memory."""
        return self.posterior.log_integral - self.bounds.log_area

    @property
    def edges(self) -> list[str]:
        """The bounds that the posterior reaches. sigma_memory = 0 is not one: it is physical."""
        return self.posterior.edges_reached()

    @cached_property
    def samples(self) -> pd.DataFrame:
        """Seeded draws, for plotting. No quantile that the fit reports comes from them."""
        return pd.DataFrame(self.posterior.draws(_DRAWS, np.random.default_rng(self.seed)))

    @cached_property
    def summary(self) -> GridSummary:
        """The median, ``lower`` (16%) and ``upper`` (84%) of each quantity, and the priors."""
        return {
            "n_events": len(self.events),
            **self.posterior.intervals(),
            "log_bayes_factor": self.log_bayes_factor,
            "bounds": {f"{name}_memory": list(pair) for name, pair in asdict(self.bounds).items()},
            "edges": self.edges,
        }

    def __repr__(self) -> str:
        lines = [f"Memory-only fit of {len(self.events)} events (median, 16% and 84%)"]
        for name in PARAMETERS:
            lines.append(
                "{}: {median:.5g} [{lower:.5g}, {upper:.5g}]".format(name, **self.summary[name])
            )
        lines += [f"The posterior reaches the prior's edge at {edge}." for edge in self.edges]
        return "\n".join(lines)


def fit_memory(
    posteriors: Sequence[Any], bounds: MemoryBounds = DEFAULT_BOUNDS, *, seed: int = 0
) -> MemoryFit:
    """Fit every sample of every event, under flat priors within ``bounds``.

    Each posterior is a DataFrame, or a dict of arrays, with the memory columns.
    ``seed`` affects only ``MemoryFit.samples``.
    """
    return MemoryFit(event_samples(posteriors), bounds, seed)
