"""What the memory needs from a family of waveform models."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import lalsimulation
import numpy as np

from ..core.errors import InputError
from .binary import Binary
from .emission import Emission
from .settings import Polarizations, WaveformSettings


@dataclass(frozen=True)
class Radiation:
    """The likelihood's waveform, and the emission in all directions that goes with it."""

    waveform: Polarizations
    emission: Emission
    # The model cannot start as early as the memory needs.
    too_short: bool = False


class Family(ABC):
    """Models whose modes come from one interface, in one frame."""

    approximants: tuple[str, ...] = ()
    # For a model that has no (4, 4) mode to show its sign. All of LAL's show -1, bar IMRPhenomHM.
    assumed_sign = -1

    @classmethod
    def earlier_defaults(cls, approximant: str) -> dict[str, Any]:
        """Waveform arguments whose default has changed, with their old values.

        No run records a default, so these are tried when a rebuilt likelihood is not exact.
        """
        return {}

    def __init__(self, settings: WaveformSettings) -> None:
        self.settings = settings

    @abstractmethod
    def radiation(self, binary: Binary) -> Radiation:
        """Raises WaveformFailure if the model fails, and InputError if the frame check does."""

    @property
    def code(self) -> int:
        """LAL's number for the approximant."""
        return int(lalsimulation.GetApproximantFromString(self.settings.approximant))

    def require_same_frame(self, difference: float, binary: Binary, tolerance: float) -> None:
        if not difference <= tolerance:
            raise InputError(
                f"The frame check failed for {self.settings.approximant}: its modes differ from "
                f"the likelihood's waveform by {difference:.1%} ({tolerance:.1%} is allowed), "
                "so the memory cannot be lined up with it. The model, or one of the waveform "
                f"arguments {self.settings.options}, is not supported. The sample is {binary}."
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
