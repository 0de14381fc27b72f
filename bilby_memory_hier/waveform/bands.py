"""How much of a signal the memory needs, and the nested frequency grids that hold it.

The inspiral is long and slow, and the merger short and fast. One grid for both would be mostly
wasted, so the signal is cut at a ladder of frequencies, each band with its own length and rate.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import lalsimulation
import numpy as np
import scipy.fft

from ..core.errors import InputError, WaveformFailure
from .binary import Binary
from .settings import WaveformSettings

# Frequencies times the total mass: the top of the grid, which is above the (4, 4) ringdown, and the
# start of the merger's band.
HIGHEST_MF = 0.3
_MERGER_BAND_MF = 0.008
# A ringdown is kept up to this far above its own frequency: an amount in units of 1 / M, plus one
# in Hz for the beats between harmonics that fall in the detectors' band.
_RINGDOWN_TAIL_MF = 0.065
_BEAT_HZ = 30.0

# The time allowed for the ringdown, in total masses.
RINGDOWN_MASSES = 200
# The longest inspiral allowed, in total masses, since it sets the size of the arrays. This admits 1
# + 1 solar masses.
_LONGEST_MASSES = 10_000_000
# A binary counts as face-on if |sin(theta_jn)| is below this.
_FACE_ON = 0.15
# A band's length is the chirp time from this multiple of its start frequency. Before that the taper
# leaves little signal, and LAL's bound on the chirp time is generous.
_LENGTH_FROM = 1.15
# A band extends to this multiple of the next band's start frequency, so that it holds all of the
# signal that overlaps the next in time.
OVERLAP = 3.2


class TooLong(InputError, WaveformFailure):
    """A binary whose inspiral is over the length limit. Reweighting counts it as a failed row."""


def inspiral_start(binary: Binary, settings: WaveformSettings) -> float:
    """The (2, 2) frequency before which the signal adds under 0.5% to the memory in band.

    Heavy binaries need many cycles before merger. Light ones need the beats between harmonics
    that fall just inside the band. The two constants come from convergence tests.
    """
    start = 1 / (0.46 / settings.lowest_resolved_frequency + 148 * binary.mass_seconds)
    chirp = lalsimulation.SimInspiralChirpTimeBound(start, *binary.masses, 0, 0)
    if chirp > _LONGEST_MASSES * binary.mass_seconds:
        raise TooLong(
            f"The binary with {binary} lasts {chirp:.0f} s from {start:.0f} Hz, over the limit of "
            f"{_LONGEST_MASSES:.0e} times its total mass. Its masses are too small."
        )
    if is_face_on(binary):
        # Those beats are then most of the memory.
        return min(start, 0.9 * settings.lowest_resolved_frequency)
    return start


def is_face_on(binary: Binary) -> bool:
    return abs(math.sin(binary.parameters["theta_jn"])) < _FACE_ON


def latest_abrupt_start(binary: Binary, settings: WaveformSettings) -> float:
    """The highest (2, 2) frequency from which untapered modes give an accurate memory.

    It is above `inspiral_start`, since there is no taper and `with_lead_in` extends the rate.
    """
    heavy = min(0.009 / binary.mass_seconds, 0.7 * settings.lowest_resolved_frequency)
    return max(1.3 * inspiral_start(binary, settings), heavy)


def ringdown_ends(binary: Binary) -> dict[int, float]:
    """For each harmonic m' of the orbit, the frequency above which its ringdown is negligible."""
    (heavy, *first), (light, *second) = sorted(
        [(binary.masses[0], *binary.spins[:3]), (binary.masses[1], *binary.spins[3:])], reverse=True
    )
    given = heavy * light / (heavy + light) ** 2 * (1 - 1e-12), first[2], second[2]
    in_plane = math.hypot(*first[:2]) + (light / heavy) ** 2 * math.hypot(*second[:2])
    spin = min(abs(lalsimulation.SimIMRPhenomXPrecessingFinalSpin2017(*given, in_plane)), 0.99)
    ringing = lalsimulation.SimIMRPhenomXfring22(spin)
    ringing /= lalsimulation.SimIMRPhenomXFinalMass2017(*given)
    tail = _RINGDOWN_TAIL_MF + _BEAT_HZ * binary.mass_seconds
    return {
        order: min(multiple * ringing + tail, 0.16 + 0.04 * order) / binary.mass_seconds
        for order, multiple in enumerate([0.95, 1.2, 1.55, 2.1], 1)
    }


@dataclass(frozen=True)
class Band:
    """The signal from the (2, 2) frequency ``start`` on: ``2 * count`` samples in ``length`` s."""

    start: float
    length: float
    count: int


class BinSubset:
    """The frequency bins at which one harmonic is computed, and their places on the grid.

    ``bins`` are distinct and sorted. ``grid_bins`` are the first of the grid's own, which can
    repeat.
    """

    def __init__(self, bins: np.ndarray, grid_bins: np.ndarray, spacing: float) -> None:
        self.bins, self.frequencies = bins, bins * spacing
        self.grid_frequencies = grid_bins * spacing
        self.nearest = np.minimum(bins.searchsorted(grid_bins), len(bins) - 1)
        self._chosen = bins[self.nearest] == grid_bins

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Values at these bins, laid out on the grid with zeros between."""
        return values.take(self.nearest, axis=-1) * self._chosen


@dataclass(frozen=True)
class Grid:
    """Bands in order from the merger back, each a whole number of times as long as the last.

    They all finish at the time ``end``, after the ringdown.
    """

    bands: tuple[Band, ...]
    end: float

    @classmethod
    def covering(
        cls, binary: Binary, settings: WaveformSettings, separable: bool, ringing: float = 0.0
    ) -> "Grid":
        """The grid that holds as much of this binary's signal as the memory needs.

        If the model's harmonics are not ``separable``, they share one band that is long enough for
        all. ``ringing`` is extra time to leave on both sides of the merger, in total masses.
        """
        mass, first = binary.mass_seconds, inspiral_start(binary, settings)
        top, end = _MERGER_BAND_MF / mass, (RINGDOWN_MASSES + ringing) * mass
        steps = max(round(math.log(top / first, 2.2)), 0) if separable else 0
        starts = [first * (top / first) ** (n / max(steps, 1)) for n in range(steps, -1, -1)]

        def needed(start: float) -> float:
            lowest = _LENGTH_FROM * (start if separable else start / 2)
            chirp = lalsimulation.SimInspiralChirpTimeBound(
                lowest, *binary.masses, *binary.spins[2::3]
            )
            return max(chirp, ringing * mass) + end

        # Every length is a multiple of a unit that divides the data's duration. The bands' time
        # steps then divide it too, as ``transform`` requires.
        parts = settings.duration / needed(starts[0])
        unit = settings.duration / (math.floor(parts) if parts >= 4 else math.ceil(4 * parts))
        bands: list[Band] = []
        units, highest = 1, HIGHEST_MF / mass
        for start in starts:
            units *= scipy.fft.next_fast_len(math.ceil(needed(start) / (units * unit)))
            count = units * scipy.fft.next_fast_len(math.ceil(highest * unit))
            bands.append(Band(float(start), units * unit, count))
            highest = 2 * OVERLAP * start  # of the (4, 4) mode
        return cls(tuple(bands), end)

    @property
    def start(self) -> float:
        return self.bands[-1].start

    @property
    def spacing(self) -> float:
        return 1 / self.bands[-1].length

    @property
    def stop(self) -> float:
        return float(self.frequencies[-1])

    @cached_property
    def _bins_of(self) -> dict[Band, np.ndarray]:
        return {
            band: np.arange(math.ceil(max(band.start / 2, self.start) * band.length), band.count)
            * round(self.bands[-1].length / band.length)
            for band in self.bands[::-1]
        }

    @cached_property
    def bins(self) -> np.ndarray:
        """Every band's frequencies over ``spacing``, with the merger's last. Some repeat."""
        return np.concatenate([*self._bins_of.values()])

    @cached_property
    def frequencies(self) -> np.ndarray:
        return self.bins * self.spacing

    @cached_property
    def positions(self) -> dict[Band, slice]:
        """Each band's slice of ``bins`` and of ``frequencies``."""
        positions, first = {}, 0
        for band, bins in self._bins_of.items():
            positions[band], first = slice(first, first + len(bins)), first + len(bins)
        return positions

    def used_by(self, order: int, lowest: float, highest: float) -> BinSubset:
        """The bins, between two frequencies, at which the harmonic m' = ``order`` is needed."""
        lowest, top = lowest / self.spacing, highest / self.spacing
        # An earlier band's bins include the later band's, as far as it reaches.
        reaches = [order / 2 * OVERLAP * band.start / self.spacing for band in self.bands[-2::-1]]
        limits = [lowest, *(min(max(reach, lowest), top) for reach in reaches), top]
        parts = [
            bins[slice(*bins.searchsorted(limits[number : number + 2]))]
            for number, bins in enumerate(self._bins_of.values())
        ]
        merger = self.positions[self.bands[0]]
        count = merger.start + self.bins[merger].searchsorted(top)
        return BinSubset(np.concatenate(parts), self.bins[:count], self.spacing)

    def pick(self, series: np.ndarray) -> np.ndarray:
        """The values at the grid's frequencies, from a series at ``spacing`` from 0 Hz."""
        return picked(series, self.bins)


def picked(series: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """These bins of a series that is zero past its end."""
    return np.where(bins < series.shape[-1], series.take(bins, axis=-1, mode="clip"), 0)
