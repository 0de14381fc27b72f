"""bilby interferometers, made anew from the attributes in a data dump."""

from pathlib import Path
from typing import Any

import bilby
import numpy as np

from ...core.errors import InputError
from ...files.detector.dump import StandIn, read_dump
from ...files.stored import as_mapping


def dumped_interferometers(path: Path, detectors: list[str]) -> dict[str, Any]:
    """Read the named detectors from a data dump, which may hold more than the run used."""
    stored = read_dump(path)
    if missing := [name for name in detectors if name not in stored]:
        raise InputError(f"the data dump {path} has no {', '.join(missing)}.")
    try:
        return {name: _interferometer(stored[name].fields) for name in detectors}
    except (KeyError, AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f"the data dump {path} is not laid out as bilby's are ({error!r}). "
            "Pass --strain and --psd."
        ) from error


def _interferometer(fields: dict[str, Any]) -> Any:
    geometry, strain = fields["geometry"].fields, fields["strain_data"].fields
    psd = fields["power_spectral_density"].fields
    angles = ("latitude", "longitude", "xarm_azimuth", "yarm_azimuth")
    interferometer = bilby.gw.detector.Interferometer(
        name=fields["name"],
        power_spectral_density=bilby.gw.detector.PowerSpectralDensity(
            frequency_array=psd["frequency_array"],
            psd_array=psd["_PowerSpectralDensity__psd_array"],
        ),
        minimum_frequency=strain["_minimum_frequency"],
        maximum_frequency=strain["_maximum_frequency"],
        length=geometry["length"],
        **{key: np.degrees(geometry[f"_{key}"]) for key in angles},
        **{key: geometry[f"_{key}"] for key in ("elevation", "xarm_tilt", "yarm_tilt")},
        calibration_model=_calibration_model(fields["calibration_model"]),
    )
    interferometer.reference_time = fields.get("reference_time")
    interferometer.meta_data.update(as_mapping(fields.get("meta_data")))
    _set_strain(interferometer.strain_data, strain)
    return interferometer


def _set_strain(data: Any, strain: dict[str, Any]) -> None:
    times = strain["_times_and_frequencies"].fields
    grid = {
        key: float(times[f"_{key}"]) for key in ("duration", "sampling_frequency", "start_time")
    }
    data.roll_off = strain["roll_off"]
    if strain["_frequency_domain_strain"] is None:
        data.set_from_time_domain_strain(strain["_time_domain_strain"], **grid)
    else:
        data.set_from_frequency_domain_strain(strain["_frequency_domain_strain"], **grid)
        data.window_factor = strain["window_factor"]
    if strain.get("_frequency_mask_updated"):
        data.frequency_mask = strain["_frequency_mask"]
    elif "_notch_list" in strain:
        notches = [notch.fields for notch in strain["_notch_list"].items]
        data.notch_list = [(n["minimum_frequency"], n["maximum_frequency"]) for n in notches]


def _calibration_model(model: StandIn) -> Any:
    models, fields = bilby.gw.calibration, model.fields
    if model.kind == "CubicSpline":
        ends = 10 ** fields["_log_spline_points"][[0, -1]]
        return models.CubicSpline(fields["prefix"], *ends, fields["n_points"])
    if model.kind == "Precomputed":
        return models.Precomputed(fields["label"], fields["curves"], fields["frequency_array"])
    if model.kind == "Recalibrate":
        return models.Recalibrate()
    raise TypeError(f"the calibration model {model.kind}")
