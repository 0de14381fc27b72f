"""Find the files that a run recorded, after its folder may have moved."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_STRAIN_SUFFIXES = (".hdf5", ".h5", ".gwf")


def locate(recorded: Any, result: Path) -> list[Path]:
    """The files that a recorded path, pattern or list names; empty if there are none.

    A path is tried as written, from the result's folder and each one above it. Then so is each
    shorter tail of it. The working directory plays no part.
    """
    if isinstance(recorded, list):
        return [path for entry in recorded for path in locate(entry, result)]
    if not isinstance(recorded, str):
        return []
    return next(filter(None, map(_existing, _candidates(Path(recorded), result))), [])


def _candidates(recorded: Path, result: Path) -> Iterator[Path]:
    folders = dict.fromkeys([*Path(os.path.abspath(result)).parents, *result.resolve().parents])
    for first in range(len(recorded.parts)):
        for folder in folders:
            yield folder.joinpath(*recorded.parts[first:])


def _existing(path: Path) -> list[Path]:
    if os.path.isfile(path):
        return [path]
    if "*" not in str(path):
        return []
    pattern = glob.escape(str(path)).replace("[*]", "*")
    return sorted(Path(name) for name in glob.glob(pattern) if os.path.isfile(name))


def given_strain_files(given: Any, detector: str) -> list[Path]:
    """The files that ``--strain`` names: paths, comma-separated paths, patterns or folders."""
    if not isinstance(given, str | os.PathLike):
        return [path for entry in given for path in given_strain_files(entry, detector)]
    path = Path(given).expanduser()
    if path.is_dir():
        named = path.glob(f"*{detector}[-_]*")
        return sorted(file for file in named if file.suffix in _STRAIN_SUFFIXES) or [path]
    if "," in str(path) and not path.exists():
        return given_strain_files(filter(None, str(path).split(",")), detector)
    return _existing(path) or [path]
