"""From a frequency-domain model's modes to its emission."""

import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
import scipy.fft

from ..core.errors import WaveformFailure
from ..core.radiation.harmonics import Modes
from ..core.radiation.time_shift import time_shift
from .bands import OVERLAP, RINGDOWN_MASSES, Band, Grid
from .binary import Binary, ordinary_binaries
from .emission import Emission, Stretch, View, mode_power, rise
from .family import Family, FrameMismatch, Radiation, relative_difference
from .settings import Polarizations

# A harmonic is switched on, or off, between a frequency and this multiple of it.
_TAPER = 1.3
# The largest relative difference allowed between the modes' dh/dt and the waveform's.
_TOLERANCE = 0.02
_COMPARED = 150  # frequencies, at most
# The total mass of the binaries that tell a faulty model from one faulty sample.
_ORDINARY_MASS = 65.0
# A sample is redone on a grid that is longer by _RINGING_MASSES if its flux, over the grid's last
# _TAIL_MASSES, is still above this fraction of its peak.
_TAIL_FLUX, _TAIL_MASSES, _RINGING_MASSES = 5e-5, 30, 3000
# Above this many solar masses only the memory's faint tail is in band, so the longer grid is always
# used.
_HEAVY = 380

# glibc keeps freed memory only up to twice the largest block yet freed (see mallopt). Without one
# large block, it maps a sample's arrays anew each time, which takes a sixth of the sample's time.
np.empty(2**24, dtype=np.uint8)


@dataclass(frozen=True)
class Harmonic:
    """The part of some consecutive modes that oscillates at ``order`` times the orbital frequency.

    ``values[i, 0]`` adds to the mode in row ``first + i`` at f, and ``values[i, 1]`` at -f. The
    last axis runs over the grid's frequencies, and may stop short of the last.
    """

    order: int
    first: int
    values: np.ndarray

    @property
    def rows(self) -> slice:
        return slice(self.first, self.first + len(self.values))


@dataclass(frozen=True)
class Spectra:
    """A model's modes at a grid's frequencies. ``view`` is the observer, if the modes reveal it."""

    modes: Modes
    harmonics: list[Harmonic]
    view: View | None = None
    # Some harmonics may be tapered on late, but all are at full amplitude above this frequency.
    whole_from: float = 0.0


@dataclass(frozen=True)
class ModeComparison:
    """The two sides of the frame check, at f and -f, and both multiplied by f.

    ``values`` are the modes, and ``expected`` is ``h_plus - i h_cross`` of bilby's waveform.
    """

    modes: Modes
    values: np.ndarray
    expected: np.ndarray
    suggested: View | None = None

    def seen(self, view: View) -> np.ndarray:
        """The modes, summed towards this observer."""
        flat = view.weights(self.modes) @ self.values.reshape(len(self.modes), -1)
        return flat.reshape(self.expected.shape)

    def difference(self, view: View) -> float:
        return relative_difference(self.seen(view), self.expected)

    def best_view(self, guess: View) -> View:
        """The observer whose ``theta`` and ``zeta`` best reproduce bilby's waveform.

        Near face-on, only the weaker circular polarisation constrains theta. So a second pass gives
        both polarisations equal weight.
        """
        norms = np.linalg.norm(self.expected, axis=1, keepdims=True)
        balanced = 1 / (norms + 1e-9 * norms.max())
        return self._gauss_newton(self._gauss_newton(guess, 1 / norms.max()), balanced)

    def _gauss_newton(self, view: View, weights: np.ndarray) -> View:
        for _ in range(10):
            seen = self.seen(view)
            slope = (self.seen(view._replace(theta=view.theta + 1e-6)) - seen) / 1e-6
            columns = (np.array([slope, 2j * seen, self.expected - seen]) * weights).reshape(3, -1)
            products = (columns.conj() @ columns.T).real
            step = np.linalg.lstsq(products[:2, :2], products[:2, 2], rcond=1e-9)[0].clip(-0.1, 0.1)
            view = View(view.theta + step[0], view.phi, view.zeta + step[1])
            if np.abs(step).max() < 3e-4:
                break
        return view


class FrequencyDomainFamily(Family):
    """The base class for models that give their modes in the frequency domain.

    A subclass lists its models in ``approximants``, and defines `spectra` and `view`. The waveform
    itself is bilby's, and every sample's modes are checked against it.
    """

    @property
    def separable(self) -> bool:
        """Whether each ``Harmonic`` holds only one multiple of the orbital frequency."""
        return True

    @abstractmethod
    def spectra(self, binary: Binary, grid: Grid) -> Spectra:
        """The model's modes at a grid's frequencies.

        Parameters
        ----------
        binary : Binary
            The sample.
        grid : Grid
            Its ``frequencies`` are some multiples of ``spacing`` from ``start`` to ``stop``.
            ``grid.pick(series)`` takes them from a series at that spacing from 0 Hz.

        Returns
        -------
        Spectra
            ``Spectra(modes, harmonics)``, with the (l, m) of the modes. Each
            ``Harmonic(order, first, values)`` is the part at ``order`` times the orbital frequency:
            ``values[i, 0]`` adds to ``modes[first + i]`` at f, and ``values[i, 1]`` at -f.
        """

    @abstractmethod
    def view(self, binary: Binary, comparison: ModeComparison) -> View:
        r"""The observer's direction in the frame of the modes.

        .. math::

            h_+ - i h_\times = e^{2 i \zeta} \sum_{\ell m} h_{\ell m} \,
            {}_{-2}Y_{\ell m}(\theta, \phi)

        Parameters
        ----------
        binary : Binary
            The sample.
        comparison : ModeComparison
            For a model that does not report its frame. ``comparison.difference(view)`` is the
            relative difference from bilby's waveform, and ``comparison.best_view(guess)`` minimises
            it.

        Returns
        -------
        View
            ``View(theta, phi, zeta)``.
        """

    def exact_twin(self, grid: Grid) -> "FrequencyDomainFamily | None":
        """A slower version of the model, for a sample that fails the frame check.

        It leaves out approximations, such as multibanding, that make the modes differ from the
        polarisations.

        Parameters
        ----------
        grid : Grid
            The grid on which its modes will be asked for.

        Returns
        -------
        FrequencyDomainFamily or None
            None, unless overridden, for a model that has no such version.
        """
        return None

    def radiation(self, binary: Binary) -> Radiation:
        try:
            return self.checked_radiation(binary)
        except FrameMismatch:
            frequency = self.settings.reference_frequency
            self._passes_on_any(ordinary_binaries(_ORDINARY_MASS, binary.precesses, frequency))
            raise

    def checked_radiation(self, binary: Binary) -> Radiation:
        waveform = self.settings.polarizations(binary)
        if binary.total_mass < _HEAVY:
            emission = self._emission(binary, waveform, ringing=0)
            if _still_ringing(emission.stretches[0], binary) < _TAIL_FLUX:
                return Radiation(waveform, emission)
        return Radiation(waveform, self._emission(binary, waveform, _RINGING_MASSES))

    def _emission(self, binary: Binary, waveform: Polarizations, ringing: float) -> Emission:
        grid = Grid.covering(binary, self.settings, self.separable, ringing)
        try:
            spectra, view = self._observe(binary, grid, waveform)
        except WaveformFailure:
            if (twin := self.exact_twin(grid)) is None:
                raise
            spectra, view = twin._observe(binary, grid, twin.settings.polarizations(binary))
        stretches = [
            _stretch(spectra, grid, band, later)
            for band, later in zip(grid.bands, (None, *grid.bands), strict=False)
        ]
        return Emission(spectra.modes, view, stretches)

    def _observe(self, binary: Binary, grid: Grid, waveform: Polarizations) -> tuple[Spectra, View]:
        """The modes and the observer, once they have passed the frame check."""
        try:
            spectra = self.spectra(binary, grid)
            comparison = self._comparison(spectra, grid, waveform)
            view = self.view(binary, comparison)
        except RuntimeError as error:
            raise WaveformFailure(f"{self.settings.approximant}'s modes failed: {error}") from error
        self._require_same_frame(comparison.difference(view), binary, _TOLERANCE)
        return spectra, view

    def _comparison(self, spectra: Spectra, grid: Grid, waveform: Polarizations) -> ModeComparison:
        """The modes and bilby's waveform, at frequencies that their two grids share."""
        lattice = grid.positions[grid.bands[0]]
        band, frequencies = self.settings.band, grid.frequencies[lattice]
        place = frequencies * self.settings.duration
        index = np.rint(place).astype(int)
        # LAL may leave the first and the last frequency of a series empty.
        usable = np.flatnonzero(
            (np.abs(place - index) < 1e-6)
            & (index > band.start)
            & (index < band.stop - 1)
            & (frequencies > grid.start * max(spectra.modes)[0] / 2 + grid.spacing)
            & (frequencies > spectra.whole_from)
            & (frequencies < 0.7 * grid.stop)
        )
        usable = usable[:: len(usable) // _COMPARED + 1]
        shared, index = lattice.start + usable, index[usable]
        expected = both_sides(waveform["plus"][index], waveform["cross"][index])
        if not expected.any():
            raise RuntimeError("there is no signal in the band")
        values = np.zeros((len(spectra.modes), *expected.shape), dtype=complex)
        for harmonic in spectra.harmonics:
            reached = shared[shared < harmonic.values.shape[-1]]
            values[harmonic.rows, :, : len(reached)] += harmonic.values.take(reached, axis=-1)
        if not np.isfinite(values.sum()):
            raise RuntimeError("they are not finite")
        return ModeComparison(spectra.modes, values * index, expected * index, spectra.view)


def both_sides(plus: np.ndarray, cross: np.ndarray) -> np.ndarray:
    """``h_plus - i h_cross`` at f and at -f."""
    return np.array([plus - 1j * cross, (plus + 1j * cross).conj()])


def _still_ringing(merger: Stretch, binary: Binary) -> float:
    """The flux at the end of the stretch, where a ringdown is over, as a fraction of its peak.

    Some samples of a model have a spike or a jump at one frequency, which rings for long.
    """
    count = math.ceil(_TAIL_MASSES * binary.mass_seconds / merger.step)
    ending = merger.news[:, -round(1.5 * RINGDOWN_MASSES / _TAIL_MASSES * count) :]
    flux = mode_power(ending)
    return float(flux[-count:].mean() / flux.max())


def _stretch(spectra: Spectra, grid: Grid, band: Band, later: Band | None) -> Stretch:
    """One band's share of the flux.

    The flux is quadratic, so bands do not simply add. An earlier band gives the flux of the
    signal from its own start, less that of the signal from the later band's start.
    """
    positions = grid.positions[band]
    frequencies = grid.frequencies[positions]
    step = band.length / (2 * band.count)
    start = grid.end - band.length
    shift = time_shift(-start, frequencies[0], 1 / band.length, len(frequencies))
    derivative = 2j * np.pi / step * frequencies * shift

    def above(edges: np.ndarray) -> np.ndarray:
        return rise((frequencies / np.maximum(edges, grid.start)[..., None] - 1) / (_TAPER - 1))

    # Edges scale with the order, so that all harmonics start and stop at one time.
    scales = np.array([harmonic.order / 2 for harmonic in spectra.harmonics])
    if later is None:
        filters = above(scales * [[band.start]]) * derivative
    else:
        below = 1 - above(scales * later.start * OVERLAP / _TAPER)
        filters = above(scales * [[band.start], [later.start]]) * (below * derivative)

    news = np.zeros((len(filters), len(spectra.modes), 2 * band.count), dtype=complex)
    positive = news[..., band.count - len(frequencies) : band.count]
    negative = news[..., band.count + len(frequencies) : band.count : -1]
    for part, factors in enumerate(filters):
        for harmonic, factor in zip(spectra.harmonics, factors, strict=True):
            values = harmonic.values[..., positions]
            passed = np.flatnonzero(factor[: values.shape[-1]])
            if len(passed):
                span = slice(passed[0], passed[-1] + 1)
                positive[part, harmonic.rows, span] += values[:, 0, span] * factor[span]
                negative[part, harmonic.rows, span] += values[:, 1, span] * factor[span].conj()
    news = scipy.fft.ifft(news, overwrite_x=True)
    return Stretch(news[0], start, step, counted=news[1] if later else None)
