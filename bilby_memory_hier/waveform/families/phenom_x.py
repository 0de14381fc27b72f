"""The precessing IMRPhenomX models: XP, XPHM, XO4a and XPNR.

LAL redoes the precession for each of the 21 J-frame modes, and that is most of their cost. Two
modes of the (2, 2) harmonic give its three angles. Where the other harmonics share these, LAL is
asked only for their co-precessing modes. Where they do not, one J-frame mode of each is enough.
Asking for one mode at a time also honours the run's ``mode_array``, which
``SimInspiralChooseFDModes`` would read as a list of J-frame modes.
"""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import lal
import lalsimulation
import numpy as np

from ...core.errors import InputError
from ...core.radiation.harmonics import modes_up_to
from ...core.radiation.twist import (
    Known,
    OrbitalAxis,
    amplitudes_of,
    guided_axis,
    measured_axis,
    twisted,
    unwrapped,
)
from ..bands import Grid, Selection, is_face_on, picked, ringdown_ends
from ..binary import Binary
from ..emission import View, rise
from ..frequency_domain import FrequencyDomainFamily, Harmonic, ModeComparison, Spectra
from ..lal_versions import ModelChange, installed_version
from ..settings import WaveformSettings
from .j_frame import view_from_tilt

_HARMONICS = ((2, 2), (2, 1), (3, 3), (3, 2), (4, 4))
_SHARED_ANGLES_MF = 0.24
_LONGEST_DELAY, _RISE = 1.3, 0.2
# Below this (2, 2) frequency times the mass, a tuned model's harmonics share their angles too.
_INSPIRAL_MF = 0.012
# LAL's default for the higher modes until after the third observing run.
FIRST_RELEASE = dict(PhenomXHMReleaseVersion=122019)
_TUNED = dict(
    PhenomXPNRUseTunedAngles=1, PhenomXPNRUseTunedCoprec=1, PhenomXAntisymmetricWaveform=1
)
# What LAL sets, where the run has not, to turn IMRPhenomXPHM into each model.
_OPTIONS_OF: dict[str, dict[str, Any]] = {
    "IMRPhenomXP": {},
    "IMRPhenomXPHM": {},
    "IMRPhenomXO4a": _TUNED | FIRST_RELEASE,
    "IMRPhenomXPNR": dict(_TUNED | FIRST_RELEASE, PhenomXPrecVersion=330, PhenomXPFinalSpinMod=7),
}


_SPIN_TAYLOR_CHANGE = ModelChange(
    model="IMRPhenomXPHM-SpinTaylor",
    changed_in="6.2.0",
    lalsuite_before="lalsuite==7.25.1",
    lalsuite_after="lalsuite>=7.26,<8",
    rms=0.065,
    rms_by_mass=((80, 0.009), (140, 0.029), (250, 0.096), (400, 0.081)),
    optimal_miss=0.0022,
    matched_miss=0.28,
)
_XO4A_CHANGE = ModelChange(
    model="IMRPhenomXO4a",
    changed_in="6.1.0",
    lalsuite_before="lalsuite==7.24",
    lalsuite_after="lalsuite>=7.25.1,<8",
    rms=1.3,
    rms_by_mass=((80, 0.45), (140, 0.76), (250, 1.4), (400, 2.1)),
    optimal_miss=0.46,
    matched_miss=6.2,
)


class _Quadrupole(NamedTuple):
    """The (2, 2) harmonic at some frequencies: its axis, and its amplitudes at f and at -f."""

    frequencies: np.ndarray
    axis: OrbitalAxis
    amplitudes: np.ndarray


class PhenomX(FrequencyDomainFamily):
    approximants = tuple(_OPTIONS_OF)
    # Whether other harmonics may lean on the angles of (2, 2).
    _takes_shortcuts = True

    def __init__(self, settings: WaveformSettings) -> None:
        if not hasattr(lalsimulation, settings.approximant):
            raise InputError(
                f"{settings.approximant} is not in this lalsuite, whose lalsimulation is "
                f'{lalsimulation.__version__}. It needs 7.26: pip install "lalsuite>=7.26,<8".'
            )
        super().__init__(settings)

    @classmethod
    def earlier_defaults(cls, approximant: str) -> dict[str, Any]:
        return FIRST_RELEASE if approximant in ("IMRPhenomXPHM", "IMRPhenomXO4a") else {}

    @property
    def changes(self) -> tuple[ModelChange, ...]:
        if self.settings.approximant == "IMRPhenomXO4a":
            return (_XO4A_CHANGE,)
        return (_SPIN_TAYLOR_CHANGE,) if self._integrated and not self._tuned else ()

    @cached_property
    def _options(self) -> dict[str, Any]:
        given = {key: value for key, value in self.settings.options.items() if value is not None}
        return {**_OPTIONS_OF[self.settings.approximant], **given}

    @cached_property
    def _lookup(self) -> Any:
        return self.settings.lal_dictionary(**self._options)

    def _option(self, name: str) -> int:
        return int(getattr(lalsimulation, f"SimInspiralWaveformParamsLookup{name}")(self._lookup))

    @cached_property
    def _harmonics(self) -> list[tuple[int, int]]:
        if self.settings.approximant == "IMRPhenomXP":
            return [(2, 2)]
        chosen = lalsimulation.SimInspiralWaveformParamsLookupModeArray(self._lookup)
        active = lalsimulation.SimInspiralModeArrayIsModeActive
        return [mode for mode in _HARMONICS if chosen is None or active(chosen, *mode)]

    @cached_property
    def _tuned(self) -> bool:
        return bool(self._option("PhenomXPNRUseTunedAngles"))

    @cached_property
    def _integrated(self) -> bool:
        """Whether the angles come from integrating the spins (SpinTaylor)."""
        return self._option("PhenomXPrecVersion") > 300

    def _needs_even_spacing(self, ell: int, order: int) -> bool:
        """For the tuned models' antisymmetric phase, and for SpinTaylor's third angle, LAL
        differentiates or integrates from one frequency to the next."""
        if not self._tuned:
            return self._integrated
        # Before lalsuite 7.25, tuned angles at uneven frequencies crash the process.
        return (ell, order) == (2, 2) or installed_version() < (6, 1)

    def _companions(self, ell: int, order: int) -> list[tuple[int, int]]:
        """Harmonics of another l add nothing to a mode, but LAL sizes its integration by them."""
        return [(3, 2)] if order == 1 else []  # which fails for m' = 1 alone

    def _start(self, grid: Grid, order: int) -> float:
        """LAL tabulates its angles from here, and the table must reach the reference frequency."""
        lowest = min(grid.start, self.settings.spin_frequency) * max(order, 2) / 2
        return lowest // grid.spacing * grid.spacing

    def _dictionaries(self, **changes: Any) -> dict[tuple[int, int], Any]:
        options = {**self._options, "PhenomXHMThresholdMband": 0, **changes}
        return {
            mode: self.settings.lal_dictionary(
                **{**options, "mode_array": [mode, *self._companions(*mode)]}
            )
            for mode in _HARMONICS
        }

    @cached_property
    def _twisted(self) -> dict[tuple[int, int], Any]:
        return self._dictionaries()

    @cached_property
    def _quick(self) -> dict[tuple[int, int], Any]:
        """With angles that need no integration, and are the run's at the reference frequency."""
        return self._dictionaries(PhenomXPrecVersion=102) if self._integrated else self._twisted

    @cached_property
    def _untwisted(self) -> dict[tuple[int, int], Any]:
        angles = dict(PhenomXPrecVersion=102) if self._integrated else {}
        return self._dictionaries(PhenomXPHMPrecModes=1, **angles)

    def exact_twin(self, grid: Grid) -> "PhenomX":
        """Multibanding, and the grid that LAL integrates its angles on, can each cost several %."""
        exact = dict(PhenomXHMThresholdMband=0, PhenomXPHMThresholdMband=0)
        settings = replace(
            self.settings.without_gwsignal().with_options(**exact),
            duration=1 / grid.spacing,
            sampling_frequency=2 * grid.stop,
            maximum_frequency=grid.stop,
            minimum_frequency=self._start(grid, 2),
            reference_frequency=self.settings.spin_frequency,
        )
        return _ExactPhenomX(settings)

    def spectra(self, binary: Binary, grid: Grid) -> Spectra:
        if binary.masses[0] == binary.masses[1]:
            # At a tie, LAL exchanges the two spins for its polarisations but not for its modes.
            binary = replace(binary, spins=binary.spins[3:] + binary.spins[:3])
        modes = modes_up_to(max(self._harmonics)[0])
        ends, delay = ringdown_ends(binary), self._delay(binary, grid)
        used = {m: grid.used_by(m, delay * grid.start * m / 2, end) for m, end in ends.items()}
        # Shared angles are needed at twice the frequencies of (2, 1).
        reach = ends[2] if self._tuned else _SHARED_ANGLES_MF / binary.mass_seconds
        widest = grid.used_by(2, grid.start, reach)
        quadrupole, view = self._quadrupole(binary, grid, widest)
        third = self._third_angle(binary, grid, quadrupole)
        harmonics = []
        for ell, order in self._harmonics:
            chosen = used[order]
            if (ell, order) == (2, 2):
                amplitudes = widest.spread(quadrupole.amplitudes)
                axis = quadrupole.axis.take(widest.nearest)
            elif third is not None:
                alike = chosen.grid_frequencies * (2 / order)
                axis = quadrupole.axis.at(alike, quadrupole.frequencies)
                own = self._sequence(binary, chosen.frequencies, self._untwisted, ell, order)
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
        """How many times higher than (2, 2) the weaker harmonics start.

        For each call, a tuned model tabulates its angles at a spacing that goes as the square of
        the start. Below both the band and the reference frequency, weak harmonics hardly count.
        """
        if not (self._tuned and self._takes_shortcuts) or is_face_on(binary):
            return 1.0
        latest = min(self.settings.spin_frequency, self.settings.lowest_resolved_frequency)
        return min(max(latest / grid.start, 1.0), _LONGEST_DELAY)

    def _quadrupole(
        self, binary: Binary, grid: Grid, chosen: Selection
    ) -> tuple[_Quadrupole, View | None]:
        """The (2, 2) harmonic and, for a tuned model, the observer that its tilt implies."""
        bins, reference = chosen.bins, self.settings.spin_frequency
        if self._tuned:
            first = max(
                int(reference / grid.spacing) - 1, round(self._start(grid, 2) / grid.spacing) + 1
            )
            bins = np.append(bins, first + np.arange(4))
        known = self._modes(binary, grid, bins, 2, 2, -2, -1)
        if self._tuned and np.any(known[-2].any(axis=0) != known[-2].all(axis=0)):
            # Exactly along or against J, these two modes see one side only. With an
            # antisymmetric part, the other side does not follow from it.
            known |= self._modes(binary, grid, bins, 2, 2, 2)
        axis, count, view = measured_axis(known, 2, 2), len(chosen.bins), None
        amplitudes = amplitudes_of(known, axis, 2, 2)[:, :count]
        if self._tuned:
            tilts = 2 * np.arctan2(axis.sine[count:], axis.cosine[count:])
            cubic = np.polyfit(bins[count:] - reference / grid.spacing, tilts, 3)
            view, axis = view_from_tilt(binary, cubic[-1]), axis.take(np.arange(count))
        return _Quadrupole(chosen.frequencies, axis, amplitudes), view

    def _third_angle(
        self, binary: Binary, grid: Grid, quadrupole: _Quadrupole
    ) -> np.ndarray | None:
        """``alpha - epsilon`` at the quadrupole's frequencies. None if others cannot share it."""
        if self._tuned or not self._takes_shortcuts or self._harmonics == [(2, 2)]:
            return None
        frequencies, axis, amplitudes = quadrupole
        ratio = amplitudes[0] * axis.turn.conj() ** 2
        own = self._sequence(binary, frequencies, self._untwisted, 2, 2)[0]
        # Integrated angles may change the final spin, and with it the co-precessing modes.
        if not np.all(np.abs(np.abs(ratio) - np.abs(own)) < 1e-6 * np.abs(own)):
            return None
        if (doubled := unwrapped(np.angle(ratio * own.conj()))) is None:
            return None
        # That leaves a half turn open, which an odd harmonic settles at one frequency.
        at, dictionaries = self.settings.spin_frequency, self._quick
        if not frequencies[0] <= at <= frequencies[-1]:
            at, dictionaries = frequencies[0], self._twisted
        pair = 1.5 * np.array([min(at, self.settings.spin_frequency), at, 1.01 * at])
        known = {-3: self._sequence(binary, pair, dictionaries, 3, 3)[:, 1:2]}
        there = axis.at(np.array([at]), frequencies)
        found = amplitudes_of(known, there, 3, 3).item() * there.turn.item() ** -3
        expected = self._sequence(binary, pair, self._untwisted, 3, 3)[0, 1]
        expected *= np.exp(1.5j * np.interp(at, frequencies, doubled))
        for half_turns in (0, 1):
            if abs(found - (-1) ** half_turns * expected) < 0.3 * abs(expected):
                return doubled / 2 + half_turns * math.pi
        return None

    def _separate(
        self,
        binary: Binary,
        grid: Grid,
        chosen: Selection,
        quadrupole: _Quadrupole,
        ell: int,
        order: int,
    ) -> tuple[np.ndarray, OrbitalAxis]:
        """A harmonic's amplitude and axis, from its own J-frame modes."""
        known, axis = self._modes(binary, grid, chosen.bins, ell, order, -ell), None
        if self._takes_shortcuts:
            alike = chosen.frequencies * (2 / order)
            guide = quadrupole.axis.at(alike, quadrupole.frequencies)
            shared = int(alike.searchsorted(_INSPIRAL_MF / binary.mass_seconds))
            axis = guided_axis(known[-ell], ell, order, guide, shared)
        if axis is None:
            known |= self._modes(binary, grid, chosen.bins, ell, order, 1 - ell)
            axis = measured_axis(known, ell, order)
        return amplitudes_of(known, axis, ell, order), axis

    def _modes(
        self, binary: Binary, grid: Grid, bins: np.ndarray, ell: int, order: int, *ms: int
    ) -> Known:
        """One harmonic's share of some J-frame modes, at these multiples of the grid's spacing."""
        start = self._start(grid, order)
        if not self._needs_even_spacing(ell, order):
            if self._tuned:
                start = min(
                    bins[0] * grid.spacing, self.settings.spin_frequency * max(order, 2) / 2
                )
            frequencies = np.append(start - grid.spacing / 2, bins * grid.spacing)
            return {
                m: self._sequence(binary, frequencies, self._twisted, ell, order, m)[:, 1:]
                for m in ms
            }
        # LAL may leave the last frequency of a series empty.
        span = grid.spacing, start, (bins.max() + 1) * grid.spacing
        given = *_source(binary), *span, self.settings.spin_frequency, self._twisted[ell, order]
        call = lalsimulation.SimIMRPhenomXPHMOneMode
        return {m: _finite(picked(_sides(call(ell, m, *given)), bins)) for m in ms}

    def _sequence(
        self,
        binary: Binary,
        frequencies: np.ndarray,
        dictionaries: dict[tuple[int, int], Any],
        ell: int,
        order: int,
        m: int | None = None,
    ) -> np.ndarray:
        """A mode at any frequencies. It is the harmonic's strongest, m = -m', unless given."""
        vector = lal.CreateREAL8Vector(len(frequencies))
        vector.data = frequencies
        sides = lalsimulation.SimIMRPhenomXPHMFrequencySequenceOneMode(
            vector, ell, -order if m is None else m, *_source(binary),
            self.settings.spin_frequency, dictionaries[ell, order],
        )  # fmt: skip
        return _finite(_sides(sides))

    @cached_property
    def _frame_dictionaries(self) -> list[Any]:
        # LAL's frame routine reads unset memory for integrated angles. They have the frame of
        # version 102, or of 223, which LAL falls back on when the integration fails.
        versions = [102, 223] if self._integrated else [self._option("PhenomXPrecVersion")]
        untuned = dict.fromkeys([*_TUNED, "PhenomXPFinalSpinMod"], 0)
        return [self.settings.lal_dictionary(**untuned, PhenomXPrecVersion=v) for v in versions]

    def view(self, binary: Binary, comparison: ModeComparison) -> View:
        if comparison.suggested is not None:
            return comparison.suggested
        views = []
        for dictionary in self._frame_dictionaries:
            frame = lalsimulation.SimIMRPhenomXPCalculateModelParametersFromSourceFrame(
                *binary.masses, self.settings.spin_frequency, binary.phase, binary.inclination,
                *binary.spins, dictionary,
            )  # fmt: skip
            views.append(View(theta=frame[3], phi=0.0, zeta=frame[6]))
        return views[0] if len(views) == 1 else min(views, key=comparison.difference)


class _ExactPhenomX(PhenomX):
    """Every call to LAL sets the precession up just as the polarisations do."""

    _takes_shortcuts = False

    def view(self, binary: Binary, comparison: ModeComparison) -> View:
        """A tuned model's view is refined against the waveform, which has no multibanding here."""
        view = super().view(binary, comparison)
        if not self._tuned:
            return view
        return min(view, comparison.best_view(view), key=comparison.difference)

    def _needs_even_spacing(self, ell: int, order: int) -> bool:
        return True

    def _companions(self, ell: int, order: int) -> list[tuple[int, int]]:
        return [mode for mode in self._harmonics if mode[0] != ell] or super()._companions(
            ell, order
        )

    def _start(self, grid: Grid, order: int) -> float:
        return self.settings.minimum_frequency


def _source(binary: Binary) -> tuple[float, ...]:
    return *binary.masses, *binary.spins, binary.distance, binary.inclination, binary.phase


def _finite(values: np.ndarray) -> np.ndarray:
    """IMRPhenomTPHM turns GSL's errors off for the whole process. They then show only as NaNs."""
    if not np.isfinite(values.sum()):
        raise RuntimeError("they are not finite")
    return values


def _sides(series: list) -> np.ndarray:
    return np.array([side.data.data for side in series])
