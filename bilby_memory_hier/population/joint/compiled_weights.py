"""A model's sample weights at hundreds of draws, by the fastest way that keeps them right.

JAX takes logarithms and powers several times faster in single precision. The table of draws keeps
no more digits than that, so a model runs in it wherever that is seen to be safe.
"""

from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from ...core.joint.densities import LOG_ZERO
from ...core.joint.normalisation import Parameters
from ...core.joint.problem import Prepared
from .any_population import ModelWeights, NotTraceable, backend_name, host_weights

LogWeights = Callable[[Parameters], np.ndarray]

# With fewer samples, a few hundred calls take less time than JAX does to start and compile.
_WORTH_COMPILING = 30_000
# The error of single precision that is allowed in a typical event's weights.
_TOLERANCE = 5e-5
# A density underflows at e^-87, which is harmless while the event's largest is far above that.
_LEAST_LOG_PEAK = -40.0


def fastest_weights(
    model: Any, variables: Sequence[str], events: Prepared, example: Parameters
) -> LogWeights:
    """log w in each of the events' slots, as a function of the hyperparameters."""
    plain = host_weights(ModelWeights(model, variables, events.features, on_jax=False))
    is_small = events.layout.sizes.sum() <= _WORTH_COMPILING
    if is_small or not find_spec("jax") or backend_name() == "cupy":
        return plain

    @cache
    def double() -> LogWeights:
        return host_weights(ModelWeights(model, variables, events.features, on_jax=True))

    single = _in_single_precision(model, variables, events)
    try:
        found = single(example)
    except NotTraceable:
        return plain
    if found is None or not _agree(events, found, plain(example)):
        return double()
    return lambda draw: double()(draw) if (logs := single(draw)) is None else logs


def _in_single_precision(
    model: Any, variables: Sequence[str], events: Prepared
) -> Callable[[Parameters], np.ndarray | None]:
    """The function gives None at a draw that single precision cannot hold."""
    import jax

    log_fixed = events.features[0]
    with jax.enable_x64(False):
        # The sampling prior can have any scale, so it is added afterwards.
        features = [np.where(log_fixed > LOG_ZERO / 2, 0.0, LOG_ZERO), *events.features[1:]]
        compiled = jax.jit(ModelWeights(model, variables, features, on_jax=True))

    def log_weights(draw: Parameters) -> np.ndarray | None:
        with jax.enable_x64(False):
            logs = np.asarray(compiled({name: np.float32(x) for name, x in draw.items()}))
        # A NaN in an event is its peak too.
        peaks = np.maximum.reduceat(logs, events.layout.starts)
        if not (np.isfinite(peaks) & (peaks > _LEAST_LOG_PEAK)).all():
            return None
        return logs + log_fixed

    return log_weights


def _agree(events: Prepared, first: np.ndarray, second: np.ndarray) -> bool:
    (shares, log_sums), (other_shares, other_log_sums) = events.shares(first), events.shares(second)
    error = np.abs(shares - other_shares).sum() + np.abs(log_sums - other_log_sums).sum()
    return bool(error < _TOLERANCE * len(log_sums))
