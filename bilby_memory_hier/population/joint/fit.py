"""The joint fit of the memory and the astrophysical population."""

import functools
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import on_host
from ...core.columns import COMPLETED, template_name
from ...core.joint import estimate as equations
from ...core.joint.estimate import Estimate
from ...files.fit_summary import Diagnostics
from ..bounds import DEFAULT_BOUNDS, MemoryBounds
from ..event_samples import event_metadata, template_note
from ..likelihood import astrophysical_model
from ..models import paper_models
from ..priors import paper_priors
from . import assembly, convergence, inputs
from .checkpoint import Checkpoint
from .hyperspace import Hyperspace
from .marginals import Marginals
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
    """What ``fit_joint`` returns.

    Attributes
    ----------
    samples
        Equally weighted draws of the hyperparameters. Under NUTS they run chain after chain.
    sample_log_likelihoods
        Eq. 24 with the penalties, at each of them.
    diagnostics
        The sampler's convergence, the Monte Carlo sums and the penalties.
    problems
        Why the fit cannot be trusted. It is empty for a sound fit.
    warnings
        What its reader should know, such as that a penalty shapes the answer.
    priors
        As bilby priors.
    sample_weights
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
    _checkpoint: Checkpoint = field(repr=False)

    @property
    def log_bayes_factor(self) -> float | None:
        """dynesty's evidence, as gwpopulation reports it: only differences between fits matter."""
        return self.diagnostics.get("log_evidence")

    def log_likelihoods(self, draws: pd.DataFrame) -> np.ndarray:
        """Eq. 24 with the penalties, at each draw."""
        return np.array(list(map(self._likelihood.log_likelihood, _rows(draws))))

    def event_log_likelihoods(self, draws: pd.DataFrame) -> np.ndarray:
        """log of Eq. 23, as (draws, events)."""
        return _parts(self._likelihood, _rows(draws))["event_log_likelihoods"]

    def log_selection(self, draws: pd.DataFrame) -> np.ndarray:
        """log xi at each draw."""
        return _parts(self._likelihood, _rows(draws))["log_selection"]

    def population_weights(self) -> list[np.ndarray]:
        """Each event's sample weights under the fitted population, without F. They sum to 1."""
        return self.sample_weights.mean(_rows(_thinned(self.samples, _WEIGHT_DRAWS)))

    def distributions(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Each marginal distribution as a grid and its densities, (draws, grid)."""
        return self._marginals.densities(_rows(_thinned(self.samples, _CURVE_DRAWS)))

    def remove_checkpoint(self) -> None:
        """Delete the checkpoint's file, once the results are safe."""
        self._checkpoint.remove()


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
    memory: bool = True,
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
    """Sample the memory's population with the astrophysical one.

    The likelihood is Eq. 24, ``prod_events mean_samples(w F) / xi^N``, with the penalties of
    Eq. 41. Here w is the population over the sampling prior, and xi is the detected share.

    Parameters
    ----------
    posteriors, injections
        As ``load_posteriors`` and ``load_injections`` return them.
    models
        gwpopulation models, or a bilby ``Model``. By default the paper's, which are compiled.
    priors
        A bilby prior, or a number, for each hyperparameter of the models. By default Table 1.
        A ``Constraint`` bounds what the ``conversion_function`` of a ``PriorDict`` gives.
    bounds
        The flat priors of ``mu_memory`` and ``sigma_memory``.
    template
        The template whose columns are fitted, or its name.
    seed
        Of the sampler.
    fixed
        Hyperparameters to hold at given values.
    memory
        If false, fit the population alone, with no factor for the memory at all.
    checkpoint
        A folder in which to keep the sampler's progress. The same call resumes from there.
    sampler
        ``numpyro`` for NUTS, or ``dynesty``, which also gives an evidence.
    backend
        ``numpy``, ``jax``, ``jax-gpu`` or ``cupy``.
    chains, warmup, draws, target_acceptance
        For NUTS. ``warmup`` and ``draws`` are per chain. Without ``draws``, the chains run until
        they converge.
    live_points, npool
        dynesty's live points and processes.
    event_threshold, selection_threshold
        The effective sample sizes below which the penalties begin: N and 4 N for N events, by
        default. Zero turns one off.
    max_variance
        The fit fails if the log likelihood's Monte Carlo variance is larger at the median draw.
    progress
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
    model = astrophysical_model(own_models)
    priors = paper_priors(bounds) if priors is None else priors
    space_for = functools.partial(
        Hyperspace,
        assembly.checked_priors(priors, model, bounds, memory),
        fixed or {},
        conversion=getattr(priors, "conversion_function", dict),
    )
    rng, unwarped = np.random.default_rng(seed), space_for({})
    prior_draws = _rows(unwarped.table(unwarped.draw(_PRIOR_DRAWS, rng)))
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
    events = likelihood.problem.events
    if not memory:
        likelihood = likelihood.on(likelihood.problem.without_memory())
    outside = assembly.shares_outside(likelihood, names, prior_draws)
    marginals = Marginals(model, injections, prior_draws[0])
    space = space_for(assembly.axis_scales(likelihood.problem))
    posterior = Posterior(likelihood, space, assembly.model_blocks(model, space.names))
    starts, logs = assembly.starting_points(posterior, rng)

    if sampler == "numpyro":
        from .nuts import sample
    else:
        from .nested import sample
    folder = None if checkpoint is None else Path(checkpoint)
    with assembly.open_checkpoint(folder, posterior, model, logs, settings, seed) as saved:
        sampled = sample(posterior, starts, saved, settings, seed)

    checked = _thinned(sampled.samples, _CHECKED_DRAWS)
    parts, problem = _parts(likelihood, _rows(checked)), likelihood.problem
    of_sums, problems = convergence.check_sums(parts, names, problem.thresholds, max_variance)
    of_penalty, warnings = convergence.check_penalties(parts, names, checked[space.names])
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
    log_weights = functools.partial(likelihood.log_weights, group="events")
    return JointFit(
        sampled.samples,
        sampled.log_likelihoods,
        diagnostics,
        sampled.problems + problems,
        warnings,
        space.priors,
        SampleWeights(events, problem.counts, log_weights),
        likelihood,
        marginals,
        saved,
    )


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
