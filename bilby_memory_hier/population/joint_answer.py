"""What a report takes from a joint fit, whether we sampled its population or a user did."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.quadrature.posterior import AMPLITUDE, MU, SIGMA, spread
from ..files.fit_files import stamp
from ..files.fit_summary import JointSummary, PopulationDraws
from .bounds import MemoryBounds
from .fitted.fit import PopulationFit
from .fitted.population import FittedPopulation
from .fitted.reuse import reuse_population
from .joint.marginals import Curves, Marginals
from .model_inputs import events_in

Fields = dict[str, Any]

# Enough for a 90% band. Each costs a call of the models on a fine grid.
_CURVE_DRAWS = 100


class JointAnswer(NamedTuple):
    """``result_fields`` turns the keywords of the grid's bilby result into this fit's own.

    ``finish`` is called once the fit's folder is written.
    """

    fit: PopulationFit
    summary: JointSummary
    distributions: Curves
    result_fields: Callable[[Fields], Fields]
    finish: Callable[[], None] = lambda: None


def sampled(
    injections: Mapping[str, Any],
    options: Mapping[str, Any],
    posteriors: Sequence[Any],
    bounds: MemoryBounds,
    seed: int,
    template: Any,
) -> JointAnswer:
    """From our own sampler. ``options`` are keywords for `fit_joint`."""
    from .joint.fit import fit_joint

    options = {"bounds": bounds, "seed": seed, "template": template, **options}
    joint = fit_joint(posteriors, injections, **options)
    fit, draws, found = joint.memory, joint.samples, joint.diagnostics
    assert fit is not None
    hyperparameters = {name: spread(column) for name, column in draws.items()}
    summary: JointSummary = {
        "problems": joint.problems + fit.problems,
        "warnings": joint.warnings + fit.rough_results(),
        "hyperparameters": hyperparameters | {MU: fit.summary[MU], SIGMA: fit.summary[SIGMA]},
        "diagnostics": found,
        "population": None,
        "draws": _draws(fit),
    }
    amplitudes = np.random.default_rng(seed).normal(draws[MU], draws[SIGMA])
    columns = {AMPLITUDE: amplitudes, "log_likelihood": joint.sample_log_likelihoods}
    fields = {
        "posterior": draws.assign(**columns),
        "priors": joint.priors,
        "sampler": found["sampler"],
        "meta_data": {**stamp(), "diagnostics": found, "problems": summary["problems"]},
        "log_evidence": found.get("log_evidence", math.nan),
        "log_evidence_err": found.get("log_evidence_error", math.nan),
    }
    return JointAnswer(
        fit, summary, joint.distributions(), lambda _: fields, joint.remove_checkpoint
    )


def reused(
    population: FittedPopulation,
    posteriors: Sequence[Any],
    bounds: MemoryBounds,
    seed: int,
    template: Any,
) -> JointAnswer:
    """From a population that is already fitted."""
    fit, account = reuse_population(posteriors, population, bounds, seed, template)
    draws = fit.samples[population.names][:_CURVE_DRAWS].to_dict("records")
    events = events_in(posteriors, population.variables)
    extremes = {
        name: np.array([end(event[name]) for event in events for end in (np.min, np.max)])
        for name in population.variables
    }
    marginals = Marginals(population.model, extremes, draws[0])
    summary: JointSummary = {
        "problems": fit.problems,
        "warnings": fit.warnings + marginals.warnings,
        "hyperparameters": fit.hyperparameters | {MU: fit.summary[MU], SIGMA: fit.summary[SIGMA]},
        "diagnostics": None,
        "population": account,
        "draws": _draws(fit),
    }
    meta_data = {**stamp(), "population": account, "problems": fit.problems}
    return JointAnswer(
        fit, summary, marginals.densities(draws), lambda grid: grid | {"meta_data": meta_data}
    )


def _draws(fit: PopulationFit) -> PopulationDraws:
    return {
        "distinct": len(fit.table.draws),
        "used": fit.table.count,
        "effective": fit.effective_draws,
        "with_memory": fit.table.sampled is not None,
        "subset_error": fit.subset_error,
        "error": fit.draw_error,
    }
