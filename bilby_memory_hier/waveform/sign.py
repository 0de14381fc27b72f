"""The sign of the memory relative to a model's oscillations.

The flux cannot tell h from -h, so the memory formula holds in one polarisation basis only: that in
which the inspiral has ``Re(h_44 conj(h_22)^2) > 0``. A model in the other needs a factor of -1.
"""

from dataclasses import replace

import numpy as np

from ..core.errors import InputError, WaveformFailure
from .binary import probe_binary
from .emission import Emission
from .family import Family


def measure_sign(family: Family) -> int | None:
    """From a binary without spin, with all the model's modes. None if there is no (4, 4)."""
    settings = replace(
        family.settings.with_options(mode_array=None, pn_amplitude_order=0),
        minimum_frequency=20.0,
        reference_frequency=20.0,
        maximum_frequency=1024.0,
        duration=2.0,
        sampling_frequency=2048.0,
    )
    try:
        radiation = type(family)(settings).radiation(probe_binary())
    except WaveformFailure as error:
        raise InputError(
            f"{settings.approximant} fails on an ordinary binary ({error}). Check its waveform "
            "arguments and, if it reads a data file, that LAL_DATA_PATH leads to the file."
        ) from error
    return _sign_of(radiation.emission, settings.approximant)


def _sign_of(emission: Emission, approximant: str) -> int | None:
    if (4, 4) not in emission.modes:
        return None
    news = emission.stretches[0].news
    quadrupole, hexadecapole = (news[emission.modes.index(mode)] for mode in [(2, 2), (4, 4)])
    # The late inspiral: until the (2, 2) news first reaches a quarter of its peak.
    end = np.argmax(np.abs(quadrupole) > np.abs(quadrupole).max() / 4)
    quadrupole, hexadecapole = quadrupole[:end], hexadecapole[:end]
    # With h_lm ~ exp(-i m Omega t), the news gives 16 i Omega^3 times the strain's product.
    sense = -np.sign(np.vdot(quadrupole[:-1], quadrupole[1:]).imag)
    product = sense * np.vdot(quadrupole**2, hexadecapole) / 1j
    if not abs(product.real) > 2 * abs(product.imag):
        raise InputError(
            f"The sign of {approximant}'s memory cannot be measured: its (4, 4) mode is out of "
            f"step with its (2, 2) by {np.angle(product):.2f} rad, not 0 or pi."
        )
    return 1 if product.real > 0 else -1
