"""The joint likelihood as a function of the paper's hyperparameters, plain or traced by JAX."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import InputError
from . import normalisation
from .backends import jax_has_gpu
from .densities import Coefficients
from .engines import ArrayEngine, CompiledEngine
from .estimate import Estimate
from .normalisation import HYPERPARAMETERS, MEMORY_NAMES, Parameters
from .problem import Problem


class JointModel:
    """The paper's joint likelihood on one set of samples.

    ``xp`` is an array library, or None for the compiled CPU kernel.
    """

    def __init__(self, problem: Problem, xp: Any = None) -> None:
        self.problem = problem
        self._engine = CompiledEngine(problem) if xp is None else ArrayEngine(problem, xp)
        self._runs_on_jax = xp is not None and xp.__name__.startswith("jax")

    def __getstate__(self) -> dict[str, Any]:
        """JAX's compiled functions cannot be pickled, and are rebuilt on demand."""
        return {name: self.__dict__[name] for name in ("problem", "_engine", "_runs_on_jax")}

    def log_likelihood(self, parameters: Parameters) -> Array:
        """Eq. 24 with the penalties; -inf where the hyperparameters give no distribution."""
        xp, p = self._scalars(parameters)
        if xp is not normalisation.Floats:
            return self._traced_log_likelihood(p)
        if self._runs_on_jax:
            return float(self._traced_log_likelihood(p))
        if not normalisation.is_distribution(p):
            return -math.inf
        flat = _flat(xp, p)
        value = float(self._engine.value(flat)) if math.isfinite(sum(flat)) else math.nan
        return value if math.isfinite(value) else -math.inf

    def estimate(self, parameters: Parameters) -> Estimate:
        """Each event's likelihood and the selection, both for the normalised population."""
        xp, p = self._scalars(parameters)
        common = normalisation.log_common_factor(xp, p)
        if xp is normalisation.Floats:
            parts, common = self._engine.estimate(_flat(xp, p)), float(common)
        else:
            parts = self._jax_engine.estimate(_flat(xp, p))
        return parts._replace(
            event_log_likelihoods=parts.event_log_likelihoods + common,
            log_selection=parts.log_selection + common,
        )

    def log_weights(self, parameters: Parameters, group: str) -> np.ndarray:
        """log w in the slots of the problem's "events" or "injections"."""
        xp, p = self._scalars(parameters)
        return self._engine.log_weights(_flat(xp, p), group) + normalisation.log_common_factor(
            xp, p
        )

    def on(self, problem: Problem) -> "JointModel":
        """The same likelihood for other samples."""
        return JointModel(problem, self._xp)

    def _scalars(self, parameters: Parameters) -> tuple[Any, dict[str, Array]]:
        if self.problem.events.memory is None:
            parameters = {**parameters, **dict.fromkeys(MEMORY_NAMES, 0.0)}
        if missing := ", ".join(name for name in HYPERPARAMETERS if name not in parameters):
            raise InputError(f"The joint likelihood needs the hyperparameters {missing}.")
        return normalisation.scalars({name: parameters[name] for name in HYPERPARAMETERS})

    @property
    def _xp(self) -> Any:
        return None if isinstance(self._engine, CompiledEngine) else self._engine.xp

    @functools.cached_property
    def _jax_engine(self) -> Any:
        import jax

        if self._runs_on_jax:
            return self._engine
        with jax.ensure_compile_time_eval():
            return ArrayEngine(self.problem, jax.numpy)

    @functools.cached_property
    def _traced_log_likelihood(self) -> Callable[[Parameters], Array]:
        import jax
        import jax.numpy as jnp

        def array_value(flat: Array) -> Array:
            return self._jax_engine.value(flat)

        compiled = isinstance(self._engine, CompiledEngine)
        of_flat = _differentiable(self._engine, array_value) if compiled else array_value

        def log_likelihood(p: Parameters) -> Array:
            flat = jnp.stack(_flat(jnp, p))
            value = of_flat(flat)
            possible = normalisation.is_distribution(p) & jnp.isfinite(flat.sum() + value)
            return jnp.where(possible, value, -jnp.inf)

        return jax.jit(log_likelihood)


def _flat(xp: Any, p: Parameters) -> list[Array]:
    c: Coefficients = normalisation.coefficients(xp, p)
    flat = [*c.mass, *c.tilts, *c.rest]
    return [float(value) for value in flat] if xp is normalisation.Floats else flat


def _differentiable(engine: Any, array_value: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """The compiled kernel as a JAX function with a gradient.

    Second derivatives come from ``array_value``, the same function in JAX's own operations.
    """
    import jax
    from jax.experimental.buffer_callback import buffer_callback

    def on_host(function: Callable[[Array], Array], shape: tuple[int, ...], flat: Array) -> Array:
        def call(flat: Array) -> np.ndarray:
            # A sampler's wild step gives inf or NaN here, which the caller turns into -inf.
            with np.errstate(all="ignore"):
                return np.asarray(function(np.asarray(flat)), dtype=flat.dtype)

        def fill(context: Any, output: Any, flat: Any) -> None:
            np.asarray(output)[...] = call(flat)

        result = jax.ShapeDtypeStruct(shape, flat.dtype)
        if jax_has_gpu():
            return jax.pure_callback(call, result, flat, vmap_method="sequential")
        # This spares 0.1 ms of copying, a third of the cost of a step on a few samples.
        return buffer_callback(fill, result, vmap_method="sequential")(flat)

    @jax.custom_jvp
    def value_and_gradient(flat: Array) -> tuple[Array, Array]:
        both = on_host(lambda x: np.append(*engine.value_and_gradient(x)), (len(flat) + 1,), flat)
        return both[0], both[1:]

    value_and_gradient.defjvp(functools.partial(jax.jvp, jax.value_and_grad(array_value)))

    @jax.custom_jvp
    def value(flat: Array) -> Array:
        return on_host(engine.value, (), flat)

    @value.defjvp
    def value_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
        result, gradient = value_and_gradient(*primals)
        return result, gradient @ tangents[0]

    return value
