"""Join the memory columns of event files to a dataset's rows, by their exact values."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from array_api_compat import is_cupy_array, is_jax_array

from ..core.amplitude import MEAN, STD, score_and_precision
from ..core.arrays import Array, namespace
from ..core.columns import SOURCE_COLUMNS
from ..core.errors import InputError
from ..files.analyses import Analysis
from .catalog import expand_files
from .event_files import memory_columns, open_event
from .labels import REWEIGHT_ADVICE, is_reweighted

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
            analyses = [pipe_analysis(path, self._labels) for path in expand_files(self._files)]
            self._on_host = np.array(score_and_precision(*join(keys, analyses, self._columns)))
            self._keys = {name: np.array(values) for name, values in keys.items()}
        return self._on_host


def pipe_analysis(path: Path, labels: Sequence[str]) -> Analysis:
    """The label that gwpopulation_pipe takes: the first preferred one, or else the file's first."""
    analyses = {each.label: each for each in open_event(path)}
    return analyses[next((label for label in labels if label in analyses), next(iter(analyses)))]


def keyed_rows(analysis: Analysis, columns: Mapping[str, str]) -> pd.DataFrame:
    """The memory columns, beside the values that the pipe gives each row."""
    if not is_reweighted(analysis):
        raise InputError(f"{analysis.name} has no columns {MEAN} and {STD}. {REWEIGHT_ADVICE}")
    stored = analysis.read(columns.values())
    rows = {name: stored[column].to_numpy(dtype=float) for name, column in columns.items()}
    if "mass_ratio" in rows:
        rows["mass_ratio"] = np.minimum(rows["mass_ratio"], 1 / rows["mass_ratio"])
    memory = memory_columns(analysis)
    return pd.DataFrame(rows | {name: memory[name].to_numpy() for name in (MEAN, STD)})


def distinct_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """One row for each key, from rows indexed by (file, sample). A conflict is an error."""
    keys = [name for name in rows if name not in (MEAN, STD)]
    repeated = rows[rows.duplicated(keys[0], keep=False)]
    variants = repeated.drop_duplicates()
    conflicts = variants[variants.duplicated(keys, keep=False)]
    if len(conflicts):
        (first, i), (second, j) = conflicts.sort_values(keys, kind="stable").index[:2]
        raise InputError(
            f"sample {i} of {first} and sample {j} of {second} have the same {', '.join(keys)} but "
            "different memory columns, so the pipe's samples cannot be matched to them. Use "
            "bilby_memory_fit --injections, which needs no match."
        )
    return rows.drop(repeated.index.difference(variants.index))


def join(
    keys: Keys, analyses: Sequence[Analysis], columns: Mapping[str, str]
) -> tuple[np.ndarray, np.ndarray]:
    """mu and sigma for each row of ``keys``, in its shape."""
    wanted = pd.DataFrame({name: values.ravel() for name, values in keys.items()}, dtype=float)
    first = wanted.columns[0]
    values = pd.Index(wanted[first].unique())
    tables = {}
    for analysis in analyses:
        rows = keyed_rows(analysis, {name: columns[name] for name in keys})
        tables[analysis.name] = rows[values.get_indexer(rows[first]) >= 0]
    matched = wanted.merge(distinct_rows(pd.concat(tables)), how="left", indicator=True)
    missing = wanted[matched["_merge"] == "left_only"]
    shape = keys[first].shape
    if len(missing):
        where = ", ".join(map(str, np.unravel_index(missing.index[0], shape)))
        raise InputError(
            f"{len(missing)} of the dataset's {len(wanted)} rows are in none of GaussianMemory's "
            f"{len(analyses)} event files. The first is [{where}], with {first} = "
            f"{missing[first].iloc[0]}. If the events or labels have changed, run "
            "bilby_memory_configure again, and keep `memory` out of vt-parameters."
        )
    return matched[MEAN].to_numpy().reshape(shape), matched[STD].to_numpy().reshape(shape)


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
