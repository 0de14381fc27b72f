"""Expand the folders and patterns that a user gives, alike for the reweighter and the fit."""

import errno
import glob
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

from ..core.errors import InputError

Files: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

RESULT_SUFFIXES = (".h5", ".hdf5", ".json", ".json.gz")
# Not .txt, which in a folder of events is more often a note than a table.
EVENT_SUFFIXES = (*RESULT_SUFFIXES, ".dat", ".csv", ".tsv")


def expand_files(files: Files, suffixes: tuple[str, ...] = EVENT_SUFFIXES) -> list[Path]:
    """The files, with each folder and each pattern replaced by the files in it."""
    paths = []
    for entry in map(Path, [files] if isinstance(files, str | os.PathLike) else files):
        if entry.is_dir():
            named = (path for path in entry.glob("[!.]*") if path.name.lower().endswith(suffixes))
            if not (found := _without_fits([path for path in named if not path.is_dir()])):
                raise InputError(f"{entry} holds no file ending in {', '.join(suffixes)}.")
        else:
            found = [entry] if entry.exists() else _without_fits(map(Path, glob.glob(str(entry))))
            if not found:
                check_file(entry)
        paths += sorted(found)
    if not paths:
        raise InputError("no files were given.")
    return paths


def _without_fits(paths: Iterable[Path]) -> list[Path]:
    """The paths, less the files of a fit that was written in the same folder."""
    from .fit_files import ALL_FILES, own_files  # which imports this module

    return [p for p in paths if not (p.name in ALL_FILES and own_files(p.parent, [p.name]))]


def resolved(path: str | os.PathLike[str]) -> Path:
    """Where a path's links lead. The file need not exist."""
    try:
        os.stat(path)
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise InputError(f"{path} leads into a loop of links. Mend or delete it.") from error
    return Path(path).resolve()


def check_file(path: Path, max_bytes: int | None = None) -> None:
    resolved(path)
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    if max_bytes and path.stat().st_size > max_bytes:
        raise InputError(f"{path} is over {max_bytes >> 30} GB, the limit for a file of its kind.")
