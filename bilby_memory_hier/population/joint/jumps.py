"""Metropolis jumps that redraw the hyperparameters of one model at a time.

NUTS takes short steps in the funnel of a narrow peak or along a penalty's edge, and needs
hundreds of them to cross the posterior. A jump can cross it at the cost of one. The models'
hyperparameters are nearly independent, so each model's are proposed from a mixture that is fitted
to the draws so far.
"""

from collections.abc import Callable, Sequence

import numpy as np

_JUMPS_A_DRAW = 20
_MOST_COMPONENTS = 8
# Several fits from different starts are pooled, since each misses some part of the tails.
_FITS = 4
_ITERATIONS = 25
_DEGREES_OF_FREEDOM = 8.0
# A component's covariance is drawn towards its own diagonal, and towards the whole covariance, as
# if by this many draws. That keeps a component with few draws from collapsing.
_TOWARDS_DIAGONAL, _TOWARDS_WHOLE = 10.0, 2.0


class StudentMixture:
    """Multivariate t distributions: ``shares`` (k), ``means`` (k, d) and ``scales`` (k, d, d)."""

    def __init__(self, shares: np.ndarray, means: np.ndarray, scales: np.ndarray) -> None:
        self.shares, self.means, self.scales = shares / shares.sum(), means, scales
        self._roots = np.linalg.cholesky(scales)
        self._whiten = np.linalg.inv(self._roots).mT
        self._log_heights = np.log(self.shares) - np.log(self._roots.diagonal(0, 1, 2)).sum(axis=1)

    @classmethod
    def fit(
        cls, points: np.ndarray, whole: np.ndarray, rng: np.random.Generator
    ) -> "StudentMixture":
        """Fit the points by expectation-maximisation. ``whole`` estimates their covariance."""
        size = min(_MOST_COMPONENTS, 1 + len(whole), 1 + len(points) // 30)
        pooled = []
        for _ in range(_FITS):
            mixture = cls(np.ones(size), rng.choice(points, size), np.array([whole] * size))
            for _ in range(_ITERATIONS):
                mixture = mixture._improved(points, whole)
            pooled.append((mixture.shares, mixture.means, mixture.scales))
        return cls(*map(np.concatenate, zip(*pooled, strict=True)))

    def _improved(self, points: np.ndarray, whole: np.ndarray) -> "StudentMixture":
        logs, distances = self._components(points)
        members = np.exp(logs - np.logaddexp.reduce(logs))
        pulls = members * (_DEGREES_OF_FREEDOM + len(whole)) / (_DEGREES_OF_FREEDOM + distances)
        counts = members.sum(axis=1)[:, None, None] + 1e-3
        means = (pulls @ points + 1e-3 * self.means) / (pulls.sum(axis=1)[:, None] + 1e-3)
        offsets = points - means[:, None]
        scatter = (pulls[..., None] * offsets).mT @ offsets
        scatter += (
            _TOWARDS_DIAGONAL * scatter * np.eye(len(whole)) / counts + _TOWARDS_WHOLE * whole
        )
        scales = scatter / (counts + _TOWARDS_DIAGONAL + _TOWARDS_WHOLE)
        return StudentMixture(counts.ravel() + 1, means, scales)

    def _components(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each component's log density, up to a constant, and squared distance, as (k, points)."""
        distances = (((points - self.means[:, None]) @ self._whiten) ** 2).sum(axis=-1)
        power = (_DEGREES_OF_FREEDOM + points.shape[1]) / 2
        tails = power * np.log1p(distances / _DEGREES_OF_FREEDOM)
        return self._log_heights[:, None] - tails, distances

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """The mixture's log density at each point, up to a constant."""
        return np.logaddexp.reduce(self._components(points)[0])

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        chosen = rng.choice(len(self.shares), count, p=self.shares)
        stretch = np.sqrt(_DEGREES_OF_FREEDOM / rng.chisquare(_DEGREES_OF_FREEDOM, (count, 1, 1)))
        normal = rng.normal(size=(count, self.means.shape[1], 1))
        return self.means[chosen] + (self._roots[chosen] @ (stretch * normal))[..., 0]


class Jumps:
    """Jumps fitted to ``points``, the draws so far. ``blocks`` lists each model's axes."""

    def __init__(
        self,
        blocks: Sequence[np.ndarray],
        points: np.ndarray,
        covariance: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        self._blocks = blocks
        self._mixtures = [
            StudentMixture.fit(points[:, axes], covariance[np.ix_(axes, axes)], rng)
            for axes in blocks
        ]
        # A mixture fits a large block less well, so that block needs more tries.
        tries = np.array([len(axes) for axes in blocks]) ** 1.5
        self._odds = tries / tries.sum()
        self._count = min(_JUMPS_A_DRAW, int(tries.sum()))

    def move(
        self,
        point: np.ndarray,
        energy: float,
        energy_of: Callable[[np.ndarray], float],
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, float, bool]:
        """The point and its energy after some jumps, and whether the largest block moved.

        Each picks its block at random, so the whole is reversible.
        """
        order = rng.choice(len(self._blocks), self._count, p=self._odds)
        offers, log_densities = {}, {}
        for block, count in zip(*np.unique(order, return_counts=True), strict=True):
            drawn = self._mixtures[block].draw(count, rng)
            logs = self._mixtures[block].log_density(np.vstack([point[self._blocks[block]], drawn]))
            log_densities[block], offers[block] = logs[0], zip(drawn, logs[1:], strict=True)
        moved = set()
        for block, allowance in zip(order, rng.exponential(size=len(order)), strict=True):
            trial = point.copy()
            trial[self._blocks[block]], log_density = next(offers[block])
            trial_energy = energy_of(trial)
            if trial_energy + log_density < energy + log_densities[block] + allowance:
                point, energy, log_densities[block] = trial, trial_energy, log_density
                moved.add(block)
        return point, energy, np.argmax(self._odds) in moved
