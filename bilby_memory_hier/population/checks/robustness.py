"""How the answer moves with the events, the priors and the waveform model."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from ...core.quadrature.compression import compress
from ...core.quadrature.grid import LikelihoodGrid
from ...core.quadrature.mixture import Mixture, content_order, even_slices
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
    WaveformSwap,
)
from ..memory_fit import MemoryFit

_RESAMPLES = 300
# Moving this much probability shifts a median by a twentieth of a half-width.
_NOTABLE_SHARE = 0.02


def leave_one_out(fit: MemoryFit) -> list[Influence]:
    """Each event's influence: the total variation distance to the posterior without it.

    That is the most that leaving the event out changes the probability of any region.
    """

    def without(events: np.ndarray, table: np.ndarray) -> np.ndarray:
        total = table.sum(axis=0, keepdims=True)
        return np.concatenate([total, total - table[events]])

    # Each batch refines the grid, so the batches must not depend on the order of the files.
    order = content_order(fit.events)
    rows: dict[int, Influence] = {}
    for rows_at_once in even_slices(len(order), fit.grid.catalogs_at_once):
        batch = order[rows_at_once]
        posteriors = fit.grid.posteriors(partial(without, batch))
        whole = next(posteriors)
        for index, posterior in zip(batch.tolist(), posteriors, strict=True):
            moved = float(np.abs(posterior.probabilities - whole.probabilities).sum() / 2)
            mu, sigma = (posterior.quantile(x, 0.5) - whole.quantile(x, 0.5) for x in (MU, SIGMA))
            rows[index] = {"influence": moved, "mu_memory_shift": mu, "sigma_memory_shift": sigma}
    return [rows[index] for index in range(len(order))]


def bootstrap(fit: MemoryFit) -> Bootstrap:
    """The spread of each median and half-width over catalogs resampled from the events."""
    count = len(fit.events)
    rng = np.random.default_rng(fit.seed)
    counts = rng.multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    counts = counts[:, np.argsort(content_order(fit.events))]
    fits = [posterior.intervals() for posterior in fit.grid.weighted_posteriors(counts)]
    mu, sigma, amplitude = (
        {
            "median": spread([each[name]["median"] for each in fits]),
            "half_width": spread([half_width(each[name]) for each in fits]),
        }
        for name in PARAMETERS
    )
    return {"resamples": _RESAMPLES, MU: mu, SIGMA: sigma, AMPLITUDE: amplitude}


def prior_dependence(fit: MemoryFit) -> PriorDependence:
    """The fit again, with priors twice as wide."""
    bounds = fit.bounds.doubled()
    wider = fit.grid_within(bounds.mu, bounds.sigma).posterior()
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
        "doubled": {"bounds": bounds.as_dict(), **wider.intervals()},
    }


def waveform_dependence(
    fit: MemoryFit, alternatives: Sequence[Sequence[tuple[str, Mixture]]]
) -> list[WaveformSwap]:
    """For each model, the fit with that model swapped in for every event that has it.

    ``alternatives`` has, for each event, the model and the samples of its other analyses.
    """
    swaps: dict[str, dict[int, Mixture]] = defaultdict(dict)
    for index, others in enumerate(alternatives):
        for model, samples in others:
            swaps[model].setdefault(index, samples)
    rows: list[WaveformSwap] = []
    for model, swapped in sorted(swaps.items()):
        mixtures = list(fit.mixtures)
        for index, other in swapped.items():
            mixtures[index] = compress(other, fit.bounds.mu, fit.bounds.sigma[1])
        result = LikelihoodGrid(mixtures, fit.bounds.mu, fit.bounds.sigma).posterior().intervals()
        shift = max(
            abs(result[name][key] - fit.summary[name][key]) / half_width(fit.summary[name])
            for name in PARAMETERS
            for key in LEVELS
        )
        rows.append({"model": model, "n_swapped": len(swapped), **result, "largest_shift": shift})
    return rows
