"""The whole memory-only fit, in units of one plain NumPy evaluation of its likelihood.

The catalogs are simulated: 152 events of 4,000 samples, with mixed signs.
"""

from timing import cpu_seconds, one_core

one_core()

import numpy as np  # noqa: E402

from bilby_memory_hier import fit_memory  # noqa: E402
from bilby_memory_hier.core.amplitude import MEAN, STD  # noqa: E402
from tests.population.memory_catalogs import simulated_catalog  # noqa: E402

SHAPE = {"samples": 4000, "right_sign": 0.8, "scatter": 0.5, "blur": 0.4, "spread": 0.6}


def plain(score, precision, mean=1.0, width=2.0):
    spread = 1 + width**2 * precision
    exponent = (2 * mean * score - mean**2 * precision + width**2 * score**2) / (2 * spread)
    return np.log(np.mean(np.exp(exponent) / np.sqrt(spread), axis=-1)).sum()


def row(std, seed):
    catalog = simulated_catalog(seed, 152, std, **SHAPE)
    precision = np.array([event[STD] for event in catalog]) ** -2
    score = np.array([event[MEAN] for event in catalog]) * precision
    at_once = cpu_seconds(lambda: plain(score, precision), 21)
    by_event = cpu_seconds(lambda: sum(map(plain, score, precision)), 21)
    fit = cpu_seconds(lambda: fit_memory(catalog).summary, 3)
    fastest = min(at_once, by_event)
    print(
        f"| {std} | {1e3 * at_once:.1f} | {1e3 * by_event:.1f} | {fit:.2f} | {fit / fastest:.0f} |"
    )


if __name__ == "__main__":
    print("| Typical sigma_s | Plain, one array (ms) | Plain, by event (ms) | Fit (s) | Ratio |")
    print("| --- | --- | --- | --- | --- |")
    for seed, std in enumerate([100, 44, 15, 5, 1], start=100):
        row(std, seed)
