"""Split a user's gwpopulation models into the population, the memory and the selection."""

import copy
import functools
import math
import sys
from collections.abc import Callable, Mapping
from typing import Any

import gwpopulation
import numpy as np
from bilby.core.utils import infer_args_from_function_except_n_args
from bilby.hyper.model import Model
from gwpopulation.models.interped import InterpolatedNoBaseModelIdentical
from gwpopulation.models.mass import BaseSmoothedMassDistribution

from ...core.arrays import Array, namespace, outside_trace
from ...core.errors import InputError
from ...core.joint.normalisation import MEMORY_NAMES, Parameters
from ..memory_model import GaussianMemory

Factor = Callable[..., Array]

_KEEP_TABLES = (BaseSmoothedMassDistribution, InterpolatedNoBaseModelIdentical)


def astrophysical_model(hyper_prior: Any) -> Any:
    """A private copy of the model, without the memory's factor."""
    model = _private(hyper_prior)
    if hasattr(model, "models"):
        _set_factors(model, [factor for factor in model.models if not _is_memory(factor)])
    return model


def unused_copy(model: Any) -> Any:
    """A deep copy of a bilby ``Model``, or of a list of factors, that has seen no data.

    gwpopulation's smoothed masses and splines keep tables for the first data that they are given.
    """
    # A module cannot be copied, and those tables hold one.
    copies: dict[int, Any] = {id(module): module for module in list(sys.modules.values())}
    # After a compiled fit they hold JAX's tracers, which cannot be copied either.
    for factor in model if isinstance(model, list) else getattr(model, "models", ()):
        for name in ("_q_interpolant", "_norm_spline", "_data_spline"):
            copies[id(getattr(getattr(factor, "_factor", factor), name, None))] = None
    model = copy.deepcopy(model, copies)
    for each in copies.values():
        if issubclass(type(each), BaseSmoothedMassDistribution):
            vars(each).pop("_q_interpolant", None)
        if issubclass(type(each), InterpolatedNoBaseModelIdentical):
            each._norm_spline, each._data_spline = None, {}
    return model


def memory_factor(hyper_prior: Any) -> Factor | None:
    """The model's own factor for the memory, or None.

    It is a `GaussianMemory`, or any factor that takes ``mu_memory`` or ``sigma_memory``.
    """
    factors = list(filter(_is_memory, getattr(_private(hyper_prior), "models", ())))
    if len(factors) > 1:
        raise InputError("The model has two factors for the memory, which would count it twice.")
    return factors[0] if factors else None


def memory_model(factor: Factor, parameters: Parameters) -> Any:
    """A bilby ``Model`` of just this factor, with ``parameters`` as its defaults."""
    model = _private(factor)
    if hasattr(model, "models"):
        _set_factors(model, model.models)
    model.parameters = parameters
    return model


def variable_names(model: Any) -> set[str]:
    """The hyperparameters that bilby passes to the model's factors."""
    return set().union(*map(_names, model.models))


def log_density(xp: Any, model: Any, data: Mapping[str, Array], parameters: Parameters) -> Array:
    """The log of the model's density, from its own ``ln_prob`` where it has one."""
    model = _at(model, parameters)
    if hasattr(model, "ln_prob"):
        return model.ln_prob(data, **model.parameters)
    factors = list(getattr(model, "models", ()))
    # Under gwpopulation 1.2.1 too, a loud event's memory factor must not overflow.
    if len(factors) == 1 and isinstance(factors[0], GaussianMemory):
        own = {name: model.parameters[name] for name in _names(factors[0])}
        return factors[0].ln_prob(data, **own)
    return _logarithm(xp, model.prob(data, **model.parameters))


def as_factors_see(model: Any, data: dict[str, Array], parameters: Parameters) -> dict[str, Array]:
    """The data as the model hands them to its factors: in the source frame, for a CosmoModel."""
    if not hasattr(model, "detector_frame_to_source_frame"):
        return data
    model = _at(model, parameters)
    return model.detector_frame_to_source_frame(data, **model.parameters)[0]


def _logarithm(xp: Any, density: Array) -> Array:
    """A plain logarithm would make the whole gradient NaN if one sample had no density."""
    density = xp.asarray(density)
    return xp.where(density == 0, -xp.inf, xp.log(xp.where(density == 0, 1.0, density)))


def _logarithm_of(factor: Factor, data: Mapping[str, Array], /, **parameters: Array) -> Array:
    density = factor(data, **parameters)
    # A constant becomes a scalar, which arrays of every library accept.
    return _logarithm(namespace(density), density)[()]


def _set_factors(model: Any, factors: list[Factor]) -> None:
    """Give a private model these factors, with tables of their own and safe logarithms."""
    model.models = [_as_written(_with_own_tables(factor)) for factor in factors]
    if not hasattr(model, "ln_function"):
        return
    # gwpopulation 1.4 keeps each factor's log density here, and its fallback is a plain logarithm.
    model._ln_functions = {}
    for factor in model.models:
        if getattr(model.ln_function(factor), "__module__", "") == gwpopulation.hyperpe.__name__:
            model._ln_functions[factor] = functools.partial(_logarithm_of, factor)


def _with_own_tables(factor: Factor) -> Factor:
    """An `unused_copy` of a factor that keeps tables, which may be for another's samples.

    Any other is left as it is, since it may hold something that cannot be copied.
    """
    owner = getattr(factor, "__self__", factor)
    parts = [owner, *getattr(owner, "__dict__", {}).values()]
    if any(isinstance(part, _KEEP_TABLES) for part in parts):
        return unused_copy([factor])[0]
    return factor


def private_selection(selection_function: Any) -> Any:
    """A copy of the selection function without bilby's cache. Its model must have no memory."""
    if not hasattr(getattr(selection_function, "model", None), "models"):
        return selection_function
    if any(map(_is_memory, selection_function.model.models)):
        raise InputError("The selection function's model includes the memory. Leave it out there.")
    if is_marginalized(selection_function) and selection_function.n_events == math.inf:
        raise InputError("A selection function with marginalize_uncertainty needs its n_events.")
    selection_function = copy.copy(selection_function)
    selection_function.model = astrophysical_model(selection_function.model)
    if isinstance(data := getattr(selection_function, "data", None), Mapping):
        # NumPyro's helper picks injections by an index that only JAX's arrays take.
        with outside_trace(xp := gwpopulation.hyperpe.xp):
            arrays = {n: xp.asarray(v) for n, v in data.items() if isinstance(v, np.ndarray)}
        selection_function.data = {**data, **arrays}
    return selection_function


def is_marginalized(selection: Any) -> bool:
    """Whether a ``ResamplingVT`` folds its Monte Carlo error into the value that it returns."""
    return bool(getattr(selection, "marginalize_uncertainty", False))


def selection_at(selection: Any, parameters: Parameters) -> Any:
    """A copy for one call. The smooth penalty takes the place of gwpopulation's hard cut."""
    if hasattr(getattr(selection, "model", None), "parameters"):
        selection = copy.copy(selection)
        selection.model = _at(selection.model, parameters)
        selection.check_convergence = lambda mean, variance: (True, 0.0)
    return selection


def selection_estimate(xp: Any, selection: Any, parameters: Parameters) -> tuple[Array, Array]:
    """log xi and its variance."""
    selection = selection_at(selection, parameters)
    result = selection(parameters)
    if isinstance(result, tuple):
        value = mean = result[0]
        variance = result[1]
    elif hasattr(selection, "detection_efficiency"):
        # The value has no variance with it, and the penalty needs one.
        value, (mean, variance) = result, selection.detection_efficiency(parameters)
    else:
        value, mean, variance = result, result, 0.0
    return xp.log(xp.asarray(value, dtype=float)), variance / xp.asarray(mean, dtype=float) ** 2


class _ByCall:
    """Hides a factor's ``ln_prob``, so that gwpopulation uses its ``__call__``."""

    def __init__(self, factor: Factor):
        self._factor, self.variable_names = factor, _names(factor)
        self.__name__ = type(factor).__name__
        for name in ("mmin", "mmax", "z_max", "cosmology_names"):
            if hasattr(factor, name):
                setattr(self, name, getattr(factor, name))

    def __call__(self, dataset: Mapping[str, Array], **parameters: Array) -> Array:
        return self._factor(dataset, **parameters)


def _as_written(factor: Factor) -> Factor:
    """The factor, through its ``__call__`` if an inherited logarithm would skip its own code.

    gwpopulation 1.4 takes ``ln_prob``, which calls ``ln_p_q`` and so on. A subclass written for
    gwpopulation_pipe replaces only ``__call__`` or ``p_q``, and would pass for its base.
    """
    kinds = type(factor).__mro__
    # How far up the classes each attribute is defined.
    depths = {name: depth for depth, kind in [*enumerate(kinds)][::-1] for name in vars(kind)}
    twins = [("__call__", "ln_prob"), ("probability", "ln_prob")]
    twins += [(name, f"ln_{name}") for name in depths]
    is_skipped = "ln_prob" in depths and any(
        depths[plain] < min(depths[log], depths["ln_prob"]) and getattr(factor, log) is not None
        for plain, log in twins
        if plain in depths and log in depths
    )
    return _ByCall(factor) if is_skipped else factor


def _private(hyper_prior: Any) -> Any:
    """The model as a bilby ``Model`` of our own, without the cache.

    bilby's cache ignores the data, and cannot compare JAX's tracers.
    """
    if not hasattr(hyper_prior, "prob"):
        functions = hyper_prior if isinstance(hyper_prior, list | tuple) else [hyper_prior]
        if not all(map(callable, functions)):
            raise InputError("hyper_prior must be a model function, a list of them, or a Model.")
        hyper_prior = Model(list(functions))
    # gwpopulation 1.4 finds each function's log density; 1.2.1 has none.
    model = copy.copy(getattr(gwpopulation.hyperpe, "as_ln_model", lambda same: same)(hyper_prior))
    model.cache = False
    return model


def _names(factor: Factor) -> list[str]:
    names = getattr(factor, "variable_names", None)
    if names is None:
        names = infer_args_from_function_except_n_args(factor, 0)
    return [name for name in names if name not in ("dataset", "data", "self", "cls")]


def _is_memory(factor: Factor) -> bool:
    return isinstance(factor, GaussianMemory) or not set(MEMORY_NAMES).isdisjoint(_names(factor))


def _at(model: Any, parameters: Parameters) -> Any:
    """A copy with these values in ``.parameters``, where every gwpopulation version reads them."""
    model = copy.copy(model)
    model.parameters = {**model.parameters, **parameters}
    return model
