"""Simulated memory columns whose records hold made-up time slides."""

import numpy as np

from bilby_memory_hier.core.amplitude import MEAN, STD
from bilby_memory_hier.core.background import Slides
from bilby_memory_hier.files.results.slides import slides_record
from tests.population.memory_catalogs import simulated_catalog

TRIALS = 250


def slid_catalog(events, variance=1.0, seed=0, std=3, **options):
    """``variance`` is the slides' alone, for all events or for each."""
    rng, catalog = np.random.default_rng(seed), simulated_catalog(seed, events, std, **options)
    for event, its_variance in zip(catalog, np.broadcast_to(variance, events), strict=True):
        scores, snr = event[MEAN] / event[STD] ** 2, np.mean(1 / event[STD])
        noise = np.sqrt(its_variance) * rng.normal(size=TRIALS)
        slides = Slides(
            *(0.01, np.arange(TRIALS) + 10, snr * noise, scores.mean()),
            *(len(event), len(event), scores.std(), np.mean(noise**2), TRIALS, abs(noise).max(), 1),
        )
        event.attrs["record"] = {
            "waveform": {"quadrupole_only": False},
            "proof": {"proven": True},
            "slides": {"paper": slides_record(slides)},
        }
    return catalog
