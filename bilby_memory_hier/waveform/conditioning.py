"""The steps by which LAL and pyseobnr turn a time-domain strain into bilby's waveform."""

import math
from typing import NamedTuple

import lal
import lalsimulation
import numpy as np

from .binary import Binary
from .emission import Series
from .settings import WaveformSettings


def time_step(settings: WaveformSettings) -> float:
    """LAL's time step: its Nyquist frequency is the maximum frequency, rounded up to 2^n bins."""
    bins = round(settings.maximum_frequency * settings.duration)
    return settings.duration / 2 ** (1 + math.ceil(math.log2(bins)))


def _frequency_at_radius(radius: float, binary: Binary) -> float:
    """The (2, 2) frequency of a Newtonian orbit at this radius, in total masses."""
    return 1 / (radius**1.5 * math.pi * sum(binary.masses) * lal.MTSUN_SI / lal.MSUN_SI)


class EarlyStart(NamedTuple):
    """The frequency at which LAL really starts a model, so that its taper ends below the band.

    The arithmetic is in LAL's order. The last bit of the start frequency can move IMRPhenomTPHM's
    precession at merger, and so its waveform by about 1%.
    """

    frequency: float
    taper_time: float
    band_start: float

    @classmethod
    def of(cls, binary: Binary, asked: float) -> "EarlyStart":
        band_start = min(asked, _frequency_at_radius(9, binary))
        spins = binary.spins[2::3]
        chirp = lalsimulation.SimInspiralChirpTimeBound(band_start, *binary.masses, *spins)
        ending = lalsimulation.SimInspiralMergeTimeBound(*binary.masses)
        ending += lalsimulation.SimInspiralRingdownTimeBound(
            sum(binary.masses), lalsimulation.SimInspiralFinalBlackHoleSpinBound(*spins)
        )
        cycles = 3 / band_start
        frequency = lalsimulation.SimInspiralChirpStartFrequencyBound(
            1.1 * chirp + ending + cycles, *binary.masses
        )
        return cls(frequency, 0.1 * chirp + cycles, band_start)


def conditioned(strain: Series, binary: Binary, settings: WaveformSettings, early: bool) -> Series:
    """The strain as it is just before bilby's Fourier transform.

    It is tapered, high-pass filtered if the model started ``early``, and cut to the data's length.
    """
    plus, cross = (_lal_series(part, strain) for part in (strain.values.real, -strain.values.imag))
    if early:
        start = EarlyStart.of(binary, settings.start_frequency)
        lalsimulation.SimInspiralTDConditionStage1(
            plus, cross, start.taper_time, settings.start_frequency
        )
        lalsimulation.SimInspiralTDConditionStage2(
            plus, cross, start.band_start, _frequency_at_radius(6, binary)
        )
    else:
        for series in (plus, cross):
            lalsimulation.SimInspiralREAL8WaveTaper(
                series.data, lalsimulation.SIM_INSPIRAL_TAPER_START
            )
    values = plus.data.data - 1j * cross.data.data
    # A signal longer than the data loses its beginning.
    cut = max(len(values) - round(settings.duration / strain.step), 0)
    return Series(values[cut:], strain.start + cut * strain.step, strain.step)


def _lal_series(values: np.ndarray, strain: Series) -> lal.REAL8TimeSeries:
    series = lal.CreateREAL8TimeSeries(
        "h", strain.start, 0, strain.step, lal.StrainUnit, len(values)
    )
    series.data.data = values
    return series
