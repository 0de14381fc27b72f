"""The paper's joint fit of the memory and the astrophysical population."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...core.arrays import namespace
from ...core.errors import InputError
from ...core.joint import estimate as equations
from ...core.joint.backends import to_host, use_double_precision
from ...core.joint.model import JointModel
from ..bounds import DEFAULT_BOUNDS, MemoryBounds
from ..priors import paper_priors
from . import convergence, inputs
from .hyperspace import Hyperspace, memory_scale
from .settings import JointSettings

_DRAWS_A_ROUND = 500
_ROUNDS = 6
_CHECKED_DRAWS = 1000
_WEIGHT_DRAWS = 50
_CURVE_DRAWS = 500
# An event of the population that lies near an edge can well have most of its samples past it.
_LARGEST_SHARE_OUTSIDE = 0.95

Sampled = tuple[pd.DataFrame, dict[str, Any], list[str]]


@dataclass
class JointFit:
    """Equally weighted draws of the hyperparameters. ``problems`` is empty for a sound fit."""

    samples: pd.DataFrame
    diagnostics: dict[str, Any]
    problems: list[str]
    model: JointModel = field(repr=False)
    space: Hyperspace = field(repr=False)

    @property
    def log_bayes_factor(self) -> float | None:
        """dynesty's evidence, as gwpopulation reports it: only differences between fits matter."""
        return self.diagnostics.get("log_evidence")

    @functools.cached_property
    def priors(self) -> Any:
        priors = paper_priors(self.space.bounds)
        priors.update(self.space.fixed)
        priors.convert_floats_to_delta_functions()
        return priors

    def log_likelihoods(self, draws: pd.DataFrame) -> np.ndarray:
        """Eq. 24 with the penalties, at each draw."""
        return np.array([self.model.log_likelihood(draw) for draw in draws.to_dict("records")])

    def event_log_likelihoods(self, draws: pd.DataFrame) -> np.ndarray:
        """log of Eq. 23, as (draws, events)."""
        return _parts(self.model, draws)["event_log_likelihoods"]

    def log_selection(self, draws: pd.DataFrame) -> np.ndarray:
        """log xi at each draw."""
        return _parts(self.model, draws)["log_selection"]

    def population_weights(self) -> list[np.ndarray]:
        """Each event's sample weights under the fitted population, without F. They sum to 1."""
        draws = _thinned(self.samples, _WEIGHT_DRAWS).to_dict("records")
        return self.model.mean_sample_weights(draws)

    def distributions(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Each marginal distribution as a grid and its densities, (draws, grid)."""
        from ...core.joint.marginals import marginal_densities

        return marginal_densities(_thinned(self.samples, _CURVE_DRAWS).to_dict("records"))


def _thinned(samples: pd.DataFrame, most: int) -> pd.DataFrame:
    return samples.iloc[np.linspace(0, len(samples) - 1, min(most, len(samples))).astype(int)]


def _parts(model: JointModel, draws: pd.DataFrame) -> dict[str, np.ndarray]:
    rows = []
    for draw in draws.to_dict("records"):
        parts = model.estimate(draw)
        rows.append(equations.diagnostics(namespace(*parts), parts, model.problem.thresholds))
    return {name: np.array([to_host(row[name]) for row in rows]) for name in rows[0]}


def _run_nuts(model: JointModel, space: Hyperspace, settings: JointSettings, seed: int) -> Sampled:
    use_double_precision()
    from .nuts import Chains, Draws

    chains = Chains(model.log_likelihood, space, settings, seed)
    rounds = []
    for _ in range(1 if settings.draws else _ROUNDS):
        rounds.append(chains.sample(settings.draws or _DRAWS_A_ROUND))
        draws = Draws._make(np.hstack(column) for column in zip(*rounds, strict=True))
        samples = space.table(np.vstack(list(draws.points)))
        free = samples.drop(columns=list(space.fixed))
        found, problems = convergence.check_chains(free, draws.divergent)
        if divergences := convergence.check_divergences(draws.divergent):
            chains.halve_step()
            rounds.clear()
        elif not problems:
            break
    found |= {"warmup": settings.warmup, "steps_a_draw": float(draws.steps.mean())}
    return samples, found, problems + divergences


def _run_nested(
    model: JointModel, space: Hyperspace, settings: JointSettings, seed: int
) -> Sampled:
    from .nested import run_dynesty

    result = run_dynesty(model.log_likelihood, space, settings, seed)
    samples = space.table(result.posterior[space.names].to_numpy())
    return samples, *convergence.check_nested(result, settings.live_points)


def fit_joint(
    posteriors: Sequence[pd.DataFrame],
    injections: Mapping[str, Any],
    *,
    bounds: MemoryBounds = DEFAULT_BOUNDS,
    seed: int = 0,
    fixed: Mapping[str, float] | None = None,
    **options: Any,
) -> JointFit:
    """Sample Eq. 24, with its penalties, under the priors of Table 1.

    ``fixed`` holds hyperparameters at given values, and ``options`` are the fields of
    ``JointSettings``. Check the result's ``problems`` before using it.
    """
    settings = JointSettings(**options)
    xp = settings.gpu()
    limits = settings.event_threshold, settings.selection_threshold
    problem = inputs.joint_problem(posteriors, injections, *limits)
    names = inputs.event_names(posteriors)
    outside = 1 - problem.events.layout.sizes / problem.counts
    for name, share in zip(names, outside, strict=True):
        if share > _LARGEST_SHARE_OUTSIDE:
            raise InputError(inputs.outside_support(name, share))
    model, space = JointModel(problem, xp), Hyperspace(bounds, fixed or {}, memory_scale(problem))
    run = _run_nuts if settings.sampler == "numpyro" else _run_nested
    samples, of_sampler, problems = run(model, space, settings, seed)
    parts = _parts(model, _thinned(samples, _CHECKED_DRAWS))
    of_sums, more = convergence.check_sums(parts, names, problem.thresholds, settings.max_variance)
    diagnostics = {"sampler": settings.sampler, "backend": settings.backend, "seed": seed}
    diagnostics |= of_sampler | of_sums | {"event_share_outside_support": outside.tolist()}
    return JointFit(samples, diagnostics, problems + more, model, space)
