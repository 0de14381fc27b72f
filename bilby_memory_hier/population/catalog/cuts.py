"""The paper's cuts: on the LVK's false-alarm rates, and on the lighter mass."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ...core.errors import InputError
from ...core.weights import weighted_quantile
from ...files.event_names import name_key, same_event
from ...files.injections import SECONDS_PER_YEAR
from ...files.results.analysis import Analysis
from ...files.results.weights import read_log_weights
from ...files.tables import Table
from ..sampling_priors.recorded import lighter_masses
from ..thresholds import FAR_THRESHOLD, MASS_CUT

_MASS_QUANTILE = 0.01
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
# GWOSC's names for lists: GWTC-3-confident, GWTC-4.0, O4_Discovery_Papers; IAS-O3a, 4-OGC.
_LVK_LIST = re.compile(r"GWTC|O\d[a-z]?(_|$)|LVK|LVC|Initial_LIGO|$", re.IGNORECASE)
_OTHER_LIST = re.compile(r"\bIAS|OGC", re.IGNORECASE)
_CONFIDENT_LIST = re.compile(r"GWTC-[\d.]+(-confident)?$|$", re.IGNORECASE)


class ListedEvent(NamedTuple):
    """One version of an event in a list such as GWOSC's. The rate is per year."""

    name: str
    rate: float
    time: float | None = None
    version: float = 0
    catalog: str = ""


class FalseAlarmRates:
    """Each event's rate in the latest version that the LVK gave it.

    Other groups' catalogs are passed over, since the injections never went through their searches.

    Parameters
    ----------
    rows
        Every version of every event. Those with a NaN rate are skipped.
    source
        Where they came from, for messages.
    """

    def __init__(self, rows: Iterable[ListedEvent], source: str = "The event list"):
        self.source = source
        rows = [row for row in rows if not math.isnan(row.rate)]
        lists = {row.catalog for row in rows}
        self._lvk = {name for name in lists if not _OTHER_LIST.search(name)}
        # Only GWOSC's list is held to GWOSC's names. A user's column `catalog` may hold anything.
        if any(name.upper().startswith("GWTC") for name in lists):
            self._lvk = set(filter(_LVK_LIST.match, self._lvk))
        self._rows = defaultdict(list)
        for row in rows:
            self._rows[name_key(row.name)].append(row)

    @classmethod
    def read(cls, path: Path) -> "FalseAlarmRates":
        """Read a table of names and rates, such as GWOSC's event list in CSV."""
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
        lists = [name for name in table.columns if name in ("catalog", "catalog_shortname")]
        catalogs = table.text(lists[:1])[lists[0]] if lists else [""] * len(rates)
        return cls(map(ListedEvent, cells[names[0]], rates, times, versions, catalogs), str(path))

    def reason_to_leave_out(
        self, event: str, time: float | None = None, threshold: float = FAR_THRESHOLD
    ) -> str | None:
        """None if the event's rate is below the threshold. An unlisted event is an InputError."""
        rows = self._versions(event, time)
        if not rows:
            raise InputError(
                f"{self.source} has no false-alarm rate for {event}. Add it, or leave the event "
                "out with --ignore."
            )
        rates = sorted(row.rate for row in self._latest(rows))
        if not rates:
            lists = ", ".join(sorted({row.catalog for row in rows}))
            return f"no false-alarm rate from the LVK's searches, only from {lists}"
        if rates[0] < threshold <= rates[-1]:
            raise InputError(
                f"{self.source} gives {event} rates of both {rates[0]:g} and {rates[-1]:g} per "
                "year, on either side of the threshold. Keep one row for it."
            )
        if rates[0] < threshold:
            return None
        return f"false-alarm rate of {rates[0]:g} per year, not below {threshold:g}"

    def confident_events(self) -> list[ListedEvent]:
        """The latest LVK version of each event, if it is in a GWTC's main list, in order of time.

        Marginal candidates are in no release of posterior samples, and nor are retracted ones.
        """
        latest = {
            min(found, key=lambda row: (row.rate, row.name))
            for rows in self._rows.values()
            for row in rows
            if (found := self._latest(self._versions(row.name, row.time)))
        }
        confident = (row for row in latest if _CONFIDENT_LIST.match(row.catalog))
        return sorted(confident, key=lambda row: (row.time or 0, row.name))

    def _versions(self, event: str, time: float | None) -> list[ListedEvent]:
        """The rows that are surely this event or, failing that, those that may be."""
        verdicts = {
            row: same_event(event, row.name, (time, row.time))
            for row in self._rows.get(name_key(event), ())
        }
        rows = [row for row in verdicts if verdicts[row]]
        return rows or [row for row in verdicts if verdicts[row] is None]

    def _latest(self, rows: list[ListedEvent]) -> list[ListedEvent]:
        """Those of an event's rows that are the LVK's, and of its latest version."""
        rows = [row for row in rows if row.catalog in self._lvk]
        return [row for row in rows if row.version == max(each.version for each in rows)]


def mass_cut_reason(analysis: Analysis, limit: float = MASS_CUT) -> str | None:
    """Why an event fails the cut on its lighter source-frame mass, or None if it passes."""
    lowest = weighted_quantile(lighter_masses(analysis), _MASS_QUANTILE, read_log_weights(analysis))
    if lowest > limit:
        return None
    return (
        f"the {_MASS_QUANTILE:.0%} quantile of its lighter mass is {lowest:.3g} solar masses, "
        f"not above {limit:g}"
    )
