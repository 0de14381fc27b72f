"""The two text files that bilby's ``Interferometer.save_data`` writes, told by their headers."""

from pathlib import Path

import numpy as np

from ...core.errors import InputError

SPECTRUM_HEADER, ASD_HEADER = b"# f real_h(f) imag_h(f)", b"# f h(f)"


def has_header(path: Path, header: bytes) -> bool:
    if not path.is_file():
        return False
    with open(path, "rb") as file:
        return file.readline(100).strip() == header


def read_spectrum(path: Path, duration: float, rate: float) -> np.ndarray:
    """The frequency-domain strain of a segment. It is windowed, and zero outside the band."""
    try:
        frequencies, real, imaginary = np.loadtxt(path, ndmin=2).T
    except ValueError as error:
        raise InputError(f"the strain file {path} is truncated or damaged ({error}).") from error
    expected = np.arange(round(duration * rate) // 2 + 1) / duration
    if len(frequencies) != len(expected) or not np.allclose(frequencies, expected):
        raise InputError(
            f"the strain file {path} has {len(frequencies)} frequencies up to {frequencies[-1]:g} "
            f"Hz, and the run's {duration:g} s at {rate:g} Hz have {len(expected)}. Pass its own."
        )
    return real + 1j * imaginary
