"""Tell a result file's kind from its content, and list the analyses in it."""

import os
from pathlib import Path

import h5py

from ...core.errors import InputError
from ..folders import check_file
from ..stored import open_hdf5
from .analysis import Analysis
from .bilby_result import Hdf5Result, JsonResult
from .json_index import is_gzip
from .pesummary import TABLE, SummaryLabel

__all__ = ["Analysis", "NotAResult", "read_analyses"]


class NotAResult(InputError):
    """A sound file of some other kind."""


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
        labels: list[Analysis] = []
        for label, group in file.items():
            if isinstance(group, h5py.Group) and TABLE in group:
                labels.append(SummaryLabel(path, label, group, siblings=labels))
        return labels
