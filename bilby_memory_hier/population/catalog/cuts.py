"""Which events enter a fit: those named, not ignored, and under the false-alarm threshold."""

import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ...core.errors import InputError
from ...files.event_names import catalog_name, name_key, same_event
from ...files.injections import SECONDS_PER_YEAR
from ...files.tables import Table

_NAME_COLUMNS = ("name", "event", "commonname", "common_name", "gw_name", "event_name")
_PER_YEAR = ("", "_yr", "_1_yr", "_yr_1", "_per_yr", "_year", "_1_year", "_per_year")
_RATE_COLUMNS = {
    f"{rate}{unit}": scale
    for units, scale in ((_PER_YEAR, 1.0), (("_hz",), SECONDS_PER_YEAR))
    for unit in units
    for rate in ("far", "false_alarm_rate")
}
_INVERSE_COLUMNS = ("ifar", "ifar_yr", "ifar_year", "ifar_years")
_ADVICE = "It needs the columns name and far (per year), as in GWOSC's event list."


class NameList:
    """The names given to one option. Each must turn out to name an event."""

    def __init__(self, option: str, names: str | Iterable[str]):
        names = [names] if isinstance(names, str) else names
        self._option = option
        self._names = [name.strip() for text in names for name in str(text).split(",") if name]
        self._by_day = defaultdict(list)
        for name in self._names:
            self._by_day[name_key(name)].append(name)
        self._matched: dict[str, set[str]] = defaultdict(set)

    def has(self, event: str, path: Path) -> bool:
        own = (path.name, path.stem, str(path))
        matches = {
            name
            for key in (event, *own)
            for name in self._by_day.get(name_key(key), ())
            # A file's name means that file alone, and not its event's other files.
            if name in own or (same_event(name, event) is not False and _is_bare(name))
        }
        for name in matches:
            self._matched[name].add(event)
        return bool(matches)

    def check(self) -> None:
        if unknown := [name for name in self._names if name not in self._matched]:
            raise InputError(
                f"{self._option} names {', '.join(unknown)}, which is not among the files given. "
                "Check the spelling."
            )
        for name, events in self._matched.items():
            if len(events) > 1:
                raise InputError(
                    f"{self._option} {name} could mean {' or '.join(sorted(events))}. "
                    "Give the name of the file."
                )


class _Row(NamedTuple):
    name: str
    rate: float
    version: float
    time: float


class FalseAlarmRates:
    """A table of event names and false-alarm rates per year, such as GWOSC's event list."""

    def __init__(self, path: Path):
        self.path = path
        table = Table(path, ["far", "ifar", *_RATE_COLUMNS, *_INVERSE_COLUMNS], _ADVICE)
        names = [name for name in _NAME_COLUMNS if name in table.columns]
        if not names:
            raise InputError(f"{path} has no column of event names. {_ADVICE}")
        rate = next(n for n in (*_RATE_COLUMNS, *_INVERSE_COLUMNS) if n in table.columns)
        cells = table.text([names[0], rate])
        limit = "<≤=" if rate in _RATE_COLUMNS else ">≥="
        values = table.numbers(cells[rate].str.lstrip(f"{limit} ").to_frame())[rate]
        if (values < 0).any():
            line = values.idxmin()
            raise InputError(f"{path}, line {line}: {rate} is {values[line]}, which is negative.")
        rates = values * _RATE_COLUMNS[rate] if rate in _RATE_COLUMNS else 1 / values
        versions, times = (
            table.read([name])[name].fillna(0) if name in table.columns else [0] * len(rates)
            for name in ("version", "gps")
        )
        self._rows = defaultdict(list)
        for name, *values in zip(cells[names[0]], rates, versions, times, strict=True):
            if not math.isnan(values[0]):
                self._rows[name_key(name)].append(_Row(name, *values))

    def of(self, event: str, time: float | None, threshold: float) -> float:
        """The event's rate in its latest version."""
        verdicts = {
            row: same_event(event, row.name, (time, row.time))
            for row in self._rows.get(name_key(event), ())
        }
        rows = [row for row in verdicts if verdicts[row]]
        rows = rows or [row for row in verdicts if verdicts[row] is None]
        if not rows:
            raise InputError(
                f"{self.path} has no false-alarm rate for {event}. Add it, or leave the event "
                "out with --ignore."
            )
        latest = max(row.version for row in rows)
        rates = sorted(row.rate for row in rows if row.version == latest)
        if rates[0] < threshold <= rates[-1]:
            raise InputError(
                f"{self.path} gives {event} rates of both {rates[0]:g} and {rates[-1]:g} per "
                "year, on either side of the threshold. Keep one row for it."
            )
        return rates[0]


def _is_bare(name: str) -> bool:
    return (catalog_name(name) or name).lower() == name.lower()
