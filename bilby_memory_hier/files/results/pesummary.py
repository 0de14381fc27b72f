"""One label of a PESummary file, as in the GWTC releases."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ...core.errors import InputError
from ..stored import as_mapping, open_hdf5, plain
from .analysis import Analysis

TABLE = "posterior_samples"
_BLOCK_BYTES = 1 << 24
_LALINFERENCE_SECTIONS = {"engine", "lalinference"}


class SummaryLabel(Analysis):
    label: str

    def __init__(self, path: Path, label: str, group: h5py.Group, siblings: list[Analysis]):
        self.path, self.label, self.siblings = path, label, siblings
        table = group[TABLE]
        if not isinstance(table, h5py.Dataset) or table.dtype.names is None:
            raise InputError(
                f"{self.name} is in a layout older than GWTC-2's. Rewrite it with summarycombine."
            )
        self.columns, self.size = list(table.dtype.names), len(table)
        self._row_bytes = table.dtype.itemsize
        self._subset: tuple[np.ndarray, np.ndarray] | None = None
        self.is_external = group.file.filename != str(path)

    def _entry(self, where: str) -> Any:
        with open_hdf5(self.path) as file:
            return plain(file[self.label].get(where), unwrap=True)

    def _mapping(self, where: str) -> dict[str, Any]:
        return as_mapping(self._entry(where))

    def meta(self, key: str) -> Any:
        return self._entry(f"meta_data/other/{key}")

    @cached_property
    def summary(self) -> dict[str, Any]:
        return self._mapping("meta_data/meta_data")

    @cached_property
    def priors(self) -> dict[str, str]:
        return {name: str(text) for name, text in self._mapping("priors/analytic").items()}

    @cached_property
    def config_sections(self) -> dict[str, dict[str, Any]]:
        entries = self._mapping("config_file")
        sections = {name: entry for name, entry in entries.items() if isinstance(entry, dict)}
        loose = {name: entry for name, entry in entries.items() if name not in sections}
        return {"": loose, **sections} if loose else sections

    @property
    def is_lalinference(self) -> bool:
        return not _LALINFERENCE_SECTIONS.isdisjoint(self.config_sections)

    @cached_property
    def config(self) -> dict[str, Any]:
        config = as_mapping(self.meta("command_line_args"))
        if not self.is_lalinference:
            for section in self.config_sections.values():
                config.update({key.replace("-", "_"): value for key, value in section.items()})
        return config

    @property
    def approximant(self) -> str | None:
        if self.is_mixed:
            return None
        names = (super().approximant, self._entry("approximant"), self.summary.get("approximant"))
        return next((name for name in names if isinstance(name, str) and name != "none"), None)

    @property
    def true_parameters(self) -> dict[str, Any]:
        with open_hdf5(self.path) as file:
            table = file[self.label].get("injection_data")
            if not (isinstance(table, h5py.Dataset) and table.dtype.names and table.size):
                return {}
            row = dict(zip(table.dtype.names, np.ravel(table[()])[0].tolist(), strict=True))
        # Without an injection every value is NaN, but for some that PESummary derives.
        known = {k: v for k, v in row.items() if isinstance(v, float) and np.isfinite(v)}
        return known if known.keys() & {"mass_1", "chirp_mass"} else {}

    def psd(self, detector: str) -> np.ndarray | None:
        table = self._entry(f"psds/{detector}")
        return table if isinstance(table, np.ndarray) and table.ndim == 2 else None

    def blocks(self, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """The table, or its sorted ``rows``, in structured arrays of bounded size.

        Any column costs a pass over the whole table, so a small set of rows is kept once read.
        """
        if rows is None or len(rows) * self._row_bytes > _BLOCK_BYTES:
            yield from self._stored_blocks(rows)
            return
        if self._subset is None or not np.array_equal(self._subset[0], rows):
            self._subset = rows.copy(), np.concatenate(list(self._stored_blocks(rows)))
        yield self._subset[1]

    def _stored_blocks(self, rows: np.ndarray | None) -> Iterator[np.ndarray]:
        with open_hdf5(self.path) as file:
            table = file[self.label][TABLE]
            step = max(1, _BLOCK_BYTES // table.dtype.itemsize)
            for start in range(0, max(self.size, 1), step):
                block = table[start : start + step]
                if rows is not None:
                    first, last = np.searchsorted(rows, [start, start + step])
                    block = block[rows[first:last] - start]
                yield block

    def _read(self, columns: list[str], rows: np.ndarray | None) -> dict[str, np.ndarray]:
        parts: dict[str, list[np.ndarray]] = {name: [] for name in columns}
        for block in self.blocks(rows):
            for name in columns:
                parts[name].append(np.array(block[name]))
        return {name: np.concatenate(parts.pop(name)) for name in columns}
