"""The joint fit of the memory and the astrophysical population."""

import contextlib
import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import gwpopulation
import numpy as np
import pandas as pd
from gwpopulation.vt import ResamplingVT

from ...core.columns import COMPLETED
from ...core.errors import InputError
from ...core.joint.backends import to_host
from ...core.joint.normalisation import MEMORY_NAMES
from ...files.fit_summary import Diagnostics
from ..bounds import DEFAULT_BOUNDS, MemoryBounds
from ..event_samples import catalog_terms
from ..likelihood import MemoryLikelihood, astrophysical_model, variable_names
from ..models import paper_models
from ..priors import WIDTH_SCALES, memory_priors, paper_priors
from . import convergence, inputs
from .hyperspace import Hyperspace
from .likelihood import joint_likelihood
from .marginals import marginal_densities
from .settings import JointSettings

_PRIOR_DRAWS = 100
_CHECKED_DRAWS = 1000
_WEIGHT_DRAWS = 50
_CURVE_DRAWS = 200
# An event of the population that lies near an edge can well have most of its samples past it.
_LARGEST_SHARE_OUTSIDE = 0.95


@dataclass
class JointFit:
    """Equally weighted draws of the hyperparameters. ``problems`` is empty for a sound fit."""

    samples: pd.DataFrame
    diagnostics: Diagnostics
    problems: list[str]
    priors: Any = field(repr=False)
    likelihood: MemoryLikelihood = field(repr=False)
    model: Any = field(repr=False)
    injections: Mapping[str, Any] = field(repr=False)

    @property
    def log_bayes_factor(self) -> float | None:
        """dynesty's evidence, as gwpopulation reports it: only differences between fits matter."""
        return self.diagnostics.get("log_evidence")

    def log_likelihoods(self, draws: pd.DataFrame) -> np.ndarray:
        """Eq. 24 with the penalties, at each draw."""
        return np.array(list(map(self.likelihood.log_likelihood_ratio, draws.to_dict("records"))))

    def event_log_likelihoods(self, draws: pd.DataFrame) -> np.ndarray:
        """log of Eq. 23, as (draws, events)."""
        return _parts(self.likelihood, draws.to_dict("records"))["event_log_likelihoods"]

    def log_selection(self, draws: pd.DataFrame) -> np.ndarray:
        """log xi at each draw."""
        return _parts(self.likelihood, draws.to_dict("records"))["log_selection"]

    def population_weights(self) -> list[np.ndarray]:
        """Each event's sample weights under the fitted population, without F. They sum to 1."""
        return self.likelihood.population_weights(_thinned(self.samples, _WEIGHT_DRAWS))

    def distributions(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Each marginal distribution as a grid and its densities, (draws, grid)."""
        return marginal_densities(self.model, self.injections, _thinned(self.samples, _CURVE_DRAWS))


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
    **options: Any,
) -> JointFit:
    """Sample the memory's population with the astrophysical one: Eq. 24, with its penalties.

    Parameters
    ----------
    posteriors, injections
        As ``load_posteriors`` and ``load_injections`` return them.
    models
        gwpopulation models, or a bilby ``Model``. By default the paper's, which are compiled.
    priors
        A bilby prior, or a number, for each hyperparameter of the models. By default Table 1.
    bounds
        The flat priors of ``mu_memory`` and ``sigma_memory``.
    template
        The template whose columns are fitted, or its name.
    seed
        Of the sampler.
    fixed
        Hyperparameters to hold at given values.
    options
        The fields of ``JointSettings``, which are the command's options.

    Returns
    -------
    JointFit
        Check its ``problems`` before using it.
    """
    settings = JointSettings(**options)
    settings.check_installed()
    model = astrophysical_model(paper_models() if models is None else models)
    limits = {name: getattr(settings, name) for name in ("event_threshold", "selection_threshold")}

    def build() -> MemoryLikelihood:
        if models is None:
            return joint_likelihood(
                posteriors, injections, backend=settings.backend, template=template, **limits
            )
        inputs.check_weights(posteriors, injections)
        # Some models remember the data that they saw, so each set of data gets its own copy.
        found = ResamplingVT(copy.deepcopy(model), dict(injections))
        return MemoryLikelihood(
            posteriors, copy.deepcopy(model), selection_function=found, **limits
        )

    likelihood = build()
    priors = _checked_priors(paper_priors(bounds) if priors is None else priors, model, bounds)
    unwarped = Hyperspace(priors, fixed or {}, {})
    cube = np.random.default_rng(seed).uniform(size=(_PRIOR_DRAWS, len(unwarped.names)))
    prior_draws = unwarped.table(cube).to_dict("records")
    try:
        likelihood.log_likelihood_ratio(prior_draws[0])
    except KeyError as error:
        raise InputError(
            f"The events or the injections have no column {error.args[0]}, which a model reads."
        ) from error
    inside = likelihood.in_support(prior_draws)
    outside = [1 - float(mask.mean()) for mask in inside]
    for name, share in zip(likelihood.names, outside, strict=True):
        if share > _LARGEST_SHARE_OUTSIDE:
            raise InputError(inputs.outside_support(name, share, likelihood.support))
    scales = WIDTH_SCALES | dict.fromkeys(MEMORY_NAMES, _memory_scale(posteriors, template, inside))
    space = Hyperspace(priors, fixed or {}, scales)

    if settings.sampler == "numpyro":
        from .nuts import sample
    else:
        from .nested import sample
    with contextlib.nullcontext() if models is None else _gwpopulation_backend(settings):
        sampled = likelihood if models is None else build()
        # What a model remembers must be made now, or it would outlive JAX's trace.
        sampled.log_likelihood_ratio(prior_draws[0])
        samples, of_sampler, problems = sample(sampled.log_likelihood_ratio, space, settings, seed)
    parts = _parts(likelihood, _thinned(samples, _CHECKED_DRAWS))
    of_sums, more = convergence.check_sums(
        parts, likelihood.names, likelihood.thresholds, settings.max_variance
    )
    diagnostics: Diagnostics = {
        "sampler": settings.sampler,
        "backend": settings.backend,
        "seed": seed,
        **of_sampler,
        **of_sums,
        "event_share_outside_support": outside,
    }
    return JointFit(
        samples, diagnostics, problems + more, space.priors, likelihood, model, injections
    )


def _checked_priors(priors: Mapping[str, Any], model: Any, bounds: MemoryBounds) -> dict[str, Any]:
    """The priors with the memory's, once it is known that they are the model's own."""
    memory, needed = memory_priors(bounds), variable_names(model)
    for names, problem in (
        (needed - {*priors, *model.parameters}, "There is no prior for {}. Add it to priors."),
        (set(priors) - {*needed, *memory}, "No model takes {}. Remove it from priors."),
        (
            {name for name in memory if priors.get(name, memory[name]) != memory[name]},
            "The prior of {} is set by bounds, or by fixed. Remove it from priors.",
        ),
    ):
        if names:
            raise InputError(problem.format(", ".join(sorted(names))))
    return {**priors, **memory}


def _memory_scale(
    posteriors: Sequence[pd.DataFrame], template: Any, inside: list[np.ndarray]
) -> float:
    """Twice the least error that the catalog could have on ``mu_memory``, and at least 1.

    The memory's bounds can be 1e15 times wider than its posterior. But a scale far below the
    posterior's width would split it into two peaks, one of each sign.
    """
    events = zip(catalog_terms(posteriors, template), inside, strict=True)
    precision = sum(event.precision[mask].mean() for event, mask in events)
    return max(1.0, 2 / math.sqrt(precision + 1e-40))


@contextlib.contextmanager
def _gwpopulation_backend(settings: JointSettings) -> Iterator[None]:
    """gwpopulation's models run on one array library for the whole process, and NUTS needs JAX."""
    before = gwpopulation.backend.__backend__ or "numpy"
    backend = "jax" if settings.sampler == "numpyro" else settings.backend.removesuffix("-gpu")
    gwpopulation.set_backend(backend)
    try:
        yield
    finally:
        gwpopulation.set_backend(before)


def _thinned(samples: pd.DataFrame, most: int) -> list[dict[str, float]]:
    rows = np.linspace(0, len(samples) - 1, min(most, len(samples))).astype(int)
    return samples.iloc[rows].to_dict("records")


def _parts(likelihood: MemoryLikelihood, draws: list[dict[str, float]]) -> dict[str, np.ndarray]:
    rows = list(map(likelihood.diagnostics, draws))
    return {name: np.array([to_host(row[name]) for row in rows]) for name in rows[0]}
