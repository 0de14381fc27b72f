"""A fit with all of its checks, as the summary and the arrays that its figures need."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ...core.quadrature.gaussian_sum import GaussianSum
from ...core.quadrature.posterior import (
    AMPLITUDE,
    LEVELS,
    MU,
    PARAMETERS,
    SIGMA,
    half_width,
    spread,
)
from ..catalog import Catalog
from ..event_samples import event_name, event_samples
from ..memory_fit import MemoryFit
from . import robustness
from .events import describe_event, samples_needed, whiskers
from .monte_carlo_error import event_variances, sampler_variances
from .regions import Contours, draw_regions, grid_regions

if TYPE_CHECKING:
    from ..joint.fit import JointFit

BAND_LEVELS = (0.05, 0.5, 0.95)

_WHISKERED_EVENTS = 6
_AMPLITUDES_A_DRAW = 10


class CheckedFit(NamedTuple):
    summary: dict[str, Any]
    arrays: dict[str, np.ndarray]
    # What the checks ran on: in a joint fit, the grid with the population held at its fit.
    checked: MemoryFit


def check_fit(catalog: Catalog, memory: MemoryFit, joint: "JointFit | None" = None) -> CheckedFit:
    """The headline numbers are the joint fit's where there is one."""
    contours, verdicts = grid_regions(memory)
    memory_only = memory.summary | verdicts
    arrays = _named("memory_only", contours)
    checked, draws, headline = memory, memory.samples, memory_only
    if joint is not None:
        weighted = event_samples(catalog.posteriors, joint.population_weights())
        checked = MemoryFit(weighted, memory.bounds, memory.seed)
        draws = with_amplitude(joint.samples, memory.seed, _AMPLITUDES_A_DRAW)
        contours, verdicts = draw_regions(joint.samples, memory.bounds)
        headline = checked.summary | _intervals(joint.samples) | verdicts
        arrays |= _named("joint", contours) | _bands(joint)

    variances = event_variances(checked.events, draws)
    total = variances.sum(axis=0)
    if joint is not None:
        total += sampler_variances(draws, _effective_draws(joint))
    events = _events(catalog, memory, checked, variances)
    if joint is not None:
        for row, count in zip(events, joint.diagnostics["event_effective_samples"], strict=True):
            row["effective_samples"] = count
    for row in events:
        row["samples_needed"] = samples_needed(row)

    summary = {
        "analysis": "memory-only" if joint is None else "joint",
        **{key: value for key, value in headline.items() if key != "log_bayes_factor"},
        "seed": memory.seed,
        "memory_only": memory_only,
        "joint": None if joint is None else _joint(joint, checked),
        "shared_amplitude": robustness.shared_amplitude(memory),
        "log_bayes_factor_memory": sum(row["log_bayes_factor"] for row in events),
        "prior_dependence": robustness.prior_dependence(checked),
        "bootstrap": robustness.bootstrap(checked),
        "monte_carlo_error": {
            name: dict(zip(LEVELS, errors, strict=True))
            for name, errors in zip(PARAMETERS, np.sqrt(total).tolist(), strict=True)
        },
        "needs_more_samples": [row["name"] for row in events if row["samples_needed"]],
        "waveform_dependence": robustness.waveform_dependence(
            memory, catalog.posteriors, catalog.alternatives
        ),
        "most_influential": _most_influential(catalog, events),
        "failed_samples": sum(row["failed_samples"] for row in events),
        "events": events,
        "left_out": catalog.left_out,
        "cuts": catalog.cuts,
        "notes": catalog.notes,
    }
    return CheckedFit(summary, arrays, checked)


def with_amplitude(samples: pd.DataFrame, seed: int, repeats: int = 1) -> pd.DataFrame:
    """The draws, each with ``repeats`` draws of a new event's A."""
    draws = pd.concat([samples] * repeats, ignore_index=True)
    return draws.assign(**{AMPLITUDE: np.random.default_rng(seed).normal(draws[MU], draws[SIGMA])})


def _intervals(samples: pd.DataFrame) -> dict[str, Any]:
    mu, sigma = samples[MU].to_numpy(), samples[SIGMA].to_numpy()
    amplitude = GaussianSum(mu, sigma)
    return {
        MU: spread(mu),
        SIGMA: spread(sigma),
        AMPLITUDE: {key: amplitude.quantile(level, mu.mean()) for key, level in LEVELS.items()},
    }


def _effective_draws(joint: "JointFit") -> float:
    each = joint.diagnostics.get("effective_samples")
    return min(each[MU], each[SIGMA]) if each else joint.diagnostics["min_effective_samples"]


def _named(prefix: str, contours: Contours) -> dict[str, np.ndarray]:
    return {f"{prefix}.{field}": array for field, array in contours._asdict().items()}


def _bands(joint: "JointFit") -> dict[str, np.ndarray]:
    """Each distribution as rows: its grid, then its BAND_LEVELS."""
    return {
        f"distribution.{name}": np.vstack([grid, np.quantile(densities, BAND_LEVELS, axis=0)])
        for name, (grid, densities) in joint.distributions().items()
    }


def _joint(joint: "JointFit", checked: MemoryFit) -> dict[str, Any]:
    return {
        "problems": joint.problems,
        "hyperparameters": {name: spread(column) for name, column in joint.samples.items()},
        "population_held": checked.posterior.intervals(),
        "diagnostics": joint.diagnostics,
    }


def _events(
    catalog: Catalog, memory: MemoryFit, checked: MemoryFit, variances: np.ndarray
) -> list[dict[str, Any]]:
    fitted = [checked.summary[name]["median"] for name in (MU, SIGMA)]
    widths = np.array([half_width(checked.summary[name]) for name in PARAMETERS])
    errors = (np.sqrt(variances) / widths[:, None]).max(axis=(1, 2)).tolist()
    influences = robustness.leave_one_out(checked)
    return [
        describe_event(event_name(posterior, index), posterior, memory.events[index], *fitted)
        | influences[index]
        | {"monte_carlo_error": errors[index]}
        for index, posterior in enumerate(catalog.posteriors)
    ]


def _most_influential(catalog: Catalog, events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    ranked = sorted(zip(events, catalog.posteriors, strict=True), key=lambda x: -x[0]["influence"])
    return [
        {
            "name": row["name"],
            "whiskers": whiskers([posterior, *catalog.alternatives.get(row["name"], ())]),
        }
        for row, posterior in ranked[:_WHISKERED_EVENTS]
    ]
