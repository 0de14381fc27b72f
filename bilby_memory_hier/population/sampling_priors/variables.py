"""The variables of the population model, from the columns that a file has."""

from itertools import chain

import numpy as np

from ...core.columns import SOURCE_COLUMNS
from ...core.errors import InputError
from ...files.results.analysis import Analysis
from .cosmology import Distances

_ALTERNATIVES: dict[str, list[tuple[str, ...]]] = {
    "mass_ratio": [("mass_ratio",), ("mass_1", "mass_2"), ("mass_1_source", "mass_2_source")],
    "mass_1": [("mass_1_source",), ("mass_1_detector",), ("mass_1",), ("chirp_mass",)],
    "redshift": [("redshift", "luminosity_distance"), ("redshift",), ("luminosity_distance",)],
    "a_1": [("a_1",)],
    "a_2": [("a_2",)],
    "cos_tilt_1": [("cos_tilt_1",), ("tilt_1",)],
    "cos_tilt_2": [("cos_tilt_2",), ("tilt_2",)],
}


def read_columns(analysis: Analysis) -> dict[str, np.ndarray]:
    """The columns from which ``population_variables`` is to work, and ``prior`` if there is one."""
    where, has = analysis.name, set(analysis.columns)
    found = {
        variable: next(filter(has.issuperset, options), ())
        for variable, options in _ALTERNATIVES.items()
    }
    if missing := [variable for variable, names in found.items() if not names]:
        raise InputError(
            f"{where} has no column {', '.join(missing)}. The population model needs masses, "
            "redshifts, spin magnitudes and tilts."
        )
    samples = analysis.read([*chain(*found.values()), *has & {"prior"}])
    if any(dtype.kind not in "fiu" for dtype in samples.dtypes):
        raise InputError(f"{where}: {', '.join(samples)} must hold real numbers.")
    columns = {name: samples[name].to_numpy(dtype=float) for name in samples}
    check_values({name: columns[name] for name in found["redshift"]}, where)
    if "prior" in has and "redshift" not in has:
        raise InputError(f"{where} has a column prior, which is a density in redshift. Add that.")
    # bilby's mass_1 is in the detector frame, gwpopulation's is not, and a table's is either.
    in_doubt = found["mass_1"] == ("mass_1",) and "redshift" in has and "prior" not in has
    if in_doubt and not (analysis.label or analysis.priors):
        raise InputError(
            f"{where} does not say in which frame mass_1 is. Name the column mass_1_source or "
            "mass_1_detector, or add a column prior, with which it is the source frame."
        )
    return columns


def population_variables(
    column: dict[str, np.ndarray], cosmology: Distances | None
) -> dict[str, np.ndarray]:
    """``SOURCE_COLUMNS``, with ``mass_1`` in the source frame. A file's own redshifts are kept."""
    if cosmology is None or "redshift" in column:
        redshift = column["redshift"]
    else:
        redshift = cosmology.redshift(column["luminosity_distance"])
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
        mass = column["mass_1"] / (1 if "prior" in column else 1 + redshift)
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
