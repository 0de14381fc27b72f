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
    r"""A bilby source model: ``lal_binary_black_hole`` plus A times its memory.

    .. math::

        h = h_{\rm bilby} + A \, h_{\rm mem}

    With ``axisymmetric_ringdown=True`` among the waveform arguments, the (2, 0) ringdown is added
    too, unless the waveform model has it already. The memory does not turn with the orbit, so do
    not marginalise the likelihood over the phase.

    Parameters
    ----------
    frequency_array : array
        Evenly spaced frequencies from 0 Hz. Relative binning, multibanding and ROQ therefore cannot
        use this model.
    mass_1, mass_2 : float
        The detector-frame masses, in solar masses.
    luminosity_distance : float
        The distance, in Mpc.
    a_1, a_2 : float
        The dimensionless spin magnitudes.
    tilt_1, tilt_2, phi_12, phi_jl : float
        The spins' angles, as in bilby.
    theta_jn : float
        The angle between the total angular momentum and the line of sight.
    phase : float
        The orbital phase at the reference frequency.
    memory_amplitude : float
        A, which is 1 in general relativity.
    **kwargs
        bilby's waveform arguments, and ``axisymmetric_ringdown`` (False by default). Set that for
        real data: without the mode, general relativity's signal gives an A above 1.

    Returns
    -------
    dict or None
        ``{"plus", "cross"}``. It is None if the model fails and ``catch_waveform_errors`` is set.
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
