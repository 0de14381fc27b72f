"""Do the time slides give what noise alone gives, and catch noise that is not what its PSD says?

Run from the project's folder: python -m validation.background

Each event is simulated in Gaussian noise, with the (2, 0) ringdown. Its samples come from its
exact posterior, and go through add_memory.
"""

import logging
import pprint

import numpy as np
from scipy import integrate, linalg, stats

from bilby_memory_hier import MemoryBounds, add_memory, fit_memory, memory_polarizations
from bilby_memory_hier.core.background import combine_slides, variance_limits
from bilby_memory_hier.core.logs import quiet_bilby
from bilby_memory_hier.event.simulate import simulate_event
from bilby_memory_hier.files.results.slides import read_slides

BOUNDS = MemoryBounds(mu=(-200, 200), sigma=(0, 200))


def simulated(rng, count, amplitude=0.0, snr=10, samples=48, **options):
    with quiet_bilby():
        return [
            simulate_event(rng, number, amplitude=amplitude, snr=snr, samples=samples, **options)
            for number in range(count)
        ]


def reweighted(events):
    return [add_memory(event.posterior, event.likelihood) for event in events]


def slides_of(frame):
    return read_slides(frame.attrs["record"], "completed", "the event")


def minority_share(event):
    """Of the samples, the share whose memory has the rarer sign. Moving psi by pi / 2 flips it."""
    flipped = np.mean(np.cos(2 * (event.posterior.psi - event.truth["psi"])) < 0)
    return min(flipped, 1 - flipped)


def gaussian_noise(rng, count, catalog_size, samples, snr):
    """With no memory, p-values should be uniform, and variances chi-squared."""
    frames, minorities = [], []
    for _ in range(count):
        (event,) = simulated(rng, 1, snr=snr, samples=samples)
        frames += reweighted([event])
        minorities.append(minority_share(event))
    slides = [slides_of(frame) for frame in frames]
    variance, trials = np.array([(each.variance, each.trials) for each in slides]).T
    figures = {
        "minority_share": np.mean(minorities),
        "trials": np.median(trials),
        "variance": (np.average(variance, weights=trials), np.sqrt(2 / trials.sum())),
        "scatter_in_errors": np.std((variance - 1) / np.sqrt(2 / trials)),
        "flagged": sum(each.is_flagged for each in slides),
        "zero_lag_in_spreads": np.std([each.zero_lag / each.scores.std() for each in slides]),
    }
    for size in (1, catalog_size):
        catalogs = [slides[start : start + size] for start in range(0, count, size)]
        p_values = np.array([combine_slides(each, seed=0).p_value for each in catalogs])
        figures[size] = {
            "catalogs": len(catalogs),
            "uniform": stats.kstest(p_values, "uniform").pvalue,
            "below_0.05": np.mean(p_values < 0.05),
        }
    return figures


def false_alarm_probability(event):
    """The exact chance that one sample's variance is flagged, by Imhof's formula.

    That variance is a sum of chi-squared variables, each times an eigenvalue of the lags'
    correlation matrix. The matrix is made here from bilby's own responses and PSDs.
    """
    row = event.posterior[:1]
    slides = slides_of(add_memory(row, event.likelihood))
    parameters, generator = row.to_dict("records")[0], event.likelihood.waveform_generator
    memory, power = memory_polarizations(parameters, generator), 0
    for each in event.likelihood.interferometers:
        seen = each.get_detector_response(memory, parameters)
        power = power + np.abs(seen) ** 2 / each.power_spectral_density_array
    delays = slides.step * np.arange(np.ptp(slides.lags) + 1)
    correlation = np.cos(2 * np.pi * np.outer(delays, generator.frequency_array)) @ power
    matrix = correlation[np.abs(slides.lags[:, None] - slides.lags)]
    weights = linalg.eigvalsh(matrix) / np.trace(matrix)

    def above(limit):
        def integrand(u):
            angle = (np.arctan(weights * u).sum() - limit * u) / 2
            return np.sin(angle) * np.exp(-np.log1p((weights * u) ** 2).sum() / 4) / u

        return 0.5 + integrate.quad(integrand, 0, 400, limit=500, epsabs=1e-10)[0] / np.pi

    low, high = variance_limits(slides.trials)
    return {
        "trials": (slides.trials, 1 / (weights @ weights)),
        "limits": (low, high),
        "probability": 1 - above(low) + above(high),
    }


def add_glitch(event, snr, before=0.6):
    """A blip in the first detector: a sine-Gaussian of 60 Hz that lasts about a cycle."""
    detector = event.likelihood.interferometers[0]
    time = event.truth["geocent_time"] - before - detector.start_time
    frequencies = detector.frequency_array
    blip = np.exp(-(((frequencies - 60) / 40) ** 2) - 2j * np.pi * frequencies * time)
    blip *= detector.frequency_mask * snr / np.sqrt(detector.optimal_snr_squared(blip).real)
    detector.strain_data.frequency_domain_strain = detector.frequency_domain_strain + blip


def growing_glitch(event, step=3):
    """The event's slides with no glitch, and as its SNR rises in steps until it is flagged."""
    found = [slides_of(*reweighted([event]))]
    while not found[-1].is_flagged and len(found) < 30:
        add_glitch(event, step)
        found.append(slides_of(*reweighted([event])))
    return found


def fitted(events):
    summary = fit_memory(reweighted(events), BOUNDS).summary
    background = summary["background"]
    keys = "variance", "variance_error", "noise_differs", "flagged", "p_value"
    return {
        **{key: background[key] for key in keys},
        "sigma_memory": summary["sigma_memory"],
        "rescaled": background["rescaled"]["sigma_memory"],
    }


def run():
    rng = np.random.default_rng(0)
    figures = {"gaussian": gaussian_noise(rng, 480, catalog_size=8, samples=48, snr=10)}
    figures["false alarms"] = false_alarm_probability(*simulated(rng, 1))
    too_low = simulated(rng, 152, snr=40, noise_variance=1.5)
    figures["PSD too low"] = fitted(too_low)
    events = simulated(rng, 20, snr=40)
    figures["no glitch"] = fitted(events)
    add_glitch(events[0], snr=20)
    figures["glitch"] = fitted(events)
    needed = [2 * (len(growing_glitch(event, step=2)) - 1) for event in events[1:]]
    figures["glitch's SNR when flagged"] = np.percentile(needed, [0, 50, 100])
    loud = simulated(rng, 20, amplitude=1.0, snr=600)
    figures["loud"], figures["one loud"] = fitted(loud), fitted(loud[:1])
    return figures


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    pprint.pp(run(), compact=True)
