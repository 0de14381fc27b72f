"""The posterior of (mu, sigma) under flat priors, from its log likelihood on a grid."""

import math
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from .axis import Axis, Rule

MU, SIGMA, AMPLITUDE = PARAMETERS = ("mu_memory", "sigma_memory", "amplitude")
LEVELS = {"median": 0.5, "lower": 0.16, "upper": 0.84}

# The posterior mass that is ignored at each end of an axis.
_TAIL = 1e-9


class GridPosterior:
    """Quadrature on the interpolated log likelihood: nothing here is sampled but ``draws``."""

    def __init__(self, mu: Axis, sigma: Axis, log_likelihood: np.ndarray, cells: int) -> None:
        self.mu, self.sigma, self.log_likelihood = mu, sigma, log_likelihood
        self._cells = cells
        self._values = log_likelihood - log_likelihood.max()
        # Cells without mass are not resolved, so their interpolant is kept from overshooting.
        ceiling = np.maximum(self._values[:-1], self._values[1:])
        self._ceiling = 2 + (
            ceiling if sigma.fixed else np.maximum(ceiling[:, :-1], ceiling[:, 1:])
        )
        mass = self._mass(mu.gauss, sigma.gauss)
        self._integral = mass.sum()
        self.log_integral = float(log_likelihood.max() + math.log(self._integral))
        self.support = (_support(mu.gauss, mass.sum(1)), _support(sigma.gauss, mass.sum(0)))
        self._marginals: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def _mass(self, mu: Rule, sigma: Rule) -> np.ndarray:
        values = mu.interpolation @ (self._values @ sigma.interpolation.T)
        np.clip(values, -200.0, self._ceiling[:, sigma.interval][mu.interval], out=values)
        np.exp(values, out=values)
        values *= mu.weights[:, None]
        values *= sigma.weights
        return values

    def _probabilities(self, mu: Rule, sigma: Rule) -> tuple[Rule, Rule, np.ndarray]:
        mu, sigma = mu.within(self.support[0]), sigma.within(self.support[1])
        mass = self._mass(mu, sigma)
        return mu, sigma, mass / mass.sum()

    def cell_probabilities(self, cells: int) -> tuple[Rule, Rule, np.ndarray]:
        """Cells that cover the posterior, and the probability in each."""
        return self._probabilities(self.mu.cells(cells), self.sigma.cells(cells))

    def gauss_probabilities(self) -> np.ndarray:
        """Probabilities at points that all posteriors on this grid share."""
        return self._mass(self.mu.gauss, self.sigma.gauss) / self._integral

    @cached_property
    def _mu_cells(self) -> tuple[Rule, Rule, np.ndarray]:
        return self._probabilities(self.mu.cells(self._cells), self.sigma.gauss)

    def marginal(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Cell edges of mu or sigma, and the cumulative probability at each."""
        if name not in self._marginals:
            if name == MU:
                rule, _, mass = self._mu_cells
            elif name == SIGMA:
                _, rule, mass = self._probabilities(self.mu.gauss, self.sigma.cells(self._cells))
                mass = mass.T
            else:
                raise ValueError(f"{name!r} is not one of {PARAMETERS}")
            self._marginals[name] = rule.edges, np.append(0.0, np.cumsum(mass.sum(axis=1)))
        return self._marginals[name]

    def cdf(self, name: str, value: float) -> float:
        if name == AMPLITUDE:
            return self._amplitude_distribution(value)[0]
        return float(np.interp(value, *self.marginal(name)))

    def quantile(self, name: str, probability: float) -> float:
        if name == AMPLITUDE:
            return self._amplitude_quantile(probability)
        edges, cumulative = self.marginal(name)
        return float(np.interp(probability, cumulative, edges))

    def interval(self, name: str) -> dict[str, float]:
        """The median and the 16% and 84% points."""
        return {key: self.quantile(name, level) for key, level in LEVELS.items()}

    def half_width(self, name: str) -> float:
        return (self.quantile(name, LEVELS["upper"]) - self.quantile(name, LEVELS["lower"])) / 2

    @cached_property
    def _amplitude_terms(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A as a sum of Gaussians. A cell's own variance, h^2 / 12, joins its sigma^2."""
        mu, sigma, mass = self._mu_cells
        rows, columns = np.nonzero(mass > 1e-6 / mass.size)
        width = np.sqrt(sigma.points[columns] ** 2 + mu.weights[rows] ** 2 / 12)
        return mu.points[rows], 1 / width, mass[rows, columns]

    def _amplitude_distribution(self, value: float) -> tuple[float, float]:
        """``P(A < value)`` and its derivative, for A drawn from N(mu, sigma)."""
        mean, inverse_width, mass = self._amplitude_terms
        distance = np.clip((value - mean) * inverse_width, -9.0, 9.0)
        density = (mass * inverse_width) @ np.exp(distance**2 / -2) / math.sqrt(2 * math.pi)
        return float(mass @ ndtr(distance)), float(density)

    def _amplitude_quantile(self, probability: float) -> float:
        """Newton's method, with bisection wherever a step leaves the bracket."""
        mean, inverse_width, _ = self._amplitude_terms
        reach = 9 / inverse_width.min()
        low, high = mean.min() - reach, mean.max() + reach
        value = self.quantile(MU, probability)
        for _ in range(200):
            below, density = self._amplitude_distribution(value)
            low, high = (value, high) if below < probability else (low, value)
            step = (probability - below) / density
            if abs(probability - below) < 1e-5 and low <= value + step <= high:
                return float(value + step)
            value = value + step if low < value + step < high else (low + high) / 2
        return float(value)

    def draws(self, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Stratified draws of mu, sigma and a new event's A, in random order."""
        mu, sigma, mass = self.cell_probabilities(self._cells // 2)
        levels = (rng.permutation(count) + rng.random(count)) / count
        cell = np.searchsorted(np.cumsum(mass)[:-1], levels)
        means, widths = (
            rule.points[index] + rule.weights[index] * (rng.random(count) - 0.5)
            for rule, index in zip((mu, sigma), np.unravel_index(cell, mass.shape), strict=True)
        )
        return {MU: means, SIGMA: widths, AMPLITUDE: rng.normal(means, widths)}


def _support(rule: Rule, mass: np.ndarray) -> slice:
    cumulative = np.cumsum(mass) / mass.sum()
    first, last = rule.interval[np.searchsorted(cumulative[:-1], [_TAIL, 1 - _TAIL])]
    return slice(int(first), int(last) + 1)
