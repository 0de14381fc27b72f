"""A run's waveform model and its arguments, read from a bilby waveform generator."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import lal
import numpy as np
from bilby.gw import source
from bilby.gw.waveform_generator import GWSignalWaveformGenerator, WaveformGenerator

from ..core.errors import InputError, WaveformFailure
from .binary import PARAMETERS, Binary
from .sparse import on_full_grid

Polarizations: TypeAlias = dict[str, np.ndarray]

_COMMON_ARGUMENTS = (
    "waveform_approximant",
    "reference_frequency",
    "minimum_frequency",
    "maximum_frequency",
    "catch_waveform_errors",
)
PN_ORDERS = dict(pn_spin_order=-1, pn_tidal_order=-1, pn_phase_order=-1, pn_amplitude_order=0)


@dataclass(frozen=True)
class WaveformSettings:
    """A waveform model, its arguments and the data's frequency grid."""

    source: Callable[..., Polarizations | None]
    approximant: str
    reference_frequency: float
    minimum_frequency: float
    maximum_frequency: float
    options: dict[str, Any] = field(hash=False)
    duration: float
    sampling_frequency: float

    @classmethod
    def from_generator(cls, generator: WaveformGenerator) -> "WaveformSettings":
        function = generator.frequency_domain_source_model
        if isinstance(generator, GWSignalWaveformGenerator):
            function = gwsignal_source
        elif function is None:
            raise InputError(
                "The waveform generator has no frequency-domain source model, so its modes are "
                "unknown. Use one such as bilby.gw.source.lal_binary_black_hole."
            )
        name = getattr(function, "__name__", repr(function))
        if extra := generator.source_parameter_keys - {*PARAMETERS, "memory_amplitude"}:
            raise InputError(
                f"The source model {name} is not supported: it takes {', '.join(sorted(extra))}. "
                "Memory is computed for quasi-circular binary black holes."
            )
        return cls.from_arguments(
            function, generator.waveform_arguments, generator.duration, generator.sampling_frequency
        )

    @classmethod
    def from_arguments(
        cls, function: Callable, given: dict[str, Any], duration: float, sampling_frequency: float
    ) -> "WaveformSettings":
        """Fill in the defaults that bilby's source model would."""
        function, given = on_full_grid(function, given)
        name = getattr(function, "__name__", "")
        arguments = {
            "waveform_approximant": "SEOBNRv5PHM" if "gwsignal" in name else "IMRPhenomPv2",
            "reference_frequency": 50.0,
            "minimum_frequency": 20.0,
            "maximum_frequency": sampling_frequency / 2,
            **given,
        }
        if name == "binary_black_hole_with_memory":
            function = source.lal_binary_black_hole
        return cls(
            source=function,
            approximant=str(arguments["waveform_approximant"]),
            reference_frequency=float(arguments["reference_frequency"]),
            minimum_frequency=float(arguments["minimum_frequency"]),
            maximum_frequency=float(arguments["maximum_frequency"]),
            options={
                key: _plain(value) for key, value in given.items() if key not in _COMMON_ARGUMENTS
            },
            duration=float(duration),
            sampling_frequency=float(sampling_frequency),
        )

    @cached_property
    def frequencies(self) -> np.ndarray:
        count = round(self.duration * self.sampling_frequency) // 2 + 1
        return np.linspace(0, self.sampling_frequency / 2, count)

    @cached_property
    def band(self) -> slice:
        """The positive frequencies at which the waveform is not set to zero."""
        first = np.searchsorted(self.frequencies, self.minimum_frequency, side="left")
        last = np.searchsorted(self.frequencies, self.maximum_frequency, side="right")
        return slice(max(int(first), 1), int(last))

    @property
    def lowest_resolved_frequency(self) -> float:
        """The memory is made accurate from here up: the band's start, kept within 5 to 20 Hz.

        A minimum frequency of 0, which asks for a surrogate's whole length, gives 10 Hz.
        """
        return min(max(self.minimum_frequency, 5.0), 20.0) if self.minimum_frequency else 10.0

    @property
    def start_frequency(self) -> float:
        """The (2, 2) mode's start in bilby, which ``pn_amplitude_order`` can lower."""
        order = self.options.get("pn_amplitude_order", 0)
        return self.minimum_frequency * 2 / (2 + (6 if order == -1 else order))

    @property
    def spin_frequency(self) -> float:
        """Where the spins are defined: the reference frequency, or the start if that is 0."""
        return self.reference_frequency or self.start_frequency

    @property
    def through_gwsignal(self) -> bool:
        """Whether the run called its model through gwsignal, which takes none of LAL's options."""
        return "gwsignal" in getattr(self.source, "__name__", "")

    def with_options(self, **options: Any) -> "WaveformSettings":
        return replace(self, options={**self.options, **options})

    def lal_dictionary(self, **overrides: Any) -> lal.Dict:
        """A new LAL dictionary of the run's options."""
        options = {**PN_ORDERS, **self.options, **overrides}
        if "lal_waveform_dictionary" in options:
            options["lal_waveform_dictionary"] = lal.DictDuplicate(
                options["lal_waveform_dictionary"]
            )
        return source.set_waveform_dictionary(options)

    def without_gwsignal(self) -> "WaveformSettings":
        """The same frequency-domain LAL model, called in a way that takes LAL's options."""
        return replace(self, source=source.lal_binary_black_hole) if self.through_gwsignal else self

    def polarizations(self, binary: Binary) -> Polarizations:
        """The waveform of bilby's source model. A sample that fails raises ``WaveformFailure``."""
        try:
            polarizations = self.source(
                self.frequencies,
                **binary.parameters,
                waveform_approximant=self.approximant,
                reference_frequency=self.reference_frequency,
                minimum_frequency=self.minimum_frequency,
                maximum_frequency=self.maximum_frequency,
                **self.options,
            )
        except InputError:
            raise
        except (RuntimeError, ValueError) as error:
            raise WaveformFailure(f"{self.approximant} failed: {error}") from error
        if polarizations is None or not np.isfinite(polarizations["plus"]).all():
            raise WaveformFailure(f"{self.approximant} returned no finite waveform")
        return polarizations


def _plain(value: Any) -> Any:
    """The value with NumPy's arrays and scalars, as a file may hold, made lists and numbers."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list) else value


def gwsignal_source(frequencies: np.ndarray, **arguments: Any) -> Polarizations | None:
    """GWSignalWaveformGenerator, as a source model."""
    parameters = {name: arguments.pop(name) for name in PARAMETERS}
    generator = GWSignalWaveformGenerator(
        duration=1 / frequencies[1],
        sampling_frequency=2 * frequencies[-1],
        waveform_arguments=arguments,
    )
    try:
        return generator.frequency_domain_strain(parameters)
    except TypeError as error:
        raise InputError(
            f"gwsignal refuses the waveform arguments of {arguments['waveform_approximant']}: "
            f"{error}. Leave that argument out, or use bilby's lal_binary_black_hole, which "
            "passes LAL's options on."
        ) from error
