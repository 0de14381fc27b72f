"""Join the memory columns of event files to a dataset's rows, by their exact values."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ...core.amplitude import MEAN, STD
from ...core.arrays import Array, is_traced, namespace, on_host, outside_trace
from ...core.columns import COMPLETED, SOURCE_COLUMNS
from ...core.errors import InputError
from ...core.terms import MemoryTerms, event_terms, usable_template
from ...files.folders import expand_files
from ...files.results.read import Analysis, open_event
from ...files.rows import RowIndex
from ..catalog.frames import weighted_memory
from ..event_samples import fallback_note

logger = logging.getLogger(__name__)

# gwpopulation_pipe's names for columns, where they are not the files' own.
PIPE_COLUMNS = {
    **{name: f"{name}_source" for name in ("mass_1", "mass_2", "chirp_mass")},
    **{f"{name}_detector": name for name in ("mass_1", "mass_2", "chirp_mass")},
    "chi_1": "spin_1z",
    "chi_2": "spin_2z",
}

Keys = dict[str, np.ndarray]


class MemoryJoin:
    """Looks up each row of a dataset in the event files, and returns its `MemoryTerms`.

    The files are read once for each dataset.
    """

    def __init__(
        self,
        files: str | Sequence[str],
        labels: Sequence[str],
        columns: Mapping[str, str] | None,
        template: str,
    ):
        self._template = template
        self._files, self._labels = files, [labels] if isinstance(labels, str) else labels
        self._columns = dict(
            columns or {name: PIPE_COLUMNS.get(name, name) for name in SOURCE_COLUMNS}
        )
        self._arrays: dict[str, Array] = {}
        self._keys: Keys = {}
        self._on_host = np.empty((len(MemoryTerms._fields), 0))
        self._on_device = MemoryTerms(*self._on_host)

    def __call__(self, dataset: Mapping[str, Array]) -> MemoryTerms:
        arrays = {name: dataset[name] for name in self._columns if name in dataset}
        if not arrays:
            raise InputError(
                f"GaussianMemory matches rows on {', '.join(self._columns)}, and the dataset has "
                "none of them."
            )
        if is_traced(arrays.values()):
            return MemoryTerms(*self._while_running(arrays))
        seen = self._arrays
        if arrays.keys() != seen.keys() or any(arrays[name] is not seen[name] for name in seen):
            terms, xp = self._matched(arrays), namespace(*arrays.values())
            with outside_trace(xp):
                self._on_device = MemoryTerms(*map(xp.asarray, terms))
            self._arrays = arrays
        return self._on_device

    def _while_running(self, arrays: dict[str, Array]) -> Array:
        """Match traced arrays in a callback, since they have values only when the function runs."""
        import jax

        first = next(iter(arrays.values()))
        result = jax.ShapeDtypeStruct((len(MemoryTerms._fields), *first.shape), first.dtype)
        return jax.pure_callback(
            lambda values: self._matched(values).astype(result.dtype),
            result,
            jax.lax.stop_gradient(arrays),
            vmap_method="sequential",
        )

    def _matched(self, arrays: Mapping[str, Array]) -> np.ndarray:
        keys = {name: on_host(array) for name, array in arrays.items()}
        if keys.keys() != self._keys.keys() or not all(
            np.array_equal(keys[name], self._keys[name]) for name in keys
        ):
            columns = {name: self._columns[name] for name in keys}
            self._on_host = join(keys, self._tables(columns))
            self._keys = {name: np.array(values) for name, values in keys.items()}
        return self._on_host

    def _tables(self, columns: Mapping[str, str]) -> Iterator[tuple[str, pd.DataFrame]]:
        analyses = [pipe_analysis(path, self._labels) for path in expand_files(self._files)]
        warn_of_fallbacks(analyses, self._template)
        return ((each.name, keyed_rows(each, columns, self._template)) for each in analyses)


def warn_of_fallbacks(analyses: Sequence[Analysis], template: str) -> None:
    used = {each.name: usable_template(each.columns, template, each.name) for each in analyses}
    if note := fallback_note(used, template):
        logger.warning(note)


def pipe_analysis(path: Path, labels: Sequence[str]) -> Analysis:
    """The label that gwpopulation_pipe takes: the first preferred one, or else the file's first.

    The pipe compares whole labels exactly, so ``Analysis.is_called`` must not be used here.
    """
    analyses = {each.label: each for each in open_event(path)}
    return analyses[next((label for label in labels if label in analyses), next(iter(analyses)))]


def keyed_rows(
    analysis: Analysis, columns: Mapping[str, str], template: str = COMPLETED
) -> pd.DataFrame:
    """One file's memory terms, mu and sigma, beside the ``columns`` as the pipe would have them."""
    memory = weighted_memory(analysis)
    terms = event_terms(memory, template, analysis.name)
    stored = analysis.read(columns.values())
    rows = {name: stored[column].to_numpy(dtype=float) for name, column in columns.items()}
    if "mass_ratio" in rows:
        rows["mass_ratio"] = np.minimum(rows["mass_ratio"], 1 / rows["mass_ratio"])
    return pd.DataFrame(rows | terms._asdict() | {name: memory[name] for name in (MEAN, STD)})


def join(keys: Keys, tables: Iterable[tuple[str, pd.DataFrame]]) -> np.ndarray:
    """The four `MemoryTerms` for each row of ``keys``, stacked along a new first axis.

    ``tables`` gives each file's name and its `keyed_rows`. A row with no match, or with matches
    that disagree, is an InputError.
    """
    shape = next(iter(keys.values())).shape
    wanted, size = RowIndex(keys), np.prod(shape, dtype=int)
    fields = list(MemoryTerms._fields)
    memory = np.zeros((len(fields), size))
    files, samples = np.full((2, size), -1, dtype=np.int32)
    names = []
    for name, rows in tables:
        names.append(name)
        slots = wanted.find({key: rows[key] for key in keys})
        hits = np.flatnonzero(slots >= 0)
        slots, values = slots[hits], rows[fields].to_numpy()[hits].T
        new = np.flatnonzero(files[slots] < 0)[::-1]
        memory[:, slots[new]] = values[:, new]
        files[slots[new]], samples[slots[new]] = len(names) - 1, hits[new]
        agrees = (memory[:, slots] == values).all(axis=0)
        if not agrees.all():
            slot, sample = slots[~agrees][0], hits[~agrees][0]
            raise InputError(
                f"sample {samples[slot]} of {names[files[slot]]} and sample {sample} of {name} "
                f"have the same {', '.join(keys)} but another memory or weight, so the pipe's "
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
    return memory[:, places].reshape(-1, *shape)
