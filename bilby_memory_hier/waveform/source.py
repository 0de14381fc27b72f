"""A bilby source model with memory."""

from typing import Any

import numpy as np
from bilby.gw.source import lal_binary_black_hole

from ..core.errors import InputError, WaveformFailure
from .binary import PARAMETERS
from .memory import model_of
from .settings import Polarizations, WaveformSettings


def binary_black_hole_with_memory(
    frequency_array: np.ndarray,
    mass_1: float,
    mass_2: float,
    luminosity_distance: float,
    a_1: float,
    tilt_1: float,
    phi_12: float,
    a_2: float,
    tilt_2: float,
    phi_jl: float,
    theta_jn: float,
    phase: float,
    memory_amplitude: float,
    **kwargs: Any,
) -> Polarizations | None:
    """bilby's ``lal_binary_black_hole`` plus ``memory_amplitude`` times its memory.

    General relativity has an amplitude of 1. The waveform arguments are those of bilby's model.
    """
    values = (mass_1, mass_2, luminosity_distance, a_1, tilt_1, phi_12, a_2, tilt_2, phi_jl)
    parameters = dict(zip(PARAMETERS, (*values, theta_jn, phase), strict=True))
    duration = (len(frequency_array) - 1) / frequency_array[-1]
    if frequency_array[0] != 0 or not np.allclose(np.diff(frequency_array), 1 / duration):
        raise InputError(
            "binary_black_hole_with_memory needs evenly spaced frequencies from 0 Hz. "
            "Use it with GravitationalWaveTransient."
        )
    model = model_of(
        WaveformSettings.from_arguments(
            lal_binary_black_hole, kwargs, duration, 2 * frequency_array[-1]
        )
    )
    try:
        if memory_amplitude == 0:
            return model.polarizations(parameters)
        signal = model.signal(parameters)
    except WaveformFailure:
        if kwargs.get("catch_waveform_errors"):
            return None
        raise
    return {
        name: signal.oscillatory[name] + memory_amplitude * signal.memory[name]
        for name in ("plus", "cross")
    }
