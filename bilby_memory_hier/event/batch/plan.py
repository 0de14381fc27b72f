"""What to do with one file: which labels and rows, where to write, and what is done already."""

from functools import cached_property
from pathlib import Path

import numpy as np

from ...core.amplitude import COLUMNS
from ...core.errors import InputError
from ...files.atomic import check_writable, file_stamp
from ...files.results.add_columns import Addition
from ...files.results.bilby_result import JsonResult
from ...files.results.json_index import is_gzip
from ...files.results.pesummary import SummaryLabel
from ...files.results.read import Analysis, read_analyses
from ..options import Options, PathLike
from .mixed import IDENTIFYING_COLUMNS


class Plan:
    def __init__(self, path: PathLike, options: Options):
        self.path, self.options = Path(path), options
        self.target = Path(path if options.output is None else options.output)
        self.in_place = self.target.resolve() == self.path.resolve()
        if options.max_samples is not None and self.in_place:
            raise InputError(
                f"{path}: --max-samples drops samples, so it needs a copy. "
                "Add --output or --outdir."
            )
        if options.npool < 1 or (options.max_samples is not None and options.max_samples < 1):
            raise InputError("npool and max_samples must each be 1 or more.")
        self._stamps = self._current_stamps()
        self.analyses = read_analyses(path)
        self.chosen = [analysis for analysis in self.analyses if self._is_chosen(analysis)]
        if not self.chosen:
            labels = ", ".join(str(each.label or each.approximant) for each in self.analyses)
            raise InputError(f"{path} has no label {' or '.join(options.labels)}; it has {labels}.")
        self.unknown_labels = [
            label for label in options.labels if not any(_is_called(a, label) for a in self.chosen)
        ]
        if not self.in_place:
            self._check_suffix()

    def _is_chosen(self, analysis: Analysis) -> bool:
        return not self.options.labels or any(_is_called(analysis, x) for x in self.options.labels)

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
        """For each analysis whose columns the target already has, its counterpart there."""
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
        if {*analysis.columns, *COLUMNS} != {*copy.columns, *COLUMNS}:
            return False
        is_whole = copy.size == analysis.size and not (
            has_columns(copy) and analysis in self.chosen
        )
        names = [name for name in IDENTIFYING_COLUMNS if name in analysis.columns]
        return analysis.read(names, None if is_whole else self.rows(analysis)).equals(
            copy.read(names)
        )

    def existing(self, analysis: Analysis) -> Addition | None:
        """The columns that need not be computed again, from the target or else the file."""
        if self.options.overwrite and analysis in self.chosen:
            return None
        if analysis in self.written:
            return self.carried_over(analysis)
        if has_columns(analysis):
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
        """The chosen analyses that the target lacks, or that are to be replaced."""
        written = self.written
        return [each for each in self.chosen if self.options.overwrite or each not in written]

    def prepare_target(self) -> None:
        if not self.in_place:
            self.target.parent.mkdir(parents=True, exist_ok=True)
        check_writable(self.target)
        for analysis in self.pending:
            if isinstance(analysis, SummaryLabel) and analysis.is_external:
                raise InputError(f"{analysis.name} is a link to another file. Reweight that file.")


def has_columns(analysis: Analysis) -> bool:
    return set(COLUMNS) <= set(analysis.columns)


def stored_columns(
    analysis: Analysis, read: np.ndarray | None, rows: np.ndarray | None
) -> Addition:
    """The file's columns at ``read``, as an addition that keeps ``rows`` of the original."""
    frame = analysis.read(COLUMNS, read)
    return Addition({name: frame[name].to_numpy() for name in COLUMNS}, analysis.record, rows)


def _is_called(analysis: Analysis, label: str) -> bool:
    """A label may be given without its catalog's prefix; a bilby result goes by its model."""
    own = analysis.label or str(analysis.approximant)
    return label.lower() in (own.lower(), own.lower().partition(":")[2])
