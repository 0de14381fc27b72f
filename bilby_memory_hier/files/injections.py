"""The LVK's files of search sensitivity injections: which were found, and their draw density."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import h5py
import numpy as np

from ..core.errors import InputError
from .found_injections import FoundInjections
from .stored import open_hdf5

Rows = Mapping[str, np.ndarray]

SECONDS_PER_YEAR = 365.25 * 86400
CARTESIAN_DENSITY = (
    "lnpdraw_mass1_source_mass2_source_redshift_spin1x_spin1y_spin1z_spin2x_spin2y_spin2z"
)
_POLAR_DENSITY = "lnpdraw_mass1_source_mass2_source_redshift_" + "_".join(
    f"spin{index}_{part}"
    for index in "12"
    for part in ("magnitude", "polar_angle", "azimuthal_angle")
)
# Each azimuth has a factor of its own, which the population shares and so leaves out.
_FACTORED_DENSITY = [
    "lnpdraw_mass1_source",
    "lnpdraw_mass2_source_GIVEN_mass1_source",
    *(f"lnpdraw_spin{index}_{part}" for index in "12" for part in ("magnitude", "polar_angle")),
]
_CARTESIAN_SPINS = [f"spin{index}{axis}" for index in "12" for axis in "xyz"]
_POLAR_SPINS = [f"spin{index}_{part}" for index in "12" for part in ("magnitude", "polar_angle")]
SEMIANALYTIC_SNR = "semianalytic_observed_phase_maximized_snr_net"
_SNRS = ("observed_phase_maximized_snr_net", "observed_snr_net", "optimal_snr_net")
_BLOCK_ROWS = 1 << 16


class InjectionFile:
    """GWTC-3's group ``injections``, or GWTC-4's table ``events``."""

    def __init__(self, path: Path):
        self.path = path
        if not h5py.is_hdf5(path):
            raise InputError(f"{path} is not an HDF5 file of injections, despite its name.")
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
                # Read whole rows: HDF5 picks fields out of a table far more slowly than NumPy does.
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


class Detection:
    """An injection is found if any search gave it a low enough false-alarm rate.

    Injections that no search saw (O1 and O2) are found if they are loud enough.
    """

    def __init__(
        self, file: InjectionFile | FoundInjections, far_threshold: float, snr_threshold: float
    ):
        self._far, self._snr = far_threshold, snr_threshold
        self._inverses = [name for name in file.columns if re.search("(^|_)ifar(_|$)", name)]
        self._rates = [
            name
            for name in file.columns
            if re.search("(^|_)far(_|$)", name) and name.replace("far", "ifar") not in file.columns
        ]
        searched = [*self._inverses, *self._rates]
        self._loudness = file.first_of(SEMIANALYTIC_SNR, *(() if searched else _SNRS))
        by_run = ["name", "optimal_snr_net"]
        self._by_run = by_run if searched and set(by_run) <= set(file.columns) else []
        self.columns = [*searched, *filter(None, [self._loudness]), *self._by_run]
        self.uses_rate, self.uses_snr = bool(searched), bool(self._loudness or self._by_run)

    def found(self, rows: Rows) -> np.ndarray:
        found = np.zeros(len(rows[self.columns[0]]), dtype=bool)
        for name in self._inverses:
            found |= rows[name] > 1 / self._far
        for name in self._rates:
            found |= (rows[name] < self._far) & (rows[name] >= 0)
        return found | self.loud(rows)

    def loud(self, rows: Rows) -> np.ndarray:
        """Which rows are found by their SNR."""
        loud = np.zeros(len(rows[self.columns[0]]), dtype=bool)
        if self._loudness:
            loud |= rows[self._loudness] > self._snr
        if self._by_run:
            unsearched = np.isin(rows["name"].astype("S"), [b"o1", b"o2"])
            loud |= unsearched & (rows["optimal_snr_net"] > self._snr)
        return loud


class DrawDensity:
    """The injections' parameters, and their density in the population's variables."""

    def __init__(self, file: InjectionFile):
        def complete(*options: list[str]) -> list[str]:
            for names in options:
                if all(name in file.columns for name in names):
                    return names
            wanted = "; or ".join(", ".join(names) for names in options)
            raise InputError(f"{file.path} is not in a known layout. It needs {wanted}.")

        self._masses = complete(
            ["mass1_source", "mass2_source"], ["mass_1_source", "mass_2_source"]
        )
        self._redshift = complete(["redshift"], ["z"])
        self._spins = complete(_POLAR_SPINS, _CARTESIAN_SPINS)
        self._density = complete(
            ["sampling_pdf"],
            [CARTESIAN_DENSITY],
            [_POLAR_DENSITY],
            [*_FACTORED_DENSITY, file.first_of("lnpdraw_redshift") or "lnpdraw_z"],
        )
        self.weight = file.first_of("weights", "mixture_weight")
        self.columns = [*self._masses, *self._redshift, *self._spins, *self._density]
        self.columns += filter(None, [self.weight])

    def variables(self, rows: Rows) -> dict[str, np.ndarray]:
        """The rows in the population's variables, with ``prior`` as a density in those.

        ``prior`` is the draw density over the mixture weight, with the azimuths integrated out.
        The Jacobians are ``m_1`` for the masses, and for each spin ``2 pi a^2`` from Cartesian
        components or ``1 / sin(tilt)`` from the polar angle.
        """
        first, second = (rows[name] for name in self._masses)
        values = {
            "mass_1": first,
            "mass_ratio": second / first,
            "redshift": rows[self._redshift[0]],
        }
        if self._density == ["sampling_pdf"]:
            prior = rows["sampling_pdf"] * first
        else:
            prior = np.exp(sum(rows[name] for name in self._density)) * first
        for index in "12":
            magnitude, cosine, sine = self._spin(rows, f"spin{index}")
            values[f"a_{index}"], values[f"cos_tilt_{index}"] = magnitude, cosine
            if self._density[0] in ("sampling_pdf", CARTESIAN_DENSITY):
                prior *= 2 * np.pi * magnitude**2
            else:
                prior *= (2 * np.pi if self._density == [_POLAR_DENSITY] else 1) / sine
        return values | {"prior": prior / rows[self.weight] if self.weight else prior}

    def _spin(self, rows: Rows, spin: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One spin's magnitude, and the cosine and sine of its tilt."""
        if self._spins is _POLAR_SPINS:
            tilt = rows[f"{spin}_polar_angle"]
            return rows[f"{spin}_magnitude"], np.cos(tilt), np.sin(tilt)
        in_plane = np.hypot(rows[f"{spin}x"], rows[f"{spin}y"])
        magnitude = np.hypot(in_plane, rows[f"{spin}z"])
        return magnitude, rows[f"{spin}z"] / magnitude, in_plane / magnitude
