"""Find which variables a population model reads, and convert events and injections to them."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from bilby.hyper.model import Model

from ..core.arrays import Array, on_host
from ..core.columns import SOURCE_COLUMNS
from ..core.errors import InputError
from .event_samples import event_metadata, event_name
from .injections.campaign import injected_binaries
from .sampling_priors.conversion import VARIABLES, Binaries, Measure, checked_parameters


def model_variables(models: Any, parameters: Mapping[str, Any]) -> list[str]:
    """The columns that the astrophysical models read, found by calling them once.

    Parameters
    ----------
    models
        A gwpopulation model, a list of them, or a bilby ``Model``. They are left as they are.
    parameters
        A value for each hyperparameter, such as a draw from the prior.
    """
    import gwpopulation

    from .likelihood import astrophysical_model, log_density
    from .likelihood.factors import unused_copy

    xp = gwpopulation.hyperpe.xp
    dataset = _MadeUpDataset(xp)
    with np.errstate(all="ignore"):
        log_density(xp, unused_copy(astrophysical_model(models)), dataset, parameters)
    return sorted(dataset.read, key=lambda name: ((*VARIABLES, name).index(name), name))


def check_draws(factors: Sequence[Any], draws: Mapping[str, Any], source: str) -> None:
    """Refuse hyperparameters that the models would take, and give a wrong density for."""
    from .likelihood import variable_names

    for factor in factors:
        taken = {x: np.asarray(draws[x]) for x in variable_names(Model([factor])) if x in draws}
        if hasattr(factor, "z_max"):
            for name in getattr(factor, "cosmology_names", ()):
                if name in taken and np.ptp(taken[name]):
                    raise InputError(varied_cosmology(source, name))
        # gwpopulation on JAX does not check its grid of masses.
        if hasattr(factor, "mmin") and hasattr(factor, "mmax"):
            for name in sorted({"mmin", "mmax"} & set(taken)):
                for value in (taken[name].min(), taken[name].max()):
                    if not factor.mmin <= value <= factor.mmax:
                        raise InputError(
                            f"{source} reaches {name} = {value:g}, and the model's masses run from "
                            f"{factor.mmin:g} to {factor.mmax:g}. Widen them, with --minimum-mass "
                            "and --maximum-mass or the model's own arguments."
                        )


def check_priors(
    factors: Sequence[Any], priors: Mapping[str, Any], draws: pd.DataFrame, source: str
) -> None:
    """`check_draws` for some draws from these priors, and for the priors' finite ends."""
    values = {}
    for name in draws:
        is_conditional = getattr(priors[name], "required_variables", ())
        ends = np.array([] if is_conditional else [priors[name].minimum, priors[name].maximum])
        values[name] = np.append(draws[name], ends[np.isfinite(ends)])
    check_draws(factors, values, source)


def varied_cosmology(source: str, name: str) -> str:
    return (
        f"{source} varies {name}, and the events' masses and redshifts are for one cosmology. "
        "Sample the memory in your own fit, through GaussianMemory."
    )


def in_model_variables(
    posteriors: Sequence[Any], injections: Mapping[str, Any], variables: Collection[str]
) -> tuple[list[Any], dict[str, Any]]:
    """Events and injections with these columns, and with ``prior`` as a density in them.

    A table that has them all is taken as it is, as in gwpopulation. One that lacks any, such as
    ``chi_eff``, is converted from the variables that it has.
    """
    return events_in(posteriors, variables), injections_in(injections, variables)


def events_in(posteriors: Sequence[Any], variables: Collection[str]) -> list[Any]:
    """The events' half of `in_model_variables`."""
    converted = []
    for index, posterior in enumerate(posteriors):
        metadata, where = event_metadata(posterior), event_name(posterior, index)
        check_prior_covers(variables, metadata.get("outside_prior", ()), where)
        if any(name not in posterior for name in variables):
            if problem := metadata.get("prior_problem"):
                raise InputError(problem)
            largest = metadata.get("largest_spins")
            columns = _with_prior(posterior, where)
            for name in metadata.get("outside_prior", ()):
                columns.pop(name, None)
            binaries = Binaries.from_table(columns, where, largest=largest)
            posterior = pd.DataFrame(_replaced(posterior, binaries, variables))
            event_metadata(posterior).update(metadata)
            event_metadata(posterior).pop("outside_prior", None)
        converted.append(posterior)
    return converted


def injections_in(injections: Mapping[str, Any], variables: Collection[str]) -> dict[str, Any]:
    """The injections' half of `in_model_variables`."""
    if all(name in injections for name in variables):
        return dict(injections)
    where = "The injections"
    return _replaced(
        injections, injected_binaries(_with_prior(injections, where), where), variables
    )


def check_prior_covers(variables: Collection[str], outside: Collection[str], where: str) -> None:
    """Refuse a model that is a density in a column that the event's ``prior`` is not."""
    if set(outside).isdisjoint(variables):
        return
    measure = Measure.of_part(variables)
    own = [measure.mass, measure.second_mass, measure.distance, *measure.spins]
    if names := [name for name in variables if name in own and name in outside]:
        raise InputError(
            f"{where}: the models read {', '.join(names)}, which columns= kept, so prior is not a "
            "density in that. Drop it from columns=, or name it in parameters=."
        )


def _with_prior(table: Any, where: str) -> dict[str, np.ndarray]:
    """The table's variables and ``prior``, as NumPy arrays."""
    names = [name for name in (*VARIABLES, "prior", "ln_prior") if name in table]
    columns = {name: on_host(table[name]).astype(float) for name in names}
    if "ln_prior" in columns:
        columns["prior"] = np.exp(columns.pop("ln_prior"))
    if "prior" not in columns:
        raise InputError(f"{where} has no column prior.")
    return columns


def _replaced(table: Any, binaries: Binaries, variables: Collection[str]) -> dict[str, Any]:
    """The table with its variables and ``prior`` converted, and its other columns kept."""
    own = [name for name in variables if name in VARIABLES or name not in table]
    others = {name: table[name] for name in table if name not in (*VARIABLES, "prior", "ln_prior")}
    return binaries.in_variables(checked_parameters(own)) | others


class RecordingDataset(dict[str, Array]):
    """A dataset that notes which of its columns are ``read``."""

    def __init__(self, columns: Mapping[str, Array]):
        super().__init__(columns)
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Array:
        values = super().__getitem__(name)
        self.read.add(name)
        return values

    def get(self, name: str, default: Any = None) -> Array:
        return self[name] if name in self else default


class _MadeUpDataset(RecordingDataset):
    """Has the usual columns, and makes up any other that is asked for."""

    def __init__(self, xp: Any):
        self._xp = xp
        super().__init__({name: self._values(name) for name in SOURCE_COLUMNS})

    def __missing__(self, name: str) -> Array:
        if name.startswith(("ln_", "log_")):
            raise KeyError(name)
        return self._values(name)

    def _values(self, name: str) -> Array:
        is_large = ("mass" in name and "ratio" not in name) or "distance" in name
        scale = 0.5 if not is_large else 30.0 if name.startswith("mass_1") else 15.0
        return self._xp.asarray([scale, 1.2 * scale])
