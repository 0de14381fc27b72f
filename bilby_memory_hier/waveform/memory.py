"""The memory's polarisations, on a waveform generator's frequencies."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from bilby.gw.waveform_generator import WaveformGenerator

from ..core.columns import PAPER
from ..files.results.record import WaveformRecord
from .binary import Binary
from .emission import Series, Signal, transform, with_lead_in
from .families import family_of
from .family import Family, measure_sign, relative_difference
from .settings import Polarizations, WaveformSettings
from .templates import Shape, Template, as_templates

# The length of a rate's lead-in, in cycles of the band's lowest frequency.
_LEAD_IN_CYCLES = 8


class MemoryModel:
    """The memory of one waveform model with one run's settings."""

    def __init__(self, family: type[Family], settings: WaveformSettings) -> None:
        self._kind, self.settings = family, settings
        self._measured_sign = measure_sign(self._family)
        self.sign = self._measured_sign or family.assumed_sign

    @functools.cached_property
    def _family(self) -> Family:
        return self._kind(self.settings)

    def __getstate__(self) -> dict[str, Any]:
        # The family keeps LAL objects, which do not pickle.
        return {key: value for key, value in self.__dict__.items() if key != "_family"}

    def _binary(self, parameters: Mapping[str, float]) -> Binary:
        return Binary.from_parameters(parameters, self.settings.reference_frequency)

    def polarizations(self, parameters: Mapping[str, float]) -> Polarizations:
        """The run's waveform alone."""
        return self._family.settings.polarizations(self._binary(parameters))

    def signal(self, parameters: Mapping[str, float]) -> Signal:
        binary = self._binary(parameters)
        radiation = self._family.radiation(binary)
        emission = radiation.emission
        rates = emission.memory_rates(self.sign * binary.distance)
        if emission.abrupt:
            rates = [self._with_lead_in(rate) for rate in rates]
        memory = transform(rates, self.settings, integrate=True)
        start = emission.stretches[0].start
        error = self._start_error(rates[0], start, memory) if radiation.too_short else 0.0
        return Signal(radiation.waveform, memory, rates, emission, binary, self.settings, error)

    def record(self, parameters: Mapping[str, float], start_error: float) -> WaveformRecord:
        """What a file should say about the waveform that made its columns."""
        modes = self._family.radiation(self._binary(parameters)).emission.modes
        return {
            "approximant": self.settings.approximant,
            "modes": [list(mode) for mode in modes],
            "sign": self.sign,
            "sign_measured": self._measured_sign is not None,
            "quadrupole_only": max(modes)[0] == 2,
            "start_error": start_error,
        }

    def _with_lead_in(self, rate: Series) -> Series:
        return with_lead_in(rate, _LEAD_IN_CYCLES / self.settings.lowest_resolved_frequency)

    def _start_error(self, rate: Series, start: float, memory: Polarizations) -> float:
        """How far the in-band rate moves if the first half of the inspiral is lost as well."""
        skipped = round((start - rate.start) / rate.step) + int(-start / rate.step / 2)
        later = Series(rate.values[skipped:], rate.start + skipped * rate.step, rate.step)
        shortened = transform([self._with_lead_in(later)], self.settings, integrate=True)
        found, expected = (
            np.array([*h.values()]) * self.settings.frequencies for h in (shortened, memory)
        )
        return relative_difference(found, expected) if expected.any() else 0.0


# Probing a model costs several waveforms, and callers come back with the same settings.
_cached_model = functools.lru_cache(maxsize=16)(MemoryModel)


def model_of(settings: WaveformSettings) -> MemoryModel:
    return _cached_model(family_of(settings.approximant), settings)


class MemoryWaveform:
    """The memory model of a bilby waveform generator, taking whatever parameters that does."""

    def __init__(self, generator: WaveformGenerator) -> None:
        self._conversion = generator.parameter_conversion
        self._defaults = getattr(generator, "defaults", {})
        self.model = model_of(WaveformSettings.from_generator(generator))

    def converted(self, parameters: Mapping[str, float]) -> dict[str, float]:
        # A row of a posterior is complex throughout, if the posterior has complex SNRs.
        real = {
            name: value.real if isinstance(value, complex) and not value.imag else value
            for name, value in parameters.items()
        }
        return {**self._conversion(real)[0], **self._defaults}

    def polarizations(self, parameters: Mapping[str, float]) -> Polarizations:
        return self.model.polarizations(self.converted(parameters))

    def signal(self, parameters: Mapping[str, float]) -> Signal:
        return self.model.signal(self.converted(parameters))


def memory_polarizations(
    parameters: Mapping[str, float],
    waveform_generator: WaveformGenerator,
    template: str | Template | Shape = PAPER,
) -> Polarizations:
    """The memory's ``{"plus", "cross"}`` for A = 1, on the generator's frequencies.

    It shares frame, phase and time origin with ``waveform_generator.frequency_domain_strain``,
    and like that is zero outside the waveform's minimum and maximum frequencies.
    """
    signal = MemoryWaveform(waveform_generator).signal(parameters)
    return as_templates([template])[-1].terms(signal)[0]
