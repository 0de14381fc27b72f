"""One run of a release in a folder: choose the events, then reweight them or write a DAG."""

import json
import logging
import shutil
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path

from ..core.errors import InputError
from ..event.batch.condor import write_dag
from ..event.batch.plan import Plan
from ..event.options import Options
from ..files.atomic import replacing
from ..files.detector.open_data import gwosc_host
from ..files.fit_files import stamp
from ..population.injections.campaign import read_campaign
from ..population.injections.observing_runs import outside_runs_reason, whole_runs
from ..population.thresholds import FAR_THRESHOLD, SNR_THRESHOLD
from .cost import Estimate, EventCost, is_from_o4, joint_hours, pending_cost
from .event_list import fetch_entries, read_entries, save_entries
from .events import Events
from .folder import RunFolder
from .records import Release
from .request import Request
from .selection import Event, check_covers, select
from .store import NoSuchFile, Store, by_patterns
from .supplies import INSTALL_PYSEOBNR, has_pyseobnr
from .zenodo import Item, Zenodo

logger = logging.getLogger(__name__)

# One for each of NUTS's chains.
_FIT_CORES = 4


class ReleaseRun:
    """A release's events, downloads and reweighting, in one folder.

    ``chosen`` are the events that pass the event list's cuts and the user's options. Nothing is
    written unless the folder is held.
    """

    def __init__(self, request: Request, release: Release, folder: RunFolder):
        self.request, self.release, self.folder = request, release, folder
        self.store = Store(folder, Zenodo(request.mirror), map(Path, request.local))
        self.events = Events(request, release, folder, self.store)
        if folder.event_list.exists():
            entries = read_entries(folder.event_list)
        else:
            logger.info("Fetching the event list from %s", gwosc_host())
            entries = fetch_entries(folder.event_list)
        check_covers(entries, release, folder.event_list)
        self.selection = selection = select(entries, release)
        ignored = selection.named("--ignore", request.ignore)
        wanted = None if request.events is None else selection.named("--events", request.events)
        self.ignored = [each for each in selection.events if each.name in ignored]
        self.unwanted = [
            each
            for each in selection.events
            if wanted is not None and each.name not in wanted and each not in self.ignored
        ]
        self.chosen = [e for e in selection.events if e not in (*self.ignored, *self.unwanted)]
        for name in sorted(set(wanted or ()) & selection.left_out.keys()):
            logger.warning(
                "%s is left out, though --events names it: %s", name, self.left_out[name]
            )
        if not self.chosen:
            raise InputError(f"no event of {release.name} is left after the cuts and the options.")
        # Kept, so that the catalog is the same when the run is resumed.
        if folder.is_held and not folder.event_list.exists():
            save_entries(folder.event_list, entries)

    @property
    def kept(self) -> list[Event]:
        """The chosen events, less those that their samples have shown to be too light."""
        return [each for each in self.chosen if not self.events.cut_reason(each)]

    @property
    def left_out(self) -> dict[str, str]:
        """The reason for each candidate that the fit will not have."""
        reasons = {each.name: "not named in --events" for each in self.unwanted}
        for each in self.ignored:
            failure = self.events.state(each).get("failure")
            reasons[each.name] = "named in --ignore" + (
                f". It failed: {failure}" if failure else ""
            )
        for each in self.selection.events:
            if reason := self.events.cut_reason(each):
                reasons[each.name] = reason
        return dict(sorted((self.selection.left_out | reasons).items()))

    def estimate(self) -> Estimate:
        """What is left to download and compute. Only Zenodo's lists of files are fetched."""
        estimate = Estimate(self.release.name, [], self.left_out)
        pending = [each for each in self.kept if self.events.is_pending(each)]
        if not has_pyseobnr() and any(map(is_from_o4, pending)):
            logger.warning(
                "warning: %s Without it, an event whose best label has that model gets the next, "
                "which is not the paper's choice. It is done again once pyseobnr is there.",
                INSTALL_PYSEOBNR,
            )
        for event in self.kept:
            if event not in pending:
                estimate.events.append(EventCost(event.name, event.rate, "done"))
                continue
            try:
                item = self.events.locate(event)
                status = "on disk" if item.name in self.store.on_disk else "to download"
            except InputError as error:
                item, status = Item(""), "no file"
                estimate.problems.append(error)
            size = item.size if status == "to download" else 0
            estimate.events.append(pending_cost(event, status, size, self.request.max_samples))
        if not self.request.memory_only:
            estimate.joint_hours = joint_hours(len(estimate.events))
            try:
                item = self.injection_item
                estimate.injection_bytes = 0 if item.name in self.store.on_disk else item.size
            except InputError as error:
                estimate.problems.append(error)
        return estimate

    def check(self, estimate: Estimate) -> None:
        """Stop before the long work if there is a problem that affects more than one event."""
        if problems := [each for each in estimate.problems if not isinstance(each, NoSuchFile)]:
            more = f"\nSo it is for {len(problems) - 1} more: see --dry-run." * (len(problems) > 1)
            raise type(problems[0])(f"{problems[0]}{more}")
        for problem in estimate.problems:
            logger.warning("warning: %s", problem)
        free = shutil.disk_usage(self.folder.path).free / 1e9
        if estimate.gigabytes > free and not self.request.drop_downloads:
            logger.warning(
                "warning: the downloads take %.3g GB, and %.3g GB are free. Add --drop-downloads.",
                *(estimate.gigabytes, free),
            )
        if not self.request.memory_only and any(e.status != "done" for e in estimate.events):
            self._check_runs(self.injections)

    @cached_property
    def injection_item(self) -> Item:
        records, patterns = self.release.injection_records, self.release.injection_files
        try:
            what = f"the injection file of {self.release.name}"
            return self.store.locate(records, by_patterns(patterns), what)[0]
        except InputError as error:
            # Unlike an event's file, this one is needed by the whole run.
            kind = InputError if isinstance(error, NoSuchFile) else type(error)
            raise kind(f"{error} Its name fits {patterns[0]}. --memory-only needs none.") from error

    @cached_property
    def injections(self) -> Path:
        return self.store.obtain(self.injection_item)

    def _check_runs(self, path: Path) -> None:
        """Refuse injections that do not cover every event's observing run."""
        stretches = read_campaign(path, FAR_THRESHOLD, SNR_THRESHOLD).stretches
        runs = whole_runs(stretches)
        outside = [each.name for each in self.kept if outside_runs_reason("", each.time, runs)]
        if stretches and outside:
            raise InputError(
                f"{path} has injections only in {', '.join(runs)}, which leaves out "
                f"{' '.join(outside)}. Give --records a record that covers their runs, or name "
                "them in --ignore."
            )

    def reweight(self) -> None:
        """Do every event that is not done. Those that fail are named in one error, at the end."""
        self._each_event(self.events.reweight)

    def write_dag(self, folder: Path, samples_per_job: int, lines: Mapping[str, str]) -> Path:
        """Fetch everything here, and leave the samples and the fit to HTCondor."""
        plans, folder = [], folder.resolve()

        def plan(_: Event, path: Path, options: Options) -> None:
            plans.append(Plan(path, options))
            plans[-1].prepare_target()

        if not self.request.memory_only:
            injections = self.injections  # Not yet downloaded, if every event was done already.
            logger.info("The fit will read %s", injections)
        self._each_event(plan)
        job = folder / "catalog.json"
        last = f"-m bilby_memory_hier.cli.catalog_job {job}", max(_FIT_CORES, self.request.npool)
        environment = self.events.supplier.environment
        dag, _ = write_dag(plans, folder, samples_per_job, lines, last, environment)
        request = asdict(replace(self.request, progress=False))
        with replacing(job) as draft:
            draft.write_text(json.dumps({**stamp(), "request": request}, indent=1))
        return dag

    def _each_event(self, work: Callable[[Event, Path, Options], None]) -> None:
        """Prepare each pending event and call ``work`` on it. A failure does not stop the rest."""
        failures, events = {}, self.events
        for number, event in enumerate(self.chosen, start=1):
            try:
                if events.is_pending(event):
                    logger.info("[%d/%d] %s", number, len(self.chosen), event.name)
                    if prepared := events.prepare(event):
                        work(event, *prepared)
                    events.update(event, {"failure": None})
                events.weigh_copy(event)
            except (InputError, OSError) as error:
                logger.error("%s failed: %s", event.name, error)
                failures[event.name] = str(error)
                events.update(event, {"failure": str(error)})
            else:
                if events.copy(event) or events.cut_reason(event):
                    events.drop_downloads(event)
        if failures:
            raise self.failed(failures)

    def failed(self, failures: Mapping[str, str]) -> InputError:
        listed = "".join(f"\n{name}: {reason}" for name, reason in failures.items())
        return InputError(
            f"{len(failures)} of {len(self.kept)} events failed, so nothing was fitted.{listed}\n"
            "The same command tries them again, and keeps the rest. To fit without them, add "
            f"--ignore {' '.join(failures)}"
        )
