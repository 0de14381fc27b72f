"""What a binary radiates, and the memory that follows from it."""

from dataclasses import dataclass
from typing import NamedTuple

import lal
import numpy as np
import scipy.fft

from ..core.radiation.flux import memory_rate, rate_form
from ..core.radiation.harmonics import Modes, harmonics
from ..core.radiation.time_shift import time_shift
from .binary import Binary
from .settings import Polarizations, WaveformSettings


class Series(NamedTuple):
    """``h_plus - i h_cross``, or its rate, at the times ``start + n step``."""

    values: np.ndarray
    start: float
    step: float


class View(NamedTuple):
    """The observer's direction in the frame of the modes.

    ``zeta`` is the angle by which the polarisation basis is rotated about the line of sight.
    """

    theta: float
    phi: float
    zeta: float = 0.0

    def weights(self, modes: Modes) -> np.ndarray:
        """``h_plus - i h_cross = weights @ h_lm``."""
        return np.exp(2j * self.zeta) * harmonics(modes, self.theta, self.phi)


@dataclass(frozen=True)
class Stretch:
    """The news over one span of time: a row of dh_lm/dt for each mode.

    The times are ``start + n step`` on the waveform's clock.
    """

    news: np.ndarray
    start: float
    step: float
    # The news whose flux a later stretch already holds. Its flux is subtracted from this one's.
    counted: np.ndarray | None = None


@dataclass(frozen=True)
class Emission:
    """The radiation in all directions, as the time derivatives of the waveform's modes.

    Attributes
    ----------
    modes : tuple of (int, int)
        The (l, m) of each row of the news.
    view : View
        The observer's ``theta`` and ``phi`` in the frame of the modes, and ``zeta``, the rotation
        of the polarisation basis.
    stretches : list of Stretch
        The signal in pieces, each with its own time step, whose fluxes add up to the binary's. The
        first holds the merger. Each has ``news`` (a row of dh_lm/dt for each mode) at the times
        ``start + n * step``. Where pieces overlap, ``counted`` is the news whose flux must be
        subtracted; otherwise it is None.
    abrupt : bool
        Whether the modes start at full amplitude, and not with a taper.
    """

    modes: Modes
    view: View
    stretches: list[Stretch]
    abrupt: bool = False

    def memory_rates(self, distance: float) -> list[Series]:
        r"""The rate at which the memory grows, towards the observer.

        .. math::

            \dot h^{\rm mem}_{\ell m} = \frac{R}{c} \sqrt{\frac{(\ell - 2)!}{(\ell + 2)!}}
            \int d\Omega \, |\dot h|^2 \, Y^*_{\ell m}

        Parameters
        ----------
        distance : float
            R, in metres. Multiply it by ``Signal.sign`` for the model's polarisation basis.

        Returns
        -------
        list of Series
            For each stretch, ``values`` of d(h_plus - i h_cross)/dt at ``start + n * step``.
        """
        theta, phi, zeta = self.view
        form = rate_form(self.modes, theta, phi) * (distance / lal.C_SI * np.exp(2j * zeta))
        rates = []
        for stretch in self.stretches:
            rate = memory_rate(form, stretch.news)
            if stretch.counted is not None:
                rate -= memory_rate(form, stretch.counted)
            rates.append(Series(rate, stretch.start, stretch.step))
        return rates


@dataclass(frozen=True)
class Signal:
    """One sample's waveform and memory: the argument of a template's functions.

    Attributes
    ----------
    oscillatory : dict
        ``{"plus", "cross"}`` of the run's own waveform, on ``frequencies``.
    memory : dict
        The same for general relativity's memory.
    rates : list of Series
        Time series whose sum is the memory's d(h_plus - i h_cross)/dt. Each has ``values`` at the
        times ``start + n * step``, and the first holds the merger.
    emission : Emission
        The time derivatives of the modes, and the observer's direction.
    binary : Binary
        The source's parameters.
    settings : WaveformSettings
        The run's waveform model, its arguments and its frequency band.
    start_error : float
        The memory's estimated relative error if the model cannot start early enough, or else 0.
    sign : int
        The factor, 1 or -1, that a term quadratic in h needs in this model's polarisation basis.
    has_ringdown : bool
        Whether ``oscillatory`` holds the (2, 0) ringdown.
    """

    oscillatory: Polarizations
    memory: Polarizations
    rates: list[Series]
    emission: Emission
    binary: Binary
    settings: WaveformSettings
    start_error: float
    sign: int
    has_ringdown: bool

    @property
    def frequencies(self) -> np.ndarray:
        """The data's frequencies, from 0 Hz."""
        return self.settings.frequencies


def mode_power(rows: np.ndarray) -> np.ndarray:
    """The sum of ``|row|^2`` at each time."""
    return np.vecdot(rows.T, rows.T).real


def transform(
    parts: list[Series], settings: WaveformSettings, integrate: bool = False
) -> Polarizations:
    """Fourier transform a sum of series, or its time integral, onto the run's band.

    Each step must divide the duration. A longer series wraps, as a frequency-domain model does.
    """
    plus, cross = np.zeros((2, len(settings.frequencies)), dtype=complex)
    spacing = 1 / settings.duration
    for values, start, step in parts:
        count = round(settings.duration / step)
        first, last = settings.band.start, min(settings.band.stop, count // 2 + 1)
        spectrum = _low_bins(values, count, last)
        frequencies = settings.frequencies[first:last]
        factor = step / 2 * time_shift(start, first * spacing, spacing, len(frequencies))
        if integrate:
            factor *= -0.5j / np.pi / frequencies
        positive, negative = spectrum[first:last], spectrum[-first:-last:-1].conj()
        plus[first:last] += factor * (positive + negative)
        cross[first:last] += 1j * factor * (positive - negative)
    return {"plus": plus, "cross": cross}


def _low_bins(values: np.ndarray, count: int, last: int) -> np.ndarray:
    """A ``count``-point FFT, or at least its bins from ``-last`` to ``last``, in FFT order."""
    if count > 4 * (len(values) + 2 * last):
        # A light binary's brief, fast merger in long data: most bins are far above the band.
        from scipy.signal import zoom_fft

        zoomed = zoom_fft(values, [-last, last], 2 * last, fs=count)
        return scipy.fft.ifftshift(zoomed)
    if len(values) > count:
        values = np.pad(values, (0, -len(values) % count)).reshape(-1, count).sum(axis=0)
    return scipy.fft.fft(values, count)


def with_lead_in(rate: Series, length: float) -> Series:
    """Continue a rate back before its start, as the inspiral's ``(-t)^(-5/4)``, and fade it in.

    Cutting it off would put a kink in the memory, and so power in the band.
    """
    values, start, step = rate
    count = round(length / step)
    times = start - step * np.arange(count, 0, -1)
    lead = values[0] * (times / start) ** -1.25 * rise(np.arange(count) / count)
    return Series(np.concatenate([lead, values]), start - count * step, step)


def rise(fraction: np.ndarray) -> np.ndarray:
    """A smooth step from 0 to 1, as the fraction goes from 0 to 1."""
    return np.sin(np.pi / 2 * np.clip(fraction, 0, 1)) ** 2
