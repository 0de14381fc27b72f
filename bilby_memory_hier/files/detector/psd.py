"""A power spectral density from a text file of two columns."""

from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ..tables import Table
from .saved_data import ASD_HEADER, has_header

# A PSD's smallest value is far below this for any detector, and an ASD's is far above.
_LARGEST_BEST_PSD = 1e-32


def read_psd(path: Path) -> np.ndarray:
    """Rows of (frequency, PSD), in order of frequency. Text above the numbers is passed over."""
    advice = "A PSD file needs two numbers in each row: the frequency in Hz and the PSD."
    table = Table(path, ["frequency", "PSD"], advice, header=False)
    cells = table.text(table.columns).drop(table.blank_lines)
    values = table.numbers(cells)
    gaps = (values.isna() & (cells.map(str.lower) != "nan")).any(axis=1)
    if gaps.any():
        raise InputError(f"{path}, line {gaps.idxmax()} lacks a number. {advice}")
    if len(values) < 2:
        raise InputError(f"{path} has only one row. {advice}")
    power = 2 if has_header(path, ASD_HEADER) else 1
    return checked_psd(values.to_numpy() ** [1, power], f"the PSD file {path}")


def checked_psd(table: np.ndarray, name: str) -> np.ndarray:
    """The table in order of frequency. Swapped columns are put right, and an ASD is refused."""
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
