"""Event names, such as GW150914, GW190521_074359 and S231123cg, and the times they give."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

_NAME = re.compile(r"(?i:GW)\d{6}(?:_\d{6})?(?!\d)|(?<![A-Za-z])S\d{6}[a-z]{1,3}(?![a-z])")
_GPS_EPOCH = datetime(1980, 1, 6, tzinfo=UTC)
# GPS - UTC since 2017. It was 17 s in the first observing run, which the slack covers.
_LEAP_SECONDS = 18
_SLACK_SECONDS = 2
_DAY_SECONDS = 86400


def catalog_name(text: str) -> str | None:
    """The last event name in the text."""
    found = _NAME.findall(text)
    return re.sub("(?i)^gw", "GW", found[-1]) if found else None


def file_names(paths: Sequence[Path]) -> list[str]:
    """Each file's event name, or else its stem, with as many folders as tell it apart."""
    names = [catalog_name(path.name) for path in paths]
    parts = [
        (*path.absolute().parent.parts, re.sub(r"(?i)[-_.](no)?cosmo\b", "", path.stem))
        for path in paths
    ]
    for depth in range(1, max(map(len, parts), default=0) + 1):
        tails = Counter(each[-depth:] for each in set(parts))
        for index, each in enumerate(parts):
            if names[index] is None and tails[each[-depth:]] == 1:
                names[index] = "/".join(each[-depth:])
    return [str(name) for name in names]


def named_span(name: str) -> tuple[float, float] | None:
    """The GPS interval that a name gives: a second, or a day for a short name."""
    digits = re.sub(r"\D", "", catalog_name(name) or "")
    try:
        moment = datetime.strptime(digits.ljust(12, "0"), "%y%m%d%H%M%S").replace(tzinfo=UTC)
    except ValueError:
        return None
    start = (moment - _GPS_EPOCH).total_seconds() + _LEAP_SECONDS
    length = 1 if len(digits) == 12 else _DAY_SECONDS
    return start - _SLACK_SECONDS, start + length + _SLACK_SECONDS


def name_at(time: float) -> str:
    """The full name of an event at a GPS time."""
    return f"GW{_GPS_EPOCH + timedelta(seconds=time - _LEAP_SECONDS):%y%m%d_%H%M%S}"


def time_fits_name(name: str, time: float | None) -> bool:
    span = named_span(name)
    return span is not None and time is not None and span[0] <= time <= span[1]


def believed_time(name: str, time: float | None) -> float | None:
    """The time, or None if it contradicts the name, as a placeholder or a simulation's does."""
    return time if named_span(name) is None or time_fits_name(name, time) else None


def name_key(name: str) -> str:
    """The part that a name's short and full forms share, such as gw190521."""
    known = catalog_name(name)
    return (known.partition("_")[0] if known else name).lower()


def same_event(
    name: str, other: str, times: tuple[float | None, float | None] = (None, None)
) -> bool | None:
    """Whether two names mean one event. None if one is short and there is no time to decide.

    GW190521 and GW190521_074359 are different events, but only the first one's time shows that.
    """
    names = [(catalog_name(each) or each).lower() for each in (name, other)]
    (short, time), (full, _) = sorted(zip(names, times, strict=True), key=lambda x: len(x[0]))
    if short == full:
        return True
    if name_key(short) != name_key(full) or not full.startswith(f"{short}_"):
        return False
    return time_fits_name(full, time) if time_fits_name(short, time) else None


def may_be_same_event(name: str, other: str, time: float | None = None) -> bool:
    """Whether the names leave it open, as a superevent's and a GW name of one day do.

    ``time`` is that of ``name``, if it is known.
    """
    kinds = {(catalog_name(each) or "")[:1] for each in (name, other)}
    if len(kinds) == 1:
        return same_event(name, other, (time, None)) is not False
    first, second = named_span(name), named_span(other)
    return first is None or second is None or (first[0] < second[1] and second[0] < first[1])
