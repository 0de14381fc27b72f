"""The paper's joint likelihood, on its own kernels."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gwpopulation
import pandas as pd
from gwpopulation.vt import ResamplingVT

from ...core.arrays import Array, namespace
from ...core.joint import estimate as equations
from ...core.joint.backends import array_library, jax_has_gpu, use_double_precision
from ...core.joint.estimate import Estimate
from ...core.joint.model import JointModel
from ...core.joint.normalisation import Parameters
from ..injections.coverage import check_coverage
from ..likelihood import MemoryLikelihood, no_conversion
from ..likelihood.factors import private_selection
from ..models import paper_models
from .inputs import joint_problem


class JointLikelihood(MemoryLikelihood):
    """A `MemoryLikelihood` of the paper's population, evaluated by the fast kernels."""

    # Each look at the penalty costs a call of the kernel.
    _watch_stride = 10

    def __init__(
        self,
        posteriors: Sequence[pd.DataFrame],
        injections: Mapping[str, Any],
        backend: str | None = None,
        **options: Any,
    ) -> None:
        self._injections = injections
        self._backend = backend or gwpopulation.backend.__backend__ or "numpy"
        # Those who chose JAX for gwpopulation want its gradients, which the kernel gives sooner.
        if not backend and self._backend == "jax" and not jax_has_gpu():
            self._backend = "numpy"
        super().__init__(posteriors, paper_models(), **options)

    def _prepare(self, selection_function: Any) -> None:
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
    posteriors: Sequence[pd.DataFrame],
    injections: Mapping[str, Any],
    *,
    backend: str | None = None,
    ln_evidences: Sequence[float] | None = None,
    max_samples: float = math.inf,
    conversion_function: Callable[..., Any] = no_conversion,
    maximum_uncertainty: float = math.inf,
    require_equal_samples: bool = False,
    event_threshold: float | None = None,
    selection_threshold: float | None = None,
    template: Any = None,
) -> MemoryLikelihood:
    """The paper's likelihood (Eqs. 23 and 24), with the population of its Appendix A.

    It equals a `MemoryLikelihood` of `paper_models`, and is much faster. Calling this turns on
    JAX's 64-bit floats for the process.

    Parameters
    ----------
    posteriors : list of DataFrame
        One for each event, as from ``load_posteriors(..., population=True)``.
    injections : dict
        The found injections, as from `load_injections`. They give the selection function.
    backend : {"numpy", "jax", "jax-gpu", "cupy"}, optional
        By default gwpopulation's GPU backend if it has one, and otherwise ``numpy``, which is
        compiled for the CPU.
    ln_evidences, max_samples, conversion_function, maximum_uncertainty, require_equal_samples
        As for `MemoryLikelihood`.
    event_threshold, selection_threshold : float, optional
        The effective sample sizes below which the penalties begin: for N events, N and 4 N by
        default. Zero turns one off.
    template : str or Template, optional
        The memory's template, ``completed`` by default.

    Returns
    -------
    MemoryLikelihood
        Its ``log_likelihood_ratio`` takes a dict of floats, and also runs under ``jax.jit`` and
        ``jax.grad``.
    """
    return JointLikelihood(
        posteriors,
        injections,
        backend,
        ln_evidences=ln_evidences,
        max_samples=max_samples,
        conversion_function=conversion_function,
        maximum_uncertainty=maximum_uncertainty,
        require_equal_samples=require_equal_samples,
        event_threshold=event_threshold,
        selection_threshold=selection_threshold,
        template=template,
    )
