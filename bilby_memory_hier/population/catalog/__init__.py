"""Event files in, one DataFrame for each event out."""

import logging
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from ...core.columns import COMPLETED, template_name
from ...core.errors import InputError
from ...files.event_names import catalog_name, file_names
from ...files.folders import Files, expand_files
from ...files.results.labels import is_reweighted, ranked_analyses
from ...files.results.read import Analysis, TableAnalysis, open_event
from ..event_samples import template_note
from ..sampling_priors.recorded import AssumedPriors
from ..thresholds import FAR_THRESHOLD, MASS_CUT
from .cuts import FalseAlarmRates, mass_cut_reason
from .duplicates import check_distinct, identity
from .frames import Event, frames, read_event, weighted_memory
from .names import NameList
from .population import PopulationReader

logger = logging.getLogger(__name__)


@dataclass
class Catalog:
    """The events of a fit, and an account of those that were left out.

    Attributes
    ----------
    posteriors : list of DataFrame
        One for each event, as from `load_posteriors`.
    left_out : list of dict
        The ``name`` of each event that was left out, and the ``reason``.
    alternatives : dict
        By event name, the DataFrames of its other reweighted labels, if they were asked for.
    notes : list of str
        Remarks on how the files were read, which the report repeats.
    cuts : dict
        The cuts that were applied, such as ``far_threshold`` and ``mass_cut``.
    warnings : list of str
        What a reader must know before quoting a fit of these events. The report begins with these.
    """

    posteriors: list[pd.DataFrame] = field(default_factory=list)
    left_out: list[dict[str, str]] = field(default_factory=list)
    alternatives: dict[str, list[pd.DataFrame]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    cuts: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        """Add a remark to ``notes``, and log it as a warning.

        Parameters
        ----------
        text : str
            The remark.
        """
        self.notes.append(text)
        logger.warning(text)

    def sort(self) -> None:
        """Sort the events by name, so that no seeded draw depends on the order of the files."""
        self.posteriors.sort(key=lambda frame: frame.attrs["name"])
        self.left_out.sort(key=lambda entry: entry["name"])


def load_posteriors(
    files: Files,
    *,
    labels: str | Sequence[str] = (),
    events: str | Iterable[str] | None = None,
    ignore: str | Iterable[str] = (),
    far_table: str | os.PathLike[str] | None = None,
    far_threshold: float | None = None,
    mass_cut: float | bool | None = None,
    template: Any = COMPLETED,
    population: bool | None = None,
    parameters: Iterable[str] | None = None,
    columns: str | Iterable[str] = (),
    mass_prior: str | None = None,
    distance_prior: str | None = None,
    spin_prior: str | None = None,
) -> list[pd.DataFrame]:
    """Read reweighted results or tables as one DataFrame for each event, ready for gwpopulation.

    Each event's ``prior`` is the density that its own run sampled with, converted to the
    population's variables with every Jacobian, up to a constant. `load_catalog` also says which
    events were left out, and why.

    Parameters
    ----------
    files : path or list of paths
        Files, folders or patterns, with one file for each event: bilby results, PESummary files or
        text tables.
    labels : str or list of str
        PESummary labels or waveform models, best first. By default, the paper's order is used.
    events : str or list of str, optional
        The names of the only events to keep.
    ignore : str or list of str
        The names of events to leave out.
    far_table : path, optional
        A table of false-alarm rates, such as GWOSC's event list. Only the LVK's own rates count.
    far_threshold : float, optional
        The rate per year that an event in ``far_table`` must be below: 1 by default.
    mass_cut : float or bool, optional
        Leave out an event unless the 1% quantile of its lighter source-frame mass is above this
        many solar masses. True means the paper's 3.
    template : str or Template
        The template that will be fitted. Every event must have it, except that the paper's columns
        can stand in for ``completed``. The other templates' columns are kept too.
    population : bool, optional
        True requires the population's variables and ``prior`` of every event, and False reads only
        the memory columns. By default, an event whose sampling prior cannot be told gets only the
        memory columns, and the reason in ``attrs["prior_problem"]``.
    parameters : list of str, optional
        The variables that the population model is written in, such as ``mass_1``, ``mass_ratio``,
        ``redshift`` and ``chi_eff``. By default they are the first three, with ``a_1``, ``a_2``,
        ``cos_tilt_1`` and ``cos_tilt_2``. Masses are in the source frame.
    columns : str or list of str
        Further columns to keep. They do not change ``prior``.
    mass_prior : str, optional
        The sampling prior of files that do not record their own: ``flat-detector-components``,
        ``flat-source-components`` or ``flat-detector-chirp-mass-ratio``.
    distance_prior : str, optional
        Likewise: ``comoving`` or ``euclidean``.
    spin_prior : str, optional
        Likewise: ``component``, which is isotropic and flat in magnitude.

    Returns
    -------
    list of DataFrame
        Each event's samples, in the order of the files: the variables, ``prior``, the memory
        columns, and ``log_weight`` if any event has weights. Each frame's ``attrs`` has the event's
        ``name`` and ``time``; the ``path``, ``label`` and ``approximant`` that were read; the
        reweighter's ``record``, and whether its likelihood was ``proven``; the number of ``failed``
        rows; the event's own ``templates``; and, in ``sampling_prior``, where that prior came from.

    Raises
    ------
    InputError
        If a file lacks the memory columns, an event is given twice, or an option matches nothing.
    """
    # The arguments are the only local names here, and load_catalog takes each of them.
    return load_catalog(**locals()).posteriors


def load_catalog(
    files: Files,
    *,
    labels: str | Sequence[str] = (),
    events: str | Iterable[str] | None = None,
    ignore: str | Iterable[str] = (),
    far_table: str | os.PathLike[str] | FalseAlarmRates | None = None,
    far_threshold: float | None = None,
    mass_cut: float | bool | None = None,
    template: Any = COMPLETED,
    population: bool | None = None,
    parameters: Iterable[str] | None = None,
    columns: str | Iterable[str] = (),
    mass_prior: str | None = None,
    distance_prior: str | None = None,
    spin_prior: str | None = None,
    alternatives: bool = False,
    default_priors: Mapping[str, str] | None = None,
    left_out: Iterable[Mapping[str, str]] = (),
    notes: Iterable[str] = (),
) -> Catalog:
    """Read events as `load_posteriors` does, and also report which were left out, and why.

    Parameters
    ----------
    files, labels, events, ignore, far_table, far_threshold, mass_cut, template
        As for `load_posteriors`.
    population, parameters, columns, mass_prior, distance_prior, spin_prior
        As for `load_posteriors`.
    alternatives : bool
        Read each event's other reweighted labels too, to compare waveform models.
    default_priors : mapping, optional
        Sampling priors for ``mass``, ``distance`` and ``spin``, where neither the file nor an
        option gives one. Unlike an option, one that applies to no file is not an error.
    left_out : list of dict
        Events that you have left out already, each with a ``name`` and a ``reason``.
    notes : list of str
        Your own remarks, with which the catalog's ``notes`` begin.

    Returns
    -------
    Catalog
        What `write_fit` takes.
    """
    paths = expand_files(files)
    labels = [labels] if isinstance(labels, str) else list(labels)
    template = template_name(template)
    catalog = Catalog(left_out=list(map(dict, left_out)), notes=list(notes))
    cuts = _Cuts(events, ignore, far_table, far_threshold, mass_cut, labels)
    assumed = AssumedPriors(mass_prior, distance_prior, spin_prior)
    reader = PopulationReader(population, parameters, columns, assumed, default_priors or {})
    catalog.cuts.update(cuts.summary)
    kept, identities = [], []
    matched: set[str] = set()

    for path, name in zip(paths, file_names(paths), strict=True):
        name, time, analyses, reason = cuts.open(path, name)
        if reason:
            catalog.left_out.append({"name": name, "reason": reason})
            logger.info("Leaving out %s: %s", name, reason)
            continue
        chosen, *others = ranked_analyses(analyses, labels)
        if len(analyses) > 1:
            logger.info("%s: using %s", name, chosen.label)
        if not isinstance(chosen, TableAnalysis):
            matched.update(label for label in labels for each in analyses if each.is_called(label))
        table = weighted_memory(chosen, also=["mass_ratio"])
        event = read_event(name, time, chosen, table, template)
        reader.add_variables(event, chosen)
        kept.append(event)
        identities.append(identity(name, time, chosen, table))
        if alternatives and others:
            _add_alternatives(catalog, event, others, template)

    cuts.check_names()
    if not kept:
        reasons = dict.fromkeys(entry["reason"] for entry in catalog.left_out)
        raise InputError(f"every event was left out: {'; '.join(list(reasons)[:3])}.")
    check_distinct(identities)
    if labels and not matched:
        raise InputError(
            f"--label {' '.join(labels)} has nothing to choose from: every event is a table, which "
            "records no label or waveform model. Drop the option."
        )
    catalog.posteriors = frames(kept)
    unmatched = " or ".join(label for label in labels if label not in matched)
    for text in (
        unmatched and f"No event has the label {unmatched}.",
        *reader.notes(),
        template_note(catalog.posteriors, template),
    ):
        if text:
            catalog.note(text)
    return catalog


class _Cuts:
    """The options that leave events out."""

    def __init__(
        self,
        events: str | Iterable[str] | None,
        ignore: str | Iterable[str],
        far_table: str | os.PathLike[str] | FalseAlarmRates | None,
        far_threshold: float | None,
        mass_cut: float | bool | None,
        labels: Sequence[str],
    ):
        if far_threshold is not None and far_table is None:
            raise InputError(
                "--far-threshold has nothing to cut. Give the events' rates with --far-table."
            )
        self._threshold = FAR_THRESHOLD if far_threshold is None else far_threshold
        self._mass = MASS_CUT if mass_cut is True else None if mass_cut is False else mass_cut
        for option, value in (("--far-threshold", self._threshold), ("--mass-cut", self._mass)):
            if value is not None and not 0 < value <= math.inf:
                raise InputError(f"{option} must be positive, not {value}.")
        self._wanted = None if events is None else NameList("--events", events)
        self._ignored, self._labels = NameList("--ignore", ignore), labels
        if isinstance(far_table, str | os.PathLike):
            far_table = FalseAlarmRates.read(Path(far_table))
        self._rates = far_table
        self.summary: dict[str, Any] = {}
        if self._rates:
            self.summary.update(far_table=self._rates.source, far_threshold=self._threshold)
        if self._mass:
            self.summary.update(mass_cut=self._mass)

    def open(self, path: Path, name: str) -> tuple[str, float | None, list[Analysis], str | None]:
        """A file's event name, time and analyses, and the reason if it is to be left out."""
        analyses: list[Analysis] = []
        # A file that is left out by name is never opened: it may be the one that is broken.
        if catalog_name(name) is None and not self._ignored.has(name, path):
            analyses = open_event(path)
            name = next(filter(None, (each.event_name for each in analyses)), name)
        unwanted = self._wanted is not None and not self._wanted.has(name, path)
        if (is_ignored := self._ignored.has(name, path)) or unwanted:
            return name, None, [], "named in --ignore" if is_ignored else "not named in --events"
        analyses = analyses or open_event(path)
        time = next(filter(None, (each.trigger_time for each in analyses)), None)
        reason = None
        if self._rates:
            reason = self._rates.reason_to_leave_out(name, time, self._threshold)
        if self._mass and not reason:
            reason = mass_cut_reason(self._for_masses(analyses), self._mass)
        return name, time, analyses, reason

    def check_names(self) -> None:
        for names in filter(None, (self._wanted, self._ignored)):
            names.check()

    def _for_masses(self, analyses: list[Analysis]) -> Analysis:
        """The analysis whose masses the cut reads: the one that the fit would use.

        A binary with a neutron star is never reweighted, so there it is the first.
        """
        if any(map(is_reweighted, analyses)):
            return ranked_analyses(analyses, self._labels)[0]
        return analyses[0]


def _add_alternatives(
    catalog: Catalog, event: Event, others: Sequence[Analysis], template: str
) -> None:
    name, time = event.metadata["name"], event.metadata["time"]
    for other in others:
        try:
            found = read_event(name, time, other, weighted_memory(other), template)
            catalog.alternatives.setdefault(name, []).extend(frames([found]))
        except InputError as error:
            catalog.note(f"Left out of the comparison of waveform models: {error}")
