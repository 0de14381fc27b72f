"""Models whose modes come from ``SimInspiralChooseTDModes``."""

import math

import lal
import lalsimulation
import numpy as np

from ..binary import Binary
from ..family import linked_modes
from ..settings import WaveformSettings
from ..time_domain import ModeSeries, TimeDomainFamily

_L_MAX = 5
# Where the in-plane spins sum to less than this, LAL's IMRPhenomTPHM waveform is IMRPhenomTHM's.
_LEAST_PRECESSING_SPIN = 1e-8


class LalTimeDomain(TimeDomainFamily):
    approximants: tuple[str, ...] = ("IMRPhenomTHM", "IMRPhenomTPHM", "SEOBNRv4P", "SEOBNRv4PHM")

    def __init__(self, settings: WaveformSettings) -> None:
        super().__init__(settings)
        # IMRPhenomTP and TPHM read a global in LAL that only an IMRPhenomX model sets. That moves
        # them by up to 1e-4, so it is set here, whatever ran before.
        mass = 30 * lal.MSUN_SI
        lalsimulation.SimIMRPhenomXASGenerateFD(mass, mass, 0, 0, 1e24, 20, 21, 1, 0, 20, None)

    def modes(self, binary: Binary, step: float, frequency: float) -> ModeSeries:
        code, spins = self.code, binary.spins
        in_plane = math.hypot(spins[0] + spins[3], spins[1] + spins[4])
        if code == lalsimulation.IMRPhenomTPHM and in_plane < _LEAST_PRECESSING_SPIN:
            # LAL's modes do not switch with its waveform, and can be quite another signal.
            code, spins = lalsimulation.IMRPhenomTHM, (0.0, 0.0, spins[2], 0.0, 0.0, spins[5])
        head = lalsimulation.SimInspiralChooseTDModes(
            0.0, step, *binary.masses, *spins, frequency, self.settings.spin_frequency,
            binary.distance, self.settings.lal_dictionary(), _L_MAX, code,
        )  # fmt: skip
        series = linked_modes(head)
        values = np.array([mode.data.data for mode in series.values()])
        return ModeSeries(tuple(series), values, float(head.mode.epoch), step)

    @property
    def _spins_at_start(self) -> bool:
        """Whether the model takes its spins at its start frequency, which then cannot be moved."""
        return lalsimulation.SimInspiralGetSpinFreqFromApproximant(self.code) in (
            lalsimulation.SIM_INSPIRAL_SPINS_FLOW,
            lalsimulation.SIM_INSPIRAL_SPINS_CASEBYCASE,
        )

    @property
    def starts_early(self) -> bool:
        """LAL lowers the start unless the spins are defined there. gwsignal always lowers it."""
        return self.settings.through_gwsignal or not self._spins_at_start

    def earlier_start(self, frequency: float) -> float | None:
        return None if self._spins_at_start else frequency

    @property
    def ends_at_zero(self) -> bool:
        """gwsignal drops the epoch of LAL's transform, by which bilby puts the merger at t = 0."""
        return self.settings.through_gwsignal
