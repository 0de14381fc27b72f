"""What do the time slides give in real noise, with no memory?

Run from the project's folder: python -m validation.real_noise FILE...

Each file is 32 s of open strain from GWOSC, centred on an event. A signal with the (2, 0)
ringdown and no memory is added to each 4 s segment that is clear of the event, and add_memory is
given its true parameters.
"""

import logging
import pprint
import sys

import bilby
import numpy as np
import pandas as pd
from gwpy.timeseries import TimeSeries
from scipy import signal, stats

from bilby_memory_hier import add_memory, fit_memory
from bilby_memory_hier.core.background import combine_slides
from bilby_memory_hier.core.logs import quiet_bilby
from bilby_memory_hier.event.simulate import completed_generator, random_source, silent_likelihood
from validation.background import slides_of

RATE, DURATION, ROLL_OFF = 1024, 4, 1.0
# In seconds. They leave out the middle 4 s and the resampler's edges.
STARTS = np.array([start for start in range(1, 28, 2) if not 10 < start < 18])


def mean_of_all(powers, _):
    """This PSD has next to no error for these segments, so it tests the normalisation."""
    return powers.mean(axis=0)


def median_of_others(powers, index):
    """As a run would estimate it from the data around its segment, with gwpy's correction."""
    others = powers[np.abs(STARTS - STARTS[index]) >= DURATION]
    terms = 2 * np.arange(1, (len(others) - 1) // 2 + 1)
    return np.median(others, axis=0) / (1 + np.sum(1 / (terms + 1) - 1 / terms))


def reweighted(segments, estimate, rng):
    window = signal.windows.tukey(RATE * DURATION, 2 * ROLL_OFF / DURATION)
    values = [segment.value for segment in segments]
    frequencies, powers = signal.periodogram(values, RATE, window, detrend=False)
    generator = silent_likelihood(0).waveform_generator
    injected = completed_generator(generator)
    for index, segment in enumerate(segments):
        detector = bilby.gw.detector.get_empty_interferometer(segment.name[:2])
        detector.strain_data.roll_off, detector.maximum_frequency = ROLL_OFF, 400
        detector.set_strain_data_from_gwpy_timeseries(segment)
        detector.power_spectral_density = bilby.gw.detector.PowerSpectralDensity(
            frequency_array=frequencies, psd_array=estimate(powers, index)
        )
        source = random_source(rng, 0) | {"geocent_time": segment.t0.value + DURATION / 2}
        # Near enough for the signal to be seen in one of the first observing run's detectors.
        source["luminosity_distance"] = 300.0
        wave = injected.frequency_domain_strain(source | {"memory_amplitude": 0.0})
        detector.strain_data.frequency_domain_strain += detector.get_detector_response(wave, source)
        likelihood = bilby.gw.GravitationalWaveTransient([detector], generator)
        yield add_memory(pd.DataFrame([source]), likelihood)


def run(files):
    strains = [TimeSeries.read(path, format="hdf5.gwosc").resample(RATE) for path in files]
    segments = [[x[start * RATE : (start + DURATION) * RATE] for start in STARTS] for x in strains]
    figures = {}
    for estimate in (mean_of_all, median_of_others):
        rng = np.random.default_rng(0)
        with quiet_bilby():
            events = [event for each in segments for event in reweighted(each, estimate, rng)]
        slides, summary = [slides_of(event) for event in events], fit_memory(events).summary
        background = summary["background"]
        p_values = [combine_slides([each], seed=0).p_value for each in slides]
        figures[estimate.__name__] = {
            **{key: background[key] for key in ("n_events", "variance", "variance_error")},
            **{key: background[key] for key in ("noise_differs", "p_value")},
            "flagged": len(background["flagged"]),
            "uniform": stats.kstest(p_values, "uniform").pvalue,
            "sigma_memory": summary["sigma_memory"],
            "rescaled": background["rescaled"]["sigma_memory"],
        }
    return figures


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    pprint.pp(run(sorted(sys.argv[1:]) or sys.exit(__doc__)))
