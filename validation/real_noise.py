"""In real noise, with no memory, is mu / sigma a unit normal?

Run from the project's folder: python -m validation.real_noise FILE...

Each file is 32 s of open strain from GWOSC, centred on an event. A signal with the (2, 0)
ringdown and no memory is added at times away from the event, and add_memory is given its true
parameters.
"""

import sys

import bilby
import numpy as np
import pandas as pd
from gwpy.timeseries import TimeSeries
from scipy import signal, stats

from bilby_memory_hier import add_memory
from bilby_memory_hier.core.logs import quiet_bilby
from bilby_memory_hier.event.simulate import completed_generator, random_source, silent_likelihood

RATE, DURATION, ROLL_OFF = 1024, 4, 1.0


def off_source_segments(path):
    """4 s segments, 2 s apart, that leave out the middle 4 s and the resampler's edges."""
    strain = TimeSeries.read(path, format="hdf5.gwosc").resample(RATE)
    starts = [start for start in range(1, 28, 2) if not 10 < start < 18]
    return [strain[start * RATE : (start + DURATION) * RATE] for start in starts]


def ratios(path, rng, per_segment):
    segments = off_source_segments(path)
    window = signal.windows.tukey(RATE * DURATION, 2 * ROLL_OFF / DURATION)
    frequencies, powers = signal.periodogram(
        [s.value for s in segments], RATE, window, detrend=False
    )
    psd = bilby.gw.detector.PowerSpectralDensity(
        frequency_array=frequencies, psd_array=powers.mean(axis=0)
    )
    generator = silent_likelihood(0).waveform_generator
    injected = completed_generator(generator)
    for segment in segments:
        # The window is flat for the middle 2 s. The memory's pulse is far shorter than the spacing.
        for offset in ROLL_OFF + 2 * (np.arange(per_segment) + 0.5) / per_segment:
            detector = bilby.gw.detector.get_empty_interferometer(segment.name[:2])
            detector.strain_data.roll_off, detector.maximum_frequency = ROLL_OFF, 400
            detector.set_strain_data_from_gwpy_timeseries(segment)
            detector.power_spectral_density = psd
            source = random_source(rng, 0) | {"geocent_time": segment.t0.value + offset}
            wave = injected.frequency_domain_strain(source | {"memory_amplitude": 0.0})
            detector.strain_data.frequency_domain_strain += detector.get_detector_response(
                wave, source
            )
            likelihood = bilby.gw.GravitationalWaveTransient([detector], generator)
            row = add_memory(pd.DataFrame([source]), likelihood).iloc[0]
            yield row.completed_memory_amplitude_mean / row.completed_memory_amplitude_std


def run(files, quick):
    rng = np.random.default_rng(0)
    with quiet_bilby():
        values = np.array([x for path in files for x in ratios(path, rng, 6 if quick else 20)])
    return {
        "trials": len(values),
        "mean": values.mean(),
        "mean_error": len(values) ** -0.5,
        "variance": values.var(),
        "variance_error": (2 / len(values)) ** 0.5,
        "p_value": stats.kstest(values, "norm").pvalue,
    }


if __name__ == "__main__":
    for key, value in run(sorted(sys.argv[1:]) or sys.exit(__doc__), quick=False).items():
        print(key, value)
