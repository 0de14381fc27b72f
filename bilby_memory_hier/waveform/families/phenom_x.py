"""The precessing IMRPhenomX models: XP, XPHM, XO4a and XPNR.

LAL redoes the precession for each of the 21 J-frame modes. Two modes of a co-precessing harmonic
fix all its others, so six calls are enough when the harmonics share their angles, and ten when
they do not. Asking for one mode at a time also honours the run's ``mode_array``, which
``SimInspiralChooseFDModes`` would read as a list of J-frame modes.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import lal
import lalsimulation
import numpy as np

from ...core.radiation.harmonics import modes_up_to
from ...core.radiation.twist import Known, measured_axis, twisted
from ..bands import Grid
from ..binary import Binary
from ..emission import View
from ..frequency_domain import FrequencyDomainFamily, Harmonic, ModeComparison, Spectra

_HARMONICS = ((2, 2), (2, 1), (3, 3), (3, 2), (4, 4))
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


class PhenomX(FrequencyDomainFamily):
    approximants = tuple(_OPTIONS_OF)

    @classmethod
    def earlier_defaults(cls, approximant: str) -> dict[str, Any]:
        return FIRST_RELEASE if approximant in ("IMRPhenomXPHM", "IMRPhenomXO4a") else {}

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

    @property
    def _shares_angles(self) -> bool:
        return not self._tuned

    def _needs_even_spacing(self, ell: int, order: int) -> bool:
        """For the tuned models' antisymmetric phase, and for SpinTaylor's third angle, LAL
        differentiates or integrates from one frequency to the next."""
        return (ell, order) == (2, 2) if self._tuned else self._integrated

    def _companions(self, ell: int, order: int) -> list[tuple[int, int]]:
        """Harmonics of another l add nothing to a mode, but LAL sizes its integration by them."""
        return [(3, 2)] if order == 1 else []  # which fails for m' = 1 alone

    def _start(self, grid: Grid, order: int) -> float:
        """LAL tabulates its angles from here, and the table must reach the reference frequency."""
        lowest = min(grid.start, self.settings.spin_frequency) * max(order, 2) / 2
        return lowest // grid.spacing * grid.spacing

    @cached_property
    def _dictionaries(self) -> dict[tuple[int, int], Any]:
        options = {**self._options, "PhenomXHMThresholdMband": 0}
        return {
            mode: self.settings.lal_dictionary(
                **{**options, "mode_array": [mode, *self._companions(*mode)]}
            )
            for mode in _HARMONICS
        }

    def exact_twin(self, grid: Grid) -> "PhenomX":
        """Multibanding, and the grid that LAL integrates its angles on, can each cost several %."""
        settings = replace(
            self.settings.with_options(PhenomXHMThresholdMband=0, PhenomXPHMThresholdMband=0),
            duration=1 / grid.spacing,
            sampling_frequency=2 * grid.stop,
            maximum_frequency=grid.stop,
            minimum_frequency=self._start(grid, 2),
            reference_frequency=self.settings.spin_frequency,
        )
        return _ExactPhenomX(settings)

    def spectra(self, binary: Binary, grid: Grid) -> Spectra:
        modes = modes_up_to(max(self._harmonics)[0])
        quadrupole = self._modes(binary, grid, 2, 2, -2, -1)
        if self._tuned and np.any(quadrupole[-2].any(axis=0) != quadrupole[-2].all(axis=0)):
            # Exactly along or against J, these two modes see one side only. With an
            # antisymmetric part, the other side does not follow from it.
            quadrupole |= self._modes(binary, grid, 2, 2, 2)
        shared_axis = measured_axis(quadrupole, 2, 2)
        harmonics = []
        for ell, order in self._harmonics:
            if (ell, order) == (2, 2):
                known, axis = quadrupole, shared_axis
            elif self._shares_angles:
                known = self._modes(binary, grid, ell, order, -order)
                axis = shared_axis.at(
                    2 / order, grid.frequencies, np.abs(quadrupole[-2]).sum(axis=0) > 0
                )
            else:
                known = self._modes(binary, grid, ell, order, -ell, 1 - ell)
                axis = measured_axis(known, ell, order)
            values = twisted(known, axis, ell, order)
            if order == 1 and binary.masses[0] == binary.masses[1]:
                values = -values  # at a tie, LAL's modes and polarisations differ in this sign
            harmonics.append(Harmonic(order, modes.index((ell, -ell)), values))
        return Spectra(modes, harmonics)

    def _modes(self, binary: Binary, grid: Grid, ell: int, order: int, *ms: int) -> Known:
        source = (*binary.masses, *binary.spins, binary.distance, binary.inclination, binary.phase)
        common = (self.settings.spin_frequency, self._dictionaries[ell, order])
        start, used = self._start(grid, order), grid.used_by(order, binary)
        if self._needs_even_spacing(ell, order):
            span = (grid.spacing, start, grid.frequencies[used[-1]])
            call = lalsimulation.SimIMRPhenomXPHMOneMode
            return {m: grid.pick(_sides(call(ell, m, *source, *span, *common))) for m in ms}
        frequencies = lal.CreateREAL8Vector(len(used) + 1)
        frequencies.data = np.append(start - grid.spacing / 2, grid.frequencies[used])
        call = lalsimulation.SimIMRPhenomXPHMFrequencySequenceOneMode
        known = {m: np.zeros((2, len(grid.frequencies)), dtype=complex) for m in ms}
        for m, values in known.items():
            values[:, used] = _sides(call(frequencies, ell, m, *source, *common))[:, 1:]
        return known

    @cached_property
    def _frame_dictionaries(self) -> list[Any]:
        # LAL's frame routine reads unset memory for integrated angles. They have the frame of
        # version 102, or of 223, which LAL falls back on when the integration fails.
        versions = [102, 223] if self._integrated else [self._option("PhenomXPrecVersion")]
        untuned = dict.fromkeys([*_TUNED, "PhenomXPFinalSpinMod"], 0)
        return [self.settings.lal_dictionary(**untuned, PhenomXPrecVersion=v) for v in versions]

    def view(self, binary: Binary, comparison: ModeComparison) -> View:
        views = []
        for dictionary in self._frame_dictionaries:
            frame = lalsimulation.SimIMRPhenomXPCalculateModelParametersFromSourceFrame(
                *binary.masses, self.settings.spin_frequency, binary.phase, binary.inclination,
                *binary.spins, dictionary,
            )  # fmt: skip
            views.append(View(theta=frame[3], phi=0.0, zeta=frame[6]))
            if self._tuned:
                return comparison.best_view(views[0])  # LAL does not say where J moved to
        if len(views) == 1:
            return views[0]
        return min(views, key=comparison.difference)


class _ExactPhenomX(PhenomX):
    """Every call to LAL sets the precession up just as the polarisations do."""

    _shares_angles = False

    def _needs_even_spacing(self, ell: int, order: int) -> bool:
        return True

    def _companions(self, ell: int, order: int) -> list[tuple[int, int]]:
        return [mode for mode in self._harmonics if mode[0] != ell] or super()._companions(
            ell, order
        )

    def _start(self, grid: Grid, order: int) -> float:
        return self.settings.minimum_frequency


def _sides(series: list) -> np.ndarray:
    return np.array([side.data.data for side in series])
