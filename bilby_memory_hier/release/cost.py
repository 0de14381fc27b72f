"""What a run will download and compute, as far as can be told before any file is read."""

from dataclasses import dataclass, field

from ..population.injections.observing_runs import RUNS
from .selection import Event
from .supplies import has_pyseobnr

# Seconds for a sample of 65 solar masses, and the power of the mass that they fall with. Rounded
# from benchmarks/reweighting.py.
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
# From O4 on there is no short file for an event: each of two or three has 4096 s at 4 kHz.
_STRAIN_BYTES = {False: 3e6, True: 2.7e8}


@dataclass(frozen=True)
class EventCost:
    name: str
    rate: float
    status: str
    download_bytes: int = 0
    strain_bytes: float = 0
    core_hours: float = 0


@dataclass
class Estimate:
    """What is left to do.

    Attributes
    ----------
    release : str
    events : list of EventCost
        Each event that passes the cuts, unless its samples are yet to show it too light.
    left_out : dict
        The reason for each other event.
    injection_bytes : int
    joint_hours : float
    problems : list of InputError
        Files that cannot be had, and whose sizes are therefore not counted.
    """

    release: str
    events: list[EventCost]
    left_out: dict[str, str]
    injection_bytes: int = 0
    joint_hours: float = 0
    problems: list[Exception] = field(default_factory=list)

    @property
    def gigabytes(self) -> float:
        """Of release files and injections. Strain and cleaned frames come on top."""
        return (self.injection_bytes + sum(each.download_bytes for each in self.events)) / 1e9

    @property
    def strain_gigabytes(self) -> float:
        return sum(each.strain_bytes for each in self.events) / 1e9

    @property
    def core_hours(self) -> float:
        return self.joint_hours + sum(each.core_hours for each in self.events)


def pending_cost(event: Event, status: str, download_bytes: int, samples: int) -> EventCost:
    """With the model that an event of its run and mass usually gets."""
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
