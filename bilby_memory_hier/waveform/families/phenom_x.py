"""The precessing IMRPhenomX models: XP, XPHM, XO4a and XPNR.

LAL redoes the precession for each of the 21 J-frame modes, and that is most of their cost. Two
modes of the (2, 2) harmonic give its three angles. Where the other harmonics share these, LAL is
asked only for their co-precessing modes. Where they do not, one J-frame mode of each is enough.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import lalsimulation
import numpy as np

from ...core.errors import InputError
from ...core.radiation.harmonics import modes_up_to
from ...core.radiation.twist import (
    OrbitalAxis,
    amplitudes_of,
    guided_axis,
    measured_axis,
    twisted,
    unwrapped,
)
from ..bands import BinSubset, Grid, is_face_on, ringdown_ends
from ..binary import Binary
from ..emission import View, rise
from ..frequency_domain import FrequencyDomainFamily, Harmonic, ModeComparison, Spectra
from ..lal_versions import ModelChange
from ..settings import WaveformSettings
from .phenom_x_calls import FIRST_RELEASE, NO_MULTIBANDING, OPTIONS_OF, ExactModeCalls, ModeCalls
from .phenom_x_frame import view_from_tilt

# The frequency, times the total mass, up to which the shared precession angles are measured.
_SHARED_ANGLES_MF = 0.24
# A "tuned" model (XO4a, XPNR) has angles calibrated to numerical relativity. Its weaker harmonics
# start at up to this multiple of their usual frequency, with a taper of this fractional width.
_LONGEST_DELAY, _RISE = 1.4, 0.2
# Below this (2, 2) frequency times the mass, a tuned model's harmonics share their angles too.
_INSPIRAL_MF = 0.012

_SPIN_TAYLOR_CHANGE = ModelChange(
    model="IMRPhenomXPHM-SpinTaylor",
    changed_in="6.2.0",
    lalsuite_before="lalsuite==7.25.1",
    lalsuite_after="lalsuite>=7.26,<8",
    rms=0.065,
    rms_by_mass=((80, 0.009), (140, 0.029), (250, 0.096), (400, 0.081)),
)
_XO4A_CHANGE = ModelChange(
    model="IMRPhenomXO4a",
    changed_in="6.1.0",
    lalsuite_before="lalsuite==7.24",
    lalsuite_after="lalsuite>=7.25.1,<8",
    rms=1.3,
    rms_by_mass=((80, 0.45), (140, 0.76), (250, 1.4), (400, 2.1)),
)


class _Quadrupole(NamedTuple):
    """The (2, 2) harmonic at some frequencies: its axis, and its amplitudes at f and at -f."""

    frequencies: np.ndarray
    axis: OrbitalAxis
    amplitudes: np.ndarray


class PhenomX(FrequencyDomainFamily):
    approximants = tuple(OPTIONS_OF)
    # Whether the other harmonics may reuse the precession angles of (2, 2).
    _takes_shortcuts = True
    _calls: type[ModeCalls] = ModeCalls

    def __init__(self, settings: WaveformSettings) -> None:
        if not hasattr(lalsimulation, settings.approximant):
            raise InputError(
                f"{settings.approximant} is not in this lalsuite, whose lalsimulation is "
                f'{lalsimulation.__version__}. It needs 7.26: pip install "lalsuite>=7.26,<8".'
            )
        super().__init__(settings)
        self._lal = self._calls(settings)

    @classmethod
    def earlier_defaults(cls, approximant: str) -> dict[str, Any]:
        return FIRST_RELEASE if approximant in ("IMRPhenomXPHM", "IMRPhenomXO4a") else {}

    @property
    def changes(self) -> tuple[ModelChange, ...]:
        if self.settings.approximant == "IMRPhenomXO4a":
            return (_XO4A_CHANGE,)
        return (_SPIN_TAYLOR_CHANGE,) if self._lal.integrated and not self._lal.tuned else ()

    def exact_twin(self, grid: Grid) -> "PhenomX":
        """The model without multibanding, and with its angles integrated on the memory's grid.

        Either can make LAL's modes differ from its polarisations by several per cent.
        """
        settings = replace(
            self.settings.without_gwsignal().with_options(**NO_MULTIBANDING),
            duration=1 / grid.spacing,
            sampling_frequency=2 * grid.stop,
            maximum_frequency=grid.stop,
            minimum_frequency=self._lal.start(grid, 2),
            reference_frequency=self.settings.spin_frequency,
        )
        return _ExactPhenomX(settings)

    def spectra(self, binary: Binary, grid: Grid) -> Spectra:
        if binary.masses[0] == binary.masses[1]:
            # At a tie, LAL exchanges the two spins for its polarisations but not for its modes.
            binary = replace(binary, spins=binary.spins[3:] + binary.spins[:3])
        modes = modes_up_to(max(self._lal.harmonics)[0])
        ends, delay = ringdown_ends(binary), self._delay(binary, grid)
        used = {m: grid.used_by(m, delay * grid.start * m / 2, end) for m, end in ends.items()}
        # Shared angles are needed at twice the frequencies of (2, 1).
        reach = ends[2] if self._lal.tuned else _SHARED_ANGLES_MF / binary.mass_seconds
        widest = grid.used_by(2, grid.start, reach)
        quadrupole, view = self._quadrupole(binary, grid, widest)
        third = self._third_angle(binary, grid, quadrupole)
        harmonics = []
        for ell, order in self._lal.harmonics:
            chosen = used[order]
            if (ell, order) == (2, 2):
                amplitudes = widest.spread(quadrupole.amplitudes)
                axis = quadrupole.axis.take(widest.nearest)
            elif third is not None:
                alike = chosen.grid_frequencies * (2 / order)
                axis = quadrupole.axis.at(alike, quadrupole.frequencies)
                own = self._lal.at_frequencies(
                    binary, chosen.frequencies, self._lal.untwisted, ell, order
                )
                phase = np.exp(1j * order * np.interp(alike, quadrupole.frequencies, third))
                amplitudes = chosen.spread(own[:1]) * (phase * axis.turn**order)
            else:
                amplitudes, axis = self._separate(binary, grid, chosen, quadrupole, ell, order)
                if delay > 1:
                    amplitudes *= rise((chosen.frequencies / chosen.frequencies[0] - 1) / _RISE)
                amplitudes, axis = chosen.spread(amplitudes), axis.take(chosen.nearest)
            values = twisted(amplitudes, axis, ell, order)
            harmonics.append(Harmonic(order, modes.index((ell, -ell)), values))
        return Spectra(
            modes, harmonics, view, whole_from=(delay > 1) * used[4].frequencies[0] * (1 + _RISE)
        )

    def _delay(self, binary: Binary, grid: Grid) -> float:
        """The factor by which the weaker harmonics' start frequency is raised, to save time.

        For each call, a tuned model tabulates its angles at a spacing that goes as the square of
        the start frequency. Below both the band and the reference frequency, weak harmonics hardly
        contribute.
        """
        if not (self._lal.tuned and self._takes_shortcuts) or is_face_on(binary):
            return 1.0
        latest = min(self.settings.spin_frequency, self.settings.lowest_resolved_frequency)
        return min(max(latest / grid.start, 1.0), _LONGEST_DELAY)

    def _quadrupole(
        self, binary: Binary, grid: Grid, chosen: BinSubset
    ) -> tuple[_Quadrupole, View | None]:
        """The (2, 2) harmonic and, for a tuned model, the observer's direction in its frame."""
        bins, reference = chosen.bins, self.settings.spin_frequency
        if self._lal.tuned:
            first = max(
                int(reference / grid.spacing) - 1,
                round(self._lal.start(grid, 2) / grid.spacing) + 1,
            )
            bins = np.append(bins, first + np.arange(4))
        known = self._lal.on_grid(binary, grid, bins, 2, 2, -2, -1)
        if self._lal.tuned and np.any(known[-2].any(axis=0) != known[-2].all(axis=0)):
            # If the orbital axis is exactly along or against J, these two modes are zero at either
            # f or -f. With an antisymmetric part, one side does not give the other.
            known |= self._lal.on_grid(binary, grid, bins, 2, 2, 2)
        axis, count, view = measured_axis(known, 2, 2), len(chosen.bins), None
        amplitudes = amplitudes_of(known, axis, 2, 2)[:, :count]
        if self._lal.tuned:
            tilts = 2 * np.arctan2(axis.sine[count:], axis.cosine[count:])
            cubic = np.polyfit(bins[count:] - reference / grid.spacing, tilts, 3)
            view, axis = view_from_tilt(binary, cubic[-1]), axis.take(np.arange(count))
        return _Quadrupole(chosen.frequencies, axis, amplitudes), view

    def _third_angle(
        self, binary: Binary, grid: Grid, quadrupole: _Quadrupole
    ) -> np.ndarray | None:
        """The Euler angle ``alpha - epsilon`` at the (2, 2) harmonic's frequencies.

        It is the phase between the twisted and the co-precessing (2, 2) mode. Returns None if the
        other harmonics cannot be built from it.
        """
        if self._lal.tuned or not self._takes_shortcuts or self._lal.harmonics == [(2, 2)]:
            return None
        frequencies, axis, amplitudes = quadrupole
        ratio = amplitudes[0] * axis.turn.conj() ** 2
        own = self._lal.at_frequencies(binary, frequencies, self._lal.untwisted, 2, 2)[0]
        # Integrated angles may change the final spin, and with it the co-precessing modes.
        if not np.all(np.abs(np.abs(ratio) - np.abs(own)) < 1e-6 * np.abs(own)):
            return None
        if (doubled := unwrapped(np.angle(ratio * own.conj()))) is None:
            return None
        # The (2, 2) mode gives the angle only up to pi. The (3, 3) mode, at one frequency, decides.
        at, dictionaries = self.settings.spin_frequency, self._lal.quick
        if not frequencies[0] <= at <= frequencies[-1]:
            at, dictionaries = frequencies[0], self._lal.twisted
        pair = 1.5 * np.array([min(at, self.settings.spin_frequency), at, 1.01 * at])
        known = {-3: self._lal.at_frequencies(binary, pair, dictionaries, 3, 3)[:, 1:2]}
        there = axis.at(np.array([at]), frequencies)
        found = amplitudes_of(known, there, 3, 3).item() * there.turn.item() ** -3
        expected = self._lal.at_frequencies(binary, pair, self._lal.untwisted, 3, 3)[0, 1]
        expected *= np.exp(1.5j * np.interp(at, frequencies, doubled))
        for half_turns in (0, 1):
            if abs(found - (-1) ** half_turns * expected) < 0.3 * abs(expected):
                return doubled / 2 + half_turns * math.pi
        return None

    def _separate(
        self,
        binary: Binary,
        grid: Grid,
        chosen: BinSubset,
        quadrupole: _Quadrupole,
        ell: int,
        order: int,
    ) -> tuple[np.ndarray, OrbitalAxis]:
        """A harmonic's amplitude and axis, from its own J-frame modes."""
        known, axis = self._lal.on_grid(binary, grid, chosen.bins, ell, order, -ell), None
        if self._takes_shortcuts:
            alike = chosen.frequencies * (2 / order)
            guide = quadrupole.axis.at(alike, quadrupole.frequencies)
            shared = int(alike.searchsorted(_INSPIRAL_MF / binary.mass_seconds))
            axis = guided_axis(known[-ell], ell, order, guide, shared)
        if axis is None:
            known |= self._lal.on_grid(binary, grid, chosen.bins, ell, order, 1 - ell)
            axis = measured_axis(known, ell, order)
        return amplitudes_of(known, axis, ell, order), axis

    def view(self, binary: Binary, comparison: ModeComparison) -> View:
        if comparison.suggested is not None:
            return comparison.suggested
        views = self._lal.views(binary)
        return views[0] if len(views) == 1 else min(views, key=comparison.difference)


class _ExactPhenomX(PhenomX):
    """The model without shortcuts, for a sample that misses the frame check with them."""

    _takes_shortcuts = False
    _calls = ExactModeCalls

    def view(self, binary: Binary, comparison: ModeComparison) -> View:
        """A tuned model's view is refined against the waveform, which has no multibanding here."""
        view = super().view(binary, comparison)
        if not self._lal.tuned:
            return view
        return min(view, comparison.best_view(view), key=comparison.difference)
