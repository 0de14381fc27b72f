"""The times that a set of injections covers."""

from collections.abc import Iterable, Mapping

import numpy as np

from ...files.event_names import believed_time, name_at, named_span

Span = tuple[float, float]

# GPS times, as GWOSC lists them.
RUNS: dict[str, Span] = {
    "O1": (1126051217, 1137254417),
    "O2": (1164556817, 1187733618),
    "O3a": (1238166018, 1253977218),
    "O3b": (1256655618, 1269363618),
    "O4a": (1368975618, 1389456018),
    "O4b": (1396969218, 1422118818),
}

HOUR = 3600
# Anything later is a placeholder, and not a GPS time.
_LATEST = 1e10
# A longer gap between injections ends a stretch. It is shorter than the month between O3a and O3b.
_LONGEST_GAP_HOURS = 14 * 24
# Injections within this many seconds of a run's ends do not show that the run is covered.
_MARGIN = 86400


def stretches_of(occupied: set[float]) -> list[Span]:
    """The stretches of time, given each hour that has injections."""
    hours = np.array(sorted(hour for hour in occupied if 0 < hour < _LATEST / HOUR))
    pieces = np.split(hours, np.flatnonzero(np.diff(hours) > _LONGEST_GAP_HOURS) + 1)
    return [(int(piece[0]) * HOUR, int(piece[-1] + 1) * HOUR) for piece in pieces if len(piece)]


def named_runs(names: Iterable[str]) -> list[Span]:
    """The runs in names such as ``o2``, or in those of searches, such as ``o4a_gstlal_far``."""
    prefixes = {name.lower().partition("_")[0] for name in names}
    return [span for run, span in RUNS.items() if prefixes & {run.lower(), run.lower()[:2]}]


def whole_runs(stretches: list[Span]) -> dict[str, Span]:
    """Each run that has injections, and any stretch that reaches beyond the runs."""
    runs = {
        run: (start, end)
        for run, (start, end) in RUNS.items()
        if any(overlap(each, (start + _MARGIN, end - _MARGIN)) > 0 for each in stretches)
    }
    for start, end in stretches:
        if not any(first - HOUR <= start and end <= last + HOUR for first, last in runs.values()):
            runs[f"{name_at(start)[2:8]} to {name_at(end)[2:8]}"] = (start, end)
    return runs


def event_span(name: str, time: float | None = None) -> Span | None:
    """When an event was, from its GPS time or else its name. None if neither says."""
    time = believed_time(name, time)
    return (time, time) if time else named_span(name)


def outside_runs_reason(name: str, time: float | None, runs: Mapping[str, Span]) -> str | None:
    """Why an event is outside these runs, or None if it is inside one or has no date."""
    span = event_span(name, time)
    if span is None or any(overlap(span, run) >= 0 for run in runs.values()):
        return None
    return f"outside the injections' observing runs ({', '.join(runs)})"


def is_gps_time(times: np.ndarray) -> np.ndarray:
    return (times > 0) & (times < _LATEST)


def overlap(first: Span, second: Span) -> float:
    """The seconds that two spans share; negative if they are apart."""
    return min(first[1], second[1]) - max(first[0], second[0])
