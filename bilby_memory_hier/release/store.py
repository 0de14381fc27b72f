"""The files of Zenodo's records: use a copy that is on disk already, or else download one."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import astuple
from fnmatch import fnmatch
from pathlib import Path

from ..core.errors import InputError, PassingTrouble
from ..files.download import Missing, downloaded, has_checksum
from .folder import RunFolder
from .zenodo import Item, Zenodo

logger = logging.getLogger(__name__)

Choice = Callable[[Collection[str]], list[str]]


class NoSuchFile(Missing):
    """Each record could be listed, and none holds the file."""


def by_patterns(patterns: Sequence[str], accept: Callable[[str], bool] = bool) -> Choice:
    """A function that picks one of some names, trying each pattern in turn."""

    def choose(names: Collection[str]) -> list[str]:
        for pattern in patterns:
            found = sorted(name for name in names if fnmatch(name, pattern) and accept(name))
            if len(found) > 1:
                raise InputError(
                    f"{found[0]} and {found[1]} both fit {pattern}. Give --records a narrower "
                    "pattern."
                )
            if found:
                return found
        return []

    return choose


class Store:
    """Finds and fetches files. The user's ``local`` folders are searched, and never written to."""

    def __init__(self, folder: RunFolder, zenodo: Zenodo, local: Iterable[Path]):
        self._folder, self._zenodo = folder, zenodo
        self._listings: dict[int, dict[str, Item] | InputError] = {}
        self.on_disk: dict[str, list[Path]] = defaultdict(list)
        # Skip the run's own folders: its slim copies have the same names as the release's files.
        own = {each.resolve() for each in (folder.events, folder.strain, folder.downloads)}
        for top in (folder.downloads, *local):
            for parent, folders, names in os.walk(top):
                folders[:] = sorted(
                    name
                    for name in folders
                    if not name.startswith(".") and Path(parent, name).resolve() not in own
                )
                for path in (Path(parent, name) for name in names):
                    if path.is_file() and not path.name.startswith("."):
                        self.on_disk[path.name].append(path)

    def locate(self, records: Sequence[int], choose: Choice, what: str) -> list[Item]:
        """The files that ``choose`` picks from the first record that has any, or else from disk.

        The network is not asked about a file that is here, once its record has been listed. A
        record that is out of reach is not passed over, so that the file never depends on luck.
        """
        for record in records:
            saved = {
                row[0]: Item(*row) for row in self._folder.recall("records", str(record)) or ()
            }
            if names := choose(saved.keys() & self.on_disk.keys()):
                return [saved[name] for name in names]
        problems = []
        for record in records:
            listing = self._listing(record)
            if isinstance(listing, InputError):
                problems.append(listing)
                if isinstance(listing, PassingTrouble):
                    break
            elif names := choose(listing.keys() & self.on_disk.keys()) or choose(listing):
                return [listing[name] for name in names]
        # A download of ours that none of these records lists belongs to another release.
        if names := choose([n for n in self.on_disk if not self._folder.recall("downloads", n)]):
            return [Item(name) for name in names]
        raise self._not_found(records, problems, what)

    def obtain(self, item: Item) -> Path:
        """The file on disk, if it has the record's checksum, and otherwise a download."""
        target = self._folder.downloads / item.name
        for path in self.on_disk.get(item.name, ()):
            is_checked = path == target and self._is_ours(path, item.checksum)
            if is_checked or item.checksum is None or has_checksum(path, item.checksum):
                return path
            if path == target and self._folder.recall("downloads", item.name) is None:
                raise InputError(
                    f"{path} does not have its record's checksum, {item.checksum}. Move it away, "
                    f"or replace it by {item.url}"
                )
            logger.warning("%s does not have its record's checksum, and is not used.", path)
        assert item.url is not None
        logger.info("Downloading %s (%.3g MB)", item.name, item.size / 1e6)
        try:
            with downloaded(item.url, item.checksum, target.parent) as path:
                # pooch leaves a file that only its owner can read.
                path.chmod(target.parent.stat().st_mode & 0o666)
                self._folder.remember("downloads", item.name, _receipt(path, item.checksum))
                os.replace(path, target)
        except InputError as error:
            raise type(error)(
                f"{item.name} cannot be downloaded: {error}. Run again, or fetch it by hand and "
                f"put it in {target.parent}"
            ) from error
        self.on_disk[item.name].insert(0, target)
        return target

    def drop(self, names: Iterable[str]) -> None:
        """Delete those of these files that were downloaded here, and have not changed since."""
        for name in names:
            path, receipt = self._folder.downloads / name, self._folder.recall("downloads", name)
            if receipt and self._is_ours(path, receipt[0]):
                path.unlink()
                self._folder.remember("downloads", name, None)
                if others := [each for each in self.on_disk.pop(name, ()) if each != path]:
                    self.on_disk[name] = others

    def _is_ours(self, path: Path, checksum: str | None) -> bool:
        """Whether this run downloaded the file, and it has not changed since."""
        receipt = self._folder.recall("downloads", path.name)
        return path.is_file() and not path.is_symlink() and receipt == _receipt(path, checksum)

    def _listing(self, record: int) -> dict[str, Item] | InputError:
        """A record's files by name, or the error from asking for them. Each is asked for once."""
        if record not in self._listings:
            try:
                listing = self._listings[record] = self._zenodo.items(record)
            except InputError as error:
                self._listings[record] = error
            else:
                rows = [list(astuple(item)) for item in listing.values()]
                self._folder.remember("records", str(record), rows)
        return self._listings[record]

    def _not_found(
        self, records: Sequence[int], problems: list[InputError], what: str
    ) -> InputError:
        pages = " or ".join(map(self._zenodo.page, records))
        advice = f"by hand and put it in {self._folder.downloads} or in a --local folder"
        reasons = "; ".join(map(str, problems))
        if any(isinstance(problem, PassingTrouble) for problem in problems):
            return PassingTrouble(
                f"{what} cannot be fetched: {reasons}. Run again when the network is up, or fetch "
                f"it from {pages} {advice}."
            )
        reasons = reasons or (f"it is not in {pages}" if records else "no record of it is known")
        return (Missing if problems else NoSuchFile)(
            f"{what} cannot be found: {reasons}. Give the right record with --records, or fetch "
            f"it {advice}."
        )


def name_and_stamp(path: Path) -> str:
    """Text that changes when the file does, and not when its folder is moved."""
    return f"{path.name} {path.stat().st_size} {path.stat().st_mtime_ns}"


def _receipt(path: Path, checksum: str | None) -> list[object]:
    """What the journal keeps of a download, by which to know it again without hashing it."""
    status = path.stat()
    return [checksum, status.st_size, status.st_mtime_ns]
