"""The memory's polarisations, on a waveform generator's frequencies."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from bilby.gw.waveform_generator import WaveformGenerator

from .binary import Binary
from .emission import Series, transform, with_lead_in
from .families import family_of
from .family import Family, relative_difference
from .settings import Polarizations, WaveformSettings
from .sign import USUAL_SIGN, measure_sign

# The length of a rate's lead-in, in cycles of the band's lowest frequency.
_LEAD_IN_CYCLES = 8


@dataclass(frozen=True)
class Signal:
    """The likelihood's waveform, and the memory that general relativity adds to it."""

    oscillatory: Polarizations
    memory: Polarizations
    # The estimated relative error where the model cannot start early enough, and otherwise 0.
    start_error: float


class MemoryModel:
    """The memory of one waveform model with one run's settings."""

    def __init__(self, settings: WaveformSettings) -> None:
        self.settings = settings
        self._measured_sign = measure_sign(self._family)
        self.sign = self._measured_sign or USUAL_SIGN

    @functools.cached_property
    def _family(self) -> Family:
        return family_of(self.settings)

    def __getstate__(self) -> dict[str, Any]:
        # The family keeps LAL objects, which do not pickle.
        return {key: value for key, value in self.__dict__.items() if key != "_family"}

    def _binary(self, parameters: Mapping[str, float]) -> Binary:
        return Binary.from_parameters(parameters, self.settings.reference_frequency)

    def polarizations(self, parameters: Mapping[str, float]) -> Polarizations:
        """The waveform alone."""
        return self.settings.polarizations(self._binary(parameters))

    def signal(self, parameters: Mapping[str, float]) -> Signal:
        binary = self._binary(parameters)
        radiation = self._family.radiation(binary)
        rates = radiation.emission.memory_rates(self.sign * binary.distance)
        memory = self._integrated(rates, radiation.emission.abrupt)
        error = self._start_error(rates[0], memory) if radiation.too_short else 0.0
        return Signal(radiation.waveform, memory, error)

    def record(self, parameters: Mapping[str, float]) -> dict[str, Any]:
        """What a file should say about the waveform that made its columns."""
        modes = self._family.radiation(self._binary(parameters)).emission.modes
        return {
            "approximant": self.settings.approximant,
            "modes": [list(mode) for mode in modes],
            "sign": self.sign,
            "sign_measured": self._measured_sign is not None,
            "quadrupole_only": max(modes)[0] == 2,
        }

    def _integrated(self, rates: list[Series], abrupt: bool) -> Polarizations:
        if abrupt:
            length = _LEAD_IN_CYCLES / self.settings.lowest_resolved_frequency
            rates = [with_lead_in(rate, length) for rate in rates]
        return transform(rates, self.settings, integrate=True)

    def _start_error(self, rate: Series, memory: Polarizations) -> float:
        """How far the in-band rate moves if the first half of the inspiral is lost as well."""
        skipped = int(-rate.start / rate.step / 2)
        later = Series(rate.values[skipped:], rate.start + skipped * rate.step, rate.step)
        found, expected = (
            np.array([*h.values()]) * self.settings.frequencies
            for h in (self._integrated([later], abrupt=True), memory)
        )
        return relative_difference(found, expected) if expected.any() else 0.0


# Probing a model costs several waveforms, and callers come back with the same settings.
model_of = functools.lru_cache(maxsize=16)(MemoryModel)


class MemoryWaveform:
    """The memory model of a bilby waveform generator, taking whatever parameters that does."""

    def __init__(self, generator: WaveformGenerator) -> None:
        self._conversion = generator.parameter_conversion
        self._defaults = getattr(generator, "defaults", {})
        self._model = model_of(WaveformSettings.from_generator(generator))

    def _converted(self, parameters: Mapping[str, float]) -> dict[str, float]:
        # A row of a posterior is complex throughout, if the posterior has complex SNRs.
        real = {
            name: value.real if isinstance(value, complex) and not value.imag else value
            for name, value in parameters.items()
        }
        return {**self._conversion(real)[0], **self._defaults}

    def polarizations(self, parameters: Mapping[str, float]) -> Polarizations:
        return self._model.polarizations(self._converted(parameters))

    def signal(self, parameters: Mapping[str, float]) -> Signal:
        return self._model.signal(self._converted(parameters))

    def record(self, parameters: Mapping[str, float]) -> dict[str, Any]:
        return self._model.record(self._converted(parameters))


def memory_polarizations(
    parameters: Mapping[str, float], waveform_generator: WaveformGenerator
) -> Polarizations:
    """The memory's ``{"plus", "cross"}`` for A = 1, on the generator's frequencies.

    It shares frame, phase and time origin with ``waveform_generator.frequency_domain_strain``,
    and like that is zero outside the waveform's minimum and maximum frequencies.
    """
    return MemoryWaveform(waveform_generator).signal(parameters).memory
