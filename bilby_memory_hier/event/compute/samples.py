"""The parameters of each sample, taken from a fixed list of the posterior's columns.

A whole row is never passed on: in bilby's conversion ``mass_1_source``, ``cos_tilt_1``,
``chi_1`` and ``delta_phase`` would silently override the columns that they were derived from.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import bilby
import numpy as np
import pandas as pd

from ...core.errors import InputError
from ...files.results.posterior import Posterior
from .detector import empty_interferometer
from .sampled_amplitude import AMPLITUDE

EXTRINSIC = ("ra", "dec", "psi", "geocent_time")

CONVERTIBLE = re.compile(
    r"(mass_[12]|chirp_mass|total_mass)(_source)?|(symmetric_)?mass_ratio|redshift|\w+_distance"
    r"|a_[12]|chi_[12](_in_plane)?|(cos_)?(tilt_[12]|theta_jn)|phi_(12|jl)|(delta_)?phase|psi"
)
MARGINALIZED_COLUMN = {
    "time": "geocent_time",
    "phase": "phase",
    "distance": "luminosity_distance",
    "calibration": "recalib_index",
}
# A segment's start that was worked out from the trigger is off by up to a sample.
_PLACEHOLDER_ROUNDING = 2e-3


def sample_parameters(
    posterior: Posterior,
    names: Iterable[str],
    reference_frame: Any,
    time_reference: str,
    amplitude_prior: Any = None,
) -> pd.DataFrame:
    """The named parameters, the extrinsic ones, and A if the run had a prior on it.

    Only a missing one is derived from others.
    """
    wanted = sorted({*names, *EXTRINSIC, *([] if amplitude_prior is None else [AMPLITUDE])})
    values = posterior.numbers(wanted)
    if amplitude_prior is not None and amplitude_prior.is_fixed and "psi" in values:
        values[AMPLITUDE] = np.full(len(values["psi"]), amplitude_prior.peak)
    if absent := [name for name in wanted if name not in values and CONVERTIBLE.fullmatch(name)]:
        values |= _converted(posterior, absent)
    _fill_sky_and_time(posterior, values, reference_frame, time_reference)
    if missing := [name for name in wanted if name not in values]:
        raise InputError(
            f"its posterior has no column {', '.join(missing[:6])}, so the waveform that each "
            "sample stands for is unknown."
        )
    # One block, so that the frame and its array of rows share memory.
    return pd.DataFrame(np.column_stack([values[n] for n in wanted]), columns=wanted, copy=False)


def _converted(posterior: Posterior, names: list[str]) -> dict[str, np.ndarray]:
    """Derive as many of the named parameters as bilby's conversion can.

    It runs row by row, as in the likelihood: on arrays, one spin of zero would zero every tilt.
    """
    known = posterior.numbers(
        column
        for column in filter(CONVERTIBLE.fullmatch, posterior.columns)
        if not (column.endswith("_source") and column.removesuffix("_source") in posterior.columns)
    )
    derived: dict[str, list[float]] = {}
    for values in zip(*known.values(), strict=True):
        row = dict(zip(known, values, strict=True))
        try:
            row, _ = bilby.gw.conversion.convert_to_lal_binary_black_hole_parameters(row)
        except KeyError:
            return {}
        for name in row.keys() & names:
            derived.setdefault(name, []).append(row[name])
    return {name: np.array(values, dtype=float) for name, values in derived.items()}


def _fill_sky_and_time(
    posterior: Posterior, values: dict[str, np.ndarray], frame: Any, time_reference: str
) -> None:
    """Where ra, dec or geocent_time is absent or NaN, derive it from what was sampled."""

    def fill(name: str, derived: Sequence[float]) -> None:
        values[name] = np.where(np.isfinite(values.get(name, np.nan)), values.get(name, 0), derived)

    def lacks(name: str) -> bool:
        return name not in values or not np.isfinite(values[name]).all()

    if not any(map(lacks, ("ra", "dec", "geocent_time"))):
        return
    at_detector = "geocent" not in time_reference and f"{time_reference}_time" in posterior.columns
    clock = f"{time_reference}_time" if at_detector else "geocent_time"
    sampled = posterior.numbers(["zenith", "azimuth", clock])
    if len(sampled) == 3 and frame != "sky" and (lacks("ra") or lacks("dec")):
        if isinstance(frame, str):
            frame = [empty_interferometer(name) for name in (frame[:2], frame[2:4])]
        convert = bilby.gw.utils.zenith_azimuth_to_ra_dec
        rows = np.column_stack(list(sampled.values()))
        sky = [convert(*row, frame) if np.isfinite(row).all() else [np.nan] * 2 for row in rows]
        fill("ra", [ra for ra, _ in sky])
        fill("dec", [dec for _, dec in sky])
    if at_detector and lacks("geocent_time") and "ra" in values and "dec" in values:
        delay = empty_interferometer(time_reference).time_delay_from_geocenter
        rows = np.column_stack([values["ra"], values["dec"], sampled[clock]])
        times = [row[2] - delay(*row) if np.isfinite(row).all() else np.nan for row in rows]
        fill("geocent_time", times)


def check_drawn_back(posterior: Posterior, placeholders: dict[str, float | None]) -> None:
    """Refuse a posterior in which a marginalised parameter was never sampled afterwards.

    bilby leaves such a column at a placeholder value until it is "drawn back". Where that value is
    given as None it is unknown, and a constant distance is taken for it.
    """
    for name, placeholder in placeholders.items():
        column = MARGINALIZED_COLUMN[name]
        values = posterior.numbers([column]).get(column)
        if values is None:
            left = name != "time" or not any(c.endswith("1_time") for c in posterior.columns)
        elif placeholder is None:
            left = name == "distance" and len(values) > 1 and np.ptp(values) == 0
        else:
            left = bool(np.all(np.abs(values - placeholder) < _PLACEHOLDER_ROUNDING))
        if left:
            raise InputError(
                f"{name} was marginalised and never drawn back, so there are no samples of "
                f"{column}. Apply bilby.gw.conversion.generate_all_bbh_parameters, with the "
                "likelihood, to the posterior first."
            )
