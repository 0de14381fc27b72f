"""Small event files in the layouts of bilby and PESummary, with simulated samples."""

import json
from functools import cache

import h5py
import numpy as np
import pandas as pd
from scipy.stats import norm

from bilby_memory_hier.core.amplitude import (
    LOG_WEIGHT,
    MEAN,
    STD,
    amplitude_columns,
    plain_log_weight,
)
from bilby_memory_hier.files.injections import CARTESIAN_DENSITY, SECONDS_PER_YEAR

LVK_PRIORS = {
    "chirp_mass": "bilby.gw.prior.UniformInComponentsChirpMass(minimum=5, maximum=90, "
    r"name='chirp_mass', latex_label='$\mathcal{M}$', unit=None)",
    "mass_ratio": "bilby.gw.prior.UniformInComponentsMassRatio(minimum=0.05, maximum=1)",
    "mass_1": "Constraint(minimum=1, maximum=1000)",
    "luminosity_distance": "bilby.gw.prior.UniformSourceFrame(minimum=10.0, maximum=9000.0, "
    "cosmology='Planck15_LAL', name='luminosity_distance', unit='Mpc')",
    "a_1": "Uniform(minimum=0, maximum=0.99)",
    "a_2": "Uniform(minimum=0, maximum=0.99)",
    "tilt_1": "Sine(minimum=0, maximum=3.141592653589793)",
    "tilt_2": "Sine(minimum=0, maximum=3.141592653589793)",
}
EUCLIDEAN_PRIORS = LVK_PRIORS | {"luminosity_distance": "PowerLaw(alpha=2, minimum=1, maximum=9e3)"}


@cache
def lal_cosmology():
    from astropy.cosmology import FlatLambdaCDM

    return FlatLambdaCDM(67.9, 0.3065)


def samples(seed, size=200, time=None):
    """One event's posterior, in bilby's columns."""
    rng = np.random.default_rng(seed)
    mass = rng.uniform(20, 40) * rng.lognormal(0, 0.05, size)
    ratio = rng.uniform(0.6, 1, size)
    redshift = rng.uniform(0.1, 0.4) * rng.lognormal(0, 0.1, size)
    std = rng.uniform(1, 4, size)
    columns = {
        "mass_1_source": mass,
        "mass_1": mass * (1 + redshift),
        "mass_ratio": ratio,
        "redshift": redshift,
        "luminosity_distance": lal_cosmology().luminosity_distance(redshift).value,
        **{f"a_{i}": rng.uniform(0, 0.9, size) for i in "12"},
        **{f"cos_tilt_{i}": rng.uniform(-1, 1, size) for i in "12"},
        MEAN: 1 + std * rng.normal(0, 0.7, size),
        STD: std,
    }
    if time is not None:
        columns["geocent_time"] = time + rng.normal(0, 0.005, size)
    return pd.DataFrame(columns)


def without_memory(frame):
    return frame.drop(columns=[MEAN, STD])


def write_summary(path, labels, priors=LVK_PRIORS, texts=None):
    """A PESummary file. As in the releases, Mixed has no priors."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        for label, frame in labels.items():
            file[f"{label}/posterior_samples"] = frame.to_records(index=False)
            own = {} if "Mixed" in label else priors.get(label, priors)
            entries = {f"priors/analytic/{name}": text for name, text in own.items()}
            for name, text in (entries | (texts or {})).items():
                file[f"{label}/{name}"] = np.array([text.encode()])
    return path


def write_bilby(path, frame, priors=LVK_PRIORS, label="run"):
    """A bilby result in HDF5."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file["label"] = label
        file["priors"] = json.dumps(priors)
        for name in frame:
            file[f"posterior/{name}"] = frame[name].to_numpy()
    return path


def write_table(path, frame):
    path.parent.mkdir(parents=True, exist_ok=True)
    frame.to_csv(path, sep="," if path.suffix == ".csv" else " ", index=False)
    return path


def write_injections(path, found):
    """Save found injections, given in gwpopulation's form, in GWTC-4's layout."""
    mass = np.asarray(found["mass_1"])
    columns = {
        "mass1_source": mass,
        "mass2_source": mass * found["mass_ratio"],
        "redshift": found["redshift"],
        CARTESIAN_DENSITY: np.log(found["prior"] / mass),
        "weights": np.ones_like(mass),
        "simulated_far": np.full_like(mass, 1e-9),
    }
    for index in "12":
        spin, cosine = found[f"a_{index}"], found[f"cos_tilt_{index}"]
        columns[f"spin{index}x"] = spin * np.sqrt(1 - cosine**2)
        columns[f"spin{index}y"] = np.zeros_like(mass)
        columns[f"spin{index}z"] = spin * cosine
        columns[CARTESIAN_DENSITY] -= np.log(2 * np.pi * spin**2)
    with h5py.File(path, "w") as file:
        file["events"] = np.rec.fromarrays(list(columns.values()), [(n, float) for n in columns])
        file.attrs["total_generated"] = found["total_generated"]
        file.attrs["total_analysis_time"] = found["analysis_time"] * SECONDS_PER_YEAR


def plain_factor(frame, mean, width):
    """F as a ratio of two Gaussians: N(mu | m, sigma^2 + s^2) / N(mu | 0, sigma^2).

    It is scaled so that its mean over the rows is that over those that did not fail.
    """
    mu, sigma = np.asarray(frame[MEAN]), np.asarray(frame[STD])
    total = np.hypot(sigma, width)
    factor = sigma / total * np.exp((mu / sigma) ** 2 / 2 - ((mu - mean) / total) ** 2 / 2)
    return np.where(np.isnan(mu), 0.0, factor) / np.mean(~np.isnan(mu))


def with_completed(frame, seed=0):
    """The frame with its log w, and a template `completed` whose known term varies by sample."""
    score, precision = frame[MEAN] / frame[STD] ** 2, frame[STD] ** -2.0
    known = np.random.default_rng(seed).normal(0.5, 0.5, len(frame))
    completed = amplitude_columns(score - known * precision, precision, known)
    return frame.assign(
        **{LOG_WEIGHT: plain_log_weight(frame[MEAN], frame[STD])},
        **{f"completed_{name}": values for name, values in completed.items()},
    )


def equation_23(frame, mean, width, prefix="", weights=1.0):
    """log of an event's likelihood over its value at (0, 0), as the paper writes it."""
    mu, sigma, log_w = (frame[prefix + name] for name in (MEAN, STD, LOG_WEIGHT))

    def total(m, s):
        return (weights * np.exp(log_w) * norm.pdf(mu, m, np.hypot(sigma, s))).sum()

    return np.log(total(mean, width) / total(0, 0))
