"""Changes to LAL's waveform models between its releases, and their measured effect."""

import re
from dataclasses import dataclass

import lalsimulation

# The network SNR at which the changes were measured.
MEASURED_SNR = 12.0


def version_number(text: str) -> tuple[int, ...]:
    """A version's first three numbers, such as (6, 2, 1). Empty if the text starts with none."""
    found = re.match(r"\s*v?(\d+)\.(\d+)(?:\.(\d+))?", text)
    return tuple(int(part or 0) for part in found.groups()) if found else ()


def installed_version() -> tuple[int, ...]:
    """The version of lalsimulation: 6.0.0 in lalsuite 7.24, 6.1.0 in 7.25.1, and 6.2 in 7.26."""
    return version_number(lalsimulation.__version__)


@dataclass(frozen=True)
class ModelChange:
    """A change to a model in LAL, and its effect on a run that used the other version.

    The figures are from ``validation/lal_versions.py``, at a network SNR of 12. They grow in
    proportion to the SNR.

    Attributes
    ----------
    model : str
        The model's name, for messages.
    changed_in : str
        The first version of lalsimulation with the new model.
    lalsuite_before, lalsuite_after : str
        What to give pip for the old model, and for the new.
    rms : float
        The root-mean-square change in mu / sigma, for total masses from 30 to 400 solar masses.
    rms_by_mass : tuple of (float, float)
        The same in ranges of total mass, each given by its upper end.
    """

    model: str
    changed_in: str
    lalsuite_before: str
    lalsuite_after: str
    rms: float
    rms_by_mass: tuple[tuple[float, float], ...]

    def separates(self, recorded: str) -> bool:
        """Whether a run's lalsimulation and the installed one are on either side of the change."""
        version, change = version_number(recorded), version_number(self.changed_in)
        return bool(version) and (version < change) != (installed_version() < change)

    def lalsuite_for(self, recorded: str) -> str:
        """The requirement for pip that gives the model as the run had it."""
        earlier = version_number(recorded) < version_number(self.changed_in)
        return self.lalsuite_before if earlier else self.lalsuite_after

    def rms_for(self, total_mass: float, snr: float) -> float:
        """The rms for an event of this total mass, in the detector's frame, and network SNR."""
        above = (rms for heaviest, rms in self.rms_by_mass if total_mass <= heaviest)
        return next(above, self.rms_by_mass[-1][1]) * snr / MEASURED_SNR
