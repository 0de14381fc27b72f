"""gwpopulation's hyper-likelihood with the memory term and the paper's penalties."""

import copy
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gwpopulation
import numpy as np
import pandas as pd
from array_api_compat import is_jax_array
from bilby.core.likelihood import Likelihood
from bilby.core.utils import infer_args_from_function_except_n_args
from bilby.hyper.model import Model
from gwpopulation.hyperpe import HyperparameterLikelihood
from gwpopulation.utils import get_name
from scipy.special import softmax

from ..core.amplitude import log_memory_factor
from ..core.arrays import Array, namespace
from ..core.errors import InputError
from ..core.joint import estimate as equations
from ..core.joint.backends import to_host
from ..core.joint.blocks import GroupSums, Layout, Packer
from ..core.joint.densities import LOG_ZERO
from ..core.joint.estimate import Estimate, LogSums
from ..core.joint.normalisation import MEMORY_NAMES, Parameters
from .event_samples import event_samples
from .joint import inputs as joint_inputs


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

    support = "at every draw from the priors that was tried"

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
        self.hyper_prior = astrophysical_model(hyper_prior)
        self.conversion_function = conversion_function
        self.maximum_uncertainty = maximum_uncertainty
        self.total_noise_evidence = np.nan if ln_evidences is None else np.sum(ln_evidences)
        self.thresholds = joint_inputs.thresholds(
            self.n_posteriors, event_threshold, selection_threshold
        )
        self._prepare(selection_function)

    def _prepare(self, selection_function: Any) -> None:
        self.selection_function = _private_selection(selection_function)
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
        scores, precisions, _ = zip(*event_samples(self.posteriors), strict=True)
        return [gwpopulation.hyperpe.xp.asarray(np.concatenate(x)) for x in (scores, precisions)]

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
        density = log_density(xp, self.hyper_prior, self.data, parameters)
        plain = xp.where(density < LOG_ZERO, LOG_ZERO, density) - self.ln_sampling_prior
        return plain, plain + log_memory_factor(*self._memory, *population)

    def _estimate(self, parameters: Parameters) -> Estimate:
        weights = self._log_weights(parameters)
        xp = namespace(*weights)
        plain, memory = (self._sums.log_moments(self._packer.pack(logs)) for logs in weights)
        # An event with no sample in the support has likelihood zero.
        first = xp.where(plain[0] < LOG_ZERO / 2, -xp.inf, memory[0])
        selection = _selection_estimate(xp, self.selection_function, parameters)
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

    def population_weights(self, draws: Sequence[Parameters]) -> list[np.ndarray]:
        """Each event's sample weights w, without F: normalised, and then averaged over draws."""
        return self._mean_weights(draws, with_memory=False)

    def in_support(self, draws: Sequence[Parameters]) -> list[np.ndarray]:
        """Which of each event's samples have a weight above zero at any of the draws."""
        inside = (self._host_log_weights(draw, with_memory=False) > LOG_ZERO / 2 for draw in draws)
        return self._by_event(functools.reduce(np.logical_or, inside))

    def _host_log_weights(self, draw: Parameters, with_memory: bool) -> np.ndarray:
        return np.asarray(to_host(self._log_weights(self._converted(draw))[with_memory]))

    def _by_event(self, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, np.cumsum(self.samples_per_posterior)[:-1])

    def _mean_weights(self, draws: Sequence[Parameters], with_memory: bool) -> list[np.ndarray]:
        total = np.zeros(self.samples_per_posterior.sum())
        for draw in draws:
            events = self._by_event(self._host_log_weights(draw, with_memory))
            total += np.concatenate(list(map(softmax, events)))
        return self._by_event(total / len(draws))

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
        events = self._mean_weights(draws, with_memory=True)
        starts = np.cumsum(self.samples_per_posterior) - self.samples_per_posterior
        rows = np.concatenate([np.random.choice(len(w), len(w), p=w) for w in events])
        rows += np.repeat(starts, self.samples_per_posterior)
        redrawn = {name: values[rows] for name, values in self.data.items()}
        return (redrawn, np.concatenate(events)) if return_weights else redrawn

    @property
    def meta_data(self) -> dict[str, Any]:
        return {
            "model": [get_name(model) for model in getattr(self.hyper_prior, "models", [])],
            "events": self.names,
            "n_events": self.n_posteriors,
            "samples_per_posterior": self.samples_per_posterior,
            "thresholds": self.thresholds._asdict(),
        }


def _is_memory_model(function: Callable[..., Array]) -> bool:
    return MEMORY_NAMES[0] in getattr(function, "variable_names", ())


def astrophysical_model(hyper_prior: Any) -> Any:
    """A private copy of the model, without any memory factor, which would count F twice.

    It has no cache either: bilby's ignores the data and cannot compare JAX's tracers.
    """
    if not hasattr(hyper_prior, "prob"):
        functions = hyper_prior if isinstance(hyper_prior, list | tuple) else [hyper_prior]
        if not all(map(callable, functions)):
            raise InputError("hyper_prior must be a model function, a list of them, or a Model.")
        hyper_prior = Model(list(functions))
    # gwpopulation 1.4 finds each function's log density; 1.2.1 has none.
    model = copy.copy(getattr(gwpopulation.hyperpe, "as_ln_model", lambda same: same)(hyper_prior))
    if hasattr(model, "models"):
        model.models = [function for function in model.models if not _is_memory_model(function)]
    model.cache = False
    return model


def variable_names(model: Any) -> set[str]:
    """The hyperparameters that bilby passes to the model's factors."""
    names = set()
    for factor in model.models:
        own = getattr(factor, "variable_names", None)
        names.update(infer_args_from_function_except_n_args(factor, 0) if own is None else own)
    return names - {"dataset", "data", "self", "cls"}


def _at(model: Any, parameters: Parameters) -> Any:
    """A copy that holds the parameters, where every version's models look for them."""
    model = copy.copy(model)
    model.parameters = {**model.parameters, **parameters}
    return model


def log_density(xp: Any, model: Any, data: Mapping[str, Array], parameters: Parameters) -> Array:
    model = _at(model, parameters)
    if hasattr(model, "ln_prob"):
        return model.ln_prob(data, **model.parameters)
    density = xp.asarray(model.prob(data, **model.parameters))
    return xp.where(density == 0, -xp.inf, xp.log(xp.where(density == 0, 1.0, density)))


def _private_selection(selection_function: Any) -> Any:
    """The selection function, uncached, once it is known to be free of memory."""
    if not hasattr(getattr(selection_function, "model", None), "models"):
        return selection_function
    if any(map(_is_memory_model, selection_function.model.models)):
        raise InputError("The selection function's model includes the memory. Leave it out there.")
    selection_function = copy.copy(selection_function)
    selection_function.model = astrophysical_model(selection_function.model)
    return selection_function


def _selection_estimate(xp: Any, selection: Any, parameters: Parameters) -> tuple[Array, Array]:
    """log xi and its variance. The smooth penalty takes the place of gwpopulation's hard cut."""
    if hasattr(getattr(selection, "model", None), "parameters"):
        selection = copy.copy(selection)
        selection.model = _at(selection.model, parameters)
    if hasattr(selection, "detection_efficiency"):
        result = selection.detection_efficiency(parameters)
    else:
        result = selection(parameters)
    mean, variance = result if isinstance(result, tuple) else (result, 0.0)
    mean = xp.asarray(mean, dtype=float)
    return xp.log(mean), variance / mean**2
