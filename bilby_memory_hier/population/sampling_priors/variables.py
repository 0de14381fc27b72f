"""The variables of the population model, from the columns that a file has."""

from collections.abc import Container
from itertools import chain

import numpy as np

from ...core.errors import InputError
from ...files.results.analysis import Analysis
from .conversion import ALIGNED_SPINS, COMPONENT_SPINS, EFFECTIVE_SPINS, MASS_FACTORS
from .cosmology import Distances

_ALTERNATIVES: dict[str, list[tuple[str, ...]]] = {
    "mass_ratio": [("mass_ratio",), ("mass_1", "mass_2"), ("mass_1_source", "mass_2_source")],
    "mass_1": [("mass_1_source",), ("mass_1_detector",), ("mass_1",), ("chirp_mass",)],
    "redshift": [("redshift", "luminosity_distance"), ("redshift",), ("luminosity_distance",)],
}
# For each kind of spin variables, best first, the names that a file may give to each.
_SPIN_COLUMNS = (
    [("a_1",), ("a_2",), ("cos_tilt_1", "tilt_1"), ("cos_tilt_2", "tilt_2")],
    [("chi_1", "spin_1z"), ("chi_2", "spin_2z")],
    [("chi_eff",), ("chi_p",)],
)
# Loose enough for a tilt of pi that was rounded to 3.14.
_ALIGNED = 1 - 1e-5


def read_columns(analysis: Analysis, spins: bool = True) -> dict[str, np.ndarray]:
    """The columns from which ``population_variables`` is to work, and ``prior`` if there is one."""
    where, has = analysis.name, set(analysis.columns)
    found = {
        variable: next(filter(has.issuperset, options), ())
        for variable, options in _ALTERNATIVES.items()
    }
    if missing := [variable for variable, names in found.items() if not names]:
        raise InputError(
            f"{where} has no column {', '.join(missing)}. The population model and the mass cut "
            "need masses and redshifts."
        )
    # As in gwpopulation, ln_prior goes before prior.
    prior = [name for name in ("ln_prior", "prior") if name in has][:1]
    samples = analysis.read([*chain(*found.values()), *(spin_columns(has) * spins), *prior])
    if any(dtype.kind not in "fiu" for dtype in samples.dtypes):
        raise InputError(f"{where}: {', '.join(samples)} must hold real numbers.")
    columns = {name: samples[name].to_numpy(dtype=float) for name in samples}
    if "ln_prior" in columns:
        columns["prior"] = np.exp(columns.pop("ln_prior"))
    check_values({name: columns[name] for name in found["redshift"]}, where)
    if prior and "redshift" not in has:
        raise InputError(f"{where} has a column prior, which is a density in redshift. Add that.")
    (mass,) = found["mass_1"]
    if prior and mass == "chirp_mass":
        raise InputError(
            f"{where} has a column prior, which is a density in mass_1 and mass_ratio, but its "
            "only mass is chirp_mass. Add mass_1 in the source frame, and give the prior in that."
        )
    # bilby's masses are in the detector frame, gwpopulation's are not, and a table's are either.
    in_doubt = mass in ("mass_1", "chirp_mass") and "redshift" in has and not prior
    if in_doubt and not (analysis.label or analysis.priors):
        raise InputError(
            f"{where} does not say in which frame {mass} is. Give a column mass_1_source or "
            "mass_1_detector, or add a column prior, with which mass_1 is in the source frame."
        )
    return columns


def population_variables(
    column: dict[str, np.ndarray], cosmology: Distances | None
) -> dict[str, np.ndarray]:
    """``mass_1`` in the source frame, ``mass_ratio``, ``redshift`` and the spin variables.

    A file's own redshifts are kept.
    """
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
        mass = column["chirp_mass"] / MASS_FACTORS["chirp_mass"](ratio) / (1 + redshift)
    return {"mass_1": mass, "mass_ratio": ratio, "redshift": redshift} | spin_variables(column)


def spin_names(variables: Container[str]) -> tuple[str, ...]:
    return tuple(n for n in (*COMPONENT_SPINS, *ALIGNED_SPINS, *EFFECTIVE_SPINS) if n in variables)


def spin_columns(has: set[str]) -> list[str]:
    """The columns to read the spins from: the first complete kind, or else the first present."""
    kinds = [
        [next(filter(has.__contains__, names), "") for names in kind] for kind in _SPIN_COLUMNS
    ]
    best = next((kind for test in (all, any) for kind in kinds if test(kind)), [])
    return [name for name in best if name]


def spin_variables(column: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The spins under the population's names. An aligned run's become ``chi_1`` and ``chi_2``."""
    spins = {}
    for names in chain(*_SPIN_COLUMNS):
        for name in set(names) & set(column):
            spins[names[0]] = np.cos(column[name]) if name.startswith("tilt") else column[name]
    # bilby gives an aligned-spin run magnitudes and tilts too, with each cos tilt at 1 or -1.
    if set(COMPONENT_SPINS) <= set(spins) and all(
        ((np.abs(spins[f"cos_tilt_{i}"]) > _ALIGNED) | (spins[f"a_{i}"] == 0)).all() for i in "12"
    ):
        sign = {i: np.where(spins[f"cos_tilt_{i}"] < 0, -1, 1) for i in "12"}
        return {f"chi_{i}": spins[f"a_{i}"] * sign[i] for i in "12"}
    return spins


def check_values(values: dict[str, np.ndarray], where: str, row: str = "sample") -> None:
    """Refuse values of the population's variables and ``prior`` that no binary can have."""
    for name, column in values.items():
        if name.startswith(("cos_", "chi_")):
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
