"""From a time-domain model's modes to its waveform and its emission, in one call if possible."""

import math
import zlib
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import lalsimulation
import numpy as np
import scipy.fft
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize_scalar

from ..core.errors import WaveformFailure
from ..core.radiation.harmonics import Modes
from . import conditioning
from .bands import HIGHEST_MF, inspiral_start, latest_abrupt_start
from .binary import Binary, ordinary_binaries
from .emission import Emission, Series, Stretch, View, rise, transform
from .family import Family, FrameMismatch, Radiation, relative_difference
from .settings import Polarizations, WaveformSettings

# The largest relative differences allowed: from bilby's waveform, and between two calls.
_WAVEFORM_TOLERANCE = 0.001
_ALIGNMENT_TOLERANCE = 0.05
# Two calls are aligned over this many total masses before the merger.
_ALIGNED_MASSES = 1000


class Sampling(NamedTuple):
    """A time step, and the (2, 2) frequency to start from."""

    step: float
    start: float


@dataclass(frozen=True)
class ModeSeries:
    """A model's modes as time series: what `TimeDomainFamily.modes` returns.

    Parameters
    ----------
    modes : tuple of (int, int)
        The (l, m) of each row.
    values : array
        The complex h_lm at the source's distance, with a row for each mode.
    start, step : float
        The time of the first column, and the time between columns, in seconds.
    """

    modes: Modes
    values: np.ndarray
    start: float
    step: float

    @cached_property
    def times(self) -> np.ndarray:
        """The time of each column."""
        return self.start + self.step * np.arange(self.values.shape[1])

    def _amplitude(self, chosen: np.ndarray) -> np.ndarray:
        """The amplitude of the l = 2 modes, ``sqrt(sum |h_2m|^2)``, at the chosen times."""
        quadrupole = np.array(self.modes)[:, 0] == 2
        return np.linalg.norm(self.values[np.ix_(quadrupole, chosen)], axis=0)

    def thinned(self, step: float) -> "ModeSeries":
        """The same modes, sampled more coarsely.

        Parameters
        ----------
        step : float
            A multiple of the present time step.

        Returns
        -------
        ModeSeries
        """
        return ModeSeries(self.modes, self.values[:, :: round(step / self.step)], self.start, step)

    def seen(self, view: View) -> Series:
        """The strain that one observer sees.

        Parameters
        ----------
        view : View
            The observer's direction, in the frame of the modes.

        Returns
        -------
        Series
            ``h_plus - i h_cross``, at the same times.
        """
        return Series(view.weights(self.modes) @ self.values, self.start, self.step)


class TimeDomainFamily(Family):
    """The base class for models that give their modes in the time domain.

    A subclass lists its models in ``approximants``, and defines `modes`. The waveform is summed
    from the modes and conditioned as LAL does it, so one call to the model usually gives both the
    waveform and the memory.

    Parameters
    ----------
    settings : WaveformSettings
        As for `Family`.

    Attributes
    ----------
    errors : tuple of type
        The exceptions by which the model reports a sample that it cannot evaluate.
    check_every : int
        One sample in this many is compared with bilby's waveform, which doubles its cost. A
        checksum of its parameters decides, so the order of the rows does not matter.
    allowed_lateness : float
        The run's start frequency may be this factor above what the memory needs before the model is
        called a second time.
    """

    errors: tuple[type[Exception], ...] = (RuntimeError,)
    check_every = 100
    allowed_lateness = 1.0

    def __init__(self, settings: WaveformSettings) -> None:
        super().__init__(settings)
        self._passes_near: dict[tuple[int, bool], bool] = {}

    @abstractmethod
    def modes(self, binary: Binary, step: float, frequency: float) -> ModeSeries:
        """The model's modes, in the frame in which the observer is at (iota, pi/2 - phase).

        Parameters
        ----------
        binary : Binary
            The sample.
        step : float
            The time step, in seconds.
        frequency : float
            The (2, 2) frequency to start from, in Hz.

        Returns
        -------
        ModeSeries
            ``ModeSeries(modes, values, start, step)``, with a row of h_lm for each (l, m). The
            merger is near t = 0.
        """

    @property
    def starts_early(self) -> bool:
        """Whether bilby's waveform starts below the band and is filtered, and not only tapered."""
        return True

    def earlier_start(self, frequency: float) -> float | None:
        """The start frequency to ask for, if the memory needs more inspiral than the run has.

        Parameters
        ----------
        frequency : float
            The (2, 2) frequency that the modes should reach down to.

        Returns
        -------
        float or None
            By default the same frequency. None if the model's start cannot be moved.
        """
        return frequency

    @property
    def ends_at_zero(self) -> bool:
        """Whether the run's waveform has t = 0 at its last sample, and not at the merger."""
        return False

    def radiation(self, binary: Binary) -> Radiation:
        radiation = self._radiation(binary)
        # The sample's own values decide whether it is checked, so the order of rows cannot matter.
        fingerprint = zlib.crc32(np.array([*binary.parameters.values()]).tobytes())
        if self._passes_at_similar_mass(binary) and fingerprint % self.check_every:
            return radiation
        try:
            self._compare(radiation.waveform, binary)
        except FrameMismatch:
            # Most similar samples go unchecked, so stop the analysis if they fail too.
            self._passes_on_any(self._neighbours(binary))
            raise
        return radiation

    def checked_radiation(self, binary: Binary) -> Radiation:
        radiation = self._radiation(binary)
        self._compare(radiation.waveform, binary)
        return radiation

    def _passes_at_similar_mass(self, binary: Binary) -> bool:
        """Whether an ordinary binary passes the frame check, tried once per half octave of mass."""
        rung, precesses = round(2 * math.log2(binary.total_mass)), binary.precesses
        if (rung, precesses) not in self._passes_near:
            self._passes_near[rung, precesses] = self._passes_on_any(
                ordinary_binaries(2 ** (rung / 2), precesses, self.settings.reference_frequency)
            )
        return self._passes_near[rung, precesses]

    def _neighbours(self, binary: Binary) -> Iterator[Binary]:
        """Three binaries within a few per cent of this one."""
        given = binary.parameters
        for scale in (1.02, 0.98, 1.04):
            moved = {name: scale * given[name] for name in ("mass_1", "mass_2", "phase")}
            yield Binary.from_parameters(given | moved, self.settings.reference_frequency)

    def _compare(self, waveform: Polarizations, binary: Binary) -> None:
        """The frame check: raise ``FrameMismatch`` unless the waveform is bilby's."""
        # From a start of 0 Hz bilby keeps the 0 Hz bin too, which no detector sees.
        found, expected = (
            np.array([h["plus"], h["cross"]])[:, self.settings.band]
            for h in (waveform, self.settings.polarizations(binary))
        )
        self._require_same_frame(relative_difference(found, expected), binary, _WAVEFORM_TOLERANCE)

    def _radiation(self, binary: Binary) -> Radiation:
        view = View(binary.inclination, math.pi / 2 - binary.phase)
        start = self.settings.start_frequency
        if self.starts_early:
            start = conditioning.EarlyStart.of(binary, start).frequency
        needed = inspiral_start(binary, self.settings)
        earlier = self.earlier_start(needed)
        latest = self.allowed_lateness * latest_abrupt_start(binary, self.settings)
        late = earlier is not None and start > latest
        step = conditioning.time_step(self.settings)
        halvings = math.ceil(math.log2(2 * HIGHEST_MF * step / binary.mass_seconds))
        chirp = lalsimulation.SimInspiralChirpTimeBound(needed, *binary.masses, 0, 0)
        wanted = Sampling(step / 2**halvings, earlier if late and earlier is not None else start)
        strain, pieces = self.strain_and_modes(binary, view, Sampling(step, start), wanted, chirp)
        strain = conditioning.conditioned(strain, binary, self.settings, self.starts_early)
        stretches = _stretches(pieces, chirp)
        if self.ends_at_zero:
            end = strain.start + len(strain.values) * strain.step
            strain = strain._replace(start=strain.start - end)
            stretches = [replace(stretch, start=stretch.start - end) for stretch in stretches]
        enough = lalsimulation.SimInspiralChirpTimeBound(latest, *binary.masses, 0, 0)
        return Radiation(
            transform([strain], self.settings),
            Emission(pieces[0].modes, view, stretches, abrupt=True),
            too_short=earlier != needed and -pieces[-1].start < enough,
        )

    def strain_and_modes(
        self, binary: Binary, view: View, run: Sampling, wanted: Sampling, length: float
    ) -> tuple[Series, list[ModeSeries]]:
        """The strain as the run sampled it, and the modes as the memory needs them.

        By default the model is called a second time if the two samplings differ. Override this
        where one call can give both.

        Parameters
        ----------
        binary : Binary
            The sample.
        view : View
            The observer.
        run, wanted : Sampling
            The time ``step`` and the ``start`` frequency of the run, and those for the memory.
        length : float
            The seconds before the merger for which the modes are needed.

        Returns
        -------
        strain : Series
            ``h_plus - i h_cross``, before any taper.
        modes : list of ModeSeries
            One series, or two: the merger, and a more coarsely sampled inspiral that overlaps it.
        """
        series = self._modes(binary, *run)
        strain = series.seen(view)
        if wanted.step < run.step or wanted.start != run.start:
            second = self._modes(binary, min(wanted.step, run.step), wanted.start)
            series = self._aligned(second, series, binary)
        return strain, [series]

    def _modes(self, binary: Binary, step: float, frequency: float) -> ModeSeries:
        try:
            series = self.modes(binary, step, frequency)
        except self.errors as error:
            raise WaveformFailure(f"{self.settings.approximant} failed: {error}") from error
        if not np.isfinite(series.values.sum()):
            raise WaveformFailure(f"{self.settings.approximant} returned no finite waveform")
        return series

    def _aligned(self, second: ModeSeries, run: ModeSeries, binary: Binary) -> ModeSeries:
        """Shift a second call's modes to the first call's t = 0, which depends on the time step.

        The shift is fitted to the l = 2 amplitude, which no rotation of the frame changes. The two
        frames are compared in the inspiral only, since IMRPhenomTPHM's precession at merger depends
        on the step.
        """
        mass = binary.mass_seconds
        first = max(-_ALIGNED_MASSES * mass - 32 * run.step, second.start + 3 * run.step)
        near = (run.times > first) & (run.times < 50 * mass)
        times, amplitude = run.times[near], run._amplitude(near)
        around = (second.times > first - 3 * run.step) & (second.times < 60 * mass + 3 * run.step)
        spline = CubicSpline(second.times[around], second._amplitude(around))
        shift = minimize_scalar(
            lambda shift: relative_difference(spline(times + shift), amplitude),
            bounds=(-2 * run.step - 5 * mass, 2 * run.step + 5 * mass),
            options={"xatol": 1e-3 * mass},
        ).x

        inspiral = near & (run.times < max(first, run.start) / 2)
        late = CubicSpline(second.times[around], second.values[:, around], axis=1)
        found, expected = late(run.times[inspiral] + shift), run.values[:, inspiral]
        m = np.array(second.modes)[:, 1:]
        # The orbital phase can depend on the start frequency. Without precession, a rotation about
        # z undoes that.
        quadrupole = second.modes.index((2, 2))
        drift = np.angle(np.vdot(found[quadrupole], expected[quadrupole])) / 2
        turn = np.exp(1j * m * (0 if binary.precesses else drift))
        difference = relative_difference(turn * found, expected)
        self._require_same_frame(difference, binary, _ALIGNMENT_TOLERANCE)
        return ModeSeries(second.modes, turn * second.values, second.start - shift, second.step)


def _stretches(pieces: list[ModeSeries], chirp: float) -> list[Stretch]:
    """The news of one piece, or of two whose fluxes add up to the whole."""
    if len(pieces) == 1:
        return [_differentiated(pieces[0], chirp)]
    merger, inspiral = pieces
    # The flux is handed over in the first half of the overlap. In the second the inspiral's modes
    # fade, so that its end does not spoil their derivative.
    half = (inspiral.times[-1] - merger.start) / 2
    fading = 1 - rise((inspiral.times - merger.start) / half - 1)
    late = _differentiated(merger, chirp)
    early = _differentiated(replace(inspiral, values=inspiral.values * fading), chirp)

    def share(stretch: Stretch) -> np.ndarray:
        times = stretch.start + stretch.step * np.arange(stretch.news.shape[1])
        return rise((times - late.start) / (merger.start + half - late.start))

    return [
        replace(late, news=late.news * np.sqrt(share(late))),
        replace(early, news=early.news * np.sqrt(1 - share(early))),
    ]


def _differentiated(series: ModeSeries, chirp: float) -> Stretch:
    """The news over the last ``chirp`` seconds before the merger, by a spectral derivative.

    Finite differences would lose up to half of the memory.
    """
    first = max(int((-chirp - series.start) / series.step), 0)
    values = series.values[:, first:]
    length, count = values.shape[1], scipy.fft.next_fast_len(values.shape[1] + 32)
    # A smooth bridge from the end back to the start makes the modes periodic.
    u = np.arange(1, count - length + 1) / (count - length + 1)
    slope = (4 * values[:, 1] - 3 * values[:, 0] - values[:, 2]) / 2 * (count - length + 1)
    ends = np.array([values[:, -1], values[:, 0], slope]).T
    bridge = ends @ np.array([1 - u * u * (3 - 2 * u), u * u * (3 - 2 * u), u * u * (u - 1)])
    spectrum = scipy.fft.fft(np.concatenate([values, bridge], axis=1), overwrite_x=True)
    spectrum *= 2j * np.pi * scipy.fft.fftfreq(count, series.step)
    news = scipy.fft.ifft(spectrum, overwrite_x=True)[:, 2:length]
    return Stretch(news, series.start + (first + 2) * series.step, series.step)
