"""An estimate of what a run will download and compute, made before any file is read."""

from dataclasses import dataclass, field

from ..population.injections.observing_runs import RUNS
from .selection import Event
from .supplies import has_pyseobnr

# The seconds for one sample of 65 solar masses, and the power of 1 / mass by which a lighter one
# takes longer. Both are rounded from benchmarks/reweighting.py.
_SAMPLE_COST = {
    "IMRPhenomXPHM": (0.01, 0.8),
    "IMRPhenomXO4a": (0.017, 0.8),
    "SEOBNRv5PHM": (0.11, 0.8),
    "NRSur7dq4": (0.025, 0.0),
}
_USUAL_MASS = 65.0
# The surrogate is too short for a lighter binary, and GWTC-4.0 has no such label.
_LIGHTEST_SURROGATE = 60.0
_JOINT_HOURS_AN_EVENT = 0.5 / 152
# An event's strain, before O4 and from O4 on. GWOSC has no short files for O4's events, so each
# detector needs 4096 s at 4 kHz.
_STRAIN_BYTES = {False: 3e6, True: 2.7e8}


@dataclass(frozen=True)
class EventCost:
    """One event's line in the estimate. ``rate`` is its false-alarm rate, per year."""

    name: str
    rate: float
    status: str
    download_bytes: int = 0
    strain_bytes: float = 0
    core_hours: float = 0


@dataclass
class Estimate:
    """The downloads and computing that a run of `run_catalog` has left to do.

    Attributes
    ----------
    release : str
        The release's name.
    events : list of EventCost
        Each event that passes the cuts so far: its samples may yet fail the mass cut. Each has a
        ``name``, a false-alarm ``rate``, a ``status``, ``download_bytes``, ``strain_bytes`` and
        ``core_hours``.
    left_out : dict
        The reason for leaving out each other event.
    injection_bytes : int
        The size of the injection file, if it has yet to be downloaded.
    joint_hours : float
        The core-hours of the joint fit.
    problems : list of InputError
        The errors for files that cannot be found, whose sizes are therefore not counted.
    """

    release: str
    events: list[EventCost]
    left_out: dict[str, str]
    injection_bytes: int = 0
    joint_hours: float = 0
    problems: list[Exception] = field(default_factory=list)

    @property
    def gigabytes(self) -> float:
        """The size of the event files and injections. Strain and cleaned frames are extra."""
        return (self.injection_bytes + sum(each.download_bytes for each in self.events)) / 1e9

    @property
    def strain_gigabytes(self) -> float:
        """The size of the open strain to download, of which only the segments are kept."""
        return sum(each.strain_bytes for each in self.events) / 1e9

    @property
    def core_hours(self) -> float:
        """The time for reweighting and the joint fit together."""
        return self.joint_hours + sum(each.core_hours for each in self.events)


def pending_cost(event: Event, status: str, download_bytes: int, samples: int) -> EventCost:
    """The cost of an event, assuming the model that its observing run and mass usually get."""
    listed, is_late = event.listed, is_from_o4(event)
    mass = (listed.mass_1_source + listed.mass_2_source) * (1 + listed.redshift)
    mass = mass if mass > 0 else _USUAL_MASS
    lighter = "SEOBNRv5PHM" if has_pyseobnr() else "IMRPhenomXO4a"
    model = "NRSur7dq4" if mass >= _LIGHTEST_SURROGATE else lighter
    seconds, power = _SAMPLE_COST[model if is_late else "IMRPhenomXPHM"]
    hours = samples * seconds * max(1, _USUAL_MASS / mass) ** power / 3600
    return EventCost(event.name, event.rate, status, download_bytes, _STRAIN_BYTES[is_late], hours)


def joint_hours(n_events: int) -> float:
    return n_events * _JOINT_HOURS_AN_EVENT


def is_from_o4(event: Event) -> bool:
    return event.time >= RUNS["O4a"][0]
