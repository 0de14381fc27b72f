"""Reweight each event of a release, into a slim copy of its file with the memory columns."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from ..core.errors import InputError
from ..event.batch.plan import candidate_labels
from ..event.options import Options
from ..event.reweight import process_file
from ..files.event_names import catalog_name
from ..files.results.analysis import Analysis
from ..files.results.labels import in_order
from ..files.results.read import read_analyses
from ..files.results.rift import is_rift
from ..population.catalog.cuts import mass_cut_reason
from .folder import RunFolder
from .records import Release
from .request import Request
from .selection import Event
from .store import Choice, Store, by_patterns
from .supplies import Supplier
from .zenodo import Item

logger = logging.getLogger(__name__)


class EventState(TypedDict, total=False):
    """An event's entry in the journal. It is done if, and only if, its slim copy exists."""

    # Why its samples fail the mass cut. One that the release lists in `black_holes` is kept anyway.
    too_light: str | None
    failure: str | None
    # For each label that could not be run, what was absent and how to get it.
    lacking: dict[str, Sequence[str]]
    # The places in which that was looked for.
    tried: list[str]
    # The release's file, and the records that it was chosen from.
    file: str
    checksum: str | None
    records: list[int]
    # Its files for which no record gave a checksum.
    unchecked: list[str]


class Events:
    """The steps for one event: find its file, fetch what it needs, reweight it, and tidy up."""

    def __init__(self, request: Request, release: Release, folder: RunFolder, store: Store):
        self._release, self._folder, self._store = release, folder, store
        self._drops = request.drop_downloads
        self.supplier = Supplier(release, folder, store)
        self._options = Options(
            best_label=True,
            slim=True,
            several_files=True,
            max_samples=request.max_samples,
            npool=request.npool,
            progress=request.progress,
        )

    def state(self, event: Event) -> EventState:
        return self._folder.recall("events", self._key(event)) or EventState()

    def update(self, event: Event, changes: EventState) -> None:
        self._folder.remember("events", self._key(event), self.state(event) | changes)

    def cut_reason(self, event: Event) -> str | None:
        """Why the event fails the mass cut. None if it passes, or its samples are not yet read."""
        is_exempt = event.name in self._release.black_holes
        return None if is_exempt else self.state(event).get("too_light")

    def copy(self, event: Event) -> Path | None:
        """The event's slim copy, if there is one. It is never left half written."""
        folder = self._copies(event)
        names = self._its_file(event)([path.name for path in folder.glob("[!.]*")])
        return folder / names[0] if names else None

    def is_pending(self, event: Event) -> bool:
        """Whether the event has no copy yet, has a new file, or may now get a better label."""
        if self._has_new_file(event):
            return True
        if self.cut_reason(event):
            return False
        sources = set(self._sources(event, self.lacked(event)))
        return not self.copy(event) or not sources.issubset(self.state(event).get("tried", ()))

    def weigh_copy(self, event: Event) -> None:
        """Apply the mass cut to a copy that was made by hand, whose file has not been read here."""
        if "too_light" not in self.state(event) and (copy := self.copy(event)):
            self.update(event, {"too_light": _too_light(read_analyses(copy))})

    def lacked(self, event: Event) -> dict[str, Sequence[str]]:
        """The better labels that could not be run, each with what it lacked and the remedy."""
        lacking, copy = self.state(event).get("lacking"), self.copy(event)
        better = passed_over(read_analyses(copy)[0]) if lacking and copy else {}
        return {label: lack for label, lack in (lacking or {}).items() if label in better}

    def locate(self, event: Event) -> Item:
        what = f"the {event.part.name} file of {event.name}"
        (item,) = self._store.locate(event.part.records, self._its_file(event), what)
        return item

    def prepare(self, event: Event) -> tuple[Path, Options] | None:
        """Fetch all that the event needs, and return its file and the reweighter's options.

        Returns None if its samples fail the mass cut, or if its copy cannot be bettered.
        """
        item = self.locate(event)
        path = self._store.obtain(item)
        analyses = read_analyses(path)
        if self._has_new_file(event):
            self._set_aside(event)
        self.update(
            event,
            {
                "too_light": _too_light(analyses),
                "file": item.name,
                "checksum": item.checksum,
                "records": event.part.records,
            },
        )
        if reason := self.cut_reason(event):
            logger.info("Leaving out %s: %s", event.name, reason)
            return None
        labels = candidate_labels(analyses)
        supplies = self.supplier.gather(labels, event.part)
        usable = [a for a in labels if str(a.label) not in supplies.lacking and not is_rift(a)]
        if supplies.lacking and not usable and not self.copy(event):
            raise InputError(" ".join(dict.fromkeys(text for _, text in supplies.lacking.values())))
        if self.lacked(event).keys() - supplies.lacking.keys():
            self._set_aside(event)
        items = [item, *supplies.items]
        self.update(
            event,
            {
                "lacking": {label: list(lack) for label, lack in supplies.lacking.items()},
                "tried": self._sources(event, supplies.lacking),
                "unchecked": [each.name for each in items if not each.checksum],
            },
        )
        if self.copy(event):
            return None
        output = self._copies(event) / item.name
        return path, replace(self._options, output=output, strain=supplies.strain)

    def reweight(self, event: Event, path: Path, options: Options) -> None:
        with self.supplier.models_visible():
            (outcome,) = process_file(path, options)
        if outcome.record is None:
            raise InputError(outcome.reason)
        lacked = self.lacked(event)
        for label, reason in outcome.record.get("passed_over", {}).items():
            why = lacked[label][1] if label in lacked else reason
            logger.warning("%s: passed over %s: %s", event.name, label, why)
        logger.info("%s: reweighted %s", event.name, outcome.label)

    def drop_downloads(self, event: Event) -> None:
        """Under --drop-downloads, delete the event's file and its glitch-subtracted frames.

        The injections and the models' data are kept, since other events need them.
        """
        if self._drops:
            frames = self.supplier.strain_on_disk(event)
            self._store.drop([self.state(event).get("file", ""), *frames])

    def _has_new_file(self, event: Event) -> bool:
        """Whether other records now give the event another file than the one that was read."""
        state = self.state(event)
        if state.get("records", event.part.records) == event.part.records:
            return False
        try:
            item = self.locate(event)
        except InputError:
            return True  # Preparing the event meets the same error, and reports it.
        checksums = {item.checksum, state["checksum"]} - {None}
        if item.name != state["file"] or len(checksums) > 1:
            return True
        self.update(event, {"records": event.part.records})
        return False

    def _sources(self, event: Event, lacking: Mapping[str, Sequence[str]]) -> list[str]:
        found = (self.supplier.sources(absent, event) for absent, _ in lacking.values())
        return sorted(set().union(*found))

    def _set_aside(self, event: Event) -> None:
        """Make room for a new copy. The old one is kept, since the new one may fail."""
        if copy := self.copy(event):
            folder = self._folder.events / "replaced" / copy.parent.name
            folder.mkdir(parents=True, exist_ok=True)
            copy.replace(folder / copy.name)
            logger.info("%s is done again. Its earlier copy is now in %s", event.name, folder)

    def _copies(self, event: Event) -> Path:
        """The folder of slim copies for this event's part of the release and ``max_samples``.

        Each has its own, so that changing an option never discards finished work.
        """
        return self._folder.events / f"{event.part.name}_{self._options.max_samples}"

    def _key(self, event: Event) -> str:
        return f"{self._copies(event).name}/{event.name}"

    def _its_file(self, event: Event) -> Choice:
        return by_patterns(event.part.files, lambda name: event.is_called(catalog_name(name) or ""))


def passed_over(copy: Analysis) -> dict[str, str]:
    """Why each label that is better than the copy's was not used."""
    return copy.record.get("passed_over", {}) if copy.record else {}


def _too_light(analyses: Sequence[Analysis]) -> str | None:
    """The mass cut, on all samples of the best label that is not RIFT's, if there is one.

    RIFT's labels cannot be reweighted, so the fit never uses them.
    """
    return mass_cut_reason(min(in_order(analyses), key=is_rift))
