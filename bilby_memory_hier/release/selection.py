"""Choose a release's events by the paper's cuts, as far as the event list can decide them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import InputError
from ..files.event_names import catalog_name, name_key, same_event, time_fits_name
from ..population.catalog.cuts import FalseAlarmRates, ListedEvent
from ..population.injections.observing_runs import outside_runs_reason
from ..population.thresholds import MASS_CUT
from .event_list import Entry
from .records import Part, Release, catalog_number

# Two lists may name one event a second apart.
_SAME_TIME_SECONDS = 1


@dataclass(frozen=True)
class Event:
    """A chosen event. ``listed`` is its latest version in the list, preferring one with masses."""

    name: str
    time: float
    rate: float
    part: Part
    listed: Entry

    def is_called(self, name: str) -> bool:
        return _is_called(self.name, self.time, name)


def _is_called(own: str, time: float, name: str) -> bool:
    """Whether a name means the event that the list calls ``own``, at this time.

    The list has GW190521 where a file has GW190521_030229, and GW190521_074359 is another event.
    """
    return name.lower() == own.lower() or ("_" in name and time_fits_name(name, time))


@dataclass(frozen=True)
class Selection:
    """The events that pass, in order of time, and the reason for each other candidate."""

    events: list[Event]
    left_out: dict[str, str]
    times: dict[str, float]

    def named(self, option: str, texts: Iterable[str]) -> list[str]:
        """The list's names for the events that an option gives."""
        names = []
        for text in (name.strip() for each in texts for name in each.split(",") if name.strip()):
            name = catalog_name(text) or text
            found = [own for own in self.times if own.lower() == name.lower()]
            found = found or [own for own, t in self.times.items() if _is_called(own, t, name)]
            found = found or [own for own in self.times if name_key(own) == name.lower()]
            if len(found) > 1:
                raise InputError(f"{option} {text} could mean {' or '.join(found)}. Give it whole.")
            if not found:
                raise InputError(
                    f"{option} names {text}, which is not in this release. --dry-run lists those "
                    "that are."
                )
            names += found
        return names


def check_covers(entries: Sequence[Entry], release: Release, saved: Path) -> None:
    """Refuse a list from before the release, which would give an earlier catalog under its name."""
    rated = {catalog_number(entry.catalog) for entry in entries if not math.isnan(entry.far)}
    if catalog_number(release.name) not in rated:
        source, remedy = (
            (saved, "Delete it to fetch today's list")
            if saved.exists()
            else ("GWOSC", f"Save a list that does as {saved}")
        )
        raise InputError(
            f"{source} lists no event of {release.name} with a false-alarm rate. {remedy}."
        )


def select(entries: Sequence[Entry], release: Release) -> Selection:
    """Apply the cuts, using only the GWTC lists up to this release.

    Later lists, and other groups' false-alarm rates, do not count.
    """
    last = catalog_number(release.name) or 0
    numbered = [(catalog_number(entry.catalog), entry) for entry in entries]
    own = [entry for number, entry in numbered if number is not None and number <= last]
    rates = FalseAlarmRates(ListedEvent(e.name, e.far, e.gps, e.version, e.catalog) for e in own)
    by_day = defaultdict(list)
    for entry in sorted(
        own, key=lambda entry: (not math.isnan(entry.mass_2_source), entry.version)
    ):
        by_day[name_key(entry.name)].append(entry)

    selection = Selection([], {}, {})
    for name, rate, time, _, _ in rates.confident_events():
        if time is None or not time > 0:
            raise InputError(f"the event list gives no GPS time for {name}.")
        day = by_day[name_key(name)]
        listed = [each for each in day if same_event(name, each.name, (time, each.gps))][-1]
        selection.times[name] = time
        if reason := rates.reason_to_leave_out(name, time) or _reason(name, time, listed, release):
            selection.left_out[name] = reason
        else:
            part = next(part for part in release.parts if _is_in(part, time, release))
            selection.events.append(Event(name, time, rate, part, listed))
    _add_other_candidates(selection, entries, release)
    return selection


def _is_in(part: Part, time: float, release: Release) -> bool:
    return any(release.runs[run][0] <= time <= release.runs[run][1] for run in part.runs)


def _reason(name: str, time: float, listed: Entry, release: Release) -> str | None:
    """Why an event with a low enough false-alarm rate is still left out, or None."""
    if name in release.instrumental:
        return "the LVK takes it for noise, and released no samples of it"
    # With no name to go by, the list's time is believed.
    if reason := outside_runs_reason("", time, release.runs):
        return reason
    mass, down = listed.mass_2_source, abs(listed.mass_2_source_lower)
    if name not in release.black_holes and (mass < MASS_CUT or mass - down < MASS_CUT):
        reaches = "" if mass < MASS_CUT else f", and its 5% quantile {mass - down:.3g}"
        return (
            f"its lighter mass is listed as {mass:g} solar masses{reaches}, so the 1% quantile is "
            f"not above {MASS_CUT:g}"
        )
    return None


def _add_other_candidates(selection: Selection, entries: Sequence[Entry], release: Release) -> None:
    """List as left out the marginal candidates and other groups' events of the same time."""
    starts, ends = zip(*release.runs.values(), strict=True)
    lists: dict[str, set[str]] = defaultdict(set)
    confident = set(selection.times)
    for entry in sorted(entries, key=lambda entry: -entry.version):
        if entry.name in confident or not min(starts) <= entry.gps <= max(ends):
            continue
        known = selection.times.items()
        name = next((n for n, t in known if abs(t - entry.gps) < _SAME_TIME_SECONDS), entry.name)
        if name not in confident:
            selection.times[name] = entry.gps
            lists[name].add(entry.catalog)
    for name, catalogs in lists.items():
        selection.left_out[name] = (
            f"not among the LVK's confident events with a false-alarm rate through {release.name}: "
            f"it is listed in {', '.join(sorted(catalogs))}"
        )
