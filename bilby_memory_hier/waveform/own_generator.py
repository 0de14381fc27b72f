"""Refuse a user's waveform generator that alters the waveform of its source model."""

import copy
from collections.abc import Hashable, Mapping
from numbers import Number
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..core.errors import InputError
from .settings import Polarizations, WaveformSettings

_TOLERANCE = 1e-3
# What bilby's generator changes on every call.
_PASSING_STATE = ("_cache", "_parameters")

# Each generator that has agreed, and its state at the time.
_agreed: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def is_own(part: Any) -> bool:
    """Whether a user has customised this bilby object, by a subclass or by replacing a method."""
    replaced = any(callable(getattr(type(part), name, None)) for name in vars(part))
    return replaced or not type(part).__module__.startswith("bilby.")


def check_generator_once(
    generator: Any, parameters: Mapping[str, Any], ours: Polarizations, settings: WaveformSettings
) -> None:
    """`check_generator`, unless this one has passed already and has not been changed since."""
    attributes = {
        name: value if isinstance(value, Number | str) else id(value)
        for name, value in vars(generator).items()
        if name not in _PASSING_STATE
    }
    state, can_remember = (type(generator), settings, attributes), isinstance(generator, Hashable)
    if not (can_remember and _agreed.get(generator) == state):
        check_generator(generator, parameters, ours, settings.band)
        if can_remember:
            _agreed[generator] = state


def check_generator(
    generator: Any, parameters: Mapping[str, Any], ours: Polarizations, band: slice
) -> None:
    """Raise an InputError unless the generator's own waveform is ``ours``, within the band."""
    generator = copy.copy(generator)
    # These caches are shared with the user's generator, which is to be left as it was.
    generator._cache = dict.fromkeys(generator._cache)
    generator._times_and_frequencies = copy.copy(generator._times_and_frequencies)
    theirs = generator.frequency_domain_strain({"memory_amplitude": 0.0, **parameters}) or {}
    size = np.linalg.norm([ours[name][band] for name in ours])
    is_ours = theirs.keys() == ours.keys() and all(
        np.shape(theirs[name]) == ours[name].shape
        and np.linalg.norm((theirs[name] - ours[name])[band]) <= _TOLERANCE * size
        for name in ours
    )
    if not is_ours:
        raise InputError(
            f"the waveform generator, a {type(generator).__name__}, does not return the waveform "
            "of its source model, so the memory cannot be lined up with it. Use bilby's own "
            "generator, with any shift in time or phase applied to the samples."
        )
