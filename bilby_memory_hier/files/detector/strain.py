"""Strain from local files: GWOSC's HDF5 and text, GWF frames, and whatever else gwpy reads."""

import gzip
import math
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import h5py
import numpy as np

from ...core.errors import InputError
from ..stored import open_hdf5, plain

_NAMED_SPAN = re.compile(r"-(\d{9,10})-(\d+)\.\w+(\.gz)?$")
_TEXT_HEADER = re.compile(
    r"#.* for (?P<detector>[A-Z]\d)\b.*\n#.* (?P<rate>\d+) samples per second.*\n"
    r"# starting GPS (?P<start>\d+(\.\d+)?) .*\n"
)
_GLITCH_SUBTRACTED = re.compile(r"BAYESWAVE|GLITCH|T1700406|P1800169|GWSUBTRACT", re.IGNORECASE)
_OPEN_CHANNEL = re.compile(r":(GW|L)OSC-.*STRAIN$")


@dataclass(frozen=True)
class Strain:
    values: np.ndarray
    start: float
    rate: float

    @property
    def end(self) -> float:
        return self.start + len(self.values) / self.rate


def is_glitch_subtracted(channel: str | None) -> bool:
    return bool(_GLITCH_SUBTRACTED.search(channel or ""))


def read_strain(
    paths: Sequence[Path],
    detector: str,
    span: tuple[float, float],
    channel: str | None = None,
    channel_is_required: bool = False,
) -> Strain:
    """The files' strain, joined, over the whole seconds around ``span`` as far as they reach."""
    start, end = math.floor(span[0]), math.ceil(span[1])
    near = []
    for path in paths:
        if not path.is_file():
            raise InputError(f"the {detector} strain file {path} does not exist.")
        named = _NAMED_SPAN.search(path.name)
        if len(paths) == 1 or not named or start - int(named[2]) < int(named[1]) < end:
            near.append(path)
    # A folder may hold an event's open strain and its cleaned frame too.
    is_cleaned = is_glitch_subtracted(channel)
    pieces = []
    for path in [each for each in near if is_glitch_subtracted(each.name) == is_cleaned] or near:
        if _is_gwosc_hdf5(path):
            pieces.append(_read_gwosc_hdf5(path, detector, start, end))
        elif path.name.endswith((".txt", ".txt.gz")) and (
            piece := _read_gwosc_text(path, detector, start, end)
        ):
            pieces.append(piece)
        else:
            pieces.append(_read_with_gwpy(path, detector, start, end, channel, channel_is_required))
    joined = _join([piece for piece in pieces if len(piece.values)], detector)
    slack = 0.5 / joined.rate if joined else 0
    if joined is None or joined.start > span[0] + slack or joined.end < span[1] - slack:
        listed = ", ".join(map(str, paths[:3])) + (", ..." if len(paths) > 3 else "")
        raise InputError(
            f"the {detector} strain in {listed} does not cover GPS {span[0]:.3f} to {span[1]:.3f}. "
            f"Pass every file that the segment spans, as --strain {detector}=FIRST,SECOND."
        )
    return joined


def write_gwosc_hdf5(path: Path, detector: str, strain: Strain) -> None:
    with h5py.File(path, "w") as file:
        file["meta/Detector"] = detector
        file["strain/Strain"] = strain.values
        file["strain/Strain"].attrs.update(
            Xstart=strain.start, Xspacing=1 / strain.rate, Xunits="second", Yunits=""
        )


def _is_gwosc_hdf5(path: Path) -> bool:
    if not h5py.is_hdf5(path):
        return False
    with open_hdf5(path) as file:
        return "strain/Strain" in file


def _read_gwosc_hdf5(path: Path, detector: str, start: float, end: float) -> Strain:
    # gwpy would load the whole file, which is 540 MB at 16 kHz.
    with open_hdf5(path) as file:
        _check_detector(path, detector, plain(file.get("meta/Detector"), unwrap=True) or detector)
        dataset = file["strain/Strain"]
        first, rate = float(dataset.attrs["Xstart"]), 1 / float(dataset.attrs["Xspacing"])
        return _cropped(dataset, first, rate, start, end)


def _read_gwosc_text(path: Path, detector: str, start: float, end: float) -> Strain | None:
    """GWOSC's text format: three header lines, then one column. None for any other text."""
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", errors="replace") as file:
            header = _TEXT_HEADER.fullmatch("".join(islice(file, 3)))
            if header is None:
                return None
            first, rate = float(header["start"]), float(header["rate"])
            low, high = (max(round((time - first) * rate), 0) for time in (start, end))
            values = np.array([float(line) for line in islice(file, low, high)])
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(f"the strain file {path} is truncated or damaged ({error}).") from error
    _check_detector(path, detector, header["detector"])
    return Strain(values, first + low / rate, rate)


def _check_detector(path: Path, detector: str, holds: str) -> None:
    if holds != detector:
        raise InputError(f"the {detector} strain file {path} holds the strain of {holds}.")


def _cropped(values: np.ndarray, first: float, rate: float, start: float, end: float) -> Strain:
    low, high = (min(max(round((time - first) * rate), 0), len(values)) for time in (start, end))
    return Strain(np.array(values[low:high], dtype=float), first + low / rate, rate)


def _read_with_gwpy(
    path: Path, detector: str, start: float, end: float, channel: str | None, required: bool
) -> Strain:
    from astropy.io.registry import IORegistryError
    from gwpy.io.gwf import data_segments, get_channel_names
    from gwpy.timeseries import TimeSeries

    try:
        if path.suffix.lower() == ".gwf":
            name = _frame_channel(path, get_channel_names(str(path)), detector, channel, required)
            first, last = map(float, data_segments([str(path)], name).extent())
            if last <= start or first >= end:
                return Strain(np.empty(0), start, 1)
            series = TimeSeries.read(str(path), name, start=max(start, first), end=min(end, last))
        else:
            series = TimeSeries.read(str(path))
        first, rate = float(series.t0.value), float(series.sample_rate.value)
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError, TypeError, LookupError, IORegistryError) as error:
        raise InputError(
            f"the {detector} strain file {path} cannot be read as GWOSC HDF5 or text, a GWF frame "
            f"or a gwpy time series ({str(error).partition(chr(10))[0]})."
        ) from error
    return _cropped(series.value, first, rate, start, end)


def _frame_channel(
    path: Path, names: list[str], detector: str, channel: str | None, required: bool
) -> str:
    """The channel to read: the run's or, if any calibrated strain will do, the only one."""
    if channel in names:
        return str(channel)
    own = [name for name in names if name.startswith(f"{detector}:")]
    candidates = [name for name in own if _OPEN_CHANNEL.search(name)] or own
    if len(candidates) == 1 and not required and not is_glitch_subtracted(channel):
        return candidates[0]
    wanted = f"has no channel {channel}" if channel else "has no single strain channel"
    raise InputError(
        f"the {detector} strain file {path} {wanted}; it has {', '.join(names[:8])}. "
        f"Pass the right frame, or choose one with --channel {detector}=NAME."
    )


def _join(pieces: list[Strain], detector: str) -> Strain | None:
    """The pieces end to end, as far as the first gap. Where two overlap, the earlier is used."""
    if len({piece.rate for piece in pieces}) > 1:
        raise InputError(f"the {detector} strain files differ in sampling rate. Pass one kind.")
    joined = None
    for piece in sorted(pieces, key=lambda piece: piece.start):
        if joined is None:
            joined = piece
        elif (overlap := round((joined.end - piece.start) * piece.rate)) >= 0:
            values = np.concatenate([joined.values, piece.values[overlap:]])
            joined = Strain(values, joined.start, joined.rate)
    return joined
