"""Found injections in gwpopulation's own form: gwpopulation_pipe's pickle, or a table."""

from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError
from .pickles import read_inert
from .tables import Table

_NEEDS = (
    "gwpopulation's injections need mass_1, mass_ratio, redshift, their spins, prior and "
    "total_generated."
)
# gwpopulation_pipe's index into the released file, which is longer than the other arrays.
PIPE_INDEX = "idx"
_SCALARS = ("total_generated", "analysis_time")


class FoundInjections:
    """The columns of injections that were found. ``years`` is None if the file gives no time."""

    def __init__(self, path: Path):
        self.path = path
        with open(path, "rb") as file:
            is_pickle = file.read(1) == b"\x80"
        self._table = None if is_pickle else Table(path, ["prior", "ln_prior"], _NEEDS)
        self._entries = self._unpickled() if is_pickle else {}
        self.columns = list(self._table.columns if self._table else self._entries)
        self.is_from_pipe = is_pickle and PIPE_INDEX in self.columns
        for names in (("prior", "ln_prior"), _SCALARS[:1]):
            if not self.first_of(*names):
                raise InputError(f"{path} has no {names[0]}. {_NEEDS}")
        self.total_generated = int(self._scalar("total_generated"))
        self.years = self._scalar("analysis_time") if "analysis_time" in self.columns else None

    def first_of(self, *names: str) -> str | None:
        return next((name for name in names if name in self.columns), None)

    def read(self, names: list[str]) -> dict[str, np.ndarray]:
        if self._table:
            table = self._table.read(names).drop(self._table.blank_lines)
            return {name: table[name].to_numpy(dtype=float) for name in names}
        columns = {name: self._numbers(name) for name in names}
        if len({column.shape for column in columns.values()}) > 1:
            raise InputError(f"{self.path}: {', '.join(names)} must be arrays of one length.")
        return {name: column.ravel() for name, column in columns.items()}

    def _unpickled(self) -> dict[str, Any]:
        content = read_inert(self.path, "Save the injections again.")
        if not isinstance(content, dict):
            raise InputError(f"{self.path} is a pickle, but not of a dict of arrays. {_NEEDS}")
        return {str(name): value for name, value in content.items() if value is not None}

    def _numbers(self, name: str) -> np.ndarray:
        try:
            return np.asarray(self._entries[name], dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{self.path}: its {name} is not a number or an array of NumPy, JAX or CuPy."
            ) from error

    def _scalar(self, name: str) -> float:
        """One number, which a table may repeat in every row or give once."""
        values = self.read([name])[name]
        values = np.unique(values[~np.isnan(values)])
        if len(values) != 1 or not 0 < values[0] < np.inf:
            raise InputError(f"{self.path}: {name} must be one positive number for all its rows.")
        return float(values[0])
