"""The result of a population's fit: gwpopulation_pipe's, popsummary's, bilby's, or a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from ..core.errors import InputError
from ..core.joint.normalisation import MEMORY_NAMES
from ..core.weights import OWN_LOG_WEIGHT, WEIGHT_COLUMNS, weight_columns
from .folders import check_file
from .results.bilby_result import BilbyResult
from .results.read import TABLE_SUFFIXES, NotAResult, read_analyses
from .results.weights import read_log_weights
from .stored import as_mapping, open_hdf5
from .tables import Table

_POPSUMMARY_DRAWS = "posterior/hyperparameter_samples"
# popsummary lists the selection function's models beside the population's.
_SELECTION_PREFIX = "vt:"
_PIPE_CONFIG_SUFFIX = "_config_complete.ini"


@dataclass
class PopulationResult:
    """What a file records. ``events`` and ``sampled`` are None if it does not list them.

    ``draws`` has the real-valued columns, and only weights that still apply. ``sampled`` names the
    hyperparameters that the sampler varied, and ``priors`` are as bilby's ``repr`` writes them.
    """

    draws: pd.DataFrame
    models: list[str] = field(default_factory=list)
    events: list[str] | None = None
    sampled: list[str] | None = None
    priors: dict[str, str] = field(default_factory=dict)


def read_population_result(path: Path, expected: Sequence[str] = ()) -> PopulationResult:
    """Read a file of any of the kinds. Nothing that it names is imported.

    A table's header is the first line with one of the ``expected`` hyperparameters.
    """
    check_file(path)
    if h5py.is_hdf5(path):
        with open_hdf5(path) as file:
            if _POPSUMMARY_DRAWS in file:
                return _from_popsummary(path, file)
    try:
        analysis = read_analyses(path)[0]
    except NotAResult:
        if path.suffix.lower() in TABLE_SUFFIXES:
            return _from_table(path, expected)
        analysis = None
    if not isinstance(analysis, BilbyResult):
        raise InputError(
            f"{path} is not a population's fit. Give a bilby or gwpopulation_pipe result, a "
            "popsummary file, or a table of hyperparameters."
        )
    return _from_bilby(analysis)


def pipe_config_of(path: Path) -> Path | None:
    """The settings that gwpopulation_pipe saved for a result that is still in its run's folder."""
    configs = [
        config
        for config in path.absolute().parent.parent.glob(f"*{_PIPE_CONFIG_SUFFIX}")
        if path.name.startswith(config.name.removesuffix(_PIPE_CONFIG_SUFFIX) + "_")
    ]
    return max(configs, key=lambda config: len(config.name), default=None)


def _from_popsummary(path: Path, file: h5py.File) -> PopulationResult:
    names, values = _texts(file.attrs.get("hyperparameters")), file[_POPSUMMARY_DRAWS][()]
    if values.dtype.kind not in "fiu" or values.shape[1:] != (len(set(names)),):
        raise InputError(
            f"{path} is damaged: it names {len(set(names))} hyperparameters, and its draws are an "
            f"array of {values.dtype} with shape {values.shape}."
        )
    models = _texts(file.attrs.get("model_names"))
    return PopulationResult(
        pd.DataFrame(values.astype(float), columns=names),
        [name for name in models if not name.startswith(_SELECTION_PREFIX)],
        _texts(file.attrs.get("events")) or None,
    )


def _from_bilby(result: BilbyResult) -> PopulationResult:
    weights = weight_columns(result.columns)
    draws = result.read(name for name in result.columns if name not in weights)
    draws = draws.select_dtypes([np.floating, np.integer]).astype(float)
    if (log_weights := read_log_weights(result)) is not None:
        draws = draws.assign(**{OWN_LOG_WEIGHT: log_weights})
    models = result.meta("models")
    return PopulationResult(
        draws,
        _texts(list(as_mapping(models).values()) or models or None),
        _texts(result.meta("event_ids")) or None,
        _texts(result._entry("search_parameter_keys")) or None,
        result.priors,
    )


def _from_table(path: Path, expected: Sequence[str]) -> PopulationResult:
    if not expected:
        raise InputError(f"{path} is a table, which does not name its models. Give --model.")
    spelling = {name.lower(): name for name in expected}
    table = Table(
        path, list(spelling), "It needs a column for each of the models' hyperparameters."
    )
    # A column without a name is pandas' index, and one that holds no digit is text.
    named = [name for name in table.columns if name]
    cells = table.text([name for name in named if name not in spelling] or named[:1])
    texts = {name for name in cells if not cells[name].str.match(r"\W*\d").any()}
    texts -= {*spelling, *WEIGHT_COLUMNS, *MEMORY_NAMES}
    draws = table.read(name for name in named if name not in texts).drop(table.blank_lines)
    return PopulationResult(draws.rename(columns=spelling).reset_index(drop=True))


def _texts(entry: Any) -> list[str]:
    """A stored name or list of names."""
    items = [] if entry is None else np.ravel(np.array(entry, dtype=object)).tolist()
    return [x.decode(errors="replace") if isinstance(x, bytes) else str(x) for x in items]
