"""Strain from the Gravitational Wave Open Science Center, fetched once and kept."""

import functools
import logging
import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from ...core.errors import InputError, PassingTrouble
from ..atomic import replacing
from .strain import read_strain, write_gwosc_hdf5

logger = logging.getLogger(__name__)

Span = tuple[float, float]

# As in H-H1_GWOSC_4KHZ_R1-1126259447-32.hdf5
_FILE_NAME = re.compile(
    r"(?:^|/)(?P<site>[A-Z])-(?P<kind>[^/]+)-(?P<start>\d{9,10})-(?P<length>\d+)"
    r"\.(?P<format>hdf5|gwf)$"
)
_IN_ARCHIVE = re.compile(r"(.+)/archive/data/(\w+)/.*?([^/]+)$")


def gwosc_host() -> str:
    return (os.environ.get("GWOSC_SERVER_URL") or "https://gwosc.org").rstrip("/")


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bilby_memory_hier"


def open_strain_file(detector: str, span: Span, rate: int) -> Path:
    """A cached file of the whole seconds around ``span``. Once it exists no network is needed."""
    try:
        return fetch_segment(cache_folder(), detector, span, rate)
    except InputError as error:
        advice = f"Download it where there is a network, and pass --strain {detector}=FILE."
        raise type(error)(f"{error} {advice}") from error


def fetch_segment(folder: Path, detector: str, span: Span, rate: int) -> Path:
    """As `open_strain_file`, in any folder. Only the segment is kept of GWOSC's files."""
    path, (start, end) = segment_path(folder, detector, f"{rate}HZ", span), _whole_seconds(span)
    if path.exists():
        return path
    from ..download import downloaded  # slow to import, and a run on local files needs none of it

    try:
        with ExitStack() as stack:
            files = [
                stack.enter_context(downloaded(url, _checksum(url), folder))
                for url in _urls(detector, start, end, rate)
            ]
            save_segment(path, files, detector, span)
    except InputError as error:
        reason = str(error).rstrip(".")
        raise type(error)(
            f"no open {detector} strain at {rate} Hz for GPS {start} to {end}: {reason}."
        ) from error
    return path


def segment_path(folder: Path, detector: str, kind: str, span: Span) -> Path:
    start, end = _whole_seconds(span)
    name = re.sub(r"\W", "_", f"{detector}_{kind}")
    return folder / f"{name[0]}-{name}-{start}-{end - start}.hdf5"


def save_segment(
    path: Path, files: Sequence[Path], detector: str, span: Span, channel: str | None = None
) -> None:
    strain = read_strain(files, detector, span, channel)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        write_gwosc_hdf5(draft, detector, strain)


def files_during(names: Iterable[str], span: Span) -> list[re.Match[str]]:
    """The files whose names give a time that overlaps the span, as matches of ``_FILE_NAME``."""
    named = filter(None, map(_FILE_NAME.search, sorted(names)))
    return [each for each in named if span[0] - int(each["length"]) < int(each["start"]) < span[1]]


def covering_files(names: Iterable[str], detector: str, span: Span) -> list[str]:
    """Going by names, the shortest file that covers the span, or else several of one kind."""
    kinds = defaultdict(list)
    for found in files_during(names, span):
        if found["site"] == detector[0]:
            start = int(found["start"])
            kinds[found["kind"], found["format"]].append(
                (start, start + int(found["length"]), found.string)
            )
    alone = [[file] for files in kinds.values() for file in files]
    for files in [*sorted(alone, key=lambda one: one[0][1] - one[0][0]), *kinds.values()]:
        starts, ends, chosen = zip(*files, strict=True)
        if min(starts) <= span[0] and span[1] <= max(ends):
            return list(chosen)
    return []


def _whole_seconds(span: Span) -> tuple[int, int]:
    return math.floor(span[0]), math.ceil(span[1])


def _urls(detector: str, start: int, end: int, rate: int) -> list[str]:
    """An event's own short file if it has one, and otherwise its observing run's."""
    from gwosc.locate import get_urls

    from ..download import Missing, PatientSession

    host = gwosc_host()
    for dataset in (None, r"^O\d"):
        try:
            with PatientSession() as session:
                urls = get_urls(detector, start, end, dataset, None, rate, "hdf5", host, session)
        except PassingTrouble:
            raise
        except (OSError, LookupError, TypeError) as error:
            raise PassingTrouble(f"{host} does not answer as GWOSC does ({error!r})") from error
        except ValueError:
            continue
        if found := covering_files(urls, detector, (start, end)):
            return found
    raise Missing(f"{host} has none")


def _checksum(url: str) -> str | None:
    """A file's MD5 from its observing run's list, since GWOSC's API gives none.

    An event's short files are in no list. The comparison with the run's stored SNRs checks those.
    """
    found = _IN_ARCHIVE.match(url)
    listed = _checksums(f"{found[1]}/archive/md5/{found[2]}/strain-hdf.txt") if found else {}
    return f"md5:{listed[found[3]]}" if found and found[3] in listed else None


@functools.lru_cache(maxsize=2)
def _checksums(url: str) -> dict[str, str]:
    from ..download import PatientSession

    try:
        with PatientSession() as session:
            text = session.get(url).text
    except InputError as error:
        logger.warning("%s, so only the proof will check that run's strain.", error)
        return {}
    lines = re.findall(r"(?m)^([0-9a-f]{32})\s+(?:\S*/)?(\S+)\s*$", text)
    return {name: digits for digits, name in lines}
