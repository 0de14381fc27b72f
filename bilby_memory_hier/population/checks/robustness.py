"""How the answer moves with the events, the priors and the waveform model."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...core.quadrature.compression import compress
from ...core.quadrature.grid import LikelihoodGrid
from ...core.quadrature.posterior import LEVELS, MU, PARAMETERS, SIGMA, half_width, spread
from ..event_samples import event_samples, model_name
from ..memory_fit import MemoryFit

_RESAMPLES = 300
_LEFT_OUT_AT_ONCE = 128
# Moving this much probability shifts a median by a twentieth of a half-width.
_NOTABLE_SHARE = 0.02


def largest_shift(fit: Mapping[str, Any], other: Mapping[str, Any]) -> float:
    """The most that any headline number differs, in units of its own 68% half-width."""
    return max(
        abs(other[name][key] - fit[name][key]) / half_width(fit[name])
        for name in PARAMETERS
        for key in LEVELS
    )


def leave_one_out(fit: MemoryFit) -> list[dict[str, float]]:
    """Each event's influence: the total variation distance to the posterior without it.

    That is the most that leaving the event out changes the probability of any region.
    """

    def without(events: slice, table: np.ndarray) -> np.ndarray:
        total = table.sum(axis=0, keepdims=True)
        return np.concatenate([total, total - table[events]])

    rows = []
    for start in range(0, len(fit.events), _LEFT_OUT_AT_ONCE):
        posteriors = fit.grid.posteriors(partial(without, slice(start, start + _LEFT_OUT_AT_ONCE)))
        whole = next(posteriors)
        for posterior in posteriors:
            distance = np.abs(posterior.probabilities - whole.probabilities).sum() / 2
            shifts = {
                f"{name}_shift": posterior.quantile(name, 0.5) - whole.quantile(name, 0.5)
                for name in (MU, SIGMA)
            }
            rows.append({"influence": float(distance), **shifts})
    return rows


def bootstrap(fit: MemoryFit) -> dict[str, Any]:
    """The spread of each median and half-width over catalogs resampled from the events."""
    count = len(fit.events)
    rng = np.random.default_rng(fit.seed)
    counts = rng.multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    fits = [posterior.intervals() for posterior in fit.grid.weighted_posteriors(counts)]
    result: dict[str, Any] = {"resamples": _RESAMPLES}
    for name in PARAMETERS:
        result[name] = {
            "median": spread([each[name]["median"] for each in fits]),
            "half_width": spread([half_width(each[name]) for each in fits]),
        }
    return result


def shared_amplitude(fit: MemoryFit) -> dict[str, Any]:
    """The posterior of one A for all events: mu_memory at sigma_memory = 0."""
    posterior = LikelihoodGrid(fit.mixtures, fit.bounds.mu, (0, 0)).posterior()
    return {**posterior.interval(MU), "edges": posterior.edges_reached()}


def prior_dependence(fit: MemoryFit) -> dict[str, Any]:
    """The fit again, with priors twice as wide."""
    wider = MemoryFit(fit.events, fit.bounds.doubled())
    # In probability, since a median that lies between two modes moves far for no reason.
    moved = max(
        abs(wider.cdf(name, fit.summary[name][key]) - level)
        for name in PARAMETERS
        for key, level in LEVELS.items()
    )
    return {
        # Below three events the posterior has no limit as the priors widen.
        "depends_on_bounds": bool(fit.edges) or moved > _NOTABLE_SHARE or len(fit.events) < 3,
        "probability_moved": moved,
        "doubled": {key: wider.summary[key] for key in ("bounds", *PARAMETERS)},
    }


def waveform_dependence(
    fit: MemoryFit,
    posteriors: Sequence[pd.DataFrame],
    alternatives: Mapping[str, Sequence[pd.DataFrame]],
) -> list[dict[str, Any]]:
    """For each model, the fit with that model swapped in for every event that has it."""
    swaps: dict[str, dict[int, pd.DataFrame]] = defaultdict(dict)
    for index, posterior in enumerate(posteriors):
        for other in alternatives.get(posterior.attrs.get("name", ""), ()):
            swaps[model_name(other)].setdefault(index, other)
    rows = []
    for model, swapped in sorted(swaps.items()):
        mixtures = list(fit.mixtures)
        for index, other in swapped.items():
            mixtures[index] = compress(
                event_samples([other])[0], fit.bounds.mu, fit.bounds.sigma[1]
            )
        result = LikelihoodGrid(mixtures, fit.bounds.mu, fit.bounds.sigma).posterior().intervals()
        shift = largest_shift(fit.summary, result)
        rows.append({"model": model, "n_swapped": len(swapped), **result, "largest_shift": shift})
    return rows
