"""Match samples between tables. Two rows match if their values are equal, or both NaN.

A table here is a DataFrame or a dict of arrays. Two tables must list their columns in one order.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

# Those of these columns that a run has are enough to tell its samples apart.
IDENTIFYING_COLUMNS = (
    *("mass_1", "mass_2", "a_1", "a_2", "tilt_1", "tilt_2"),
    *("luminosity_distance", "theta_jn", "phase", "psi", "ra", "dec", "geocent_time"),
)


def row_hashes(table: Any) -> np.ndarray:
    """One 64-bit integer for each row, the same for the same values in any file."""
    hashes = np.zeros(1, dtype=np.uint64)
    for column in _columns(table):
        # Equal values need equal bits, which -0 and the many forms of NaN lack.
        bits = np.where(np.isnan(column), np.nan, column + 0.0).view(np.uint64)
        hashes = mix_bits(hashes ^ bits)
    return hashes


def mix_bits(values: np.ndarray) -> np.ndarray:
    """SplitMix64's scrambler. Records store its results, so it must never change."""
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return values ^ values >> np.uint64(31)


class RowIndex:
    """Finds rows in a table: a hash picks the candidate, and the values confirm it.

    This needs a fraction of the memory of a pandas join.
    """

    def __init__(self, table: Any):
        self._columns = list(_columns(table))
        hashes = pd.Index(row_hashes(table))
        self._first = np.flatnonzero(~hashes.duplicated())
        self._hashes = hashes[self._first]

    def find(self, table: Any) -> np.ndarray:
        """For each row of another table, the first of ours that is the same, or -1."""
        match = self._first[self._hashes.get_indexer(row_hashes(table))]
        for ours, theirs in zip(self._columns, _columns(table), strict=True):
            found = ours[match]
            match[(found != theirs) & ~(np.isnan(found) & np.isnan(theirs))] = -1
        return match


def _columns(table: Any) -> Iterator[np.ndarray]:
    return (np.asarray(table[name], dtype=float).ravel() for name in table)
