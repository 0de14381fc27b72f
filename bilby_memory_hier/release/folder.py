"""A run's folder: its layout, its lock, and a journal of what its files do not show."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..files.atomic import remove_drafts, replacing
from ..files.download import PARTIAL
from ..files.fit_files import read_stamped, stamp, write_json
from ..files.locks import locked_folder


class RunFolder:
    """The output folder of a catalog run, and its journal. It is written only while `held`.

    The journal has a section for each Zenodo record's files, one for the downloads that are ours,
    and one for the events.
    """

    def __init__(self, path: Path):
        self.path = path
        self.event_list, self._journal_path = path / "event_list.csv", path / "journal.json"
        self.downloads, self.strain = path / "downloads", path / "strain"
        self.events = path / "events"
        self.is_held = False
        self._journal = self._read_journal()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Lock the folder against other runs, and allow writing to it."""
        busy = f"another run is working in {self.path}. Wait for it, or use another --outdir."
        self.path.mkdir(parents=True, exist_ok=True)
        with locked_folder(self.path / ".bilby_memory_catalog", busy):
            self._journal, self.is_held = self._read_journal(), True
            self._sweep()
            try:
                yield
            finally:
                self.is_held = False

    def recall(self, section: str, key: str) -> Any:
        """An entry of the journal, or None."""
        return self._journal.get(section, {}).get(key)

    def remember(self, section: str, key: str, value: Any) -> None:
        if value == self.recall(section, key):
            return
        self._journal.setdefault(section, {})[key] = value
        if self.is_held:
            with replacing(self._journal_path) as draft:
                write_json(draft, self._journal | stamp())

    def _read_journal(self) -> dict[str, Any]:
        journal = read_stamped(self._journal_path)
        if journal is None and self._journal_path.exists():
            raise InputError(
                f"{self._journal_path} is damaged, or is not this command's. Move it away: the "
                "finished events do not depend on it."
            )
        return journal or {}

    def _sweep(self) -> None:
        """Delete what a killed run left half written."""
        for folder in (self.downloads, self.strain):
            for partial in folder.glob(f"{PARTIAL}*"):
                shutil.rmtree(partial)
        for draft in self.strain.glob(".*.draft-*"):
            draft.unlink()
        remove_drafts(self.event_list)
        remove_drafts(self._journal_path)
