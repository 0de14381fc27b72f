"""One event's file, a result or a table, as DataFrames."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ...core.amplitude import COLUMNS, LOG_WEIGHT, MAX_FAILED_FRACTION, MEAN, STD
from ...core.columns import checked_memory
from ...core.errors import InputError
from ...files.results.labels import REWEIGHT_ADVICE
from ...files.results.read import Analysis, NotAResult, read_analyses
from ...files.tables import Table
from ..event_samples import EventMetadata, event_metadata
from ..sampling_priors.recorded import AssumedPriors, with_sampling_prior

logger = logging.getLogger(__name__)

_TABLE_SUFFIXES = (".csv", ".dat", ".tsv", ".txt")


class TableAnalysis(Analysis):
    """A text table of one event's samples."""

    def __init__(self, path: Path):
        self.path = path
        self._table = Table(path, (MEAN, STD), REWEIGHT_ADVICE)
        self.columns = self._table.columns
        self._blank = self._table.blank_lines
        # With no other column, a row of empty cells is how pandas writes a failed sample.
        # A spreadsheet leaves such rows too, but only below the data.
        lines, blank = self._table.lines, self._blank
        if blank and set(self.columns) <= set(COLUMNS):
            if blank[0] == lines[-len(blank)]:
                logger.info("%s: skipping the empty rows from line %d", path, blank[0])
            elif len(blank) > MAX_FAILED_FRACTION * len(lines):
                raise InputError(
                    f"{path}: {len(blank)} of {len(lines)} rows have only empty cells, from line "
                    f"{blank[0]}. They count as failed (NaN) samples, of which "
                    f"{MAX_FAILED_FRACTION:.0%} are allowed. Delete them if they are not samples."
                )
            else:
                self._blank = []
        self.size = len(lines) - len(self._blank)
        for name in {"weight", "weights"}.intersection(self.columns):
            if self.read([name])[name].nunique() > 1:
                raise InputError(
                    f"{path} has a column {name} that varies, and the fits need samples of equal "
                    "weight. Resample on it, or remove it if that was done."
                )

    def is_called(self, wanted: str) -> bool:
        """A table holds one analysis and cannot say which, so every label leads to it."""
        return True

    def _read(self, columns: list[str], rows: np.ndarray | None) -> dict[str, np.ndarray]:
        frame = self._table.read(columns)
        values = (frame.drop(self._blank) if self._blank else frame).to_numpy()
        return dict(zip(columns, (values if rows is None else values[rows]).T, strict=True))


def open_event(path: Path) -> list[Analysis]:
    try:
        return read_analyses(path)
    except NotAResult:
        if path.suffix.lower() not in _TABLE_SUFFIXES:
            raise
    return [TableAnalysis(path)]


def memory_columns(analysis: Analysis, also: Sequence[str] = ()) -> pd.DataFrame:
    """The checked memory columns, and those of ``also`` that the file has."""
    names = [MEAN, STD, *(name for name in (LOG_WEIGHT, *also) if name in analysis.columns)]
    samples = analysis.read(names)
    try:
        samples = samples.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{analysis.name}: {', '.join(names)} must hold numbers.") from error
    checked_memory(samples, analysis.name)
    return samples


def event_frame(
    analysis: Analysis, memory: pd.DataFrame, population: bool | None, assumed: AssumedPriors
) -> pd.DataFrame:
    """The frame that a fit takes. ``population=None`` adds its variables where they are known."""
    columns = {name: memory[name].to_numpy() for name in COLUMNS if name in memory}
    metadata = EventMetadata(
        path=str(analysis.path),
        label=analysis.label,
        approximant=analysis.approximant,
        proven=analysis.record["proof"]["proven"] if analysis.record else None,
        record=analysis.record,
        failed=int((np.isnan(columns[MEAN]) | np.isnan(columns[STD])).sum()),
    )
    if population is not False:
        try:
            variables, metadata["sampling_prior"] = with_sampling_prior(analysis, assumed)
            columns = variables | columns
        except InputError as error:
            if population:
                raise
            # gwpopulation takes a missing prior as 1, so the variables are withheld with it.
            metadata["prior_problem"] = str(error)
    frame = pd.DataFrame(columns)
    event_metadata(frame).update(metadata)
    return frame
