"""Join the memory columns of event files to a dataset's rows, by their exact values."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from array_api_compat import is_cupy_array, is_jax_array

from ...core.amplitude import MEAN, STD, score_and_precision
from ...core.arrays import Array, namespace
from ...core.columns import SOURCE_COLUMNS
from ...core.errors import InputError
from ...files.folders import expand_files
from ...files.results.labels import memory_columns
from ...files.results.read import Analysis, open_event
from ...files.rows import RowIndex

# gwpopulation_pipe's names for columns, where they are not the files' own.
PIPE_COLUMNS = {
    **{name: f"{name}_source" for name in ("mass_1", "mass_2", "chirp_mass")},
    **{f"{name}_detector": name for name in ("mass_1", "mass_2", "chirp_mass")},
    "chi_1": "spin_1z",
    "chi_2": "spin_2z",
}

Keys = dict[str, np.ndarray]


class MemoryJoin:
    """Gives a dataset's ``score`` and ``precision``. The files are read once for each dataset."""

    def __init__(
        self, files: str | Sequence[str], labels: Sequence[str], columns: Mapping[str, str] | None
    ):
        self._files, self._labels = files, [labels] if isinstance(labels, str) else labels
        self._columns = dict(
            columns or {name: PIPE_COLUMNS.get(name, name) for name in SOURCE_COLUMNS}
        )
        self._arrays: dict[str, Array] = {}
        self._keys: Keys = {}
        self._on_host = self._on_device = np.empty(0)

    def __call__(self, dataset: Mapping[str, Array]) -> tuple[Array, Array]:
        arrays = {name: dataset[name] for name in self._columns if name in dataset}
        if not arrays:
            raise InputError(
                f"GaussianMemory matches rows on {', '.join(self._columns)}, and the dataset has "
                "none of them."
            )
        if _is_traced(arrays.values()):
            both = self._while_running(arrays)
            return both[0], both[1]
        seen = self._arrays
        if arrays.keys() != seen.keys() or any(arrays[name] is not seen[name] for name in seen):
            both = self._matched(arrays)
            self._on_device = _like(both, next(iter(arrays.values())))
            self._arrays = arrays
        return self._on_device[0], self._on_device[1]

    def _while_running(self, arrays: dict[str, Array]) -> Array:
        """Traced arrays have values only when the compiled function runs, so match them then."""
        import jax

        first = next(iter(arrays.values()))
        result = jax.ShapeDtypeStruct((2, *first.shape), first.dtype)
        return jax.pure_callback(
            lambda values: self._matched(values).astype(result.dtype),
            result,
            jax.lax.stop_gradient(arrays),
            vmap_method="sequential",
        )

    def _matched(self, arrays: Mapping[str, Array]) -> np.ndarray:
        keys = {name: _on_host(array) for name, array in arrays.items()}
        if keys.keys() != self._keys.keys() or not all(
            np.array_equal(keys[name], self._keys[name]) for name in keys
        ):
            columns = {name: self._columns[name] for name in keys}
            analyses = (pipe_analysis(path, self._labels) for path in expand_files(self._files))
            tables = ((each.name, keyed_rows(each, columns)) for each in analyses)
            self._on_host = np.array(score_and_precision(*join(keys, tables)))
            self._keys = {name: np.array(values) for name, values in keys.items()}
        return self._on_host


def pipe_analysis(path: Path, labels: Sequence[str]) -> Analysis:
    """The label that gwpopulation_pipe takes: the first preferred one, or else the file's first.

    The pipe compares whole labels exactly, so ``Analysis.is_called`` must not be used here.
    """
    analyses = {each.label: each for each in open_event(path)}
    return analyses[next((label for label in labels if label in analyses), next(iter(analyses)))]


def keyed_rows(analysis: Analysis, columns: Mapping[str, str]) -> pd.DataFrame:
    """The memory columns, beside the values that the pipe gives each row."""
    memory = memory_columns(analysis)
    stored = analysis.read(columns.values())
    rows = {name: stored[column].to_numpy(dtype=float) for name, column in columns.items()}
    if "mass_ratio" in rows:
        rows["mass_ratio"] = np.minimum(rows["mass_ratio"], 1 / rows["mass_ratio"])
    return pd.DataFrame(rows | {name: memory[name].to_numpy() for name in (MEAN, STD)})


def join(keys: Keys, tables: Iterable[tuple[str, pd.DataFrame]]) -> np.ndarray:
    """mu and sigma for each row of ``keys``, from each file's name and ``keyed_rows``."""
    shape = next(iter(keys.values())).shape
    wanted, size = RowIndex(keys), np.prod(shape, dtype=int)
    memory = np.zeros((2, size))
    files, samples = np.full((2, size), -1, dtype=np.int32)
    names = []
    for name, rows in tables:
        names.append(name)
        slots = wanted.find({key: rows[key] for key in keys})
        hits = np.flatnonzero(slots >= 0)
        slots, values = slots[hits], rows[[MEAN, STD]].to_numpy()[hits].T
        new = np.flatnonzero(files[slots] < 0)[::-1]
        memory[:, slots[new]] = values[:, new]
        files[slots[new]], samples[slots[new]] = len(names) - 1, hits[new]
        agrees = np.isclose(memory[:, slots], values, rtol=0, atol=0, equal_nan=True).all(axis=0)
        if not agrees.all():
            slot, sample = slots[~agrees][0], hits[~agrees][0]
            raise InputError(
                f"sample {samples[slot]} of {names[files[slot]]} and sample {sample} of {name} "
                f"have the same {', '.join(keys)} but different memory columns, so the pipe's "
                "samples cannot be matched to them. Use bilby_memory_fit --injections, which "
                "needs no match."
            )
    # A row that the dataset repeats was filled only in its first place.
    places = wanted.find(keys)
    missing = (places < 0) | (files[places] < 0)
    if missing.any():
        key, index = next(iter(keys)), np.unravel_index(np.argmax(missing), shape)
        raise InputError(
            f"{missing.sum()} of the dataset's {missing.size} rows are in none of "
            f"GaussianMemory's {len(names)} event files. The first is {list(map(int, index))}, "
            f"with {key} = {keys[key][index]}. If the events or labels have changed, run "
            "bilby_memory_configure again, and keep `memory` out of vt-parameters."
        )
    return memory[:, places].reshape(2, *shape)


def _is_traced(arrays: Iterable[Array]) -> bool:
    of_jax = [array for array in arrays if is_jax_array(array)]
    if not of_jax:
        return False
    import jax

    return any(isinstance(array, jax.core.Tracer) for array in of_jax)


def _on_host(array: Array) -> np.ndarray:
    return array.get() if is_cupy_array(array) else np.asarray(array)


def _like(values: np.ndarray, example: Array) -> Array:
    if not is_jax_array(example):
        return namespace(example).asarray(values)
    import jax

    # The first call may come inside jit, and a kept value must outlive that trace.
    with jax.ensure_compile_time_eval():
        return jax.numpy.asarray(values)
