"""Runs made under an earlier LAL go through, and wrong data for them are still caught.

    PYTHONPATH=LALSUITE_7_25_1 python -m validation.lal_drift make FOLDER
    python -m validation.lal_drift check FOLDER

``make`` samples simulated IMRPhenomXPHM-SpinTaylor events, and reweights a copy of each under the
same LAL. ``check`` reweights them under this one, with the right data and with wrong ones.
"""

import argparse
import itertools
import logging
import tempfile
from pathlib import Path

import bilby
import numpy as np
import pandas as pd

from bilby_memory_hier import InputError, rebuild_likelihood
from bilby_memory_hier.core.amplitude import MEAN, STD
from bilby_memory_hier.event.reweight import reweight_file
from bilby_memory_hier.files.results.read import read_analyses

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
    folder.mkdir(parents=True, exist_ok=True)
    detectors.save_data(str(folder))
    save(sample(likelihood, truth, rng), likelihood, folder / "result.hdf5")
    options = dict(output=folder / "reference.hdf5", overwrite=True, progress=False)
    reweight_file(folder / "result.hdf5", **data_files(folder), **options)


def save(rows, likelihood, path):
    for row in rows:
        bilby.gw.conversion.compute_snrs(row, likelihood)
    meta_data = {"likelihood": likelihood.meta_data}
    result = bilby.core.result.Result(
        "simulated", posterior=pd.DataFrame(rows), meta_data=meta_data
    )
    result.save_to_file(str(path), overwrite=True)


def data_files(folder):
    return {
        "strain": {name: folder / f"{name}_frequency_domain_data.dat" for name in NAMES},
        "psd": {name: folder / f"{name}_asd.dat" for name in NAMES},
    }


def errors():
    """Each takes a detector's name, frequencies, strain and ASD, and returns the last two."""

    def where(names, change):
        return lambda name, f, strain, asd: (
            change(f, strain, asd) if name in names else (strain, asd)
        )

    def noisy(size, seed):
        rng = np.random.default_rng(seed)
        return lambda f, strain, asd: (
            strain
            + np.where(strain != 0, asd, 0) * size * (rng.normal(size=(len(f), 2)) @ [1, 1j]),
            asd,
        )

    for names in (["H1"], ["L1"], NAMES):
        who = " and ".join(names)
        for size in (0.005, 0.01, 0.02):
            yield (
                f"{who}: gain off by {size}",
                where(names, lambda f, d, a, s=size: (d * (1 + s), a)),
            )
            yield (
                f"{who}: ASD off by {size}",
                where(names, lambda f, d, a, s=size: (d, a * (1 + s))),
            )
        for rate in (16384, -16384, 4096, -4096, 1024):
            turn = lambda f, d, a, r=rate: (d * np.exp(-2j * np.pi * f / r), a)  # noqa: E731
            yield f"{who}: shifted by 1/{rate} s", where(names, turn)
        for size, seed in itertools.product((0.03, 0.1, 0.3), (0, 1)):
            yield f"{who}: {size} of other noise ({seed})", where(names, noisy(size, seed))


def is_caught(folder, error, scratch, result="result.hdf5"):
    for name in NAMES:
        files = [data_files(place) for place in (folder, scratch)]
        frequencies, real, imaginary = np.loadtxt(files[0]["strain"][name]).T
        asd = np.loadtxt(files[0]["psd"][name])[:, 1]
        strain, asd = error(name, frequencies, real + 1j * imaginary, asd)
        columns = np.column_stack([frequencies, strain.real, strain.imag])
        np.savetxt(files[1]["strain"][name], columns, header="f real_h(f) imag_h(f)")
        np.savetxt(files[1]["psd"][name], np.column_stack([frequencies, asd]), header="f h(f)")
    try:
        reweight(folder / result, scratch, scratch, max_samples=12)
    except InputError:
        return True
    return False


def reweight(result, data, scratch, **options):
    options |= dict(output=scratch / "copy.hdf5", overwrite=True, progress=False)
    # With nothing left to guess, each refusal is quick.
    options |= dict(roll_off=0.2, waveform_arguments={"PhenomXHMReleaseVersion": 122022})
    return reweight_file(result, **data_files(data), **options)[0]


def check(folder, scratch):
    """The change in mu / sigma, and the errors that are caught only in a run under this LAL."""
    outcome = reweight(folder / "result.hdf5", folder, scratch)
    paths = (scratch / "copy.hdf5", folder / "reference.hdf5")
    ours, theirs = (read_analyses(path)[0].read([MEAN, STD]) for path in paths)
    change = ours[MEAN] / ours[STD] - theirs[MEAN] / theirs[STD]
    print(f"{folder.name}: {outcome.record['proof']}\n  rms {np.sqrt(np.mean(change**2)):.3f}")

    # The same samples, as a run under this LAL would have stored them.
    (analysis,) = read_analyses(folder / "result.hdf5")
    likelihood = rebuild_likelihood(analysis.path, **data_files(folder))
    save(analysis.read(analysis.columns).to_dict("records"), likelihood, scratch / "today.hdf5")
    today, earlier = (
        {name for name, error in errors() if is_caught(folder, error, scratch, path)}
        for path in (scratch / "today.hdf5", "result.hdf5")
    )
    print(f"  caught of {len([*errors()])}: {len(earlier)}, and {len(today)} under this LAL")
    print(f"  only under this LAL: {sorted(today - earlier)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["make", "check"])
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    logging.getLogger("bilby").setLevel(logging.ERROR)
    for mass, snr in EVENTS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = args.folder / f"{mass}_{snr}"
            make(folder, mass, snr) if args.step == "make" else check(folder, Path(scratch))
