"""Aligned-spin models whose modes come from ``SimInspiralChooseFDModes``."""

import math
from typing import Any

import lalsimulation
import numpy as np

from ..bands import Grid
from ..binary import Binary
from ..emission import View
from ..family import linked_modes
from ..frequency_domain import FrequencyDomainFamily, Harmonic, ModeComparison, Spectra
from .phenom_x_calls import FIRST_RELEASE


class Aligned(FrequencyDomainFamily):
    approximants = ("IMRPhenomXHM", "IMRPhenomHM")

    @classmethod
    def earlier_defaults(cls, approximant: str) -> dict[str, Any]:
        return FIRST_RELEASE if approximant == "IMRPhenomXHM" else {}

    def spectra(self, binary: Binary, grid: Grid) -> Spectra:
        head = lalsimulation.SimInspiralChooseFDModes(
            *binary.masses, *binary.spins, grid.spacing, grid.start, grid.stop,
            self.settings.spin_frequency, binary.phase, binary.distance, binary.inclination,
            self.settings.lal_dictionary(), self.code,
        )  # fmt: skip
        series = {mode: values.data.data for mode, values in linked_modes(head).items()}
        harmonics = []
        for row, ((_, m), values) in enumerate(series.items()):
            zero = len(values) // 2
            sides = grid.pick(np.array([[values[zero:], values[zero::-1]]]))
            harmonics.append(Harmonic(abs(m), row, sides))
        return Spectra(tuple(series), harmonics)

    def view(self, binary: Binary, comparison: ModeComparison) -> View:
        # IMRPhenomXHM puts the phase in its modes, and IMRPhenomHM leaves it to the observer.
        phase = binary.phase if self.settings.approximant == "IMRPhenomHM" else 0.0
        return View(binary.inclination, math.pi / 2 - phase)

    def exact_twin(self, grid: Grid) -> "Aligned":
        return Aligned(self.settings.without_gwsignal().with_options(PhenomXHMThresholdMband=0))
