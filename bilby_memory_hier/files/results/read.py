"""Tell a result file's kind from its content, and list the analyses in it."""

import logging
import os
from pathlib import Path

import h5py
import numpy as np

from ...core.amplitude import COLUMNS, MAX_FAILED_FRACTION, MEAN, STD
from ...core.errors import InputError
from ..folders import check_file
from ..stored import open_hdf5
from ..tables import Table
from .analysis import Analysis
from .bilby_result import Hdf5Result, JsonResult
from .json_index import is_gzip
from .labels import REWEIGHT_ADVICE
from .pesummary import TABLE, SummaryLabel

logger = logging.getLogger(__name__)

TABLE_SUFFIXES = (".csv", ".dat", ".tsv", ".txt")
_RESULT_KEYS = ("search_parameter_keys", "sampler")


class NotAResult(InputError):
    """The file is readable, but is neither a bilby result nor a PESummary file."""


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

    def is_called(self, wanted: str) -> bool:
        """A table holds one analysis and cannot say which, so every label leads to it."""
        return True

    def _read(self, columns: list[str], rows: np.ndarray | None) -> dict[str, np.ndarray]:
        frame = self._table.read(columns)
        values = (frame.drop(self._blank) if self._blank else frame).to_numpy()
        return dict(zip(columns, (values if rows is None else values[rows]).T, strict=True))


def open_event(path: Path) -> list[Analysis]:
    """The analyses of a result, or else a table of samples, which only a fit can use."""
    try:
        return read_analyses(path)
    except NotAResult:
        if path.suffix.lower() not in TABLE_SUFFIXES:
            raise
    return [TableAnalysis(path)]


def read_analyses(path: str | os.PathLike[str]) -> list[Analysis]:
    """The one analysis of a bilby result (HDF5 or JSON), or each label of a PESummary file."""
    path = Path(path)
    check_file(path)
    with open(path, "rb") as file:
        opening = file.read(64)
    if not opening:
        raise InputError(f"{path} is empty. Fetch or write it again.")
    analyses: list[Analysis] = []
    if h5py.is_hdf5(path):
        analyses = _hdf5_analyses(path)
    elif opening.lstrip().startswith(b"{") or is_gzip(path):
        result = JsonResult(path)
        if result.columns:
            analyses = [result]
        elif all((key,) in result.index for key in _RESULT_KEYS):
            raise _no_posterior(path)
        elif any(TABLE in keys for keys in result.index):
            raise InputError(
                f"{path} is PESummary's JSON. Use its HDF5 file, which summarycombine writes."
            )
    elif opening.startswith(b"\x80"):
        raise InputError(
            f"{path} is a pickle, and opening one can run code. If you trust it, load it with "
            "bilby and save it as HDF5 or JSON."
        )
    elif path.suffix.lower() in (".h5", ".hdf5"):
        raise InputError(f"{path} is not a result: despite its name, it is not an HDF5 file.")
    if not analyses:
        raise NotAResult(
            f"{path} is not a bilby result or a PESummary file: it has no posterior samples."
        )
    return analyses


def _hdf5_analyses(path: Path) -> list[Analysis]:
    with open_hdf5(path) as file:
        if isinstance(file.get("posterior"), h5py.Group) and TABLE not in file["posterior"]:
            return [Hdf5Result(path)]
        if all(key in file for key in _RESULT_KEYS):
            raise _no_posterior(path)
        labels: list[Analysis] = []
        for label, group in file.items():
            if isinstance(group, h5py.Group) and TABLE in group:
                labels.append(SummaryLabel(path, label, group, siblings=labels))
            elif isinstance(group, h5py.Group) and "mcmc_chains" in group:
                raise InputError(
                    f"{path} [{label}] holds mcmc_chains, and no posterior. Remove the burn-in, "
                    "join the chains, and run summarycombine on them without --mcmc_samples."
                )
        return labels


def _no_posterior(path: Path) -> InputError:
    return InputError(
        f"{path} is a bilby result that was saved before its posterior was made. Let the run "
        "finish, or call the result's samples_to_posterior and save it again."
    )
