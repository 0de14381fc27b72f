"""The LVK's files of search sensitivity injections, read in blocks."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ..core.errors import InputError
from .atomic import replacing
from .stored import open_hdf5

SECONDS_PER_YEAR = 365.25 * 86400
CARTESIAN_DENSITY = (
    "lnpdraw_mass1_source_mass2_source_redshift_spin1x_spin1y_spin1z_spin2x_spin2y_spin2z"
)

_BLOCK_ROWS = 1 << 16


class InjectionFile:
    """GWTC-3's group ``injections``, or GWTC-4's table ``events``."""

    def __init__(self, path: Path):
        self.path = path
        if not h5py.is_hdf5(path):
            raise InputError(f"{path} is not an HDF5 file of injections, as the LVK releases.")
        with open_hdf5(path) as file:
            self._where = next((name for name in ("injections", "events") if name in file), None)
            if self._where is None:
                raise InputError(
                    f"{path} holds no injections: it has neither `injections` nor `events`."
                )
            node = file[self._where]
            self.attributes = {**file.attrs, **node.attrs}
            self.columns = list(node if isinstance(node, h5py.Group) else node.dtype.names or ())
        self.total_generated = int(self._positive("total_generated"))
        seconds = self._positive("analysis_time_s", "total_analysis_time", "analysis_time")
        self.years = seconds / SECONDS_PER_YEAR

    def first_of(self, *names: str) -> str | None:
        return next((name for name in names if name in self.columns), None)

    def blocks(self, names: Sequence[str]) -> Iterator[dict[str, np.ndarray]]:
        """These columns, a bounded number of rows at a time."""
        with open_hdf5(self.path) as file:
            node = file[self._where]
            is_group = isinstance(node, h5py.Group)
            datasets = {name: node[name] for name in names} if is_group else {"": node}
            lengths = {dataset.shape for dataset in datasets.values()}
            if len(lengths) > 1 or len(shape := lengths.pop()) != 1:
                raise InputError(f"{self.path} is damaged: its columns differ in length.")
            for start in range(0, shape[0], _BLOCK_ROWS):
                # Whole rows: HDF5 picks fields out of a table far more slowly than NumPy does.
                read = {key: each[start : start + _BLOCK_ROWS] for key, each in datasets.items()}
                yield read if is_group else {name: read[""][name] for name in names}

    def _positive(self, *names: str) -> float:
        name = next((name for name in names if name in self.attributes), None)
        if name is None:
            raise InputError(f"{self.path} has no attribute {' or '.join(names)}.")
        value = np.asarray(self.attributes[name])
        if value.size != 1 or value.dtype.kind not in "fiu" or not 0 < value.item() < np.inf:
            raise InputError(f"{self.path}: its attribute {name} is {value}, and must be positive.")
        return float(value.item())


def write_injections(path: str | os.PathLike[str], found: Mapping[str, Any]) -> None:
    """Save found injections, given in gwpopulation's form, in GWTC-4's layout."""
    mass = np.asarray(found["mass_1"])
    columns = {
        "mass1_source": mass,
        "mass2_source": mass * found["mass_ratio"],
        "redshift": found["redshift"],
        CARTESIAN_DENSITY: np.log(found["prior"] / mass),
        "weights": np.ones_like(mass),
        "simulated_far": np.full_like(mass, 1e-9),
    }
    for index in "12":
        spin, cosine = found[f"a_{index}"], found[f"cos_tilt_{index}"]
        columns[f"spin{index}x"] = spin * np.sqrt(1 - cosine**2)
        columns[f"spin{index}y"] = np.zeros_like(mass)
        columns[f"spin{index}z"] = spin * cosine
        columns[CARTESIAN_DENSITY] -= np.log(2 * np.pi * spin**2)
    with replacing(path) as draft, h5py.File(draft, "w") as file:
        file["events"] = np.rec.fromarrays(list(columns.values()), [(n, float) for n in columns])
        file.attrs["total_generated"] = found["total_generated"]
        file.attrs["total_analysis_time"] = found["analysis_time"] * SECONDS_PER_YEAR
