"""A fingerprint of a table's rows, which shows later whether a record still belongs to them.

A digest of the distinct rows recognises the whole set, in any order. A Bloom filter, of bounded
size, recognises a subset: it knows every row that it was made from, and hardly any other.
"""

import base64
import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from ...core.amplitude import COLUMNS
from ..rows import IDENTIFYING_COLUMNS, mix_bits, row_hashes
from .record import RowsRecord

# For all of a file's analyses together. As text it is a third longer.
FILE_BYTES = 330_000
_BITS_PER_ROW = 32
_MOST_PROBES = 12

_TIED = {*IDENTIFYING_COLUMNS, "phi_12", "phi_jl", "log_likelihood", "memory_amplitude"}
# What was sampled in place of a column that a posterior lacks.
_STAND_INS = {
    "mass_1": "chirp_mass|total_mass|mass_ratio",
    "tilt_1": "chi_[12]|cos_tilt_[12]",
    "theta_jn": "cos_theta_jn",
    "phase": "delta_phase",
    "ra": "zenith|azimuth",
    "geocent_time": r"[A-Z]\w*_time",
}


def tied_columns(columns: Sequence[str]) -> list[str]:
    """The columns to fingerprint: source parameters, the log likelihood and the memory columns."""
    stand_ins = "|".join(pattern for name, pattern in _STAND_INS.items() if name not in columns)
    return sorted(
        name
        for name in set(columns)
        if name in _TIED or name.endswith(COLUMNS) or re.fullmatch(stand_ins, name)
    )


def fingerprint(table: Mapping[str, np.ndarray], most_bytes: int = FILE_BYTES) -> RowsRecord:
    """Make the fingerprint of a table, with a filter of at most ``most_bytes``."""
    # PESummary drops or fills a column that holds no numbers.
    columns = [name for name in sorted(table) if not np.isnan(table[name]).all()]
    hashes = _distinct_hashes(table, columns)
    bits = np.zeros(8 * min(most_bytes, len(hashes) * _BITS_PER_ROW // 8), dtype=bool)
    for slots in _slots(hashes, len(hashes), len(bits)):
        bits[slots[slots < len(bits)]] = True
    return {
        "columns": columns,
        "distinct": len(hashes),
        "digest": _digest(hashes),
        "filter": base64.b64encode(np.packbits(bits).tobytes()).decode(),
    }


def has_other_rows(recorded: RowsRecord, table: Mapping[str, np.ndarray]) -> bool:
    """Whether the table has a row that the fingerprint was not made from."""
    hashes = _distinct_hashes(table, recorded["columns"])
    if len(hashes) >= recorded["distinct"]:
        return _digest(hashes) != recorded["digest"]
    bits = np.unpackbits(np.frombuffer(base64.b64decode(recorded["filter"]), np.uint8))
    return not all(
        bits[slots[slots < len(bits)]].all()
        for slots in _slots(hashes, recorded["distinct"], len(bits))
    )


def _distinct_hashes(table: Mapping[str, np.ndarray], columns: list[str]) -> np.ndarray:
    # Single precision hides the rounding of a conversion that is applied again, as from the
    # chirp mass to mass_1. A GPS time needs all of its digits.
    with np.errstate(over="ignore"):
        rounded = {
            name: table[name] if name.endswith("_time") else table[name].astype(np.float32)
            for name in columns
        }
    return np.unique(row_hashes(rounded))


def _digest(hashes: np.ndarray) -> str:
    return f"{int(hashes.sum(dtype=np.uint64)):016x}"


def _slots(hashes: np.ndarray, rows: int, bits: int) -> list[np.ndarray]:
    """The positions of each row's bits in the Bloom filter, with an array for each probe.

    The filter is kept at most half full. With too many rows for that, some positions fall beyond
    its end, and go unchecked.
    """
    probes = min(max(int(bits / rows * math.log(2)), 1), _MOST_PROBES)
    slots = np.uint64(max(bits, math.ceil(rows / math.log(2))))
    return [mix_bits(hashes + np.uint64(probe)) % slots for probe in range(probes)]
