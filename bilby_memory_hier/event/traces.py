"""One event in the time domain: its whitened data, its waveform and its memory."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.signal import ZoomFFT

from ..core.errors import InputError, WaveformFailure
from ..waveform.accumulated import memory_at
from ..waveform.emission import Signal
from ..waveform.merger import find_merger
from .compute.detector import Detector
from .compute.likelihood import PlainLikelihood

_SAMPLES, _POINTS = 25, 600
# The times shown, in total masses before and after the merger.
_BEFORE, _AFTER = 500, 200
# The smoothing starts above this share of the waveform's squared SNR, and takes half an octave.
_KEPT = 0.995


class DetectorTraces(NamedTuple):
    """One detector's curves. Both memories have a row for each sample, the best sample's first.

    ``memory`` is the strain itself. The other three are whitened and smoothed alike, and are in
    units of the standard deviation of noise after that smoothing.
    """

    name: str
    data: np.ndarray
    waveform: np.ndarray
    whitened_memory: np.ndarray
    memory: np.ndarray


class EventTraces(NamedTuple):
    """An event's curves, at ``times`` in seconds after the GPS ``reference_time``.

    ``samples`` are the parameters of the samples that they show.
    """

    reference_time: float
    times: np.ndarray
    samples: list[dict[str, float]]
    detectors: list[DetectorTraces]


class _Sample(NamedTuple):
    parameters: dict[str, float]
    signal: Signal


def event_traces(plain: PlainLikelihood) -> EventTraces:
    """Compute the curves around the merger, for a few samples that are drawn by their weight."""
    samples = _draw(plain)
    if not samples:
        raise InputError("the waveform failed for every sample that was tried.")
    parameters, signal = samples[0]
    # Some models do not merge at t = 0.
    reference = round(parameters["geocent_time"] + find_merger(signal.emission).time, 2)
    # The light's travel time to a detector is up to 21 ms.
    before, after = 0.03 + signal.binary.mass_seconds * np.array([_BEFORE, _AFTER])
    first = plain.detectors[0].start_time - reference
    last = first + plain.detectors[0].duration
    times = np.linspace(max(-before, first), min(after, last), _POINTS)
    if not times[0] < 0 < times[-1]:
        raise InputError(f"the merger, at {reference:.2f}, is outside the segment.")
    top = _top_frequency(plain.detectors, samples[0])
    traces = [
        _traces(detector, gain, samples, reference, times, top)
        for detector, gain in zip(plain.detectors, plain.gain(plain.probe.window), strict=True)
    ]
    return EventTraces(reference, times, [each.parameters for each in samples], traces)


def _draw(plain: PlainLikelihood) -> list[_Sample]:
    """Draw a few samples by their weight, and sort them with the most likely first."""
    rows, weights = plain.weighted_rows
    places = (np.arange(_SAMPLES) + 0.5) / _SAMPLES * weights.sum()
    samples = []
    for row in dict.fromkeys(rows[np.searchsorted(np.cumsum(weights), places)]):
        with suppress(WaveformFailure):
            parameters = plain.parameters(row)
            samples.append(_Sample(parameters, plain.waveform.signal(parameters)))

    def misfit(sample: _Sample) -> float:
        products = (
            d.products(sample.parameters, sample.signal.oscillatory) for d in plain.detectors
        )
        return sum(power / 2 - overlap for power, overlap, _ in products)

    return sorted(samples, key=misfit)


def _top_frequency(detectors: Sequence[Detector], best: _Sample) -> float:
    """The frequency below which the best sample's waveform has nearly all of its SNR."""
    frequencies = np.concatenate([each.frequencies for each in detectors])
    waves = [each.whitened(best.parameters, best.signal.oscillatory)[0] for each in detectors]
    order = np.argsort(frequencies)
    below = np.cumsum(np.abs(np.concatenate(waves)[order]) ** 2)
    return float(frequencies[order][np.searchsorted(below, _KEPT * below[-1])])


def _traces(
    detector: Detector,
    gain: float,
    samples: list[_Sample],
    reference: float,
    times: np.ndarray,
    top: float,
) -> DetectorTraces:
    octaves = np.log2(np.maximum(detector.frequencies, top) / top)
    smoothing = np.cos(np.pi * np.minimum(octaves, 0.5)) ** 2 * (detector.whitening > 0)
    best = samples[0]
    spectra = [
        detector.whitened_data,
        *detector.whitened(best.parameters, best.signal.oscillatory),
        *(detector.whitened(each.parameters, each.signal.memory)[0] for each in samples),
    ]
    on_grid = np.zeros(
        (len(spectra), round(detector.frequencies[-1] * detector.duration) + 1), complex
    )
    # Each bin of whitened noise has unit variance in its real part.
    on_grid[:, detector.band] = spectra * smoothing / np.linalg.norm(smoothing)
    span = times[[0, -1]] + (reference - detector.start_time)
    # A zoom transform, with time and frequency swapped, sums the spectrum at just these times.
    to_time = ZoomFFT(on_grid.shape[1], span, len(times), fs=detector.duration, endpoint=True)
    data, waveform, *memories = to_time(on_grid.conj()).real
    steps = []
    for parameters, signal in samples:
        plus, cross, delay = detector.pattern(parameters)
        strain = memory_at(signal, times + (reference - detector.start_time) - delay)
        steps.append(plus * strain.real - cross * strain.imag)
    return DetectorTraces(
        detector.name, data, gain * waveform, gain * np.array(memories), gain * np.array(steps)
    )
