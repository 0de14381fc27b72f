"""Which files of a folder are a fit's, and how a new set of them takes the place of the old.

``fit_files.json`` lists the checksum of each file that a fit wrote. Only such a file is ever
replaced or removed, so one that the user has edited or put there is safe.
"""

import hashlib
import json
import os
import zipfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypedDict

from .. import __version__
from ..core.errors import InputError
from .atomic import check_writable
from .folders import resolved
from .locks import locked_folder, remove_if_empty
from .swap import drafts_folder, settle, swap_in

FORMAT_VERSION = 2
PACKAGE = "bilby_memory_hier"

SUMMARY, ARRAYS, FORECAST = "summary.json", "fit_data.npz", "forecast.json"
RESULT, REPORT, LISTING = "memory_result.json", "report.html", "fit_files.json"
EVENT_CSV, EVENT_LATEX, MACROS = "event_table.csv", "event_table.tex", "headline_macros.tex"
FIGURES = {
    name: f"{name}.pdf" for name in ("events", "posterior", "population", "forecast", "background")
}
ALL_FILES = frozenset(
    {SUMMARY, ARRAYS, FORECAST, RESULT, REPORT, LISTING, EVENT_CSV, EVENT_LATEX, MACROS}
    | {*FIGURES.values()}
)
FORECAST_FILES = frozenset({FORECAST, FIGURES["forecast"], REPORT, LISTING})

# The array that ties fit_data.npz to its summary.
SUMMARY_DIGEST = "summary_sha256"
_WORK = ".bilby_memory_fit"


class Stamp(TypedDict):
    package: str
    package_version: str
    format_version: int


def stamp() -> Stamp:
    return {"package": PACKAGE, "package_version": __version__, "format_version": FORMAT_VERSION}


def fit_files(joint: bool, background: bool = False) -> frozenset[str]:
    """The names of the files that a fit writes. It has a ``background`` if events have slides."""
    unwritten = {FORECAST, FIGURES["forecast"], *([] if joint else [FIGURES["population"]])}
    return ALL_FILES - unwritten - (set() if background else {FIGURES["background"]})


def json_text(content: Mapping[str, Any], **options: Any) -> str:
    """As ``json.dumps``, which lacks NumPy's numbers. A caller's seed or count may be one."""
    return json.dumps(content, default=lambda number: number.item(), **options)


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    path.write_text(json_text(content, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def read_stamped(path: Path, under: str | None = None) -> dict[str, Any] | None:
    """A JSON file's content, if it has our stamp: at the top, or ``under`` a key."""
    try:
        content = json.loads(path.read_bytes())
    except (FileNotFoundError, IsADirectoryError, ValueError):
        return None
    marked = content.get(under) if under and isinstance(content, dict) else content
    if not isinstance(marked, dict) or marked.get("package") != PACKAGE:
        return None
    if marked.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path} has format version {marked.get('format_version')}, and this {PACKAGE} "
            f"reads versions up to {FORMAT_VERSION}. Upgrade it."
        )
    return content


def own_files(folder: Path, names: Collection[str] = ALL_FILES) -> set[str]:
    """Those of the names whose files in the folder are as a fit, or its forecast, wrote them."""
    present = [name for name in names if (folder / name).is_file()]
    if not present:
        return set()
    if listing := read_stamped(folder / LISTING):
        listed = listing.get("sha256", {})
        return {n for n in present if n == LISTING or listed.get(n) == _checksum(folder / n)}
    return {name for name in present if _has_our_mark(folder / name)}


def check_outdir(
    outdir: str | os.PathLike[str], *, joint: bool = False, forecast: bool = False
) -> None:
    """Raise now the `InputError` that writing a fit to this folder would raise.

    Parameters
    ----------
    outdir
        The folder. It need not exist, and is not made.
    joint, forecast
        Whether the fit will be joint, and whether a forecast will be added to it.
    """
    names = fit_files(joint, background=True)
    with _held(Path(outdir), names | (FORECAST_FILES if forecast else set())):
        pass


@contextmanager
def rewriting(folder: Path, names: Collection[str], new_fit: bool) -> Iterator[Path]:
    """Hold the folder, and yield another to write in. Its files replace ours if all goes well.

    It is an error, at once, if another run holds the folder or one of ``names`` is taken by a file
    that is not ours. A ``new_fit`` also removes the rest of the earlier one.
    """
    with _held(folder, names) as work:
        drafts = drafts_folder(work)
        yield drafts
        written = {path.name: _checksum(path) for path in drafts.iterdir()}
        # A long fit leaves time for a file to appear.
        _check_replaceable(folder, {*written, LISTING})
        others = own_files(folder, ALL_FILES - {*written, LISTING})
        kept = {} if new_fit else {name: _checksum(folder / name) for name in others}
        write_json(drafts / LISTING, {**stamp(), "sha256": dict(sorted((kept | written).items()))})
        swap_in(work, [name for name in others - {*kept} if not (folder / name).is_symlink()])


@contextmanager
def _held(folder: Path, names: Collection[str]) -> Iterator[Path]:
    """Lock a folder in which ``names`` can be written, and yield its hidden working folder."""
    if resolved(folder).exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --outdir a folder.")
    busy = f"Another fit or forecast is writing to {folder}. Wait for it, or use another folder."
    with ExitStack() as stack:
        for made in reversed([each for each in (folder, *folder.parents) if not each.exists()]):
            made.mkdir(exist_ok=True)
            stack.callback(remove_if_empty, made)
        check_writable(folder / LISTING)
        work = stack.enter_context(locked_folder(folder / _WORK, busy))
        # Now for what a killed run left, and later for our own drafts.
        settle(work)
        stack.callback(settle, work)
        _check_replaceable(folder, names)
        yield work


def _check_replaceable(folder: Path, names: Collection[str]) -> None:
    own = own_files(folder, names)
    foreign = [
        name
        for name in sorted(names)
        if (folder / name).is_symlink() or ((folder / name).exists() and name not in own)
    ]
    if foreign:
        it, was = ("it", "was") if len(foreign) == 1 else ("them", "were")
        raise InputError(
            f"{folder} holds {', '.join(foreign)}, which {was} not written by {PACKAGE}, or {was} "
            f"changed since, and will not be replaced. Move or delete {it}, or use another folder."
        )
    for name in own:
        check_writable(folder / name)


def _has_our_mark(path: Path) -> bool:
    """For a folder without a list of its files, such as one of format version 1."""
    if path.suffix == ".json":
        return read_stamped(path, "meta_data" if path.name == RESULT else None) is not None
    if path.name == REPORT:
        return f"<footer>Written by {PACKAGE} ".encode() in path.read_bytes()
    if path.name == ARRAYS and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as arrays:
            return f"{SUMMARY_DIGEST}.npy" in arrays.namelist()
    if path.suffix != ".pdf" or path.name == FIGURES["background"]:
        return False
    # Our figures have no date, which matplotlib writes unless it is told not to.
    owner = read_stamped(path.with_name(FORECAST if path.stem == "forecast" else SUMMARY))
    drawn = owner is not None and (path.stem != "population" or bool(owner.get("joint")))
    return drawn and b"/Creator (Matplotlib" in (pdf := path.read_bytes()) and b"Date (" not in pdf


def _checksum(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
