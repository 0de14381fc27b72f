"""Any gwpopulation models as a joint likelihood that the samplers can thin."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gwpopulation
import numpy as np
from array_api_compat import is_jax_array

from ...core.arrays import Array, namespace, on_host
from ...core.errors import InputError
from ...core.joint import estimate as equations
from ...core.joint.backends import use_double_precision
from ...core.joint.densities import LOG_ZERO
from ...core.joint.engines import ArraySums
from ...core.joint.estimate import Estimate
from ...core.joint.normalisation import MEMORY_NAMES, Parameters
from ...core.joint.problem import Problem
from ..likelihood.factors import log_density, unused_copy


class NotTraceable(InputError):
    """A model that runs on NumPy fails under JAX."""


def backend_name() -> str:
    """The array library that gwpopulation is set to."""
    return gwpopulation.backend.__backend__ or "numpy"


class ModelWeights:
    """log w of one set of samples, as a function of the hyperparameters.

    ``features`` are those of ``Prepared``. With ``on_jax`` the function can be traced, and
    otherwise it runs on gwpopulation's backend.
    """

    def __init__(self, model: Any, variables: Sequence[str], features: Array, on_jax: bool) -> None:
        # Some models remember the data that they saw, so each set of data gets its own copy.
        self._model, self.on_jax = unused_copy(model), on_jax
        with self._backend():
            self.xp = namespace(gwpopulation.hyperpe.xp.zeros(1))
            self._log_fixed, *columns = map(self.xp.asarray, features)
        self._data = dict(zip(variables, columns, strict=True))

    def __call__(self, parameters: Parameters) -> Array:
        with self._backend(), np.errstate(all="ignore"):
            logs = log_density(self.xp, self._model, self._data, parameters) + self._log_fixed
        # A NaN stays, and makes the likelihood zero.
        return self.xp.where(logs < LOG_ZERO, LOG_ZERO, logs)

    @contextlib.contextmanager
    def _backend(self) -> Iterator[None]:
        """Switch gwpopulation's global backend to JAX within the block, while JAX traces."""
        if not self.on_jax:
            yield
            return
        import jax

        before = backend_name()
        gwpopulation.set_backend("jax")
        use_double_precision()
        try:
            # What depends on the data alone is worked out once, and can safely be remembered.
            with jax.ensure_compile_time_eval():
                yield
        except (TypeError, IndexError) as error:
            raise NotTraceable(
                "NUTS and the jax backends need models that JAX can trace: write them with "
                "jax.numpy or the array API, or use the dynesty sampler. JAX says: "
                f"{str(error).splitlines()[0]}"
            ) from error
        finally:
            gwpopulation.set_backend(before)


def _compiled(function: Callable[[Parameters], Any], on_jax: bool) -> Callable[[Parameters], Any]:
    """Wrap a function of the hyperparameters in ``jit``, if it runs on JAX."""
    if not on_jax:
        return function
    import jax

    jitted = jax.jit(function)
    return lambda parameters: jitted({name: np.float64(x) for name, x in parameters.items()})


def host_weights(weights: ModelWeights) -> Callable[[Parameters], np.ndarray]:
    """Wrap ``weights`` to take floats and return a NumPy array. A NaN counts as no weight."""
    function = _compiled(lambda x: weights.xp.nan_to_num(weights(x), nan=LOG_ZERO), weights.on_jax)
    return lambda parameters: on_host(function(parameters))


class AnyPopulation:
    """The ``Likelihood`` of a bilby ``Model`` that reads ``variables``."""

    def __init__(
        self,
        model: Any,
        variables: Sequence[str],
        problem: Problem,
        on_jax: bool,
    ) -> None:
        self.problem, self._arguments = problem, (model, variables, problem, on_jax)
        self._weights = {
            group: ModelWeights(model, variables, getattr(problem, group).features, on_jax)
            for group in ("events", "injections")
        }
        self._sums = ArraySums(problem, self._weights["events"].xp)
        self._host_weights = {group: host_weights(each) for group, each in self._weights.items()}
        self._compiled_estimate = _compiled(self._estimate, on_jax)

    def __reduce__(self) -> tuple[Any, ...]:
        return AnyPopulation, self._arguments

    def on(self, problem: Problem) -> "AnyPopulation":
        model, variables, _, on_jax = self._arguments
        return AnyPopulation(model, variables, problem, on_jax)

    def log_weights(self, parameters: Parameters, group: str) -> np.ndarray:
        return self._host_weights[group](parameters)

    def estimate(self, parameters: Parameters) -> Estimate:
        return Estimate._make(map(on_host, self._compiled_estimate(parameters)))

    def _estimate(self, parameters: Parameters) -> Estimate:
        events, injections = (weights(parameters) for weights in self._weights.values())
        memory = [parameters[name] for name in MEMORY_NAMES if name in parameters]
        with np.errstate(all="ignore"):
            return self._sums.estimate(events, injections, memory)

    def _value(self, parts: Estimate) -> Array:
        xp = namespace(*parts)
        with np.errstate(all="ignore"):
            value = equations.log_likelihood(xp, parts, self.problem.thresholds)
        # No event may lie wholly outside the population, and nor may the injections.
        least = xp.minimum(xp.min(parts.event_log_likelihoods), parts.log_selection)
        return xp.where(xp.isfinite(value) & (least > LOG_ZERO / 2), value, -math.inf)

    def log_likelihood(self, parameters: Parameters) -> Array:
        if any(map(is_jax_array, parameters.values())):
            return self._value(self._estimate(parameters))
        return float(self._value(self.estimate(parameters)))
