"""Models with no modes interface: solve for the modes from the polarisations in many directions.

With the Cartesian spins held fixed, LAL's inclination and reference phase only move the observer.
Where a model breaks that rule, the frame check refuses it.
"""

import functools
import math
import re
from collections.abc import Callable

import lalsimulation
import numpy as np

from ...core.errors import InputError
from ...core.radiation.harmonics import harmonics, modes_up_to
from ..bands import Grid
from ..binary import Binary, probe_binary
from ..emission import View
from ..family import Family, relative_difference
from ..frequency_domain import FrequencyDomainFamily, Harmonic, ModeComparison, Spectra, both_sides
from ..time_domain import ModeSeries
from .lal_time_domain import LalTimeDomain

# h_plus - i h_cross, as seen from an inclination at a reference phase.
_Strain = Callable[[float, float], np.ndarray]

_INSPIRAL_ONLY = re.compile("Taylor|Pade|Eccentric|EFPE|SpinDominated|PPN|BCV|FindChirp")
_WITH_MATTER = re.compile(r"Tidal|NSBH|TEOBResum_ROM|SEOBNRv\dT")


def projection_family(approximant: str) -> type[Family]:
    """The family for any other of LAL's models of a binary black hole's merger."""
    unsupported = f"The waveform model {approximant} is not supported"
    if _INSPIRAL_ONLY.search(approximant):
        raise InputError(f"{unsupported}: it has no merger, which makes most of the memory.")
    if _WITH_MATTER.search(approximant):
        raise InputError(
            f"{unsupported}: its merger is that of a neutron star, even without tides, and "
            "memory is computed for binary black holes."
        )
    try:
        code = lalsimulation.GetApproximantFromString(approximant)
    except RuntimeError:
        code = None
    if code is not None and lalsimulation.SimInspiralImplementedFDApproximants(code):
        return FrequencyDomainProjection
    if code is not None and lalsimulation.SimInspiralImplementedTDApproximants(code):
        return TimeDomainProjection
    raise InputError(f"{unsupported}: LAL has no such model, and no family is registered for it.")


@functools.cache
def _directions(l_max: int) -> tuple[list[tuple[float, float]], np.ndarray]:
    """As many directions as modes, on a golden spiral, and the matrix that solves for the modes."""
    modes = modes_up_to(l_max)
    turns = np.arange(len(modes))
    thetas, phis = np.arccos(1 - (2 * turns + 1) / len(modes)), math.pi * (3 - 5**0.5) * turns
    design = np.array([harmonics(modes, *angles) for angles in zip(thetas, phis, strict=True)])
    return list(zip(thetas, math.pi / 2 - phis, strict=True)), np.linalg.inv(design)


def _project(strain: _Strain, l_max: int) -> np.ndarray:
    """Solve for the modes up to ``l_max`` from the strain in as many directions."""
    directions, solver = _directions(l_max)
    return np.tensordot(solver, np.array([strain(*angles) for angles in directions]), axes=1)


def _highest_l(strain: _Strain) -> int:
    """The least l whose modes predict the strain in one more direction."""
    for l_max in (2, 4):
        weights = View(1.0, math.pi / 2 - 0.4).weights(modes_up_to(l_max))
        predicted = np.tensordot(weights, _project(strain, l_max), axes=1)
        if relative_difference(predicted, strain(1.0, 0.4)) < 1e-5:
            return l_max
    return 5


class FrequencyDomainProjection(FrequencyDomainFamily):
    def _strain(self, binary: Binary, spacing: float, start: float, stop: float) -> _Strain:
        def strain(inclination: float, phase: float) -> np.ndarray:
            series = lalsimulation.SimInspiralChooseFDWaveform(
                *binary.masses, *binary.spins, binary.distance, inclination, phase, 0, 0, 0,
                spacing, start, stop, self.settings.spin_frequency,
                self.settings.lal_dictionary(), self.code,
            )  # fmt: skip
            return both_sides(*(polarization.data.data for polarization in series))

        return strain

    @functools.cached_property
    def _l_max(self) -> int:
        return _highest_l(self._strain(probe_binary(), 1.0, 10.0, 512.0))

    @property
    def separable(self) -> bool:
        return self._l_max == 2

    def spectra(self, binary: Binary, grid: Grid) -> Spectra:
        start = min(grid.start, self.settings.spin_frequency)
        strain = self._strain(binary, grid.spacing, start, grid.stop)
        values = _project(lambda *angles: grid.pick(strain(*angles)), self._l_max)
        return Spectra(modes_up_to(self._l_max), [Harmonic(2, 0, values)])

    def view(self, binary: Binary, comparison: ModeComparison) -> View:
        return View(binary.inclination, math.pi / 2 - binary.phase)


class TimeDomainProjection(LalTimeDomain):
    def _polarizations(self, binary: Binary, step: float, frequency: float, *angles: float) -> list:
        return lalsimulation.SimInspiralChooseTDWaveform(
            *binary.masses, *binary.spins, binary.distance, *angles, 0, 0, 0, step, frequency,
            self.settings.spin_frequency, self.settings.lal_dictionary(), self.code,
        )  # fmt: skip

    def _strain(self, binary: Binary, step: float, frequency: float) -> _Strain:
        def strain(inclination: float, phase: float) -> np.ndarray:
            plus, cross = self._polarizations(binary, step, frequency, inclination, phase)
            return plus.data.data - 1j * cross.data.data

        return strain

    @functools.cached_property
    def _l_max(self) -> int:
        return _highest_l(
            self._strain(probe_binary(), 1 / 4096, min(self.settings.spin_frequency, 20))
        )

    def modes(self, binary: Binary, step: float, frequency: float) -> ModeSeries:
        plus, _ = self._polarizations(binary, step, frequency, binary.inclination, binary.phase)
        values = _project(self._strain(binary, step, frequency), self._l_max)
        return ModeSeries(modes_up_to(self._l_max), values, float(plus.epoch), step)
