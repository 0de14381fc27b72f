"""Simulated events with memory and the (2, 0) ringdown, and samples from an analysis without them.

Masses, spins, inclination, sky position and time are taken as known. That leaves psi, the phase
and the distance, whose posterior a grid gives exactly, in a fraction of a second.
"""

import pickle
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bilby
import h5py
import numpy as np
import pandas as pd
from scipy.stats import truncnorm

from ..core.errors import InputError
from ..files.atomic import replacing
from ..waveform import ringdown
from ..waveform.source import binary_black_hole_with_memory

_DURATION, _SAMPLING_FREQUENCY = 4, 1024
_FIRST_TIME = 1_400_000_000
# The distance's prior is flat in its inverse, within this factor of a central value.
_DISTANCE_RANGE = 1.3
_ORDERS = np.arange(1, 5)
# No real run records this as its sampler, so it marks a file as simulated here.
_SAMPLER = "grid"


@dataclass(frozen=True)
class SimulatedEvent:
    """A simulated signal in Gaussian noise, and samples from its posterior.

    Attributes
    ----------
    likelihood : bilby.gw.GravitationalWaveTransient
        It holds the data. Its waveform has neither the memory nor the (2, 0) ringdown.
    priors : bilby.core.prior.PriorDict
        The priors of psi, the phase and the distance. The other parameters are fixed.
    truth : dict
        The injected parameters, with ``memory_amplitude``.
    posterior : pandas.DataFrame
        The samples, with their ``log_likelihood``.
    """

    likelihood: bilby.gw.GravitationalWaveTransient
    priors: bilby.core.prior.PriorDict
    truth: dict[str, float]
    posterior: pd.DataFrame

    def save(self, folder: Path, number: int) -> Path:
        """Write an ordinary bilby result, and beside it a pickle of its interferometers.

        Parameters
        ----------
        folder : Path
            An existing folder.
        number : int
            It goes into the files' names, as in ``simulated_03_result.hdf5``.

        Returns
        -------
        Path
            The result file, which ``bilby_memory_reweight`` needs no options for.
        """
        rows = self.posterior.to_dict("records")
        for row in rows:
            bilby.gw.conversion.compute_snrs(row, self.likelihood)
        label = f"simulated_{number:02d}"
        dump, path = folder / f"{label}_data.pickle", folder / f"{label}_result.hdf5"
        result = bilby.gw.result.CBCResult(
            label=label,
            outdir=str(folder),
            sampler=_SAMPLER,
            search_parameter_keys=["psi", "phase", "luminosity_distance"],
            priors=self.priors,
            injection_parameters=_recorded(self.truth),
            posterior=pd.DataFrame(rows),
            meta_data={"likelihood": self.likelihood.meta_data, "data_dump": dump.name},
        )
        with replacing(path) as draft:
            result.save_to_file(str(draft), extension="hdf5")
        with replacing(dump) as draft:
            draft.write_bytes(pickle.dumps(self.likelihood.interferometers))
        return path


def remove_saved_events(folder: Path) -> None:
    """Clear away the events that an earlier run saved, so that no later fit mixes two catalogs.

    Raises
    ------
    InputError
        If a file has the name of a saved event and is not one. Nothing is then removed.
    """
    results = {}
    for path in sorted(folder.iterdir()):
        if named := re.fullmatch(r"(simulated_\d+)_(result\.hdf5|data\.pickle)", path.name):
            results[path] = folder / f"{named[1]}_result.hdf5"
    for path, result in results.items():
        if not _is_simulated(result):
            raise InputError(
                f"{path} was not written by the demo, which needs that name. Move it, or choose "
                "another --outdir."
            )
    # A data file is known by its result, so goes first.
    for path in results:
        path.unlink()


def _is_simulated(result: Path) -> bool:
    if not h5py.is_hdf5(result):
        return False
    with h5py.File(result) as file:
        sampler = file.get("sampler")
        return isinstance(sampler, h5py.Dataset) and np.array_equal(sampler[()], _SAMPLER.encode())


def random_source(rng: np.random.Generator, number: int) -> dict[str, float]:
    """A binary like GW150914, with aligned spins, inclined enough to show its memory."""
    total_mass, mass_ratio = rng.uniform(55, 85), rng.uniform(0.5, 1)
    return dict(
        mass_1=total_mass / (1 + mass_ratio),
        mass_2=total_mass * mass_ratio / (1 + mass_ratio),
        a_1=rng.uniform(0, 0.5),
        a_2=rng.uniform(0, 0.5),
        **dict.fromkeys(["tilt_1", "tilt_2", "phi_12", "phi_jl"], 0.0),
        theta_jn=np.arccos(rng.uniform(-0.6, 0.6)),
        ra=rng.uniform(0, 2 * np.pi),
        dec=np.arcsin(rng.uniform(-1, 1)),
        psi=rng.uniform(0, np.pi),
        phase=rng.uniform(0, 2 * np.pi),
        luminosity_distance=1000.0,
        geocent_time=_FIRST_TIME + 100_000.0 * number,
    )


def silent_likelihood(time: float) -> bilby.gw.GravitationalWaveTransient:
    """IMRPhenomXHM in two LIGO detectors, with bilby's noise curve and as yet no data."""
    detectors = bilby.gw.detector.InterferometerList(["H1", "L1"])
    detectors.set_strain_data_from_zero_noise(_SAMPLING_FREQUENCY, _DURATION, time - 2)
    generator = bilby.gw.WaveformGenerator(
        duration=_DURATION,
        sampling_frequency=_SAMPLING_FREQUENCY,
        frequency_domain_source_model=bilby.gw.source.lal_binary_black_hole,
        waveform_arguments=dict(
            waveform_approximant="IMRPhenomXHM", reference_frequency=20.0, minimum_frequency=20.0
        ),
    )
    return bilby.gw.GravitationalWaveTransient(detectors, generator)


def completed_generator(plain: bilby.gw.WaveformGenerator) -> bilby.gw.WaveformGenerator:
    """The same waveform model, with the (2, 0) ringdown and a ``memory_amplitude``."""
    return bilby.gw.WaveformGenerator(
        plain.duration,
        plain.sampling_frequency,
        frequency_domain_source_model=binary_black_hole_with_memory,
        waveform_arguments=plain.waveform_arguments | {ringdown.ARGUMENT: True},
    )


def inject(
    likelihood: bilby.gw.GravitationalWaveTransient,
    truth: dict[str, float],
    rng: np.random.Generator,
    noise_variance: float = 1.0,
) -> None:
    """Set the data to Gaussian noise plus the signal, with ``truth["memory_amplitude"]``.

    The noise has ``noise_variance`` times the power that the detectors' PSDs give.
    """
    wave = completed_generator(likelihood.waveform_generator).frequency_domain_strain(truth)
    for detector in likelihood.interferometers:
        band, data = detector.frequency_mask, detector.get_detector_response(wave, truth)
        scale = np.sqrt(
            noise_variance * detector.power_spectral_density_array[band] * _DURATION / 4
        )
        data[band] += scale * (rng.normal(size=(band.sum(), 2)) @ [1, 1j])
        detector.set_strain_data_from_frequency_domain_strain(
            data, _SAMPLING_FREQUENCY, _DURATION, detector.start_time
        )
        detector.meta_data["parameters"] = _recorded(truth)


def _recorded(truth: dict[str, float]) -> dict[str, float]:
    """Add the flag without which the reweighter takes an injection to lack the ringdown."""
    return truth | {ringdown.ARGUMENT: True}


def simulate_event(
    rng: np.random.Generator,
    number: int,
    *,
    amplitude: float,
    snr: float,
    samples: int,
    noise_variance: float = 1.0,
) -> SimulatedEvent:
    """Simulate a binary like GW150914 in two LIGO detectors, and draw samples from its posterior.

    The signal is IMRPhenomXHM with the memory and the (2, 0) ringdown. The samples are exact, for
    an analysis without either, in which only psi, the phase and the distance are unknown.

    Parameters
    ----------
    rng : numpy.random.Generator
        The source of the parameters, the noise and the samples.
    number : int
        The event's place in its catalog, which gives it a GPS time of its own.
    amplitude : float
        The memory amplitude A of the signal. General relativity has 1.
    snr : float
        The typical network SNR. The drawn distance moves it by up to 30%.
    samples : int
        The number of posterior samples.
    noise_variance : float
        The noise's power over what the PSDs give. Above 1, the PSDs are too low.

    Returns
    -------
    SimulatedEvent
        Its ``posterior`` and ``likelihood`` are what `add_memory` takes.
    """
    truth = random_source(rng, number) | {"memory_amplitude": amplitude}
    likelihood = silent_likelihood(truth["geocent_time"])
    basis = _whitened_basis(likelihood, truth)
    # The power, averaged over psi and the phase.
    scale = snr / np.sqrt(np.sum(np.abs(basis) ** 2) / 2)
    basis, central = basis * scale, truth["luminosity_distance"] / scale
    truth["luminosity_distance"] = central / rng.uniform(1 / _DISTANCE_RANGE, _DISTANCE_RANGE)
    inject(likelihood, truth, rng, noise_variance)

    data = _whitened(likelihood, [d.frequency_domain_strain for d in likelihood.interferometers])
    psi, phase, gain, log_likelihood = _draw(basis, data, rng, samples)
    known = {name: value for name, value in truth.items() if name != "memory_amplitude"}
    free = dict(psi=psi, phase=phase, luminosity_distance=central / gain)
    priors = known | dict(
        psi=bilby.core.prior.Uniform(0, np.pi, "psi"),
        phase=bilby.core.prior.Uniform(0, 2 * np.pi, "phase"),
        luminosity_distance=bilby.core.prior.PowerLaw(
            -2, central / _DISTANCE_RANGE, central * _DISTANCE_RANGE, "luminosity_distance"
        ),
    )
    posterior = pd.DataFrame(known | free | {"log_likelihood": log_likelihood})
    return SimulatedEvent(likelihood, bilby.core.prior.PriorDict(priors), truth, posterior)


def _whitened(likelihood: Any, strains: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(
        [
            (strain * np.sqrt(4 / _DURATION / d.power_spectral_density_array))[d.frequency_mask]
            for d, strain in zip(likelihood.interferometers, strains, strict=True)
        ]
    )


def _coefficients(psi: np.ndarray, phase: np.ndarray) -> np.ndarray:
    """The signal is a sum of ``{cos, sin}(2 psi) exp(i m phase)`` times fixed waveforms."""
    turns = np.exp(1j * np.outer(phase, _ORDERS))
    return np.hstack([np.cos(2 * psi)[:, None] * turns, np.sin(2 * psi)[:, None] * turns])


def _whitened_basis(likelihood: Any, source: dict[str, float]) -> np.ndarray:
    """The eight whitened waveforms whose sum, with ``_coefficients``, is the signal."""
    psis, phases = np.tile([0, np.pi / 4], 4), np.repeat(np.pi / 2 * np.arange(4), 2)
    signals = []
    for psi, phase in zip(psis, phases, strict=True):
        wave = likelihood.waveform_generator.frequency_domain_strain(source | {"phase": phase})
        seen = [
            d.get_detector_response(wave, source | {"psi": psi}) for d in likelihood.interferometers
        ]
        signals.append(_whitened(likelihood, seen))
    return np.linalg.solve(_coefficients(psis, phases), np.array(signals))


def _draw(
    basis: np.ndarray, data: np.ndarray, rng: np.random.Generator, count: int
) -> tuple[np.ndarray, ...]:
    """Draw samples from the posterior, on a grid that is refined around its peaks.

    Returns psi, the phase, the central distance over the distance, and the log likelihood ratio.
    """
    overlaps, products = basis @ data.conj(), basis @ basis.conj().T
    snr = _DISTANCE_RANGE * np.sqrt(np.trace(products).real)

    def parabola(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = _coefficients(*points.T)
        return (weights @ overlaps).real, np.sum(weights @ products * weights.conj(), axis=1).real

    def gain_given(match: np.ndarray, power: np.ndarray) -> Any:
        peak, width = match / power, power**-0.5
        ends = (np.array([[1 / _DISTANCE_RANGE], [_DISTANCE_RANGE]]) - peak) / width
        return truncnorm(*ends, peak, width)

    # Halve the cells until they resolve the peaks, dropping those that cannot hold one.
    size = np.pi / 16
    cells = size * (np.indices((16, 32)).reshape(2, -1).T + 0.5)
    while True:
        match, power = parabola(cells)
        best = np.clip(match / power, 1 / _DISTANCE_RANGE, _DISTANCE_RANGE)
        peak = best * match - best**2 * power / 2
        if size * snr < 0.2:
            break
        cells, size = cells[peak > peak.max() - (4.5 + 2 * snr * size) ** 2], size / 2
        cells = cells[:, None] + size / 2 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
        cells = cells.reshape(-1, 2)

    log_mass = peak - gain_given(match, power).logpdf(best)
    mass = np.exp(log_mass - log_mass.max())
    points = rng.choice(cells, count, p=mass / mass.sum()) + size * rng.uniform(
        -0.5, 0.5, (count, 2)
    )
    match, power = parabola(points)
    gain = gain_given(match, power).rvs(random_state=rng)
    return *points.T, gain, gain * match - gain**2 * power / 2
