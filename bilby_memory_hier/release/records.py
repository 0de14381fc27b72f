"""The table of releases and their Zenodo records, with a user's changes."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..files.tables import read_text
from ..population.injections.observing_runs import RUNS

TABLE = Path(__file__).with_name("records.toml")

# Each section's keys, with the type of a value or, in a list, of its items.
_KEYS: dict[str, dict[str, Any]] = {
    "releases": {"samples": [str], "injections": str},
    "samples": {
        "runs": [str],
        "records": [int],
        "files": [str],
        "frames": [int],
        "usual_priors": bool,
    },
    "injections": {"records": [int], "files": [str]},
    "models": {"records": [int]},
    "events": {"instrumental": [str], "black_holes": [str]},
}
_KINDS = {str: "text in quotes", int: "whole numbers", bool: "true or false"}


@dataclass(frozen=True)
class Part:
    """The posterior samples of some observing runs. records.toml explains the fields."""

    name: str
    runs: list[str]
    records: list[int]
    files: list[str]
    frames: list[int]
    usual_priors: bool


@dataclass(frozen=True)
class Release:
    """A catalog with all those before it."""

    name: str
    parts: list[Part]
    injection_records: list[int]
    injection_files: list[str]
    model_records: list[int]
    instrumental: list[str]
    black_holes: list[str]

    @property
    def runs(self) -> dict[str, tuple[float, float]]:
        return {run: RUNS[run] for part in self.parts for run in part.runs}


def catalog_number(name: str) -> float | None:
    """2.1 for GWTC-2.1-confident, and None for a list that is not a GWTC."""
    found = re.match(r"(?i)GWTC[-_ ]?(\d+(?:[.p]\d+)?)", name)
    return float(found[1].lower().replace("p", ".")) if found else None


def find_release(name: str, changes: Path | None = None) -> Release:
    """A release by name, such as GWTC-4.0 or gwtc4. ``changes`` is a user's file of records."""
    table = _read(TABLE)
    for section, entries in _read(changes).items() if changes else ():
        for entry, values in entries.items():
            table[section].setdefault(entry, {}).update(values)
            if lacking := _KEYS[section].keys() - table[section][entry].keys():
                raise InputError(
                    f"{changes}: {entry} is new under [{section}], so it needs "
                    f"{', '.join(sorted(lacking))}. {_as_in()}"
                )
    known = {catalog_number(each): each for each in table["releases"]}
    number = catalog_number(name) if re.fullmatch(r"(?i)GWTC[-_ ]?[\d.p]+", name) else None
    if number is None or number not in known:
        raise InputError(f"there is no release {name}. Give one of {', '.join(table['releases'])}.")
    chosen = table["releases"][known[number]]
    try:
        parts = [Part(part, **table["samples"][part]) for part in chosen["samples"]]
        injections = table["injections"][chosen["injections"]]
    except KeyError as error:
        raise InputError(f"{changes} names {error}, and does not define it. {_as_in()}") from error
    if unknown := {run for part in parts for run in part.runs} - RUNS.keys():
        raise InputError(f"{changes}: {min(unknown)} is not one of the runs {', '.join(RUNS)}.")
    return Release(
        known[number],
        parts,
        injections["records"],
        injections["files"],
        [record for each in table["models"].values() for record in each["records"]],
        *(
            [event for each in table["events"].values() for event in each[key]]
            for key in _KEYS["events"]
        ),
    )


def _read(path: Path) -> dict[str, dict[str, dict[str, Any]]]:
    try:
        table = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not TOML: {error}. {_as_in()}") from error
    for section, entries in table.items():
        if section not in _KEYS or not isinstance(entries, dict):
            raise InputError(f"{path}: {section} is not one of [{'], ['.join(_KEYS)}]. {_as_in()}")
        for entry, values in entries.items():
            # The name of a part becomes that of a folder.
            if not isinstance(values, dict) or not re.fullmatch(r"\w[\w.+-]*", entry):
                raise InputError(f'{path}: {entry} is not a heading [{section}."NAME"]. {_as_in()}')
            for key in values:
                values[key] = _checked(values[key], _KEYS[section].get(key), path, entry, key)
    return table


def _checked(value: Any, kind: Any, path: Path, entry: str, key: str) -> Any:
    """A setting's value, checked against its ``kind``. One item counts as a list of one."""
    if kind is None:
        raise InputError(f"{path}: {entry} has no setting {key}. {_as_in()}")
    is_list = isinstance(kind, list)
    items = value if is_list and isinstance(value, list) else [value]
    if any(type(item) is not (kind[0] if is_list else kind) for item in items):
        wanted = _KINDS[kind[0] if is_list else kind]
        raise InputError(f"{path}: {key} of {entry} takes {wanted}, not {value!r}.")
    return items if is_list else value


def _as_in() -> str:
    return f"Write it as in {TABLE}."
