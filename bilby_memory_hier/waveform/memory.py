"""The memory's polarisations, on a waveform generator's frequencies."""

import functools
import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from bilby.gw.waveform_generator import WaveformGenerator

from ..core.columns import PAPER
from ..core.errors import InputError
from ..core.radiation.harmonics import Modes
from ..files.results.record import WaveformRecord
from .accumulated import memory_at
from .binary import Binary
from .emission import Series, Signal, transform, with_lead_in
from .families import family_of
from .family import Family, measure_sign, probe_emission, relative_difference
from .own_generator import check_generator_once, is_own
from .ringdown import ARGUMENT, asks_for_ringdown, axisymmetric_ringdown
from .settings import Polarizations, WaveformSettings
from .templates import Shape, Template, as_template, missing_ringdown

# The length of a rate's lead-in, in cycles of the band's lowest frequency.
_LEAD_IN_CYCLES = 8
# A mode is present if its news peaks above this share of the strongest's. In the probe binary the
# true (2, 0) and (3, 2) have about 0.03.
_PRESENT = 0.003


class MemoryModel:
    """The memory of one waveform model with one run's settings."""

    def __init__(self, family: type[Family], settings: WaveformSettings) -> None:
        self._adds_ringdown = asks_for_ringdown(settings.options)
        # The argument is ours, and LAL would refuse it.
        options = {key: value for key, value in settings.options.items() if key != ARGUMENT}
        self._kind, self.settings = family, replace(settings, options=options)
        self._measured_sign = measure_sign(self._family)
        self.sign = self._measured_sign or family.assumed_sign

    @functools.cached_property
    def _family(self) -> Family:
        return self._kind(self.settings)

    @functools.cached_property
    def coprecessing_modes(self) -> Modes:
        """The modes that the model really has, with the run's arguments.

        Precession mixes every m into every other, so they are read from a binary without spin.
        """
        emission = probe_emission(self._family, pn_amplitude_order=0)
        peaks = np.abs(emission.stretches[0].news).max(axis=1)
        return tuple(itertools.compress(emission.modes, peaks > _PRESENT * peaks.max()))

    @property
    def has_ringdown(self) -> bool:
        """Whether the run's waveform has the (2, 0) ringdown: the model's own, or an added one."""
        return self._adds_ringdown or (2, 0) in self.coprecessing_modes

    @property
    def _gains_ringdown(self) -> bool:
        """Whether ``axisymmetric_ringdown=True`` adds the mode to a model that lacks it."""
        return self._adds_ringdown and (2, 0) not in self.coprecessing_modes

    def __getstate__(self) -> dict[str, Any]:
        # The family keeps LAL objects, which do not pickle.
        return {key: value for key, value in self.__dict__.items() if key != "_family"}

    def _binary(self, parameters: Mapping[str, float]) -> Binary:
        return Binary.from_parameters(parameters, self.settings.reference_frequency)

    def polarizations(self, parameters: Mapping[str, float]) -> Polarizations:
        """The run's waveform alone."""
        if self._gains_ringdown:
            return self.signal(parameters).oscillatory
        return self._family.settings.polarizations(self._binary(parameters))

    def signal(self, parameters: Mapping[str, float]) -> Signal:
        """One sample's waveform and memory."""
        binary = self._binary(parameters)
        radiation = self._family.radiation(binary)
        emission = radiation.emission
        rates = emission.memory_rates(self.sign * binary.distance)
        if emission.abrupt:
            rates = [self._with_lead_in(rate) for rate in rates]
        memory = transform(rates, self.settings, integrate=True)
        start = emission.stretches[0].start
        error = self._start_error(rates[0], start, memory) if radiation.too_short else 0.0
        waveform = radiation.waveform
        if self._gains_ringdown:
            ringdown = axisymmetric_ringdown(emission, binary, self.settings, self.sign)
            waveform = {name: waveform[name] + ringdown[name] for name in ringdown}
        return Signal(
            waveform, memory, rates, emission, binary, self.settings, error, self.sign,
            self.has_ringdown,
        )  # fmt: skip

    def record(self, parameters: Mapping[str, float], start_error: float) -> WaveformRecord:
        """What a file should say about the waveform that made its columns."""
        modes = self._family.radiation(self._binary(parameters)).emission.modes
        return {
            "approximant": self.settings.approximant,
            "modes": [list(mode) for mode in modes],
            "sign": self.sign,
            "sign_measured": self._measured_sign is not None,
            "quadrupole_only": max(modes)[0] == 2,
            "has_32_mode": any((3, m) in self.coprecessing_modes for m in (2, -2)),
            "start_error": start_error,
        }

    def _with_lead_in(self, rate: Series) -> Series:
        return with_lead_in(rate, _LEAD_IN_CYCLES / self.settings.lowest_resolved_frequency)

    def _start_error(self, rate: Series, start: float, memory: Polarizations) -> float:
        """How far the in-band rate moves if the first half of the inspiral is lost as well."""
        skipped = round((start - rate.start) / rate.step) + int(-start / rate.step / 2)
        later = Series(rate.values[skipped:], rate.start + skipped * rate.step, rate.step)
        shortened = transform([self._with_lead_in(later)], self.settings, integrate=True)
        frequencies = self.settings.frequencies
        weights = frequencies * (frequencies >= self.settings.lowest_resolved_frequency)
        found, expected = (np.array([*h.values()]) * weights for h in (shortened, memory))
        return relative_difference(found, expected) if expected.any() else 0.0


# Probing a model costs several waveforms, and callers come back with the same settings.
_cached_model = functools.lru_cache(maxsize=16)(MemoryModel)


def model_of(settings: WaveformSettings) -> MemoryModel:
    """The memory model for these settings, made once and then reused."""
    return _cached_model(family_of(settings.approximant), settings)


class MemoryWaveform:
    """The memory model of a bilby waveform generator. It takes samples as that generator does."""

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


def _checked_signal(parameters: Mapping[str, float], generator: WaveformGenerator) -> Signal:
    """One sample's signal, once a user's own generator is known to give the same waveform."""
    waveform = MemoryWaveform(generator)
    signal = waveform.signal(parameters)
    if is_own(generator):
        without_memory = waveform.converted(parameters) | {"memory_amplitude": 0.0}
        check_generator_once(generator, without_memory, signal.oscillatory, signal.settings)
    return signal


def memory_polarizations(
    parameters: Mapping[str, float],
    waveform_generator: WaveformGenerator,
    template: str | Template | Shape = PAPER,
) -> Polarizations:
    r"""The memory's polarisations for A = 1, on a waveform generator's frequencies.

    The memory is the time integral of

    .. math::

        \dot h^{\rm mem}_{\ell m} = \pm \frac{R}{c} \sqrt{\frac{(\ell - 2)!}{(\ell + 2)!}}
        \int d\Omega \, |\dot h|^2 \, Y^*_{\ell m},

    where the sign is that of the model's polarisation basis, and is measured from the model. The
    result shares frame, phase and time origin with ``waveform_generator.frequency_domain_strain``.
    Like that, it is zero outside the waveform's minimum and maximum frequencies.

    Parameters
    ----------
    parameters : mapping
        One sample, in any form that the generator takes.
    waveform_generator : bilby.gw.WaveformGenerator
        The run's waveform model and frequencies.
    template : str, Template or callable
        The shape that A multiplies. ``"paper"`` and ``"completed"`` both give general relativity's
        memory: they differ only by `ringdown_polarizations`, which does not scale with A.
        ``"step"`` and ``"averaged"`` give the paper's other proxies.

    Returns
    -------
    dict
        ``{"plus", "cross"}``, as complex arrays.

    Raises
    ------
    RuntimeError
        If the model cannot be evaluated at this sample.
    InputError
        If the model or the generator is not supported.
    """
    shape = replace(as_template(template), known=None)
    return shape.terms(_checked_signal(parameters, waveform_generator))[0]


def ringdown_polarizations(
    parameters: Mapping[str, float], waveform_generator: WaveformGenerator
) -> Polarizations:
    r"""The (2, 0) ringdown that the template ``completed`` adds to the generator's waveform.

    General relativity's signal is the generator's strain, plus this, plus `memory_polarizations`.
    For a symmetric mass ratio :math:`\nu`, and a remnant of mass :math:`M_f` and spin :math:`\chi`,

    .. math::

        R \, h_{20} / M = \nu \, (1 - \chi) \sum_{k=0}^{2} \chi^k \,
        S_k\left( (t - t_0) / M_f - d \right).

    The shapes :math:`S_k` and the delay :math:`d` are fitted to numerical relativity, and
    :math:`t_0` is the time of peak luminosity.

    Parameters
    ----------
    parameters : mapping
        One sample, in any form that the generator takes.
    waveform_generator : bilby.gw.WaveformGenerator
        The run's waveform model and frequencies.

    Returns
    -------
    dict
        ``{"plus", "cross"}`` on the generator's frequencies. Both are zero if its waveform has the
        mode already.
    """
    signal = _checked_signal(parameters, waveform_generator)
    zeros = {name: np.zeros_like(wave) for name, wave in signal.memory.items()}
    return missing_ringdown(signal) or zeros


def memory_time_series(
    parameters: Mapping[str, float],
    waveform_generator: WaveformGenerator,
    merger_time: float | None = None,
) -> Polarizations:
    """General relativity's memory in the time domain, on the generator's ``time_array``.

    It is a true step, neither filtered nor wrapped around: ``h_mem(t) = Int^t dh_mem/dt``, with
    zero in the infinite past. So it ends at the final memory, and its first value is the little,
    typically a tenth of that, which the inspiral has built up by then.

    Parameters
    ----------
    parameters : mapping
        One sample, in any form that the generator takes.
    waveform_generator : bilby.gw.WaveformGenerator
        The run's waveform model and times.
    merger_time : float, optional
        Where the waveform's t = 0 falls, which bilby's ``time_domain_strain`` puts at the first
        sample. By default it is the sample's ``geocent_time`` or, if that is absent, the middle.

    Returns
    -------
    dict
        ``{"plus", "cross"}``, real, for A = 1.
    """
    times = waveform_generator.time_array
    if merger_time is None:
        merger_time = float(np.real(parameters.get("geocent_time", times[len(times) // 2])))
    if not times[0] <= merger_time <= times[-1]:
        raise InputError(
            f"The merger, at {merger_time:.3f} s, is outside the generator's times, {times[0]:.3f} "
            f"to {times[-1]:.3f} s. Set the generator's start_time, or pass merger_time."
        )
    # GPS times are rounded to a quarter of a microsecond, so the offsets are made afresh.
    offsets = np.arange(len(times)) / waveform_generator.sampling_frequency
    signal = _checked_signal(parameters, waveform_generator)
    strain = memory_at(signal, offsets + (times[0] - merger_time))
    return {"plus": strain.real, "cross": -strain.imag}
