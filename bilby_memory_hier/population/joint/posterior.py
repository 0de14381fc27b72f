"""The joint posterior on the unit cube: what both samplers explore."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...core.arrays import Array
from ...core.joint import thinning
from ...core.joint.engines import log_factors
from ...core.joint.estimate import Estimate
from ...core.joint.normalisation import MEMORY_NAMES, Parameters
from ...core.joint.problem import Problem
from .hyperspace import Hyperspace


class Likelihood(Protocol):
    """What the samplers need of a likelihood, whether of the paper's population or another."""

    problem: Problem

    def log_likelihood(self, parameters: Parameters) -> Array:
        """Eq. 24 with the penalties: a float, or JAX's array for JAX's arrays."""

    def estimate(self, parameters: Parameters) -> Estimate:
        """Each event's likelihood and the selection."""

    def log_weights(self, parameters: Parameters, group: str) -> np.ndarray:
        """log w in the slots of the problem's "events" or "injections"."""

    def on(self, problem: Problem) -> "Likelihood":
        """The same likelihood for other samples."""


class Posterior(NamedTuple):
    """A likelihood with its priors. ``blocks`` lists the axes of each model's hyperparameters."""

    likelihood: Likelihood
    space: Hyperspace
    blocks: Sequence[np.ndarray]

    def log_terms(self, unit: np.ndarray) -> tuple[float, float]:
        """The log likelihood and the log prior density at a point, with nothing approximated."""
        with np.errstate(all="ignore"):
            values, log_prior = self.space.at(np, unit)
            if not (self.space.allowed(values) and math.isfinite(log_prior)):
                return -math.inf, -math.inf
            return float(self.likelihood.log_likelihood(values)), float(log_prior)

    def log_density(self, unit: np.ndarray) -> float:
        return sum(self.log_terms(unit))

    def first_possible(
        self, candidates: Iterable[np.ndarray], count: int
    ) -> tuple[np.ndarray, np.ndarray, int]:
        """Up to ``count`` points where the density is not zero, their logs, and the tries taken."""
        points, logs, tries = [], [], 0
        for point in candidates:
            tries += 1
            if math.isfinite(log_density := self.log_density(point)):
                points.append(point)
                logs.append(log_density)
            if len(points) == count:
                break
        return np.array(points), np.array(logs), tries

    def thinned(self, draws: np.ndarray, size: int, rng: np.random.Generator) -> Likelihood:
        """The likelihood on about ``size`` samples, chosen for these points of the cube."""
        problem = self.likelihood.problem
        if 2 * size > thinning.n_samples(problem):
            return self.likelihood
        logs = self._log_weights(self.space.table(draws).to_dict("records"))
        return self.likelihood.on(thinning.thinned(problem, logs, size, rng))

    def _log_weights(self, draws: Sequence[Parameters]) -> Iterator[Any]:
        memory = self.likelihood.problem.events.memory
        for draw in draws:
            plain = with_memory = self.likelihood.log_weights(draw, "events")
            if memory is not None:
                with_memory = plain + log_factors(memory, *(draw[name] for name in MEMORY_NAMES))
            yield plain, with_memory, self.likelihood.log_weights(draw, "injections")
