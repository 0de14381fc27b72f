"""GWOSC's list of every version of every event: fetch it, and keep it in GWOSC's CSV form."""

import csv
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from gwosc.api import v1, v2

from ..core.errors import InputError, PassingTrouble
from ..files.atomic import replacing
from ..files.detector.open_data import gwosc_host
from ..files.download import Missing, PatientSession, patiently
from ..files.tables import Table

_WITH_PARAMETERS = {"include-default-parameters": "true"}
_ADVICE = (
    "It needs GWOSC's columns name, catalog, version, gps and far. Delete it to fetch another."
)


class Entry(NamedTuple):
    """One version of an event, under GWOSC's names. What the list does not give is NaN."""

    name: str
    catalog: str
    version: float
    gps: float
    far: float
    mass_1_source: float = math.nan
    mass_2_source: float = math.nan
    # From the median down to the 5% quantile.
    mass_2_source_lower: float = math.nan
    redshift: float = math.nan


_TEXTS, _NUMBERS, _NEEDED = Entry._fields[:2], Entry._fields[2:], Entry._fields[:5]


def fetch_entries(by_hand: Path) -> list[Entry]:
    """Fetch the list from version 2 of GWOSC's API, or else version 1.

    If both fail, the error tells the user to save the list as the file ``by_hand``.
    """
    host = gwosc_host()
    ways: list[Callable[[], list[Entry]]] = [
        partial(_from_version_2, host),
        partial(_from_version_1, host, full=True),
        partial(_from_version_1, host, full=False),
    ]
    problems: list[InputError] = []
    for way in ways:
        try:
            entries = way()
        except InputError as error:
            problems.append(error)
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            problems.append(Missing(f"{host} does not answer as GWOSC does ({error!r})"))
        else:
            if any(not math.isnan(entry.far) for entry in entries):
                return entries
            problems.append(Missing(f"{host} lists no event with a false-alarm rate"))
        if isinstance(problems[-1], PassingTrouble):
            break
    problem = problems[-1] if isinstance(problems[-1], PassingTrouble) else problems[0]
    raise type(problem)(
        f"GWOSC's event list cannot be fetched: {problem}. Run again when the network is up, or "
        f"save {host}/api/v2/event-versions?include-default-parameters=true&format=csv by hand "
        f"as {by_hand}"
    )


def _from_version_2(host: str) -> list[Entry]:
    with PatientSession() as session:
        events = v2.fetch_event_versions(
            select=_WITH_PARAMETERS, host=host, session=session, pagesize=500
        )
        entries = []
        for event in events:
            values = dict(event)
            for each in event.get("default_parameters") or ():
                values[each["name"]] = each["best"]
                values[f"{each['name']}_lower"] = each.get("lower_error")
            entries.append(_entry(event["name"], event["catalog"], values))
    return entries


def _from_version_1(host: str, full: bool) -> list[Entry]:
    events = patiently(f"{host}/eventapi", partial(v1.fetch_allevents_json, full, host))["events"]
    return [
        _entry(each["commonName"], each["catalog.shortName"], {**each, "gps": each["GPS"]})
        for each in events.values()
    ]


def _entry(name: str, catalog: str, values: Mapping[str, Any]) -> Entry:
    numbers = (math.nan if values.get(key) is None else float(values[key]) for key in _NUMBERS)
    return Entry(str(name), str(catalog), *numbers)


def save_entries(path: Path, entries: Sequence[Entry]) -> None:
    with replacing(path) as draft, open(draft, "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([Entry._fields, *entries])


def read_entries(path: Path) -> list[Entry]:
    table = Table(path, ["far"], _ADVICE)
    if lacking := [name for name in _NEEDED if name not in table.columns]:
        raise InputError(f"{path} has no column {', '.join(lacking)}. {_ADVICE}")
    numbers = table.read(name for name in _NUMBERS if name in table.columns)
    rows = table.text(list(_TEXTS)).join(numbers).to_dict("records")
    return [_entry(row["name"], row["catalog"], row) for row in rows if row["name"]]
