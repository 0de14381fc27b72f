"""The folder that a fit writes. It holds all that the report and the forecasts need."""

import hashlib
import json
import os
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import __version__
from ..core.errors import InputError
from .atomic import check_writable, replacing
from .fit_summary import Forecast, Stamp, Summary

FORMAT_VERSION = 1
SUMMARY, ARRAYS, FORECAST = "summary.json", "fit_data.npz", "forecast.json"
RESULT, REPORT = "memory_result.json", "report.html"
FIGURES = {name: f"{name}.pdf" for name in ("events", "posterior", "population", "forecast")}

_PACKAGE = "bilby_memory_hier"
_REFIT = "Run bilby_memory_fit again."
_DIGEST = "summary_sha256"


@dataclass
class FitFolder:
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
    summary = _read_json(folder / SUMMARY)
    try:
        with open(folder / ARRAYS, "rb") as file:
            arrays = dict(np.load(file, allow_pickle=False))
        digest = arrays.pop(_DIGEST)
    except (FileNotFoundError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{folder / ARRAYS} is missing or damaged. {_REFIT}") from error
    if digest != _digest(summary):
        raise InputError(
            f"{folder / SUMMARY} has been changed, or is not from the fit that wrote {ARRAYS}. "
            f"{_REFIT}"
        )
    has_forecast = forecast and (folder / FORECAST).is_file()
    return FitFolder(
        folder, summary, arrays, _read_json(folder / FORECAST) if has_forecast else None
    )


def _digest(summary: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(summary, sort_keys=True).encode()).hexdigest()


def _read_json(path: Path) -> Any:
    try:
        content = json.loads(path.read_bytes())
    except ValueError:
        content = None
    if not isinstance(content, dict) or content.get("package") != _PACKAGE:
        raise InputError(f"{path} is damaged, or was not written by {_PACKAGE}.")
    if content.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {content.get('format_version')}, and this {_PACKAGE} "
            f"reads version {FORMAT_VERSION}. Upgrade it."
        )
    return content


def prepare_folder(folder: Path) -> None:
    """Make sure, before a long fit, that it can be saved and will replace only another fit."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --outdir a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    if (folder / SUMMARY).exists():
        try:
            _read_json(folder / SUMMARY)
        except InputError as error:
            raise InputError(f"{error} It will not be replaced: choose another --outdir.") from None
    for name in (SUMMARY, ARRAYS, RESULT, REPORT):
        check_writable(folder / name)


def remove_earlier_fit(folder: Path) -> None:
    """An earlier fit's forecast and figures would be taken for the new fit's."""
    if (folder / SUMMARY).exists():
        for name in (FORECAST, REPORT, *FIGURES.values(), ARRAYS, SUMMARY):
            (folder / name).unlink(missing_ok=True)


def stamp() -> Stamp:
    return {"package": _PACKAGE, "package_version": __version__, "format_version": FORMAT_VERSION}


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def write_result(folder: Path, priors: Mapping[str, Any], **fields: Any) -> None:
    """Save a bilby result that has these priors and keywords."""
    from bilby.core.result import Result  # half a second to import, which a forecast is spared

    result = Result(
        label=RESULT.removesuffix("_result.json"),
        outdir=folder,
        priors=priors,
        search_parameter_keys=[name for name in priors if not priors[name].is_fixed],
        fixed_parameter_keys=[name for name in priors if priors[name].is_fixed],
        **fields,
    )
    with replacing(folder / RESULT) as draft:
        result.save_to_file(str(draft))
        # bilby reports a failure by saving a pickle beside the unfinished file.
        if (rescued := draft.with_suffix(".pkl")).exists():
            raise OSError(f"bilby could not write {folder / RESULT}. Its draws are in {rescued}.")


def write_folder(folder: FitFolder) -> None:
    """The summary goes last, so a folder that has one is whole."""
    with replacing(folder.path / ARRAYS) as draft:
        arrays: dict[str, Any] = {**folder.arrays, _DIGEST: _digest(folder.summary)}
        np.savez(draft, **arrays)
    write_json(folder.path / SUMMARY, folder.summary)
