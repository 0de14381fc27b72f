"""gwpopulation's hyper-likelihood with the memory term and the paper's penalties."""

import functools
import logging
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gwpopulation
import numpy as np
import pandas as pd
from array_api_compat import is_jax_array
from bilby.core.likelihood import Likelihood
from bilby.hyper.model import Model
from gwpopulation.hyperpe import HyperparameterLikelihood
from gwpopulation.utils import get_name
from scipy.special import softmax

from ...core.arrays import Array, is_traced, namespace, on_host, outside_trace
from ...core.columns import COMPLETED, template_name
from ...core.errors import InputError
from ...core.joint import estimate as equations
from ...core.joint.densities import LOG_ZERO
from ...core.joint.estimate import Estimate, LogSums
from ...core.joint.normalisation import MEMORY_NAMES, Parameters
from ..event_samples import event_metadata, template_note
from ..injections.coverage import check_coverage
from ..joint import inputs as joint_inputs
from ..memory_model import GaussianMemory, NoMemoryColumns
from ..model_inputs import RecordingDataset, check_prior_covers
from ..sampling_priors.conversion import VARIABLES
from . import factors
from .factors import astrophysical_model, log_density, variable_names
from .penalty_watch import PenaltyWatch
from .samples import SampleArrays, at_most, is_memory_column

__all__ = [
    "MemoryLikelihood",
    "Parameters",
    "astrophysical_model",
    "log_density",
    "no_conversion",
    "variable_names",
]

logger = logging.getLogger(__name__)

# The injections must cover the events in these, whatever the population's model of the spins.
_ALWAYS_COVERED = ("mass_1", "mass_ratio", "mass_2", "redshift")


def _no_selection(parameters: Parameters) -> float:
    return 1.0


def no_conversion(parameters: Parameters) -> tuple[Parameters, None]:
    return parameters, None


def _number(value: Array) -> Array:
    return value if is_jax_array(value) else float(value)


class MemoryLikelihood(HyperparameterLikelihood):
    r"""gwpopulation's ``HyperparameterLikelihood`` with the memory, for any population models.

    For N events, each with :math:`n_i` samples, it is the paper's Eqs. 23 and 24:

    .. math::

        \ln \mathcal{L} = \sum_{i=1}^N \ln \left[ \frac{1}{n_i} \sum_{s=1}^{n_i}
        \frac{p(\theta_{is} | \Lambda)}{\pi(\theta_{is})} F_{is} \right] - N \ln \xi(\Lambda)

    :math:`\pi` is the sampling prior, :math:`\xi` the selection function, and F the factor of
    `GaussianMemory`, which holds the samples' own weights. Events keep all their samples.

    The penalty of Eq. 41 is added twice, for the event with the fewest effective samples and for
    the injections. It replaces ``ResamplingVT``'s own hard cut:

    .. math::

        \ln \Pi = \min\left(0, \frac{N_{\rm eff} - N_{\rm threshold}}{0.05 \, N_{\rm
        threshold}}\right)

    A warning is logged if the penalties act where a sampler finds the posterior.

    Parameters
    ----------
    posteriors : list of DataFrame
        One for each event, as from `load_posteriors`.
    hyper_prior : callable, list of callables or bilby.hyper.model.Model
        The population. If it holds a model of the memory, that is used. Otherwise `GaussianMemory`
        is added.
    ln_evidences : list of float, optional
        The events' ln evidences. Only `log_likelihood` needs them.
    max_samples : int
        The most samples to use of each event.
    selection_function : callable
        Such as gwpopulation's ``ResamplingVT``, whose model must not include the memory. By default
        there are no selection effects.
    conversion_function : callable
        As in gwpopulation, it takes the hyperparameters, and returns the converted ones and a list
        of the names that it added.
    maximum_uncertainty : float
        As in gwpopulation, the likelihood is zero where the *variance* of its logarithm is above
        this.
    require_equal_samples : bool
        Accepted for gwpopulation 1.4's sake, and ignored. `data` always has rows of equal length,
        and no sample is dropped for that.
    event_threshold, selection_threshold : float, optional
        The effective sample sizes below which the penalties begin: N and 4 N by default. Zero turns
        one off.
    template : str or Template, optional
        The memory's template. By default it is that of the model's `GaussianMemory`, or else
        ``completed``.
    """

    # The penalty is checked at one in this many of the points near the likelihood's peak.
    _watch_stride = 1

    def __init__(
        self,
        posteriors: Sequence[pd.DataFrame],
        hyper_prior: Any,
        ln_evidences: Sequence[float] | None = None,
        max_samples: float = math.inf,
        selection_function: Any = _no_selection,
        conversion_function: Callable[..., Any] = no_conversion,
        maximum_uncertainty: float = math.inf,
        require_equal_samples: bool = False,
        *,
        event_threshold: float | None = None,
        selection_threshold: float | None = None,
        template: Any = None,
    ) -> None:
        # The parent's constructor cuts events to one length in 1.2.1, and shuffles them in 1.4.
        Likelihood.__init__(self)
        self.names = joint_inputs.event_names(posteriors)
        self.n_posteriors = len(self.names)
        self.population = astrophysical_model(hyper_prior)
        self._set_memory(factors.memory_factor(hyper_prior), template)
        self.hyper_prior = _WholeModel(self)
        if not max_samples >= 1:
            raise InputError(f"max_samples must be at least 1, not {max_samples}.")
        self.posteriors = [
            at_most(_as_frame(frame), max_samples, self.template, name)
            for frame, name in zip(posteriors, self.names, strict=True)
        ]
        self.conversion_function = conversion_function
        self.maximum_uncertainty = maximum_uncertainty
        self.total_noise_evidence = np.nan if ln_evidences is None else np.sum(ln_evidences)
        self.thresholds = joint_inputs.thresholds(
            self.n_posteriors, event_threshold, selection_threshold
        )
        # Whether any event has a variable that its prior is not a density in.
        self._must_check_prior = any("outside_prior" in event_metadata(x) for x in self.posteriors)
        self._watch = PenaltyWatch(self.thresholds, self._watch_stride)
        self._prepare(selection_function)
        # load_posteriors has said so already of the events that it read.
        is_loaded = all("templates" in event_metadata(frame) for frame in self.posteriors)
        if not is_loaded and (note := template_note(self.posteriors, self.template)):
            logger.warning(note)

    def _set_memory(self, factor: Any, template: Any) -> None:
        """Choose the template, and keep the user's memory model unless it is the plain one."""
        is_gaussian = isinstance(factor, GaussianMemory)
        own = factor.template if is_gaussian else COMPLETED
        self.template = own if template is None else template_name(template)
        if factor is not None and self.template != own:
            raise InputError(
                f"template={self.template!r} does not reach the model's own factor for the memory. "
                "Give it to GaussianMemory instead, or read that template's columns."
            )
        self._memory_model, self._has_memory_factor = None, factor is not None
        if factor is not None and type(factor) is not GaussianMemory:
            self._memory_model = factors.memory_model(factor, self.population.parameters)

    def _prepare(self, selection_function: Any) -> None:
        self.selection_function = factors.private_selection(selection_function)
        self._samples  # noqa: B018 (so that bad samples are refused now)
        if hasattr(selection_function, "total_injections"):
            check_coverage(self.posteriors, selection_function.data, _ALWAYS_COVERED)

    @functools.cached_property
    def _samples(self) -> SampleArrays:
        return SampleArrays(self.posteriors, self.names, self.template, gwpopulation.hyperpe.xp)

    @property
    def samples_per_posterior(self) -> np.ndarray:
        """Each event's number of samples that have weight."""
        return self._samples.counts

    @functools.cached_property
    def data(self) -> dict[str, Array]:
        """The columns that all events have, as (events, samples), with short events repeated."""
        samples = self._samples
        with outside_trace(samples.xp):
            return {name: values[samples.table[0]] for name, values in samples.data.items()}

    @property
    def ln_sampling_prior(self) -> Array:
        """The ln of each sample's prior divided by its own weight, in the shape of `data`."""
        samples = self._samples
        index, shares = samples.table
        if hasattr(HyperparameterLikelihood, "_weight_expectation"):
            return samples.ln_prior[index]
        # gwpopulation 1.2.1 takes a plain mean along each row, so the repeats are undone here.
        return samples.ln_prior[index] - samples.xp.log(shares * shares.shape[1])

    @property
    def sampling_prior(self) -> Array:
        """The exponential of `ln_sampling_prior`."""
        return self._samples.xp.exp(self.ln_sampling_prior)

    def _weight_expectation(self, weights: Array) -> Array:
        return (weights * self._samples.table[1]).sum(axis=-1)

    def _converted(self, parameters: Parameters | None) -> Parameters:
        given = self.parameters if parameters is None else parameters
        return self.conversion_function(dict(given))[0]

    def _log_weights(self, parameters: Parameters) -> tuple[Array, Array]:
        """Each sample's log w, which is the population over the sampling prior, and log(w F)."""
        samples = self._samples
        xp = namespace(samples.ln_prior, *parameters.values())
        plain = self._log_population(xp, parameters)
        if self._memory_model is None:
            given = {**self.population.parameters, **parameters}
            if missing := [name for name in MEMORY_NAMES if name not in given]:
                raise InputError(
                    f"MemoryLikelihood needs the hyperparameters {', '.join(missing)}."
                )
            memory = plain + samples.terms.log_factor(*(given[name] for name in MEMORY_NAMES))
        else:
            data = samples.data
            if self._memory_model is not self.population:
                data = factors.as_factors_see(self.population, data, parameters)
            # A user's model of the memory may include a part of the population too. Calling it on
            # columns without memory gives that part.
            plain, memory = (
                plain + self._log_factor(xp, self._memory_model, data | own, parameters)
                for own in (samples.blank_memory, samples.memory)
            )
        return plain - samples.ln_prior, memory - samples.ln_prior

    def _log_population(self, xp: Any, parameters: Parameters) -> Array:
        """The population's log density at each sample.

        If the model turns out to read the memory columns, all of it is treated from then on as the
        model of the memory, and this returns 0.
        """
        if self._memory_model is not self.population:
            data = self._samples.data
            if self._must_check_prior:
                data = RecordingDataset(data)
            try:
                density = self._log_factor(xp, self.population, data, parameters)
            except (KeyError, NoMemoryColumns) as error:
                is_memory = isinstance(error, NoMemoryColumns) or is_memory_column(error.args[0])
                if not is_memory:
                    raise
                if self._has_memory_factor:
                    raise InputError(
                        "The model has a factor for the memory, and another that reads the memory "
                        "columns, which could count it twice. Make the two into one."
                    ) from error
                self._set_memory(self.population, self.template)
                self._memory_model = self.population
            else:
                if isinstance(data, RecordingDataset):
                    self._check_prior(data.read)
                return density
        return 0.0

    def _check_prior(self, variables: set[str]) -> None:
        """Refuse a population in variables that an event's ``prior`` is not a density in."""
        for frame, name in zip(self.posteriors, self.names, strict=True):
            outside = event_metadata(frame).get("outside_prior", ())
            check_prior_covers(sorted(variables), outside, name)
        self._must_check_prior = False

    def _log_factor(self, xp: Any, model: Any, data: Mapping[str, Array], at: Parameters) -> Array:
        try:
            density = log_density(xp, model, data, at) + xp.zeros_like(self._samples.ln_prior)
        except KeyError as error:
            if error.args[0] not in VARIABLES:
                raise
            raise InputError(
                f"The events have no column {error.args[0]}, which a model reads. Name the model's "
                "variables in load_posteriors(parameters=) and load_injections(parameters=)."
            ) from error
        return xp.where(density < LOG_ZERO, LOG_ZERO, density)

    def _estimate(self, parameters: Parameters) -> Estimate:
        return self._estimate_from(self._log_weights(parameters), parameters)

    def _estimate_from(self, weights: tuple[Array, Array], parameters: Parameters) -> Estimate:
        xp = namespace(*weights)
        plain, memory = map(self._samples.log_moments, weights)
        # An event with no sample in the support has likelihood zero.
        first = xp.where(memory[0] < LOG_ZERO / 2, -xp.inf, memory[0])
        selection = factors.selection_estimate(xp, self.selection_function, parameters)
        counts = xp.asarray(self.samples_per_posterior, dtype=float)
        with np.errstate(divide="ignore"):
            return equations.estimate(xp, LogSums(*plain, first, memory[1]), counts, *selection)

    def _value_and_variance(self, parameters: Parameters) -> tuple[Array, Array]:
        parts = self._estimate(parameters)
        return self._watched_value(parts, parameters), equations.total_variance(
            namespace(*parts), parts
        )

    def _watched_value(self, parts: Estimate, parameters: Parameters) -> Array:
        xp = namespace(*parts)
        value = equations.log_likelihood(xp, parts, self.thresholds)
        self._show_watch(value, parameters, self._penalty(parts))
        return xp.where(xp.isfinite(value), value, -xp.inf)

    def _penalty(self, parts: Estimate) -> Array:
        return sum(equations.log_penalties(namespace(*parts), parts, self.thresholds))

    def _show_watch(self, value: Array, parameters: Parameters, penalty: Array = None) -> None:
        """Pass one evaluation to the `PenaltyWatch`, through a callback if JAX is tracing.

        If ``penalty`` is not given, it is computed later, and only for the few points that need it.
        """
        if not self._watch.is_needed:
            return
        point = {name: each for name, each in parameters.items() if _is_scalar(each)}
        numbers = [value, math.nan if penalty is None else penalty, *point.values()]
        see = functools.partial(self._see, list(point))
        if is_traced([value]):
            import jax

            # One array, since each argument of a callback costs a third of a millisecond.
            jax.debug.callback(see, jax.numpy.array(numbers, dtype=float))
        else:
            see(list(map(float, numbers)))

    def _see(self, names: list[str], numbers: Array) -> None:
        value, penalty, *values = np.asarray(numbers).tolist()
        point = dict(zip(names, values, strict=True))
        self._watch.see(
            value,
            point,
            lambda: float(self._penalty(self._estimate(point))) if math.isnan(penalty) else penalty,
        )

    def _table_density(self, parameters: Parameters) -> Array:
        """The density of ``data``, with the memory and each event's share of the penalties."""
        samples, weights = self._samples, self._log_weights(parameters)
        parts = self._estimate_from(weights, parameters)
        self._watched_value(parts, parameters)
        log_density = weights[1] + samples.ln_prior + self._penalty(parts) / self.n_posteriors
        return namespace(log_density).exp(log_density)[samples.table[0]]

    def ln_likelihood_and_variance(self, parameters: Parameters | None = None) -> tuple[Any, Any]:
        """The log likelihood ratio and its Monte Carlo variance.

        Parameters
        ----------
        parameters : dict
            The hyperparameters.

        Returns
        -------
        ln_likelihood : float
            With the penalties, but without the cut of ``maximum_uncertainty``.
        variance : float
            From the finite numbers of samples and injections, with the memory factor included.
        """
        value, variance = self._value_and_variance(self._converted(parameters))
        return _number(value), _number(variance)

    def log_likelihood_ratio(self, parameters: Parameters | None = None) -> Array:
        """The log likelihood with its penalties, relative to the events' sampling priors.

        Parameters
        ----------
        parameters : dict
            The hyperparameters, with ``mu_memory`` and ``sigma_memory``.

        Returns
        -------
        float
            It is ``-inf`` where the variance is above ``maximum_uncertainty``.
        """
        value, variance = self._value_and_variance(self._converted(parameters))
        xp = namespace(value, variance)
        return _number(xp.where(variance > self.maximum_uncertainty, -xp.inf, value))

    def log_likelihood(self, parameters: Parameters | None = None) -> Array:
        """`log_likelihood_ratio` plus the events' ln evidences.

        Parameters
        ----------
        parameters : dict
            The hyperparameters.

        Returns
        -------
        float
            As in gwpopulation, it is NaN if ``ln_evidences`` was not given.
        """
        return self.noise_log_likelihood() + self.log_likelihood_ratio(parameters)

    def diagnostics(self, parameters: Parameters | None = None) -> dict[str, Array]:
        """The parts of the likelihood at one point, and their Monte Carlo errors.

        Parameters
        ----------
        parameters : dict
            The hyperparameters.

        Returns
        -------
        dict
            For the events, the arrays ``event_log_likelihoods``, ``event_variances``,
            ``event_effective_samples`` and ``event_effective_samples_without_memory``. For the
            injections, ``log_selection``, ``selection_variance`` and
            ``selection_effective_samples``. Then ``event_penalty``, ``selection_penalty``, and the
            total ``variance``. Variances are those of the logarithms.
        """
        parts = self._estimate(self._converted(parameters))
        return equations.diagnostics(namespace(*parts), parts, self.thresholds)

    def _mean_weights(self, draws: Sequence[Parameters]) -> np.ndarray:
        """Each sample's w F, normalised within its event, and then averaged over draws."""
        total = np.zeros(self.samples_per_posterior.sum())
        for draw in draws:
            events = self._samples.by_event(on_host(self._log_weights(self._converted(draw))[1]))
            total += np.concatenate(list(map(softmax, events)))
        return total / len(draws)

    def generate_extra_statistics(self, sample: dict[str, Array]) -> dict[str, Array]:
        """Add gwpopulation's statistics, and the penalty, to one draw of the hyperparameters.

        Parameters
        ----------
        sample : dict
            The hyperparameters. It is changed in place.

        Returns
        -------
        dict
            The same dict, with ``ln_bf_i`` and ``var_i`` for each event i, ``selection``,
            ``selection_variance``, ``variance`` and ``penalty``.
        """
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
        """Draw the merger rate R from its posterior, under a prior of 1 / R.

        Parameters
        ----------
        parameters : dict
            The hyperparameters.

        Returns
        -------
        float
            A draw from a gamma distribution of shape N, divided by the selection function and by
            its ``surveyed_hypervolume``, if it has one.
        """
        parameters, selection = self._converted(parameters), self.selection_function
        if factors.is_marginalized(selection):
            found = factors.selection_at(selection, parameters).detection_efficiency(parameters)[0]
        else:
            found = math.exp(self._estimate(parameters).log_selection)
        volume = getattr(selection, "surveyed_hypervolume", _no_selection)(parameters)
        return np.random.gamma(self.n_posteriors) / float(found * volume)

    def posterior_predictive_resample(self, samples: Any, return_weights: bool = False) -> Any:
        """Redraw each event's samples under the fitted population, with the memory included.

        Parameters
        ----------
        samples : DataFrame, list of dict or dict
            Draws of the hyperparameters. The samples' weights are averaged over them.
        return_weights : bool
            Return those weights too.

        Returns
        -------
        redrawn : dict
            A flat array for each column, event after event, with `samples_per_posterior` values for
            each.
        weights : array
            Only if asked for: the weights of the original samples, which sum to 1 in each event.
        """
        if isinstance(samples, pd.DataFrame):
            samples = samples.to_dict("records")
        draws = [samples] if isinstance(samples, Mapping) else samples
        events = self._samples.by_event(self._mean_weights(draws))
        starts = np.cumsum(self.samples_per_posterior) - self.samples_per_posterior
        rows = np.concatenate([np.random.choice(len(w), len(w), p=w) for w in events])
        rows += np.repeat(starts, self.samples_per_posterior)
        redrawn = {name: values[rows] for name, values in self._samples.data.items()}
        return (redrawn, np.concatenate(events)) if return_weights else redrawn

    @property
    def meta_data(self) -> dict[str, Any]:
        """The models' and events' names, the thresholds and the template, for bilby's result."""
        return {
            "model": [get_name(model) for model in self.hyper_prior.models],
            "events": self.names,
            "n_events": self.n_posteriors,
            "samples_per_posterior": self.samples_per_posterior,
            "thresholds": self.thresholds._asdict(),
            "template": self.template,
        }


class _WholeModel(Model):
    """``hyper_prior``, for code that builds the likelihood from its parts, like NumPyro's helper.

    On the likelihood's own ``data`` it includes the memory and the penalties, so such code gets the
    same value. On any other data it is the astrophysical population.
    """

    def __init__(self, likelihood: MemoryLikelihood):
        super().__init__(list(getattr(likelihood.population, "models", [])), cache=False)
        self.parameters, self._likelihood = likelihood.population.parameters, likelihood

    def prob(self, data: Mapping[str, Array], **parameters: Array) -> Array:
        likelihood, parameters = self._likelihood, {**self.parameters, **parameters}
        own = vars(likelihood).get("data")
        if own is not None and own.keys() == data.keys() and all(data[n] is own[n] for n in own):
            return likelihood._table_density(parameters)
        xp = gwpopulation.hyperpe.xp
        return xp.exp(log_density(xp, likelihood.population, data, parameters))


def _is_scalar(value: Any) -> bool:
    return isinstance(value, int | float) or getattr(value, "shape", None) == ()


def _as_frame(table: Any) -> Any:
    return pd.DataFrame(table) if isinstance(table, Mapping) else table
