"""What an event's labels need besides their file: strain, cleaned frames and models' data."""

import importlib.util
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import lal

from ..core.errors import InputError, PassingTrouble
from ..event.rebuilt import StrainNeed, strain_needs
from ..files.detector.open_data import (
    covering_files,
    fetch_segment,
    files_during,
    save_segment,
    segment_path,
)
from ..files.detector.strain import is_glitch_subtracted
from ..files.results.analysis import Analysis
from ..waveform.families import SeobnrV5, family_of
from .folder import RunFolder
from .records import Part, Release
from .selection import Event
from .store import Store, by_patterns, name_and_stamp
from .zenodo import Item

PYSEOBNR = "pyseobnr"
INSTALL_PYSEOBNR = (
    'SEOBNRv5PHM needs pyseobnr, which is not installed: pip install ".[eob]" in the source folder '
    "of bilby_memory_hier."
)

_STRAIN = "strain"
_LONGEST_SEGMENT_SECONDS = 256
_AT_4_KHZ = re.compile(r"_4KHZ|OSC_4_|_4096HZ")


def has_pyseobnr() -> bool:
    return importlib.util.find_spec(PYSEOBNR) is not None


@dataclass
class Supplies:
    """``lacking`` has, for each label that cannot be run, what is absent and how to get it."""

    strain: dict[str, list[Path]] = field(default_factory=dict)
    items: list[Item] = field(default_factory=list)
    lacking: dict[str, tuple[str, str]] = field(default_factory=dict)


class Supplier:
    """Fetches the strain and the models' data that an event's labels need.

    If a server does not have something, the labels that need it are passed over. A network failure
    is an error instead, so that the choice of label never depends on luck.
    """

    def __init__(self, release: Release, folder: RunFolder, store: Store):
        self._release, self._folder, self._store = release, folder, store
        self._model_folders: dict[str, None] = {}

    def gather(self, labels: Sequence[Analysis], part: Part) -> Supplies:
        supplies = Supplies()
        # One stretch of strain serves all the labels that read the same channel.
        merged: dict[tuple[str, str | None], tuple[StrainNeed, list[str]]] = {}
        for analysis in labels:
            try:
                needs = strain_needs(analysis)
            except InputError:
                continue  # The reweighter meets the same error, and records it.
            if lack := self._model_lack(str(analysis.approximant)):
                supplies.lacking[str(analysis.label)] = lack
            for need in needs:
                key = need.detector, need.channel if need.is_glitch_subtracted else None
                other, users = merged.get(key, (need, []))
                start, end = min(need.start, other.start), max(need.end, other.end)
                need = replace(need, start=start, end=end, rate=max(need.rate, other.rate))
                merged[key] = need, [*users, str(analysis.label)]
        for need, users in merged.values():
            try:
                if need.is_glitch_subtracted:
                    paths = [self._cleaned_strain(need, part, supplies)]
                else:
                    paths = self._open_strain(need)
            except PassingTrouble:
                raise
            except InputError as error:
                supplies.lacking |= dict.fromkeys(users, (_STRAIN, str(error)))
            else:
                supplies.strain.setdefault(need.detector, []).extend(paths)
        return supplies

    def sources(self, absent: str, event: Event) -> list[str]:
        """Each place that could supply what a label lacked. A new one is worth another try."""
        if absent == PYSEOBNR:
            return [PYSEOBNR] * has_pyseobnr()
        if absent == _STRAIN:
            records, names, visible = event.part.frames, self.strain_on_disk(event), None
        else:
            records, names = self._release.model_records, [absent]
            visible = lal.FileResolvePath(absent)
        paths = [path for name in names for path in self._store.on_disk.get(name, ())]
        paths += [Path(visible)] if visible else []
        return [*(f"record {record}" for record in records), *map(name_and_stamp, paths)]

    def strain_on_disk(self, event: Event) -> list[str]:
        """The names of the strain files and frames around the event's time."""
        span = (event.time - _LONGEST_SEGMENT_SECONDS, event.time + _LONGEST_SEGMENT_SECONDS)
        return [found.string for found in files_during(self._store.on_disk, span)]

    @property
    def environment(self) -> dict[str, str]:
        """What a process needs in order to find the models' data that were gathered."""
        folders = [*filter(None, [os.environ.get("LAL_DATA_PATH")]), *self._model_folders]
        return {"LAL_DATA_PATH": os.pathsep.join(folders)} if self._model_folders else {}

    @contextmanager
    def models_visible(self) -> Iterator[None]:
        """Put the gathered models' data on ``LAL_DATA_PATH``, within the block."""
        before = os.environ.get("LAL_DATA_PATH")
        os.environ.update(self.environment)
        try:
            yield
        finally:
            os.environ.pop("LAL_DATA_PATH", None)
            if before is not None:
                os.environ["LAL_DATA_PATH"] = before

    def _model_lack(self, approximant: str) -> tuple[str, str] | None:
        """What a model lacks and the remedy, or None once it can be run. Fetches its data file."""
        if approximant in SeobnrV5.approximants and not has_pyseobnr():
            return PYSEOBNR, INSTALL_PYSEOBNR
        try:
            name = family_of(approximant).data_file(approximant)
        except InputError:
            return None  # The reweighter meets the same error, and records it.
        if name is None or lal.FileResolvePath(name) is not None:
            return None
        try:
            what = f"{approximant}'s data file {name}"
            (item,) = self._store.locate(self._release.model_records, by_patterns([name]), what)
            self._model_folders[str(self._store.obtain(item).absolute().parent)] = None
        except PassingTrouble:
            raise
        except InputError as error:
            return name, str(error)
        return None

    def _open_strain(self, need: StrainNeed) -> list[Path]:
        on_disk, span = self._store.on_disk, (need.start, need.end)
        plain = [name for name in on_disk if not is_glitch_subtracted(name)]
        usable = [name for name in plain if need.rate <= 4096 or not _AT_4_KHZ.search(name)]
        if names := covering_files(usable, need.detector, span):
            return [on_disk[name][0] for name in names]
        try:
            return [fetch_segment(self._folder.strain, need.detector, span, need.rate)]
        except InputError as error:
            raise type(error)(
                f"there is {error} Run again, or fetch GWOSC's HDF5 file of that time by hand and "
                f"put it, under its own name, in {self._folder.downloads}"
            ) from error

    def _cleaned_strain(self, need: StrainNeed, part: Part, supplies: Supplies) -> Path:
        """A small file of the run's glitch-subtracted channel, cut from its frames.

        Reading a frame takes 500 MB, so it is done once.
        """
        span, channel = (need.start, need.end), str(need.channel)
        path = segment_path(self._folder.strain, need.detector, channel.partition(":")[2], span)
        if not path.exists():
            items = self._store.locate(
                part.frames,
                lambda names: covering_files(
                    filter(is_glitch_subtracted, names), need.detector, span
                ),
                f"the glitch-subtracted frame with {channel} at GPS {need.start:.0f}",
            )
            supplies.items += items
            save_segment(path, list(map(self._store.obtain, items)), need.detector, span, channel)
        return path
