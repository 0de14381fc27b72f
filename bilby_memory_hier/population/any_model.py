"""The likelihood's parts for any gwpopulation models and selection function."""

import copy
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import gwpopulation
import numpy as np
from bilby.hyper.model import Model

from ..core.arrays import Array
from ..core.errors import InputError
from ..core.joint.normalisation import MEMORY_NAMES

Parameters = Mapping[str, Array]


def is_memory_model(function: Callable[..., Array]) -> bool:
    return MEMORY_NAMES[0] in getattr(function, "variable_names", ())


def astrophysical_model(hyper_prior: Any) -> Any:
    """A private copy of the model, without any memory factor, which would count F twice.

    It has no cache either: bilby's ignores the data and cannot compare JAX's tracers.
    """
    if not hasattr(hyper_prior, "prob"):
        functions = hyper_prior if isinstance(hyper_prior, list | tuple) else [hyper_prior]
        if not all(map(callable, functions)):
            raise InputError("hyper_prior must be a model function, a list of them, or a Model.")
        hyper_prior = Model(list(functions))
    # gwpopulation 1.4 finds each function's log density; 1.2.1 has none.
    model = copy.copy(getattr(gwpopulation.hyperpe, "as_ln_model", lambda same: same)(hyper_prior))
    if hasattr(model, "models"):
        model.models = [function for function in model.models if not is_memory_model(function)]
    model.cache = False
    return model


def _at(model: Any, parameters: Parameters) -> Any:
    """A copy that holds the parameters, where every version's models look for them."""
    model = copy.copy(model)
    model.parameters = {**model.parameters, **parameters}
    return model


def log_density(xp: Any, model: Any, data: Mapping[str, Array], parameters: Parameters) -> Array:
    model = _at(model, parameters)
    if hasattr(model, "ln_prob"):
        return model.ln_prob(data, **model.parameters)
    density = xp.asarray(model.prob(data, **model.parameters))
    return xp.where(density == 0, -xp.inf, xp.log(xp.where(density == 0, 1.0, density)))


def private_selection(selection_function: Any) -> Any:
    """The selection function, uncached, once it is known to be free of memory."""
    if not hasattr(getattr(selection_function, "model", None), "models"):
        return selection_function
    if any(map(is_memory_model, selection_function.model.models)):
        raise InputError("The selection function's model includes the memory. Leave it out there.")
    selection_function = copy.copy(selection_function)
    selection_function.model = astrophysical_model(selection_function.model)
    return selection_function


def selection_estimate(xp: Any, selection: Any, parameters: Parameters) -> tuple[Array, Array]:
    """log xi and its variance. The smooth penalty takes the place of gwpopulation's hard cut."""
    if hasattr(getattr(selection, "model", None), "parameters"):
        selection = copy.copy(selection)
        selection.model = _at(selection.model, parameters)
    if hasattr(selection, "detection_efficiency"):
        result = selection.detection_efficiency(parameters)
    else:
        result = selection(parameters)
    mean, variance = result if isinstance(result, tuple) else (result, 0.0)
    mean = xp.asarray(mean, dtype=float)
    return xp.log(mean), variance / mean**2


def redraw(log_weights: Iterable[np.ndarray], sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows drawn within each event, and their probabilities: the mean over sets of weights."""
    starts, weights = np.cumsum(sizes) - sizes, np.zeros(sizes.sum())

    def normalised(values: np.ndarray) -> np.ndarray:
        return values / np.repeat(np.add.reduceat(values, starts), sizes)

    for logs in log_weights:
        weights += normalised(np.exp(logs - np.repeat(np.maximum.reduceat(logs, starts), sizes)))
    weights = normalised(weights)
    rows = [
        start + np.random.choice(size, size, p=weights[start : start + size])
        for start, size in zip(starts, sizes, strict=True)
    ]
    return np.concatenate(rows), weights
