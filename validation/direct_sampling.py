"""When can reweighting stand in for sampling the memory amplitude, and does the tool know?

Run from the project's folder: python -m validation.direct_sampling

One simulated event with A = 1 is brought closer and closer. Each time dynesty runs twice: with A
and the (2, 0) ringdown, and with neither. The second run is reweighted to the first's posterior.
"""

import tempfile
from concurrent.futures import ProcessPoolExecutor

import bilby
import numpy as np
import pandas as pd

from bilby_memory_hier import add_memory
from bilby_memory_hier.core.columns import COMPLETED, template_columns
from bilby_memory_hier.core.logs import quiet_bilby
from bilby_memory_hier.event.simulate import completed_generator, inject, silent_likelihood

MEAN, STD, LOG_WEIGHT = template_columns(COMPLETED)
SOURCE = dict(
    chirp_mass=36.0, mass_ratio=0.6, chi_1=0.2, chi_2=0.1, luminosity_distance=100.0, theta_jn=1.2,
    psi=0.4, phase=1.0, geocent_time=1000.0, ra=1.0, dec=0.5, memory_amplitude=1.0,
)  # fmt: skip
FREE = [
    "chirp_mass", "mass_ratio", "chi_1", "luminosity_distance", "theta_jn", "psi", "phase",
    "geocent_time",
]  # fmt: skip


def with_memory(likelihood):
    generator = completed_generator(likelihood.waveform_generator)
    return bilby.gw.GravitationalWaveTransient(likelihood.interferometers, generator)


def fisher_widths(likelihood, truth, names):
    def whitened(parameters):
        wave = likelihood.waveform_generator.frequency_domain_strain(parameters)
        return np.concatenate(
            [
                (d.get_detector_response(wave, parameters) / d.amplitude_spectral_density_array)
                for d in likelihood.interferometers
            ]
        )

    slopes = np.array(
        [(whitened(truth | {n: truth[n] + 1e-6}) - whitened(truth)) / 1e-6 for n in names]
    )
    information = 4 / likelihood.waveform_generator.duration * (slopes @ slopes.conj().T).real
    return dict(zip(names, np.diag(np.linalg.inv(information)) ** 0.5, strict=True))


def sample(likelihood, priors, live_points):
    with tempfile.TemporaryDirectory() as folder:
        return bilby.run_sampler(
            likelihood, bilby.core.prior.PriorDict(dict(priors)), sampler="dynesty",
            nlive=live_points, sample="unif", bound="single", bootstrap=0, enlarge=1.6, seed=1,
            first_update={"min_eff": 50}, outdir=folder, save=False, check_point=False,
            resume=False, print_progress=False,
        )  # fmt: skip


def compare(memory_snr, free=FREE, live_points=250, directly=True):
    """Without ``directly`` A is not sampled, and only the reweighter's answer is returned."""
    with quiet_bilby():
        plain = silent_likelihood(SOURCE["geocent_time"])
        direct = with_memory(plain)
        gain = memory_snr * fisher_widths(direct, SOURCE, ["memory_amplitude"])["memory_amplitude"]
        truth = SOURCE | {"luminosity_distance": SOURCE["luminosity_distance"] / gain}
        inject(plain, truth, np.random.default_rng(0))
        # Wide enough for the posterior without memory too, which the missing signal displaces.
        reach = 6 + memory_snr / 4
        priors = truth | {
            name: bilby.core.prior.Uniform(truth[name] - reach * width, truth[name] + reach * width)
            for name, width in fisher_widths(direct, truth, [*free, "memory_amplitude"]).items()
        }
        sampled = sample(direct, priors, live_points).posterior if directly else None
        del priors["memory_amplitude"]
        columns = add_memory(pd.DataFrame(sample(plain, priors, live_points).posterior), plain)

    weights = np.exp(columns[LOG_WEIGHT] - columns[LOG_WEIGHT].max())
    mean = np.average(columns[MEAN], weights=weights)
    variance = np.average((columns[MEAN] - mean) ** 2 + columns[STD] ** 2, weights=weights)
    verdict = columns.attrs["record"]["summary"]
    found = {
        "memory_snr": memory_snr,
        "network_snr": np.sqrt(2 * columns["log_likelihood"].max()),
        "reweighted": (mean, np.sqrt(variance)),
        **{
            key: verdict[key] for key in ("samples", "effective_samples", "pareto_k", "trustworthy")
        },
    }
    if directly:
        centre, width = sampled["memory_amplitude"].agg(["mean", "std"])
        found |= {"direct": (centre, width), "shift_in_sigmas": (mean - centre) / width}
    return found


def run(quick, map=map):
    if quick:
        free = ["chirp_mass", "luminosity_distance", "phase"]
        return [compare(2, free, 50), compare(60, free, 50, directly=False)]
    return list(map(compare, (2, 4, 8)))


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        for row in run(quick=False, map=pool.map):
            print(row)
