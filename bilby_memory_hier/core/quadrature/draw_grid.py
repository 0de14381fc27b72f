"""The grid for a likelihood that is summed over draws of the population.

::

    L(mu, sigma) = sum_d weight_d prod_i L_id(mu, sigma)
"""

import copy
import sys
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from scipy.special import logsumexp, ndtr, softmax

from .draws import DrawnMixture, catalog_log_likelihoods, draw_log_likelihoods
from .grid import Combination, LikelihoodGrid
from .mixture import even_slices
from .posterior import AMPLITUDE, LEVELS, MU, PARAMETERS, SIGMA, GridPosterior

# A change of catalog needs fewer draws than the headline: its two posteriors share their noise.
_DRAWS_FOR_CATALOGS = 256
_CELLS = 3
_VALUES_AT_ONCE = 2**21


class DrawGrid(LikelihoodGrid):
    """The table has a row for each draw. ``log_weights`` may be changed at any time."""

    # No event's row is kept, so each further batch of catalogs would compute them all again.
    catalogs_at_once = sys.maxsize

    def __init__(
        self,
        events: Sequence[DrawnMixture],
        log_weights: np.ndarray,
        mu: tuple[float, float],
        sigma: tuple[float, float],
    ) -> None:
        self._events, self.log_weights = events, log_weights
        precisions = np.array([event.terms.precision.max() for event in events])
        self._start(partial(draw_log_likelihoods, events), precisions, mu, sigma)

    def _total(self, table: np.ndarray) -> np.ndarray:
        return logsumexp(table + self.log_weights[:, None, None], axis=0, keepdims=True)

    def draw_shares(self, mu: float, sigma: float) -> np.ndarray:
        """Each draw's share of the likelihood at one point."""
        return softmax(self._rows(np.array([mu]), np.array([sigma]))[:, 0, 0] + self.log_weights)

    def posteriors(self, combine: Combination) -> Iterator[GridPosterior]:
        """Each catalog has its own sum over the draws, so the population is never held fixed."""
        posterior = Conditionals(self, self.posterior()).draw_probabilities
        kept, weights = resampled(posterior, _DRAWS_FOR_CATALOGS)
        events = [event._replace(shares=event.shares[kept]) for event in self._events]
        log_weights = self.log_weights[kept] + np.log(weights / posterior[kept])
        catalogs = copy.copy(self)
        catalogs._rows = partial(catalog_log_likelihoods, events, log_weights, combine)
        catalogs.table = catalogs._rows(self.mu.nodes, self.sigma.nodes)
        return LikelihoodGrid.posteriors(catalogs, np.asarray)


def resampled(probabilities: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """At most so many of the draws, by systematic resampling, and weights that sum to 1."""
    if np.count_nonzero(probabilities) <= most:
        return np.flatnonzero(probabilities), probabilities[probabilities > 0]
    chosen = np.searchsorted(np.cumsum(probabilities), (np.arange(most) + 0.5) / most)
    kept, counts = np.unique(chosen, return_counts=True)
    return kept, counts / most


class Conditionals:
    """The joint posterior of the draw and of (mu, sigma), on cells that cover the posterior."""

    def __init__(self, grid: DrawGrid, posterior: GridPosterior) -> None:
        self._posterior = posterior
        self._mu, self._sigma, self._mass = posterior.cell_probabilities(_CELLS)
        logs = grid.table - posterior.log_likelihood
        by_sigma = np.moveaxis(logs @ self._sigma.interpolation.T, 0, -1)
        # p(draw | cell), as (mu, sigma, draws).
        self._given = np.empty((*self._mass.shape, len(logs)), dtype=np.float32)
        for rows in even_slices(len(self._mass), _VALUES_AT_ONCE // self._given[0].size):
            values = np.tensordot(self._mu.interpolation[rows], by_sigma, 1) + grid.log_weights
            values -= values.max(axis=2, keepdims=True)
            self._given[rows] = softmax(values.clip(min=-60.0), axis=2)
        found = self._means(np.ones((1, *self._mass.shape)))[0] * (grid.log_weights > -np.inf)
        self.draw_probabilities = found / found.sum()

    def _means(self, values: np.ndarray) -> np.ndarray:
        """For each function on the cells, each draw's part of its posterior mean."""
        return np.einsum("fms,msd->fd", values * self._mass, self._given)

    def given(self, mu: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        """p(draw | mu, sigma) for pairs of values, as (pairs, draws)."""
        rows, columns = (
            np.searchsorted(rule.edges[1:-1], values)
            for rule, values in ((self._mu, mu), (self._sigma, sigma))
        )
        return self._given[rows, columns]

    def pulls(self) -> np.ndarray:
        """How far each quantile moves with each draw's log weight, as (PARAMETERS, LEVELS, draws).

        That is the draw's part of ``-Cov(1[x < x_q], 1) / p(x_q)``.
        """
        posterior, step = self._posterior, 0.04
        pulls = np.zeros((len(PARAMETERS), len(LEVELS), self._given.shape[2]))
        for name, rows in zip(PARAMETERS, pulls, strict=True):
            for level, row in zip(LEVELS.values(), rows, strict=True):
                below = self._share_below(name, posterior.quantile(name, level))
                low, high = (posterior.quantile(name, level + sign * step) for sign in (-1, 1))
                centred = (below * self._mass).sum() - below
                row[:] = self._means(centred[None])[0] * (high - low) / (2 * step)
        return pulls

    def _share_below(self, name: str, value: float) -> np.ndarray:
        mu, sigma = self._mu, self._sigma
        if name == AMPLITUDE:
            width = np.hypot(sigma.points, mu.weights[:, None] / 12**0.5)
            return ndtr((value - mu.points[:, None]) / width)
        rule = {MU: mu, SIGMA: sigma}[name]
        share = ((value - rule.points) / rule.weights + 0.5).clip(0, 1)
        return np.broadcast_to(share[:, None] if name == MU else share, self._mass.shape)
