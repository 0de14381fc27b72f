"""The data in a fit's folder: all that the report and the forecasts need."""

import hashlib
import os
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from ..core.errors import InputError
from .fit_files import (
    ARRAYS,
    FORECAST,
    PACKAGE,
    RESULT,
    SUMMARY,
    SUMMARY_DIGEST,
    json_text,
    own_files,
    read_stamped,
    write_json,
)
from .fit_summary import Forecast, Summary
from .fit_versions import upgrade_fit, upgrade_forecast

_REFIT = "Delete it and run bilby_memory_fit again."


@dataclass
class FitFolder:
    """A fit as it was read, in today's format. Its ``format_version`` is still its own."""

    path: Path
    summary: Summary
    arrays: Mapping[str, np.ndarray]
    forecast: Forecast | None = None

    def fields(self, prefix: str, kind: Any) -> list[np.ndarray]:
        """The inverse of ``named_arrays``, for a class of named tuple."""
        return [self.arrays[f"{prefix}.{field}"] for field in kind._fields]


def named_arrays(prefix: str, arrays: NamedTuple) -> dict[str, np.ndarray]:
    return {f"{prefix}.{field}": array for field, array in arrays._asdict().items()}


def read_folder(path: "FitFolder | str | os.PathLike[str]", forecast: bool = True) -> FitFolder:
    if isinstance(path, FitFolder):
        return path
    folder = Path(path)
    if not (folder / SUMMARY).is_file():
        found = f"it has no {SUMMARY}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"{folder} is not a fit: {found}. Give the --outdir of bilby_memory_fit.")
    if (summary := read_stamped(folder / SUMMARY)) is None:
        raise InputError(f"{folder / SUMMARY} is damaged, or was not written by {PACKAGE}.")
    try:
        with open(folder / ARRAYS, "rb") as file:
            arrays = dict(np.load(file, allow_pickle=False))
        digest = arrays.pop(SUMMARY_DIGEST)
    except (FileNotFoundError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{folder / ARRAYS} is missing or damaged. {_REFIT}") from error
    if digest != _digest(summary):
        raise InputError(
            f"{folder / SUMMARY} has been changed, or is not from the fit that wrote {ARRAYS}. "
            f"{_REFIT}"
        )
    upgrade_fit(summary, arrays)
    fit = FitFolder(folder, cast(Summary, summary), arrays)
    if forecast and own_files(folder, [FORECAST]) and (saved := read_stamped(folder / FORECAST)):
        upgrade_forecast(saved)
        fit.forecast = cast(Forecast, saved)
    return fit


def _digest(summary: Mapping[str, Any]) -> str:
    return hashlib.sha256(json_text(summary, sort_keys=True).encode()).hexdigest()


def write_data(folder: FitFolder, drafts: Path) -> None:
    """Write the summary and the arrays."""
    arrays: dict[str, Any] = {**folder.arrays, SUMMARY_DIGEST: _digest(folder.summary)}
    np.savez(drafts / ARRAYS, **arrays)
    write_json(drafts / SUMMARY, folder.summary)


def write_result(folder: Path, drafts: Path, priors: Mapping[str, Any], **fields: Any) -> None:
    """Draft the folder's bilby result, which has these priors and keywords."""
    from bilby.core.result import Result  # half a second to import, which a forecast is spared

    result = Result(
        label=RESULT.removesuffix("_result.json"),
        outdir=folder,
        priors=priors,
        search_parameter_keys=[name for name in priors if not priors[name].is_fixed],
        fixed_parameter_keys=[name for name in priors if priors[name].is_fixed],
        **fields,
    )
    result.save_to_file(str(drafts / RESULT))
    # bilby reports a failure only by saving a pickle beside the unfinished file.
    if (drafts / RESULT).with_suffix(".pkl").exists():
        raise OSError(f"bilby could not write {folder / RESULT}. Its log above has the reason.")
