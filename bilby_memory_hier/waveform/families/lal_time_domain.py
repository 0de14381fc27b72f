"""Models whose modes come from ``SimInspiralChooseTDModes``."""

import lalsimulation
import numpy as np

from ..binary import Binary
from ..family import linked_modes
from ..time_domain import ModeSeries, TimeDomainFamily

_L_MAX = 5


class LalTimeDomain(TimeDomainFamily):
    approximants = ("IMRPhenomTHM", "IMRPhenomTPHM", "SEOBNRv4P", "SEOBNRv4PHM", "NRSur7dq4")

    def modes(self, binary: Binary, step: float, frequency: float) -> ModeSeries:
        head = lalsimulation.SimInspiralChooseTDModes(
            0.0, step, *binary.masses, *binary.spins, frequency, self.settings.spin_frequency,
            binary.distance, self.settings.lal_dictionary(), _L_MAX, self.code,
        )  # fmt: skip
        series = linked_modes(head)
        values = np.array([mode.data.data for mode in series.values()])
        return ModeSeries(tuple(series), values, float(head.mode.epoch), step)

    @property
    def _spins_at_start(self) -> bool:
        return lalsimulation.SimInspiralGetSpinFreqFromApproximant(self.code) in (
            lalsimulation.SIM_INSPIRAL_SPINS_FLOW,
            lalsimulation.SIM_INSPIRAL_SPINS_CASEBYCASE,
        )

    @property
    def _fixed_length(self) -> bool:
        """A surrogate: a start of 0 gives all of it, and a start below its own is an error."""
        allowed = lalsimulation.SimInspiralGetAllowZeroMinFreqFromApproximant(self.code)
        return bool(allowed == lalsimulation.SIM_INSPIRAL_ALLOW_ZERO_FMIN)

    @property
    def starts_early(self) -> bool:
        return not (self._spins_at_start or self._fixed_length)

    def earlier_start(self, frequency: float) -> float | None:
        if self._spins_at_start:
            return None
        return 0.0 if self._fixed_length else frequency
