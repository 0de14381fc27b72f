"""Population models from their names, as gwpopulation_pipe writes them.

gwpopulation's models and this package's are built whoever names them. Any other name means
importing a module, which runs its code, so it must come from the user and never from a file.
"""

import difflib
import inspect
import json
import logging
import re
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from bilby.hyper.model import Model
from gwpopulation.conversions import mu_var_max_to_alpha_beta_max
from gwpopulation.models import mass, redshift, spin

from ..core.arrays import Array, namespace
from ..core.errors import InputError
from ..files.tables import read_text
from . import lvk_models, models, pipe_models
from .likelihood import astrophysical_model, log_density, variable_names
from .memory_model import GaussianMemory

logger = logging.getLogger(__name__)

_SHORT_NAMES = {
    "a": "power_law_primary_mass_ratio",
    "b": "power_law_primary_mass_ratio",
    "c": "SinglePeakSmoothedMassDistribution",
    "d": "BrokenPowerLawSmoothedMassDistribution",
    "e": "MultiPeakSmoothedMassDistribution",
    "f": "BrokenPowerLawPeakSmoothedMassDistribution",
    "SmoothedMassDistribution": "SinglePeakSmoothedMassDistribution",
    "powerlaw": "PowerLawRedshift",
    "madaudickinson": "MadauDickinsonRedshift",
    "iid_spin_magnitude": "iid_spin_magnitude_beta",
    "ind_spin_magnitude": "independent_spin_magnitude_beta",
    "iid_spin_orientation": "iid_spin_orientation_gaussian_isotropic",
    "two_comp_iid_spin_orientation": "iid_spin_orientation_gaussian_isotropic",
    "ind_spin_orientation": "independent_spin_orientation_gaussian_isotropic",
}
_SPIN_SUFFIXES = ("", "_1", "_2")


@dataclass(frozen=True)
class ModelLimits:
    """The pipe's options of these names. With None, a model keeps its own default."""

    minimum_mass: float | None = None
    maximum_mass: float | None = None
    max_redshift: float | None = None

    def keywords(self) -> dict[str, float]:
        """The limits that are set, under the keywords that the models' classes take."""
        limits = {"mmin": self.minimum_mass, "mmax": self.maximum_mass, "z_max": self.max_redshift}
        return {name: value for name, value in limits.items() if value is not None}


PIPE_LIMITS = ModelLimits(2.0, 100.0, 2.3)
OWN_LIMITS = ModelLimits()


def split_names(texts: Iterable[str]) -> list[str]:
    """The names in ``NAME``, ``KIND:NAME`` or the pipe's ``{KIND: [NAME], KIND: [NAME]}``."""
    names = []
    for text in texts:
        if several := re.search(r"\[[^\]]*,\s*[^\]\s][^\]]*\]", text):
            raise InputError(
                f"{several[0]} lists several models of one kind, for which gwpopulation_pipe runs "
                "a fit each. Choose one."
            )
        entries = re.sub(r"""[{}\[\]'"]""", "", text).split(",")
        names += [name for entry in entries if (name := re.split("[:=]", entry)[-1].strip())]
    return names


def build_population(
    names: Iterable[str],
    hyperparameters: Collection[str],
    limits: ModelLimits = OWN_LIMITS,
    *,
    named_by_user: bool = False,
) -> Model:
    """The product of the named models, as gwpopulation_pipe would build it.

    A model of Beta-distributed spins takes ``mu_chi`` and the variance ``sigma_chi``, if those are
    among the hyperparameters and ``alpha_chi`` and ``beta_chi`` are not. A hyperparameter that is
    absent takes the default that its function has, which goes into the model's ``parameters``.

    Parameters
    ----------
    names
        Short names, dotted paths, or JSON files with ``module``, ``class`` and ``kwargs``.
    hyperparameters
        The names that the priors or the draws have, less any that are only constrained.
    limits
        For classes with "mass" or "redshift" in their names, as in the pipe.
    named_by_user
        Whether the user typed the names. Only then is a module imported.

    Returns
    -------
    bilby.hyper.model.Model
        It holds a `GaussianMemory` if one is named.
    """
    names = list(names)
    factors = build_models(names, limits, trusted=names if named_by_user else ())
    return fitted_to_names(factors, hyperparameters)


def build_models(names: Iterable[str], limits: ModelLimits, trusted: Collection[str]) -> list[Any]:
    """The named models. Only a ``trusted`` name, which the user typed, can import a module."""
    factors: list[Any] = []
    for name in names:
        factor = _build(name, limits, name in trusted)
        if any(
            (_kind(factor), _names(factor)) == (_kind(other), _names(other)) for other in factors
        ):
            raise InputError(f"The model {name} is given twice, which would square its density.")
        factors.append(factor)
    return factors


def fitted_to_names(
    factors: Iterable[Any], hyperparameters: Collection[str], held: Mapping[str, Any] | None = None
) -> Model:
    """The product of models, with the conversions and defaults of `build_population`.

    ``held`` has values for hyperparameters that are absent, in place of their defaults.
    """
    factors = list(factors)
    # A model that has been in a likelihood may still hold the last shapes that it was given.
    replaced = {*hyperparameters} | {
        f"{shape}_chi{suffix}"
        for shape in ("alpha", "beta")
        for suffix in _SPIN_SUFFIXES
        if _has_only_moments(hyperparameters, suffix)
    }
    held = {name: value for name, value in (held or {}).items() if name not in replaced}
    given = {*hyperparameters, *held}
    defaults: dict[str, float] = {}
    for index, factor in enumerate(factors):
        if suffixes := _suffixes_to_convert(_names(factor), given):
            factors[index] = BetaSpinsByMoments(factor, suffixes)
        own = _defaults(factor) | {f"amax{suffix}": 1.0 for suffix in _SPIN_SUFFIXES}
        absent = set(_names(factors[index])) - given
        defaults |= {name: value for name, value in own.items() if name in absent}
    if defaults:
        listed = ", ".join(f"{name} = {value:g}" for name, value in sorted(defaults.items()))
        logger.info(f"The models' own defaults are used for {listed}.")
    population = Model(factors, cache=False)
    population.parameters = defaults | held
    return population


def is_known(name: str) -> bool:
    """Whether a short name or a dotted path names a model of gwpopulation or of this package."""
    known = _known_models()
    return name in known or name.lower() in map(str.lower, _short_names(known))


def check_limits(limits: ModelLimits, factors: Collection[Any]) -> None:
    """An error if a limit was given that none of the models has."""
    options = {"mmin": "--minimum-mass", "mmax": "--maximum-mass", "z_max": "--max-redshift"}
    for name, value in limits.keywords().items():
        if not any(getattr(factor, name, None) == value for factor in factors):
            raise InputError(
                f"None of the models takes {options[name]}. As in gwpopulation_pipe, it is for a "
                "class with mass or redshift in its name. Drop it."
            )


def user_object(path: str) -> Any:
    """Import what the user has named, also from a file in the current folder."""
    module, _, name = path.rpartition(".")
    is_local = Path(f"{module}.py").is_file() and "." not in module
    if is_local and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return getattr(import_module(module), name)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise InputError(
            f"Cannot import {path}: {error}. Install its package, or run where {module}.py is."
        ) from error


def beta_shapes(parameters: Mapping[str, Array]) -> dict[str, Array]:
    """The hyperparameters, with ``alpha_chi`` and ``beta_chi`` from a mean and a variance.

    This is the pipe's conversion, for constraints and for models. ``amax`` is 1 unless given.
    """
    converted = dict(parameters)
    for suffix in _SPIN_SUFFIXES:
        if _has_only_moments(parameters, suffix):
            # gwpopulation divides its arguments in place, so it gets copies.
            moments = (1.0 * parameters[f"{name}_chi{suffix}"] for name in ("mu", "sigma"))
            shapes = mu_var_max_to_alpha_beta_max(*moments, parameters.get(f"amax{suffix}", 1.0))
            converted[f"alpha_chi{suffix}"], converted[f"beta_chi{suffix}"], _ = shapes
    return converted


class BetaSpinsByMoments(models.LogModel):
    """A model of Beta-distributed spins that takes their mean and variance.

    Its density is zero where no Beta distribution has those moments.
    """

    def __init__(self, factor: Any, suffixes: Collection[str]) -> None:
        self._model = astrophysical_model(factor)
        self._shapes = [f"{name}_chi{suffix}" for suffix in suffixes for name in ("alpha", "beta")]
        moments = [name + each for each in suffixes for name in ("mu_chi", "sigma_chi", "amax")]
        self.variable_names = sorted({*_names(factor), *moments} - {*self._shapes})

    def ln_prob(self, dataset: models.Dataset, **parameters: Array) -> Array:
        converted, xp = beta_shapes(parameters), namespace(*parameters.values())
        possible: Array = True
        for name in self._shapes:
            possible = possible & (converted[name] > 0)
            converted[name] = xp.where(converted[name] > 0, converted[name], 1.0)[()]
        xp = namespace(*dataset.values(), *parameters.values())
        logs = log_density(xp, self._model, dataset, converted)
        return xp.where(xp.asarray(possible), logs, -xp.inf)


def _names(factor: Any) -> set[str]:
    return variable_names(Model([factor]))


def _has_only_moments(names: Collection[str], suffix: str) -> bool:
    mean, variance, *shapes = (
        f"{x}_chi{suffix}" in names for x in ("mu", "sigma", "alpha", "beta")
    )
    return mean and variance and not all(shapes)


def _suffixes_to_convert(needed: Collection[str], given: Collection[str]) -> list[str]:
    return [s for s in _SPIN_SUFFIXES if f"alpha_chi{s}" in needed and _has_only_moments(given, s)]


def _defaults(factor: Any) -> dict[str, float]:
    arguments = inspect.signature(factor).parameters.items()
    return {name: each.default for name, each in arguments if type(each.default) in (int, float)}


def _kind(factor: Any) -> Any:
    return factor if inspect.isfunction(factor) else type(factor)


def _known_models() -> dict[str, Any]:
    """gwpopulation's models and this package's, by dotted path."""
    known: dict[str, Any] = {
        f"{path}.GaussianMemory": GaussianMemory
        for path in ("bilby_memory_hier", GaussianMemory.__module__)
    }
    for module in (mass, redshift, spin, models, lvk_models, pipe_models):
        for name, each in vars(module).items():
            if name.startswith(("_", "ln_", "Base", "LogModel")) or not callable(each):
                continue
            if inspect.isclass(each):
                is_model = each.__module__ == module.__name__ and "__call__" in dir(each)
            else:
                is_model = inspect.isfunction(each) and each.__code__.co_varnames[:1] == (
                    "dataset",
                )
            if is_model:
                known[f"{module.__name__}.{name}"] = each
    return known


def _short_names(known: Collection[str]) -> dict[str, str]:
    paths = {path.rpartition(".")[2]: path for path in known}
    return paths | {short: paths[full] for short, full in _SHORT_NAMES.items()}


def _full_name(name: str, known: Collection[str]) -> str:
    """The dotted path for a short name, in any letter case."""
    paths = _short_names(known)
    for short, path in paths.items():
        if short.lower() == name.lower():
            return path
    near = difflib.get_close_matches(name, paths, 3)
    raise InputError(
        f"There is no model {name}. {'Did you mean ' + ' or '.join(near) + '? ' if near else ''}"
        "Name your own by its module, as in my_models.my_function."
    )


def _build(name: str, limits: ModelLimits, named_by_user: bool) -> Any:
    known = _known_models()
    if name.lower().endswith(".json"):
        path, keywords = _read_entry(Path(name))
        if path not in known:
            raise InputError(
                f"{name} asks for {path}, which is not a model of gwpopulation or of this package, "
                "and no code is run because a file names it. If you trust it, make the model in a "
                "Python file of your own, and give --model that_file.the_model."
            )
        return _instance(known[path], keywords, name)
    path = name if "." in name else _full_name(name, known)
    if path not in known and not named_by_user:
        raise InputError(
            f"The model {path} is not one of gwpopulation or of this package, and no code is run "
            f"because a file names it. If you trust it, give --model {path}, with the others."
        )
    found = known.get(path) or user_object(path)
    if not callable(found):
        raise InputError(f"{path} is not a model: a function or a class is needed.")
    if not inspect.isclass(found):
        return found
    # The pipe goes by the name, and this must give the same model.
    taken = ["z_max"] if "redshift" in path.lower() else ["mmin", "mmax"] * ("mass" in path.lower())
    arguments = inspect.signature(found).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in arguments.values())
    required = [key for key in arguments if arguments[key].default is inspect.Parameter.empty]
    keywords = {key: x for key, x in PIPE_LIMITS.keywords().items() if key in required}
    keywords |= {k: x for k, x in limits.keywords().items() if k in arguments or takes_any}
    return _instance(found, {key: keywords[key] for key in taken if key in keywords}, name)


def _instance(kind: Callable[..., Any], keywords: dict[str, Any], name: str) -> Any:
    if kind is GaussianMemory:
        # Its files serve only the pipe, whose samples lack the memory's columns.
        keywords = {key: keywords[key] for key in ("template",) if key in keywords}
    try:
        return kind(**keywords)
    except (TypeError, ValueError) as error:
        raise InputError(f"Cannot build the model {name}: {error}") from error


def _read_entry(path: Path) -> tuple[str, dict[str, Any]]:
    text = read_text(path)
    try:
        entry = json.loads(text)
        return f"{entry['module']}.{entry['class']}", dict(entry.get("kwargs", {}))
    except (KeyError, RecursionError, TypeError, ValueError) as error:
        raise InputError(
            f'{path} must be JSON of the form {{"module": ..., "class": ..., "kwargs": {{...}}}}.'
        ) from error
