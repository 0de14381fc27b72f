"""Event files in, one DataFrame for each event out."""

import glob
import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from ...core.errors import InputError
from ...files.event_names import catalog_name, file_names
from ...files.folders import EVENT_SUFFIXES
from ...files.results.labels import ranked_analyses
from ...files.results.read import Analysis
from ..sampling_priors.recorded import AssumedPriors
from .cuts import FalseAlarmRates, NameList
from .duplicates import Identity, check_distinct
from .frames import event_frame, event_time, is_simulated, memory_columns, open_event, recorded_name

Files: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@dataclass
class Catalog:
    """The events of a fit, and an account of those that are not in it."""

    posteriors: list[pd.DataFrame] = field(default_factory=list)
    left_out: list[dict[str, str]] = field(default_factory=list)
    alternatives: dict[str, list[pd.DataFrame]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    cuts: dict[str, Any] = field(default_factory=dict)

    def note(self, text: str) -> None:
        self.notes.append(text)
        print(text, file=sys.stderr)


def load_posteriors(files: Files, **options: Any) -> list[pd.DataFrame]:
    """One DataFrame for each event, ready for gwpopulation. See ``load_catalog`` for options."""
    return load_catalog(files, **options).posteriors


def load_catalog(
    files: Files,
    *,
    labels: str | Sequence[str] = (),
    events: str | Iterable[str] | None = None,
    ignore: str | Iterable[str] = (),
    far_table: str | os.PathLike[str] | None = None,
    far_threshold: float = 1.0,
    population: bool | None = None,
    mass_prior: str | None = None,
    distance_prior: str | None = None,
    spin_prior: str | None = None,
    alternatives: bool = False,
) -> Catalog:
    """Read reweighted results or tables: files, folders or patterns.

    ``population=True`` requires the population's variables and ``prior`` of every event, and
    ``False`` reads only the memory columns. By default an event whose sampling prior cannot be
    told gets only the memory columns, and the reason in ``attrs["prior_problem"]``.
    The three priors are for files that do not record their own.
    """
    paths = expand_files(files)
    labels = [labels] if isinstance(labels, str) else labels
    assumed = AssumedPriors(mass_prior, distance_prior, spin_prior)
    wanted = None if events is None else NameList("--events", events)
    ignored = NameList("--ignore", ignore)
    rates = None if far_table is None else FalseAlarmRates(Path(far_table))
    catalog, identities, withheld = Catalog(), [], []
    if rates:
        catalog.cuts.update(far_table=str(far_table), far_threshold=far_threshold)

    for path, name in zip(paths, file_names(paths), strict=True):
        analyses: list[Analysis] = []
        # A file that is left out by name is never opened: it may be the one that is broken.
        if catalog_name(name) is None and not ignored.has(name, path):
            analyses = open_event(path)
            name = recorded_name(analyses) or name
        unwanted = wanted is not None and not wanted.has(name, path)
        if (is_ignored := ignored.has(name, path)) or unwanted:
            reason = "named in --ignore" if is_ignored else "not named in --events"
            catalog.left_out.append({"name": name, "reason": reason})
            continue
        analyses = analyses or open_event(path)
        time = event_time(analyses)
        if rates and (rate := rates.of(name, time, far_threshold)) >= far_threshold:
            reason = f"false-alarm rate of {rate:g} per year, not below {far_threshold:g}"
            catalog.left_out.append({"name": name, "reason": reason})
            continue

        chosen, *others = ranked_analyses(analyses, labels)
        if len(analyses) > 1:
            print(f"{name}: using {chosen.label}", file=sys.stderr)
        memory = memory_columns(chosen, also=["mass_ratio"])
        identities.append(Identity(name, str(path), time, is_simulated(chosen), memory))
        frame = event_frame(chosen, memory, analyses, population, assumed)
        frame.attrs.update(name=name, time=time)
        catalog.posteriors.append(frame)
        if "prior_problem" in frame.attrs and any("mass" in each for each in chosen.columns):
            withheld.append(frame.attrs["prior_problem"])
        for other in others if alternatives else ():
            try:
                frame = event_frame(other, memory_columns(other), analyses, False, assumed)
            except InputError as error:
                catalog.note(f"Left out of the comparison of waveform models: {error}")
            else:
                frame.attrs.update(name=name, time=time)
                catalog.alternatives.setdefault(name, []).append(frame)

    for names in filter(None, (wanted, ignored)):
        names.check()
    if not identities:
        reasons = dict.fromkeys(entry["reason"] for entry in catalog.left_out)
        raise InputError(f"every event was left out: {'; '.join(list(reasons)[:3])}.")
    check_distinct(identities)
    if withheld:
        catalog.note(
            f"{len(withheld)} of {len(identities)} events have only the memory columns, which is "
            f"enough for the memory-only fit. {withheld[0]}"
        )
    return catalog


def expand_files(files: Files, suffixes: tuple[str, ...] = EVENT_SUFFIXES) -> list[Path]:
    """The files, with each folder and each pattern replaced by the files in it."""
    paths = []
    for entry in map(Path, [files] if isinstance(files, str | os.PathLike) else files):
        if entry.is_dir():
            found = [path for path in entry.glob("[!.]*") if path.name.lower().endswith(suffixes)]
            if not found:
                raise InputError(f"{entry} holds no file ending in {', '.join(suffixes)}.")
        else:
            found = [entry] if entry.exists() else list(map(Path, glob.glob(str(entry))))
            if not found:
                raise InputError(f"{entry} does not exist.")
        paths += sorted(found)
    if not paths:
        raise InputError("no files were given.")
    return paths
