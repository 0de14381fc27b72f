"""A sample's own weight W, from the columns of a table."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .arrays import Array, as_array, namespace
from .errors import InputError

# The name under which load_posteriors hands weights on.
OWN_LOG_WEIGHT = "log_weight"
_LOGARITHMS = (OWN_LOG_WEIGHT, "log_weights", "ln_weight", "ln_weights")
WEIGHT_COLUMNS = (*_LOGARITHMS, "weights", "weight")
# Two columns are one set of weights if they agree to this fraction of the largest, as they do
# after rounding to three digits.
_AGREEMENT = 0.02


def weight_columns(columns: Iterable[str]) -> list[str]:
    """Those of the columns that hold weights, with logarithms first."""
    present = set(columns)
    return [name for name in WEIGHT_COLUMNS if name in present]


def unchecked_log_weights(table: Any) -> Array | None:
    """log W as the table has it, on any array library, or None if it has no weights."""
    for name in weight_columns(table):
        return _logarithm(as_array(table[name]), name)
    return None


def checked_log_weights(table: Any, where: str) -> np.ndarray | None:
    """log W less its largest value, or None if the table's samples have equal weight.

    If there are several columns of weights, they must agree, and count once.
    """
    found = {name: _checked(table[name], name, where) for name in weight_columns(table)}
    if not found:
        return None
    first, *others = found
    for other in others:
        if np.abs(np.exp(found[first]) - np.exp(found[other])).max() > _AGREEMENT:
            raise InputError(
                f"{where} has the columns {first} and {other}, which give different weights. "
                "Keep the one that still applies to the samples, and remove the other."
            )
    return found[first] if found[first].any() else None


def weighted_quantile(
    values: np.ndarray, probability: float, log_weights: np.ndarray | None = None
) -> float:
    """The value with this share of the weight below it. Equal weights give the usual median."""
    if log_weights is None:
        log_weights = np.zeros(len(values))
    order = np.argsort(values)
    order = order[log_weights[order] > -np.inf]
    below = np.cumsum(np.exp(log_weights[order] - log_weights[order].max()))
    # Where the share falls between two samples, to rounding, take their mean.
    targets = probability * below[-1] * np.array([1 - 1e-12, 1 + 1e-12])
    return float(values[order[np.minimum(np.searchsorted(below, targets), len(order) - 1)]].mean())


def _logarithm(values: Array, name: str) -> Array:
    if name in _LOGARITHMS:
        return values
    xp = namespace(values)
    return xp.where(values == 0, -xp.inf, xp.log(xp.where(values == 0, 1.0, values)))


def _checked(column: Any, name: str, where: str) -> np.ndarray:
    values = np.asarray(column).ravel()
    if values.dtype.kind not in "fiub":
        raise InputError(f"{where}: its column {name} must hold real numbers.")
    with np.errstate(invalid="ignore"):
        logs = _logarithm(values.astype(float), name)
    for row in np.flatnonzero(~(logs < np.inf))[:1]:
        raise InputError(
            f"{where}: sample {row} has {name} = {values[row]:g}. A weight must be finite and not "
            "negative. A column of logarithms must be called log_weight."
        )
    if not (logs > -np.inf).any():
        raise InputError(f"{where}: its column {name} gives no sample any weight.")
    return logs - logs.max()
