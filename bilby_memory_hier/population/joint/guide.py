"""A cheap stand-in for the posterior, on which the chains make their proposals.

Each coordinate is the normal quantile of an axis of the unit cube, so a flat prior is N(0, 1).
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special
from jax.scipy.special import ndtr
from numpyro.infer.hmc import hmc
from numpyro.infer.util import ParamInfo

from ...core.arrays import Array
from .hyperspace import Hyperspace
from .posterior import Likelihood

# Shallow trees are enough where jumps cross the posterior. Deep ones are for where they do not.
_TREE_DEPTHS = (5, 8)
# Past a constraint, a force turns the trajectory back within about this many standard deviations.
_SOFTNESS = 0.25
# NUTS would take a point of no density for a divergence. It is given this much more energy than
# the start instead, so it is never chosen, and only an unstable trajectory is reported.
_BLOCKED = 100.0


class Move(NamedTuple):
    point: np.ndarray
    energy: float
    acceptance: float
    divergent: bool
    steps: int


class Guide:
    """An approximate posterior, from a thinned likelihood. Energy is minus the log density."""

    def __init__(self, likelihood: Likelihood, space: Hyperspace, pilot: np.ndarray) -> None:
        self.likelihood, self._space = likelihood, space

        def energy(x: Array, tilt: Array) -> Array:
            values, log_prior = space.at(jnp, ndtr(x))
            total = x @ (x / 2 - tilt) - log_prior - likelihood.log_likelihood(values)
            return jnp.where(jnp.isfinite(total) & space.allowed(values), total, jnp.inf)

        def walls(x: Array, softness: dict[str, Array]) -> Array:
            total = x @ x / 2
            for name, value in space.constrained(space.at(jnp, ndtr(x))[0]).items():
                depth = (value - jnp.clip(value, *space.limits[name])) / softness[name]
                total += 2 * jnp.sqrt(4 + depth**2)
            return total

        @jax.jit
        def with_slope(x: Array, ceiling: Array, tilt: Array, softness: Any) -> tuple[Array, Array]:
            value, slope = jax.value_and_grad(energy)(x, tilt)
            blocked, push = value == jnp.inf, jnp.nan_to_num(jax.grad(walls)(x, softness))
            return jnp.where(blocked, ceiling, value), jnp.where(blocked, push, slope)

        def move(start: Any, metric: Array, step: Array, deep: Array, key: Array, own: Any) -> Any:
            @jax.custom_jvp
            def potential(x: Array) -> Array:
                return with_slope(x, start[1] + _BLOCKED, *own)[0]

            @potential.defjvp
            def potential_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
                value, slope = with_slope(*primals, start[1] + _BLOCKED, *own)
                return value, slope @ tangents[0]

            initialise, advance = hmc(potential)
            state = initialise(
                ParamInfo(*start),
                num_warmup=1,
                step_size=step,
                inverse_mass_matrix=metric,
                adapt_step_size=False,
                adapt_mass_matrix=False,
                dense_mass=True,
                max_tree_depth=_TREE_DEPTHS,
                trajectory_length=None,
                rng_key=jax.random.key(key),
            )
            # NumPyro takes the second depth once its count of steps has passed its warm-up.
            end = advance(state._replace(i=jnp.asarray(deep, state.i.dtype)))
            return end.z, end.potential_energy, end.accept_prob, end.diverging, end.num_steps

        self._start_at(pilot)
        # Compiled now, so that the chains' threads do not each do it.
        x, own = pilot[0], self._own
        self._energy = jax.jit(energy).lower(x, own[0]).compile()
        self._with_slope = with_slope.lower(x, np.float64(0), *own).compile()
        self._move = (
            jax.jit(move).lower((x, np.float64(0), x), np.eye(len(x)), 0.1, True, 0, own).compile()
        )

    def _start_at(self, pilot: np.ndarray) -> None:
        values = self._space.constrained(self._space.at(np, scipy.special.ndtr(pilot))[0])
        softness = {
            name: _SOFTNESS * np.diff(np.quantile(each, [0.16, 0.5, 0.84])).min() + 1e-12
            for name, each in values.items()
        }
        self._own = jax.tree.map(jnp.asarray, (np.zeros(pilot.shape[1]), softness))

    def follow(self, pilot: np.ndarray, energies: np.ndarray) -> None:
        """Tilt the guide to cancel its linear error, given exact ``energies`` at ``pilot``."""
        self._start_at(pilot)
        errors = np.array(list(map(self.energy, pilot))) - energies
        known = np.isfinite(errors)
        if known.sum() > 2 * pilot.shape[1]:
            offsets = pilot[known] - pilot[known].mean(axis=0)
            tilt = np.linalg.lstsq(offsets, errors[known] - errors[known].mean(), rcond=1e-3)[0]
            self._own = jnp.asarray(tilt), self._own[1]

    def energy(self, point: np.ndarray) -> float:
        return float(self._energy(point, self._own[0]))

    def energy_and_slope(
        self, point: np.ndarray, start_energy: float = math.inf
    ) -> tuple[float, np.ndarray]:
        """The energy and its gradient. A forbidden point gets far more than ``start_energy``."""
        energy, slope = self._with_slope(point, np.float64(start_energy + _BLOCKED), *self._own)
        return float(energy), np.asarray(slope)

    def move(
        self, point: np.ndarray, metric: np.ndarray, log_step: float, deep: bool, key: int
    ) -> Move:
        """One transition of NumPyro's NUTS, which is reversible under the guide's density."""
        energy, slope = self.energy_and_slope(point)
        start = point, np.float64(energy), slope
        end = self._move(start, metric, math.exp(log_step), deep, key, self._own)
        return Move(np.asarray(end[0]), *(np.asarray(each).item() for each in end[1:]))
