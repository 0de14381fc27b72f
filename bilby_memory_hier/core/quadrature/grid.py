"""A table of every event's log likelihood, on a grid that finds the posterior itself.

A catalog is a weighted sum of the table's events. So one table serves the fit, its
leave-one-out and bootstrap variants, and simulated catalogs; each refines it where it
has posterior mass.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ..errors import InputError
from .axis import Axis
from .mixture import Mixture, MixtureSet
from .posterior import Accuracy, GridPosterior

MAX_NODES = 1500
# The search for hidden modes is pessimistic where only a few samples are narrow.
_MODE_SEARCH_POINTS = 256
_LOG_MODE_MASS = np.log(1e-4)

# Turns an (events, ...) table into a (catalogs, ...) one, linearly.
Combination = Callable[[np.ndarray], np.ndarray]
# Gives a table's rows at values of mu and of sigma, as (rows, mu, sigma).
Rows = Callable[[np.ndarray, np.ndarray], np.ndarray]


HEADLINE = Accuracy(2e-5, 16, 1)
ENSEMBLE = Accuracy(1e-3, 8, 4)


class LikelihoodGrid:
    """``table[i, j, k]`` is event i's log likelihood at ``mu.nodes[j]`` and ``sigma.nodes[k]``."""

    # How many catalogs a caller should ask for together.
    catalogs_at_once = 128

    def __init__(
        self, mixtures: Sequence[Mixture], mu: tuple[float, float], sigma: tuple[float, float]
    ) -> None:
        events = MixtureSet(mixtures)
        self._start(events.log_likelihoods, events.precisions, mu, sigma)

    def _start(
        self,
        rows: Rows,
        precisions: np.ndarray,
        mu: tuple[float, float],
        sigma: tuple[float, float],
    ) -> None:
        """``precisions`` has the largest of each event's terms."""
        self._rows, self._precisions = rows, precisions
        narrowest = max(precisions.max(), max(mu[1] - mu[0], sigma[1]) ** -2) ** -0.5
        self.mu = Axis.around_zero(*mu, narrowest / 2)
        self.sigma = Axis.logarithmic(*sigma, narrowest)
        self.table = rows(self.mu.nodes, self.sigma.nodes)

    def _total(self, table: np.ndarray) -> np.ndarray:
        return table.sum(axis=0, keepdims=True)

    def log_likelihoods(self, mu: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        """The whole catalog's log likelihood at any values, as (mu, sigma)."""
        return self._total(self._rows(mu, sigma))[0]

    def posterior(self) -> GridPosterior:
        """The posterior of the catalog that has each event once."""
        while True:
            (posterior,) = self._resolved(self._total, HEADLINE)
            hiding = self._hidden_modes(posterior)
            if not hiding.any():
                return posterior
            self._split(hiding, np.zeros(len(self.sigma.midpoints), dtype=bool))

    def posteriors(self, combine: Combination) -> Iterator[GridPosterior]:
        """The posteriors of several catalogs, once the grid resolves them all."""
        return self._resolved(combine, ENSEMBLE)

    def _resolved(self, combine: Combination, accuracy: Accuracy) -> Iterator[GridPosterior]:
        while True:
            totals = combine(self.table)
            along_mu, along_sigma = self._unresolved(totals, accuracy)
            if not (along_mu.any() or along_sigma.any()):
                mu, sigma = self.mu, self.sigma
                return (GridPosterior(mu, sigma, total, accuracy) for total in totals)
            # Until the nodes close in on mu, the best sigma is only their distance from it.
            self._split(along_mu, along_sigma & (not along_mu.any()))

    def weighted_posteriors(self, counts: np.ndarray) -> Iterator[GridPosterior]:
        """The posteriors of catalogs that hold event i ``counts[catalog, i]`` times."""
        return self.posteriors(lambda table: np.tensordot(counts.astype(table.dtype), table, 1))

    def crop(self, posteriors: Sequence[GridPosterior]) -> None:
        """Forget the region in which none of these posteriors has mass."""
        mu, sigma = (
            slice(
                max(0, min(posterior.support[side].start for posterior in posteriors) - 3),
                max(posterior.support[side].stop for posterior in posteriors) + 4,
            )
            for side in (0, 1)
        )
        self.mu = Axis(self.mu.nodes[mu])
        self.sigma = Axis(self.sigma.nodes[sigma], self.sigma.scale)
        self.table = np.ascontiguousarray(self.table[:, mu, sigma])

    def _unresolved(self, totals: np.ndarray, accuracy: Accuracy) -> tuple[np.ndarray, np.ndarray]:
        mu, sigma = self.mu, self.sigma
        along_mu, along_sigma = (np.zeros(len(axis.midpoints), dtype=bool) for axis in (mu, sigma))
        log_area = np.log(np.outer(mu.halved.weights, sigma.halved.weights))
        for total in totals:
            total = total - total.max()
            by_sigma = total @ sigma.halved.interpolation.T
            by_mu = mu.halved.interpolation @ total
            values = mu.halved.interpolation @ by_sigma
            # From the nodes alone: an interpolant that is not yet resolved can overshoot.
            share = log_area - (total + log_area[::2, ::2]).max()
            share -= np.log(np.exp(total + share[::2, ::2]).sum())
            along_mu |= _too_coarse(values, mu.midpoint_error @ by_sigma, share, accuracy)
            if not sigma.fixed:
                error = sigma.midpoint_error @ by_mu.T
                along_sigma |= _too_coarse(values.T, error, share.T, accuracy)
        return along_mu, along_sigma

    def _hidden_modes(self, posterior: GridPosterior) -> np.ndarray:
        """Intervals of mu that hold a peak of which their ends show no sign.

        The log of a sum of Gaussians bends down no faster than the narrowest of them. So
        between two points, the log likelihood lies below the parabola of that curvature.
        Bisection goes on wherever that bound leaves room for posterior mass.
        """
        mu, sigma, precision = self.mu.nodes, self.sigma.nodes, self._precisions[:, None]
        curvature = (precision / (1 + precision * sigma**2)).sum(axis=0)
        log_share = np.log(2 * self.sigma.halved.weights[::2]) - posterior.log_integral
        values = posterior.log_likelihood + log_share
        ends = np.maximum(values[:-1], values[1:])
        hiding = np.zeros(len(ends), dtype=bool)
        while len(mu) < len(self.mu.nodes) + _MODE_SEARCH_POINTS and not hiding.any():
            widths = np.diff(mu)[:, None]
            bulge = curvature * widths**2 / 8 + 1e-100
            excess = np.maximum(bulge - np.abs(np.diff(values, axis=0)) / 4, 0) ** 2 / bulge
            highest = np.maximum(values[:-1], values[1:]) + excess + np.log(widths)
            room = (excess > 4) & (highest > _LOG_MODE_MASS)
            gaps, rows = np.flatnonzero(room.any(axis=1)), room.any(axis=0)
            if not len(gaps):
                break
            sigma, curvature, log_share = sigma[rows], curvature[rows], log_share[rows]
            values, ends = values[:, rows], ends[:, rows]
            points = (mu[gaps] + mu[gaps + 1]) / 2
            found = self.log_likelihoods(points, sigma) + log_share
            intervals = np.searchsorted(self.mu.nodes, points) - 1
            peaks = (found > ends[intervals] + 1) & (
                found + np.log(widths[gaps]) > _LOG_MODE_MASS - 4
            )
            hiding[intervals[peaks.any(axis=1)]] = True
            mu, values = np.insert(mu, gaps + 1, points), np.insert(values, gaps + 1, found, axis=0)
        return hiding

    def _split(self, along_mu: np.ndarray, along_sigma: np.ndarray) -> None:
        if along_mu.any():
            self.mu, where, new = _with_midpoints(self.mu, along_mu)
            values = self._rows(new, self.sigma.nodes)
            self.table = np.insert(self.table, where, values, axis=1)
        if along_sigma.any():
            self.sigma, where, new = _with_midpoints(self.sigma, along_sigma)
            values = self._rows(self.mu.nodes, new)
            self.table = np.ascontiguousarray(np.insert(self.table, where, values, axis=2))


def _too_coarse(
    values: np.ndarray, error: np.ndarray, log_share: np.ndarray, accuracy: Accuracy
) -> np.ndarray:
    """Intervals of the first axis in which interpolation or quadrature may misplace mass."""
    left, middle, right = values[:-1:2], values[1::2], values[2::2]
    error = np.abs(error)
    highest = np.maximum(np.maximum(left, right), middle + 4 * error)
    mass = np.exp(np.clip(highest + log_share[1::2], -100.0, 0.0))
    bend = np.abs(2 * middle - left - right)
    error += ((right - left) ** 2 + 4 * bend) / (24 * accuracy.cells**2)
    return (mass * np.minimum(error, 1.0)).sum(axis=1) > accuracy.misplaced_mass


def _with_midpoints(axis: Axis, split: np.ndarray) -> tuple[Axis, np.ndarray, np.ndarray]:
    intervals = np.flatnonzero(axis.balanced(split))
    new = axis.midpoints[intervals]
    nodes = np.insert(axis.nodes, intervals + 1, new)
    if len(nodes) > MAX_NODES or not (np.diff(nodes) > 1e-12 * np.abs(nodes[1:])).all():
        raise InputError(
            f"The posterior is too narrow or too jagged to resolve with {MAX_NODES} nodes a side. "
            "Check that memory_amplitude_std is in the units of A, and narrow the bounds."
        )
    return Axis(nodes, axis.scale), intervals + 1, new
