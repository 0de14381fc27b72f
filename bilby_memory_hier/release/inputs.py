"""Load a run's slim copies as the fit's catalog, with notes on how it differs from the release."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import __version__
from ..core.errors import InputError
from ..files.results.read import read_analyses
from ..population.catalog import Catalog, load_catalog
from ..population.injections.coverage import check_coverage
from ..population.injections.load import injections_for
from ..population.sampling_priors.recorded import AssumedPriors, sampling_prior
from ..population.thresholds import FAR_THRESHOLD, MASS_CUT
from .events import passed_over
from .run import ReleaseRun
from .selection import Event
from .store import name_and_stamp

# The sampling priors of O1 to O3. A cosmo file has since been reweighted to a comoving prior, which
# the loader tells from its name.
USUAL_PRIORS = {"mass": "flat-detector-components", "distance": "euclidean", "spin": "component"}


def inputs_digest(run: ReleaseRun) -> str:
    """A hash of all that the fit depends on, to tell whether it must be run again."""
    request = run.request
    files = [name_and_stamp(path) for path in _copies(run).values()]
    if not request.memory_only:
        files.append(run.injection_item.checksum or name_and_stamp(run.injections))
    joint = sorted(request.joint_options.items())
    parts = [__version__, run.release, files, run.left_out, _given_priors(run), joint]
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def load_inputs(run: ReleaseRun) -> tuple[Catalog, dict[str, Any] | None]:
    """The events and, unless the fit is of the memory alone, the found injections."""
    request, copies = run.request, _copies(run)
    is_joint = not request.memory_only
    notes = [*_label_notes(copies), *_cut_notes(run), *_checksum_notes(run)]
    catalog = load_catalog(
        list(copies.values()),
        population=is_joint,
        mass_prior=request.mass_prior,
        distance_prior=request.distance_prior,
        spin_prior=request.spin_prior,
        default_priors=USUAL_PRIORS,
        left_out=[{"name": name, "reason": reason} for name, reason in run.left_out.items()],
        notes=[*notes, *(_prior_notes(run, copies) if is_joint else ())],
    )
    catalog.sort()
    # The cuts were made on the event list and on the release's whole files.
    catalog.cuts.update(
        far_table=str(run.folder.event_list), far_threshold=FAR_THRESHOLD, mass_cut=MASS_CUT
    )
    _note_differences_from_release(run, catalog)
    if not is_joint:
        return catalog, None
    injections = injections_for(catalog, [run.injections])
    check_coverage(catalog.posteriors, injections)
    return catalog, injections


def _copies(run: ReleaseRun) -> dict[str, Path]:
    if not run.kept:
        raise InputError(
            f"every event fails the mass cut: {', '.join(e.name for e in run.chosen)}."
        )
    return {event.name: _copy(run, event) for event in run.kept}


def _copy(run: ReleaseRun, event: Event) -> Path:
    if (path := run.events.copy(event)) is None:
        raise InputError(f"the copy of {event.name} is gone from {run.folder.events}. Run again.")
    return path


def _given_priors(run: ReleaseRun) -> dict[str, str]:
    given = {part: getattr(run.request, f"{part}_prior") for part in USUAL_PRIORS}
    return {part: choice for part, choice in given.items() if choice}


def _note_differences_from_release(run: ReleaseRun, catalog: Catalog) -> None:
    """Warn if events are missing, or were reweighted under another label than the paper's."""
    name, count = run.release.name, len(run.kept)
    ignored, unwanted = (
        [each.name for each in events if not run.events.cut_reason(each)]
        for events in (run.ignored, run.unwanted)
    )
    catalog.cuts.update(release=name, whole_release=not (ignored or unwanted))
    if unwanted:
        catalog.warnings.append(
            f"This is not the result of {name}. It has only the {count} of its "
            f"{count + len(ignored) + len(unwanted)} events that --events names, and no selection "
            "function describes that choice."
        )
    elif ignored:
        catalog.warnings.append(
            f"This is not the whole of {name}: --ignore leaves out {', '.join(ignored)}."
        )
    else:
        catalog.notes.insert(0, f"These are all the events through {name} that pass the cuts.")
    times = [event.time for event in run.selection.events]
    runs = run.release.runs.items()
    if empty := [each for each, (start, end) in runs if not any(start <= t <= end for t in times)]:
        catalog.warnings.append(
            f"The event list has no event in {', '.join(empty)}, though {name} covers that time."
        )
    lacked = defaultdict(list)
    for event in run.kept:
        for label, (_, remedy) in run.events.lacked(event).items():
            lacked[label, remedy].append(event.name)
    catalog.warnings += [
        f"The label is not the paper's choice for {', '.join(names)}, since {label} could not be "
        f"run: {remedy}"
        for (label, remedy), names in lacked.items()
    ]


def _label_notes(copies: dict[str, Path]) -> Iterator[str]:
    passed = defaultdict(list)
    for name, path in copies.items():
        analysis = read_analyses(path)[0]
        for label, reason in passed_over(analysis).items():
            passed[label, analysis.label, reason].append(name)
    for (label, used, reason), names in passed.items():
        yield f"{', '.join(names)}: {used} is used, and {label} was passed over: {reason}"


def _cut_notes(run: ReleaseRun) -> Iterator[str]:
    for event in run.kept:
        if reason := run.events.state(event).get("too_light"):
            yield f"{event.name} is kept, as one of the LVK's black holes, though {reason}."


def _checksum_notes(run: ReleaseRun) -> Iterator[str]:
    names = [name for event in run.kept for name in run.events.state(event).get("unchecked", ())]
    if not run.request.memory_only and not run.injection_item.checksum:
        names.append(run.injection_item.name)
    if names:
        yield f"No record gave a checksum for {', '.join(names)}."


def _prior_notes(run: ReleaseRun, copies: dict[str, Path]) -> Iterator[str]:
    """Note the events for which ``USUAL_PRIORS`` stand in, and fail any whose prior is unknown.

    They stand in only for the parts of a release that are known to have used them.
    """
    given, supplied, failures = _given_priors(run), [], {}
    for event in run.kept:
        assumed = AssumedPriors(**(USUAL_PRIORS if event.part.usual_priors else {}) | given)
        try:
            found = sampling_prior(read_analyses(copies[event.name])[0], assumed)
        except InputError as error:
            failures[event.name] = str(error)
            run.events.update(event, {"failure": str(error)})
        else:
            supplied += [event.name] * bool(found.assumed - given.keys())
    if failures:
        raise run.failed(failures)
    if supplied:
        yield (
            f"The files of {', '.join(supplied)} do not record all of their priors. They are taken "
            "to be flat in the detector-frame masses and in the spins' magnitudes, with isotropic "
            "spins, and Euclidean in distance unless the file is a cosmo one."
        )
