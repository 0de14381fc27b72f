"""The joint fit of the memory and the astrophysical population."""

import copy
import functools
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from ...core.arrays import on_host
from ...core.columns import COMPLETED, template_name
from ...core.joint import estimate as equations
from ...core.joint.estimate import Estimate
from ...core.joint.normalisation import MEMORY_NAMES
from ...files.fit_summary import Diagnostics
from ..bounds import DEFAULT_BOUNDS, MemoryBounds
from ..event_samples import event_metadata, template_note
from ..fitted.fit import PopulationFit
from ..likelihood.factors import astrophysical_model, unused_copy
from ..model_inputs import check_priors
from ..models import paper_models
from ..priors import paper_priors
from . import assembly, convergence, inputs
from .checkpoint import Checkpoint
from .convergence import Sampled
from .hyperspace import Hyperspace
from .marginals import Marginals
from .memory_table import MemoryTable, with_memory
from .posterior import Likelihood, Posterior
from .sample_weights import SampleWeights
from .settings import JointSettings

logger = logging.getLogger(__name__)

_PRIOR_DRAWS = 100
_CHECKED_DRAWS = 400
_WEIGHT_DRAWS = 50
_CURVE_DRAWS = 200


@dataclass
class JointFit:
    """What `fit_joint` returns.

    Attributes
    ----------
    samples : pandas.DataFrame
        Equally weighted draws of the hyperparameters, with ``mu_memory`` and ``sigma_memory``.
        Under NUTS they run chain after chain.
    sample_log_likelihoods : numpy.ndarray
        Eq. 24 with the penalties, at each of them.
    diagnostics : dict
        The sampler's convergence, the Monte Carlo sums and the penalties.
    problems : list of str
        Why the fit cannot be trusted. It is empty for a sound fit.
    warnings : list of str
        What its reader should know, such as that a penalty shapes the answer.
    priors : bilby.core.prior.PriorDict
        The priors of all the hyperparameters.
    sample_weights : SampleWeights
        The events' sample weights at any draw.
    """

    samples: pd.DataFrame
    sample_log_likelihoods: np.ndarray = field(repr=False)
    diagnostics: Diagnostics
    problems: list[str]
    warnings: list[str]
    priors: Any = field(repr=False)
    sample_weights: SampleWeights = field(repr=False)
    _likelihood: Likelihood = field(repr=False)
    _marginals: Marginals = field(repr=False)
    _checkpoints: list[Checkpoint] = field(repr=False)
    _memory: Callable[[], PopulationFit | None] = field(repr=False)

    @functools.cached_property
    def memory(self) -> PopulationFit | None:
        """The memory's posterior as an integral, with ``summary``, ``cdf`` and ``quantile``.

        Its quantiles have far less noise than those of ``samples``. It is None if ``mu_memory`` or
        ``sigma_memory`` was held fixed or left out.
        """
        return self._memory()

    @property
    def log_bayes_factor(self) -> float | None:
        """dynesty's log evidence, or None under NUTS.

        As in gwpopulation, it is relative to the events' sampling priors, so only its differences
        between fits mean anything.
        """
        return self.diagnostics.get("log_evidence")

    def log_likelihoods(self, draws: pd.DataFrame) -> np.ndarray:
        """The log likelihood of Eq. 24, with the penalties.

        Parameters
        ----------
        draws : pandas.DataFrame
            Values of the hyperparameters, such as rows of ``samples``.

        Returns
        -------
        numpy.ndarray
            One value for each draw.
        """
        return np.array(list(map(self._likelihood.log_likelihood, _rows(draws))))

    def event_log_likelihoods(self, draws: pd.DataFrame) -> np.ndarray:
        """Each event's log likelihood, from Eq. 23.

        Parameters
        ----------
        draws : pandas.DataFrame
            Values of the hyperparameters, such as rows of ``samples``.

        Returns
        -------
        numpy.ndarray
            Of shape (draws, events).
        """
        return _parts(self._likelihood, _rows(draws))["event_log_likelihoods"]

    def log_selection(self, draws: pd.DataFrame) -> np.ndarray:
        """The log of the share of the population that is detected.

        Parameters
        ----------
        draws : pandas.DataFrame
            Values of the hyperparameters, such as rows of ``samples``.

        Returns
        -------
        numpy.ndarray
            One value for each draw.
        """
        return _parts(self._likelihood, _rows(draws))["log_selection"]

    def population_weights(self) -> list[np.ndarray]:
        """Each event's sample weights under the fitted population, without the memory's factor.

        Returns
        -------
        list of numpy.ndarray
            For each event, a weight for each of its rows. They sum to 1.
        """
        return self.sample_weights.mean(_rows(_thinned(self.samples, _WEIGHT_DRAWS)))

    def distributions(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The population's distribution of each source parameter, at 200 of the draws.

        Returns
        -------
        dict
            For each parameter, a grid of values and the densities on it, of shape (draws, grid).
        """
        return self._marginals.densities(_rows(_thinned(self.samples, _CURVE_DRAWS)))

    def remove_checkpoint(self) -> None:
        """Delete the checkpoint's files, once the results are safe."""
        for checkpoint in self._checkpoints:
            checkpoint.remove()


def fit_joint(
    posteriors: Sequence[pd.DataFrame],
    injections: Mapping[str, Any],
    *,
    models: Any = None,
    priors: Mapping[str, Any] | None = None,
    bounds: MemoryBounds = DEFAULT_BOUNDS,
    template: Any = COMPLETED,
    seed: int = 0,
    fixed: Mapping[str, float] | None = None,
    memory: bool | Literal["auto"] = JointSettings.memory,
    checkpoint: str | os.PathLike[str] | None = None,
    sampler: str = JointSettings.sampler,
    backend: str = JointSettings.backend,
    chains: int = JointSettings.chains,
    warmup: int = JointSettings.warmup,
    draws: int | None = None,
    target_acceptance: float = JointSettings.target_acceptance,
    live_points: int = JointSettings.live_points,
    npool: int = JointSettings.npool,
    event_threshold: float | None = None,
    selection_threshold: float | None = None,
    max_variance: float = JointSettings.max_variance,
    progress: bool = True,
) -> JointFit:
    r"""Fit the memory's population together with the astrophysical one.

    The likelihood is Eq. 24, with the penalties of Eq. 41:

    .. math:: \mathcal{L} = \xi^{-N} \prod_\mathrm{events} \langle w F \rangle_\mathrm{samples}

    Here w is the population over the sampling prior, F is the memory's factor, and :math:`\xi` is
    the share of the population that is detected.

    Parameters
    ----------
    posteriors : list of pandas.DataFrame
        The events, as `load_posteriors` returns them.
    injections : dict
        The found injections, as `load_injections` returns them.
    models : list or bilby.hyper.model.Model, optional
        gwpopulation models. By default the paper's, which are compiled.
    priors : dict, optional
        A bilby prior, or a number, for each hyperparameter of the models. By default Table 1.
        A ``Constraint`` bounds what the ``conversion_function`` of a ``PriorDict`` gives.
    bounds : MemoryBounds
        The flat priors of ``mu_memory`` and ``sigma_memory``.
    template : str or Template
        The template whose columns are fitted.
    seed : int
        The sampler's seed.
    fixed : dict, optional
        Hyperparameters to hold at given values.
    memory : "auto" or bool
        By default the sampler has the population alone, and the memory is then integrated for its
        draws. If that leaves under half of them effective, it runs again with the memory. True
        samples the memory from the start. False fits the population with no memory at all.
    checkpoint : path, optional
        A folder in which to keep the sampler's progress. The same call resumes from there.
    sampler : str
        ``numpyro`` for NUTS, or ``dynesty``, which also gives an evidence.
    backend : str
        ``numpy``, ``jax``, ``jax-gpu`` or ``cupy``.
    chains, warmup : int
        The number of NUTS chains, and of warm-up steps in each.
    draws : int, optional
        The draws of each chain. By default the chains run until they converge.
    target_acceptance : float
        NUTS's mean acceptance. Raise it to cure divergences.
    live_points, npool : int
        dynesty's live points and processes.
    event_threshold, selection_threshold : float, optional
        The effective sample sizes below which the penalties begin: N and 4 N for N events, by
        default. Zero turns one off.
    max_variance : float
        The fit fails if the log likelihood's Monte Carlo variance is larger at the median draw.
    progress : bool
        Whether to show progress bars.

    Returns
    -------
    JointFit
        Check its ``problems`` before using it.
    """
    given = locals()
    settings = JointSettings(**{name: given[name] for name in JointSettings.__dataclass_fields__})
    settings.check_installed()
    template, names = template_name(template), inputs.event_names(posteriors)
    own_models = paper_models() if models is None else models
    assembly.check_memory_factor(own_models, template)
    model = unused_copy(astrophysical_model(own_models))
    priors = paper_priors(bounds) if priors is None else priors
    conversion, held = getattr(priors, "conversion_function", dict), fixed or {}

    def space_for(has_memory: bool, scales: Mapping[str, float]) -> Hyperspace:
        checked = assembly.checked_priors(priors, model, bounds, has_memory)
        return Hyperspace(checked, held, scales, conversion)

    rng, unwarped = np.random.default_rng(seed), space_for(bool(memory), {})
    drawn = unwarped.table(unwarped.draw(_PRIOR_DRAWS, rng))
    check_priors(model.models, unwarped.priors, drawn, "The prior")
    prior_draws = _rows(drawn)
    if models is None:
        likelihood = assembly.paper_likelihood(posteriors, injections, template, settings)
    else:
        likelihood, injections = assembly.own_likelihood(
            posteriors, injections, template, settings, model, prior_draws[0]
        )
    # load_posteriors has said so already of the events that it read.
    is_loaded = all("templates" in event_metadata(frame) for frame in posteriors)
    if memory and not is_loaded and (note := template_note(posteriors, template)):
        logger.warning(note)
    # Taken now, so that it has the memory's terms even where the fit does without them.
    weights = _sample_weights(likelihood)
    outside = assembly.shares_outside(likelihood, names, prior_draws)
    marginals = Marginals(model, injections, prior_draws[0])
    checkpoints: list[Checkpoint] = []

    def sample(target: Likelihood) -> Sampled:
        has_memory = target.problem.events.memory is not None
        space = space_for(has_memory, assembly.axis_scales(target.problem))
        posterior = Posterior(target, space, assembly.model_blocks(model, space.names))
        starts, logs = assembly.starting_points(posterior, copy.deepcopy(rng))
        folder = None if checkpoint is None else Path(checkpoint)
        with assembly.open_checkpoint(folder, posterior, model, logs, settings, seed) as saved:
            checkpoints.append(saved)
            return _sampler(sampler)(posterior, starts, saved, settings, seed)

    table, integrated, reweighted = (
        MemoryTable(posteriors, weights, bounds, template, seed),
        None,
        None,
    )
    memory_is_free = set(MEMORY_NAMES) <= set(unwarped.names)
    if not memory:
        likelihood = likelihood.on(likelihood.problem.without_memory())
    elif memory == "auto" and memory_is_free and len(unwarped.names) > len(MEMORY_NAMES):
        alone = sample(likelihood.on(likelihood.problem.without_memory()))
        integrated = table.fit(alone)
        if (reweighted := with_memory(alone, integrated, likelihood)) is None:
            logger.info("The memory changes the population, so the two are now sampled together.")
            integrated = None
    sampled = reweighted or sample(likelihood)

    checked = _thinned(sampled.samples, _CHECKED_DRAWS)
    parts, problem = _parts(likelihood, _rows(checked)), likelihood.problem
    of_sums, problems = convergence.check_sums(parts, names, problem.thresholds, max_variance)
    of_penalty, warnings = convergence.check_penalties(parts, names, checked[unwarped.names])
    diagnostics: Diagnostics = {
        "sampler": sampler,
        "backend": backend,
        "seed": seed,
        **sampled.diagnostics,
        **of_sums,
        **of_penalty,
        "event_share_outside_support": outside,
    }
    warnings += marginals.warnings
    for warning in warnings:
        logger.warning(warning)
    return JointFit(
        sampled.samples,
        sampled.log_likelihoods,
        diagnostics,
        sampled.problems + problems,
        warnings,
        unwarped.priors,
        weights,
        likelihood,
        marginals,
        checkpoints,
        lambda: integrated or (table.fit(sampled) if memory_is_free else None),
    )


def _sample_weights(likelihood: Likelihood) -> SampleWeights:
    def log_weights(draw: Mapping[str, float]) -> np.ndarray:
        # The likelihood asks for the memory's values, though these weights do not use them.
        return likelihood.log_weights({**dict.fromkeys(MEMORY_NAMES, 0.0), **draw}, "events")

    return SampleWeights(likelihood.problem.events, likelihood.problem.counts, log_weights)


def _sampler(name: str) -> Callable[..., Sampled]:
    """Import only the chosen sampler, since each needs a package that the other does not."""
    if name == "numpyro":
        from .nuts import sample
    else:
        from .nested import sample
    return sample


def _rows(draws: pd.DataFrame) -> list[dict[str, float]]:
    return draws.to_dict("records")


def _thinned(samples: pd.DataFrame, most: int) -> pd.DataFrame:
    return samples.iloc[np.linspace(0, len(samples) - 1, min(most, len(samples))).astype(int)]


def _parts(likelihood: Likelihood, draws: list[dict[str, float]]) -> dict[str, np.ndarray]:
    rows = []
    for draw in draws:
        parts = Estimate._make(map(on_host, likelihood.estimate(draw)))
        rows.append(equations.diagnostics(np, parts, likelihood.problem.thresholds))
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}
