"""Undo the memory in a run that sampled its amplitude A, or fixed it.

The samples of the other parameters follow the posterior without memory, times
``Int p(A) exp(A score - A**2 precision / 2) dA``. Subtracting the log of that from log w undoes it.
"""

from collections.abc import Container
from contextlib import suppress
from numbers import Real
from typing import Any

import bilby
import numpy as np
from scipy.special import logsumexp, ndtr

from ...core.errors import InputError
from ...files.results.analysis import Analysis
from ...files.results.posterior import Posterior
from ...files.results.prior_text import parse_call, split_prior_dict

AMPLITUDE = "memory_amplitude"

# Cells end at these steps of a sample's Gaussian, and at these quantiles of the prior.
_STEPS, _QUANTILES = np.linspace(-9, 9, 19), ndtr(np.linspace(-7, 7, 43))
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(6)
_ROWS_AT_ONCE = 2000

_priors = bilby.core.prior
# Only these classes are made from a file's text, and only with numbers as their arguments.
_KINDS = {
    name: kind
    for name, kind in {**vars(_priors.analytical), "Interped": _priors.Interped}.items()
    if isinstance(kind, type) and issubclass(kind, _priors.Prior) and kind is not _priors.Prior
}


def amplitude_prior(
    analysis: Analysis,
    posterior: Posterior,
    generator: Any,
    marginalized: Container[str],
    given: Any = None,
) -> bilby.core.prior.Prior | None:
    """The run's prior on A, which may be a delta function. None for a run without memory.

    ``given`` is the prior itself, where it is at hand.
    """
    values = posterior.usable(AMPLITUDE)
    values = None if values is None else values[np.isfinite(values)]
    varies = values is not None and np.ptp(values) > 0
    if AMPLITUDE not in generator.source_parameter_keys:
        if varies:
            raise InputError(
                f"it was sampled with memory, by its column {AMPLITUDE}, but its source model is "
                "not known to be binary_black_hole_with_memory. Call add_memory with the run's "
                "own likelihood."
            )
        return None
    # Arguments override parameters in bilby's generator.
    prior = generator.waveform_arguments.get(AMPLITUDE, given)
    prior = _recorded(analysis) if prior is None else prior
    if prior is None and values is not None and not varies and (len(values) > 1 or not values[0]):
        prior = values[0]
    if prior is None:
        raise InputError(
            f"it was sampled with memory, and does not record its prior on {AMPLITUDE}, which "
            "must be divided out. Call add_memory with priors=."
        )
    prior = prior if isinstance(prior, _priors.Prior) else _priors.DeltaFunction(float(prior))
    if AMPLITUDE not in generator.waveform_arguments:
        _check_prior(prior, values)
    if prior.is_fixed and prior.peak == 0:
        return None
    if "phase" in marginalized:
        raise InputError(
            "it was sampled with memory and marginalised over the phase. That turns the memory "
            "with the orbit, so the run's memory is wrong and cannot be divided out. Sample again "
            "without phase marginalisation."
        )
    return prior


def _recorded(analysis: Analysis) -> Any:
    """Build the prior on A from its text in the file, or return None if the file has none."""
    configured = split_prior_dict(str(analysis.config.get("prior_dict")))
    text = analysis.priors.get(AMPLITUDE, configured.get(AMPLITUDE))
    if text is None:
        return None
    with suppress(ValueError):
        return float(text)
    unknown = InputError(
        f"its prior on {AMPLITUDE}, {text[:80]}, is not one of bilby's with plain numbers, and "
        "code that a file names is never run. Call add_memory with priors=."
    )
    call = parse_call(text)
    if call is None or call.kind not in _KINDS:
        raise unknown
    labels = ("name", "latex_label", "unit", "boundary")
    arguments = {key: value for key, value in call.arguments.items() if key not in labels}
    try:
        numbers = {key: np.asarray(v, dtype=float) for key, v in arguments.items() if v is not None}
        return _KINDS[call.kind](**{key: value.tolist() for key, value in numbers.items()})
    except (TypeError, ValueError) as error:
        raise unknown from error


def _check_prior(prior: Any, values: np.ndarray | None) -> None:
    if isinstance(prior, _priors.JointPrior) or getattr(prior, "required_variables", None):
        raise InputError(f"its prior on {AMPLITUDE} depends on other parameters: not supported.")
    if values is None:
        if not prior.is_fixed:
            raise InputError(f"it sampled {AMPLITUDE}, and its posterior lacks that column.")
        return
    inside = np.isclose(values, prior.peak) if prior.is_fixed else prior.prob(values) > 0
    if not inside.all():
        raise InputError(
            f"it has a sample with {AMPLITUDE} = {values[~inside][0]:g}, which its prior "
            f"{describe_prior(prior)} rules out. Call add_memory with the run's own, as priors=."
        )


def describe_prior(prior: Any) -> str:
    """Its kind and its numbers, as in ``Uniform(minimum=-10, maximum=10)``."""
    given = prior.get_instantiation_dict().items()
    numbers = (f"{key}={value:g}" for key, value in given if isinstance(value, Real))
    return f"{type(prior).__name__}({', '.join(numbers)})"


def log_amplitude_integral(prior: Any, score: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """``log Int p(A) exp(A score - A**2 precision / 2) dA`` for each sample."""
    found = np.full(len(score), np.nan)
    usable = np.flatnonzero(np.isfinite(score + precision))
    for rows in np.split(usable, range(_ROWS_AT_ONCE, len(usable), _ROWS_AT_ONCE)):
        z, power = score[rows, None], precision[rows, None]
        nodes, weights = _quadrature(prior, z, np.maximum(power, 1e-30))
        found[rows] = logsumexp(nodes * (z - nodes * power / 2), b=weights, axis=1)
    return found


def _quadrature(prior: Any, score: np.ndarray, precision: np.ndarray) -> tuple[Any, Any]:
    """Nodes and weights that resolve both the prior and the likelihood, whichever is narrower."""
    if prior.is_fixed:
        return prior.peak, 1.0
    if (values := getattr(prior, "values", None)) is not None:
        return np.asarray(values, dtype=float), prior.prob(np.asarray(values))
    # SymmetricLogUniform has edges at both signs.
    limits = [edge for edge in (prior.minimum, prior.maximum) if np.isfinite(edge)]
    ours = np.concatenate([prior.rescale(_QUANTILES), limits, np.negative(limits)])
    theirs = score / precision + _STEPS / np.sqrt(precision)
    edges = np.sort(np.hstack([theirs, np.tile(ours, (len(theirs), 1))]))
    halves = np.diff(edges)[..., None] / 2
    nodes = edges[:, :-1, None] + halves * (1 + _NODES)
    with np.errstate(all="ignore"):
        density = np.nan_to_num(prior.prob(nodes.ravel()), posinf=0).reshape(nodes.shape)
    return nodes.reshape(len(score), -1), (halves * _WEIGHTS * density).reshape(len(score), -1)
