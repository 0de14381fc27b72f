"""Do the memory-only fit's intervals cover the truth as often as they claim?

Run from the project's folder: python -m validation.intervals [CATALOGS]

Every event is simulated in Gaussian noise with memory and the (2, 0) ringdown, sampled with
neither, and reweighted by add_memory. Its psi and phase are free, so its samples mix the memory's
two signs.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from scipy.stats import kstest

from bilby_memory_hier import MemoryBounds, add_memory, fit_memory
from bilby_memory_hier.core.logs import quiet_bilby
from bilby_memory_hier.event.simulate import simulate_event

BOUNDS = MemoryBounds(mu=(-10, 10), sigma=(0, 5))
NAMES = ("mu_memory", "sigma_memory", "amplitude")


def catalog(rng, amplitudes, snr, samples):
    """Reweighted events, and the share of each one's samples on the wrong side of the flip."""
    events, flipped = [], []
    with quiet_bilby():
        for number, amplitude in enumerate(amplitudes):
            event = simulate_event(rng, number, amplitude=amplitude, snr=snr, samples=samples)
            events.append(add_memory(event.posterior, event.likelihood))
            flipped.append(np.mean(np.cos(2 * (event.posterior.psi - event.truth["psi"])) < 0))
    return events, flipped


def trial(seed, events, samples):
    """The posterior probability below each true value, and the width of mu_memory's interval."""
    rng = np.random.default_rng([1, seed])
    mean, width = rng.uniform(*BOUNDS.mu), rng.uniform(*BOUNDS.sigma)
    new_event, *amplitudes = rng.normal(mean, width, events + 1)
    posteriors, flipped = catalog(rng, amplitudes, snr=20, samples=samples)
    fit = fit_memory(posteriors, BOUNDS)
    ranks = [fit.cdf(*pair) for pair in zip(NAMES, (mean, width, new_event), strict=True)]
    half_width = (fit.quantile("mu_memory", 0.84) - fit.quantile("mu_memory", 0.16)) / 2
    return [*ranks, half_width, np.mean(flipped)]


def loud_catalog(amplitude, events, samples):
    posteriors, _ = catalog(np.random.default_rng(2), [amplitude] * events, 250, samples)
    fit = fit_memory(posteriors)
    return fit.summary["mu_memory"] | {
        "below_zero": float(fit.cdf("mu_memory", 0)),
        "log_bayes_factor_of_1": fit.log_bayes_factor_memory,
        "papers_median": fit.paper["mu_memory"]["median"],
    }


def run(quick, map=map, catalogs=200):
    catalogs, events, samples = (12, 4, 25) if quick else (catalogs, 8, 100)
    rows = np.array(list(map(partial(trial, events=events, samples=samples), range(catalogs))))
    loud = map(partial(loud_catalog, events=8 if quick else 20, samples=samples), (1, -1, 0))
    return {
        "catalogs": catalogs,
        "p_values": {n: kstest(rows[:, i], "uniform").pvalue for i, n in enumerate(NAMES)},
        "inside_68": {n: np.mean(abs(rows[:, i] - 0.5) < 0.34) for i, n in enumerate(NAMES)},
        "inside_90": {n: np.mean(abs(rows[:, i] - 0.5) < 0.45) for i, n in enumerate(NAMES)},
        "median_half_width": np.median(rows[:, 3]),
        "flipped_share": rows[:, 4].mean(),
        "loud": dict(zip((1, -1, 0), loud, strict=True)),
    }


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        for key, value in run(False, pool.map, *map(int, sys.argv[1:])).items():
            print(key, value)
