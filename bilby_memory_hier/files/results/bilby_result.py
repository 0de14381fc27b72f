"""bilby's results in HDF5 and JSON, read without bilby, whose loader imports what a file names."""

import json
from abc import abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import InputError
from ..stored import as_mapping, open_hdf5, plain, prior_text, untag
from .analysis import Analysis
from .json_index import index_json, open_json, read_span

POSTERIOR = ("posterior", "content")


class BilbyResult(Analysis):
    @abstractmethod
    def _entry(self, *keys: str) -> Any: ...

    def meta(self, key: str) -> Any:
        return self._entry("meta_data", key)

    @cached_property
    def priors(self) -> dict[str, str]:
        stored = self._entry("priors") or {}
        if isinstance(stored, str):
            stored = json.loads(stored, object_hook=untag)
        return {name: prior_text(stored[name]) for name in stored if not name.startswith("__")}

    def sampled_log_likelihoods(self) -> np.ndarray:
        values = np.ravel(self._entry("log_likelihood_evaluations"))
        return values if values.dtype.kind == "f" else np.empty(0)

    @property
    def true_parameters(self) -> dict[str, Any]:
        return as_mapping(self._entry("injection_parameters"))

    def _column(self, values: Any, rows: np.ndarray | None) -> np.ndarray:
        column = np.asarray(values)
        if column.shape != (self.size,):
            raise InputError(f"{self.name} is damaged: its columns differ in length.")
        if column.dtype == object:
            column = np.array([np.nan if value is None else value for value in values])
        return column if rows is None else column[rows]

    @property
    def _title(self) -> str | None:
        return self._entry("label")


class Hdf5Result(BilbyResult):
    def __init__(self, path: Path):
        self.path = path
        with open_hdf5(path) as file:
            self.columns = list(file["posterior"])
            self.size = np.size(plain(file["posterior"][self.columns[0]])) if self.columns else 0

    def _entry(self, *keys: str) -> Any:
        with open_hdf5(self.path) as file:
            return plain(file.get("/".join(keys)))

    def _read(self, columns: list[str], rows: np.ndarray | None) -> dict[str, np.ndarray]:
        with open_hdf5(self.path) as file:
            return {name: self._column(plain(file["posterior"][name]), rows) for name in columns}


class JsonResult(BilbyResult):
    def __init__(self, path: Path):
        self.path = path
        with open_json(path) as file:
            self.index = index_json(file, depth=3)
        self.columns = [keys[-1] for keys in self.index if keys[:-1] == POSTERIOR]
        self.size = np.size(self._entry(*POSTERIOR, self.columns[0])) if self.columns else 0

    def _entry(self, *keys: str) -> Any:
        if keys not in self.index:
            return None
        with open_json(self.path) as file:
            return json.loads(read_span(file, self.index[keys]), object_hook=untag)

    def _read(self, columns: list[str], rows: np.ndarray | None) -> dict[str, np.ndarray]:
        with open_json(self.path) as file:
            texts = ((name, read_span(file, self.index[*POSTERIOR, name])) for name in columns)
            return {
                name: self._column(json.loads(text, object_hook=untag), rows)
                for name, text in texts
            }
