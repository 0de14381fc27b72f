"""How LAL is asked for one mode of one harmonic of a precessing IMRPhenomX model.

Asking for one mode at a time honours the run's ``mode_array``, which ``SimInspiralChooseFDModes``
would read as a list of J-frame modes.
"""

from functools import cached_property
from typing import Any

import lal
import lalsimulation
import numpy as np

from ...core.radiation.twist import Known
from ..bands import Grid, picked
from ..binary import Binary
from ..emission import View
from ..settings import WaveformSettings

_HARMONICS = ((2, 2), (2, 1), (3, 3), (3, 2), (4, 4))
# LAL's default for the higher modes until after the third observing run.
FIRST_RELEASE = dict(PhenomXHMReleaseVersion=122019)
NO_MULTIBANDING = dict(PhenomXHMThresholdMband=0, PhenomXPHMThresholdMband=0)
_TUNED = dict(
    PhenomXPNRUseTunedAngles=1, PhenomXPNRUseTunedCoprec=1, PhenomXAntisymmetricWaveform=1
)
# What LAL sets, where the run has not, to turn IMRPhenomXPHM into each model.
OPTIONS_OF: dict[str, dict[str, Any]] = {
    "IMRPhenomXP": {},
    "IMRPhenomXPHM": {},
    "IMRPhenomXO4a": _TUNED | FIRST_RELEASE,
    "IMRPhenomXPNR": dict(_TUNED | FIRST_RELEASE, PhenomXPrecVersion=330, PhenomXPFinalSpinMod=7),
}


class ModeCalls:
    """LAL's dictionaries for one run, and the cheapest calls that give its modes."""

    def __init__(self, settings: WaveformSettings) -> None:
        self.settings = settings

    @cached_property
    def _options(self) -> dict[str, Any]:
        given = {key: value for key, value in self.settings.options.items() if value is not None}
        return {**OPTIONS_OF[self.settings.approximant], **given}

    @cached_property
    def _lookup(self) -> Any:
        return self.settings.lal_dictionary(**self._options)

    def _option(self, name: str) -> int:
        return int(getattr(lalsimulation, f"SimInspiralWaveformParamsLookup{name}")(self._lookup))

    @cached_property
    def harmonics(self) -> list[tuple[int, int]]:
        """The co-precessing modes (l, m') that the run uses."""
        if self.settings.approximant == "IMRPhenomXP":
            return [(2, 2)]
        chosen = lalsimulation.SimInspiralWaveformParamsLookupModeArray(self._lookup)
        active = lalsimulation.SimInspiralModeArrayIsModeActive
        return [mode for mode in _HARMONICS if chosen is None or active(chosen, *mode)]

    @cached_property
    def tuned(self) -> bool:
        """Whether the angles are calibrated to numerical relativity, as in XO4a and XPNR."""
        return bool(self._option("PhenomXPNRUseTunedAngles"))

    @cached_property
    def integrated(self) -> bool:
        """Whether the angles come from integrating the spins (SpinTaylor)."""
        return self._option("PhenomXPrecVersion") > 300

    def _needs_even_spacing(self, ell: int, order: int) -> bool:
        """Whether LAL must be asked for this harmonic at evenly spaced frequencies.

        It differentiates or integrates from one frequency to the next for the tuned models'
        antisymmetric phase, and for SpinTaylor's third angle.
        """
        return (ell, order) == (2, 2) if self.tuned else self.integrated

    def _companions(self, ell: int, order: int) -> list[tuple[int, int]]:
        """Other harmonics to put in the ``mode_array`` beside this one.

        One of another l adds nothing to the mode, but LAL sets the range over which it integrates
        the angles from the harmonics listed. That fails for m' = 1 alone.
        """
        return [(3, 2)] if order == 1 else []

    def start(self, grid: Grid, order: int) -> float:
        """The lowest frequency to ask for: LAL's table of angles must include the reference one."""
        lowest = min(grid.start, self.settings.spin_frequency) * max(order, 2) / 2
        return lowest // grid.spacing * grid.spacing

    def _dictionaries(self, **changes: Any) -> dict[tuple[int, int], Any]:
        # Before lalsuite 7.26, tuned angles with multibanding crash at uneven frequencies.
        options = {**self._options, **NO_MULTIBANDING, **changes}
        return {
            mode: self.settings.lal_dictionary(
                **{**options, "mode_array": [mode, *self._companions(*mode)]}
            )
            for mode in _HARMONICS
        }

    @cached_property
    def twisted(self) -> dict[tuple[int, int], Any]:
        """For each harmonic, the dictionary that gives its share of the J-frame modes."""
        return self._dictionaries()

    @cached_property
    def quick(self) -> dict[tuple[int, int], Any]:
        """As `twisted`, with closed-form angles that equal the run's at the reference frequency."""
        return self._dictionaries(PhenomXPrecVersion=102) if self.integrated else self.twisted

    @cached_property
    def untwisted(self) -> dict[tuple[int, int], Any]:
        """The dictionaries that give the co-precessing modes."""
        angles = dict(PhenomXPrecVersion=102) if self.integrated else {}
        return self._dictionaries(PhenomXPHMPrecModes=1, **angles)

    def on_grid(
        self, binary: Binary, grid: Grid, bins: np.ndarray, ell: int, order: int, *ms: int
    ) -> Known:
        """One harmonic's share of some J-frame modes, at these multiples of the grid's spacing."""
        start = self.start(grid, order)
        if not self._needs_even_spacing(ell, order):
            if self.tuned:
                start = min(
                    bins[0] * grid.spacing, self.settings.spin_frequency * max(order, 2) / 2
                )
            frequencies = np.append(start - grid.spacing / 2, bins * grid.spacing)
            return {
                m: self.at_frequencies(binary, frequencies, self.twisted, ell, order, m)[:, 1:]
                for m in ms
            }
        # LAL may leave the last frequency of a series empty.
        span = grid.spacing, start, (bins.max() + 1) * grid.spacing
        given = *_source(binary), *span, self.settings.spin_frequency, self.twisted[ell, order]
        call = lalsimulation.SimIMRPhenomXPHMOneMode
        return {m: _finite(picked(_sides(call(ell, m, *given)), bins)) for m in ms}

    def at_frequencies(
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
        versions = [102, 223] if self.integrated else [self._option("PhenomXPrecVersion")]
        untuned = dict.fromkeys([*_TUNED, "PhenomXPFinalSpinMod"], 0)
        return [self.settings.lal_dictionary(**untuned, PhenomXPrecVersion=v) for v in versions]

    def views(self, binary: Binary) -> list[View]:
        """The observer in each J frame that LAL may have used, before any tuning moves it."""
        views = []
        for dictionary in self._frame_dictionaries:
            frame = lalsimulation.SimIMRPhenomXPCalculateModelParametersFromSourceFrame(
                *binary.masses, self.settings.spin_frequency, binary.phase, binary.inclination,
                *binary.spins, dictionary,
            )  # fmt: skip
            views.append(View(theta=frame[3], phi=0.0, zeta=frame[6]))
        return views


class ExactModeCalls(ModeCalls):
    """Slower calls, each of which sets the precession up exactly as the polarisations do."""

    def _needs_even_spacing(self, ell: int, order: int) -> bool:
        return True

    def _companions(self, ell: int, order: int) -> list[tuple[int, int]]:
        others = [mode for mode in self.harmonics if mode[0] != ell]
        return others or super()._companions(ell, order)

    def start(self, grid: Grid, order: int) -> float:
        return self.settings.minimum_frequency


def _source(binary: Binary) -> tuple[float, ...]:
    return *binary.masses, *binary.spins, binary.distance, binary.inclination, binary.phase


def _finite(values: np.ndarray) -> np.ndarray:
    """Raise on NaNs, the only sign of a GSL error once IMRPhenomTPHM has turned those off."""
    if not np.isfinite(values.sum()):
        raise RuntimeError("they are not finite")
    return values


def _sides(series: list) -> np.ndarray:
    return np.array([side.data.data for side in series])
