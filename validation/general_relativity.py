"""Does general relativity's own signal give A = 1, and the same signal without memory 0?

Run from the project's folder, with LAL_DATA_PATH at the folder of NRSur7dq2.h5:
python -m validation.general_relativity FILE

The signals are the surrogate's, for binaries that the ringdown was not fitted to, and the
simulation in FILE (see validation/numerical_relativity.py) joined to the surrogate's inspiral. Each
is put in two LIGO detectors without noise, and fitted with IMRPhenomXPHM. Then A is found twice:

- "free": every fitted parameter is marginalised over, with the waveform linear in each.
- "reweighted": four of them are sampled without memory, and go through add_memory and fit_memory.

IMRPhenomXPHM's errors in the other modes are far larger than the memory, but turn with the orbit
and so cancel over a catalog. To cancel them here, each binary is seen at five orbital phases.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from typing import NamedTuple

import bilby
import numpy as np
import pandas as pd
from scipy.optimize import least_squares

from bilby_memory_hier import MemoryBounds, add_memory, fit_memory
from bilby_memory_hier.core.amplitude import STD, amplitude_columns
from bilby_memory_hier.core.columns import template_columns
from bilby_memory_hier.core.logs import quiet_bilby
from bilby_memory_hier.core.radiation.harmonics import modes_up_to
from bilby_memory_hier.event.compute.detector import Detector
from bilby_memory_hier.waveform.memory import MemoryWaveform
from bilby_memory_hier.waveform.templates import as_template
from validation.numerical_relativity import (
    DURATION,
    MODELS,
    SAMPLING_FREQUENCY,
    simulated_binary,
    simulation_less_surrogate,
    waveform_generator,
)

SNR, PHASES = 100, 5
ROUTES, TEMPLATES, AMPLITUDES = ("free", "reweighted"), ("completed", "paper"), (1, 0)
# The fit's parameters, with the widths of their wide Gaussian priors about the truth.
_ALIGNED = dict(
    total_mass=20, luminosity_distance=100, phase=2, geocent_time=0.02, mass_ratio=0.3, a_1=0.4,
    a_2=0.4, theta_jn=0.5, psi=0.5,
)  # fmt: skip
_PRECESSING = _ALIGNED | dict.fromkeys(["tilt_1", "tilt_2", "phi_12", "phi_jl"], 1.0)
# The first few are measured well enough for their posterior to be Gaussian.
_SAMPLED = 4
# The model jumps where the masses are equal.
_LIMITS = dict(mass_ratio=(0.2, 0.995), a_1=(0, 0.95), a_2=(0, 0.95))
_START_TIME, _MERGER_TIME = 1000, 1001.7


def random_binary(kind, number):
    """60 to 120 solar masses, mass ratios to 2 and spins to 0.8, placed so as to show memory."""
    rng = np.random.default_rng([13, number, len(kind)])
    tilts = (
        np.pi * rng.integers(2, size=2) if kind == "aligned" else np.arccos(rng.uniform(-1, 1, 2))
    )
    source = dict(
        total_mass=rng.uniform(60, 120),
        mass_ratio=rng.uniform(0.5, 1),
        **dict(zip(["a_1", "a_2"], rng.uniform(0.1, 0.8, 2), strict=True)),
        **dict(zip(["tilt_1", "tilt_2"], tilts, strict=True)),
        **dict(zip(["phi_12", "phi_jl"], rng.uniform(0, 2 * np.pi, 2), strict=True)),
        luminosity_distance=1000.0,
    )
    if kind == "simulation":
        source = simulated_binary(total_mass=60 + 30 * (number % 3))
    source |= dict(
        theta_jn=np.arccos(rng.uniform(-0.7, 0.7)),
        phase=rng.uniform(0, 2 * np.pi),
        ra=rng.uniform(0, 2 * np.pi),
        dec=np.arcsin(rng.uniform(-1, 1)),
        geocent_time=_MERGER_TIME,
    )
    # The memory is nearly all in the plus polarisation. At the detectors' null A has no meaning.
    sky = source["ra"], source["dec"], _MERGER_TIME
    responses = [
        complex(*(detector.antenna_response(*sky, 0, name) for name in ("plus", "cross")))
        for detector in bilby.gw.detector.InterferometerList(["H1", "L1"])
    ]
    turn = rng.uniform(-np.pi / 8, np.pi / 8) + np.pi / 2 * rng.integers(2)
    return source | {"psi": np.angle(np.sum(np.square(responses))) / 4 + turn}


class Fit(NamedTuple):
    """The best parameters; then their priors' widths, and in those units the best fit's offsets
    and the slopes of the whitened waveform and of the offsets."""

    best: dict
    scales: pd.Series
    steps: np.ndarray
    slopes: np.ndarray


class Analysis:
    """IMRPhenomXPHM, in two detectors with bilby's noise curve."""

    def __init__(self):
        self.interferometers = bilby.gw.detector.InterferometerList(["H1", "L1"])
        self.interferometers.set_strain_data_from_zero_noise(
            SAMPLING_FREQUENCY, DURATION, _START_TIME
        )
        self._detectors = [Detector(each, None) for each in self.interferometers]
        # Multibanding makes a waveform jump between neighbouring parameters.
        exact = dict(PhenomXHMThresholdMband=0, PhenomXPHMThresholdMband=0)
        self.generator = waveform_generator("IMRPhenomXPHM", **exact)

    def whitened(self, parameters, wave=None):
        wave = wave or self.generator.frequency_domain_strain(parameters)
        seen = [each.whitened(parameters, wave)[0] for each in self._detectors]
        return np.concatenate(seen).view(float)

    def orient(self, truth, wave):
        """The phase and the time at which the model best matches the wave."""
        data, best = self.whitened(truth, wave).view(complex), (-np.inf, {})
        frequencies = np.concatenate([each.frequencies for each in self._detectors])
        lags = np.arange(-0.01, 0.01, 2e-4)
        shifts = np.exp(2j * np.pi * np.outer(lags, frequencies))
        for phase in np.arange(16) * np.pi / 8:
            model = self.whitened(truth | {"phase": phase}).view(complex)
            matches = (shifts @ (model.conj() * data)).real / np.linalg.norm(model)
            found = {"phase": phase, "geocent_time": truth["geocent_time"] + lags[matches.argmax()]}
            best = max(best, (matches.max(), found), key=lambda pair: pair[0])
        return truth | best[1]

    def fit(self, truth, wave, widths):
        start, data = self.orient(truth, wave), self.whitened(truth, wave)
        scales = pd.Series(widths)
        origin = pd.Series(start)[scales.index]
        limits = np.transpose([_LIMITS.get(name, (-np.inf, np.inf)) for name in widths])
        bounds = (limits - origin.to_numpy()) / scales.to_numpy()

        def residual(steps):
            return np.append(self.whitened(start | dict(origin + steps * scales)) - data, steps)

        def slopes(steps):
            centre = residual(steps)
            moved = [residual(steps + step) - centre for step in 3e-4 * np.eye(len(steps))]
            return np.transpose(moved) / 3e-4

        first = np.clip(0, *bounds)
        best = least_squares(residual, first, slopes, bounds, ftol=0.01, x_scale=0.2, max_nfev=20)
        return Fit(start | dict(origin + best.x * scales), scales, best.x, best.jac)

    def free(self, data, fit):
        """One row of columns, for the likelihood marginalised over the fit's parameters."""
        signal, columns = MemoryWaveform(self.generator).signal(fit.best), {}
        miss = np.append(data - self.whitened(fit.best), -fit.steps)
        absorbed = np.linalg.qr(fit.slopes)[0]
        for name in TEMPLATES:
            shape, known = (
                np.append(self.whitened(fit.best, term), 0 * fit.steps) if term else 0
                for term in as_template(name).terms(signal)
            )
            shape -= absorbed @ (shape @ absorbed)
            values = amplitude_columns(np.array([shape @ (miss - known)]), shape @ shape).values()
            columns.update(zip(template_columns(name), values, strict=True))
        return pd.DataFrame(columns)

    def reweighted(self, truth, wave, fit):
        """Samples of the posterior without memory, with their columns."""
        for each in self.interferometers:
            each.set_strain_data_from_frequency_domain_strain(
                each.get_detector_response(wave, truth), SAMPLING_FREQUENCY, DURATION, _START_TIME
            )
        miss = np.append(self.whitened(truth, wave) - self.whitened(fit.best), -fit.steps)
        slopes, scales = fit.slopes[:, :_SAMPLED], fit.scales.iloc[:_SAMPLED]
        covariance = np.linalg.inv(slopes.T @ slopes)
        # Pairs of opposite points, with exactly the posterior's mean and covariance.
        points = np.sqrt(_SAMPLED) * np.linalg.cholesky(covariance).T
        steps = covariance @ slopes.T @ miss + np.concatenate([points, -points])
        samples = pd.DataFrame([fit.best] * len(steps))
        samples[scales.index] += steps * scales.to_numpy()
        likelihood = bilby.gw.GravitationalWaveTransient(self.interferometers, self.generator)
        return add_memory(samples, likelihood)


def surrogate(**arguments):
    return MemoryWaveform(waveform_generator("NRSur7dq2", minimum_frequency=0.0, **arguments))


def events_of(number, kind, path, phases=PHASES):
    """For each route and injected amplitude, one binary's table at each orbital phase."""
    events = {key: [] for key in product(ROUTES, AMPLITUDES)}
    with quiet_bilby():
        analysis, source = Analysis(), random_binary(kind, number)
        # The fit is centred on a signal with neither memory nor the mode, so favours no template.
        whole, bare = surrogate(), surrogate(mode_array=[m for m in modes_up_to(4) if m != (2, 0)])
        loudness = np.linalg.norm(analysis.whitened(source))
        source["luminosity_distance"] *= loudness / SNR
        for turn in 2 * np.pi * np.arange(phases) / phases:
            truth = source | {"phase": source["phase"] + turn}
            signal = whole.signal(truth)
            rest = signal.oscillatory
            if kind == "simulation":
                change = simulation_less_surrogate(signal, path)
                rest = {name: rest[name] + change[name] for name in change}
            widths = _PRECESSING if kind == "precessing" else _ALIGNED
            fit = analysis.fit(truth, bare.polarizations(truth), widths)
            for amplitude in AMPLITUDES:
                wave = {name: rest[name] + amplitude * signal.memory[name] for name in rest}
                events["free", amplitude].append(analysis.free(analysis.whitened(truth, wave), fit))
                events["reweighted", amplitude].append(analysis.reweighted(truth, wave, fit))
    return events


def common_amplitude(posteriors, template):
    """The median of A, and the log Bayes factor of A = 1 to A = 0."""
    fit = fit_memory(posteriors, MemoryBounds(sigma=(0, 1e-3)), template=template)
    return fit.shared_amplitude["median"], fit.log_bayes_factor_memory


def figures(binaries, route, template, amplitude):
    each = [binary[route, amplitude] for binary in binaries]
    median, log_bayes_factor = common_amplitude(sum(each, []), template)
    errors = np.array([common_amplitude(phases, template)[0] for phases in each]) - amplitude
    alone = np.array([common_amplitude([one], template)[0] for one in sum(each, [])]) - amplitude
    precisions = np.array([np.mean(phases[0][STD] ** -2) for phases in each])
    return {
        "catalog": median,
        "scatter": np.sqrt(np.sum((precisions * (errors + amplitude - median)) ** 2))
        / precisions.sum(),
        "log_bayes_factor": log_bayes_factor,
        "rms_of_a_binary": np.sqrt(np.mean(errors**2)),
        "rms_at_one_phase": np.sqrt(np.mean(alone**2)),
    }


def memory_sizes(count):
    """Each model's memory SNR over the surrogate's: the mean and the spread over binaries."""
    with quiet_bilby():
        analysis, sources = Analysis(), [random_binary("aligned", n) for n in range(count)]

        def snrs(waveform):
            seen = [analysis.whitened(x, waveform.signal(x).memory) for x in sources]
            return np.linalg.norm(seen, axis=1)

        reference = snrs(surrogate())
        ratios = {
            model: snrs(MemoryWaveform(waveform_generator(model.split()[0], **arguments)))
            / reference
            for model, arguments in MODELS.items()
        }
    return pd.DataFrame(ratios).agg(["mean", "std"]).T


def run(path, quick, map=map):
    counts = {"aligned": 30, "precessing": 30, "simulation": 6}
    table = {}
    for kind, count in counts.items():
        binaries = list(map(partial(events_of, kind=kind, path=path), range(1 if quick else count)))
        for case in product(ROUTES, TEMPLATES, AMPLITUDES):
            table[kind, *case] = figures(binaries, *case)
    return pd.DataFrame(table).T.rename_axis(["signals", "route", "template", "injected"])


if __name__ == "__main__":
    simulation = sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__)
    print(memory_sizes(count=30).round(3).to_string())
    with ProcessPoolExecutor() as pool:
        print(run(simulation, quick=False, map=pool.map).round(3).to_string())
