"""The paper's joint likelihood, on its own kernels."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import gwpopulation
import pandas as pd
from gwpopulation.vt import ResamplingVT

from ...core.arrays import Array, namespace
from ...core.errors import InputError
from ...core.joint import estimate as equations
from ...core.joint.backends import array_library, jax_has_gpu, use_double_precision
from ...core.joint.estimate import Estimate
from ...core.joint.model import JointModel
from ...core.joint.normalisation import Parameters
from ..injections.coverage import check_coverage
from ..likelihood import MemoryLikelihood
from ..likelihood.factors import private_selection
from ..models import paper_models
from .inputs import joint_problem


class JointLikelihood(MemoryLikelihood):
    """The same for the paper's population, through its own kernels."""

    # Each look at the penalty costs a call of the kernel.
    _watch_stride = 10

    def __init__(
        self,
        posteriors: Sequence[pd.DataFrame],
        injections: Mapping[str, Any],
        backend: str | None = None,
        **options: Any,
    ) -> None:
        self._injections, self._has_own_selection = injections, "selection_function" in options
        self._backend = backend or gwpopulation.backend.__backend__ or "numpy"
        # Those who chose JAX for gwpopulation want its gradients, which the kernel gives sooner.
        if not backend and self._backend == "jax" and not jax_has_gpu():
            self._backend = "numpy"
        super().__init__(posteriors, paper_models(), **options)

    def _prepare(self, selection_function: Any) -> None:
        if self._has_own_selection:
            raise InputError("joint_likelihood takes its selection function from the injections.")
        xp = array_library(self._backend)
        use_double_precision()
        problem = joint_problem(
            self.posteriors, self._injections, *self.thresholds, template=self.template
        )
        check_coverage(self.posteriors, self._injections)
        self.model = JointModel(problem, xp)

    @functools.cached_property
    def selection_function(self) -> ResamplingVT:
        found = ResamplingVT(self.population, dict(self._injections), enforce_convergence=False)
        return private_selection(found)

    def _estimate(self, parameters: Parameters) -> Estimate:
        return self.model.estimate(parameters)

    def _value_and_variance(self, parameters: Parameters) -> tuple[Array, Array]:
        parts = self._estimate(parameters)
        variance = equations.total_variance(namespace(*parts), parts)
        value = self.model.log_likelihood(parameters)
        self._show_watch(value, parameters, self._penalty(parts))
        return value, variance

    def log_likelihood_ratio(self, parameters: Parameters | None = None) -> Array:
        # A callback from JAX may run only the compiled kernel, and not JAX again.
        is_watched_in_jax = self._watch.is_needed and self._backend.startswith("jax")
        if self.maximum_uncertainty < math.inf or is_watched_in_jax:
            return super().log_likelihood_ratio(parameters)
        parameters = self._converted(parameters)
        value = self.model.log_likelihood(parameters)
        self._show_watch(value, parameters)
        return value


def joint_likelihood(
    posteriors: Sequence[pd.DataFrame], injections: Mapping[str, Any], **options: Any
) -> MemoryLikelihood:
    """The paper's analysis: a ``MemoryLikelihood`` with the population of its Appendix A.

    ``log_likelihood_ratio`` takes floats, or runs under ``jax.jit`` and ``jax.grad``; JAX's 64-bit
    floats are turned on. Options are ``backend`` (gwpopulation's, unless given) and those of
    ``MemoryLikelihood``.
    """
    return JointLikelihood(posteriors, injections, **options)
