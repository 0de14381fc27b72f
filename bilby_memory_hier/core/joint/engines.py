"""Two engines for the joint likelihood's sums: a compiled CPU kernel, and any array library.

Both take ``flat``, the ``Coefficients`` as one vector.
"""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from ..amplitude import log_memory_factor
from ..arrays import Array, on_host
from . import estimate as equations
from .blocks import GroupSums
from .densities import Coefficients, Features, weight
from .estimate import PENALTY_RAMP, Estimate, LogSums
from .problem import Prepared, Problem

# An empty array, since None would make Numba compile the kernel once more.
_ALL_KEPT = np.empty((0, 0))


class _OnDevice(NamedTuple):
    sums: GroupSums
    features: Array
    memory: Array | None
    chances: Array | None


class ArraySums:
    """The sums of any population's weights, as whole-array operations."""

    def __init__(self, problem: Problem, xp: Any) -> None:
        self.problem, self.xp = problem, xp
        self._counts = xp.asarray(problem.counts)
        self.events, self.injections = (
            _OnDevice(
                GroupSums(group.layout, xp),
                *(
                    None if rows is None else xp.asarray(rows)
                    for rows in (group.features, group.memory, group.chances)
                ),
            )
            for group in (problem.events, problem.injections)
        )

    def estimate(self, events: Array, injections: Array, memory: Sequence[Array]) -> Estimate:
        """The likelihood's parts, from the slots' log w and the memory's mean and width."""
        xp, problem = self.xp, self.problem
        found = self.injections.sums.log_moments(injections, self.injections.chances)
        selection = equations.injection_estimate(xp, LogSums(*found, *found), problem.generated)
        plain = with_memory = self.events.sums.log_moments(events, self.events.chances)
        if self.events.memory is not None:
            events = events + log_factors(self.events.memory, *memory)
            with_memory = self.events.sums.log_moments(events, self.events.chances)
        return equations.estimate(xp, LogSums(*plain, *with_memory), self._counts, *selection)


def log_factors(memory: Array, mean: Array, width: Array) -> Array:
    """log F plus the excess of the template's log w, from the ``MEMORY_ROWS``."""
    return log_memory_factor(memory[0, :], memory[1, :], mean, width) + memory[2, :]


class ArrayEngine:
    """The paper's population as array operations: for a GPU, or for JAX to differentiate."""

    def __init__(self, problem: Problem, xp: Any) -> None:
        self.problem, self.xp, self._sums = problem, xp, ArraySums(problem, xp)

    def _log_weights(self, flat: Array, features: Array) -> Array:
        x = Features._make(features[index, :] for index in range(features.shape[0]))
        mantissa, exponent = weight(self.xp, Coefficients.from_flat(flat), x)
        return self.xp.log(mantissa) + exponent

    def log_weights(self, flat: Array, group: str) -> np.ndarray:
        """log w in the slots of the "events" or the "injections", on the host."""
        return on_host(self._log_weights(flat, getattr(self._sums, group).features))

    def estimate(self, flat: Array) -> Estimate:
        sums, rest = self._sums, Coefficients.from_flat(flat).rest
        logs = [self._log_weights(flat, each.features) for each in (sums.events, sums.injections)]
        return sums.estimate(logs[0], logs[1], (rest.memory_mean, rest.memory_width))

    def value(self, flat: Array) -> Array:
        return equations.log_likelihood(self.xp, self.estimate(flat), self.problem.thresholds)


class CompiledEngine:
    """The paper's population in the Numba kernel, which gives the gradient in the same pass."""

    xp = np

    def __init__(self, problem: Problem) -> None:
        # Import the kernel now, and not later within a sampler's threads. It is not imported at the
        # top since the other backends need no Numba.
        import_module(f"{__package__}.compiled.kernel")
        self.problem = problem

    @staticmethod
    def _pass(
        flat: np.ndarray,
        x: Prepared,
        first_block: np.ndarray,
        *,
        gradient: bool,
        squared: bool = False,
    ) -> tuple[LogSums, Any]:
        from .compiled.kernel import sum_groups

        sums = np.empty((4, len(first_block) - 1))
        means = np.empty((len(first_block) - 1, len(flat))) if gradient else None
        chances = _ALL_KEPT if x.chances is None else x.chances
        sum_groups(flat, x.features, x.memory, chances, first_block, sums, means, squared)
        return LogSums._make(sums), means

    def _evaluate(self, flat: np.ndarray, gradient: bool) -> tuple[Estimate, Any, Any]:
        (events, event_means), (found, found_mean) = (
            self._pass(flat, x, x.layout.first_block, gradient=gradient)
            for x in (self.problem.events, self.problem.injections)
        )
        selection = equations.injection_estimate(np, found, self.problem.generated)
        parts = equations.estimate(np, events, self.problem.counts, *selection)
        return parts, event_means, found_mean

    def log_weights(self, flat: Array, group: str) -> np.ndarray:
        from .compiled.kernel import fill_log_weights

        features = getattr(self.problem, group).features
        logs = np.empty(features.shape[1])
        fill_log_weights(np.array(flat, dtype=float), features, logs)
        return logs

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
        arguments = flat, samples._replace(memory=None), samples.layout.first_block[group:][:2]
        if mean is None:
            mean = self._pass(*arguments, gradient=True)[1]
        return 2 * (mean - self._pass(*arguments, gradient=True, squared=True)[1])[0]
