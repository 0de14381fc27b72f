"""Found injections in gwpopulation's form, from one file or from one file for each run."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np

from ...core.columns import SOURCE_COLUMNS
from ...core.errors import InputError
from ...files.event_names import believed_time, named_span
from ...files.folders import Files, expand_files
from ...files.injections import SEMIANALYTIC_SNR, Detection, DrawDensity, InjectionFile
from ..catalog import Catalog
from ..event_samples import event_metadata, event_name
from ..sampling_priors.variables import check_values
from .observing_runs import HOUR, Span, named_runs, overlap, stretches_of, whole_runs

_ARRAYS = (*SOURCE_COLUMNS, "prior")
_MOST_OVERLAP_SECONDS = 86400


@dataclass
class _Campaign:
    file: InjectionFile
    found: dict[str, np.ndarray]
    stretches: list[Span]


def load_injections(
    path: Files, far_threshold: float = 1.0, snr_threshold: float = 10.0
) -> dict[str, Any]:
    """The found injections' variables and ``prior``, ``total_generated`` and ``analysis_time``.

    The rate is per year and the time is in years. Several files must cover separate times.
    """
    return _combine(_read_all(path, far_threshold, snr_threshold))


def injections_for(
    catalog: Catalog, path: Files, far_threshold: float, snr_threshold: float
) -> dict[str, Any]:
    """``load_injections``, once the catalog's events are known to lie in the injections' runs."""
    from ...core.joint.normalisation import MAXIMUM_MASS

    campaigns = _read_all(path, far_threshold, snr_threshold)
    catalog.cuts.update(
        injections=[str(each.file.path) for each in campaigns],
        far_threshold=far_threshold,
        snr_threshold=snr_threshold,
    )
    if "far_table" not in catalog.cuts:
        catalog.note(
            f"Every event is taken to have a false-alarm rate below {far_threshold:g} per year, "
            "like the injections. Give --far-table to apply that cut."
        )
    if untimed := [str(each.file.path) for each in campaigns if not each.stretches]:
        catalog.note(f"{untimed[0]} gives no times, so the events' observing runs are not checked.")
    else:
        _check_runs(catalog, whole_runs([span for each in campaigns for span in each.stretches]))
    found = _combine(campaigns)
    if (heaviest := found["mass_1"].max()) < MAXIMUM_MASS / 2:
        catalog.note(
            f"The found injections end at {heaviest:.0f} solar masses and the model at "
            f"{MAXIMUM_MASS:g}, so heavier binaries count as undetectable. The LVK's mixture "
            "files cover the whole range."
        )
    return found


def _check_runs(catalog: Catalog, runs: dict[str, Span]) -> None:
    outside, undated = [], []
    for index, event in enumerate(catalog.posteriors):
        name = event_name(event, index)
        time = believed_time(name, event_metadata(event).get("time"))
        span = (time, time) if time else named_span(name)
        if span is None:
            undated.append(name)
        elif all(overlap(span, run) < 0 for run in runs.values()):
            outside.append(name)
    if outside:
        raise InputError(
            f"outside the injections' observing runs ({', '.join(runs)}): {', '.join(outside)}. "
            f"Give injections that cover the time, or add --ignore {' '.join(outside)}"
        )
    if undated:
        catalog.note(
            f"{len(undated)} events, such as {undated[0]}, have no date in their name and no "
            "geocent_time, so their observing runs are not checked."
        )


def _read_all(path: Files, far_threshold: float, snr_threshold: float) -> list[_Campaign]:
    if not (far_threshold > 0 and snr_threshold > 0):
        raise InputError("the thresholds on false-alarm rate and on SNR must be positive.")
    paths = expand_files(path, suffixes=(".h5", ".hdf", ".hdf5"))
    campaigns = [_read(each, far_threshold, snr_threshold) for each in paths]
    for first, second in combinations(campaigns, 2):
        shared = [overlap(*pair) for pair in product(first.stretches, second.stretches)]
        if max(shared, default=0) > _MOST_OVERLAP_SECONDS or np.array_equal(
            first.found["mass_1"], second.found["mass_1"]
        ):
            raise InputError(
                f"{first.file.path} and {second.file.path} cover the same time, which would be "
                "counted twice. Give one file for each run, or the release's mixture file."
            )
    return campaigns


def _read(path: Path, far_threshold: float, snr_threshold: float) -> _Campaign:
    file = InjectionFile(path)
    draws = DrawDensity(file)
    detection = Detection(file, far_threshold, snr_threshold)
    time = file.first_of("time_geocenter", "gps_time", "geocent_time")
    when = time or file.first_of("name")
    parts, n_rows, hours, names = defaultdict(list), 0, set(), set(detection.columns)
    for rows in file.blocks([*draws.columns, *detection.columns, *filter(None, [when])]):
        if time:
            hours.update(np.unique(np.floor(rows[time] / HOUR)).tolist())
        elif when:
            names.update(name.decode() for name in np.unique(rows[when].astype("S")))
        keep = detection.found(rows)
        n_rows += len(keep)
        if draws.weight:
            keep &= rows[draws.weight] != 0
        chosen = np.flatnonzero(keep)
        with np.errstate(all="ignore"):
            values = draws.variables({n: rows[n][chosen].astype(float) for n in draws.columns})
        for name, column in values.items():
            parts[name].append(column)
    if not sum(map(len, parts["prior"])):
        raise InputError(
            f"{path}: none of its {n_rows} injections passes the cuts (false-alarm rate below "
            f"{far_threshold:g} per year, SNR above {snr_threshold:g})."
        )
    if n_rows > file.total_generated:
        raise InputError(
            f"{path} has {n_rows} injections, more than its total_generated, "
            f"{file.total_generated}."
        )
    found = {name: np.concatenate(parts.pop(name)) for name in _ARRAYS}
    check_values(found, str(path), row="found injection")
    if SEMIANALYTIC_SNR in file.columns and named_runs(names):
        # The searches' names leave out the two runs that no search was run on.
        names.update(["o1", "o2"])
    return _Campaign(file, found, stretches_of(hours) or named_runs(names))


def _combine(campaigns: list[_Campaign]) -> dict[str, Any]:
    """Each file counts by its time: ``T xi = sum_k (T_k / N_k) sum_j p(j) / p_draw(j)``."""
    generated = sum(each.file.total_generated for each in campaigns)
    years = sum(each.file.years for each in campaigns)
    for each in campaigns:
        each.found["prior"] *= (each.file.total_generated / generated) * (years / each.file.years)
    arrays = {name: np.concatenate([c.found.pop(name) for c in campaigns]) for name in _ARRAYS}
    return arrays | {"total_generated": generated, "analysis_time": years}
