"""Highest-density regions of (mu_memory, sigma_memory), and where GR and no memory lie."""

import math
from typing import NamedTuple

import numpy as np

from ...core.columns import is_proxy
from ...files.fit_summary import Verdict, Verdicts
from ..bounds import MemoryBounds
from ..memory_fit import MemoryFit

# The probability within 1, 2 and 3 standard deviations of a Gaussian.
ENCLOSED = tuple(math.erf(count / math.sqrt(2)) for count in (1, 2, 3))
# mu_memory under general relativity, and with no memory.
_HYPOTHESES = np.array([1.0, 0.0])


class Contours(NamedTuple):
    mu: np.ndarray
    sigma: np.ndarray
    log_density: np.ndarray  # (mu, sigma), up to a constant
    thresholds: np.ndarray  # the log density at the rim of each region in ENCLOSED


def grid_regions(fit: MemoryFit) -> tuple[Contours, Verdicts]:
    """The contours of a fit, and its verdict on each hypothesis."""
    posterior = fit.posterior
    mu, sigma, mass = posterior.cell_probabilities(8)
    log_density = np.log(mass / np.outer(mu.weights, sigma.weights))
    ranking = _Ranking(log_density, mass)
    at_points = fit.grid.log_likelihoods(_HYPOTHESES, np.zeros(1))
    verdicts = ranking.verdicts(at_points[:, 0] - posterior.log_integral, fit.bounds)
    if is_proxy(fit.template):
        verdicts["general_relativity"] = Verdict(credible_level=None, allowed=None)
    return _contours(mu.edges, sigma.edges, log_density, ranking), verdicts


class _Ranking:
    """The probability that lies at higher density than a given one."""

    def __init__(self, log_density: np.ndarray, mass: np.ndarray) -> None:
        order = np.argsort(-log_density, axis=None)
        self._depth = -log_density.ravel()[order]
        self._enclosed = np.append(0.0, np.cumsum(mass.ravel()[order]))

    def thresholds(self) -> np.ndarray:
        return -self._depth[np.searchsorted(self._enclosed, ENCLOSED) - 1]

    def verdicts(self, log_densities: np.ndarray, bounds: MemoryBounds) -> Verdicts:
        # The margin keeps rounding from ranking the points of a flat posterior.
        levels = self._enclosed[np.searchsorted(self._depth, -log_densities - 1e-6)]
        gr, none = (
            Verdict(credible_level=level, allowed=level <= ENCLOSED[-1])
            if bounds.mu[0] <= mu <= bounds.mu[1] and bounds.sigma[0] == 0
            else Verdict(credible_level=None, allowed=None)
            for mu, level in zip(_HYPOTHESES, levels.clip(0, 1).tolist(), strict=True)
        )
        return {"general_relativity": gr, "no_memory": none}


def _contours(
    mu_edges: np.ndarray, sigma_edges: np.ndarray, log_density: np.ndarray, ranking: _Ranking
) -> Contours:
    """The density at the cells' centres, extended to the edges so that contours reach them."""
    mu, sigma = (
        np.concatenate([edges[:1], (edges[1:] + edges[:-1]) / 2, edges[-1:]])
        for edges in (mu_edges, sigma_edges)
    )
    return Contours(mu, sigma, np.pad(log_density, 1, mode="edge"), ranking.thresholds())
