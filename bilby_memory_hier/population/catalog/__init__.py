"""Event files in, one DataFrame for each event out."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...core.amplitude import COLUMNS, MEAN, STD
from ...core.errors import InputError
from ...core.weights import OWN_LOG_WEIGHT
from ...files.event_names import catalog_name, file_names
from ...files.folders import Files, expand_files
from ...files.results.labels import memory_columns, ranked_analyses
from ...files.results.read import Analysis, open_event
from ...files.results.weights import read_log_weights
from ..event_samples import EventMetadata, event_metadata
from ..sampling_priors.recorded import AssumedPriors, with_sampling_prior
from .cuts import FalseAlarmRates, NameList
from .duplicates import Identity, check_distinct

logger = logging.getLogger(__name__)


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
        logger.warning(text)


def load_posteriors(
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
) -> list[pd.DataFrame]:
    """Read reweighted results or tables as one DataFrame for each event, ready for gwpopulation.

    Parameters
    ----------
    files
        Files, folders or patterns, with one file for each event.
    labels
        PESummary labels or waveform models, best first. By default, the paper's order.
    events, ignore
        The names of the events to keep, and of those to leave out.
    far_table, far_threshold
        A table of false-alarm rates, and the rate per year that an event must be below.
    population
        True requires the population's variables and ``prior`` of every event, and False reads
        only the memory columns. By default an event whose sampling prior cannot be told gets only
        the memory columns, and the reason in ``attrs["prior_problem"]``.
    mass_prior, distance_prior, spin_prior
        The sampling priors of files that do not record their own.

    Returns
    -------
    list of DataFrame
        Each event's samples, with its name, label and record in ``attrs``.
    """
    # The arguments are the only local names here, and load_catalog takes each of them.
    return load_catalog(**locals()).posteriors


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
    """The events of `load_posteriors`, whose options these are, and those left out, with why.

    With ``alternatives``, each event's other reweighted labels are read too.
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
            name = next(filter(None, (each.event_name for each in analyses)), name)
        unwanted = wanted is not None and not wanted.has(name, path)
        if (is_ignored := ignored.has(name, path)) or unwanted:
            reason = "named in --ignore" if is_ignored else "not named in --events"
            catalog.left_out.append({"name": name, "reason": reason})
            continue
        analyses = analyses or open_event(path)
        time = next(filter(None, (each.trigger_time for each in analyses)), None)
        if rates and (rate := rates.of(name, time, far_threshold)) >= far_threshold:
            reason = f"false-alarm rate of {rate:g} per year, not below {far_threshold:g}"
            catalog.left_out.append({"name": name, "reason": reason})
            continue

        chosen, *others = ranked_analyses(analyses, labels)
        if len(analyses) > 1:
            logger.info("%s: using %s", name, chosen.label)
        memory = memory_columns(chosen, also=["mass_ratio"])
        identities.append(Identity(name, str(path), time, chosen.is_simulated, memory))
        metadata = _metadata(name, time, chosen, memory)
        variables: dict[str, np.ndarray] = {}
        if population is not False:
            try:
                variables, metadata["sampling_prior"] = with_sampling_prior(chosen, assumed)
            except InputError as error:
                if population:
                    raise
                # gwpopulation takes a missing prior as 1, so the variables are withheld with it.
                metadata["prior_problem"] = str(error)
                if any("mass" in column for column in chosen.columns):
                    withheld.append(str(error))
        catalog.posteriors.append(_frame(variables, memory, metadata, chosen))
        for other in others if alternatives else ():
            try:
                memory = memory_columns(other)
                frame = _frame({}, memory, _metadata(name, time, other, memory), other)
                catalog.alternatives.setdefault(name, []).append(frame)
            except InputError as error:
                catalog.note(f"Left out of the comparison of waveform models: {error}")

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


def _metadata(
    name: str, time: float | None, analysis: Analysis, memory: pd.DataFrame
) -> EventMetadata:
    return EventMetadata(
        name=name,
        time=time,
        path=str(analysis.path),
        label=analysis.label,
        approximant=analysis.approximant,
        proven=analysis.record["proof"]["proven"] if analysis.record else None,
        record=analysis.record,
        failed=int(np.isnan(memory[MEAN].to_numpy() + memory[STD].to_numpy()).sum()),
    )


def _frame(
    variables: dict[str, np.ndarray],
    memory: pd.DataFrame,
    metadata: EventMetadata,
    analysis: Analysis,
) -> pd.DataFrame:
    frame = pd.DataFrame(
        variables | {name: memory[name].to_numpy() for name in COLUMNS if name in memory}
    )
    if (log_weights := read_log_weights(analysis)) is not None:
        frame[OWN_LOG_WEIGHT] = log_weights
    event_metadata(frame).update(metadata)
    return frame
