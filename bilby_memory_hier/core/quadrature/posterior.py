"""The posterior of (mu, sigma) under flat priors, from its log likelihood on a grid."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Final, Literal, NamedTuple, SupportsFloat, TypedDict

import numpy as np

from .axis import Axis, Rule
from .gaussian_sum import GaussianSum

Parameter = Literal["mu_memory", "sigma_memory", "amplitude"]
Level = Literal["median", "lower", "upper"]

MU: Final = "mu_memory"
SIGMA: Final = "sigma_memory"
AMPLITUDE: Final = "amplitude"
PARAMETERS: tuple[Parameter, ...] = (MU, SIGMA, AMPLITUDE)
LEVELS: dict[Level, float] = {"median": 0.5, "lower": 0.16, "upper": 0.84}

# The posterior mass that is ignored at each end of an axis.
_TAIL = 1e-9
# A floor on the log density, below the peak's, that keeps exponentials from underflowing.
_EMPTY = -300.0
# A bound cuts the posterior if the marginal density there is over this share of the peak's.
_EDGE_DENSITY = 0.01


class Accuracy(NamedTuple):
    misplaced_mass: float  # the most that one interval may get wrong
    cells: int  # per interval, in cumulative distributions
    merged_cells: int  # that count as one Gaussian, in the distribution of a new event's A


class Interval(TypedDict):
    median: float
    lower: float
    upper: float


class Intervals(TypedDict):
    mu_memory: Interval
    sigma_memory: Interval
    amplitude: Interval


def interval(quantile: Callable[[float], SupportsFloat]) -> Interval:
    """The median and the 16% and 84% points of a distribution."""
    median, lower, upper = (float(quantile(level)) for level in LEVELS.values())
    return {"median": median, "lower": lower, "upper": upper}


def spread(values: np.ndarray | list[float]) -> Interval:
    return interval(partial(np.quantile, values))


def half_width(interval: Interval) -> float:
    return (interval["upper"] - interval["lower"]) / 2


class GridPosterior:
    """Quadrature on the interpolated log likelihood: nothing here is sampled but ``draws``."""

    def __init__(
        self, mu: Axis, sigma: Axis, log_likelihood: np.ndarray, accuracy: Accuracy
    ) -> None:
        self.mu, self.sigma, self.log_likelihood = mu, sigma, log_likelihood
        self._accuracy, self._cells = accuracy, accuracy.cells
        self._values = log_likelihood - log_likelihood.max()
        # Cells without mass are not resolved, so their interpolant is kept from overshooting.
        ceiling = np.maximum(self._values[:-1], self._values[1:]).clip(min=_EMPTY)
        self._ceiling = 2 + (
            ceiling if sigma.fixed else np.maximum(ceiling[:, :-1], ceiling[:, 1:])
        )
        mass = self._mass(mu.gauss, sigma.gauss)
        self.log_integral = float(log_likelihood.max() + math.log(mass.sum()))
        # At points that all posteriors on one grid share.
        self.probabilities = mass / mass.sum()
        self.support = (_support(mu.gauss, mass.sum(1)), _support(sigma.gauss, mass.sum(0)))
        self._marginals: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def _mass(self, mu: Rule, sigma: Rule) -> np.ndarray:
        values = mu.interpolation @ (self._values @ sigma.interpolation.T)
        np.clip(values, _EMPTY, self._ceiling[:, sigma.interval][mu.interval], out=values)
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
            return self._amplitude.cdf(value)
        if name == SIGMA and self.sigma.fixed:
            return float(value >= self.sigma.nodes[0])
        return float(np.interp(value, *self.marginal(name)))

    def quantile(self, name: str, probability: float) -> float:
        if name == AMPLITUDE:
            return self._amplitude.quantile(probability, guess=self.quantile(MU, probability))
        if name == SIGMA and self.sigma.fixed:
            return float(self.sigma.nodes[0])
        edges, cumulative = self.marginal(name)
        return float(np.interp(probability, cumulative, edges))

    def interval(self, name: str) -> Interval:
        return interval(partial(self.quantile, name))

    def intervals(self) -> Intervals:
        mu, sigma, amplitude = map(self.interval, PARAMETERS)
        return {MU: mu, SIGMA: sigma, AMPLITUDE: amplitude}

    def half_width(self, name: str) -> float:
        return (self.quantile(name, LEVELS["upper"]) - self.quantile(name, LEVELS["lower"])) / 2

    @cached_property
    def _amplitude(self) -> GaussianSum:
        """A new event's A. Cells merge in groups, whose own variance in mu joins sigma^2."""
        mu, sigma, mass = self._mu_cells
        merged = self._accuracy.merged_cells
        points, widths = (each.reshape(-1, merged, 1) for each in (mu.points, mu.weights))
        centres, cells = points.mean(axis=1), mass.reshape(len(points), merged, -1)
        offsets, mass = points - centres[:, None], cells.sum(axis=1)
        shift = (cells * offsets).sum(axis=1) / mass
        variance = (cells * (offsets**2 + widths**2 / 12)).sum(axis=1) / mass - shift**2
        kept = mass > self._accuracy.misplaced_mass / 20 / mass.size
        width = np.sqrt(sigma.points**2 + variance)
        return GaussianSum((centres + shift)[kept], width[kept], mass[kept])

    def edges_reached(self) -> list[str]:
        """The bounds that cut the posterior. sigma = 0 is not one: it is physical."""
        reached = []
        for name, axis in [(MU, self.mu)] + [(SIGMA, self.sigma)] * (not self.sigma.fixed):
            edges, cumulative = self.marginal(name)
            density = np.diff(cumulative) / np.diff(edges)
            for end, limit in [(0, axis.nodes[0]), (-1, axis.nodes[-1])]:
                touches = abs(edges[end] - limit) < np.diff(edges)[end] / 2
                cut = touches and density[end] > _EDGE_DENSITY * density.max()
                if cut and (name, limit) != (SIGMA, 0):
                    reached.append(f"{name} = {limit:g}")
        return reached

    def log_likelihoods(self, mu: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        """The interpolated log likelihood at pairs of values within the posterior."""
        rows = self.mu.interpolation(mu) @ self.log_likelihood
        return (rows * self.sigma.interpolation(sigma)).sum(axis=1)

    def draws(self, count: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Stratified draws of mu, sigma and a new event's A, in random order."""
        mu, sigma, mass = self.cell_probabilities(self._cells // 2)
        levels = (rng.permutation(count) + rng.random(count)) / count
        cell = np.searchsorted(np.cumsum(mass)[:-1], levels)
        means, widths = (
            rule.points[index] + rule.weights[index] * (rng.random(count) - 0.5)
            for rule, index in zip((mu, sigma), np.unravel_index(cell, mass.shape), strict=True)
        )
        if self.sigma.fixed:
            widths = np.full(count, self.sigma.nodes[0])
        return {MU: means, SIGMA: widths, AMPLITUDE: rng.normal(means, widths)}


def _support(rule: Rule, mass: np.ndarray) -> slice:
    cumulative = np.cumsum(mass) / mass.sum()
    first, last = rule.interval[np.searchsorted(cumulative[:-1], [_TAIL, 1 - _TAIL])]
    return slice(int(first), int(last) + 1)
