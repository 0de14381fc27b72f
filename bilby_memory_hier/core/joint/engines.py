"""The paper's joint likelihood, on the compiled CPU kernel or on any array library."""

from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from ..amplitude import log_memory_factor
from ..arrays import Array
from . import estimate as equations
from .blocks import GroupSums
from .densities import Coefficients, Features, weight
from .estimate import PENALTY_RAMP, Estimate, LogSums, Thresholds
from .features import Prepared


class Problem(NamedTuple):
    """``counts`` and ``generated`` include the samples outside the support, whose weight is 0."""

    events: Prepared
    counts: np.ndarray
    injections: Prepared
    generated: float
    thresholds: Thresholds


def log_weights(
    xp: Any, c: Coefficients, features: Array, memory: Array | None
) -> tuple[Array, Array]:
    """log w and log(w F) of each sample."""
    x = Features._make(features[index, :] for index in range(features.shape[0]))
    mantissa, exponent = weight(xp, c, x)
    plain = xp.log(mantissa) + exponent
    if memory is None:
        return plain, plain
    population = c.rest.memory_mean, c.rest.memory_width
    return plain, plain + log_memory_factor(memory[0, :], memory[1, :], *population)


class ArrayEngine:
    """Whole-array operations: for a GPU, a CPU without Numba, and JAX to differentiate."""

    def __init__(self, problem: Problem, xp: Any) -> None:
        self.problem, self.xp = problem, xp
        self._counts = xp.asarray(problem.counts)
        self._events, self._injections = (
            (
                GroupSums(group.layout, xp),
                xp.asarray(group.features),
                None if group.memory is None else xp.asarray(group.memory),
            )
            for group in (problem.events, problem.injections)
        )

    def _sums(self, c: Coefficients, sums: GroupSums, features: Array, memory: Array) -> LogSums:
        plain, with_memory = log_weights(self.xp, c, features, memory)
        moments = sums.log_moments(plain)
        return LogSums(*moments, *(moments if memory is None else sums.log_moments(with_memory)))

    def estimate(self, flat: Array) -> Estimate:
        xp, c = self.xp, Coefficients.from_flat(flat)
        found = self._sums(c, *self._injections)
        selection = equations.injection_estimate(xp, found, self.problem.generated)
        return equations.estimate(xp, self._sums(c, *self._events), self._counts, *selection)

    def value(self, flat: Array) -> Array:
        return equations.log_likelihood(self.xp, self.estimate(flat), self.problem.thresholds)


class CompiledEngine:
    """One vectorised pass for the value and its gradient by the coefficients."""

    xp = np

    def __init__(self, problem: Problem) -> None:
        # Now, rather than within a sampler's threads. The other backends need no Numba.
        import_module(f"{__package__}.compiled.kernel")
        self.problem = problem

    @staticmethod
    def _pass(
        flat: np.ndarray,
        features: np.ndarray,
        memory: np.ndarray | None,
        first_block: np.ndarray,
        *,
        gradient: bool,
        squared: bool = False,
    ) -> tuple[LogSums, Any]:
        from .compiled.kernel import sum_groups

        sums = np.empty((4, len(first_block) - 1))
        means = np.empty((len(first_block) - 1, len(flat))) if gradient else None
        sum_groups(flat, features, memory, first_block, sums, means, squared)
        return LogSums._make(sums), means

    def _evaluate(self, flat: np.ndarray, gradient: bool) -> tuple[Estimate, Any, Any]:
        (events, event_means), (found, found_mean) = (
            self._pass(flat, x.features, x.memory, x.layout.first_block, gradient=gradient)
            for x in (self.problem.events, self.problem.injections)
        )
        selection = equations.injection_estimate(np, found, self.problem.generated)
        parts = equations.estimate(np, events, self.problem.counts, *selection)
        return parts, event_means, found_mean

    def estimate(self, flat: Array) -> Estimate:
        return self._evaluate(np.array(flat, dtype=float), gradient=False)[0]

    def value(self, flat: Array) -> Array:
        return equations.log_likelihood(np, self.estimate(flat), self.problem.thresholds)

    def value_and_gradient(self, flat: Array) -> tuple[Array, np.ndarray]:
        flat, problem = np.array(flat, dtype=float), self.problem
        parts, event_means, found_mean = self._evaluate(flat, gradient=True)
        gradient = event_means.sum(axis=0) - len(event_means) * found_mean[0]
        thresholds = problem.thresholds
        event_penalty, selection_penalty = equations.log_penalties(np, parts, thresholds)
        if event_penalty < 0:
            effective = parts.event_effective_samples_without_memory
            worst = int(np.argmin(effective))
            slope = effective[worst] * self._log_effective_slope(flat, problem.events, worst)
            gradient += slope / (PENALTY_RAMP * thresholds.event)
        if selection_penalty < 0:
            # 1 / N_eff = sum(w^2) / sum(w)^2 - 1 / N_draw
            variance = parts.selection_variance
            slope = self._log_effective_slope(flat, problem.injections, 0, found_mean)
            slope *= (variance + 1 / problem.generated) / variance**2
            gradient += slope / (PENALTY_RAMP * thresholds.selection)
        return equations.log_likelihood(np, parts, thresholds), gradient

    def _log_effective_slope(
        self, flat: np.ndarray, samples: Prepared, group: int, mean: Any = None
    ) -> np.ndarray:
        """The gradient of ``log(sum(w)^2 / sum(w^2))`` for one group, without F."""
        arguments = flat, samples.features, None, samples.layout.first_block[group : group + 2]
        if mean is None:
            mean = self._pass(*arguments, gradient=True)[1]
        return 2 * (mean - self._pass(*arguments, gradient=True, squared=True)[1])[0]
