"""The variables of the population model, from the columns that a file has."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from ...core.columns import SOURCE_COLUMNS
from ...core.errors import InputError

_ALTERNATIVES: dict[str, list[tuple[str, ...]]] = {
    "mass_ratio": [("mass_ratio",), ("mass_1", "mass_2"), ("mass_1_source", "mass_2_source")],
    "mass_1": [("mass_1_source",), ("mass_1_detector",), ("mass_1",), ("chirp_mass",)],
    "redshift": [("redshift", "luminosity_distance"), ("redshift",), ("luminosity_distance",)],
    "a_1": [("a_1",)],
    "a_2": [("a_2",)],
    "cos_tilt_1": [("cos_tilt_1",), ("tilt_1",)],
    "cos_tilt_2": [("cos_tilt_2",), ("tilt_2",)],
}


def columns_needed(columns: Collection[str], where: str) -> list[str]:
    """The columns from which ``population_variables`` is to work."""
    needed: list[str] = []
    missing = []
    for variable, options in _ALTERNATIVES.items():
        found = next((names for names in options if all(n in columns for n in names)), ())
        needed += found
        missing += [] if found else [variable]
    if missing:
        raise InputError(
            f"{where} has no column {', '.join(missing)}. The population model needs masses, "
            "redshifts, spin magnitudes and tilts."
        )
    return list(dict.fromkeys(needed))


def population_variables(
    samples: pd.DataFrame, redshift: np.ndarray, mass_1_is_source: bool
) -> dict[str, np.ndarray]:
    """``SOURCE_COLUMNS``, with ``mass_1`` in the source frame."""
    column = {name: samples[name].to_numpy(dtype=float) for name in samples}
    if "mass_ratio" in column:
        ratio = column["mass_ratio"]
    else:
        frame = "" if "mass_2" in column else "_source"
        ratio = column[f"mass_2{frame}"] / column[f"mass_1{frame}"]
    if "mass_1_source" in column:
        mass = column["mass_1_source"]
    elif "mass_1_detector" in column:
        mass = column["mass_1_detector"] / (1 + redshift)
    elif "mass_1" in column:
        mass = column["mass_1"] / (1 if mass_1_is_source else 1 + redshift)
    else:
        mass = column["chirp_mass"] * (1 + ratio) ** 0.2 / ratio**0.6 / (1 + redshift)
    variables = {"mass_1": mass, "mass_ratio": ratio, "redshift": redshift}
    for name in SOURCE_COLUMNS[3:]:
        variables[name] = column[name] if name in column else np.cos(column[name[4:]])
    return variables


def check_values(values: dict[str, np.ndarray], where: str, row: str = "sample") -> None:
    """Refuse values of ``SOURCE_COLUMNS`` and ``prior`` that no binary can have."""
    for name, column in values.items():
        if name.startswith("cos_"):
            valid, rule = np.abs(column) <= 1, "between -1 and 1"
        elif name.startswith("a_"):
            valid, rule = (column >= 0) & (column <= 1), "between 0 and 1"
        elif name == "mass_ratio":
            valid, rule = (column > 0) & (column <= 1), "above 0 and at most 1"
        else:
            valid, rule = (column > 0) & (column < np.inf), "positive and finite"
        if not valid.all():
            index = int(np.argmin(valid))
            raise InputError(
                f"{where}: {row} {index} has {name} = {column[index]}. It must be {rule}."
            )
