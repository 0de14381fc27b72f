"""A posterior's columns as numbers, and the SNRs that a run stored among them."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Posterior:
    """Samples whose columns are read only when asked for."""

    columns: Sequence[str]
    read: Callable[[list[str]], pd.DataFrame]

    def numbers(self, names: Iterable[str], dtype: type = float) -> dict[str, np.ndarray]:
        """Those of the columns that exist. Anything but a number becomes NaN."""
        frame = self.read([name for name in names if name in self.columns])
        arrays = {name: _numeric(frame[name]) for name in frame}
        return {
            name: (array if dtype is complex else array.real).astype(dtype, copy=False)
            for name, array in arrays.items()
        }

    def usable(self, column: str, dtype: type = float) -> np.ndarray | None:
        """The column, if it exists and holds any number."""
        values = self.numbers([column], dtype).get(column)
        return values if values is not None and np.isfinite(values).any() else None

    @property
    def detectors(self) -> list[str]:
        """The detectors that have a column for the optimal SNR."""
        matches = (re.fullmatch(r"([A-Z]\w*)_optimal_snr", column) for column in self.columns)
        return [match[1] for match in matches if match]

    def snrs(self, detector: str) -> tuple[np.ndarray, np.ndarray] | None:
        """The optimal SNR and the matched-filter SNR, which is real if that is all there is."""
        optimal = self.usable(f"{detector}_optimal_snr")
        stem = f"{detector}_matched_filter"
        matched = self.usable(f"{stem}_snr", complex)
        if matched is not None and not np.nan_to_num(matched.imag).any():
            matched = matched.real
        if matched is None or not np.iscomplexobj(matched):
            angle = self.usable(f"{stem}_snr_angle")
            for column in (f"{stem}_snr_abs", f"{stem}_abs_snr"):
                if angle is not None and (modulus := self.usable(column)) is not None:
                    matched = modulus * np.exp(1j * angle)
        return None if optimal is None or matched is None else (optimal, matched)


def _numeric(column: pd.Series) -> np.ndarray:
    return pd.to_numeric(column, errors="coerce").to_numpy(na_value=np.nan)
