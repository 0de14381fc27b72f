"""What to do with one file: which labels and rows, where to write, and what is done already."""

from collections.abc import Container, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import starmap
from pathlib import Path

import numpy as np

from ...core.amplitude import COLUMNS
from ...core.columns import PAPER, template_columns
from ...core.errors import InputError
from ...files.atomic import check_writable, file_stamp
from ...files.folders import resolved
from ...files.results.add_columns import Addition
from ...files.results.bilby_result import JsonResult
from ...files.results.fingerprint import tied_columns
from ...files.results.json_index import is_gzip
from ...files.results.labels import in_order, labelled_analyses
from ...files.results.pesummary import SummaryLabel
from ...files.results.read import Analysis, read_analyses
from ...files.results.trust import is_tied, trusted_record
from ...files.results.weights import read_log_weights
from ...files.rows import row_hashes
from ..options import Options, PathLike


def candidate_labels(analyses: Sequence[Analysis], labels: Sequence[str] = ()) -> list[Analysis]:
    """The analyses that ``--best-label`` tries, in order. Mixed has no likelihood to try."""
    found = [each for each in labelled_analyses(analyses, labels) if not each.is_mixed]
    if not found:
        raise InputError(f"{analyses[0].path}: --best-label needs a label other than Mixed.")
    return in_order(found, labels)


class Plan:
    """Decides which of a file's analyses and rows still need columns in the ``target`` file."""

    def __init__(self, path: PathLike, options: Options):
        self.path, self.options = Path(path), options
        self.target = Path(path if options.output is None else options.output)
        self.in_place = resolved(self.path) == resolved(self.target)
        if self.in_place and (options.max_samples is not None or options.slim):
            what = "--slim drops labels" if options.slim else "--max-samples drops samples"
            raise InputError(
                f"{path}: {what}, so it needs a copy. Add --output, or an --outdir other than "
                "the file's own folder."
            )
        self._stamps = self._current_stamps()
        self._rows: dict[Analysis, np.ndarray] = {}
        self.analyses = read_analyses(path)
        choose = candidate_labels if options.best_label else labelled_analyses
        self.chosen = choose(self.analyses, options.labels)
        self.unknown_labels = [
            label for label in options.labels if not any(a.is_called(label) for a in self.chosen)
        ]
        if not self.in_place:
            self._check_suffix()

    def _check_suffix(self) -> None:
        """Refuse a copy whose name implies another format, since bilby goes by the name."""
        suffixes: tuple[str, ...] = (".hdf5", ".h5")
        if isinstance(self.analyses[0], JsonResult):
            suffixes = (".gz",) if is_gzip(self.path) else (".json",)
        if self.target.suffix not in (*suffixes, self.path.suffix):
            raise InputError(f"{self.target}: a copy keeps its format, so end it in {suffixes[0]}.")

    def _current_stamps(self) -> list[tuple[int, ...]]:
        return [file_stamp(path) for path in (self.path, self.target) if path.exists()]

    @property
    def is_stale(self) -> bool:
        """Whether the file or its copy has changed since it was read."""
        return self._current_stamps() != self._stamps

    def rows(self, analysis: Analysis) -> np.ndarray | None:
        """The samples to keep, in their order; None for all."""
        limit = self.options.max_samples
        if limit is None or limit >= analysis.size:
            return None
        if analysis not in self._rows:
            # The draw is uniform, so that the samples' weights still apply in the copy.
            weights = read_log_weights(analysis)
            pool = (
                np.arange(analysis.size) if weights is None else np.flatnonzero(weights > -np.inf)
            )
            generator = np.random.default_rng(self.options.seed)
            self._rows[analysis] = np.sort(
                generator.choice(pool, min(limit, len(pool)), replace=False)
            )
        return self._rows[analysis]

    @cached_property
    def written(self) -> dict[Analysis, Analysis]:
        """For each analysis that has memory columns in the target, its counterpart there."""
        if self.in_place:
            return {each: each for each in self.analyses if has_columns(each)}
        if not self.target.exists():
            return {}
        try:
            copies = {copy.label: copy for copy in read_analyses(self.target)}
        except InputError:
            copies = {}
        pairs = {each: copies[each.label] for each in self.analyses if each.label in copies}
        # A slim copy has only labels with columns, and any other has all of the labels.
        with_columns = {each: copy for each, copy in pairs.items() if has_columns(copy)}
        expected = with_columns if self.options.slim else self.analyses
        if 0 < len(copies) == len(pairs) == len(expected) and all(
            starmap(self._is_copy, pairs.items())
        ):
            return with_columns
        if not self.options.overwrite:
            raise InputError(
                f"{self.target} exists, and does not hold the samples asked of {self.path}. "
                "Pass --overwrite to replace it."
            )
        return {}

    def _is_copy(self, analysis: Analysis, copy: Analysis) -> bool:
        """Whether ``copy`` holds the very samples that the options ask of ``analysis``."""
        differing = {*analysis.columns} ^ {*copy.columns}
        if not all(name.endswith(COLUMNS) for name in differing):
            return False
        is_whole = copy.size == analysis.size and not (
            has_columns(copy) and analysis in self.chosen
        )
        names = [name for name in tied_columns(analysis.columns) if not name.endswith(COLUMNS)]
        ours = analysis.posterior(None if is_whole else self.rows(analysis)).numbers(names)
        return np.array_equal(row_hashes(ours), row_hashes(copy.posterior().numbers(names)))

    def stored(self, analysis: Analysis, rows: np.ndarray | None) -> Addition | None:
        """The columns that the target, or else the original file, already has for these rows.

        Their record is None unless its fingerprint shows that it belongs to them. Raises InputError
        for columns that no longer describe their rows.
        """
        if self.options.overwrite and analysis in self.chosen:
            return None
        for holder in dict.fromkeys([self.written.get(analysis, analysis), analysis]):
            if has_columns(holder) and (found := self._columns_in(holder, analysis).part(rows)):
                record = trusted_record(holder)
                return replace(found, record=record if is_tied(holder) else None)
        return None

    def is_complete(self, stored: Addition | None) -> bool:
        """Whether nothing is left to compute."""
        if stored is None or stored.record is None:
            return False
        templates, record = self.options.templates, stored.record
        is_slid = "no_slides" in record or all(x in record.get("slides", {}) for x in templates)
        return is_slid and _has_templates(stored.columns, templates)

    def carried_over(self, analysis: Analysis) -> Addition:
        """The target's columns and record for an analysis that this run leaves alone, unchecked."""
        copy = self.written[analysis]
        return replace(self._columns_in(copy, analysis), record=copy.record)

    def _columns_in(self, holder: Analysis, analysis: Analysis) -> Addition:
        names = [name for name in holder.columns if name.endswith(COLUMNS)]
        rows = None if holder.size == analysis.size else self.rows(analysis)
        return Addition(holder.posterior().numbers(names), None, rows)

    def needs_computing(self, analysis: Analysis) -> bool:
        try:
            return not self.is_complete(self.stored(analysis, self.rows(analysis)))
        except InputError:
            # The run itself reports that, as this analysis' failure.
            return True

    def _is_done(self, analysis: Analysis) -> bool:
        return analysis in self.written and not self.needs_computing(analysis)

    @cached_property
    def settled(self) -> Analysis | None:
        """With ``best_label``, the label that an earlier run chose from the same candidates."""
        for place, analysis in enumerate(self.chosen):
            if self._is_done(analysis) and (record := self.written[analysis].record):
                better = {str(each.label) for each in self.chosen[:place]}
                is_allowed = record["proof"]["proven"] or self.options.allow_unproven
                if is_allowed and better <= record.get("passed_over", {}).keys():
                    return analysis
        return None

    @cached_property
    def pending(self) -> list[Analysis]:
        """The chosen analyses that lack a template or its slides, or that are to be replaced."""
        if self.options.best_label:
            return [] if self.settled else self.chosen
        return [each for each in self.chosen if not self._is_done(each)]

    def prepare_target(self) -> None:
        if not self.in_place:
            self.target.parent.mkdir(parents=True, exist_ok=True)
        check_writable(self.target)
        for analysis in self.pending:
            if isinstance(analysis, SummaryLabel) and analysis.is_external:
                raise InputError(f"{analysis.name} is a link to another file. Reweight that file.")


def has_columns(analysis: Analysis) -> bool:
    """Whether the analysis has the three columns of the template ``paper``."""
    return _has_templates(analysis.columns, [PAPER])


def _has_templates(columns: Container[str], templates: Sequence[str]) -> bool:
    return all(name in columns for each in templates for name in template_columns(each))
