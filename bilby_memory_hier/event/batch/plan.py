"""What to do with one file: which labels and rows, where to write, and what is done already."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from ...core.amplitude import COLUMNS
from ...core.columns import PAPER, template_columns
from ...core.errors import InputError
from ...files.atomic import check_writable, file_stamp
from ...files.folders import resolved
from ...files.results.add_columns import Addition
from ...files.results.bilby_result import JsonResult
from ...files.results.json_index import is_gzip
from ...files.results.labels import labelled_analyses
from ...files.results.pesummary import SummaryLabel
from ...files.results.read import Analysis, read_analyses
from ...files.rows import IDENTIFYING_COLUMNS, row_hashes
from ..options import Options, PathLike


class Plan:
    def __init__(self, path: PathLike, options: Options):
        self.path, self.options = Path(path), options
        self.target = Path(path if options.output is None else options.output)
        self.in_place = resolved(self.path) == resolved(self.target)
        if options.max_samples is not None and self.in_place:
            raise InputError(
                f"{path}: --max-samples drops samples, so it needs a copy. "
                "Add --output or --outdir."
            )
        if options.npool < 1 or (options.max_samples is not None and options.max_samples < 1):
            raise InputError("npool and max_samples must each be 1 or more.")
        self._stamps = self._current_stamps()
        self.analyses = read_analyses(path)
        self.chosen = labelled_analyses(self.analyses, options.labels)
        self.unknown_labels = [
            label for label in options.labels if not any(a.is_called(label) for a in self.chosen)
        ]
        if not self.in_place:
            self._check_suffix()

    def _check_suffix(self) -> None:
        """bilby tells a file's format from its name."""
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
        chosen = np.random.default_rng(self.options.seed).choice(
            analysis.size, limit, replace=False
        )
        return np.sort(chosen)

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
        if len(copies) == len(self.analyses) and all(
            each.label in copies and self._is_copy(each, copies[each.label])
            for each in self.analyses
        ):
            return {a: copies[a.label] for a in self.analyses if has_columns(copies[a.label])}
        if not self.options.overwrite:
            raise InputError(
                f"{self.target} exists, and does not hold the samples asked of {self.path}. "
                "Pass --overwrite to replace it."
            )
        return {}

    def _is_copy(self, analysis: Analysis, copy: Analysis) -> bool:
        differing = {*analysis.columns} ^ {*copy.columns}
        if not all(name.endswith(COLUMNS) for name in differing):
            return False
        is_whole = copy.size == analysis.size and not (
            has_columns(copy) and analysis in self.chosen
        )
        names = [name for name in IDENTIFYING_COLUMNS if name in analysis.columns]
        ours = analysis.read(names, None if is_whole else self.rows(analysis))
        return np.array_equal(row_hashes(ours), row_hashes(copy.read(names)))

    def _is_done(self, analysis: Analysis) -> bool:
        copy = self.written.get(analysis)
        return copy is not None and has_columns(copy, self.options.templates)

    def existing(self, analysis: Analysis) -> Addition | None:
        """The columns that need not be computed again, from the target or else the file."""
        if self.options.overwrite and analysis in self.chosen:
            return None
        if self._is_done(analysis):
            return self.carried_over(analysis)
        if has_columns(analysis, self.options.templates):
            rows = self.rows(analysis) if analysis in self.chosen else None
            return stored_columns(analysis, rows, rows)
        return None

    def carried_over(self, analysis: Analysis) -> Addition:
        """The columns that the target has for this analysis."""
        copy = self.written[analysis]
        return stored_columns(
            copy, None, None if copy.size == analysis.size else self.rows(analysis)
        )

    @property
    def pending(self) -> list[Analysis]:
        """The chosen analyses that lack a template in the target, or that are to be replaced."""
        return [each for each in self.chosen if not self._is_done(each) or self.options.overwrite]

    def prepare_target(self) -> None:
        if not self.in_place:
            self.target.parent.mkdir(parents=True, exist_ok=True)
        check_writable(self.target)
        for analysis in self.pending:
            if isinstance(analysis, SummaryLabel) and analysis.is_external:
                raise InputError(f"{analysis.name} is a link to another file. Reweight that file.")


def has_columns(analysis: Analysis, templates: Sequence[str] = (PAPER,)) -> bool:
    return all(name in analysis.columns for each in templates for name in template_columns(each))


def stored_columns(
    analysis: Analysis, read: np.ndarray | None, rows: np.ndarray | None
) -> Addition:
    """Every template's columns at ``read``, as an addition that keeps ``rows`` of the original."""
    frame = analysis.read([name for name in analysis.columns if name.endswith(COLUMNS)], read)
    return Addition({name: frame[name].to_numpy() for name in frame}, analysis.record, rows)
