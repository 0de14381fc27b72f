"""A time-domain model: one call gives both the template and the emission."""

import math
from abc import abstractmethod
from dataclasses import dataclass

import lalsimulation
import numpy as np
import scipy.fft
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize_scalar

from ..core.errors import WaveformFailure
from ..core.harmonics import Modes
from . import conditioning
from .bands import inspiral_start
from .binary import Binary
from .emission import Emission, Series, Stretch, View
from .family import Family, Radiation, relative_difference
from .settings import Settings

# The least Nyquist frequency, times the total mass, at which the modes are not aliased.
_NYQUIST_MF = 0.27
# A start at full strength can be this much later than one that is tapered.
_LATE_START = 1.3
# bilby's waveform costs as much as all the rest, so one sample in this many is checked against it.
_CHECK_EVERY = 100
# The largest relative differences allowed: from bilby's template, and between two calls.
_TEMPLATE_TOLERANCE = 0.001
_ALIGNMENT_TOLERANCE = 0.02


@dataclass(frozen=True)
class ModeSeries:
    """Rows of h_lm at the times ``start + n step``."""

    modes: Modes
    values: np.ndarray
    start: float
    step: float

    def seen(self, view: View) -> Series:
        return Series(view.weights(self.modes) @ self.values, self.start, self.step)


class TimeDomainFamily(Family):
    errors: tuple[type[Exception], ...] = (RuntimeError,)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._calls = 0

    @abstractmethod
    def modes(self, binary: Binary, step: float, frequency: float) -> ModeSeries:
        """The modes from this (2, 2) frequency on, to be seen from (iota, pi/2 - phase)."""

    @property
    def starts_early(self) -> bool:
        """Whether the polarisations start below the band and are filtered, or are only tapered."""
        return True

    def earlier_start(self, frequency: float) -> float | None:
        """The start to ask for, to get down to this frequency. None if the start is fixed."""
        return frequency

    def radiation(self, binary: Binary) -> Radiation:
        view = View(binary.inclination, math.pi / 2 - binary.phase)
        step = conditioning.time_step(self.settings)
        start = self.settings.start_frequency
        if self.starts_early:
            start = conditioning.EarlyStart.of(binary, start).frequency
        series = self._modes(binary, step, start)
        strain = series.seen(view)
        template = conditioning.template(strain, binary, self.settings, self.starts_early)
        if self._calls % _CHECK_EVERY == 0:
            found, expected = ([*h.values()] for h in (template, self.settings.template(binary)))
            difference = relative_difference(np.array(found), np.array(expected))
            self.require_same_frame(difference, binary, _TEMPLATE_TOLERANCE)
        self._calls += 1

        needed = inspiral_start(binary, self.settings)
        earlier = self.earlier_start(needed) if start > _LATE_START * needed else None
        halvings = math.ceil(math.log2(2 * _NYQUIST_MF * step / binary.mass_seconds))
        if halvings > 0 or earlier is not None:
            finer = self._modes(
                binary, step / 2 ** max(halvings, 0), start if earlier is None else earlier
            )
            series = self._aligned(finer, strain, view, binary)

        chirp = lalsimulation.SimInspiralChirpTimeBound(needed, *binary.masses, 0, 0)
        emission = Emission(series.modes, view, [_differentiated(series, chirp)], abrupt=True)
        # Compared in time, since a model of fixed length has no one starting frequency.
        return Radiation(template, emission, too_short=-series.start < chirp / _LATE_START**4)

    def _modes(self, binary: Binary, step: float, frequency: float) -> ModeSeries:
        try:
            series = self.modes(binary, step, frequency)
        except self.errors as error:
            raise WaveformFailure(f"{self.settings.approximant} failed: {error}") from error
        if not np.isfinite(series.values.sum()):
            raise WaveformFailure(f"{self.settings.approximant} returned no finite waveform")
        return series

    def _aligned(self, series: ModeSeries, run: Series, view: View, binary: Binary) -> ModeSeries:
        """Put a second call on the first one's clock: models place t = 0 by their time step."""
        times = run.start + run.step * np.arange(len(run.values))
        reach = max(1000 * binary.mass_seconds, 32 * run.step)
        near = (times > max(-reach, series.start + 3 * run.step)) & (
            times < 20 * binary.mass_seconds
        )
        values = series.seen(view).values
        fine_times = series.start + series.step * np.arange(len(values))
        late = fine_times > -reach - 4 * run.step
        spline = CubicSpline(fine_times[late], values[late])

        def difference(shift: float) -> float:
            return relative_difference(spline(times[near] + shift), run.values[near])

        scan = min(series.step, run.step / 4)
        guess = min(np.arange(-2 * run.step, 2 * run.step, scan), key=difference)
        best = minimize_scalar(
            difference, bounds=(guess - scan, guess + scan), options={"xatol": 1e-3 * scan}
        )
        self.require_same_frame(best.fun, binary, _ALIGNMENT_TOLERANCE)
        return ModeSeries(series.modes, series.values, series.start - best.x, series.step)


def _differentiated(series: ModeSeries, chirp: float) -> Stretch:
    """The news from ``chirp`` before the merger. Finite differences would lose up to half of it."""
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
