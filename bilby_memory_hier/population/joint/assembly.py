"""From a user's events, models and priors to the posterior that a sampler explores."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from bilby.core.prior import Constraint
from bilby.hyper.model import Model

from ... import __version__
from ...core.errors import InputError
from ...core.joint.backends import array_library, use_double_precision
from ...core.joint.densities import LOG_ZERO
from ...core.joint.features import SUPPORT
from ...core.joint.model import JointModel
from ...core.joint.normalisation import MEMORY_NAMES, Parameters
from ...core.joint.problem import Problem
from ..bounds import MemoryBounds
from ..injections.coverage import check_coverage
from ..likelihood.factors import memory_factor, variable_names
from ..memory_model import GaussianMemory
from ..model_inputs import in_model_variables, model_variables
from ..priors import WIDTH_SCALES, memory_priors
from . import inputs
from .any_population import AnyPopulation, backend_name
from .checkpoint import Checkpoint, digest
from .posterior import Likelihood, Posterior
from .settings import JointSettings

_STARTS, _MOST_TRIES = 32, 1000
_PROBES = 8
# An event of the population that lies near an edge can well have most of its samples past it.
_LARGEST_SHARE_OUTSIDE = 0.95


def check_memory_factor(models: Any, *templates: str) -> None:
    """Refuse models whose own factor for the memory is not the one that the fit would add."""
    factor = memory_factor(models)
    if factor is not None and type(factor) is not GaussianMemory:
        raise InputError(
            "The fit is of a Gaussian population of amplitudes, and the models have their own "
            "factor for the memory. Leave it out, or sample a MemoryLikelihood with bilby."
        )
    if isinstance(factor, GaussianMemory) and factor.template not in templates:
        raise InputError(
            f"The models have a GaussianMemory for the template {factor.template}, and the fit is "
            f"for {templates[0]}. Give --template {factor.template}, or template= in Python."
        )


def checked_priors(
    priors: Mapping[str, Any], model: Any, bounds: MemoryBounds, with_memory: bool
) -> dict[str, Any]:
    """Check that the priors match the model's hyperparameters, and add those of the memory."""
    memory, needed = memory_priors(bounds), variable_names(model)
    sampled = {name for name in priors if not isinstance(priors[name], Constraint)}
    conditions = {
        name for each in priors.values() for name in getattr(each, "required_variables", ())
    }
    for names, problem in (
        (needed - {*sampled, *model.parameters}, "There is no prior for {}. Add it to priors."),
        (sampled - {*needed, *conditions, *memory}, "No model takes {}. Remove it from priors."),
        (
            {name for name in memory if priors.get(name, memory[name]) != memory[name]},
            "The prior of {} is set by bounds, or by fixed. Remove it from priors.",
        ),
    ):
        if names:
            raise InputError(problem.format(", ".join(sorted(names))))
    population = {name: priors[name] for name in priors if name not in memory}
    return population | memory if with_memory else population


def paper_likelihood(
    posteriors: Sequence[Any], injections: Mapping[str, Any], template: str, settings: JointSettings
) -> Likelihood:
    xp = array_library(settings.backend)
    use_double_precision()
    problem = inputs.joint_problem(posteriors, injections, *settings.thresholds, template=template)
    check_coverage(posteriors, injections)
    return JointModel(problem, xp)


def own_likelihood(
    posteriors: Sequence[Any],
    injections: Mapping[str, Any],
    template: str,
    settings: JointSettings,
    model: Any,
    example: Parameters,
) -> tuple[Likelihood, Mapping[str, Any]]:
    """The likelihood of a user's models, and the injections in their variables."""
    on_cupy = backend_name() == "cupy"
    if on_cupy != (settings.backend == "cupy"):
        raise InputError(
            f"gwpopulation's backend is {backend_name()}, and the fit's is {settings.backend}. For "
            'CuPy, call gwpopulation.set_backend("cupy") before the models are made, and give '
            'backend="cupy".'
        )
    on_jax = settings.sampler == "numpyro" or "jax" in settings.backend + backend_name()
    if on_jax and settings.npool > 1:
        raise InputError('npool needs gwpopulation.set_backend("numpy").')
    variables = inputs.mass_first(model_variables(model, example))
    posteriors, injections = in_model_variables(posteriors, injections, variables)
    problem = inputs.joint_problem(
        posteriors, injections, *settings.thresholds, template=template, variables=variables
    )
    check_coverage(posteriors, injections, variables)
    return AnyPopulation(model, variables, problem, on_jax), injections


def shares_outside(
    likelihood: Likelihood, names: Sequence[str], prior_draws: Sequence[Parameters]
) -> list[float]:
    """The share of each event's samples that no hyperparameters give any weight."""
    events, counts = likelihood.problem.events, likelihood.problem.counts
    inside, support = events.layout.sizes, SUPPORT
    if not isinstance(likelihood, JointModel):
        weighted = np.zeros(events.features.shape[1], dtype=bool)
        for draw in prior_draws:
            weighted |= likelihood.log_weights(draw, "events") > LOG_ZERO / 2
        inside = np.add.reduceat(weighted, events.layout.starts, dtype=int)
        support = f"at each of {len(prior_draws)} draws from the priors"
    outside = (1 - inside / counts).tolist()
    for name, share in zip(names, outside, strict=True):
        if share > _LARGEST_SHARE_OUTSIDE:
            raise InputError(inputs.outside_support(name, share, support))
    return outside


def axis_scales(problem: Problem) -> dict[str, float]:
    """The memory's scale is twice the least error that ``mu_memory`` could have, and at least 1.

    Its bounds can be 1e15 times wider than its posterior. But a scale far below the posterior's
    width would split it into two peaks, one of each sign.
    """
    events = problem.events
    if events.memory is None:
        return WIDTH_SCALES
    precision = (
        np.add.reduceat(events.memory[1], events.layout.starts) / events.layout.sizes
    ).sum()
    return WIDTH_SCALES | dict.fromkeys(MEMORY_NAMES, max(1.0, 2 / math.sqrt(precision + 1e-40)))


def model_blocks(model: Any, names: Sequence[str]) -> list[np.ndarray]:
    """The axes of each model's hyperparameters. Models that share one make one block."""
    blocks = [{name} for name in names]
    for own in (*(variable_names(Model([each])) for each in model.models), MEMORY_NAMES):
        linked = [block for block in blocks if not block.isdisjoint(own)]
        blocks = [block for block in blocks if block not in linked] + [set().union(*linked)]
    return [np.flatnonzero([name in block for name in names]) for block in blocks if block]


def starting_points(
    posterior: Posterior, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draw points of the unit cube where the posterior is not zero, with their log densities."""
    space = posterior.space
    candidates = [*space.draw(_STARTS, rng, width=0.5), *space.draw(_MOST_TRIES, rng)]
    points, logs, _ = posterior.first_possible(candidates, _STARTS)
    if len(points) < 2:
        raise InputError(
            f"The likelihood is zero at nearly all of {_MOST_TRIES:,} draws from the priors. Check "
            "the fixed values, and that the priors let the population reach every event."
        )
    return points, logs


def open_checkpoint(
    folder: Path | None,
    posterior: Posterior,
    model: Any,
    start_logs: np.ndarray,
    settings: JointSettings,
    seed: int,
) -> Checkpoint:
    """Open the checkpoint whose name is the hash of these inputs and settings."""

    def identity() -> Iterator[str | np.ndarray]:
        problem, space = posterior.likelihood.problem, posterior.space
        for samples in (problem.events, problem.injections):
            yield from (samples.layout.sizes, samples.features)
            yield "" if samples.memory is None else samples.memory
        yield problem.counts
        yield from (getattr(factor, "__name__", type(factor).__name__) for factor in model.models)
        yield from (f"{name} {prior!r}" for name, prior in space.priors.items())
        # These change no draw.
        deciding = asdict(settings) | dict.fromkeys(("npool", "progress", "max_variance"))
        yield repr((deciding, problem.generated, seed, __version__, version(settings.sampler)))

    return Checkpoint(folder, digest(identity() if folder else ()), start_logs[:_PROBES])
