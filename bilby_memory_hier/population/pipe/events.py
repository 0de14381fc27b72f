"""The events that gwpopulation_pipe will collect from a configuration."""

import glob
import json
import logging
import re
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from ...core.amplitude import COLUMNS, MEAN, STD
from ...core.errors import InputError
from ...core.weights import weight_columns
from ...files.atomic import replacing
from ...files.event_names import catalog_name, name_at
from ...files.pipe_config import PipeConfig
from ...files.results.analysis import RECORD_KEY
from ...files.results.bilby_result import BilbyResult
from ...files.results.labels import is_reweighted, ranked_analyses
from ...files.results.pesummary import TABLE
from ...files.results.read import Analysis
from ...files.results.trust import trusted_record
from ...files.results.weights import read_log_weights
from ...files.tables import read_text
from ..catalog.duplicates import check_distinct, identity
from .join import PIPE_COLUMNS, join, keyed_rows, pipe_analysis, warn_of_fallbacks

logger = logging.getLogger(__name__)

# The pipe names an event by the last match in its path.
_PIPE_NAME = re.compile(r"GW\d{6}_\d{6}|S\d{6}[a-z]*|GW\d{6}")
# The pipe works these out from other columns where a file lacks them.
_DERIVED = re.compile(r"(mass_[12]|chirp_mass)(_detector)?|luminosity_distance")


@dataclass(frozen=True)
class PipeEvent:
    name: str
    dataset: str
    analysis: Analysis

    @property
    def is_native(self) -> bool:
        return isinstance(self.analysis, BilbyResult)


def collected_events(config: PipeConfig, base: Path) -> list[PipeEvent]:
    """The events that the pipe will collect, and those that it could if they were exported."""
    events: dict[str, PipeEvent] = {}
    labels, needed = config.items("preferred-labels"), file_columns(config)
    for dataset, text in _candidates(config, base):
        analysis = pipe_analysis(base / text, labels)
        event = PipeEvent(_event_name(text, analysis), dataset, analysis)
        missing = [column for name, column in needed.items() if not _has(analysis, name, column)]
        if missing:
            raise InputError(
                f"{analysis.name} has no column {', '.join(missing)}, so the pipe would drop it "
                f"without an error. Add {event.name} to `ignore` if that is what you want."
            )
        if event.name not in events:
            events[event.name] = event
        elif event.is_native or events[event.name].is_native:
            raise InputError(
                f"{event.name} is given twice, as {events[event.name].analysis.path} and as "
                f"{analysis.path}. Keep one, or put a different event name in each file's name."
            )
        else:
            logger.warning("The pipe will skip %s, a second file for %s.", text, event.name)
    if not events:
        raise InputError(
            f"{config.path}: sample-regex leaves no event file to check. Run this where the "
            "files are, from the folder in which you run the pipe."
        )
    return list(events.values())


def file_columns(config: PipeConfig) -> dict[str, str]:
    """The file's column for each of the pipe's ``parameters``."""
    config.required("parameters")
    mapping = PIPE_COLUMNS | config.mapping("custom-parameter-mapping")
    return {name: mapping.get(name, name) for name in config.items("parameters")}


def matching_columns(config: PipeConfig, events: list[PipeEvent]) -> dict[str, str]:
    """The columns to match rows on: those that the pipe passes on unchanged from every file."""
    columns = {
        name: column
        for name, column in file_columns(config).items()
        if name not in COLUMNS
        and all(column in event.analysis.columns for event in events)
        and not (config.is_true("cosmo") and re.search("_detector$|distance|redshift", name))
    }
    if not columns:
        raise InputError(f"{config.path}: none of `parameters` is a column of every event file.")
    return columns


def check_events(events: list[PipeEvent], columns: dict[str, str], template: str) -> None:
    """Check that every event has usable memory columns, is given once, and can be matched."""
    if lacking := [each.analysis for each in events if not is_reweighted(each.analysis)]:
        raise InputError(
            f"{len(lacking)} of {len(events)} events have no columns {MEAN} and {STD} under the "
            "label that the pipe will pick. Run bilby_memory_reweight on them, or change "
            "preferred-labels or ignore:" + "".join(map(_lacking_line, lacking))
        )
    warn_of_fallbacks([event.analysis for event in events], template)
    identities = []
    for event in events:
        analysis = event.analysis
        rows = keyed_rows(analysis, columns, template)
        _check_proven(analysis)
        join({name: rows[name].to_numpy() for name in columns}, [(analysis.name, rows)])
        identities.append(identity(event.name, analysis.trigger_time, analysis, rows))
    check_distinct(identities)


def export_event(event: PipeEvent, path: Path) -> None:
    """Write the event's real-valued columns in the layout that the pipe reads."""
    analysis = event.analysis
    samples = analysis.read(analysis.columns).select_dtypes(["floating", "integer"]).astype(float)
    samples = samples.rename(columns=_renamed_in_copy(analysis))
    texts = {"approximant": analysis.approximant or ""}
    if weight_columns(analysis.columns) and read_log_weights(analysis) is None:
        # These weights were used up in resampling, and the copy lacks the metadata that says so.
        samples = samples.drop(columns=weight_columns(samples))
    if record := trusted_record(analysis):
        texts[f"meta_data/other/{RECORD_KEY}"] = json.dumps(record)
    if event.is_native:
        # Not for a release file, whose priors may predate a reweighting that only its name shows.
        texts |= {f"priors/analytic/{name}": text for name, text in analysis.priors.items()}
    # The pipe evaluates the distance prior in the cosmology that it finds here.
    texts |= {f"meta_data/meta_data/{key}": str(value) for key, value in analysis.summary.items()}
    with replacing(path) as draft, h5py.File(draft, "w") as file:
        group = file.create_group(analysis.label or "bilby")
        group[TABLE] = samples.to_records(index=False)
        for name, text in texts.items():
            group[name] = np.array([text.encode()])


def _check_proven(analysis: Analysis) -> None:
    """Refuse a label that failed its proof, if the same file has one that passed.

    The pipe picks a label by its name alone.
    """
    record = trusted_record(analysis)
    if record is None or record["proof"]["proven"] is not False or not analysis.siblings:
        return
    best = ranked_analyses(analysis.siblings, ())[0]
    if (other := trusted_record(best)) and other["proof"]["proven"]:
        raise InputError(
            f"the pipe would take {analysis.name}, whose rebuilt likelihood missed its proof, "
            f"though {best.label} is proven. Put that first in preferred-labels."
        )


def _renamed_in_copy(analysis: Analysis) -> dict[str, str]:
    """The columns to rename on export, since the pipe reads mass_1 as a detector-frame mass.

    In a table that has a column prior, mass_1 is in the source frame.
    """
    has = set(analysis.columns)
    if "mass_1_detector" in has and "mass_1" not in has:
        return {"mass_1_detector": "mass_1"}
    if has.isdisjoint({"prior", "ln_prior"}) or "mass_1_source" in has:
        return {}
    return {name: f"{name}_source" for name in ("mass_1", "mass_2", "chirp_mass")}


def _candidates(config: PipeConfig, base: Path) -> list[tuple[str, str]]:
    """Each file, with its key in ``sample-regex``, spelt as the pipe sees it."""
    existing = base / (config.value("existing-data-directory") or "/fail")
    if existing.is_dir():
        listing = existing / f"{config.value('data-label') or 'posteriors'}_posterior_files.txt"
        lines = filter(None, read_text(listing).split("\n"))
        return [("", line.partition(": ")[2]) for line in lines]
    config.required("sample-regex")
    ignored, files = config.items("ignore"), []
    for dataset, pattern in config.mapping("sample-regex").items():
        found = sorted(glob.glob(pattern, root_dir=base))
        if not found:
            logger.warning("No file matches %s.", pattern)
        files += [(dataset, text) for text in found if not any(part in text for part in ignored)]
    return files


def _event_name(text: str, analysis: Analysis) -> str:
    """The pipe's name for a file that it reads itself, and ours for one that is to be exported."""
    if analysis.label is None:
        time = analysis.trigger_time
        if name := catalog_name(text) or analysis.event_name or (time and name_at(time)):
            return name
    elif found := _PIPE_NAME.findall(text):
        return found[-1]
    raise InputError(f"the pipe needs an event name, such as GW150914, in the path {text}.")


def _has(analysis: Analysis, name: str, column: str) -> bool:
    """Whether the pipe can read or derive this parameter from the file."""
    if column in analysis.columns or name in COLUMNS:
        return True
    if not _DERIVED.fullmatch(name) or "redshift" not in analysis.columns:
        return False
    mass = name.removesuffix("_detector")
    has = {*analysis.columns, *_renamed_in_copy(analysis).values()}
    return name == "luminosity_distance" or bool({mass, f"{mass}_source"} & has)


def _lacking_line(analysis: Analysis) -> str:
    done = [str(each.label) for each in analysis.siblings if is_reweighted(each)]
    return f"\n  {analysis.name}" + (f", though {', '.join(done)} has them" if done else "")
