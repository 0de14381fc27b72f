"""Generators, binaries and an independent memory waveform."""

import importlib.util
import os
from pathlib import Path

import bilby
import lal
import lalsimulation
import numpy as np
import pytest

SPIN_TAYLOR = dict(PhenomXPrecVersion=320, PhenomXPFinalSpinMod=2)
ALIGNED = {"IMRPhenomXHM", "IMRPhenomHM", "IMRPhenomTHM", "IMRPhenomXAS", "IMRPhenomD"}
ALIGNED |= {"IMRPhenomT", "SEOBNRv5HM", "TEOBResumS"}

needs_pyseobnr = pytest.mark.skipif(
    importlib.util.find_spec("pyseobnr") is None, reason="needs the eob extra"
)
needs_xpnr = pytest.mark.skipif(
    not hasattr(lalsimulation, "IMRPhenomXPNR"), reason="needs lalsuite 7.26"
)
HAS_SURROGATE = any(
    Path(folder, "NRSur7dq4_v1.0.h5").exists()
    for folder in os.environ.get("LAL_DATA_PATH", "").split(os.pathsep)
)

_PSD = bilby.gw.detector.PowerSpectralDensity(psd_file="aLIGO_ZERO_DET_high_P_psd.txt")


def generator(approximant="IMRPhenomXPHM", duration=4, rate=2048, source=None, **arguments):
    kind = bilby.gw.WaveformGenerator
    if approximant.startswith("SEOBNRv5") and source is None:
        kind = bilby.gw.waveform_generator.GWSignalWaveformGenerator
    defaults = dict(reference_frequency=20.0, minimum_frequency=20.0)
    return kind(
        duration=duration,
        sampling_frequency=rate,
        frequency_domain_source_model=source or bilby.gw.source.lal_binary_black_hole,
        waveform_arguments=dict(defaults | arguments, waveform_approximant=approximant),
    )


def binary(total_mass=65.0, mass_ratio=0.6, approximant="IMRPhenomXPHM", **changes):
    tilts = (0.0, np.pi) if approximant in ALIGNED else (1.1, 2.0)
    return (
        dict(
            mass_1=total_mass / (1 + mass_ratio),
            mass_2=total_mass * mass_ratio / (1 + mass_ratio),
            luminosity_distance=400.0,
            a_1=0.6,
            a_2=0.4,
            tilt_1=tilts[0],
            tilt_2=tilts[1],
            phi_12=1.3,
            phi_jl=2.4,
            theta_jn=1.0,
            phase=0.7,
        )
        | changes
    )


def random_binary(rng, total_mass, approximant="IMRPhenomXPHM"):
    tilts = np.arccos(rng.uniform(-1, 1, 2))
    if approximant in ALIGNED:
        tilts = np.pi * rng.integers(2, size=2)
    return binary(
        total_mass,
        rng.uniform(0.15, 1),
        **dict(zip(["a_1", "a_2"], rng.uniform(0, 0.95, 2), strict=True)),
        **dict(zip(["tilt_1", "tilt_2"], tilts, strict=True)),
        **dict(zip(["phi_12", "phi_jl", "phase"], rng.uniform(0, 2 * np.pi, 3), strict=True)),
        theta_jn=np.arccos(rng.uniform(-1, 1)),
    )


def whitened(polarizations, duration, highest=448):
    """Both polarisations at whole frequencies from 20 Hz, over Advanced LIGO's design noise."""
    frequencies = np.arange(20, highest)
    bins = np.rint(frequencies * duration).astype(int)
    values = np.array([polarizations["plus"][bins], polarizations["cross"][bins]])
    return values / np.sqrt(_PSD.power_spectral_density_interpolated(frequencies))


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def brute_force_memory(parameters, waveforms):
    """Thorne's integral over the sphere, from bilby's polarisations alone, without the sign:

    h_plus - i h_cross = R / (8 pi c) Int dt dOmega |dh/dt|^2 (n.(e1 - i e2))^2 / (1 - n.N)
    """
    arguments, frequencies = waveforms.waveform_arguments, waveforms.frequency_array
    reference, masses = arguments["reference_frequency"], [parameters[f"mass_{i}"] for i in "12"]
    names = ["theta_jn", "phi_jl", "tilt_1", "tilt_2", "phi_12", "a_1", "a_2"]
    iota, *spins = bilby.gw.conversion.bilby_to_lalsimulation_spins(
        *map(parameters.get, names),
        *np.multiply(masses, lal.MSUN_SI),
        reference,
        parameters["phase"],
    )
    azimuth = np.pi / 2 - parameters["phase"]
    outward = np.array([np.cos(azimuth), np.sin(azimuth), 0])
    sight = np.sin(iota) * outward + [0, 0, np.cos(iota)]
    first = np.cos(iota) * outward - [0, 0, np.sin(iota)]
    second = np.cross(sight, first)
    lowest = arguments["minimum_frequency"] or 1.0  # from 0 Hz, LAL has tapered the start
    taper = np.sin(np.pi / 2 * np.clip(frequencies / lowest - 1, 0, 0.3) / 0.3)

    def flux(direction):
        inclination, phase = np.arccos(direction[2]), np.pi / 2 - np.arctan2(*direction[1::-1])
        seen = dict(parameters, theta_jn=inclination, phase=phase)
        if any(spins[:2] + spins[3:5]):
            angles = lalsimulation.SimInspiralTransformPrecessingWvf2PE(
                inclination, *spins, *masses, reference, phase
            )
            seen.update(zip(names, angles, strict=True))
        strain = waveforms.frequency_domain_strain(seen)
        news = 2j * np.pi * frequencies * taper**2 * np.array([strain["plus"], strain["cross"]])
        return np.sum((np.fft.irfft(news) * waveforms.sampling_frequency) ** 2, axis=0)

    rate = 0
    for cosine, weight in zip(*np.polynomial.legendre.leggauss(6), strict=True):
        for turn in np.arange(11) * 2 * np.pi / 11:
            across = np.cos(turn) * first + np.sin(turn) * second
            direction = cosine * sight + np.sqrt(1 - cosine**2) * across
            rate += weight * 2 * np.pi / 11 * (1 + cosine) * np.exp(-2j * turn) * flux(direction)
    rate *= parameters["luminosity_distance"] * 1e6 * lal.PC_SI / lal.C_SI / (8 * np.pi)
    integral = 1 / (2j * np.pi * np.maximum(frequencies, 1) * waveforms.sampling_frequency)
    return {"plus": np.fft.rfft(rate.real) * integral, "cross": -np.fft.rfft(rate.imag) * integral}
