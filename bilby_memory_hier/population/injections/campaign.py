"""One file's found injections, and the times that they cover."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np

from ...core.errors import InputError
from ...core.weights import unchecked_log_weights, weight_columns
from ...files.folders import check_file
from ...files.found_injections import FoundInjections
from ...files.injections import SEMIANALYTIC_SNR, Detection, DrawDensity, InjectionFile
from ..sampling_priors.conversion import (
    ALIGNED_SPINS,
    COMPONENT_SPINS,
    VARIABLES,
    Binaries,
    Measure,
)
from ..sampling_priors.variables import check_values
from .observing_runs import HOUR, Span, is_gps_time, named_runs, stretches_of

HDF5_SUFFIXES = (".h5", ".hdf", ".hdf5")
_UNSEARCHED_RUNS = {"o1", "o2"}


@dataclass
class Campaign:
    """One file's ``found`` injections, and the ``stretches`` of GPS time that it covers."""

    file: InjectionFile | FoundInjections
    detection: Detection
    found: Binaries
    stretches: list[Span]


def read_campaign(path: Path, far_threshold: float, snr_threshold: float) -> Campaign:
    """Read one of the LVK's files, or gwpopulation's own dict as a pickle or a table."""
    check_file(path)
    stretches: list[Span] = []
    file: InjectionFile | FoundInjections
    if h5py.is_hdf5(path) or path.suffix.lower() in HDF5_SUFFIXES:
        file = InjectionFile(path)
        detection = Detection(file, far_threshold, snr_threshold)
        columns, n_rows, stretches = _read_release(file, detection)
        measure = None
    else:
        file = FoundInjections(path)
        detection = Detection(file, far_threshold, snr_threshold)
        columns, n_rows = _read_found(file, detection)
        measure = _pipe_measure(file) if file.is_from_pipe else None
    if not len(columns["prior"]):
        raise InputError(
            f"{path}: none of its {n_rows} injections passes the cuts (false-alarm rate below "
            f"{far_threshold:g} per year, SNR above {snr_threshold:g})."
        )
    if n_rows > file.total_generated:
        raise InputError(
            f"{path} has {n_rows} injections, more than its total_generated, "
            f"{file.total_generated}."
        )
    found = injected_binaries(columns, str(path), measure)
    return Campaign(file, detection, found, stretches)


def injected_binaries(
    columns: dict[str, np.ndarray], where: str, measure: Measure | None = None
) -> Binaries:
    """Check the injections' values, and take their largest spin as the limit of the draws."""
    found = Binaries.from_table(columns, where, measure)
    check_values(found.values, where, row="found injection")
    magnitudes = [found.values[name].max() for name in ("a_1", "a_2") if name in found.spins]
    # gwpopulation_pipe takes 1 for the prior of chi_eff.
    largest = max(magnitudes, default=0) or 1.0
    found.largest = (largest, largest)
    return found


def _read_release(
    file: InjectionFile, detection: Detection
) -> tuple[dict[str, np.ndarray], int, list[Span]]:
    """An LVK file's found injections, its number of rows, and the times that it covers."""
    draws = DrawDensity(file)
    if not detection.columns:
        raise InputError(
            f"{file.path} has no false-alarm rate or SNR by which to tell the found injections."
        )
    time, run = file.first_of("time_geocenter", "gps_time", "geocent_time"), file.first_of("name")
    parts, n_rows, hours, names = defaultdict(list), 0, set(), set(detection.columns)
    # O1 and O2 are recognised by name or by their semianalytic SNRs, since not every release gives
    # their injections real times.
    unsearched = set()
    has_early_runs = SEMIANALYTIC_SNR in file.columns and named_runs(detection.columns)
    for rows in file.blocks([*draws.columns, *detection.columns, *filter(None, [time, run])]):
        keep = detection.found(rows)
        if time:
            hours.update(np.unique(np.floor(rows[time] / HOUR)).tolist())
        if run:
            names.update(name.decode() for name in np.unique(rows[run].astype("S")))
        if has_early_runs and not (time and is_gps_time(rows[time][detection.loud(rows)]).all()):
            unsearched = _UNSEARCHED_RUNS
        n_rows += len(keep)
        if draws.weight:
            keep &= rows[draws.weight] != 0
        chosen = np.flatnonzero(keep)
        with np.errstate(all="ignore"):
            values = draws.variables({n: rows[n][chosen].astype(float) for n in draws.columns})
        for name, column in values.items():
            parts[name].append(column)
    found = {name: np.concatenate(parts.pop(name)) for name in list(parts)} or {
        "prior": np.empty(0)
    }
    early = named_runs(unsearched | (names & _UNSEARCHED_RUNS))
    return found, n_rows, early + (stretches_of(hours) or named_runs(names))


def _read_found(file: FoundInjections, detection: Detection) -> tuple[dict[str, np.ndarray], int]:
    """The found injections in gwpopulation's own dict, and its number of rows."""
    prior = str(file.first_of("ln_prior", "prior"))
    variables = [name for name in VARIABLES if name in file.columns]
    rows = file.read([*variables, prior, *weight_columns(file.columns), *detection.columns])
    if {"mass_1", "mass_1_source"} <= set(file.columns) and not np.allclose(
        rows["mass_1"], file.read(["mass_1_source"])["mass_1_source"], rtol=1e-3
    ):
        raise InputError(
            f"{file.path}: mass_1 is not mass_1_source. In gwpopulation's injections, mass_1 and "
            "the prior are in the source frame. Convert them."
        )
    density = np.exp(rows[prior]) if prior == "ln_prior" else rows[prior]
    keep = detection.found(rows) if detection.columns else np.ones(len(density), dtype=bool)
    # As in the LVK's files, a mixture's weights divide the density, and are not normalised.
    with np.errstate(all="ignore"):
        if (log_weights := unchecked_log_weights(rows)) is not None:
            density, keep = density / np.exp(log_weights), keep & (log_weights != -np.inf)
    return {name: rows[name][keep] for name in variables} | {"prior": density[keep]}, len(keep)


def _pipe_measure(file: FoundInjections) -> Measure:
    """The variables in which the ``prior`` of gwpopulation_pipe's pickle is a density.

    The pipe multiplies it by a Jacobian for each derived variable that it saves.
    """
    names = [name for name in VARIABLES if name in file.columns]
    if "chi_eff" in names:
        names = [name for name in names if name not in (*COMPONENT_SPINS, *ALIGNED_SPINS)]
    measure = Measure.of(names, str(file.path))
    if "luminosity_distance" in names or any("detector" in name for name in names):
        return replace(measure, distance=None)
    if "mass_2" in names:
        return replace(measure, second_mass="mass_2")
    return replace(measure, mass="chirp_mass") if "chirp_mass" in names else measure
