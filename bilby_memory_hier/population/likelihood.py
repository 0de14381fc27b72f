"""gwpopulation's hyper-likelihood with the memory term and the paper's penalties."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gwpopulation
import numpy as np
import pandas as pd
from array_api_compat import is_jax_array
from bilby.core.likelihood import Likelihood
from gwpopulation.hyperpe import HyperparameterLikelihood
from gwpopulation.utils import get_name
from gwpopulation.vt import ResamplingVT

from ..core.amplitude import log_memory_factor
from ..core.arrays import Array, namespace
from ..core.errors import InputError
from ..core.joint import estimate as equations
from ..core.joint.backends import gpu_library, to_host, use_double_precision
from ..core.joint.blocks import GroupSums, Layout, Packer
from ..core.joint.densities import LOG_ZERO
from ..core.joint.estimate import Estimate, LogSums
from ..core.joint.model import JointModel
from ..core.joint.normalisation import MEMORY_NAMES
from . import any_model
from .joint import inputs as joint_inputs
from .models import paper_models

Parameters = Mapping[str, Array]


def _no_selection(parameters: Parameters) -> float:
    return 1.0


def _no_conversion(parameters: Parameters) -> tuple[Parameters, None]:
    return parameters, None


def _number(value: Array) -> Array:
    return value if is_jax_array(value) else float(value)


class MemoryLikelihood(HyperparameterLikelihood):
    """Eqs. 23 and 24, with the penalties of Eqs. 39 to 41, for any gwpopulation models.

    ``hyper_prior`` is the astrophysical model; the factor F for ``mu_memory`` and
    ``sigma_memory`` is applied here. Events keep all their samples. The thresholds default to the
    paper's N and 4 N for N events. The other arguments are gwpopulation's, and as there,
    ``maximum_uncertainty`` limits the *variance*.
    """

    def __init__(
        self,
        posteriors: Sequence[pd.DataFrame],
        hyper_prior: Any,
        ln_evidences: Sequence[float] | None = None,
        max_samples: float = math.inf,
        selection_function: Any = _no_selection,
        conversion_function: Callable[..., Any] = _no_conversion,
        maximum_uncertainty: float = math.inf,
        *,
        event_threshold: float | None = None,
        selection_threshold: float | None = None,
    ) -> None:
        # The parent's constructor cuts events to one length in 1.2.1, and shuffles them in 1.4.
        Likelihood.__init__(self)
        self.names = joint_inputs.event_names(posteriors)
        self.n_posteriors = len(self.names)
        self.posteriors = [
            frame.sample(int(max_samples), random_state=0) if len(frame) > max_samples else frame
            for frame in posteriors
        ]
        self.samples_per_posterior = np.array([len(frame) for frame in self.posteriors])
        self.hyper_prior = any_model.astrophysical_model(hyper_prior)
        self.conversion_function = conversion_function
        self.maximum_uncertainty = maximum_uncertainty
        self.total_noise_evidence = np.nan if ln_evidences is None else np.sum(ln_evidences)
        self.thresholds = joint_inputs.thresholds(
            self.n_posteriors, event_threshold, selection_threshold
        )
        self._prepare(selection_function)

    def _prepare(self, selection_function: Any) -> None:
        self.selection_function = any_model.private_selection(selection_function)
        # Built now, since arrays first made under jit would outlive their trace.
        xp = namespace(self.ln_sampling_prior, *self._memory, *self.data.values())
        layout = Layout(self.samples_per_posterior)
        self._packer, self._sums = Packer(layout, xp), GroupSums(layout, xp)

    @functools.cached_property
    def data(self) -> dict[str, Array]:
        """The numeric columns that all events have, one event after another."""
        columns = joint_inputs.shared_columns(self.posteriors)
        return {name: gwpopulation.hyperpe.xp.asarray(values) for name, values in columns}

    @functools.cached_property
    def ln_sampling_prior(self) -> Array:
        return gwpopulation.hyperpe.xp.asarray(joint_inputs.flat_log_prior(self.posteriors))

    @functools.cached_property
    def _memory(self) -> list[Array]:
        columns = joint_inputs.flat_memory_data(self.posteriors)
        return [gwpopulation.hyperpe.xp.asarray(column) for column in columns]

    @property
    def sampling_prior(self) -> Array:
        return namespace(self.ln_sampling_prior).exp(self.ln_sampling_prior)

    def _converted(self, parameters: Parameters | None) -> Parameters:
        given = self.parameters if parameters is None else parameters
        return self.conversion_function(dict(given))[0]

    def _log_weights(self, parameters: Parameters) -> tuple[Array, Array]:
        """log w and log(w F) of every sample."""
        missing = [name for name in MEMORY_NAMES if name not in parameters]
        if missing:
            raise InputError(f"MemoryLikelihood needs the hyperparameters {', '.join(missing)}.")
        population = [parameters[name] for name in MEMORY_NAMES]
        xp = namespace(self.ln_sampling_prior, *population)
        density = any_model.log_density(xp, self.hyper_prior, self.data, parameters)
        plain = xp.where(density < LOG_ZERO, LOG_ZERO, density) - self.ln_sampling_prior
        return plain, plain + log_memory_factor(*self._memory, *population)

    def _estimate(self, parameters: Parameters) -> Estimate:
        weights = self._log_weights(parameters)
        xp = namespace(*weights)
        plain, memory = (self._sums.log_moments(self._packer.pack(logs)) for logs in weights)
        # An event with no sample in the support has likelihood zero.
        first = xp.where(plain[0] < LOG_ZERO / 2, -xp.inf, memory[0])
        selection = any_model.selection_estimate(xp, self.selection_function, parameters)
        counts = xp.asarray(self.samples_per_posterior, dtype=float)
        with np.errstate(divide="ignore"):
            return equations.estimate(xp, LogSums(*plain, first, memory[1]), counts, *selection)

    def _value_and_variance(self, parameters: Parameters) -> tuple[Array, Array]:
        parts = self._estimate(parameters)
        xp = namespace(*parts)
        value = equations.log_likelihood(xp, parts, self.thresholds)
        return xp.where(xp.isfinite(value), value, -xp.inf), equations.total_variance(xp, parts)

    def ln_likelihood_and_variance(self, parameters: Parameters | None = None) -> tuple[Any, Any]:
        """The log likelihood with its penalties, and its Monte Carlo variance, F included."""
        value, variance = self._value_and_variance(self._converted(parameters))
        return _number(value), _number(variance)

    def log_likelihood_ratio(self, parameters: Parameters | None = None) -> Array:
        value, variance = self._value_and_variance(self._converted(parameters))
        xp = namespace(value, variance)
        return _number(xp.where(variance > self.maximum_uncertainty, -xp.inf, value))

    def log_likelihood(self, parameters: Parameters | None = None) -> Array:
        return self.noise_log_likelihood() + self.log_likelihood_ratio(parameters)

    def diagnostics(self, parameters: Parameters | None = None) -> dict[str, Array]:
        """The fields of ``Estimate``, both penalties, and the total ``variance``."""
        parts = self._estimate(self._converted(parameters))
        return equations.diagnostics(namespace(*parts), parts, self.thresholds)

    def generate_extra_statistics(self, sample: dict[str, Array]) -> dict[str, Array]:
        """Add gwpopulation's statistics, and the total ``penalty``, to a sample in place."""
        found = self.diagnostics(sample)
        for index in range(self.n_posteriors):
            sample[f"ln_bf_{index}"] = _number(found["event_log_likelihoods"][index])
            sample[f"var_{index}"] = _number(found["event_variances"][index])
        sample["selection"] = _number(math.e ** found["log_selection"])
        sample["selection_variance"] = _number(found["selection_variance"])
        sample["variance"] = _number(found["variance"])
        sample["penalty"] = _number(found["event_penalty"] + found["selection_penalty"])
        return sample

    def generate_rate_posterior_sample(self, parameters: Parameters | None = None) -> float:
        """A draw of the merger rate under a 1 / R prior."""
        parameters, selection = self._converted(parameters), self.selection_function
        log_selection = self._estimate(parameters).log_selection
        volume = getattr(selection, "surveyed_hypervolume", _no_selection)(parameters)
        return np.random.gamma(self.n_posteriors) / math.exp(log_selection) / float(volume)

    def posterior_predictive_resample(self, samples: Any, return_weights: bool = False) -> Any:
        """Each event's samples redrawn under the fitted population, F included, as flat arrays."""
        if isinstance(samples, pd.DataFrame):
            samples = samples.to_dict("records")
        draws = [samples] if isinstance(samples, Mapping) else samples
        logs = (to_host(self._log_weights(self._converted(draw))[1]) for draw in draws)
        rows, weights = any_model.redraw(map(np.asarray, logs), self.samples_per_posterior)
        redrawn = {name: values[rows] for name, values in self.data.items()}
        return (redrawn, weights) if return_weights else redrawn

    @property
    def meta_data(self) -> dict[str, Any]:
        return {
            "model": [get_name(model) for model in getattr(self.hyper_prior, "models", [])],
            "events": self.names,
            "n_events": self.n_posteriors,
            "samples_per_posterior": self.samples_per_posterior,
            "thresholds": self.thresholds._asdict(),
        }


class JointLikelihood(MemoryLikelihood):
    """The same for the paper's population, through its own kernels."""

    def __init__(
        self,
        posteriors: Sequence[pd.DataFrame],
        injections: Mapping[str, Any],
        backend: str | None = None,
        **options: Any,
    ) -> None:
        self._injections = injections
        self._backend = backend or gwpopulation.backend.__backend__ or "numpy"
        super().__init__(posteriors, paper_models(), **options)

    def _prepare(self, selection_function: Any) -> None:
        if selection_function is not _no_selection:
            raise InputError("joint_likelihood takes its selection function from the injections.")
        xp = gpu_library(self._backend)
        use_double_precision()
        problem = joint_inputs.joint_problem(self.posteriors, self._injections, *self.thresholds)
        self.model = JointModel(problem, xp)

    @functools.cached_property
    def selection_function(self) -> ResamplingVT:
        return ResamplingVT(self.hyper_prior, dict(self._injections), enforce_convergence=False)

    def _estimate(self, parameters: Parameters) -> Estimate:
        return self.model.estimate(parameters)

    def _value_and_variance(self, parameters: Parameters) -> tuple[Array, Array]:
        parts = self._estimate(parameters)
        variance = equations.total_variance(namespace(*parts), parts)
        return self.model.log_likelihood(parameters), variance

    def log_likelihood_ratio(self, parameters: Parameters | None = None) -> Array:
        if self.maximum_uncertainty < math.inf:
            return super().log_likelihood_ratio(parameters)
        return self.model.log_likelihood(self._converted(parameters))


def joint_likelihood(
    posteriors: Sequence[pd.DataFrame], injections: Mapping[str, Any], **options: Any
) -> MemoryLikelihood:
    """The paper's analysis: a ``MemoryLikelihood`` with the population of its Appendix A.

    ``log_likelihood_ratio`` takes floats, or runs under ``jax.jit`` and ``jax.grad``; JAX's 64-bit
    floats are turned on. Options are ``backend`` (gwpopulation's, unless given) and those of
    ``MemoryLikelihood``.
    """
    return JointLikelihood(posteriors, injections, **options)
