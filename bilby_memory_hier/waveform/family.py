"""The base class of the families of waveform models, and the measurement of the memory's sign."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import lalsimulation
import numpy as np

from ..core.errors import InputError, WaveformFailure
from .binary import Binary, probe_binary
from .emission import Emission
from .lal_versions import ModelChange
from .settings import Polarizations, WaveformSettings


@dataclass(frozen=True)
class Radiation:
    """The likelihood's waveform, and the emission in all directions that goes with it."""

    waveform: Polarizations
    emission: Emission
    # The model cannot start as early as the memory needs.
    too_short: bool = False


class FrameMismatch(WaveformFailure):
    """One sample's modes do not add up to the likelihood's waveform."""


class Family(ABC):
    """Waveform models whose modes come from one interface, in one frame.

    To add a model, subclass `FrequencyDomainFamily` or `TimeDomainFamily`, and pass your class to
    `register_family`.

    Parameters
    ----------
    settings : WaveformSettings
        The run's ``approximant``, frequencies and other waveform arguments (``options``). It is
        kept as ``self.settings``.

    Attributes
    ----------
    approximants : tuple of str
        The names of the models in the family.
    assumed_sign : int
        The memory's sign for a model with no (4, 4) mode from which to measure it. It is -1, as
        measured for all of LAL's models but IMRPhenomHM.
    """

    approximants: tuple[str, ...] = ()
    assumed_sign = -1

    @classmethod
    def earlier_defaults(cls, approximant: str) -> dict[str, Any]:
        """Waveform arguments whose default has changed, with their old values.

        No run records a default, so these are tried when a rebuilt likelihood is not exact.

        Parameters
        ----------
        approximant : str
            The model.

        Returns
        -------
        dict
            Each argument's old default. It is empty unless overridden.
        """
        return {}

    @classmethod
    def data_file(cls, approximant: str) -> str | None:
        """The data file that a model reads from a folder in ``LAL_DATA_PATH``.

        Parameters
        ----------
        approximant : str
            The model.

        Returns
        -------
        str or None
            The file's name, or None if it reads none.
        """
        return None

    def __init__(self, settings: WaveformSettings) -> None:
        self.settings = settings

    @property
    def changes(self) -> tuple[ModelChange, ...]:
        """The known changes between LAL's releases to this model, with the run's options."""
        return ()

    @abstractmethod
    def radiation(self, binary: Binary) -> Radiation:
        """One sample's waveform and modes. The result does not depend on earlier calls.

        Parameters
        ----------
        binary : Binary
            The sample.

        Returns
        -------
        Radiation
            The likelihood's ``waveform``, and the ``emission`` in all directions.

        Raises
        ------
        RuntimeError
            If the model fails for this sample, or its modes do not add up to bilby's waveform.
        InputError
            If they do not for ordinary binaries either.
        """

    @abstractmethod
    def checked_radiation(self, binary: Binary) -> Radiation:
        """As `radiation`, but always compared with bilby's waveform.

        Parameters
        ----------
        binary : Binary
            The sample.

        Returns
        -------
        Radiation

        Raises
        ------
        RuntimeError
            If the model fails, or as a ``FrameMismatch`` if the comparison does.
        """

    @property
    def code(self) -> int:
        """LAL's number for the approximant."""
        return int(lalsimulation.GetApproximantFromString(self.settings.approximant))

    def _require_same_frame(self, difference: float, binary: Binary, tolerance: float) -> None:
        """Raise ``FrameMismatch`` if the modes' relative difference is over the tolerance."""
        if not difference <= tolerance:
            raise FrameMismatch(
                f"The frame check failed for {self.settings.approximant}: its modes differ from "
                f"the likelihood's waveform by {difference:.1%} ({tolerance:.1%} is allowed), "
                f"so the memory cannot be lined up with it. The binary has {binary}."
            )

    def _passes_on_any(self, binaries: Iterable[Binary]) -> bool:
        """Whether any of these binaries passes the frame check. False if none can be evaluated.

        Raises
        ------
        InputError
            If all that can be evaluated fail it, since the fault is then the model's.
        """
        miss = None
        for binary in binaries:
            try:
                self.checked_radiation(binary)
            except FrameMismatch as error:
                miss = miss or error
            except WaveformFailure:
                continue
            else:
                return True
        if miss:
            raise _unsupported(miss, self.settings) from miss
        return False


def _unsupported(miss: FrameMismatch, settings: WaveformSettings) -> InputError:
    return InputError(
        f"{miss} The model, or one of the waveform arguments {settings.options}, is not supported."
    )


def relative_difference(found: np.ndarray, expected: np.ndarray) -> float:
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def linked_modes(head: Any) -> dict[tuple[int, int], Any]:
    """LAL's linked list of modes, sorted. The series live only as long as ``head``."""
    modes = {}
    while head is not None:
        modes[head.l, head.m] = head.mode
        head = head.next
    return dict(sorted(modes.items()))


def measure_sign(family: Family) -> int | None:
    """The memory's sign relative to the model's oscillations. None if there is no (4, 4) mode.

    The flux cannot tell h from -h, so the memory formula holds in one polarisation basis only:
    that in which the inspiral has ``Re(h_44 conj(h_22)^2) > 0``. The other needs a factor of -1.
    """
    emission = probe_emission(family, mode_array=None, pn_amplitude_order=0)
    return _sign_of(emission, family.settings.approximant)


def probe_emission(family: Family, **options: Any) -> Emission:
    """The emission of an ordinary binary without spin, with these of the run's options changed."""
    settings = replace(
        family.settings.with_options(**options),
        minimum_frequency=20.0,
        reference_frequency=20.0,
        maximum_frequency=1024.0,
        duration=2.0,
        sampling_frequency=2048.0,
    )
    try:
        radiation = type(family)(settings).checked_radiation(probe_binary())
    except FrameMismatch as miss:
        raise _unsupported(miss, family.settings) from miss
    except WaveformFailure as error:
        raise InputError(
            f"{settings.approximant} fails on an ordinary binary ({error}). Check its waveform "
            "arguments and, if it reads a data file, that LAL_DATA_PATH leads to the file."
        ) from error
    return radiation.emission


def _sign_of(emission: Emission, approximant: str) -> int | None:
    """The sign of ``Re(h_44 conj(h_22)^2)`` in the inspiral, or None without a (4, 4) mode."""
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
