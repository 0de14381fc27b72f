"""Simulated catalogs and injections with a known population, selection and memory.

The detector is a toy with exact posteriors. It measures log m_1, q, log z, the spin magnitudes
and the tilts, each with Gaussian noise, and finds a source when those *measured* values are loud
enough. The memory adds one more datum, ``A rho + noise``, with rho a function of the masses.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr, ndtri

from ..core.amplitude import amplitude_columns
from ..core.errors import InputError
from ..core.joint import densities
from ..core.joint.normalisation import (
    MAXIMUM_MASS,
    MAXIMUM_REDSHIFT,
    MINIMUM_MASS,
    log_volume_element,
    mass_coefficients,
    scalars,
)
from .event_samples import event_metadata

# fmt: off
#: The hyperparameters that are simulated by default, with general relativity's memory.
TRUTH = {
    "alpha_1": 1.8, "alpha_2": 4.5, "break_mass": 36.0, "mpp_1": 10.0, "sigpp_1": 1.5,
    "mpp_2": 33.0, "sigpp_2": 4.0, "lam_0": 0.45, "lam_1": 0.45, "beta": 1.2, "lamb": 2.7,
    "xi_spin": 0.65, "mu_spin": 0.5, "sigma_spin": 0.9, "mu_chi": 0.25, "sigma_chi": 0.25,
    "mu_memory": 1.0, "sigma_memory": 0.0,
}
# fmt: on

Sources = dict[str, np.ndarray]

# The noise and the range of each measured coordinate.
_MEASURED = {
    "mass_1": (0.12, math.log(MINIMUM_MASS), math.log(MAXIMUM_MASS)),
    "mass_ratio": (0.15, 0.0, 1.0),
    "redshift": (0.25, -math.inf, math.log(MAXIMUM_REDSHIFT)),
    "a_1": (0.25, 0.0, 1.0),
    "a_2": (0.35, 0.0, 1.0),
    "cos_tilt_1": (0.5, -1.0, 1.0),
    "cos_tilt_2": (0.8, -1.0, 1.0),
}
_LOGARITHMIC = ("mass_1", "redshift")
_BATCH = 50_000


def simulate_catalog(
    n_events: int = 40,
    n_samples: int = 500,
    *,
    truth: Mapping[str, float] = TRUTH,
    memory_snr: float = 0.5,
    seed: int = 0,
) -> list[pd.DataFrame]:
    """Simulate the posteriors of detected events, with their memory columns.

    The sources follow the paper's population. The detector is a toy with exact posteriors, and no
    waveform is used. `simulate_injections` gives the same detector's injections.

    Parameters
    ----------
    n_events : int
        The number of detected events.
    n_samples : int
        The number of samples of each.
    truth : dict
        The hyperparameters that are to differ from this module's ``TRUTH``, which has
        ``mu_memory = 1`` and ``sigma_memory = 0``.
    memory_snr : float
        The memory SNR of a typical event, at A = 1.
    seed : int
        The seed of the random draws.

    Returns
    -------
    list of DataFrame
        As from `load_posteriors`. Each frame's ``attrs["name"]`` is a made-up name in O3.
    """
    if unknown := sorted(set(truth) - set(TRUTH)):
        raise InputError(
            f"truth has {', '.join(unknown)}, which the simulation would ignore. Its "
            f"hyperparameters are {', '.join(TRUTH)}."
        )
    rng = np.random.default_rng([seed, 0])
    truth = {**TRUTH, **truth}
    sources, data, _ = _detect(lambda: _draw_population(truth, rng), n_events, rng)
    loudness = memory_snr * rng.lognormal(0, 0.3, n_events)
    amplitude = rng.normal(truth["mu_memory"], truth["sigma_memory"], n_events)
    memory_data = rng.normal(amplitude * loudness * _memory_shape(sources))
    posteriors = []
    for event in range(n_events):
        samples = {
            name: _truncated_normal(rng, data[name][event], *_MEASURED[name], n_samples)
            for name in _MEASURED
        }
        samples |= {name: np.exp(samples[name]) for name in _LOGARITHMIC}
        samples["prior"] = 1 / (samples["mass_1"] * samples["redshift"])
        snr = loudness[event] * _memory_shape(samples)
        frame = pd.DataFrame(samples | amplitude_columns(memory_data[event] * snr, snr**2))
        time = pd.Timestamp("2019-04-02") + pd.Timedelta(days=170) * (event / n_events)
        event_metadata(frame)["name"] = time.strftime("GW%y%m%d_%H%M%S")
        posteriors.append(frame)
    return posteriors


def simulate_injections(n_found: int = 20_000, *, seed: int = 0) -> dict:
    """Simulate the injections that the toy detector of `simulate_catalog` finds.

    Parameters
    ----------
    n_found : int
        The number of found injections.
    seed : int
        The seed of the random draws.

    Returns
    -------
    dict
        As from `load_injections`, with an ``analysis_time`` of one year.
    """
    rng = np.random.default_rng([seed, 1])
    found, _, generated = _detect(lambda: _draw_injections(rng), n_found, rng)
    return {**found, "total_generated": generated, "analysis_time": 1.0}


def _detect(
    draw: Callable[[], Sources], wanted: int, rng: np.random.Generator
) -> tuple[Sources, Sources, int]:
    """The first sources found, their data, and how many were drawn to find them."""
    if wanted < 1:
        raise InputError(f"Simulate at least one source, not {wanted}.")
    sources, data, drawn = [], [], 0
    while wanted:
        batch = draw()
        measured = {
            name: rng.normal(np.log(batch[name]) if name in _LOGARITHMIC else batch[name], noise)
            for name, (noise, _, _) in _MEASURED.items()
        }
        horizon = _log_horizon(measured["mass_1"], measured["mass_ratio"])
        found = np.flatnonzero(measured["redshift"] < horizon)[:wanted]
        wanted -= len(found)
        drawn += _BATCH if wanted else int(found[-1]) + 1
        sources.append({name: values[found] for name, values in batch.items()})
        data.append({name: values[found] for name, values in measured.items()})
    return _join(sources), _join(data), drawn


def _join(batches: list[Sources]) -> Sources:
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def _log_horizon(log_mass: np.ndarray, ratio: np.ndarray) -> np.ndarray:
    """The log of the greatest redshift at which the toy detector finds a source."""
    return math.log(0.55) + 0.6 * (log_mass - math.log(30)) + 0.5 * (ratio - 1)


def _memory_shape(sources: Sources) -> np.ndarray:
    """How the memory's SNR depends on the masses. It is 1 for 25 + 25 solar masses."""
    ratio = sources["mass_ratio"]
    return (sources["mass_1"] / 25) ** 0.25 * 4 * ratio / (1 + ratio) ** 2


def _truncated_normal(
    rng: np.random.Generator, mean: float, width: float, low: float, high: float, size: int
) -> np.ndarray:
    quantiles = rng.uniform(ndtr((low - mean) / width), ndtr((high - mean) / width), size)
    return np.clip(mean + width * ndtri(quantiles), low, high)


def _from_grid(rng: np.random.Generator, grid: np.ndarray, density: np.ndarray) -> np.ndarray:
    cumulative = np.append(0, np.cumsum(np.diff(grid) * (density[1:] + density[:-1])))
    return np.interp(rng.uniform(0, cumulative[-1], _BATCH), cumulative, grid)


def _power_law(rng: np.random.Generator, slope: float, low: np.ndarray) -> np.ndarray:
    """Draws from ``x^slope`` on [low, 1]."""
    quantile = rng.uniform(size=_BATCH)
    if slope == -1:
        return low**quantile
    return (1 + quantile * (low ** (slope + 1) - 1)) ** (1 / (slope + 1))


def _draw_population(truth: Mapping[str, float], rng: np.random.Generator) -> Sources:
    masses = np.geomspace(MINIMUM_MASS, MAXIMUM_MASS, 5000)
    c = mass_coefficients(*scalars(truth))
    mantissa, exponent, _ = densities.primary_mass(np, c, masses, np.log(masses / MINIMUM_MASS))
    redshifts = np.linspace(1e-4, MAXIMUM_REDSHIFT, 2000)
    rate = np.exp(log_volume_element(redshifts)) * (1 + redshifts) ** truth["lamb"]
    sources = {"mass_1": _from_grid(rng, masses, mantissa * np.exp(exponent))}
    sources["mass_ratio"] = _power_law(rng, truth["beta"], MINIMUM_MASS / sources["mass_1"])
    sources["redshift"] = _from_grid(rng, redshifts, rate)
    aligned = rng.uniform(size=_BATCH) < truth["xi_spin"]
    for body in "12":
        tilt = _truncated_normal(rng, truth["mu_spin"], truth["sigma_spin"], -1, 1, _BATCH)
        spin = _truncated_normal(rng, truth["mu_chi"], truth["sigma_chi"], 0, 1, _BATCH)
        sources[f"cos_tilt_{body}"] = np.where(aligned, tilt, rng.uniform(-1, 1, _BATCH))
        sources[f"a_{body}"] = spin
    return sources


def _draw_injections(rng: np.random.Generator) -> Sources:
    """Sources that cover the model's support, and are concentrated within the horizon."""
    low, high = _MEASURED["mass_1"][1:]
    log_mass, mass_density = _logistic(rng, math.log(22), 0.45, low, high)
    least = np.exp(low - log_mass)
    ratio = _power_law(rng, 0.5, least)
    log_redshift, redshift_density = _logistic(
        rng, _log_horizon(log_mass, ratio) - 0.2, 0.3, *_MEASURED["redshift"][1:]
    )
    sources = {"mass_1": np.exp(log_mass), "mass_ratio": ratio, "redshift": np.exp(log_redshift)}
    prior = mass_density * redshift_density / (sources["mass_1"] * sources["redshift"])
    prior *= 1.5 * ratio**0.5 / (1 - least**1.5)
    for body in "12":
        sources[f"a_{body}"], spin_density = _logistic(rng, 0.2, 0.25, 0, 1)
        sources[f"cos_tilt_{body}"] = rng.uniform(-1, 1, _BATCH)
        prior *= spin_density / 2
    return sources | {"prior": prior}


def _logistic(
    rng: np.random.Generator, middle: np.ndarray | float, scale: float, low: float, high: float
) -> tuple[np.ndarray, np.ndarray]:
    """Draws from a truncated logistic distribution, and its density at each."""
    first, last = expit((low - middle) / scale), expit((high - middle) / scale)
    quantile = rng.uniform(first, last, _BATCH)
    return middle + scale * logit(quantile), quantile * (1 - quantile) / (scale * (last - first))
