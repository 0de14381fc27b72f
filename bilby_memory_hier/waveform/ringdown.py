"""The remnant's axisymmetric ringdown: the oscillating part of the co-precessing (2, 0) mode.

With nu the symmetric mass ratio, and M_f and chi the remnant's mass and spin, the model is

    R h_20 / M = nu (1 - chi) sum_k chi^k shape_k((t - t_merger - delay) / M_f)

``validation/fit_ringdown.py`` fits the shapes and the delay, and docs/method.md gives the range.
"""

import functools
import json
import math
from collections.abc import Mapping
from importlib import resources
from typing import Any, NamedTuple

import lal
import lalsimulation
import numpy as np

from ..core.errors import InputError
from ..core.radiation.harmonics import harmonics, modes_up_to
from ..core.radiation.time_shift import time_shift
from .binary import Binary
from .emission import Emission
from .merger import find_merger
from .settings import Polarizations, WaveformSettings

# The waveform argument that adds this mode to binary_black_hole_with_memory.
ARGUMENT = "axisymmetric_ringdown"
FIT_FILE = "ringdown_fit.json"

# The remnant spins that the fit covers. Beyond them only the factor 1 - chi goes on changing.
_FITTED_SPINS = (0.0, 0.91)
# The shapes are zero-padded to this many samples, so that their spectra can be interpolated
# linearly.
_PADDED = 1024
# Above this frequency times the remnant's mass, the spectrum is under 1/2000 of its peak.
_HIGHEST = 0.15
_QUADRUPOLE = modes_up_to(2)


class Remnant(NamedTuple):
    """The quantities that the ringdown depends on. ``mass`` is the remnant's over the binary's."""

    symmetric_mass_ratio: float
    mass: float
    spin: float
    # m_1 chi_1 - m_2 chi_2, over the total mass, with the heavier hole first.
    spin_difference: float

    @classmethod
    def of(cls, masses: tuple[float, float], aligned_spins: tuple[float, ...]) -> "Remnant":
        """The remnant from IMRPhenomX's fits, which take only the spins along the orbit's axis."""
        ratio = min(masses[0] * masses[1] / sum(masses) ** 2, 0.25)
        spins = aligned_spins if masses[0] >= masses[1] else aligned_spins[::-1]
        return cls(
            ratio,
            lalsimulation.SimIMRPhenomXFinalMass2017(ratio, *spins),
            lalsimulation.SimIMRPhenomXFinalSpin2017(ratio, *spins),
            (max(masses) * spins[0] - min(masses) * spins[1]) / sum(masses),
        )

    def shape_weights(self) -> np.ndarray:
        """What multiplies each shape in ``R h_20 / M``."""
        size = self.symmetric_mass_ratio * (1 - self.spin)
        return size * self._fitted_spin ** np.arange(3)

    def delay_weights(self) -> np.ndarray:
        """What multiplies each coefficient of the delay, which grows with the binary's asymmetry.

        The spins' terms fade out towards a test mass, where they have not been fitted.
        """
        balance, spin = 4 * self.symmetric_mass_ratio, self.spin_difference
        return np.array([1 - balance, balance * spin * math.sqrt(1 - balance), balance * spin**2])

    @property
    def _fitted_spin(self) -> float:
        return min(max(self.spin, _FITTED_SPINS[0]), _FITTED_SPINS[1])


class _Fit(NamedTuple):
    """The fitted shapes' spectra and the delay's coefficients, in units of the remnant's mass."""

    frequencies: np.ndarray
    spectra: np.ndarray
    delay: np.ndarray


@functools.cache
def _fit() -> _Fit:
    fit = json.loads(resources.files(__package__).joinpath(FIT_FILE).read_text())
    frequencies = np.fft.rfftfreq(_PADDED, fit["step"])
    spectra = np.fft.rfft(fit["shapes"], _PADDED) * fit["step"]
    spectra *= np.exp(-2j * np.pi * fit["start"] * frequencies)
    return _Fit(frequencies, spectra, np.array(fit["delay"]))


def axisymmetric_ringdown(
    emission: Emission, binary: Binary, settings: WaveformSettings, sign: int
) -> Polarizations:
    """The mode's polarisations on the run's band, at the time and about the axis of the merger.

    The shapes are in the basis of the memory's formula, so they take the memory's ``sign``.
    """
    fit, merger = _fit(), find_merger(emission)
    remnant = Remnant.of(binary.masses, binary.spins[2::3])
    unit = remnant.mass * binary.mass_seconds
    time = merger.time + unit * (remnant.delay_weights() @ fit.delay)

    first = settings.band.start
    band = slice(first, min(settings.band.stop, int(_HIGHEST / unit * settings.duration)))
    frequencies = settings.frequencies[band]
    spectrum = np.interp(unit * frequencies, fit.frequencies, remnant.shape_weights() @ fit.spectra)
    spectrum *= time_shift(time, first / settings.duration, 1 / settings.duration, len(spectrum))

    x, y, z = merger.axis
    # The modes of a field with l = 2 that is symmetric about the axis, for a (2, 0) mode of 1.
    turned = harmonics(_QUADRUPOLE, math.atan2(math.hypot(x, y), z), math.atan2(y, x), spin=0)
    pattern = emission.view.weights(_QUADRUPOLE) @ turned.conj() * math.sqrt(4 * math.pi / 5)
    pattern *= sign * unit * binary.mass_seconds * lal.C_SI / binary.distance
    plus, cross = np.zeros((2, len(settings.frequencies)), dtype=complex)
    plus[band], cross[band] = pattern.real * spectrum, -pattern.imag * spectrum
    return {"plus": plus, "cross": cross}


def asks_for_ringdown(waveform_arguments: Mapping[str, Any]) -> bool:
    """Whether the arguments have ``axisymmetric_ringdown=True``."""
    value = waveform_arguments.get(ARGUMENT, False)
    if np.ndim(value) or value not in (True, False):
        raise InputError(f"The waveform argument {ARGUMENT} must be True or False, not {value!r}.")
    return bool(value)


def includes_ringdown(waveform_arguments: Mapping[str, Any]) -> bool:
    """Whether a waveform has the (2, 0) ringdown, judged from its arguments without running it.

    That suits an injection, whose model may not be installed. Only numerical relativity and its
    surrogates have the mode, and then only if a ``mode_array`` does not leave it out.
    """
    if asks_for_ringdown(waveform_arguments):
        return True
    modes = waveform_arguments.get("mode_array")
    kept = modes is None or any(int(ell) == 2 and int(m) == 0 for ell, m in modes)
    name = str(waveform_arguments.get("waveform_approximant"))
    return kept and name.startswith(("NRSur", "NRHybSur", "NR_hdf5"))
