"""How the answer moves with the events, the priors and the waveform model."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from ...core.quadrature.compression import compress
from ...core.quadrature.grid import LikelihoodGrid
from ...core.quadrature.posterior import (
    AMPLITUDE,
    LEVELS,
    MU,
    PARAMETERS,
    SIGMA,
    half_width,
    spread,
)
from ...files.fit_summary import (
    Bootstrap,
    Influence,
    PriorDependence,
    SharedAmplitude,
    WaveformSwap,
)
from ..event_samples import event_name, event_samples, model_name
from ..memory_fit import MemoryFit

_RESAMPLES = 300
_LEFT_OUT_AT_ONCE = 128
# Moving this much probability shifts a median by a twentieth of a half-width.
_NOTABLE_SHARE = 0.02


def leave_one_out(fit: MemoryFit) -> list[Influence]:
    """Each event's influence: the total variation distance to the posterior without it.

    That is the most that leaving the event out changes the probability of any region.
    """

    def without(events: slice, table: np.ndarray) -> np.ndarray:
        total = table.sum(axis=0, keepdims=True)
        return np.concatenate([total, total - table[events]])

    rows: list[Influence] = []
    for start in range(0, len(fit.events), _LEFT_OUT_AT_ONCE):
        posteriors = fit.grid.posteriors(partial(without, slice(start, start + _LEFT_OUT_AT_ONCE)))
        whole = next(posteriors)
        for posterior in posteriors:
            distance = float(np.abs(posterior.probabilities - whole.probabilities).sum() / 2)
            mu, sigma = (posterior.quantile(x, 0.5) - whole.quantile(x, 0.5) for x in (MU, SIGMA))
            rows.append({"influence": distance, "mu_memory_shift": mu, "sigma_memory_shift": sigma})
    return rows


def bootstrap(fit: MemoryFit) -> Bootstrap:
    """The spread of each median and half-width over catalogs resampled from the events."""
    count = len(fit.events)
    rng = np.random.default_rng(fit.seed)
    counts = rng.multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    fits = [posterior.intervals() for posterior in fit.grid.weighted_posteriors(counts)]
    mu, sigma, amplitude = (
        {
            "median": spread([each[name]["median"] for each in fits]),
            "half_width": spread([half_width(each[name]) for each in fits]),
        }
        for name in PARAMETERS
    )
    return {"resamples": _RESAMPLES, MU: mu, SIGMA: sigma, AMPLITUDE: amplitude}


def shared_amplitude(fit: MemoryFit) -> SharedAmplitude:
    """The posterior of one A for all events: mu_memory at sigma_memory = 0."""
    posterior = LikelihoodGrid(fit.mixtures, fit.bounds.mu, (0, 0)).posterior()
    return {**posterior.interval(MU), "edges": posterior.edges_reached()}


def prior_dependence(fit: MemoryFit) -> PriorDependence:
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
        "doubled": {"bounds": wider.summary["bounds"], **wider.posterior.intervals()},
    }


def waveform_dependence(
    fit: MemoryFit,
    posteriors: Sequence[pd.DataFrame],
    alternatives: Mapping[str, Sequence[pd.DataFrame]],
) -> list[WaveformSwap]:
    """For each model, the fit with that model swapped in for every event that has it."""
    swaps: dict[str, dict[int, pd.DataFrame]] = defaultdict(dict)
    for index, posterior in enumerate(posteriors):
        for other in alternatives.get(event_name(posterior, index), ()):
            swaps[model_name(other)].setdefault(index, other)
    rows: list[WaveformSwap] = []
    for model, swapped in sorted(swaps.items()):
        mixtures = list(fit.mixtures)
        for index, other in swapped.items():
            mixtures[index] = compress(
                event_samples([other])[0], fit.bounds.mu, fit.bounds.sigma[1]
            )
        result = LikelihoodGrid(mixtures, fit.bounds.mu, fit.bounds.sigma).posterior().intervals()
        shift = max(
            abs(result[name][key] - fit.summary[name][key]) / half_width(fit.summary[name])
            for name in PARAMETERS
            for key in LEVELS
        )
        rows.append({"model": model, "n_swapped": len(swapped), **result, "largest_shift": shift})
    return rows
