"""Runs made under an earlier LAL go through, and wrong data for them are still caught.

    PYTHONPATH=EARLIER_LALSUITE:. python validation/lal_drift.py make FOLDER
    python validation/lal_drift.py check FOLDER

``make`` samples simulated IMRPhenomXPHM-SpinTaylor events, and reweights a copy of each under the
same LAL. ``check`` reweights them under this one, with the right data and with wrong ones.
"""


import bilby
import numpy as np
import pandas as pd

from bilby_memory_hier.event.reweight import reweight_file

# Total mass and network SNR.
EVENTS = [(160, 12), (230, 12), (110, 20), (200, 25)]
DURATION, RATE, TIME, NAMES = 4, 512, 1_400_000_000, ("H1", "L1")
ARGUMENTS = dict(
    waveform_approximant="IMRPhenomXPHM",
    reference_frequency=20.0,
    minimum_frequency=20.0,
    PhenomXPrecVersion=320,
    PhenomXPFinalSpinMod=2,
    catch_waveform_errors=True,
)
ANGLES = ("phi_12", "phi_jl", "psi", "phase")
WALKERS, STEPS = 40, 250


def sample(likelihood, truth, rng):
    """Differential evolution over all but the sky position, from near the truth."""
    limits = {
        **{name: (0.3 * truth[name], 2.5 * truth[name]) for name in ("mass_1", "mass_2")},
        **dict.fromkeys(("a_1", "a_2"), (0, 0.99)),
        **dict.fromkeys(("tilt_1", "tilt_2", "theta_jn"), (0, np.pi)),
        **dict.fromkeys(ANGLES, (0, 2 * np.pi)),
        "luminosity_distance": (0, 3 * truth["luminosity_distance"]),
        "geocent_time": (TIME - 0.05, TIME + 0.05),
    }
    low, high = np.array([*limits.values()]).T

    def log_posterior(point):
        row = truth | dict(zip(limits, point, strict=True))
        if (point <= low).any() or (point >= high).any() or row["mass_2"] > row["mass_1"]:
            return -np.inf
        angles = np.sin([row["tilt_1"], row["tilt_2"], row["theta_jn"]]).prod()
        return likelihood.log_likelihood_ratio(row) + np.log(
            angles * row["luminosity_distance"] ** 2
        )

    points = [truth[name] for name in limits] + 0.02 * (high - low) * rng.normal(
        size=(WALKERS, len(low))
    )
    values, kept = np.array([log_posterior(point) for point in points]), []
    for step in range(STEPS):
        for walker in range(WALKERS):
            first, second = rng.choice(points, 2, replace=False)
            moved = rng.random(len(low)) < rng.choice([0.25, 1])
            trial = points[walker] + moved * rng.uniform(0.05, 0.7) * (first - second)
            if (value := log_posterior(trial)) > values[walker] + np.log(rng.random()):
                points[walker], values[walker] = trial, value
        if step >= STEPS - 101 and (STEPS - 1 - step) % 25 == 0:
            kept += [truth | dict(zip(limits, point, strict=True)) for point in points]
    return kept


def make(folder, mass, snr):
    rng = np.random.default_rng([mass, snr])
    bilby.core.utils.random.seed(mass + snr)
    truth = dict(mass_1=0.6 * mass, mass_2=0.4 * mass, a_1=0.7, a_2=0.5, tilt_1=1.2, tilt_2=1.8)
    truth |= dict(theta_jn=1.0, ra=1.4, dec=-1.2, geocent_time=TIME, luminosity_distance=1000.0)
    truth |= dict(zip(ANGLES, rng.uniform(1, 5, 4), strict=True))
    generator = bilby.gw.WaveformGenerator(
        DURATION, RATE, 0, bilby.gw.source.lal_binary_black_hole, waveform_arguments=ARGUMENTS
    )
    detectors = bilby.gw.detector.InterferometerList(list(NAMES))
    detectors.set_strain_data_from_power_spectral_densities(RATE, DURATION, TIME - 2)
    wave = generator.frequency_domain_strain(truth)
    power = sum(d.optimal_snr_squared(d.get_detector_response(wave, truth)).real for d in detectors)
    truth["luminosity_distance"] *= np.sqrt(power) / snr
    detectors.inject_signal(truth, waveform_generator=generator, raise_error=False)
    likelihood = bilby.gw.GravitationalWaveTransient(detectors, generator)
    rows = sample(likelihood, truth, rng)
    for row in rows:
        bilby.gw.conversion.compute_snrs(row, likelihood)
    folder.mkdir(parents=True, exist_ok=True)
    detectors.save_data(str(folder))
    result = bilby.core.result.Result(
        label="simulated",
        posterior=pd.DataFrame(rows),
        meta_data={"likelihood": likelihood.meta_data},
    )
    result.save_to_file(str(folder / "result.hdf5"), overwrite=True)
    options = dict(output=folder / "reference.hdf5", overwrite=True, progress=False)
    reweight_file(folder / "result.hdf5", **data_files(folder), **options)


def data_files(folder):
    return {
        "strain": {name: folder / f"{name}_frequency_domain_data.dat" for name in NAMES},
        "psd": {name: folder / f"{name}_asd.dat" for name in NAMES},
    }
