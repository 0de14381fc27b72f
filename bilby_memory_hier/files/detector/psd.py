"""A power spectral density from a text file of two columns."""

import re
from pathlib import Path

import numpy as np

from ...core.errors import InputError

# Every detector's PSD lies far below this near its best, and its ASD far above.
_LARGEST_BEST_PSD = 1e-32


def read_psd(path: Path) -> np.ndarray:
    """Rows of (frequency, PSD), in order of frequency.

    Spaces, tabs, commas, semicolons or bars may separate the two. Comments, empty rows and
    any text above the first row of numbers are passed over.
    """
    if not path.is_file():
        raise InputError(f"the PSD file {path} does not exist.")
    rows: list[list[float]] = []
    for count, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        cells = _cells(line)
        numbers = [number for number in map(_number, cells) if number is not None]
        if len(numbers) == len(cells) == 2:
            rows.append(numbers)
        elif (cells and rows) or (len(numbers) > 1 and any(0 < x < 1e-15 for x in numbers)):
            raise InputError(
                f"the PSD file {path} has {line.strip()[:60]!r} on line {count}. "
                "Each row needs two numbers: the frequency in Hz and the PSD."
            )
    if len(rows) < 2:
        raise InputError(
            f"the PSD file {path} has no table of numbers. It must be UTF-8 text with two "
            "columns: the frequency in Hz and the PSD."
        )
    return checked_psd(np.array(rows), f"the PSD file {path}")


def checked_psd(table: np.ndarray, name: str) -> np.ndarray:
    """The table in order of frequency, once it is known to be a PSD."""
    if np.median(table[:, 0]) < 1e-10 < np.median(table[:, 1]):
        table = table[:, ::-1]
    if not np.isfinite(table[:, 0]).all():
        raise InputError(f"{name} has a frequency that is not a finite number.")
    positive = table[table[:, 1] > 0, 1]
    if not len(positive):
        raise InputError(f"{name} has no positive values. Save it with exponents, as 1.2e-46.")
    if positive.min() > _LARGEST_BEST_PSD:
        raise InputError(
            f"{name} never falls below {positive.min():.1e}, so it looks like an amplitude "
            "spectral density (ASD). Square it to get the PSD."
        )
    return table[np.argsort(table[:, 0], kind="stable")]


def _cells(line: str) -> list[str]:
    text = re.sub(r"[\"']", "", re.split(r"[#%]", line, maxsplit=1)[0]).replace("−", "-")
    cells = [cell.strip(",") for cell in re.split(r"[;|\s]+", text) if cell.strip(",")]
    # With another separator between the two cells, a comma within one is a decimal mark.
    if len(cells) == 2:
        return [cell.replace(",", ".") for cell in cells]
    return [part for cell in cells for part in cell.split(",") if part]


def _number(cell: str) -> float | None:
    try:
        return float(cell.lower().replace("d", "e"))
    except ValueError:
        return None
